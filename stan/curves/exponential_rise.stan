// y rises from zero at x = 0 towards a plateau.
real curve(data real x, real plateau, real rate) {
  return -plateau * expm1(-rate * x);
}
