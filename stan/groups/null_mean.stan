// One sample, or the differences within pairs, has the null value as its mean.
functions {
  #include functions/groups.stan
  #include functions/tails.stan
}
data {
  #include data.stan
  #include limits.stan
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_sigma;
  array[is_student_t(noise)] real free_nu;
}
transformed parameters {
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[is_student_t(noise)] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(rep_vector(null_value, C), sigma, nu, noise);
    if (L) limits ~ beyond(rep_vector(null_value, L), rep_vector(sigma, L), nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = censored_log_lik(y, censored, rep_vector(null_value, N), sigma, nu, noise);
  vector[M] y_rep = noisy_rng(rep_vector(null_value, M), sigma, nu, noise);
}
