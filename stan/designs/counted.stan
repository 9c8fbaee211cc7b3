// A design whose outcome is counted: successes among trials on the logit scale, or counts on the log scale.
// If the main unit has only a shift of its own, that is integrated out. Otherwise its effects are sampled.
functions {
  #include functions/priors.stan
  #include functions/discrete.stan
  #include functions/design_priors.stan
  #include functions/designs.stan
  #include functions/unit_integrals.stan

  // The multivariate Student-t density of `count` effects with this sum of squares.
  real log_student(real squares, data real count, data real degrees, data real scale) {
    return lgamma(0.5 * (degrees + count)) - lgamma(0.5 * degrees) - count * log(scale * sqrt(degrees * pi()))
           - 0.5 * (degrees + count) * log1p(squares / (degrees * square(scale)));
  }
}
data {
  int<lower=0, upper=1> prior_only;
  int noise;

  // As in normal.stan, but that the first T of the G priors are for fixed terms, and the rest for the sds of units.
  int<lower=0> G, T, K, V, vine_size, F, O, q;
  int<lower=1> D;  // the mean, the F fixed effects, and then those of other units
  vector<lower=0>[G] scale, degrees;
  array[K] int random_g;
  array[vine_size, 3] int vine;
  vector<lower=0>[V] vine_shape;
  array[F] int fixed_g;
  array[O, 4] int other;
  vector[9] prior_mu, prior_dispersion;

  // The distinct rows of the dense columns, as a sparse matrix.
  int<lower=1> X_rows, X_entries;
  array[X_entries, 2] int X_place;
  vector[X_entries] X_value;

  // Rows that are alike make one cell, and if their shifts are integrated out, units that are alike make one too.
  int<lower=1> C;
  vector[C] y, trials, known_part, times;  // the known part of eta is the offset
  array[C] int X_row, unit;
  matrix[C, q] z;
  int<lower=0> U;
  array[U + 1] int first_cell;
  vector[U] unit_times;
  int<lower=0> H;  // nodes, or 0 if the effects are sampled
  array[2] vector[H] rule;

  // What to generate: log_lik for M cells; effects for W units; and a y_rep for R rows, each in one of those W.
  int<lower=0> M, W, R;
  array[M] int scored;
  array[W] int drawn;
  array[R] int cell_rep, drawn_rep;
  int<lower=0, upper=1> from_prior, scores_units;
}
transformed data {
  real large_share = 0.15;  // of what a unit's rows tell of it. Without such a row, the unit needs other nodes
  vector[C] all_times = times;
  for (c in 1 : C) if (U) all_times[c] *= unit_times[unit[c]];
  vector[T] term_size = zeros_vector(T);
  for (g in fixed_g) term_size[g] += 1;

  // What each cell alone says of eta, and how precisely. These only say where to look.
  vector[C] guess, precision, trust;
  for (c in 1 : C) {
    real failures = trials[c] - y[c];
    real rarer = has_trials(noise) ? fmin(y[c], failures) : y[c];
    guess[c] = log(y[c] + 0.5) - (has_trials(noise) ? log(failures + 0.5) : 0);
    precision[c] = (y[c] + 0.5) * (has_trials(noise) ? trials[c] * (failures + 0.5) / square(trials[c] + 1) : 1);
    trust[c] = rarer / (rarer + 1);
  }
}
parameters {
  vector[G - T] log_sd;
  vector[V] free_correlation;
  array[has_dispersion(noise)] real free_dispersion;
  real free_mu;
  vector[D - 1] free_effects;
  matrix[H ? 0 : U, q] free_unit_effects;
}
transformed parameters {
  real dispersion = has_dispersion(noise) ? on_support_jacobian(free_dispersion[1], prior_dispersion) : 0;
  vector[D] effects = append_row(on_support_jacobian(free_mu, prior_mu), free_effects);
  matrix[K, K] root;
  vector[C] eta, weight;  // eta is without the main unit's effects
  matrix[H ? 0 : U, q] standard;  // those effects, as standard normals
  {
    vector[K] sds;
    for (k in 1 : K) sds[k] = exp(log_sd[random_g[k] - T]);
    root = covariance_root(sds, tanh(free_correlation), vine);
    for (o in 1 : O) {
      int first = other[o, 1] - 1;
      int width = other[o, 2];
      for (level in 1 : other[o, 4]) {
        int before = other[o, 3] - 1 + (level - 1) * width;
        for (a in 1 : width) {
          effects[before + a] = 0;
          for (b in 1 : a) effects[before + a] += root[first + a, first + b] * free_effects[before + b - 1];
        }
      }
    }
    vector[X_rows] of_row = zeros_vector(X_rows);
    for (k in 1 : X_entries) of_row[X_place[k, 1]] += X_value[k] * effects[X_place[k, 2]];
    for (c in 1 : C) {
      eta[c] = of_row[X_row[c]] + known_part[c];
      weight[c] = times[c] * precision[c];
      if (U && has_dispersion(noise)) weight[c] /= 1 + dispersion * (has_trials(noise) ? trials[c] - 1 : y[c]);
    }
  }
  // The sampler moves each effect in units of the posterior that it would have if the guesses were normal data. That
  // is centred where a unit's counts are large and non-centred where they are small, and leaves the posterior as it is.
  if (!H && q) {
    matrix[C, q] loading = z * root[ : q, : q];
    vector[C] missed = guess - eta;
    for (u in 1 : U) {
      for (a in 1 : q) {
        real known = 1;
        real pull = 0;
        for (c in first_cell[u] : first_cell[u + 1] - 1) {
          real weighted = trust[c] * weight[c] * loading[c, a];
          known += weighted * loading[c, a];
          pull += weighted * missed[c];
        }
        standard[u, a] = pull / known + free_unit_effects[u, a] / sqrt(known);
        jacobian += -0.5 * log(known);
        if (a < q) for (c in first_cell[u] : first_cell[u + 1] - 1) missed[c] -= loading[c, a] * standard[u, a];
      }
    }
  }
}
model {
  vector[T] squares = zeros_vector(T);
  for (k in 1 : F) squares[fixed_g[k]] += square(free_effects[k]);
  for (g in 1 : T) target += log_student(squares[g], term_size[g], degrees[g], scale[g]);
  for (g in T + 1 : G) target += log(2) + log_student(exp(2 * log_sd[g - T]), 1, degrees[g], scale[g]) + log_sd[g - T];
  free_correlation ~ free_correlation(vine_shape);
  effects[1] ~ prior(prior_mu);
  if (has_dispersion(noise)) dispersion ~ prior(prior_dispersion);
  vector[D - 1 - F + num_elements(standard)] normals = append_row(tail(free_effects, D - 1 - F), to_vector(standard));
  target += -0.5 * (dot_self(normals) + rows(normals) * log(2 * pi()));

  if (!prior_only) {
    for (c in 1 : C) target += all_times[c] * discrete_constant(y[c], trials[c], dispersion, noise);
    for (u in 1 : (H ? U : 0)) {
      int from = first_cell[u];
      int to = first_cell[u + 1] - 1;
      real start = dot_product(weight[from : to], guess[from : to] - eta[from : to])
                   / (sum(weight[from : to]) + inv_square(root[1, 1]));
      array[2] real laplace = unit_laplace(start, root[1, 1], y[from : to], trials[from : to], times[from : to],
                                           eta[from : to], dispersion, noise);
      target += unit_times[u] * log_sum_exp(unit_terms(laplace, rule, root[1, 1], y[from : to], trials[from : to],
                                                       times[from : to], eta[from : to], dispersion, noise));
    }
    if (!H) {
      vector[C] whole = eta;
      if (q) whole += rows_dot_product(z, (standard * root[ : q, : q]')[unit]);
      for (c in 1 : C) target += times[c] * discrete_kernel(y[c], trials[c], whole[c], dispersion, noise);
    }
  }
}
generated quantities {
  matrix[K, K] covariance = tcrossprod(root);
  vector[M] log_lik;  // if the shifts are integrated out, of each row given the others of its unit
  vector[scores_units * U] unit_log_lik;
  matrix[W, q] unit_effects;
  vector[R] y_rep;
  if (M + W + R + scores_units) {
    matrix[H ? 0 : U, q] sampled;
    if (!H && q) sampled = standard * root[ : q, : q]';
    array[U] int is_wanted = rep_array(scores_units, U);
    array[C] int is_scored = rep_array(0, C);
    for (c in scored) is_scored[c] = 1;
    if (U) for (c in scored) is_wanted[unit[c]] = 1;
    for (u in drawn) is_wanted[u] = 1;

    vector[C] of_cell;
    array[U, 2] real laplace;
    for (c in 1 : C) {
      if (!is_scored[c]) continue;
      of_cell[c] = discrete_constant(y[c], trials[c], dispersion, noise);
      if (H) continue;
      real own = q ? dot_product(z[c], sampled[unit[c]]) : 0;
      of_cell[c] += discrete_kernel(y[c], trials[c], eta[c] + own, dispersion, noise);
    }
    for (u in 1 : (H ? U : 0)) {
      if (!is_wanted[u]) continue;
      int from = first_cell[u];
      int to = first_cell[u + 1] - 1;
      vector[to - from + 1] own_y = y[from : to], own_trials = trials[from : to], own_eta = eta[from : to];
      real sd = root[1, 1];
      real known = sum(weight[from : to]);
      laplace[u] = unit_laplace(dot_product(weight[from : to], guess[from : to] - own_eta) / (known + inv_square(sd)),
                                sd, own_y, own_trials, times[from : to], own_eta, dispersion, noise);
      if (!(M || scores_units)) continue;
      vector[H] terms = unit_terms(laplace[u], rule, sd, own_y, own_trials, times[from : to], own_eta, dispersion,
                                   noise);
      real log_mass = log_sum_exp(terms);
      if (scores_units) {
        unit_log_lik[u] = log_mass;
        for (c in from : to) unit_log_lik[u] += times[c] * discrete_constant(y[c], trials[c], dispersion, noise);
      }
      for (c in from : to) {
        if (!is_scored[c]) continue;
        vector[H] without = terms;
        if (weight[c] / times[c] > large_share * known) {
          vector[to - from + 1] fewer = times[from : to];
          fewer[c - from + 1] -= 1;
          array[2] real moved = unit_laplace(laplace[u, 1], sd, own_y, own_trials, fewer, own_eta, dispersion, noise);
          without = unit_terms(moved, rule, sd, own_y, own_trials, fewer, own_eta, dispersion, noise);
        } else {
          for (k in 1 : H) {
            real shift = laplace[u, 1] + laplace[u, 2] * rule[1, k];
            without[k] -= discrete_kernel(y[c], trials[c], eta[c] + shift, dispersion, noise);
          }
        }
        of_cell[c] += log_mass - log_sum_exp(without);
      }
    }
    log_lik = of_cell[scored];

    if (from_prior) unit_effects = normals_rng(W, q) * root[ : q, : q]';
    else if (!H) unit_effects = sampled[drawn];
    else for (w in 1 : W) {
      int from = first_cell[drawn[w]];
      int to = first_cell[drawn[w] + 1] - 1;
      unit_effects[w, 1] = unit_shift_rng(laplace[drawn[w]], root[1, 1], y[from : to], trials[from : to],
                                          times[from : to], eta[from : to], dispersion, noise);
    }
    for (r in 1 : R) {
      int c = cell_rep[r];
      real own = q ? dot_product(z[c], unit_effects[drawn_rep[r]]) : 0;
      y_rep[r] = discrete_rng(trials[c], eta[c] + own, dispersion, noise);
    }
  }
}
