// `mean` plus z where both leave it well above zero, and always positive. At z = 0 it is about the mean of a normal(mean, 1)
// that is cut at zero.
real above_zero_jacobian(real mean, real z) {
  real root = sqrt(square(mean) + 4);
  real typical = mean > 0 ? (root + mean) / 2 : 2 / (root - mean);
  real unbent = typical + log(-expm1(-typical)) + z;
  jacobian += -log1p_exp(-unbent);
  return log1p_exp(unbent);
}

// A change of variables that helps the sampler and leaves the model as it is. Given all else, some unknowns pose a
// least-squares problem: exactly if the curve is linear in them, and nearly for the small effects of a unit. `z` says
// how far they lie from its solution, in its standard errors, so a ridge or a funnel becomes round.
//
// `tried` holds the curve at the marks with each unknown raised by 1 in turn, and lastly with none raised. Each unknown
// has a prior of about normal(0, 1 / root_precision), and stays above `lowest`. The decomposition is Gram and Schmidt's.
array[] real along_ridge_jacobian(array[] real z, array[] vector tried, data vector mark_y, data vector mark_weight,
                                  real sigma, data real root_precision, data vector lowest, real stretch) {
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
    free[r] = is_inf(lowest[r]) ? solution + error * z[r]
              : lowest[r] + error * above_zero_jacobian((solution - lowest[r]) / error, z[r]);
  }
  return free;
}
