// The frame around a curve's equation: priors, fixed parameters, conditions, units and noise. All of these are data.
functions {
  #include functions/curves.stan
  #include functions/counted_curves.stan

  // EQUATION

  #include functions/conditions.stan
  #include functions/ridges.stan
}
data {
  int<lower=0, upper=1> prior_only;
  int<lower=1> noise;
  int<lower=0, upper=1> has_errors;  // known for each value of y
  int<lower=5> landmark_count;
  vector[landmark_count] landmarks;  // x_min, x_max, x_mean, x_mid; which equation, among several; and any steps

  // There is a curve for each of G conditions, and then one for each of the V pairs of a unit and a condition.
  int<lower=1> G;
  // The curves of one unit are together, and are correlated. `earlier` counts those that come before each.
  int<lower=0> V;
  array[V] int condition_of, earlier;

  // The model block reads cells, as data.stan describes them. log_lik and y_rep are wanted at N and M places.
  int<lower=0> C, N, M;
  array[4] vector[C] cells;
  vector[C] cell_x;
  vector[N] x, y;
  vector[M] x_rep;
  array[C] int cell_curve;
  array[N] int curve;
  array[M] int curve_rep;
  vector[has_errors * C] cell_error;
  vector[has_errors * N] error;
  vector[has_errors * M] error_rep;
  vector[is_discrete(noise) * C] cell_total;  // the trials or the exposure of a count
  vector[is_discrete(noise) * N] total;
  vector[is_discrete(noise) * M] total_rep;

  #include limits.stan
  vector[L] limit_x;
  vector[has_errors * L] limit_error;

  // `value` holds the U unknowns, each with its prior, and then the F fixed numbers. The rest say what stands where.
  int<lower=1> U, P;
  int<lower=0> F, Q;
  array[U] vector[9] priors;
  array[F] real fixed;
  array[P] int centre_at;
  array[P] int contrasts_at;  // the first of G - 1, or 0 if the conditions share the parameter
  array[Q] int varying;       // the parameters that vary between units
  array[Q] int sd_at;
  array[sum(earlier) > 0] int correlation_at;
  int sigma_at;  // counts have no sigma: theirs is a fixed 1, as their marks are weighted by their errors
  array[has_dispersion(noise)] int dispersion_at;
  array[is_student_t(noise)] int nu_at;
  array[2] int plateau, is_read_at_x;
  vector[2] plateau_x;

  // For ridges.stan: the R unknowns in which the curve is linear; and K means of y.
  int<lower=0> R, K;
  array[R] int ridge_at;
  array[U] int<lower=0, upper=1> on_ridge;
  vector[K] mark_x, mark_y, mark_weight;
  array[K] int mark_curve;
  array[V + 1] int first_mark;  // of each unit's curve
  real y_sd;
}
transformed data {
  real quartile = 0.6745;  // of a standard normal. On its free scale, an unbounded prior has its quartiles at 1 and -1
  array[Q] vector[9] varying_priors;
  array[Q] vector[2] no_bounds = rep_array([negative_infinity(), positive_infinity()]', Q);
  array[R] vector[2] bounds;
  for (q in 1 : Q) varying_priors[q] = priors[centre_at[varying[q]]];
  for (r in 1 : R) {
    vector[9] prior = priors[ridge_at[r]];
    bounds[r] = ([lower_bound(prior), upper_bound(prior)]' - centre_of(prior)) / scale_of(prior);
  }
}
parameters {
  array[U] real free_value;
  array[Q, V] real free_effect;
}
transformed parameters {
  array[U + F] real value;
  array[V, Q] real effect;
  array[G + V, P] real theta;
  for (u in 1 : U) value[u] = on_ridge[u] ? centre_of(priors[u]) : on_support_jacobian(free_value[u], priors[u]);
  for (f in 1 : F) value[U + f] = fixed[f];
  if (R > 0) {
    array[R + 1] vector[K] tried;
    for (r in 1 : R + 1) {
      array[U + F] real raised = value;
      if (r <= R) raised[ridge_at[r]] += scale_of(priors[ridge_at[r]]);
      tried[r] = curves(mark_x, mark_curve, by_condition(raised, G, centre_at, contrasts_at, priors), landmarks);
    }
    // Outliers can put least squares many sigmas off, so under Student-t noise the distance is not counted in sigmas.
    real stretch = is_student_t(noise) ? y_sd / value[sigma_at] : 1.0;
    array[R] real free = along_ridge_jacobian(free_value[ridge_at], tried, mark_y, mark_weight, value[sigma_at],
                                              quartile, bounds, stretch);
    for (r in 1 : R) {
      value[ridge_at[r]] += scale_of(priors[ridge_at[r]]) * free[r];
      jacobian += log(scale_of(priors[ridge_at[r]]));
    }
  }
  {
    array[P] real centre = value[centre_at];
    array[G, P] real own = by_condition(value, G, centre_at, contrasts_at, priors);
    array[2 * max(is_read_at_x), 2] real weight;
    if (size(weight)) weight = plateau_weights(own, plateau, plateau_x, is_read_at_x, landmarks);
    for (g in 1 : G) theta[g] = to_plateaus(own[g], centre, weight, plateau);

    array[Q] real so_far;  // the sum of the departures of a unit's earlier curves, in sds
    for (v in 1 : V) {
      int from = first_mark[v];
      int to = first_mark[v + 1] - 1;
      // Given those, this curve's departure is normal about `pull` times their sum, with `left` of its sd.
      real correlation = earlier[v] ? value[correlation_at[1]] : 0.0;
      real pull = correlation / (1 + (earlier[v] - 1) * correlation);
      real left = sqrt(1 - earlier[v] * correlation * pull);
      array[P] real expected = own[condition_of[v]];
      array[Q] real sds;
      for (q in 1 : Q) {
        sds[q] = left * value[sd_at[q]];
        if (!earlier[v]) so_far[q] = 0;
        else expected[varying[q]] = shifted(expected[varying[q]], pull * so_far[q] * value[sd_at[q]], varying_priors[q]);
      }
      array[Q + 1] vector[to - from + 1] tried;
      for (q in 1 : Q + 1) {
        array[P] real raised = expected;
        if (q <= Q) raised[varying[q]] = shifted(raised[varying[q]], sds[q], varying_priors[q]);
        tried[q] = equation(mark_x[from : to], to_plateaus(raised, centre, weight, plateau), landmarks);
      }
      effect[v] = along_ridge_jacobian(free_effect[ : , v], tried, mark_y[from : to], mark_weight[from : to],
                                       value[sigma_at], 1.0, no_bounds, 1.0);
      for (q in 1 : Q) so_far[q] += pull * so_far[q] + left * effect[v, q];
      theta[G + v] = to_plateaus(in_unit(expected, effect[v], sds, varying, varying_priors), centre, weight, plateau);
    }
  }
}
model {
  for (u in 1 : U) value[u] ~ prior(priors[u]);
  effect ~ standard_effects();
  if (!prior_only) {
    vector[C] at_cells = curves(cell_x, cell_curve, theta, landmarks);
    if (is_discrete(noise)) cells ~ counted(cell_total, at_cells, value[dispersion_at], noise);
    else cells ~ around_curve(at_cells, value[sigma_at], cell_error, value[nu_at], noise);
    if (L) {
      limits ~ beyond_curve(curves(limit_x, limit_key, theta, landmarks), value[sigma_at], limit_error, value[nu_at], noise);
    }
  }
}
generated quantities {
  vector[N] log_lik;
  vector[M] mean_rep = curves(x_rep, curve_rep, theta, landmarks);
  vector[M] y_rep;
  {
    vector[N] at_rows = curves(x, curve, theta, landmarks);
    if (is_discrete(noise)) {
      for (i in 1 : N) log_lik[i] = counted_log_lik(y[i], total[i], at_rows[i], value[dispersion_at], noise);
      for (i in 1 : M) y_rep[i] = counted_rng(total_rep[i], mean_rep[i], value[dispersion_at], noise);
    } else {
      log_lik = around_curve_log_lik(y, censored, at_rows, value[sigma_at], error, value[nu_at], noise);
      y_rep = around_curve_rng(mean_rep, value[sigma_at], error_rep, value[nu_at], noise);
    }
  }
}
