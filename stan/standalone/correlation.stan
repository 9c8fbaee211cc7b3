// x and y are bivariate normal, with the priors of Ly, Verhagen & Wagenmakers (2016). This is the density of y given x.
// x alone says nothing of rho, so the Bayes factor is that of both together. What x says of its own sd serves as that
// sd's prior, and the mean of x drops out, since mu is the mean of y at the mean of the observed x.
functions {
  #include functions/priors.stan

  // A beta prior is stretched over the range from -1 to 1.
  real correlation_lpdf(real rho, data vector prior) {
    if (family_of(prior) != 10) return prior_lpdf(rho | prior);
    real a = first_argument(prior);
    real b = second_argument(prior);
    return (a - 1) * log1p(rho) + (b - 1) * log1m(rho) - (a + b - 1) * log(2) - lbeta(a, b) - log_mass_of(prior);
  }
}
data {
  #include standalone/rows.stan
  vector[C] x;
  real n, x_mean, x_sd, y_mean, fitted_slope, residual_squares;  // of all the observations, by least squares
  int<lower=0, upper=1> has_effect;
  vector[9] prior_mu, prior_sigma, prior_rho;
}
transformed data {
  real shape = 0.5 * (n - 1);
}
parameters {
  real free_mu, free_sigma;
  array[has_effect] real free_rho;
  array[has_effect] real log_precision;  // of x, relative to that of the observed x
}
transformed parameters {
  real mu = on_support_jacobian(free_mu, prior_mu);
  real sigma = on_support_jacobian(free_sigma, prior_sigma);  // the sd of y at one x
  real rho = has_effect ? on_support_jacobian(free_rho[1], prior_rho) : 0;
  real slope = has_effect ? rho / sqrt((1 - rho) * (1 + rho)) * sigma * exp(0.5 * log_precision[1]) / x_sd : 0;
}
model {
  mu ~ prior(prior_mu);
  sigma ~ prior(prior_sigma);
  if (has_effect) {
    rho ~ correlation(prior_rho);
    target += shape * (log(shape) + log_precision[1] - exp(log_precision[1])) - lgamma(shape);  // a gamma, in logs
  }
  if (!prior_only) {
    real squares = residual_squares + n * square(mu - y_mean) + (n - 1) * square(x_sd * (slope - fitted_slope));
    target += -0.5 * squares / square(sigma) - n * log(sigma * sqrt(2 * pi()));
  }
}
generated quantities {
  vector[scores * C] log_lik;
  vector[simulates * C] y_rep;
  for (c in 1 : scores * C) {
    log_lik[c] = -0.5 * square((y[c] - mu - slope * (x[c] - x_mean)) / sigma) - log(sigma * sqrt(2 * pi()));
  }
  for (c in 1 : simulates * C) y_rep[c] = mu + slope * (x[c] - x_mean) + sigma * std_normal_rng();
}
