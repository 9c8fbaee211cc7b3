// The logistic step in x itself, which may be a log dose: from bottom to top, halfway at mid, over about 4 widths.
functions {
  #include functions/curves.stan
  #include functions/ridges.stan

  vector curve(data vector x, real bottom, real top, real mid, real width) {
    return top + (bottom - top) * inv_logit((mid - x) / width);
  }
}
data {
  #include data.stan
  array[2] vector[16] marks;  // for ridges.stan: a few x, and how many observations each stands for
  vector[9] prior_bottom;
  vector[9] prior_top;
  vector[9] prior_mid;
  vector[9] prior_width;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_bottom;
  real free_top;
  real free_mid;
  real free_width;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real bottom = on_support_jacobian(free_bottom, prior_bottom);
  real top = on_support_jacobian(free_top, prior_top);
  real mid = on_support_jacobian(free_mid, prior_mid);
  real width = on_support_jacobian(free_width, prior_width);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
  (bottom, top) = ridge_ends_jacobian(bottom, top, curve(marks[1], 0, 1, mid, width), marks[2], sigma,
                                      prior_bottom, prior_top);
}
model {
  bottom ~ prior(prior_bottom);
  top ~ prior(prior_top);
  mid ~ prior(prior_mid);
  width ~ prior(prior_width);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, bottom, top, mid, width), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curve(x, bottom, top, mid, width), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, bottom, top, mid, width), sigma, nu, noise);
}
