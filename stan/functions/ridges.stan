// Changes of variables that help the sampler and leave the model as it is.
// The data pin down a curve's values, not its coefficients: as its shape flattens, they range ever more widely.
// These maps make the free numbers stand for the curve's level and size, whatever its shape.
// `counts` are the numbers of observations for which each value of `shape` stands; with none, nothing changes.

// The factor from the size of coefficient * shape to the coefficient. The prior's scale caps it.
real ridge_stretch_jacobian(vector shape, data vector counts, real sigma, data vector prior) {
  real stretch = sqrt(sum(counts) / (dot_product(counts, square(shape)) + square(sigma / prior[9])));
  jacobian += log(stretch);
  return stretch;
}

// For height * shape. Stretching keeps the prior's support only if each bound is zero or absent.
real ridge_height_jacobian(real height, vector shape, data vector counts, real sigma, data vector prior) {
  if (sum(counts) == 0 || !(is_inf(prior[5]) || prior[5] == 0) || !(is_inf(prior[6]) || prior[6] == 0)) return height;
  return height * ridge_stretch_jacobian(shape, counts, sigma, prior);
}

// For base + change * shape, if neither prior has a bound.
tuple(real, real) ridge_change_jacobian(real base, real change, vector shape, data vector counts, real sigma,
                                        data vector prior_base, data vector prior_change) {
  int bounded = !is_inf(fmax(prior_base[5], prior_change[5])) || !is_inf(fmin(prior_base[6], prior_change[6]));
  if (sum(counts) == 0 || bounded) return (base, change);
  real average = dot_product(counts, shape) / sum(counts);
  real stretched = change * ridge_stretch_jacobian(shape - average, counts, sigma, prior_change);
  return (base - stretched * average, stretched);
}

// For first + (last - first) * shape. `last` is moved, not recomputed, so that no rounding takes it past a bound.
tuple(real, real) ridge_ends_jacobian(real first, real last, vector shape, data vector counts, real sigma,
                                      data vector prior_first, data vector prior_last) {
  tuple(real, real) moved = ridge_change_jacobian(first, last - first, shape, counts, sigma, prior_first, prior_last);
  return (moved.1, last + (moved.1 - first) + (moved.2 - (last - first)));
}
