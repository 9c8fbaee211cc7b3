// The priors of a design (Rouder et al. 2012). A term's effects are normal, with g times the variance of the noise.

// g is scale^2 over a chi-square with one degree of freedom, which makes the effects Cauchy.
real log_g_lpdf(vector log_g, vector scale) {
  return sum(log(scale / sqrt(2 * pi())) - 0.5 * log_g - 0.5 * square(scale) .* exp(-log_g));
}

// Symmetric beta densities for the partial correlations tanh(free). The right shapes give the LKJ distribution.
real free_correlation_lpdf(vector free, vector shape) {
  return sum(shape .* (log_inv_logit(2 * free) + log_inv_logit(-2 * free)) + log(2) + lgamma(2 * shape) - 2 * lgamma(shape));
}
