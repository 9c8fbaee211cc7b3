// Further values were above U. Nothing in the text says that the last term is about them.
data {
  int N, N_above;
  vector[N] y;
  real U;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 10);
  sigma ~ normal(0, 5);
  y ~ normal(mu, sigma);
  target += N_above * log1m(Phi((U - mu) / sigma));
}
