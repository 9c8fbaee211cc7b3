// y leaves a baseline ever faster, and is `amplitude` above it at the largest x.
real curve(data real x, real baseline, real amplitude, real rate, data real x_max) {
  return baseline + amplitude * exp(rate * (x - x_max));
}
