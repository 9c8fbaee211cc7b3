// The number whose log1p_exp is about the mean of a normal(mean, 1) that is cut at zero.
real unbent_mean(real mean) {
  real root = sqrt(square(mean) + 4);
  real typical = mean > 0 ? (root + mean) / 2 : 2 / (root - mean);
  return typical + log(-expm1(-typical));
}

// `mean` plus z where both leave it well above zero, and always positive.
real above_zero_jacobian(real z, real mean) {
  real unbent = unbent_mean(mean) + z;
  jacobian += -log1p_exp(-unbent);
  return log1p_exp(unbent);
}

// The same, and always below `width`. It is measured from the nearer end, where rounding spares it.
real between_jacobian(real z, real mean, real width) {
  real unbent = unbent_mean(mean) - (unbent_mean(width - mean) - (width - mean)) + z;
  jacobian += log(-expm1(-width)) - log1p_exp(-unbent) - log1p_exp(unbent - width);
  if (unbent < width / 2) return log1p_exp(unbent) - log1p_exp(unbent - width);
  return width - (log1p_exp(width - unbent) - log1p_exp(-unbent));
}

// A change of variables that helps the sampler and leaves the model as it is. Given all else, some unknowns pose a
// least-squares problem: exactly if the curve is linear in them, and nearly for the small effects of a unit. `z` says
// how far they lie from its solution, in its standard errors, so a ridge or a funnel becomes round.
//
// `tried` holds the curve at the marks with each unknown raised by 1 in turn, and lastly with none raised. Each unknown
// has a prior of about normal(0, 1 / root_precision), and stays within its `bounds`, of which there is no upper one alone.
// The decomposition is Gram and Schmidt's.
array[] real along_ridge_jacobian(array[] real z, array[] vector tried, data vector mark_y, data vector mark_weight,
                                  real sigma, data real root_precision, data array[] vector bounds, real stretch) {
  int R = size(z);
  int K = rows(mark_y);
  array[R + 1] vector[K + R] rest;  // a row for each mark, and one for each prior
  for (k in 1 : K) {
    real weight = mark_weight[k] / sigma;
    for (r in 1 : R + 1) rest[r, k] = ((r <= R ? tried[r, k] : mark_y[k]) - tried[R + 1, k]) * weight;
  }
  for (r in 1 : R + 1) for (k in 1 : R) rest[r, K + k] = (k == r) * root_precision;

  array[R, R + 1] real slope;
  array[R] real length;
  for (r in 1 : R) {
    real squared = dot_product(rest[r], rest[r]);
    length[r] = sqrt(squared);
    for (later in r + 1 : R + 1) {
      slope[r, later] = dot_product(rest[r], rest[later]) / squared;
      if (r < R) for (k in 1 : K + r) rest[later, k] -= slope[r, later] * rest[r, k];
    }
  }
  array[R] real free;
  for (back in 1 : R) {
    int r = R + 1 - back;
    real solution = slope[r, R + 1];
    real error = stretch / length[r];
    for (later in r + 1 : R) solution -= slope[r, later] * free[later];
    jacobian += log(error);
    real low = bounds[r, 1];
    if (is_inf(low)) free[r] = solution + error * z[r];
    else if (is_inf(bounds[r, 2])) free[r] = low + error * above_zero_jacobian(z[r], (solution - low) / error);
    else free[r] = low + error * between_jacobian(z[r], (solution - low) / error, (bounds[r, 2] - low) / error);
  }
  return free;
}
