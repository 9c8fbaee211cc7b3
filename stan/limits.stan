// Observations that are only known to lie beyond a limit. They are in no cell.
// The three vectors are the limit (its log under lognormal noise), the number of observations, and their side:
// -1 if they are below the limit, and 1 if above.
int<lower=0> L;
array[3] vector[L] limits;
array[L] int<lower=1> limit_key;  // the group, or the curve
array[L ? N : 0] int censored;    // the side of each y that gets a log_lik, or 0 if it was measured
