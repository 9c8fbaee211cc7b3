// Outcomes that are counted. `eta` is the log odds of a success among some trials, or else the log of a count's mean.
// Counts are passed as reals, since Stan's integers end at 2^31.
//
// A negative binomial's variance is mean + dispersion * mean^2. A beta-binomial's dispersion is 1 / (alpha + beta).

// By their codes in pymodels/models/noises.py. A Bernoulli outcome is a binomial of one trial.
int is_binomial(int noise) { return noise == 5; }
int is_beta_binomial(int noise) { return noise == 6; }
int is_poisson(int noise) { return noise == 7; }
int is_negative_binomial(int noise) { return noise == 8; }
int has_trials(int noise) { return is_binomial(noise) || is_beta_binomial(noise); }
int has_dispersion(int noise) { return is_beta_binomial(noise) || is_negative_binomial(noise); }
int is_discrete(int noise) { return has_trials(noise) || is_poisson(noise) || is_negative_binomial(noise); }

// The log of a (a + 1) ... (a + count - 1), over a^count. It stays exact as `a` grows without bound.
real log_rising_excess(real a, data real count) {
  if (count < 2) return 0;
  if (a < 1e6) return lgamma(a + count) - lgamma(a + 1) - (count - 1) * log(a);
  return (a + count - 0.5) * log1p(count / a) - count;
}

// The log probability is the sum of these two. Only the first depends on eta.
real discrete_kernel(data real y, data real trials, real eta, real dispersion, int noise) {
  if (is_poisson(noise)) return y * eta - exp(eta);
  if (is_negative_binomial(noise)) return y * eta - (y + 1 / dispersion) * log1p_exp(eta + log(dispersion));
  real binomial = y * eta - trials * log1p_exp(eta);
  if (is_binomial(noise)) return binomial;
  return binomial + log_rising_excess(inv_logit(eta) / dispersion, y)
         + log_rising_excess(inv_logit(-eta) / dispersion, trials - y);
}

real discrete_constant(data real y, data real trials, real dispersion, int noise) {
  real constant = has_trials(noise) ? lchoose(trials, y) : -lgamma(y + 1);
  if (is_negative_binomial(noise)) return constant + log_rising_excess(1 / dispersion, y);
  return is_beta_binomial(noise) ? constant - log_rising_excess(1 / dispersion, trials) : constant;
}

real discrete_log_lik(data real y, data real trials, real eta, real dispersion, int noise) {
  return discrete_kernel(y, trials, eta, dispersion, noise) + discrete_constant(y, trials, dispersion, noise);
}

real discrete_rng(data real trials, real eta, real dispersion, int noise) {
  real least = 1e-300;  // Stan's generators take no zero
  if (has_trials(noise)) {
    real p = inv_logit(eta);
    if (has_dispersion(noise)) p = beta_rng(p / dispersion + least, inv_logit(-eta) / dispersion + least);
    return binomial_rng(to_int(trials), is_nan(p) ? eta > 0 : p);
  }
  real rate = exp(eta) * (has_dispersion(noise) ? dispersion * gamma_rng(1 / dispersion, 1) : 1.0);
  return rate > 1e9 ? round(rate + sqrt(rate) * std_normal_rng()) : poisson_rng(fmax(rate, least));
}
