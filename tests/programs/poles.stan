// Priors with a pole at a bound, which empty counts leave in the posterior.
data {
  array[4] int events;
  array[3] int picks;
  real a;
}
parameters {
  real<lower=0> rate;
  simplex[3] shares;
}
model {
  rate ~ gamma(a, 1);
  shares ~ dirichlet(rep_vector(0.5, 3));
  events ~ poisson(rate);
  picks ~ multinomial(shares);
}
