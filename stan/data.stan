// The data that pymodels supplies to the zoo's models of groups and counts.
int<lower=0, upper=1> prior_only;
int<lower=1, upper=4> noise;
int<lower=1> G;         // groups
vector[G] group_share;  // of the observations

// The model block reads cells: observations with the same group (or x, on a curve), reduced to sufficient statistics.
// Under Student-t noise a cell holds one value of y, and for counts one distinct count in a group.
// The four vectors are the mean (of log y under lognormal noise), the number of observations,
// its square root, and the sum of squared deviations from the mean.
int<lower=0> C;
array[4] vector[C] cells;
array[C] int<lower=1, upper=G> cell_group;

// Where log_lik and y_rep are wanted. N and M are 0 while sampling, so that they cost nothing then.
int<lower=0> N, M;
vector[N] y;
array[N] int<lower=1, upper=G> group;
array[M] int<lower=1, upper=G> group_rep;

real y_sd, null_value;
