// y relaxes towards a baseline, starting `amplitude` above it at the smallest x.
real curve(data real x, real baseline, real amplitude, real rate, data real x_min) {
  return baseline + amplitude * exp(-rate * (x - x_min));
}
