// The probability that noise carries a value beyond a limit. limits.stan describes the data.
// Stan's own distribution functions underflow, or have rough slopes, and take long to compile.

real normal_log_below(real z) {
  if (z > -30) return log(0.5 * erfc(-z / sqrt2()));
  real w = 1 / square(z);  // erfc is about to underflow, and the asymptotic series is good to 12 digits
  return -0.5 * square(z) - log(-z * sqrt(2 * pi())) + log1p(-w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w))));
}

// The continued fraction of the incomplete beta function, by Lentz's method. It needs x < (a + 1) / (a + b + 2).
real beta_fraction(real a, real b, real x) {
  real upper_ratio = 1;
  real lower_ratio = 1 / (1 - (a + b) * x / (a + 1));
  real fraction = lower_ratio;
  for (k in 2 : 400) {
    int m = k %/% 2;
    real term = x * (k % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + k - 1) * (a + k));
    upper_ratio = 1 + term / upper_ratio;
    lower_ratio = 1 / (1 + term * lower_ratio);
    real change = upper_ratio * lower_ratio;
    fraction *= change;
    if (k % 2 && !(abs(change - 1) > 1e-12)) break;
  }
  return fraction;
}

real student_t_log_below(real z, real nu) {
  real squared = square(z);
  real log_density = student_t_lpdf(0 | nu, 0, 1) - 0.5 * (nu + 1) * log1p(squared / nu);
  if (squared < 3 * nu / (nu + 2)) {
    return log(0.5 + z * exp(log_density) * beta_fraction(0.5, nu / 2, squared / (nu + squared)));
  }
  real log_tail = log_density + log(abs(z) / nu * beta_fraction(nu / 2, 0.5, nu / (nu + squared)));
  return z < 0 ? log_tail : log1m(exp(log_tail));
}

real log_beyond(real limit, real side, real location, real sigma, array[] real nu, int noise) {
  real z = side * (location - limit) / sigma;
  return is_student_t(noise) ? student_t_log_below(z, nu[1]) : normal_log_below(z);
}

real beyond_lpdf(data array[] vector limits, vector location, vector sigma, array[] real nu, int noise) {
  real total = 0;
  for (k in 1 : rows(location)) {
    total += limits[2, k] * log_beyond(limits[1, k], limits[3, k], location[k], sigma[k], nu, noise);
  }
  return total;
}

// As noisy_log_lik, where some y may be limits. `censored` is empty if none is.
vector censored_log_lik(vector y, array[] int censored, vector location, vector sigma, array[] real nu, int noise) {
  vector[rows(y)] log_lik = noisy_log_lik(y, location, sigma, nu, noise);
  for (i in 1 : size(censored)) {
    real side = censored[i];
    if (side != 0) log_lik[i] = log_beyond(is_lognormal(noise) ? log(y[i]) : y[i], side, location[i], sigma[i], nu, noise);
  }
  return log_lik;
}

vector censored_log_lik(vector y, array[] int censored, vector location, real sigma, array[] real nu, int noise) {
  if (size(censored) == 0) return noisy_log_lik(y, location, sigma, nu, noise);
  return censored_log_lik(y, censored, location, rep_vector(sigma, rows(y)), nu, noise);
}
