# The time and log evidence of brms with bridgesampling, once compiled. Usage: Rscript brms.R ROUNDS FILE.csv...
suppressMessages(library(brms))
arguments <- commandArgs(TRUE)
flags <- tempfile()
writeLines("CPPFLAGS += -DTBB_INTERFACE_NEW", flags)
Sys.setenv(R_MAKEVARS_USER = flags)
priors <- c(prior(student_t(4, 0, 2.5), class = Intercept), prior(student_t(4, 0, 1), class = b),
            prior(student_t(4, 0, 1), class = sd))
compiled <- brm(alive | trials(total) ~ treated + (1 | colony), read.csv(arguments[2]), binomial, priors,
                save_pars = save_pars(all = TRUE), chains = 1, iter = 20, refresh = 0, silent = 2)
for (file in arguments[-1]) for (seed in seq_len(as.integer(arguments[1]))) {
  seconds <- system.time({
    fit <- update(compiled, newdata = read.csv(file), chains = 4, iter = 2000, cores = 2, seed = seed, refresh = 0,
                  silent = 2, recompile = FALSE)
    found <- bridge_sampler(fit, silent = TRUE)$logml
  })[["elapsed"]]
  cat("result", file, seconds, format(found, digits = 10), "\n")
}
