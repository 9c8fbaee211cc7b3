// A straight line through the origin.
real curve(data real x, real slope) {
  return slope * x;
}
