// The algebra of a linear design whose normal effects are integrated out.
//
// The effects of one unit, the main one, touch only that unit's rows, so each unit needs a small matrix of its own.
// All of those are worked on at once: `x[a]` holds row a of every unit's matrix, with a line for each unit.

// The Cholesky factor of the effects' covariance, from their sds and the partial correlations of a C-vine.
matrix covariance_root(vector sds, vector partial, array[,] int vine) {
  int count = rows(sds);
  matrix[count, count] root = rep_matrix(0, count, count);
  vector[count] left = rep_vector(1, count);
  for (link in vine) {
    int a = link[1];
    root[a, link[2]] = partial[link[3]] * sqrt(left[a]);
    left[a] *= 1 - square(partial[link[3]]);
  }
  return diag_pre_multiply(sds, add_diag(root, sqrt(left)));
}

// For each pattern with the design R, the Cholesky factor of I + R G R'. `root` is that of G.
array[] matrix pattern_roots(array[] matrix R, matrix root) {
  int q = size(R);
  int count = q ? rows(R[1]) : 0;
  array[q] matrix[count, q] scaled;
  array[q] matrix[count, q] L = rep_array(rep_matrix(0, count, q), q);
  for (a in 1 : q) {
    scaled[a] = R[a] * root;
    for (b in 1 : a) {
      vector[count] rest = rows_dot_product(scaled[a], scaled[b]) - rows_dot_product(L[a], L[b]);
      if (b < a) L[a, : , b] = rest ./ L[b, : , b];
      else L[a, : , a] = sqrt(1 + rest);
    }
  }
  return L;
}

// Each unit's matrix, divided from the left by the factor of its pattern.
array[] matrix whitened(array[] matrix L, array[] int pattern, array[] matrix x) {
  int q = size(L);
  array[q] matrix[size(pattern), q ? cols(x[1]) : 0] white = x;
  for (a in 1 : q) {
    for (b in 1 : a - 1) {
      white[a] -= diag_pre_multiply(L[a, pattern, b], white[b]);
    }
    white[a] = diag_pre_multiply(inv(L[a, pattern, a]), white[a]);
  }
  return white;
}

// The log density of `count` values, from the Cholesky factor of their dense part with y in the last column.
real dense_log_density(matrix root, real count, real sigma) {
  int last = rows(root);
  return -count * log(sigma * sqrt(2 * pi())) - sum(log(diagonal(root)[ : last - 1]))
         - 0.5 * square(root[last, last] / sigma);
}

matrix normals_rng(int height, int width) {
  matrix[height, width] z;
  for (i in 1 : height) for (k in 1 : width) z[i, k] = std_normal_rng();
  return z;
}
