// Noise around a location, which for lognormal noise is that of log y. Every density is a density of y itself.
// data.stan describes the cells.

// The noises other than the normal, by their codes in pymodels/models/noises.py.
int is_student_t(int noise) { return noise == 2; }
int is_lognormal(int noise) { return noise == 3; }
int is_proportional(int noise) { return noise == 4; }

real normal_constant(data array[] vector cells, int noise) {
  return -0.5 * log(2 * pi()) * sum(cells[2]) - (is_lognormal(noise) ? dot_product(cells[2], cells[1]) : 0);
}

// Cells that stand for several observations each need weights, which Stan's own density does not take.
real student_t_cells_lpdf(data array[] vector cells, real nu, vector location, vector sigma) {
  if (max(abs(cells[2] - 1)) <= 0) return student_t_lpdf(cells[1] | nu, location, sigma);
  return sum(cells[2]) * student_t_lpdf(0 | nu, 0, 1)
         - dot_product(cells[2], log(sigma) + 0.5 * (nu + 1) * log1p(square((cells[1] - location) ./ sigma) / nu));
}

real noisy_lpdf(data array[] vector cells, vector location, real sigma, array[] real nu, int noise) {
  if (is_student_t(noise)) return student_t_cells_lpdf(cells | nu[1], location, rep_vector(sigma, rows(location)));
  return normal_constant(cells, noise) - sum(cells[2]) * log(sigma)
         - 0.5 * (dot_self(cells[3] .* (cells[1] - location)) + sum(cells[4])) / square(sigma);
}

real noisy_lpdf(data array[] vector cells, vector location, vector sigma, array[] real nu, int noise) {
  if (is_student_t(noise)) return student_t_cells_lpdf(cells | nu[1], location, sigma);
  return normal_constant(cells, noise) - dot_product(cells[2], log(sigma))
         - 0.5 * sum((cells[2] .* square(cells[1] - location) + cells[4]) ./ square(sigma));
}

// Each observation's log density but for -log(sigma), from its standardised residual.
vector residual_log_lik(vector y, vector z, array[] real nu, int noise) {
  if (is_student_t(noise)) return student_t_lpdf(0 | nu[1], 0, 1) - 0.5 * (nu[1] + 1) * log(1 + square(z) / nu[1]);
  if (is_lognormal(noise)) return -0.5 * log(2 * pi()) - 0.5 * square(z) - log(y);
  return -0.5 * log(2 * pi()) - 0.5 * square(z);
}

vector noisy_log_lik(vector y, vector location, real sigma, array[] real nu, int noise) {
  return residual_log_lik(y, ((is_lognormal(noise) ? log(y) : y) - location) / sigma, nu, noise) - log(sigma);
}

vector noisy_log_lik(vector y, vector location, vector sigma, array[] real nu, int noise) {
  return residual_log_lik(y, ((is_lognormal(noise) ? log(y) : y) - location) ./ sigma, nu, noise) - log(sigma);
}

vector noisy_rng(vector location, vector sigma, array[] real nu, int noise) {
  vector[rows(location)] y;
  for (i in 1 : rows(y)) {  // Stan's vectorised generators crash on empty vectors
    y[i] = location[i] + sigma[i] * (is_student_t(noise) ? student_t_rng(nu[1], 0, 1) : std_normal_rng());
    if (is_lognormal(noise)) y[i] = exp(y[i]);  // the exp() of a vector can turn -inf into 1e-308, not 0
  }
  return y;
}

vector noisy_rng(vector location, real sigma, array[] real nu, int noise) {
  return noisy_rng(location, rep_vector(sigma, rows(location)), nu, noise);
}
