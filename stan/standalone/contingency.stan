// Each group's proportions of K categories have a Dirichlet prior, and the groups' totals are fixed (Gunel & Dickey
// 1974). Independence is the same model with one group. With two categories, y counts the second among some trials.
// With more, y is the category, from 0.
data {
  #include standalone/rows.stan
  int<lower=1> G;
  int<lower=2> K;
  array[C] int<lower=1, upper=G> group;
  vector[C] trials;
  real<lower=0> concentration;
}
transformed data {
  array[G, K] real counts = rep_array(0.0, G, K);
  real orders = 0;
  for (c in 1 : C) {
    if (K == 2) {
      counts[group[c], 1] += times[c] * (trials[c] - y[c]);
      counts[group[c], 2] += times[c] * y[c];
      orders += times[c] * lchoose(trials[c], y[c]);
    } else {
      counts[group[c], to_int(y[c]) + 1] += times[c];
    }
  }
  real log_constant = G * (lgamma(K * concentration) - K * lgamma(concentration));
  real closed_form = orders + log_constant;
  for (g in 1 : G) {
    for (k in 1 : K) closed_form += lgamma(counts[g, k] + concentration);
    closed_form -= lgamma(sum(counts[g]) + K * concentration);
  }
}
parameters {
  // The log odds of each category against all the later ones. They are independent, in the posterior too.
  array[G * (K - 1)] real log_odds;
}
transformed parameters {
  array[G, K] real log_p;
  for (g in 1 : G) {
    real rest = 0;
    for (k in 1 : K - 1) {
      real odds = log_odds[(g - 1) * (K - 1) + k];
      rest -= log1p_exp(odds);
      log_p[g, k] = rest + odds;
    }
    log_p[g, K] = rest;
  }
}
model {
  target += log_constant + (prior_only ? 0 : orders);
  for (g in 1 : G) {
    // The Jacobian is the product of the proportions, which raises each power by one.
    for (k in 1 : K) target += (concentration + (prior_only ? 0 : counts[g, k])) * log_p[g, k];
  }
}
generated quantities {
  real log_evidence = closed_form;
  array[G * K] real proportion;
  array[(G - 1) * (K - 1)] real odds_ratio;  // against the first category and the first group
  vector[scores * C] log_lik;
  vector[simulates * C] y_rep;
  for (g in 1 : G) for (k in 1 : K) proportion[(g - 1) * K + k] = exp(log_p[g, k]);
  for (g in 2 : G) {
    for (k in 2 : K) odds_ratio[(g - 2) * (K - 1) + k - 1] = exp(log_p[g, k] - log_p[g, 1] - log_p[1, k] + log_p[1, 1]);
  }
  for (c in 1 : scores * C) {
    int g = group[c];
    log_lik[c] = K > 2 ? log_p[g, to_int(y[c]) + 1]
                       : lchoose(trials[c], y[c]) + y[c] * log_p[g, 2] + (trials[c] - y[c]) * log_p[g, 1];
  }
  for (c in 1 : simulates * C) {
    int before = (group[c] - 1) * K;
    if (K == 2) {
      y_rep[c] = binomial_rng(to_int(trials[c]), fmin(proportion[before + 2], 1));
    } else {
      real left = uniform_rng(0, 1);
      y_rep[c] = 0;
      for (k in 1 : K - 1) {
        left -= proportion[before + k];
        y_rep[c] += left > 0;
      }
    }
  }
}
