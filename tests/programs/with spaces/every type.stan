// Only mu meets the data, so the evidence has a closed form however the other parameters are constrained.
// The likelihood is written by hand, without its constant.
functions {
  #include "the spread.stan"
}
data {
  int N;
  vector[N] y;
  tuple(real, real) prior;
}
parameters {
  real<offset=1, multiplier=2> mu;
  simplex[3] p;
  cholesky_factor_corr[2] L;
  cov_matrix[2] S;
  unit_vector[3] u;
  positive_ordered[2] o;
  sum_to_zero_vector[3] z;
  tuple(real, array[2] real<lower=0>) t;
}
model {
  mu ~ normal(prior.1, prior.2);
  target += -0.5 * trace(S) + log_determinant(S);
  o ~ exponential(1);
  z ~ std_normal();
  t.1 ~ std_normal();
  t.2 ~ exponential(2);
  target += -0.5 * dot_self(y - mu) / square(spread());
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | mu, spread());
  }
}
