// The rows that a standalone program reads. Each stands for `times` observations.
int<lower=0, upper=1> prior_only;
int<lower=0> C;
vector[C] y, times;
int<lower=0, upper=1> scores, simulates;  // whether each row gets a log_lik, and a y_rep
