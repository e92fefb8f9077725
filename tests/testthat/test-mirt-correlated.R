# Traits that correlate so highly that the search meets singular correlation matrices.

close_traits <- function(seed, n = 600, traits = 4, each = 4, r = 0.9) {
  withr::local_seed(seed)
  theta <- matrix(rnorm(traits * n), n) %*% chol(r + diag(1 - r, traits))
  as.data.frame(sapply(rep(seq_len(traits), each = each), function(k) {
    rbinom(n, 1, plogis(2 * (theta[, k] - runif(1, -1, 1))))
  }))
}

close_pattern <- function(data, traits = 4) {
  split(names(data), rep(LETTERS[seq_len(traits)], each = ncol(data) / traits))
}

test_that("seeds agree, and every start that is counted as best gets there alone", {
  for (data in list(close_traits(1), close_traits(4))) {
    fits <- lapply(1:3, function(seed) quiet_fit(data, Q = close_pattern(data), seed = seed))
    expect_lt(diff(range(vapply(fits, logLik, 0))), 0.1)
  }
  fit <- fits[[2]]
  expect_lt(max(fit$cor[lower.tri(fit$cor)]), 0.92)
  expect_null(mirt_correlation_problem(fit))
  patterns <- mirt_fitting_patterns(fit$responses)
  start <- mirt_starter(patterns, fit$model, new_run(2))
  alone <- vapply(1:8, function(i) {
    mirt_estimate(patterns, fit$model, new_run(2), 0, list(start(i)))$logLik
  }, 0)
  expect_equal(sum(alone > fit$logLik - 0.3), fit$starts$best)
})

test_that("groups move along the singular matrices", {
  data <- close_traits(6)
  found <- vapply(1:3, function(seed) {
    quiet_fit(data, Q = close_pattern(data), group = rep(1:2, 300), seed = seed)$logLik
  }, 0)
  expect_lt(diff(range(found)), 0.1)
})

test_that("traits are called one only where a correlation of 1 is not rejected", {
  same <- close_traits(1, 500, 2, r = 0.9999)
  expect_warning(fitMIRT(same, Q = close_pattern(same, 2), seed = 1), "may be one trait")
  close <- close_traits(1, 8000, 2, 6, r = 0.96)
  fit <- expect_no_warning(fitMIRT(close, Q = close_pattern(close, 2), seed = 1))
  expect_gt(fit$cor[1, 2], 0.95)
  expect_lt(anova(fitMIRT(close), fit)$p.value[2], 0.01)
})

test_that("seeds agree on many data sets", {
  skip_unless_slow()
  designs <- list(list(), list(n = 250, each = 3), list(n = 300, traits = 3, r = 0.95))
  for (design in designs) {
    gaps <- vapply(1:20, function(seed) {
      data <- do.call(close_traits, c(seed, design))
      Q <- close_pattern(data, design$traits %||% 4)
      diff(range(vapply(1:3, function(seed) quiet_fit(data, Q = Q, seed = seed)$logLik, 0)))
    }, 0)
    expect_lt(max(gaps), 0.3)
  }
})
