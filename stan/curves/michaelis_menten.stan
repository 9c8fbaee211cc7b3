// y rises towards Vm, and is halfway there at x = K.
functions {
  #include functions/curves.stan

  vector curve(data vector x, real Vm, real K) {
    return Vm * (x ./ (K + x));
  }
}
data {
  #include data.stan
  vector[9] prior_Vm;
  vector[9] prior_K;
  vector[9] prior_sigma;
  vector[9] prior_nu;
}
parameters {
  real free_Vm;
  real free_K;
  real free_sigma;
  array[noise == 2] real free_nu;
}
transformed parameters {
  real Vm = on_support_jacobian(free_Vm, prior_Vm);
  real K = on_support_jacobian(free_K, prior_K);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);
  array[noise == 2] real nu = on_support_jacobian(free_nu, prior_nu);
}
model {
  Vm ~ prior(prior_Vm);
  K ~ prior(prior_K);
  sigma ~ prior(prior_sigma);
  nu ~ prior(prior_nu);
  if (!prior_only) {
    cells ~ around_curve(curve(cell_x, Vm, K), sigma, nu, noise);
  }
}
generated quantities {
  vector[N] log_lik = around_curve_log_lik(y, curve(x, Vm, K), sigma, nu, noise);
  vector[M] y_rep = around_curve_rng(curve(x_rep, Vm, K), sigma, nu, noise);
}
