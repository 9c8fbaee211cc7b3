// Changes of variables for groups with unequal sds. They help the sampler and leave the model as it is.
// The group with the smaller sd decides the mean and pins it down, so with few observations mu and sigma bend sharply
// with the spread. `marks` are cells, one for each group, with the mean of y taken off their means.

// The log of the factor by which these relative sds change the estimate of sigma.
real log_sigma_gain(data array[] vector marks, vector relative_sds, int has_one_mean) {
  real plain = 0, squares = 0, total = 0, weighted = 0;
  for (g in 1 : rows(relative_sds)) {
    real precision = inv_square(relative_sds[g]);
    real departure = has_one_mean * marks[1, g];
    real own_squares = marks[4, g] + marks[2, g] * square(departure);
    plain += own_squares;
    squares += precision * own_squares;
    total += precision * marks[2, g];
    weighted += precision * marks[2, g] * departure;
  }
  return 0.5 * log((squares - square(weighted) / total) / plain);
}

// How far mu lies from the mean of y, if z is its distance from its weighted estimate, in standard errors. The result is
// on mu's free scale, which grows by `per_y` for each unit of y. Any `deviations` of the groups from mu are in sigmas.
real mu_offset_jacobian(real z, data array[] vector marks, vector sds, real sigma, vector deviations, data real per_y) {
  real total = square(per_y) / 3;  // the prior's precision: on the free scale its variance is about 3
  real weighted = 0;
  real reach = 10;  // much further, and mu would round to its bound
  for (g in 1 : rows(sds)) {
    real precision = marks[2, g] / square(sds[g]);
    total += precision;
    weighted += precision * (marks[1, g] - (rows(deviations) ? sigma * deviations[g] : 0.0));
  }
  real error = per_y / sqrt(total);
  jacobian += log(error);
  return reach * tanh(per_y * weighted / total / reach) + error * z;
}
