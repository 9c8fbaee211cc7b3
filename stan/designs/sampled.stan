// A linear design with Student-t noise, a spread for each cell or censored values, whose effects must be sampled.
// The sampler moves them in units of the posterior that they would have under normal noise, given g and sigma. That
// is centred where a unit has many rows and non-centred where it has few, and leaves the posterior itself unchanged.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
  #include functions/design_priors.stan
  #include functions/designs.stan
}
data {
  // These are as in normal.stan. The cross-products set only the coordinates, so they may be of a tamed y.
  int<lower=2> N;
  real log_constant;
  int<lower=0> G, K, V, vine_size, F, O, q, P, S, U;
  int<lower=2> D;
  vector<lower=0>[G] scale;
  array[K] int random_g;
  array[vine_size, 3] int vine;
  vector<lower=0>[V] vine_shape;
  array[F] int fixed_g;
  array[O, 4] int other;
  matrix[D, D] within;
  array[q] matrix[P, q] R;
  array[S] int stand_in_pattern;
  array[q] matrix[S, D] stand_ins;
  array[U] int unit_pattern;
  array[q] matrix[U, D] units;
  vector[N] y;
  array[N] int censored;  // -1 where the value is below y, and 1 where it is above
  array[N] int unit;
  matrix[N, q] z;
  int<lower=0> X_rows, X_entries;
  array[X_entries, 2] int X_place;
  vector[X_entries] X_value;
  array[N] int X_row;

  int<lower=1, upper=2> noise;  // lognormal noise arrives as normal noise on log y
  int<lower=1> C;               // cells with a spread of their own
  array[N] int cell;
  vector[C] cell_share;
  vector[9] prior_nu;
  vector[9] prior_spread;
  real<lower=0> typical_sigma;

  int<lower=0> M;  // the rows for which to generate
  array[M] int wanted;
}
transformed data {
  matrix[X_rows, D - 1] X = rep_matrix(0, X_rows, D - 1);
  for (k in 1 : X_entries) X[X_place[k, 1], X_place[k, 2]] = X_value[k];
}
parameters {
  vector[G] log_g;
  vector[V] free_correlation;
  real free_sigma;
  array[C - 1] real free_spread;
  array[is_student_t(noise)] real free_nu;
  vector[D - 1] free_effects;
  matrix[U, q] free_unit_effects;
}
transformed parameters {
  real sigma = typical_sigma * exp(free_sigma);
  array[C - 1] real spread = on_support_jacobian(free_spread, prior_spread);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
  vector[C] sds = group_sds(sigma, spread, cell_share);
  matrix[K, K] root = covariance_root(exp(0.5 * log_g[random_g]), tanh(free_correlation), vine);
  vector[D - 1] effects;
  matrix[U, q] unit_effects;
  real log_prior;  // of the effects, with the Jacobian of their coordinates
  {
    matrix[D, D] prior_precision = rep_matrix(0, D, D);
    real log_determinant = sum(log_g[fixed_g]);
    for (k in 1 : F) prior_precision[k + 1, k + 1] = exp(-log_g[fixed_g[k]]);
    for (o in 1 : O) {
      int width = other[o, 2];
      matrix[width, width] own_root = block(root, other[o, 1], other[o, 1], width, width);
      matrix[width, width] inverse = crossprod(mdivide_left_tri_low(own_root, identity_matrix(width)));
      log_determinant += 2 * other[o, 4] * sum(log(diagonal(own_root)));
      for (level in 1 : other[o, 4]) {
        int before = other[o, 3] - 1 + (level - 1) * width;
        for (a in 1 : width) for (b in 1 : width) prior_precision[before + a, before + b] = inverse[a, b];
      }
    }
    matrix[q, q] local = root[ : q, : q];
    matrix[D, D] precision = within + prior_precision;
    array[q] matrix[S, D] white = whitened(pattern_roots(R, local), stand_in_pattern, stand_ins);
    for (a in 1 : q) precision += crossprod(white[a]);
    precision[D, D] += 1;  // is not used, but must stay positive
    matrix[D, D] dense_root = cholesky_decompose(precision);
    effects = mdivide_right_tri_low(dense_root[D, : D - 1] + sigma * free_effects', dense_root[ : D - 1, : D - 1])';
    log_prior = log(sigma) - sum(log(diagonal(dense_root)[ : D - 1])) - 0.5 * log_determinant
                - 0.5 * (D - 2 + U * q) * log(2 * pi())
                - 0.5 * dot_product(effects, prior_precision[ : D - 1, : D - 1] * effects) / square(sigma);

    if (q) {
      // A main unit's effects are sigma * local * u, with u standard normal. Its posterior precision is L L'.
      array[q] matrix[P, q] turned;
      array[q] matrix[U, 1] pull = rep_array(rep_matrix(0, U, 1), q);
      for (a in 1 : q) {
        matrix[P, q] scaled = R[a] * local;
        vector[U] missed = units[a] * append_row(-effects, 1) / sigma;
        for (b in 1 : q) {
          turned[b, : , a] = scaled[ : , b];
          pull[b, : , 1] = pull[b, : , 1] + scaled[unit_pattern, b] .* missed;
        }
      }
      array[q] matrix[P, q] L = pattern_roots(turned, identity_matrix(q));
      matrix[U, q] u = rep_matrix(0, U, q);
      pull = whitened(L, unit_pattern, pull);
      for (k in 1 : q) {
        int a = q + 1 - k;
        vector[U] rest = pull[a, : , 1] + free_unit_effects[ : , a];
        for (b in a + 1 : q) rest -= L[b, unit_pattern, a] .* u[ : , b];
        u[ : , a] = rest ./ L[a, unit_pattern, a];
        log_prior -= sum(log(L[a, unit_pattern, a])) + 0.5 * dot_self(u[ : , a]);
      }
      unit_effects = sigma * u * local';
    }
  }
}
model {
  vector[N] location = (X * effects)[X_row];
  if (q) location += rows_dot_product(z, unit_effects[unit]);
  log_g ~ log_g(scale);
  free_correlation ~ free_correlation(vine_shape);
  spread ~ prior(prior_spread);
  nu ~ prior(prior_nu);
  target += log_constant + log_prior + sum(censored_log_lik(y, censored, location, sds[cell], nu, noise));
}
generated quantities {
  matrix[K, K] covariance = square(sigma) * tcrossprod(root);
  vector[M] log_lik;
  vector[M] y_rep;
  if (M) {
    vector[M] location = (X * effects)[X_row[wanted]];
    if (q) location += rows_dot_product(z[wanted], unit_effects[unit[wanted]]);
    log_lik = censored_log_lik(y[wanted], censored[wanted], location, sds[cell[wanted]], nu, noise);
    y_rep = noisy_rng(location, sds[cell[wanted]], nu, noise);
  }
}
