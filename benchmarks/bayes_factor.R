# Seconds that BayesFactor takes. Usage: Rscript bayes_factor.R regressions|within TABLE [ITERATIONS]
suppressMessages(library(BayesFactor))
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[2], stringsAsFactors = TRUE)
seconds <- system.time(
  if (arguments[1] == "regressions") {
    regressionBF(mpg ~ ., table, progress = FALSE)
  } else {
    lmBF(y ~ a * b * c + who + who:(a + b + c)^2, table, whichRandom = "who",
         iterations = as.integer(arguments[3]), progress = FALSE)
  }
)
cat(seconds[["elapsed"]])
