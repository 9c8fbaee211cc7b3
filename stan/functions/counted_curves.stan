#include functions/discrete.stan

// Counts around a curve, which is the probability of a success in each of `total` trials, or else the rate for each
// unit of a `total` exposure. A curve outside its range has no likelihood. `dispersion` has one entry or none.

int is_in_range(real curve, int noise) {
  real rounding = 1e-12;  // by which a weighted mean of plateaus may pass 1
  return curve >= 0 && curve < (has_trials(noise) ? 1 + rounding : positive_infinity());
}

real linked(real curve, data real total, int noise) {
  return has_trials(noise) ? log(curve) - log1m(curve) : log(curve * total);
}

real counted_log_lik(data real y, data real total, real curve, array[] real dispersion, int noise) {
  if (!is_in_range(curve, noise)) return negative_infinity();
  if (curve == 0) return y == 0 ? 0 : negative_infinity();
  if (has_trials(noise) && curve >= 1) return y == total ? 0 : negative_infinity();
  return discrete_log_lik(y, total, linked(curve, total, noise), size(dispersion) ? dispersion[1] : 0.0, noise);
}

// A cell holds a count and how often it occurs.
real counted_lpdf(data array[] vector cells, data vector total, vector curve, array[] real dispersion, int noise) {
  real summed = 0;
  for (c in 1 : rows(curve)) summed += cells[2, c] * counted_log_lik(cells[1, c], total[c], curve[c], dispersion, noise);
  return summed;
}

real counted_rng(data real total, real curve, array[] real dispersion, int noise) {
  if (!is_in_range(curve, noise)) return not_a_number();
  if (curve == 0) return 0;
  if (has_trials(noise) && curve >= 1) return total;
  return discrete_rng(total, linked(curve, total, noise), size(dispersion) ? dispersion[1] : 0.0, noise);
}
