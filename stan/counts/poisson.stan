// Counts with a rate for each group, and a variance equal to it.
functions {
  #include functions/counts.stan
}
data {
  #include data.stan
  vector[9] prior_rate;
}
parameters {
  array[G] real free_rate;
}
transformed parameters {
  array[G] real rate = on_support_jacobian(free_rate, prior_rate);
}
model {
  rate ~ prior(prior_rate);
  if (!prior_only) {
    cells ~ counts(to_vector(rate)[cell_group], 0.0);
  }
}
generated quantities {
  vector[N] log_lik = counts_log_lik(y, to_vector(rate)[group], 0.0);
  vector[M] y_rep = counts_rng(to_vector(rate)[group_rep], 0);
}
