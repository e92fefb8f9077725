test_that("the threaded matrix routines agree with R's", {
  x <- withr::with_seed(1, matrix(rnorm(601 * 29), 601, dimnames = list(NULL, paste("x", 1:29))))
  expect_equal(gram(x, new_run(1, 2, "")), crossprod(x))
  covariance <- tcrossprod(x[1:250, ]) + diag(250)
  white <- whiten_cpp(covariance, x[251:500, ], new_run(1, 2, ""))
  expect_equal(white, forwardsolve(t(chol(covariance)), x[251:500, ]))
})

test_that("only long work goes to a second process, which gives the same answer", {
  skip_on_cran()
  expect_identical(interruptible(1e6, Sys.getpid), Sys.getpid())
  expect_false(interruptible(1e10, Sys.getpid) == Sys.getpid())
  x <- cor(drvSim)
  expect_equal(interruptible(1e10, eigen, x, symmetric = TRUE), long_eigen(x))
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
