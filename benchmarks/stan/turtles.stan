// Survival of turtle hatchlings against birth weight, with an effect for each clutch if `clutches` is 1.
data {
  int<lower=1> N, C;
  array[N] int<lower=0, upper=1> y;
  vector[N] x;
  array[N] int<lower=1, upper=C> clutch;
  int<lower=0, upper=1> clutches;
}
parameters {
  vector[2] alpha;
  array[clutches] real<lower=0> variance_b;
  vector[clutches * C] z;
}
transformed parameters {
  vector[C] b = clutches ? sqrt(variance_b[1]) * z : zeros_vector(C);
}
model {
  alpha ~ normal(0, sqrt(10));
  target += -2 * sum(log1p(variance_b));
  z ~ std_normal();
  y ~ bernoulli(Phi(alpha[1] + alpha[2] * x + b[clutch]));
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = bernoulli_lpmf(y[n] | Phi(alpha[1] + alpha[2] * x[n] + b[clutch[n]]));
  }
}
