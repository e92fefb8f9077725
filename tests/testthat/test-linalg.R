test_that("the threaded matrix routines agree with R's", {
  x <- withr::with_seed(1, matrix(rnorm(601 * 29), 601, dimnames = list(NULL, paste("x", 1:29))))
  expect_equal(gram(x, new_run(1, 2, "")), crossprod(x))
  covariance <- tcrossprod(x[1:250, ]) + diag(250)
  white <- whiten_cpp(covariance, x[251:500, ], new_run(1, 2, ""))
  expect_equal(white, forwardsolve(t(chol(covariance)), x[251:500, ]))
})

test_that("products and spans agree with R's", {
  x <- withr::with_seed(1, matrix(rnorm(300 * 120), 300))
  expect_equal(unname(product(x, t(x))), tcrossprod(x))
  x[, 7] <- x[, 1] - 2 * x[, 2]
  span <- column_span(x[, 1:20], x[, 21])
  expect_equal(span$rank, 19)
  expect_within(x[, 1:20] %*% span$null, 0, 1e-10)
  expect_equal(drop(span$rest), qr.resid(qr(x[, 1:20]), x[, 21]))
})

test_that("a flat direction takes the errors of the terms along it, and no others", {
  x <- withr::with_seed(1, matrix(rnorm(200), 50))
  x[, 4] <- x[, 1] + x[, 2]
  contrasts <- rbind(diag(4), c(1, -1, 0, 0))
  vcov <- term_covariance(contrasts, coordinate_spread(list(information = crossprod(x))))
  expect_identical(is.na(diag(vcov)), c(TRUE, TRUE, FALSE, TRUE, FALSE))
  known <- contrasts[c(3, 5), 1:3]
  expect_equal(vcov[c(3, 5), c(3, 5)], known %*% solve(crossprod(x[, 1:3]), t(known)))
})

test_that("a long test is sampled rightly, with its metric learnt in a subspace", {
  skip_on_cran()
  items <- data.frame(dimension = 1, group = rep(1:2, 200))
  data <- simulateSaltus(300, items, sd = 1, seed = 1)
  fit <- function(...) {
    suppressWarnings(fitSaltusMD(data, items, classes = 1, starts = 1, seed = 1, ...))
  }
  ml <- tidy(fit(method = "ml"))
  bayes <- tidy(fit(chains = 2, draws = 200))
  central <- startsWith(ml$term, "beta") & abs(ml$estimate) < 1.5
  expect_within(median(bayes$std.error[central] / ml$std.error[central]), 1, 0.05)
  expect_gt(median(bayes$ess_bulk), 300)
})
