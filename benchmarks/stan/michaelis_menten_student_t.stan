// The baseline: a plain vectorised program, as a competent user writes it.
data {
  int<lower=0> N;
  vector[N] x;
  vector[N] y;
}
parameters {
  real<lower=0> Vm;
  real<lower=0> K;
  real<lower=0> sigma;
  real<lower=1> nu;
}
model {
  Vm ~ lognormal(2, 1);
  K ~ lognormal(0, 2);
  sigma ~ exponential(0.5);
  nu ~ gamma(2, 0.1);
  y ~ student_t(nu, Vm * x ./ (K + x), sigma);
}
generated quantities {
  vector[N] log_lik;
  array[N] real y_rep;
  {
    vector[N] centre = Vm * x ./ (K + x);
    for (i in 1 : N) {
      log_lik[i] = student_t_lpdf(y[i] | nu, centre[i], sigma);
    }
    y_rep = student_t_rng(nu, centre, sigma);
  }
}
