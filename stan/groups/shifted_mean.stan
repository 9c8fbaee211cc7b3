// The one-sample JZS model (Rouder et al. 2009): the mean lies delta sds from the null value.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
}
data {
  #include data.stan
  #include limits.stan
  vector[9] prior_sigma;
  vector[9] prior_delta;
  vector[9] prior_nu;
}
parameters {
  real free_sigma;
  real free_delta;
  array[is_student_t(noise)] real free_nu;
}
transformed parameters {
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  real delta = on_support_jacobian(free_delta, prior_delta, y_sd / sigma);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
  real mu = null_value + sigma * delta;
}
model {
  sigma ~ prior(prior_sigma);
  delta ~ prior(prior_delta);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(rep_vector(mu, C), sigma, nu, noise);
    if (L) limits ~ beyond(rep_vector(mu, L), rep_vector(sigma, L), nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = censored_log_lik(y, censored, rep_vector(mu, N), sigma, nu, noise);
  vector[M] y_rep = noisy_rng(rep_vector(mu, M), sigma, nu, noise);
}
