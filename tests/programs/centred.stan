// Centred hierarchies in many shapes and spellings, and a random walk, which is none.
data {
  int N;
  vector[N] y;
  vector[N] u;
}
parameters {
  vector[N] low;
  row_vector[2] middle;
  matrix[2, 3] grid;
  array[2, 3] real table;
  array[3] vector[2] pairs;
  vector[3] walk;
  real slope;
  real<lower=0> precision;
}
transformed parameters {
  real<lower=0> tau = inv_sqrt(precision);
  real total = sum(grid) + sum(table[1]) + pairs[2, 1] + walk[3];
}
model {
  vector[N] expected;
  for (n in 1 : N) expected[n] = middle[1 + n % 2] + slope * u[n];
  for (n in 1 : N) target += normal_lpdf(low[n] | expected[n], tau);
  middle ~ student_t(5, 1, 2 * tau);
  to_vector(grid) ~ normal([1, 2, 3, 4, 5, 6]', tau);
  for (i in 1 : 2) for (j in 1 : 3) table[i][j] ~ normal(10 * i + j, j * tau);
  pairs ~ multi_normal([slope, 0]', diag_matrix([1, 4]' / precision));
  walk[1] ~ normal(0, 1);
  walk[2 : 3] ~ normal(walk[1 : 2], tau);
  slope ~ normal(0, 1);
  precision ~ gamma(3, 3);
  y ~ normal(low + total / 100, 1);
}
