// y rises from zero at x = 0 towards a plateau. The frame supplies all else.
  vector curve(data vector x, real plateau, real rate) {
    return -plateau * expm1(-rate * x);
  }
