// Spindle length is gamma * x in small droplets and saturates at phi in large ones (Good et al. 2013).
real curve(data real x, real phi, real gamma) {
  return gamma * x / (1 + square(gamma * x / phi) * (gamma * x / phi)) ^ (1.0 / 3);
}
