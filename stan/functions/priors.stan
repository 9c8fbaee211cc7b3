// A prior arrives as data, in a vector[9] that pymodels/models/priors.py fills. These are its entries.
real family_of(data vector prior) { return prior[1]; }
real first_argument(data vector prior) { return prior[2]; }
real second_argument(data vector prior) { return prior[3]; }
real third_argument(data vector prior) { return prior[4]; }
real lower_bound(data vector prior) { return prior[5]; }
real upper_bound(data vector prior) { return prior[6]; }
real log_mass_of(data vector prior) { return prior[7]; }  // between the bounds
real centre_of(data vector prior) { return prior[8]; }
real scale_of(data vector prior) { return prior[9]; }
int is_log_uniform(data vector prior) { return family_of(prior) == 2; }

// Maps a free number onto the prior's support, so that samplers meet the same geometry in any units.
// `stretch` widens the map where the support is unbounded.
real on_support_jacobian(real free, data vector prior, real stretch) {
  real low = lower_bound(prior);
  real high = upper_bound(prior);
  real scale = scale_of(prior) * stretch;
  if (is_inf(low) && is_inf(high)) {
    jacobian += log(scale);
    return centre_of(prior) + scale * free;
  }
  if (is_inf(low) || is_inf(high)) {
    jacobian += log(scale) + free;
    return is_inf(high) ? low + scale * exp(free) : high - scale * exp(free);
  }
  if (is_log_uniform(prior)) {
    real log_value = lower_upper_bound_jacobian(free, log(low), log(high));
    jacobian += log_value;
    return exp(log_value);
  }
  return lower_upper_bound_jacobian(free, low, high);
}

real on_support_jacobian(real free, data vector prior) {
  return on_support_jacobian(free, prior, 1.0);
}

array[] real on_support_jacobian(array[] real free, data vector prior, real stretch) {
  array[size(free)] real values;
  for (i in 1 : size(free)) {
    values[i] = on_support_jacobian(free[i], prior, stretch);
  }
  return values;
}

array[] real on_support_jacobian(array[] real free, data vector prior) {
  return on_support_jacobian(free, prior, 1.0);
}

// The normalised density.
// The formulas are spelled out because Stan's own take several times as long to compile.
real prior_lpdf(real v, data vector prior) {
  real family = family_of(prior);
  real a = first_argument(prior);
  real b = second_argument(prior);
  real c = third_argument(prior);
  real density;
  if (v < lower_bound(prior) || v > upper_bound(prior)) return negative_infinity();
  if (family == 1) density = -log(b - a);                                                       // uniform
  else if (family == 2) density = -log(v) - log(log(b / a));                                    // log_uniform
  else if (family == 3) density = -0.5 * square((v - a) / b) - log(b * sqrt(2 * pi()));         // normal
  else if (family == 4) density = -log1p(square((v - a) / b)) - log(b * pi());                  // cauchy
  else if (family == 5) density = -0.5 * (a + 1) * log1p(square((v - b) / c) / a)               // student_t
                                  + lgamma(0.5 * (a + 1)) - lgamma(0.5 * a) - log(c * sqrt(a * pi()));
  else if (family == 6) density = -0.5 * square((log(v) - a) / b) - log(v * b * sqrt(2 * pi()));  // lognormal
  else if (family == 7) density = log(a) - a * v;                                               // exponential
  else if (family == 8) density = a * log(b * v) - log(v) - b * v - lgamma(a);                  // gamma
  else if (family == 9) density = a * log(b / v) - log(v) - b / v - lgamma(a);                  // inv_gamma
  else if (family == 10) density = (a - 1) * log(v) + (b - 1) * log1m(v)                        // beta
                                   + lgamma(a + b) - lgamma(a) - lgamma(b);
  else if (family == 11) density = -abs(v - a) / b - log(2 * b);                                // double_exponential
  else if (family == 12) density = (v - a) / b - 2 * log1p_exp((v - a) / b) - log(b);           // logistic
  else density = log(a / v) + a * log(v / b) - exp(a * log(v / b));                             // weibull
  return density - log_mass_of(prior);
}

real prior_lpdf(array[] real values, data vector prior) {
  real total = 0;
  for (v in values) total += prior_lpdf(v | prior);
  return total;
}
