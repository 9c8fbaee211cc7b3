// The four-parameter dose-response curve: from bottom at x = 0 towards top, halfway at K, with steepness n.
real curve(data real x, real bottom, real top, real K, real n) {
  if (x == 0) return bottom;
  real log_odds = n * log(x / K);
  return bottom * inv_logit(-log_odds) + top * inv_logit(log_odds);
}
