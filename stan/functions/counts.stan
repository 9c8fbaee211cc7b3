#include functions/priors.stan

// Counts are passed as reals, since Stan's integers end at 2^31. A cell holds a count and how often it occurs.

vector poisson_log_lik(data vector y, vector rate) {
  return y .* log(rate) - rate - lgamma(y + 1);
}

real poisson_cells_lpdf(data array[] vector cells, vector rate) {
  return dot_product(cells[2], poisson_log_lik(cells[1], rate));
}

// Written with lbeta and log1p, which stay exact as the dispersion goes to zero.
vector negative_binomial_log_lik(data vector y, vector rate, real dispersion) {
  real shape = 1 / dispersion;
  return y .* log(dispersion * rate) - (y + shape) .* log1p(dispersion * rate) - lbeta(y + 1, shape) - log(y + shape);
}

real negative_binomial_cells_lpdf(data array[] vector cells, vector rate, real dispersion) {
  return dot_product(cells[2], negative_binomial_log_lik(cells[1], rate, dispersion));
}

// Poisson counts, with gamma-distributed rates if the dispersion is not zero.
vector counts_rng(vector rate, real dispersion) {
  vector[rows(rate)] y;
  for (i in 1 : rows(y)) {
    real r = dispersion > 0 ? rate[i] * dispersion * gamma_rng(1 / dispersion, 1) : rate[i];
    y[i] = r > 1e9 ? round(r + sqrt(r) * std_normal_rng()) : poisson_rng(fmax(r, 1e-300));
  }
  return y;
}
