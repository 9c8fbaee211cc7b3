#include functions/priors.stan
#include functions/noise.stan
#include functions/tails.stan

// Noise around a curve, which is the median of y. Its scale is sigma, times the curve's size under proportional noise,
// or times each value's known error if there are any.

vector location_of(vector curve, int noise) {
  return is_lognormal(noise) ? log(fmax(curve, 0)) : curve;
}

vector scales_of(vector curve, real sigma, data vector errors, int noise) {
  vector[rows(curve)] scales;
  for (i in 1 : rows(curve)) scales[i] = sigma * (is_proportional(noise) ? abs(curve[i]) : errors[i]);
  return scales;
}

real around_curve_lpdf(data array[] vector cells, vector curve, real sigma, data vector errors, array[] real nu,
                       int noise) {
  if (is_lognormal(noise) && !(min(curve) > 0)) return negative_infinity();
  vector[rows(curve)] location = is_lognormal(noise) ? log(curve) : curve;
  if (!is_proportional(noise) && rows(errors) == 0) return noisy_lpdf(cells | location, sigma, nu, noise);
  return noisy_lpdf(cells | location, scales_of(curve, sigma, errors, noise), nu, noise);
}

real beyond_curve_lpdf(data array[] vector limits, vector curve, real sigma, data vector errors, array[] real nu,
                       int noise) {
  if (is_lognormal(noise) && !(min(curve) > 0)) return negative_infinity();
  vector[rows(curve)] location = is_lognormal(noise) ? log(curve) : curve;
  if (!is_proportional(noise) && rows(errors) == 0) {
    return beyond_lpdf(limits | location, rep_vector(sigma, rows(curve)), nu, noise);
  }
  return beyond_lpdf(limits | location, scales_of(curve, sigma, errors, noise), nu, noise);
}

vector around_curve_log_lik(vector y, array[] int censored, vector curve, real sigma, data vector errors,
                            array[] real nu, int noise) {
  if (!is_proportional(noise) && rows(errors) == 0) {
    return censored_log_lik(y, censored, location_of(curve, noise), sigma, nu, noise);
  }
  return censored_log_lik(y, censored, curve, scales_of(curve, sigma, errors, noise), nu, noise);
}

vector around_curve_rng(vector curve, real sigma, data vector errors, array[] real nu, int noise) {
  if (!is_proportional(noise) && rows(errors) == 0) return noisy_rng(location_of(curve, noise), sigma, nu, noise);
  return noisy_rng(curve, scales_of(curve, sigma, errors, noise), nu, noise);
}
