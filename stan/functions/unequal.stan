// Changes of variables for groups with unequal sds. They help the sampler and leave the model as it is.
// The group with the smaller sd decides the mean and pins it down, so with few observations mu, sigma and delta bend
// sharply with the spread. So each is taken in standard errors from its estimate, given the spread. `marks` has a cell for each
// group. The prior of mu must be uniform, and that of sigma log-uniform.

// The free number that lies z errors from an estimate, under a prior that is flat from `low` to `high`.
real near_estimate_jacobian(real z, real estimate, real error, data real low, data real high) {
  real edge = 0.02;  // of the range. The estimate is nearer to a bound only in the far tails
  real place = (estimate - low) / (high - low);
  if (place < edge) place = edge;
  if (place > 1 - edge) place = 1 - edge;
  real width = error / ((high - low) * place * (1 - place));
  real kept = 1 / (1 + square(width) / 3);  // beside the prior, whose variance on the free scale is about 3
  jacobian += log(width * sqrt(kept));
  return kept * log(place / (1 - place)) + z * width * sqrt(kept);
}

// The mean of y that these sds give, after any `deviations` in sigmas are taken off, and then its standard error.
array[] real weighted_mean(data array[] vector marks, vector sds, real sigma, vector deviations) {
  real total = 0, weighted = 0;
  for (g in 1 : rows(sds)) {
    real precision = marks[2, g] / square(sds[g]);
    total += precision;
    weighted += precision * (marks[1, g] - (rows(deviations) ? sigma * deviations[g] : 0.0));
  }
  return {weighted / total, inv_sqrt(total)};
}

real moved_mu_jacobian(real z, data array[] vector marks, vector sds, real sigma, vector deviations, data vector prior) {
  array[2] real found = weighted_mean(marks, sds, sigma, deviations);
  return near_estimate_jacobian(z, found[1], found[2], lower_bound(prior), upper_bound(prior));
}

real moved_sigma_jacobian(real z, data array[] vector marks, vector relative_sds, int has_one_mean, data vector prior) {
  vector[0] none;
  real shared = has_one_mean ? weighted_mean(marks, relative_sds, relative_sds[1], none)[1] : 0.0;
  real count = sum(marks[2]);
  real squares = 0;
  for (g in 1 : rows(relative_sds)) {
    squares += (marks[4, g] + has_one_mean * marks[2, g] * square(marks[1, g] - shared)) / square(relative_sds[g]);
  }
  return near_estimate_jacobian(z, 0.5 * log(squares / count), inv_sqrt(2 * count), log(lower_bound(prior)),
                                log(upper_bound(prior)));
}

int is_whole_cauchy(data vector prior) {
  return family_of(prior) == 4 && is_inf(lower_bound(prior)) && is_inf(upper_bound(prior));
}

// Each effect of groups.stan, z errors from its estimate. A Cauchy prior shrinks a small estimate and spares a large one.
array[] real moved_delta_jacobian(array[] real z, data array[] vector marks, vector sds, real sigma, data vector prior) {
  array[size(z)] real delta;
  real total = 0, variance = 0;  // of the earlier groups' means
  for (k in 1 : size(z)) {
    total += marks[1, k];
    variance += square(sds[k]) / marks[2, k];
    real unit = sigma * sqrt((k + 1.0) / (2 * k));
    real estimate = (marks[1, k + 1] - total / k) / unit - centre_of(prior);
    real error = sqrt(square(sds[k + 1]) / marks[2, k + 1] + variance / square(k)) / unit;
    real kept = 1 / (1 + square(error) / (2 * square(scale_of(prior)) + square(estimate)));
    jacobian += log(error * sqrt(kept));
    delta[k] = centre_of(prior) + kept * estimate + z[k] * error * sqrt(kept);
  }
  return delta;
}
