// The baseline: a plain vectorised program, as a competent user writes it.
data {
  int<lower=0> N;
  vector[N] x;
  vector[N] y;
}
parameters {
  real<lower=0, upper=1000> phi;
  real<lower=0, upper=1> gamma;
  real<lower=0.01, upper=100> sigma;
}
model {
  target += -log(sigma);
  y ~ normal(gamma * x ./ cbrt(1 + (gamma * x / phi) .^ 3), sigma);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep;
  {
    vector[N] centre = gamma * x ./ cbrt(1 + (gamma * x / phi) .^ 3);
    for (i in 1 : N) {
      log_lik[i] = normal_lpdf(y[i] | centre[i], sigma);
    }
    y_rep = normal_rng(centre, sigma);
  }
}
