// Functions that a rewritten program gets. Overloading lets the rewrite ignore the types of a statement's parts.
functions {
  array[] real pymodels_flat(real x) { return {x}; }
  array[] real pymodels_flat(vector x) { return to_array_1d(x); }
  array[] real pymodels_flat(row_vector x) { return to_array_1d(x); }
  array[] real pymodels_flat(matrix x) { return to_array_1d(x); }
  array[] real pymodels_flat(array[] real x) { return x; }
  array[] real pymodels_flat(array[,] real x) { return to_array_1d(x); }
  array[] real pymodels_flat(array[,,] real x) { return to_array_1d(x); }
  array[] real pymodels_flat(array[] vector x) {
    array[num_elements(x)] real flat;
    for (i in 1 : size(x)) flat[(i - 1) * rows(x[i]) + 1 : i * rows(x[i])] = to_array_1d(x[i]);
    return flat;
  }
  array[] real pymodels_flat(array[] row_vector x) {
    array[num_elements(x)] real flat;
    for (i in 1 : size(x)) flat[(i - 1) * cols(x[i]) + 1 : i * cols(x[i])] = to_array_1d(x[i]);
    return flat;
  }
  array[] real pymodels_flat(array[] matrix x) {
    array[num_elements(x)] real flat;
    for (i in 1 : size(x)) flat[(i - 1) * num_elements(x[i]) + 1 : i * num_elements(x[i])] = to_array_1d(x[i]);
    return flat;
  }

  // The log odds of a categorical regression, for each observation.
  array[] vector pymodels_logits(matrix x, vector alpha, matrix beta) {
    array[rows(x)] vector[rows(alpha)] logits;
    for (i in 1 : rows(x)) logits[i] = alpha + (x[i] * beta)';
    return logits;
  }
  vector pymodels_logits(row_vector x, vector alpha, matrix beta) { return alpha + (x * beta)'; }

  // A vector that the observations may share, or have one each of.
  array[] vector pymodels_vectors(vector x) { return {x}; }
  array[] vector pymodels_vectors(array[] vector x) { return x; }

  // An argument with an entry for each of n observations.
  array[] real pymodels_reals(array[] real x, int n) { return size(x) == n ? x : rep_array(x[1], n); }
  array[] int pymodels_ints(int x, int n) { return rep_array(x, n); }
  array[] int pymodels_ints(array[] int x, int n) { return x; }
}
