// A linear design with normal noise. Given each term's g, the effects, the mean and sigma are integrated out.
// They are drawn afterwards. y arrives standardised, and for lognormal noise as its log.
functions {
  #include functions/design_priors.stan
  #include functions/designs.stan
}
data {
  int<lower=2> N;
  real log_constant;  // the heights of the flat priors of the mean and of log sigma, and the Jacobian of y

  int<lower=0> G;
  vector<lower=0>[G] scale;
  int<lower=0> K;  // the random effects that one level of each unit has, those of the main unit first
  array[K] int random_g;
  int<lower=0> V, vine_size;
  array[vine_size, 3] int vine;  // two random effects, and which of the V partial correlations they have
  vector<lower=0>[V] vine_shape;

  // The dense columns: the mean, F fixed effects, the levels of the other units, and y.
  int<lower=2> D;
  int<lower=0> F;
  array[F] int fixed_g;
  int<lower=0> O;
  array[O, 4] int other;  // a unit's first random effect, how many each level has, its first column, and its levels
  matrix[D, D] within;    // their cross-products, less all that the main unit's columns could explain

  // Main units with one design R are a pattern. A few stand-ins have the same cross-products as all of them.
  int<lower=0> q;
  int<lower=0> P;
  array[q] matrix[P, q] R;
  vector[P] pattern_size;
  int<lower=0> S;
  array[S] int stand_in_pattern;
  array[q] matrix[S, D] stand_ins;  // the dense columns, projected on an orthonormal basis of the unit's own

  // Whether sigma has a parameter, which is independent of all the others. The evidence is the same without.
  int<lower=0, upper=1> has_sigma;

  // What to generate, and for which main units and rows.
  int<lower=0, upper=1> scores, scores_units, draws, from_prior;
  int<lower=0> U;
  array[U] int unit_pattern;
  array[q] matrix[U, D] units;
  array[scores_units * U] matrix[D, D] unit_within;
  vector[scores_units * U] unit_size;
  int<lower=0> M;
  vector[M] y;
  array[M] int unit;
  matrix[M, q] z;
  int<lower=0> X_rows, X_entries;  // the distinct rows of the dense columns, with 0 for y
  array[X_entries, 2] int X_place;
  vector[X_entries] X_value;
  array[M] int X_row;
}
transformed data {
  real freedom = N - 1;
  matrix[X_rows, D] X = rep_matrix(0, X_rows, D);
  for (k in 1 : X_entries) X[X_place[k, 1], X_place[k, 2]] = X_value[k];
}
parameters {
  vector[G] log_g;
  vector[V] free_correlation;
  array[has_sigma] real free_sigma;
}
transformed parameters {
  matrix[K, K] root = covariance_root(exp(0.5 * log_g[random_g]), tanh(free_correlation), vine);
  array[q] matrix[P, q] L = pattern_roots(R, root[ : q, : q]);
  matrix[D, D] precision = within;
  real log_determinant = sum(log_g[fixed_g]);
  {
    array[q] matrix[S, D] white = whitened(L, stand_in_pattern, stand_ins);
    for (a in 1 : q) {
      precision += crossprod(white[a]);
      log_determinant += 2 * dot_product(pattern_size, log(L[a, : , a]));
    }
    for (k in 1 : F) precision[k + 1, k + 1] += exp(-log_g[fixed_g[k]]);
    for (o in 1 : O) {
      int first = other[o, 1];
      int width = other[o, 2];
      matrix[width, width] own_root = block(root, first, first, width, width);
      matrix[width, width] inverse = crossprod(mdivide_left_tri_low(own_root, identity_matrix(width)));
      log_determinant += 2 * other[o, 4] * sum(log(diagonal(own_root)));
      for (level in 1 : other[o, 4]) {
        int before = other[o, 3] - 1 + (level - 1) * width;
        for (a in 1 : width) for (b in 1 : width) precision[before + a, before + b] += inverse[a, b];
      }
    }
  }
  // Its last entry is the root of the residual sum of squares, which is sigma^2 times a chi-square.
  matrix[D, D] dense_root = cholesky_decompose(precision);
  real log_chi_square = log(freedom) + sqrt(2 / freedom) * sum(free_sigma);
}
model {
  log_g ~ log_g(scale);
  free_correlation ~ free_correlation(vine_shape);
  if (has_sigma) {
    target += 0.5 * (freedom * (log_chi_square - log(2)) - exp(log_chi_square) + log(2 / freedom)) - lgamma(0.5 * freedom);
  }
  target += log_constant + lgamma(0.5 * freedom) - log(2) - freedom * log(dense_root[D, D] * sqrt(pi()))
            - sum(log(diagonal(dense_root)[ : D - 1])) - 0.5 * log_determinant;
}
generated quantities {
  real sigma = from_prior ? 1 : dense_root[D, D] * exp(-0.5 * log_chi_square);
  matrix[K, K] covariance = square(sigma) * tcrossprod(root);
  vector[draws * (D - 1)] effects;
  matrix[draws * U, q] unit_effects;
  vector[draws * M] y_rep;
  vector[scores * M] log_lik;      // of each row given all the others, with the effects integrated out
  vector[scores * M] y_left_out;   // a draw from that density
  vector[scores_units * U] unit_log_lik;  // of each unit's rows, given all other rows
  {
    matrix[q, q] local = tcrossprod(root[ : q, : q]);
    array[q] matrix[U, D] white = whitened(L, unit_pattern, units);
    array[q] matrix[U, q] gain;  // from a unit's whitened residuals to its effects
    for (a in 1 : q) gain[a] = R[a, unit_pattern] * local;
    gain = whitened(L, unit_pattern, gain);

    if (draws) {
      vector[D] noise = sigma * normals_rng(D, 1)[ : , 1];
      unit_effects = sigma * normals_rng(U, q) * root[ : q, : q]';
      if (from_prior) {
        effects = append_row(0, noise[2 : D - 1]);
        effects[2 : F + 1] .*= exp(0.5 * log_g[fixed_g]);
        for (o in 1 : O) {
          int width = other[o, 2];
          for (level in 1 : other[o, 4]) {
            int first = other[o, 3] + (level - 1) * width;
            effects[first : first + width - 1] = block(root, other[o, 1], other[o, 1], width, width) * segment(noise, first, width);
          }
        }
      } else {
        // Matheron's rule: a draw of the prior, corrected by how far the data that it gives lie from the real ones.
        array[q] matrix[U, 1] missed;
        effects = mdivide_right_tri_low(dense_root[D, : D - 1] + noise[ : D - 1]', dense_root[ : D - 1, : D - 1])';
        for (a in 1 : q) {
          missed[a] = to_matrix(units[a] * append_row(-effects, 1) - rows_dot_product(R[a, unit_pattern], unit_effects))
                      - sigma * normals_rng(U, 1);
        }
        missed = whitened(L, unit_pattern, missed);
        for (a in 1 : q) unit_effects += diag_pre_multiply(missed[a, : , 1], gain[a]);
      }
      y_rep = (X * append_row(effects, 0))[X_row] + sigma * normals_rng(M, 1)[ : , 1];
      if (q) y_rep += rows_dot_product(z, unit_effects[unit]);
    }

    if (scores) {
      // Each row of the dense columns, less what its unit explains, in coordinates in which their precision is I.
      matrix[D, D] whitening = mdivide_left_tri_low(dense_root, identity_matrix(D))';
      matrix[M, D] left = (X * whitening)[X_row];
      vector[M] kept = 1 - rows_dot_product(z * local, z);  // becomes 1 minus the row's leverage
      left[ : , D] += y / dense_root[D, D];
      for (a in 1 : q) {
        vector[M] share = rows_dot_product(gain[a, unit], z);
        left -= diag_pre_multiply(share, (white[a] * whitening)[unit]);
        kept += square(share);
      }
      kept -= rows_dot_self(left[ : , : D - 1]);
      vector[M] sds = sigma * inv_sqrt(kept);
      vector[M] errors = dense_root[D, D] * left[ : , D] ./ kept;
      log_lik = -log(sds * sqrt(2 * pi())) - 0.5 * square(errors ./ sds);
      y_left_out = y - errors + sds .* normals_rng(M, 1)[ : , 1];
    }

    for (j in 1 : scores_units * U) {
      matrix[D, D] without = precision - unit_within[j];
      unit_log_lik[j] = dense_log_density(dense_root, unit_size[j], sigma);
      for (a in 1 : q) {
        without -= white[a, j]' * white[a, j];
        unit_log_lik[j] -= log(L[a, unit_pattern[j], a]);
      }
      unit_log_lik[j] -= dense_log_density(cholesky_decompose(without), 0, sigma);
    }
  }
}
