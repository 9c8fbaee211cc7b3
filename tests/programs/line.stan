// A line through the origin with unit noise, as a user might write it.
// With `wrong`, y_rep has three times the noise. With `logged`, it is a model of log(y), with a Jacobian if that is 2.
data {
  int N;
  vector[N] dose, response;
  real slope_scale;
  int wrong, logged;
}
parameters {
  real slope;
}
model {
  slope ~ normal(0, slope_scale);
  if (logged) log(response) ~ normal(slope * dose, 1);
  else response ~ normal(slope * dose, 1);
  if (logged == 2) target += -sum(log(response));
}
generated quantities {
  vector[N] log_lik, response_rep;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(logged ? log(response[n]) : response[n] | slope * dose[n], 1);
    if (logged == 2) log_lik[n] -= log(response[n]);
    response_rep[n] = normal_rng(slope * dose[n], wrong ? 3 : 1);
  }
}
