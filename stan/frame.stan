// The frame around a curve's equation: priors, fixed parameters, conditions and noise. All of these are data.
functions {
  #include functions/curves.stan

  // EQUATION

  // Turns G - 1 contrasts into G shifts that sum to zero. The map is orthogonal (Helmert's), so no condition is
  // special; with two, the second lies `contrasts[1]` above the first.
  array[] real shifts(array[] real contrasts) {
    int G = size(contrasts) + 1;
    array[G] real shift = rep_array(0.0, G);
    for (k in 1 : G - 1) {
      real part = contrasts[k] / sqrt(2.0 * k * (k + 1));
      for (g in 1 : k) shift[g] -= part;
      shift[k + 1] += k * part;
    }
    return shift;
  }

  // A shift has no units, and keeps a value within its prior's bounds. With one bound it is the log of a ratio, with
  // two the log of an odds ratio, and with none a difference in half the prior's interquartile range.
  real shifted(real centre, real shift, data vector prior) {
    real low = prior[5];
    real high = prior[6];
    if (is_inf(low) && is_inf(high)) return centre + prior[9] * shift;
    if (is_inf(low)) return high - (high - centre) * exp(-shift);
    real above = (centre - low) * exp(shift);
    return low + (is_inf(high) ? above : (high - low) * above / (above + high - centre));
  }

  // The equation's parameters in each of G conditions.
  array[,] real by_condition(array[] real value, int G, array[] int centre_at, array[] int contrasts_at,
                             data array[] vector priors) {
    array[G, size(centre_at)] real theta;
    for (p in 1 : size(centre_at)) {
      for (g in 1 : G) theta[g, p] = value[centre_at[p]];
      if (contrasts_at[p]) {
        array[G] real shift = shifts(segment(value, contrasts_at[p], G - 1));
        for (g in 1 : G) theta[g, p] = shifted(theta[g, p], shift[g], priors[centre_at[p]]);
      }
    }
    return theta;
  }

  // Each run of x from one condition, with that condition's parameters.
  vector curves(data vector x, array[] int group, array[,] real theta, data vector landmarks) {
    vector[rows(x)] y;
    int first = 1;
    for (last in 1 : rows(x)) {
      if (last == rows(x) || group[last + 1] != group[last]) {
        y[first : last] = equation(x[first : last], theta[group[last]], landmarks);
        first = last + 1;
      }
    }
    return y;
  }

  // A change of variables that leaves the model as it is. Given the other parameters, those in which the curve is
  // linear pose a least-squares problem. `z` says how far they lie from its solution, in its standard errors, so a
  // ridge along which the data leave them open becomes round. The last of `columns` is what the others should fit.
  // The decomposition is Gram and Schmidt's.
  array[] real along_ridge_jacobian(array[] real z, array[] vector columns, real stretch) {
    int R = size(z);
    array[R + 1] vector[rows(columns[1])] rest = columns;
    array[R, R + 1] real slope;
    array[R] real length;
    array[R] real free;
    for (r in 1 : R) {
      real squared = dot_product(rest[r], rest[r]);
      length[r] = sqrt(squared);
      for (later in r + 1 : R + 1) {
        slope[r, later] = dot_product(rest[r], rest[later]) / squared;
        for (k in 1 : rows(rest[r])) rest[later, k] -= slope[r, later] * rest[r, k];
      }
    }
    for (back in 1 : R) {
      int r = R + 1 - back;
      free[r] = slope[r, R + 1] + z[r] * stretch / length[r];
      for (later in r + 1 : R) free[r] -= slope[r, later] * free[later];
      jacobian += log(stretch / length[r]);
    }
    return free;
  }
}
data {
  #include data.stan
  vector[4] landmarks;  // x_min, x_max, x_mean and x_mid

  // `value` holds the U unknowns, each with its prior, and then the F fixed numbers. The rest say what stands where.
  int<lower=1> U, P;
  int<lower=0> F;
  array[U] vector[9] priors;
  array[F] real fixed;
  array[P] int centre_at;
  array[P] int contrasts_at;  // the first of G - 1, or 0 if the conditions share the parameter
  int sigma_at;
  array[noise == 2] int nu_at;

  // The R unknowns, with unbounded priors, in which the curve is linear; and the K means of y that they are fitted to.
  int<lower=0> R, K;
  array[R] int ridge_at;
  array[U] int<lower=0, upper=1> on_ridge;
  vector[K] mark_x, mark_y, mark_root_size;
  array[K] int mark_group;
}
transformed data {
  real quartile = 0.6745;  // of a standard normal. On its free scale, an unbounded prior has its quartiles at 1 and -1
}
parameters {
  array[U] real free_value;
}
transformed parameters {
  array[U + F] real value;
  for (u in 1 : U) value[u] = on_ridge[u] ? priors[u, 8] : on_support_jacobian(free_value[u], priors[u]);
  for (f in 1 : F) value[U + f] = fixed[f];
  if (R > 0) {
    real sigma = value[sigma_at];
    vector[K] base = curves(mark_x, mark_group, by_condition(value, G, centre_at, contrasts_at, priors), landmarks);
    array[R + 1] vector[K + R] columns;  // a row for each mean, and one for each prior
    for (r in 1 : R + 1) {
      vector[K] aim = mark_y;
      if (r <= R) {
        array[U + F] real nudged = value;
        nudged[ridge_at[r]] += priors[ridge_at[r], 9];
        aim = curves(mark_x, mark_group, by_condition(nudged, G, centre_at, contrasts_at, priors), landmarks);
      }
      for (k in 1 : K) columns[r, k] = (aim[k] - base[k]) * mark_root_size[k] / sigma;
      for (k in 1 : R) columns[r, K + k] = (k == r) * quartile;
    }
    // Outliers can put least squares many sigmas off, so under Student-t noise the distance is not counted in sigmas.
    array[R] real free = along_ridge_jacobian(free_value[ridge_at], columns, noise == 2 ? y_sd / sigma : 1.0);
    for (r in 1 : R) value[ridge_at[r]] = on_support_jacobian(free[r], priors[ridge_at[r]]);
  }
  array[G, P] real theta = by_condition(value, G, centre_at, contrasts_at, priors);
}
model {
  for (u in 1 : U) value[u] ~ prior(priors[u]);
  if (!prior_only) {
    cells ~ around_curve(curves(cell_x, cell_group, theta, landmarks), value[sigma_at], value[nu_at], noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curves(x, group, theta, landmarks), value[sigma_at], value[nu_at], noise);
  vector[M] curve_rep = curves(x_rep, group_rep, theta, landmarks);
  vector[M] y_rep = around_curve_rng(curve_rep, value[sigma_at], value[nu_at], noise);
}
