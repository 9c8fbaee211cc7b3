// The baseline: a plain vectorised program, as a competent user writes it.
data {
  int<lower=0> N;
  int<lower=1> G;
  array[N] int<lower=1, upper=G> g;
  vector[N] y;
}
parameters {
  vector[G] mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 20);
  sigma ~ exponential(0.5);
  y ~ normal(mu[g], sigma);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep;
  {
    vector[N] centre = mu[g];
    for (i in 1 : N) {
      log_lik[i] = normal_lpdf(y[i] | centre[i], sigma);
    }
    y_rep = normal_rng(centre, sigma);
  }
}
