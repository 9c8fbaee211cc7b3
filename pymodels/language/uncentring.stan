// Functions that a program gets if it has a centred hierarchy. See uncentring.py.
functions {
  // Entries, in the order of pymodels_flat, in the shape of x. Only a local turns an array of data into one that has
  // gradients, which the result must be if x is.
  real pymodels_like(real x, vector entries) { return entries[1]; }
  vector pymodels_like(vector x, vector entries) { return entries; }
  row_vector pymodels_like(row_vector x, vector entries) { return entries'; }
  matrix pymodels_like(matrix x, vector entries) { return to_matrix(entries, rows(x), cols(x)); }
  array[] real pymodels_like(array[] real x, vector entries) {
    array[size(x)] real shaped = to_array_1d(entries);
    return shaped;
  }
  array[,] real pymodels_like(array[,] real x, vector entries) {
    array[size(x), dims(x)[2]] real shaped = to_array_2d(to_matrix(entries, dims(x)[2], size(x))');
    return shaped;
  }
  array[] vector pymodels_like(array[] vector x, vector entries) {
    array[size(x)] vector[dims(x)[2]] shaped;
    for (i in 1 : size(x)) shaped[i] = segment(entries, (i - 1) * rows(x[i]) + 1, rows(x[i]));
    return shaped;
  }
  array[] row_vector pymodels_like(array[] row_vector x, vector entries) {
    array[size(x)] row_vector[dims(x)[2]] shaped;
    for (i in 1 : size(x)) shaped[i] = segment(entries, (i - 1) * cols(x[i]) + 1, cols(x[i]))';
    return shaped;
  }

  // An argument of a density, repeated until each of n entries has its own.
  vector pymodels_repeated(array[] real x, int n) {
    if (size(x) == n) return to_vector(x);
    if (size(x) == 1) return rep_vector(x[1], n);
    return to_vector(rep_matrix(to_vector(x), n %/% size(x)));
  }

  // The sd, or else the mean, of each entry under a normal prior and a normal likelihood.
  vector pymodels_conditional(int wants_sd, array[] real locations, array[] real scales,
                              data vector information, data vector estimate) {
    vector[size(scales)] location = to_vector(locations), scale = to_vector(scales);
    for (i in 1 : size(scales)) {
      // No statement reached the entry, or its square would overflow. Any other change of variables is as valid.
      if (!(scale[i] > 1e-150 && scale[i] < 1e150) || is_nan(location[i]) || is_inf(location[i])) {
        location[i] = 0;
        scale[i] = 1;
      }
    }
    vector[size(scales)] precision = inv_square(scale) + information;
    if (wants_sd) return inv_sqrt(precision);
    return location + information ./ precision .* (estimate - location);
  }
}
