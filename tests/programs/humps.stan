// A comb of humps, with valleys between them that are just deep enough to count.
data {
  real y;
}
parameters {
  real x;
}
model {
  x ~ normal(0.1, 1);
  y ~ normal(cos(4 * x), 1.1);
}
