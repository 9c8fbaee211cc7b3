# limma's p-values. Usage: Rscript limma.R IN OUT. IN has a line for each level: its screen, then its values.
# The first line of a screen holds the group of each value, or its x.
suppressMessages(library(limma))
paths <- commandArgs(TRUE)
rows <- as.matrix(read.csv(paths[1], header = FALSE))
p <- lapply(split(seq_len(nrow(rows)), rows[, 1]), function(lines) {
  predictor <- rows[lines[1], -1]
  design <- if (paths[3] == "curve") cbind(1, predictor) else if (paths[3] == "groups") model.matrix(~ factor(predictor)) else cbind(predictor + 1)
  fit <- eBayes(lmFit(rows[lines[-1], -1], design))
  tested <- if (ncol(design) > 1) 2:ncol(design) else 1
  topTable(fit, coef = tested, number = Inf, sort.by = "none")$P.Value
})
writeLines(format(unlist(p), digits = 10), paths[2])
