// The integral over one unit's own shift of eta, by Gauss-Hermite quadrature around its mode (Liu & Pierce 1994).
// The unit has some cells: each a count `y` of `trials` at `eta`, which occurs so many `times`.

// The log density of the shift and the counts, less the constants of the counts.
real unit_kernel(real shift, real sd, data vector y, data vector trials, vector times, vector eta, real dispersion,
                 int noise) {
  real total = -0.5 * square(shift / sd);
  for (c in 1 : rows(y)) total += times[c] * discrete_kernel(y[c], trials[c], eta[c] + shift, dispersion, noise);
  return total;
}

// The mode and the sd there, by Newton's method. Neither need be exact.
array[] real unit_laplace(real start, real sd, data vector y, data vector trials, vector times, vector eta,
                          real dispersion, int noise) {
  real probe = 0.01;        // in log odds or log rate: short beside any bend, and long beside rounding
  real longest_step = 2;    // beyond which a parabola says little of these kernels
  real near_enough = 0.2;   // sds
  real mode = start;
  real width;
  for (attempt in 1 : 40) {
    array[3] real height;
    for (k in 1 : 3) height[k] = unit_kernel(mode + (k - 2) * probe, sd, y, trials, times, eta, dispersion, noise);
    width = inv_sqrt(fmax((2 * height[2] - height[1] - height[3]) / square(probe), inv_square(sd)));
    real move = (height[3] - height[1]) / (2 * probe) * square(width);
    mode += fmax(-longest_step, fmin(longest_step, move));
    if (!(abs(move) > near_enough * width)) break;
  }
  return {mode, width};
}

// The log of each node's term of the integral. `rule` holds the nodes, and their log weights for a flat measure.
vector unit_terms(array[] real laplace, data array[] vector rule, real sd, data vector y, data vector trials,
                  vector times, vector eta, real dispersion, int noise) {
  vector[rows(rule[1])] terms;
  real log_scale = log(laplace[2] / (sd * sqrt(2 * pi())));
  for (k in 1 : rows(terms)) {
    real shift = laplace[1] + laplace[2] * rule[1, k];
    terms[k] = rule[2, k] + log_scale + unit_kernel(shift, sd, y, trials, times, eta, dispersion, noise);
  }
  return terms;
}

// A draw of the shift given the counts, by a short chain of independent proposals. Their tails are heavier than its
// own, so each step takes away most of what the start still tells.
real unit_shift_rng(array[] real laplace, real sd, data vector y, data vector trials, vector times, vector eta,
                    real dispersion, int noise) {
  real degrees = 4;
  real shift = laplace[1];
  real log_weight = negative_infinity();
  for (attempt in 1 : 8) {
    real t = student_t_rng(degrees, 0, 1);
    real tried = laplace[1] + laplace[2] * t;
    real own = unit_kernel(tried, sd, y, trials, times, eta, dispersion, noise)
               + 0.5 * (degrees + 1) * log1p(square(t) / degrees);
    if (log(uniform_rng(0, 1)) < own - log_weight) {
      shift = tried;
      log_weight = own;
    }
  }
  return shift;
}
