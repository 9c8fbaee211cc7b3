// Growth at `rate` that slows towards `capacity`, and is halfway there at `mid`.
real curve(data real x, real capacity, real rate, real mid) {
  return capacity * inv_logit(rate * (x - mid));
}
