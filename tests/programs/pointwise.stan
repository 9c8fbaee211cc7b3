// One term an observation, in many forms, chosen by `kind`. It has neither log_lik nor y_rep.
data {
  int N, kind;
  vector[N] y;
  matrix[N, 1] X;
  array[N] int above;
}
transformed data {
  vector[N] standard = (y - mean(y)) / sd(y);
}
parameters {
  real mu;
  real<lower=0> sigma;
}
transformed parameters {
  real lprior = normal_lpdf(mu | 0, 10) + normal_lpdf(sigma | 0, 5) - normal_lccdf(0 | 0, 5);
}
model {
  target += lprior;
  if (kind == 1) target += normal_id_glm_lpdf(y | X, mu, [0.5]', sigma);
  if (kind == 2) standard ~ normal(mu, sigma);
  if (kind == 3) y - mu ~ normal(0, sigma);
  if (kind == 4) y ~ normal(mu, sigma) T[1, ];
  for (n in 1 : N) {
    if (kind == 5) target += log_mix(0.8, normal_lpdf(y[n] | mu, sigma), normal_lpdf(y[n] | 10, 4));
    if (kind == 6 && above[n]) target += normal_lccdf(y[n] | mu, sigma);
    if (kind == 6 && !above[n]) target += normal_lpdf(y[n] | mu, sigma);
    if (kind == 7) target += logistic_lpdf(y[n] | mu, sigma) - logistic_lccdf(1 | mu, sigma);
  }
}
