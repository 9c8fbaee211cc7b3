// Each group has its own mean and its own sd: the Behrens-Fisher problem.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
}
data {
  #include data.stan
  #include limits.stan
  vector[9] prior_mu;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  array[G] real free_mu;
  array[G] real free_sigma;
  array[is_student_t(noise)] real free_nu;
}
transformed parameters {
  array[G] real mu = on_support_jacobian(free_mu, prior_mu);
  array[G] real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
  vector[G] means = to_vector(mu);
}
model {
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(means[cell_group], to_vector(sigma)[cell_group], nu, noise);
    if (L) limits ~ beyond(means[limit_key], to_vector(sigma)[limit_key], nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = censored_log_lik(y, censored, means[group], to_vector(sigma)[group], nu, noise);
  vector[M] y_rep = noisy_rng(means[group_rep], to_vector(sigma)[group_rep], nu, noise);
}
