# M2 from the probabilities of all answer patterns.
slow_m2 <- function(fit) {
  all <- as.matrix(expand.grid(lapply(fit$model$categories, function(k) seq_len(k) - 1)))
  margins <- function(y) {
    shares <- Map(function(x, k) outer(x, 2:k - 1, `==`), asplit(y, 2), fit$model$categories)
    cbind(do.call(cbind, shares), combn(ncol(y), 2, function(pair) y[, pair[1]] * y[, pair[2]]))
  }
  probabilities <- function(values) {
    fit[c("slopes", "intercepts", "cor")] <- mirt_parts_from(values, fit)
    exp(slow_posterior(fit, all, 0.4)$log_likelihood)
  }
  x <- margins(all)
  p <- probabilities(coef(fit))
  delta <- crossprod(x, mirt_differences(coef(fit), 1e-6, probabilities))
  inverse <- solve(crossprod(x * p, x) - tcrossprod(crossprod(x, p)))
  gap <- colMeans(margins(fit$responses$codes)) - crossprod(x, p)
  absorbed <- inverse %*% delta %*% solve(t(delta) %*% inverse %*% delta, t(delta) %*% inverse)
  drop(fit$nobs * t(gap) %*% (inverse - absorbed) %*% gap)
}

test_that("C2 matches its definition for mixed items and correlated traits", {
  types <- c("2pl", "3pl", "graded", "2pl", "gpcm", "2pl")
  data <- as.data.frame(lapply(1:6, function(j) typed_data(types[j], 1000, 6)[j]))
  fit <- quiet_fit(data, Q = simple_pattern(6, 2), itemType = types, guessPrior = c(5, 17))
  check <- glance(checkFit(fit))
  expect_equal(check$M2, slow_m2(fit), tolerance = 1e-3)
  expect_equal(check$df, 10 + 15 - fit$npar)
})

test_that("seven correlated traits with graded items fit their own simulated data", {
  skip_on_cran()
  Q <- simple_pattern(28, 7)
  fit <- fitMIRT(typed_data("graded", 1000, 28, 7), Q = Q, starts = 1, seed = 1)
  check <- glance(checkFit(fitMIRT(simulate(fit, seed = 2), Q = Q, starts = 1, seed = 1)))
  expect_lt(check$RMSEA, 0.015)
  expect_gt(check$p.value, 0.001)
})

test_that("with missing answers M2 keeps its distribution, and the rule and N are printed", {
  skip_on_cran()
  checks <- lapply(1:60, function(seed) {
    data <- typed_data("2pl", 900, 7, 1, seed)
    checkFit(fitMIRT(replace(data, withr::with_seed(-seed, matrix(runif(6300) < 0.25, 900)), NA)))
  })
  statistics <- vapply(checks, function(check) glance(check)$M2, 0)
  expect_within(mean(statistics), 14, 3 * sqrt(28 / 60))
  expect_match(paste(capture.output(checks[[1]]), collapse = " "), "answered both items.*N = ")
  booklets <- do.call(rbind, lapply(1:60, function(seed) {
    data <- typed_data("2pl", 900, 7, 1, seed)
    data[1:300, 1:2] <- data[301:600, 3:4] <- data[601:900, 5] <- NA
    glance(checkFit(fitMIRT(data)))
  }))
  # 15 + 15 + 21 margins, less 14 item parameters and two booklets' means and variances.
  expect_equal(unique(booklets$df), 33)
  expect_within(mean(booklets$M2), 33, 3 * sqrt(66 / 60))
})

test_that("an M2 in the millions gets an interval and no warning", {
  data <- typed_data("2pl", 500, 10)
  expect_no_warning(
    check <- glance(checkFit(fitMIRT(data, weights = rep(20000, 500), weightType = "frequency")))
  )
  expect_gt(check$M2, 1e6)
  expect_within(check$RMSEA.high - check$RMSEA.low, 2 * 1.645 / sqrt(1e7 * check$df), 1e-6)
  expect_within(pchisq(5001, 300, mirt_noncentrality(0.95, 5001, 300)), 0.95, 1e-4)
})

test_that("a model with no degrees of freedom says so, and residuals find a dependent pair", {
  saturated <- checkFit(fitMIRT(typed_data("2pl", 300, 3, 1)))
  expect_true(is.na(glance(saturated)$RMSEA))
  expect_output(print(saturated), "no degrees of freedom")
  pairs <- tidy(checkFit(fitMIRT(fciSim[1:2000, c(2, 3, 5, 9, 11, 14, 18, 19, 20, 27, 30)])))
  expect_equal(unlist(pairs[which.max(pairs$residual), 1:2]), c(item1 = "Q5", item2 = "Q18"))
  expect_equal(pairs$observed[1], cor(fciSim$Q2[1:2000], fciSim$Q3[1:2000]))
})
