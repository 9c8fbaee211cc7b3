// The JZS model (Rouder et al. 2009, 2012): the means differ by delta, in units of the pooled sd. With no effect, it is
// same_mean. Stretching delta's map by 1 / sigma lets the sampler move the differences, which the data pin down.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
  #include functions/unequal.stan

  // For each entry of `group`: that group's own value or, if groups have none, the shared one.
  vector in_groups(vector own, real shared, array[] int group) {
    vector[size(group)] values;
    for (i in 1 : size(group)) values[i] = rows(own) ? own[group[i]] : shared;
    return values;
  }
}
data {
  #include data.stan
  #include limits.stan
  int<lower=0, upper=1> has_effect;
  int<lower=0, upper=1> unequal;  // whether each group has an sd of its own
  vector[9] prior_mu;
  vector[9] prior_sigma;
  vector[9] prior_delta;
  vector[9] prior_spread;
  vector[9] prior_nu;
  int<lower=0> K;  // for unequal.stan, which is used unless this is 0
  array[4] vector[K] marks;
}
parameters {
  real free_mu;
  real free_sigma;
  array[has_effect * (G - 1)] real free_delta;
  array[unequal * (G - 1)] real free_spread;
  array[is_student_t(noise)] real free_nu;
}
transformed parameters {
  real mu, sigma;
  array[has_effect * (G - 1)] real delta;
  array[unequal * (G - 1)] real spread = on_support_jacobian(free_spread, prior_spread);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
  vector[has_effect * G] means;
  vector[unequal * G] sds;
  if (unequal) sds = group_sds(1.0, spread, group_share);
  sigma = K ? moved_sigma_jacobian(free_sigma, marks, sds, !has_effect, prior_sigma) : free_sigma;
  sigma = on_support_jacobian(sigma, prior_sigma);
  for (g in 1 : rows(sds)) sds[g] *= sigma;
  if (K && is_whole_cauchy(prior_delta)) delta = moved_delta_jacobian(free_delta, marks, sds, sigma, prior_delta);
  else delta = on_support_jacobian(free_delta, prior_delta, y_sd / sigma);
  if (has_effect) means = deviations(delta, group_share);
  mu = K ? moved_mu_jacobian(free_mu, marks, sds, sigma, means, prior_mu) : free_mu;
  mu = on_support_jacobian(mu, prior_mu);
  for (g in 1 : rows(means)) means[g] = mu + sigma * means[g];
}
model {
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  if (has_effect) delta ~ effects(prior_delta);
  spread ~ prior(prior_spread);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(in_groups(means, mu, cell_group), in_groups(sds, sigma, cell_group), nu, noise);
    if (L) limits ~ beyond(in_groups(means, mu, limit_key), in_groups(sds, sigma, limit_key), nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = censored_log_lik(y, censored, in_groups(means, mu, group), in_groups(sds, sigma, group), nu, noise);
  vector[M] y_rep = noisy_rng(in_groups(means, mu, group_rep), in_groups(sds, sigma, group_rep), nu, noise);
}
