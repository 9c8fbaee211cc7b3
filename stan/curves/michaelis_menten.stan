// y rises towards Vm, and is halfway there at x = K.
real curve(data real x, real Vm, real K) {
  return Vm * x / (K + x);
}
