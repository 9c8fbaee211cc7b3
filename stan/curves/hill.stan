// The four-parameter dose-response curve: from bottom at x = 0 towards top, halfway at K, with steepness n.
functions {
  #include functions/curves.stan
  #include functions/ridges.stan

  vector curve(data vector x, real bottom, real top, real K, real n) {
    vector[rows(x)] log_x = log(fmax(x, 1e-300));
    return top + (bottom - top) * inv_logit(n * (log(K) - log_x));
  }
}
data {
  #include data.stan
  array[2] vector[16] marks;  // for ridges.stan: a few x, and how many observations each stands for
  vector[9] prior_bottom;
  vector[9] prior_top;
  vector[9] prior_K;
  vector[9] prior_n;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_bottom;
  real free_top;
  real free_K;
  real free_n;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real bottom = on_support_jacobian(free_bottom, prior_bottom);
  real top = on_support_jacobian(free_top, prior_top);
  real K = on_support_jacobian(free_K, prior_K);
  real n = on_support_jacobian(free_n, prior_n);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
  (bottom, top) = ridge_ends_jacobian(bottom, top, curve(marks[1], 0, 1, K, n), marks[2], sigma,
                                      prior_bottom, prior_top);
}
model {
  bottom ~ prior(prior_bottom);
  top ~ prior(prior_top);
  K ~ prior(prior_K);
  n ~ prior(prior_n);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, bottom, top, K, n), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curve(x, bottom, top, K, n), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, bottom, top, K, n), sigma, nu, noise);
}
