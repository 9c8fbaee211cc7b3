// Likelihoods that overflow at absurd draws of a wide prior, and one that is undefined at ordinary ones.
data {
  int N, kind;
  vector[N] y;
}
parameters {
  real a;
}
model {
  a ~ normal(0, 1000);
  if (kind == 1) y ~ normal(0, exp(a));
  if (kind == 2) y ~ beta(5 * inv_logit(a), 5 * (1 - inv_logit(a)));
  if (kind == 3) y ~ exponential(a + 1);
}
