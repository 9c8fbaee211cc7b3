// Neal's funnel, with each of its lower coordinates observed once.
data {
  int N;
  vector[N] y;
  vector[N] noise;
}
parameters {
  array[N] real x;
  real v;
}
model {
  v ~ normal(0, 3);
  x ~ normal(0, exp(v / 2));
  y ~ normal(x, noise);
}
