// From the numbers that have priors to the parameters of each condition's curve, and of each unit's.

// Turns G - 1 contrasts into G shifts that sum to zero. The map is orthogonal (Helmert's), so no condition is
// special; with two, the second lies `contrasts[1]` above the first.
array[] real shifts(array[] real contrasts) {
  int G = size(contrasts) + 1;
  array[G] real shift = rep_array(0.0, G);
  for (k in 1 : G - 1) {
    real part = contrasts[k] / sqrt(2.0 * k * (k + 1));
    for (g in 1 : k) shift[g] -= part;
    shift[k + 1] += k * part;
  }
  return shift;
}

// A shift has no units, and keeps a value within its prior's bounds. With one bound it is the log of a ratio, with
// two the log of an odds ratio, and with none a difference in half the prior's interquartile range.
real shifted(real centre, real shift, data vector prior) {
  real low = lower_bound(prior);
  real high = upper_bound(prior);
  if (is_inf(low) && is_inf(high)) return centre + scale_of(prior) * shift;
  if (is_inf(low)) return high - (high - centre) * exp(-shift);
  real above = (centre - low) * exp(shift);
  return low + (is_inf(high) ? above : (high - low) * above / (above + high - centre));
}

// Each parameter in each of G conditions.
array[,] real by_condition(array[] real value, int G, array[] int centre_at, array[] int contrasts_at,
                           data array[] vector priors) {
  array[G, size(centre_at)] real own;
  for (p in 1 : size(centre_at)) {
    for (g in 1 : G) own[g, p] = value[centre_at[p]];
    if (contrasts_at[p]) {
      array[G] real shift = shifts(segment(value, contrasts_at[p], G - 1));
      for (g in 1 : G) own[g, p] = shifted(own[g, p], shift[g], priors[centre_at[p]]);
    }
  }
  return own;
}

// The data's scale says where a curve lies among the measured x, and nothing of a plateau that it has not reached.
// So a plateau's prior may be for the curve's value at some x, where the curve is a weighted mean of its two plateaus.
// Row `end` holds the weights at that plateau's x, averaged over the conditions: by those of one curve alone, another
// that rises sooner could lie any distance above the data. `plateau` has the plateaus' places among the parameters; the
// first is 0 for a curve that starts at zero.
array[,] real plateau_weights(array[,] real own, array[] int plateau, data vector plateau_x,
                              array[] int is_read_at_x, data vector landmarks) {
  array[2, 2] real weight = {{1.0 - is_read_at_x[1], 0.0}, {0.0, 1.0 - is_read_at_x[2]}};
  for (g in 1 : size(own)) {
    array[size(own[g])] real one_alone = own[g];
    for (which in 1 : 2) {
      if (plateau[which] == 0) continue;
      for (end in 1 : 2) if (plateau[end]) one_alone[plateau[end]] = end == which;
      vector[2] reached = equation(plateau_x, one_alone, landmarks);
      for (end in 1 : 2) if (is_read_at_x[end]) weight[end, which] += reached[end] / size(own);
    }
  }
  return weight;
}

// The equation's parameters: the plateaus themselves in place of the values that stood for them.
array[] real to_plateaus(array[] real own, array[] real centre, array[,] real weight, array[] int plateau) {
  if (size(weight) == 0) return own;
  real least = 1e-100;  // so that a plateau is finite where a weight underflows
  real determinant = weight[1, 1] * weight[2, 2] - weight[1, 2] * weight[2, 1] + least;
  array[size(own)] real theta = own;
  for (end in 1 : 2) {
    int p = plateau[end];
    int other = 3 - end;
    if (p == 0) continue;
    real others_part = plateau[other] ? weight[end, other] * centre[plateau[other]] : 0;
    theta[p] = (weight[other, other] * centre[p] - others_part) / determinant
               + (own[p] - centre[p]) / (weight[end, end] + least);
  }
  return theta;
}

// The parameters of a unit's curve. `effect` has an entry, in sds, for each parameter that varies.
array[] real in_unit(array[] real own, array[] real effect, array[] real sds, array[] int varying,
                     data array[] vector priors) {
  array[size(own)] real moved = own;
  for (q in 1 : size(varying)) moved[varying[q]] = shifted(own[varying[q]], sds[q] * effect[q], priors[q]);
  return moved;
}

// Written out, because Stan's own takes longer to compile.
real standard_effects_lpdf(array[,] real effects) {
  real total = 0;
  for (some in effects) for (effect in some) total -= 0.5 * (square(effect) + log(2 * pi()));
  return total;
}

// Each run of x from one curve, with that curve's parameters.
vector curves(data vector x, array[] int curve, array[,] real theta, data vector landmarks) {
  if (size(theta) == 1) return equation(x, theta[1], landmarks);
  vector[rows(x)] y;
  int first = 1;
  for (last in 1 : rows(x)) {
    if (last == rows(x) || curve[last + 1] != curve[last]) {
      y[first : last] = equation(x[first : last], theta[curve[last]], landmarks);
      first = last + 1;
    }
  }
  return y;
}
