// y leaves a baseline ever faster, and is `amplitude` above it at the largest x.
functions {
  #include functions/curves.stan
  #include functions/ridges.stan

  vector curve(data vector x, real baseline, real amplitude, real rate, data real x_max) {
    return baseline + amplitude * exp(rate * (x - x_max));
  }
}
data {
  #include data.stan
  array[2] vector[16] marks;  // for ridges.stan: a few x, and how many observations each stands for
  real x_max;
  vector[9] prior_baseline;
  vector[9] prior_amplitude;
  vector[9] prior_rate;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_baseline;
  real free_amplitude;
  real free_rate;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real baseline = on_support_jacobian(free_baseline, prior_baseline);
  real amplitude = on_support_jacobian(free_amplitude, prior_amplitude);
  real rate = on_support_jacobian(free_rate, prior_rate);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
  (baseline, amplitude) = ridge_change_jacobian(baseline, amplitude, curve(marks[1], 0, 1, rate, x_max), marks[2],
                                                sigma, prior_baseline, prior_amplitude);
}
model {
  baseline ~ prior(prior_baseline);
  amplitude ~ prior(prior_amplitude);
  rate ~ prior(prior_rate);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, baseline, amplitude, rate, x_max), sigma, nu, noise);
  }
}
generated quantities {
  real doubling_time = log(2) / rate;
  vector[N] log_lik = around_curve_log_lik(y, curve(x, baseline, amplitude, rate, x_max), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, baseline, amplitude, rate, x_max), sigma, nu, noise);
}
