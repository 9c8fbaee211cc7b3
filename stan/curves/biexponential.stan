// Two decays towards a baseline, the fast one at `ratio` times the slow one's rate.
real curve(data real x, real baseline, real slow, real fast, real rate, real ratio, data real x_min) {
  return baseline + slow * exp(-rate * (x - x_min)) + fast * exp(-ratio * rate * (x - x_min));
}
