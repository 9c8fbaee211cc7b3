// Likelihoods that use none of Stan's distributions, or hide them, chosen by `kind` so that the tests compile once.
data {
  int N, kind;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  // One sum holds the likelihood, without its constant, and both priors.
  if (kind == 1) target += -0.5 * dot_self(y - mu) / square(sigma) - N * log(sigma) - square(mu) / 200 - square(sigma) / 50;
  else {
    mu ~ normal(0, 10);
    sigma ~ normal(0, 5);
  }
  if (kind == 2 || kind == 3) (y - mu) / sigma ~ std_normal();
  if (kind == 2) target += -N * log(sigma);
}
