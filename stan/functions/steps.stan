// A user's expression, which arrives as data so that it needs no compiling. After the five landmarks come its steps.
// Each is four numbers: an operation's code, the places in `known` of its two arguments, and whether it depends on x.
// Code 0 gives the first argument itself. `known` holds theta, four landmarks, x, x kept off zero, and each result.
vector by_steps(data vector x, array[] real theta, data vector landmarks, data real near_zero) {
  int P = size(theta);
  int S = (rows(landmarks) - 5) %/% 4;
  array[P + 6 + S] real known;
  vector[rows(x)] y;
  known[1 : P] = theta;
  for (k in 1 : 4) known[P + k] = landmarks[k];
  for (i in 1 : rows(x)) {
    known[P + 5] = x[i];
    known[P + 6] = x[i] == 0 ? near_zero * landmarks[4] : x[i];
    for (s in 1 : S) {
      int at = 2 + 4 * s;
      if (i > 1 && landmarks[at + 3] == 0) continue;
      known[P + 6 + s] = landmarks[at] == 0 ? landmarks[at + 1]
                         : operation(landmarks[at], known[to_int(landmarks[at + 1])], known[to_int(landmarks[at + 2])]);
    }
    y[i] = known[P + 6 + S];
  }
  return y;
}
