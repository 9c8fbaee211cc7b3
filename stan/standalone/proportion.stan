// Successes among trials, whose log odds lie delta from those of the null value.
functions {
  #include functions/priors.stan
  #include functions/discrete.stan
}
data {
  #include standalone/rows.stan
  vector[C] trials;
  real null_value;
  int noise;
  int<lower=0, upper=1> has_effect;
  vector[9] prior_delta;
}
transformed data {
  real successes = dot_product(times, y);
  real total = dot_product(times, trials);
  real orders = 0;
  for (c in 1 : C) orders += times[c] * discrete_constant(y[c], trials[c], 0, noise);
}
parameters {
  real free_delta;  // the null has nothing to estimate, and leaves this an idle standard normal
}
transformed parameters {
  real delta = has_effect ? on_support_jacobian(free_delta, prior_delta) : 0;
  real log_odds = logit(null_value) + delta;
}
model {
  target += has_effect ? prior_lpdf(delta | prior_delta) : -0.5 * (square(free_delta) + log(2 * pi()));
  if (!prior_only) target += orders + discrete_kernel(successes, total, log_odds, 0, noise);
}
generated quantities {
  real proportion = inv_logit(log_odds);
  real odds_ratio = exp(delta);
  vector[scores * C] log_lik;
  vector[simulates * C] y_rep;
  for (c in 1 : scores * C) log_lik[c] = discrete_log_lik(y[c], trials[c], log_odds, 0, noise);
  for (c in 1 : simulates * C) y_rep[c] = binomial_rng(to_int(trials[c]), proportion);
}
