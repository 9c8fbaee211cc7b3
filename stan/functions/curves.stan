#include functions/priors.stan
#include functions/noise.stan

// Noise around a curve, which is the median of y. Noise 4 is normal with an sd of sigma * |curve|.

real around_curve_lpdf(data array[] vector cells, vector curve, real sigma, array[] real nu, int noise) {
  if (noise == 3) return min(curve) > 0 ? noisy_lpdf(cells | log(curve), sigma, nu, noise) : negative_infinity();
  if (noise == 4) return noisy_lpdf(cells | curve, sigma * abs(curve), nu, noise);
  return noisy_lpdf(cells | curve, sigma, nu, noise);
}

vector around_curve_log_lik(vector y, vector curve, real sigma, array[] real nu, int noise) {
  if (noise == 3) return noisy_log_lik(y, log(fmax(curve, 0)), sigma, nu, noise);
  if (noise == 4) return noisy_log_lik(y, curve, sigma * abs(curve), nu, noise);
  return noisy_log_lik(y, curve, sigma, nu, noise);
}

vector around_curve_rng(vector curve, real sigma, array[] real nu, int noise) {
  if (noise == 3) return noisy_rng(log(fmax(curve, 0)), sigma, nu, noise);
  if (noise == 4) return noisy_rng(curve, sigma * abs(curve), nu, noise);
  return noisy_rng(curve, sigma, nu, noise);
}
