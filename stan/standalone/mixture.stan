// Two populations, the lower first. They are stated by the mean and sd of both together, whose priors can then be those
// of one population, and by how they differ. Under lognormal noise the populations are normal in log y.
functions {
  #include functions/priors.stan
  #include functions/discrete.stan

  // At v, on the scale where the populations are normal. For counts, `location` is a log and `width` a dispersion.
  real two_populations(data real v, array[] real log_share, array[] real location, array[] real width, int noise) {
    array[2] real each;
    for (k in 1 : 2) {
      each[k] = is_discrete(noise) ? log_share[k] + discrete_log_lik(v, 0, location[k], width[k], noise)
                                   : log_share[k] - 0.5 * square((v - location[k]) / width[k]);
    }
    return log_sum_exp(each[1], each[2]);
  }
}
data {
  #include standalone/rows.stan
  int noise;
  int<lower=0, upper=1> is_logged, describes;
  real<lower=0> least_sd;  // which keeps a population from shrinking onto one rounded value
  vector[9] prior_upper_share, prior_mu, prior_sigma, prior_separation, prior_sd_ratio;
  vector[9] prior_rate, prior_fold, prior_dispersion;
}
transformed data {
  int counted = is_discrete(noise);
  int steps = 60;  // of the grid on which a dip is sought
  vector[C] v = is_logged ? log(y) : y;
  real log_jacobian = is_logged ? -dot_product(times, v) : 0;
}
parameters {
  real free_upper_share;
  array[1 - counted] real free_mu, free_sigma, free_separation, free_sd_ratio;
  array[counted] real free_rate, free_fold;
  array[2 * counted] real free_dispersion;
}
transformed parameters {
  real upper_share = on_support_jacobian(free_upper_share, prior_upper_share);
  array[1 - counted] real mu = on_support_jacobian(free_mu, prior_mu);
  array[1 - counted] real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[1 - counted] real separation = on_support_jacobian(free_separation, prior_separation);
  array[1 - counted] real sd_ratio = on_support_jacobian(free_sd_ratio, prior_sd_ratio);
  array[counted] real rate = on_support_jacobian(free_rate, prior_rate);
  array[counted] real fold = on_support_jacobian(free_fold, prior_fold);
  array[2 * counted] real dispersion = on_support_jacobian(free_dispersion, prior_dispersion);
  array[2] real share = {1 - upper_share, upper_share};
  array[2] real location, width, log_weight;  // a weight is a share, over a normal's constant
  if (counted) {
    location[1] = log(rate[1] / (share[1] + share[2] * fold[1]));
    location[2] = location[1] + log(fold[1]);
    width = dispersion;
  } else {
    real within = sigma[1] / sqrt(1 + share[1] * share[2] * square(separation[1]));  // the rms of the two sds
    real lower_sd = within / sqrt(share[1] + share[2] * square(sd_ratio[1]));
    location = {mu[1] - share[2] * separation[1] * within, mu[1] + share[1] * separation[1] * within};
    width = {hypot(lower_sd, least_sd), hypot(lower_sd * sd_ratio[1], least_sd)};
  }
  for (k in 1 : 2) log_weight[k] = log(share[k]) - (counted ? 0 : log(width[k] * sqrt(2 * pi())));
}
model {
  upper_share ~ prior(prior_upper_share);
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  separation ~ prior(prior_separation);
  sd_ratio ~ prior(prior_sd_ratio);
  rate ~ prior(prior_rate);
  fold ~ prior(prior_fold);
  dispersion ~ prior(prior_dispersion);
  if (!prior_only) {
    target += log_jacobian;
    for (c in 1 : C) target += times[c] * two_populations(v[c], log_weight, location, width, noise);
  }
}
generated quantities {
  array[2] real centre = counted || is_logged ? exp(location) : location;
  array[2] real sd = width;
  if (counted) for (k in 1 : 2) sd[k] = sqrt(centre[k] + width[k] * square(centre[k]));
  real dip = 0;  // how far the density falls between two humps, as a share of the lower hump
  if (describes) {
    array[steps + 1] real height;
    for (i in 0 : steps) {
      real along = 1.0 * i / steps;
      real at = counted ? round(centre[2] * square(along)) : location[1] + along * (location[2] - location[1]);
      height[i + 1] = two_populations(at, log_weight, location, width, noise);
    }
    for (i in 1 : steps + 1) dip = fmax(dip, 1 - exp(height[i] - fmin(max(height[ : i]), max(height[i : ]))));
  }
  vector[scores * C] log_lik;
  vector[simulates * C] y_rep;
  for (c in 1 : scores * C) log_lik[c] = two_populations(v[c], log_weight, location, width, noise) - is_logged * v[c];
  for (c in 1 : simulates * C) {
    int k = 1 + (uniform_rng(0, 1) < upper_share);
    y_rep[c] = counted ? discrete_rng(0, location[k], width[k], noise) : location[k] + width[k] * std_normal_rng();
    if (is_logged) y_rep[c] = exp(y_rep[c]);
  }
}
