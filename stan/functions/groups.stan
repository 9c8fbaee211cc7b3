#include functions/priors.stan
#include functions/noise.stan

// Turns G - 1 effects into G deviations whose mean over the observations is zero. The map is orthogonal
// (Helmert's), so no group is special; with two groups, the second lies `effects[1]` above the first.
vector deviations(array[] real effects, data vector share) {
  vector[rows(share)] d = zeros_vector(rows(share));
  real running = 0;
  for (k in 1 : size(effects)) {
    d[k + 1] = running + effects[k] * sqrt((k + 1.0) / (2 * k));
    running += (d[k + 1] - running) / (k + 1);
  }
  return d - dot_product(share, d);
}

// The prior of one effect, or the multivariate Cauchy of several, which share one unknown scale.
real effects_lpdf(array[] real effects, data vector prior) {
  int K = size(effects);
  if (K == 1) return prior_lpdf(effects | prior);
  return lgamma(0.5 * (K + 1)) - K * log(second_argument(prior))
         - 0.5 * (K + 1) * (log(pi()) + log1p(dot_self(to_vector(effects)) / square(second_argument(prior))));
}

// Each group's sd. `spread` holds G - 1 contrasts of their logs, or nothing if they are equal, and sigma is their
// root mean square over the observations. With two groups, the second's sd is exp(spread[1]) times the first's.
vector group_sds(real sigma, array[] real spread, data vector share) {
  if (size(spread) == 0) return rep_vector(sigma, rows(share));
  vector[rows(share)] relative = exp(deviations(spread, share));
  return relative * (sigma / sqrt(dot_product(share, square(relative))));
}
