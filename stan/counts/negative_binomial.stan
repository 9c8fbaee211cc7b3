// Overdispersed counts with a rate for each group. The variance is rate + dispersion * rate^2.
functions {
  #include functions/counts.stan
}
data {
  #include data.stan
  vector[9] prior_rate;
  vector[9] prior_dispersion;
}
parameters {
  array[G] real free_rate;
  real free_dispersion;
}
transformed parameters {
  array[G] real rate = on_support_jacobian(free_rate, prior_rate);
  real dispersion = on_support_jacobian(free_dispersion, prior_dispersion);
}
model {
  rate ~ prior(prior_rate);
  dispersion ~ prior(prior_dispersion);
  if (!prior_only) {
    cells ~ counts(to_vector(rate)[cell_group], dispersion);
  }
}
generated quantities {
  vector[N] log_lik = counts_log_lik(y, to_vector(rate)[group], dispersion);
  vector[M] y_rep = counts_rng(to_vector(rate)[group_rep], dispersion);
}
