// y = coefficient * x^exponent, written with its height at a typical x, whose units are those of y.
functions {
  #include functions/curves.stan
  #include functions/ridges.stan

  vector curve(data vector x, real height, real exponent, data real x_mid) {
    return height * (min(x) > 0 ? exp(exponent * log(x / x_mid)) : pow(x / x_mid, exponent));
  }
}
data {
  #include data.stan
  array[2] vector[16] marks;  // for ridges.stan: a few x, and how many observations each stands for
  vector[9] prior_height;
  vector[9] prior_exponent;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_height;
  real free_exponent;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real height = on_support_jacobian(free_height, prior_height);
  real exponent = on_support_jacobian(free_exponent, prior_exponent);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
  height = ridge_height_jacobian(height, curve(marks[1], 1, exponent, x_mid), marks[2], sigma, prior_height);
}
model {
  height ~ prior(prior_height);
  exponent ~ prior(prior_exponent);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, height, exponent, x_mid), sigma, nu, noise);
  }
}
generated quantities {
  real coefficient = height / x_mid ^ exponent;
  vector[N] log_lik = around_curve_log_lik(y, curve(x, height, exponent, x_mid), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, height, exponent, x_mid), sigma, nu, noise);
}
