// One normal likelihood under many everyday priors, chosen by `kind` so that the tests compile once.
data {
  int N, kind;
  vector[N] y;
}
parameters {
  real mu, spare;
  real<lower=0> sigma;
}
model {
  if (kind == 1) mu ~ normal(0, 1e6);
  else if (kind == 2) mu ~ student_t(0.5, 0, 10);
  else if (kind == 3) mu ~ uniform(0.8, 10);
  else if (kind == 4) target += log_sum_exp(normal_lpdf(mu | 1, 0.5), normal_lpdf(mu | 40, 0.5));
  else if (kind == 5) target += -0.5 * log1p(square(mu));  // fades, but too slowly
  else if (kind == 6) mu ~ normal(spare, 2);
  else mu ~ normal(0, 5);

  if (kind == 1) sigma ~ cauchy(0, 1e3);
  else if (kind == 2) sigma ~ gamma(0.001, 0.001);
  else if (kind == 7) sigma ~ normal(1, 2) T[0, ];
  else sigma ~ exponential(1);

  if (kind != 8) spare ~ std_normal();
  if (kind == 9) y[1] ~ normal(spare, 1);
  if (kind == 10) target += normal_lpdf(y | mu, sigma + 0.1 * spare);
  else {
    for (n in 1 : N) y[n] ~ normal(mu, sigma);
  }
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | mu, kind == 11 ? 2 * sigma : kind == 10 ? sigma + 0.1 * spare : sigma);
  }
}
