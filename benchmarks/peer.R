# The R peers. Usage:
#   Rscript peer.R evidence MODEL.stan DATA.json SEEDS   prints Warp-III's estimate and seconds for each seed
#   Rscript peer.R draws MODEL.stan DATA.json FILE...    the same for each file of unconstrained draws, in four chains
#   Rscript peer.R table STAN_FOLDER DATA.json           prints the seconds and least ESS of the spindle comparison
#   Rscript peer.R turtles                               prints the turtles data as Stan JSON
suppressMessages({library(rstan); library(bridgesampling); library(loo); library(jsonlite)})
options(warn = -1)
arguments <- commandArgs(trailingOnly = TRUE)

compiled <- function(path) {
  folder <- tools::R_user_dir("pymodels-benchmarks", "cache")
  dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  kept <- file.path(folder, paste0(tools::md5sum(path), ".rds"))
  if (!file.exists(kept)) {
    flags <- tempfile()
    writeLines("CPPFLAGS += -DTBB_INTERFACE_NEW", flags)
    Sys.setenv(R_MAKEVARS_USER = flags)
    model <- stan_model(path)
    saveRDS(model, kept)
    return(model)
  }
  readRDS(kept)
}
seconds <- function(code) system.time(code)[["elapsed"]]

if (arguments[1] == "turtles") {
  data(turtles)
  cat(toJSON(list(N = nrow(turtles), C = max(turtles$clutch), y = turtles$y, x = turtles$x, clutch = turtles$clutch),
             auto_unbox = TRUE, digits = NA))
} else if (arguments[1] == "evidence") {
  model <- compiled(arguments[2])
  for (seed in seq_len(as.integer(arguments[4]))) {
    fit <- sampling(model, fromJSON(arguments[3]), seed = seed, refresh = 0)
    set.seed(seed)
    taken <- seconds(estimate <- bridge_sampler(fit, method = "warp3", silent = TRUE))
    cat("result", format(estimate$logml, digits = 12), taken, "\n")
  }
} else if (arguments[1] == "draws") {
  fit <- suppressMessages(sampling(compiled(arguments[2]), fromJSON(arguments[3]), chains = 0))
  for (file in arguments[-(1:3)]) {
    draws <- as.matrix(read.csv(file, header = FALSE))
    chains <- coda::as.mcmc.list(lapply(split(seq_len(nrow(draws)), gl(4, nrow(draws) / 4)), function(rows) coda::mcmc(draws[rows, ])))
    bound <- setNames(rep(Inf, ncol(draws)), colnames(draws))
    density <- function(point, data) tryCatch(log_prob(fit, point), error = function(e) -Inf)
    taken <- seconds(estimate <- bridge_sampler(chains, log_posterior = density, data = NULL, lb = -bound, ub = bound,
                                                method = "warp3", silent = TRUE))
    cat("result", format(estimate$logml, digits = 12), taken, "\n")
  }
} else {
  models <- lapply(file.path(arguments[2], c("constant.stan", "spindle_scaling.stan")), compiled)
  one <- function(model) {
    fit <- sampling(model, fromJSON(arguments[3]), refresh = 0, cores = parallel::detectCores())
    loo(fit)
    bridge_sampler(fit, silent = TRUE)
    fit
  }
  times <- numeric()
  for (round in 1:3) times[round] <- seconds(fits <- lapply(models, one))
  ess <- function(fit) min(apply(as.array(fit, pars = c("log_lik", "y_rep", "lp__"), include = FALSE), 3, ess_bulk))
  cat("\n", median(times), min(sapply(fits, ess)), "\n")
}
