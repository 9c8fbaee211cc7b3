// Misbehaves as `fault` says: 1 crashes, 2 prints without end, 3 never returns, 4 has a funnel that NUTS cannot
// explore, 5 has no finite density, 6 has a mode at every whole number.
functions {
  real bottomless(real x, int depth) {
    return depth < 0 ? x : sin(bottomless(x + 1, depth + 1)) + x;
  }
}
data {
  int N, fault;
  vector[N] y;
}
parameters {
  real mu;
  vector[fault == 4 ? 9 : 0] z;
}
model {
  if (fault == 1) target += bottomless(mu, 0);
  while (fault == 2) print("again and again");
  while (fault == 3) target += 0;
  if (fault == 5) reject("never");
  if (fault == 6) target += 30 * cos(2 * pi() * mu);
  mu ~ normal(0, 10);
  target += -dot_self(z) * exp(-4 * mu) / 2 - 2 * mu * size(z);  // by hand, so that it stays centred
  y ~ normal(fault > 3 ? 0 : mu, 1);
}
