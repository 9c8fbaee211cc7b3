// y = coefficient * x^exponent, written with its height at a typical x, whose units are those of y.
real curve(data real x, real height, real exponent, data real x_mid) {
  return height * (x / x_mid) ^ exponent;
}
