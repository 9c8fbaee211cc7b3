// A mixture of K normals with the priors of Chib (1995).
data {
  int N, K;
  vector[N] y;
}
parameters {
  vector[K] mu;
  vector<lower=0>[K] variance;
  simplex[K] share;
}
model {
  mu ~ normal(20, 10);
  variance ~ inv_gamma(3, 20);
  for (n in 1 : N) {
    vector[K] terms = log(share);
    for (k in 1 : K) terms[k] += normal_lpdf(y[n] | mu[k], sqrt(variance[k]));
    target += log_sum_exp(terms);
  }
}
