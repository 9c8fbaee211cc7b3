#include functions/priors.stan
#include functions/discrete.stan

// Counts with a rate. They are Poisson if the dispersion is zero, and otherwise negative binomial.

int noise_of(real dispersion) { return dispersion > 0 ? 8 : 7; }  // as discrete.stan numbers them

vector counts_log_lik(data vector y, vector rate, real dispersion) {
  vector[rows(y)] log_lik;
  for (i in 1 : rows(y)) log_lik[i] = discrete_log_lik(y[i], 0.0, log(rate[i]), dispersion, noise_of(dispersion));
  return log_lik;
}

// A cell holds a count and how often it occurs.
real counts_lpdf(data array[] vector cells, vector rate, real dispersion) {
  return dot_product(cells[2], counts_log_lik(cells[1], rate, dispersion));
}

vector counts_rng(vector rate, real dispersion) {
  vector[rows(rate)] y;
  for (i in 1 : rows(y)) y[i] = discrete_rng(0.0, log(rate[i]), dispersion, noise_of(dispersion));
  return y;
}
