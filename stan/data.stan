// The data that pymodels supplies to every zoo model, and to files made by `pymodels new`.
int<lower=0, upper=1> prior_only;
int<lower=1, upper=4> noise;
int<lower=1> G;         // groups
vector[G] group_share;  // of the observations

// The model block reads cells: observations with the same x or group, reduced to sufficient statistics.
// Under Student-t noise a cell holds one value of y, and for counts one distinct count in a group.
// The four vectors are the mean (of log y under lognormal noise), the number of observations,
// its square root, and the sum of squared deviations from the mean.
int<lower=0> C;
array[4] vector[C] cells;
vector[C] cell_x;
array[C] int<lower=1, upper=G> cell_group;

// Where log_lik and y_rep are wanted. N and M are 0 while sampling, so that they cost nothing then.
int<lower=0> N, M;
vector[N] x, y;
array[N] int<lower=1, upper=G> group;
vector[M] x_rep;
array[M] int<lower=1, upper=G> group_rep;

// Landmarks of the data, for parameters that mean the same in any units.
real x_min, x_mean, x_mid, y_sd, null_value;
