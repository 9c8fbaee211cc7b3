// The baseline: a plain vectorised program, as a competent user writes it.
data {
  int<lower=0> N;
  int<lower=1> G;
  array[N] int<lower=1, upper=G> g;
  array[N] int<lower=0> y;
}
parameters {
  vector<lower=0>[G] rate;
  real<lower=0> shape;
}
model {
  rate ~ lognormal(2, 1.5);
  shape ~ lognormal(1, 1.5);
  y ~ neg_binomial_2(rate[g], shape);
}
generated quantities {
  vector[N] log_lik;
  array[N] int y_rep;
  {
    vector[N] centre = rate[g];
    for (i in 1 : N) {
      log_lik[i] = neg_binomial_2_lpmf(y[i] | centre[i], shape);
    }
    y_rep = neg_binomial_2_rng(centre, shape);
  }
}
