// A straight line. phi is its height at the mean x, so that no prior depends on where x = 0 lies.
functions {
  #include functions/curves.stan

  vector curve(data vector x, real phi, real slope, data real x_mean) {
    return phi + slope * (x - x_mean);
  }
}
data {
  #include data.stan
  vector[9] prior_phi;
  vector[9] prior_slope;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_phi;
  real free_slope;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real phi = on_support_jacobian(free_phi, prior_phi);
  real slope = on_support_jacobian(free_slope, prior_slope);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  phi ~ prior(prior_phi);
  slope ~ prior(prior_slope);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, phi, slope, x_mean), sigma, nu, noise);
  }
}
generated quantities {
  real intercept = phi - slope * x_mean;
  vector[N] log_lik = around_curve_log_lik(y, curve(x, phi, slope, x_mean), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, phi, slope, x_mean), sigma, nu, noise);
}
