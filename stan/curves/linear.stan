// A straight line. phi is its height at the mean x, so that no prior depends on where x = 0 lies.
real curve(data real x, real phi, real slope, data real x_mean) {
  return phi + slope * (x - x_mean);
}
