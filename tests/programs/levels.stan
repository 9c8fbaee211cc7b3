// Hierarchical and constrained priors, chosen by `kind` so that the tests compile once.
data {
  int kind, K;
  real y, shape;
}
parameters {
  real mu, loose;
  real<lower=0> tau;
  vector[6] b;
  vector<lower=0>[3] size;
  array[2] simplex[K] shares;
  cholesky_factor_corr[K] L;
  corr_matrix[K] R;
  cov_matrix[2] S;
}
model {
  mu ~ normal(0, 3);
  loose ~ normal(1, 1);
  tau ~ inv_gamma(0.001, 0.001);
  if (kind == 1) b ~ normal(mu, sqrt(tau));
  if (kind == 2) b ~ student_t(3, mu, sqrt(tau));
  if (kind == 3) {
    b[1] ~ normal(mu, 1);
    for (t in 2 : 6) b[t] ~ normal(b[t - 1], sqrt(tau));
  }
  if (kind == 4) b ~ multi_normal(rep_vector(mu, 6), tau * add_diag(rep_matrix(0.5, 6, 6), 1));
  if (kind == 5) b ~ normal(mu, loose);  // the sd can be negative
  if (kind == 6) b[2 : 6] ~ normal(mu, sqrt(tau));  // one entry has no prior
  if (kind == 7) b ~ std_normal();
  if (kind == 1) size ~ normal(0, sqrt(tau));
  else if (kind == 7) size ~ normal(loose + 20, 1);  // the bound cuts off a share that depends on the parent
  else size ~ lognormal(mu, sqrt(tau));
  for (row in 1 : 2) shares[row] ~ dirichlet(rep_vector(shape, K));
  L ~ lkj_corr_cholesky(shape);
  R ~ lkj_corr(shape);
  S ~ inv_wishart(4, identity_matrix(2));
  y ~ normal(mu, 1);
}
