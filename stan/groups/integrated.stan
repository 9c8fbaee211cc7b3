// The JZS models under normal noise (effect_size.stan, shifted_mean.stan and null_mean.stan), with the means and sigma
// integrated out. A Cauchy effect is a normal one whose variance g has an inverse gamma prior (Rouder et al. 2009), so
// that leaves log g and the spread. Their values are the nodes of a grid.
// Here mu and log sigma are flat, with a density of 1: their bounds are left to the caller.
functions {
  #include functions/groups.stan
}
data {
  int<lower=1> G;  // groups. A single one has no mu: its mean is measured from the null value
  vector[G] sizes;
  int<lower=0, upper=1> has_effect, unequal;
  real delta_scale, spread_scale;  // of a Cauchy and of a normal prior, both about zero
  int<lower=1> K, J;
  vector[K] log_g;
  array[J, unequal * (G - 1)] real spread;
  int<lower=0> R;  // weighted sums of the groups' true means, whose posterior is wanted
  matrix[R, G] sums;
}
transformed data {
  int has_mu = G > 1;
  real freedom = sum(sizes) - has_mu;
  // At each node, in units of sigma: of the noise, and of an observed mean about mu. Log g changes fastest.
  matrix[J * K, G] noise_precision, precision;
  vector[J * K] constant;
  array[J] vector[G] sds;
  real rate = square(delta_scale) / 2;
  for (j in 1 : J) {
    real of_spread = lgamma(freedom / 2) - freedom / 2 * log(pi()) - log(2);
    for (contrast in spread[j]) of_spread += normal_lpdf(contrast | 0, spread_scale);
    sds[j] = group_sds(1.0, spread[j], sizes / sum(sizes));
    for (group in 1 : G) of_spread -= (sizes[group] - 1) * log(sds[j, group]) + log(sizes[group]) / 2;
    for (k in 1 : K) {
      int node = (j - 1) * K + k;
      real g = has_effect * exp(log_g[k]);
      real total = 0;
      constant[node] = of_spread + (has_effect ? 0.5 * log(rate / (pi() * g)) - rate / g : 0);
      for (group in 1 : G) {
        real variance = square(sds[j, group]);
        noise_precision[node, group] = 1 / variance;
        precision[node, group] = 1 / (variance / sizes[group] + g / (1 + has_mu));  // g is of a difference
        constant[node] += log(precision[node, group]) / 2;
        total += precision[node, group];
      }
      constant[node] -= has_mu * log(total) / 2;
    }
  }
}
parameters {
  // The observations of one comparison. As data, each comparison of a screen would need the above worked out again.
  vector[G] means;
  vector[G] squares;  // about those means
}
generated quantities {
  vector[J * K] log_density;
  array[J] vector[G] relative_sds = sds;
  // Given a node, sigma is `sigma_scale` over a chi variable, and each of the sums is a Student-t.
  vector[R ? J * K : 0] sigma_scale;
  matrix[J * K, R] location, scale;
  matrix[J * K, R] correlation;  // with the first of the sums
  for (node in 1 : J * K) {
    real total = 0, centre = 0, scatter = 0;
    for (group in 1 : G) {
      total += precision[node, group];
      centre += has_mu * precision[node, group] * means[group];
    }
    centre /= total;
    for (group in 1 : G) {
      scatter += noise_precision[node, group] * squares[group] + precision[node, group] * square(means[group] - centre);
    }
    log_density[node] = constant[node] - freedom / 2 * log(scatter);
    if (R) sigma_scale[node] = sqrt(scatter);
    for (r in 1 : R) {
      real middle = 0, variance = 0, covariance = 0, of_centre = 0, first_of_centre = 0;
      for (group in 1 : G) {
        real error = 1 / (noise_precision[node, group] * sizes[group]);
        real shrinkage = error * precision[node, group];
        middle += sums[r, group] * (means[group] - shrinkage * (means[group] - centre));
        variance += square(sums[r, group]) * error * (1 - shrinkage);
        covariance += sums[r, group] * sums[1, group] * error * (1 - shrinkage);
        of_centre += sums[r, group] * shrinkage;
        first_of_centre += sums[1, group] * shrinkage;
      }
      variance += has_mu * square(of_centre) / total;
      covariance += has_mu * of_centre * first_of_centre / total;
      location[node, r] = middle;
      scale[node, r] = sqrt(scatter / freedom * variance);
      correlation[node, r] = scatter / freedom * covariance / (scale[node, r] * scale[node, 1]);
    }
  }
}
