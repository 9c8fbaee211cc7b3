// Growth at `rate` that slows towards `capacity`, and is halfway there at `mid`. The frame supplies all else.
  vector curve(data vector x, real capacity, real rate, real mid) {
    return capacity * inv_logit(rate * (x - mid));
  }
