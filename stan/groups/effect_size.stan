// The JZS model (Rouder et al. 2009, 2012): the means differ by delta, in units of the pooled sd.
// Stretching delta's map by 1 / sigma lets the sampler move the differences themselves, which the data pin down.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
}
data {
  #include data.stan
  #include limits.stan
  int<lower=0, upper=1> unequal;  // whether each group has an sd of its own
  vector[9] prior_mu;
  vector[9] prior_sigma;
  vector[9] prior_delta;
  vector[9] prior_spread;
  vector[9] prior_nu;
}
parameters {
  real free_mu;
  real free_sigma;
  array[G - 1] real free_delta;
  array[unequal * (G - 1)] real free_spread;
  array[is_student_t(noise)] real free_nu;
}
transformed parameters {
  real mu = on_support_jacobian(free_mu, prior_mu);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[G - 1] real delta = on_support_jacobian(free_delta, prior_delta, y_sd / sigma);
  array[unequal * (G - 1)] real spread = on_support_jacobian(free_spread, prior_spread);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
  vector[G] means = mu + sigma * deviations(delta, group_share);
}
model {
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  delta ~ effects(prior_delta);
  spread ~ prior(prior_spread);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(means[cell_group], group_sds(sigma, spread, group_share)[cell_group], nu, noise);
    if (L) limits ~ beyond(means[limit_key], group_sds(sigma, spread, group_share)[limit_key], nu, noise);
  }
}
generated quantities {
  vector[unequal * G] sds = head(group_sds(sigma, spread, group_share), unequal * G);
  vector[N] log_lik = censored_log_lik(y, censored, means[group], group_sds(sigma, spread, group_share)[group],
                                       nu, noise);
  vector[M] y_rep = noisy_rng(means[group_rep], group_sds(sigma, spread, group_share)[group_rep], nu, noise);
}
