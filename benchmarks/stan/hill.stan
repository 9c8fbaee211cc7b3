data {
  int N;
  vector[N] x, y;
}
parameters {
  real bottom, top;
  real<lower=0> K, n, sigma;
}
transformed parameters {
  vector[N] mu = bottom + (top - bottom) * inv_logit(n * (log(x) - log(K)));
}
model {
  bottom ~ normal(50, 100);
  top ~ normal(50, 100);
  K ~ lognormal(-3.5, 3);
  n ~ lognormal(0, 0.75);
  sigma ~ normal(0, 50);
  y ~ normal(mu, sigma);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep = normal_rng(mu, sigma);
  for (i in 1 : N) log_lik[i] = normal_lpdf(y[i] | mu[i], sigma);
}
