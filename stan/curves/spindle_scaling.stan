// Spindle length is gamma * x in small droplets and saturates at phi in large ones (Good et al. 2013).
functions {
  #include functions/curves.stan

  vector curve(data vector x, real phi, real gamma) {
    return gamma * x ./ cbrt(1 + (gamma / phi) ^ 3 * (x .* x .* x));
  }
}
data {
  #include data.stan
  vector[9] prior_phi;
  vector[9] prior_gamma;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_phi;
  real free_gamma;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real phi = on_support_jacobian(free_phi, prior_phi);
  real gamma = on_support_jacobian(free_gamma, prior_gamma);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  phi ~ prior(prior_phi);
  gamma ~ prior(prior_gamma);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, phi, gamma), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curve(x, phi, gamma), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, phi, gamma), sigma, nu, noise);
}
