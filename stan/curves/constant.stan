// y does not depend on x.
real curve(data real x, real phi) {
  return phi;
}
