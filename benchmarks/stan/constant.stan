// The baseline: a plain vectorised program, as a competent user writes it.
data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real<lower=0, upper=1000> phi;
  real<lower=0.01, upper=100> sigma;
}
model {
  target += -log(sigma);
  y ~ normal(phi, sigma);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep;
  {
    vector[N] centre = rep_vector(phi, N);
    for (i in 1 : N) {
      log_lik[i] = normal_lpdf(y[i] | centre[i], sigma);
    }
    y_rep = normal_rng(centre, sigma);
  }
}
