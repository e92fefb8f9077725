# The rows that `estimate(fit, data, correction)` gives on `reps` samples from the known model.
lca_known_study <- function(reps, corrections, estimate) {
  withr::local_seed(1)
  do.call(rbind, replicate(reps, simplify = FALSE, {
    data <- lca_known_sample(1000)
    fit <- fitLCA(data, 3, 1:6, starts = 4, threads = 1)
    do.call(rbind, lapply(corrections, function(correction) {
      cbind(estimate(fit, data, correction), correction)
    }))
  }))
}
