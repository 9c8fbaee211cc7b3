// Every group has the same mean and the same sd.
functions {
  #include functions/groups.stan
}
data {
  #include data.stan
  vector[9] prior_mu;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_mu;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real mu = on_support_jacobian(free_mu, prior_mu);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ noisy(rep_vector(mu, C), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = noisy_log_lik(y, rep_vector(mu, N), sigma, nu, noise);
  vector[M] y_rep = noisy_rng(rep_vector(mu, M), sigma, nu, noise);
}
