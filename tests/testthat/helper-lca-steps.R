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

# Simulated answers of persons in `classes`: the first scores high, the second low, and the third
# high on every other item. A binary item is right with a probability of about `p` or 1 - p.
lca_level_answers <- function(classes, items, p = 0.85, cuts = 0) {
  high <- outer(classes, seq_len(items), function(k, j) k == 1 | (k == 3 & j %% 2 == 0))
  logits <- t(t(qlogis(p) * (2 * high - 1)) + seq(-0.5, 0.5, length = items))
  data.frame(matrix(findInterval(logits + rlogis(length(high)), cuts), length(classes)))
}

# The fit to the first `items` columns, with its classes in the order of the true ones.
lca_level_fit <- function(data, classes, items, ...) {
  count <- max(classes)
  fit <- suppressWarnings(fitLCA(data, count, seq_len(items), starts = 3, threads = 1, ...))
  agreement <- crossprod(diag(count)[classes, ], predict(fit))
  relabelClasses(fit, as.integer(clue::solve_LSAP(agreement, maximum = TRUE)))
}

# The share of `reps` runs in which each element of study() is TRUE.
lca_level_rates <- function(reps, study) {
  withr::local_seed(1)
  runs <- replicate(reps, simplify = FALSE, {
    tryCatch(suppressWarnings(study()), saltus_error = function(error) NULL)
  })
  testthat::expect_gt(mean(lengths(runs) > 0), 0.9)
  rowMeans(do.call(cbind, runs), na.rm = TRUE)
}
