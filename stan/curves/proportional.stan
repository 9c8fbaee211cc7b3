// A straight line through the origin.
functions {
  #include functions/curves.stan

  vector curve(data vector x, real slope) {
    return slope * x;
  }
}
data {
  #include data.stan
  vector[9] prior_slope;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_slope;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real slope = on_support_jacobian(free_slope, prior_slope);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  slope ~ prior(prior_slope);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, slope), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curve(x, slope), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, slope), sigma, nu, noise);
}
