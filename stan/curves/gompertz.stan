// Growth towards `capacity` that is fastest at `mid`, where it has reached 1 / e of it.
real curve(data real x, real capacity, real rate, real mid) {
  return capacity * exp(-exp(fmin(rate * (mid - x), 500)));  // beyond that, the gradient overflows
}
