# Fits the weights of `structure_rules` in R/structures-verdict.R. Run it from the package root,
# with saltus installed, after any change to the candidates or the race. It takes about 20 minutes.
library(saltus)
source("inst/bench/structures-data.R")

cases <- parallel::mclapply(631:1350, mc.cores = 2, function(seed) {
  case <- structure_case(seed)
  set.seed(seed)
  result <- compareStructures(case$data, itemGroup = case$itemGroup, reps = 6, threads = 1)
  list(kind = case$kind, terms = saltus:::rule_terms(result$evidence, result$crossFit))
})

fit_rule <- function(terms) {
  deviance <- function(weights) {
    -2 * sum(vapply(cases, function(case) {
      log(saltus:::kind_probabilities(case$terms[, terms] %*% weights)[[case$kind]])
    }, 0))
  }
  start <- stats::setNames(numeric(length(terms)), terms)
  round(stats::optim(start, deviance, method = "BFGS")$par, 2)
}

terms <- colnames(cases[[1]]$terms)
print(list(calibrated = fit_rule(terms), plain = fit_rule(setdiff(terms, "shortfall"))))
