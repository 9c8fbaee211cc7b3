# The R peers. Usage:
#   Rscript peer.R evidence MODEL.stan DATA.json SEEDS   prints Warp-III's estimate and seconds for each seed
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
