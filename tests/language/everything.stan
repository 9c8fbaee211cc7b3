// Many ways to add to the target, in one program.
functions {
  void both_lp(vector v, real m, real s) {
    m ~ normal(1, 2);
    v ~ lognormal(m, s);
  }
  real part(array[] int some, int start, int end, vector x, real b) {
    return poisson_log_lpmf(some | b * x[start : end]);
  }
}
data {
  int N;
  vector[N] y, z, u, x;
  array[N] int c, g;
}
parameters {
  real m, b;
  real<lower=0> s;
}
transformed parameters {
  real lprior = normal_lpdf(b | 0, 1);
}
model {
  both_lp(y, m, s);
  real lp = exponential_lpdf(s | 2);
  for (v in z) lp += normal_lpdf(v | b, s) - normal_lccdf(0 | b, s);
  target += lp + lprior + reduce_sum(part, c, 1, x, b);
  for (n in 1 : N) {
    vector[2] parts = log([0.25, 0.75]');
    for (k in 1 : 2) parts[k] += normal_lpdf(u[n] | 10 * k, s);
    target += log_sum_exp(parts);
  }
  g ~ categorical_logit_glm(to_matrix(x), [0, m]', [[0, b]]);
}
generated quantities {
  vector[N] twice = 2 * m * x;
}
