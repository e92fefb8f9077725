test_that("plain and vectorised code agree with the slow model for any number of classes", {
  withr::local_seed(1)
  fits <- lapply(list(NULL, ~ age + sex), function(covariates) {
    fitLCA(lca_mixed_data(), 1, 1:5, covariates = covariates, weights = "count", se = FALSE)
  })
  for (classes in c(1, 3, 4, 5, 8, 11)) {
    for (fit in fits) {
      fit$model[c("classes", "bayes")] <- list(classes, 1.5)
      problem <- lca_problem_of(fit)
      theta <- rnorm(lca_parameter_count(problem))
      slow <- lca_slow_model(problem, theta)
      for (simd in c(TRUE, FALSE)) {
        point <- withr::with_options(list(saltus.simd = simd), lca_point(problem, theta))
        expect_within(point$objective, slow$objective, 1e-8)
        expect_within(lca_posterior(point), slow$posterior, 1e-12)
        expect_within(point$log_likelihood[point$pattern], slow$log_likelihood, 1e-11)
      }
    }
  }
})

test_that("a short test falls back on logarithms where products underflow", {
  problem <- lca_problem_of(lca_earth_fit(type = "nominal", se = FALSE))
  theta <- withr::with_seed(1, c(0, 0, rnorm(108, sd = 150)))
  slow <- lca_slow_model(problem, theta)
  expect_lt(min(slow$log_likelihood), -750)
  expect_within(lca_row_loglik(problem, theta, problem$codes), slow$log_likelihood, 1e-9)
})

test_that("the estimate is stationary and its covariance inverts the Hessian", {
  fit <- fitLCA(lca_mixed_data(), 3, covariates = ~age, items = 1:5, weights = "count", seed = 1)
  problem <- lca_problem_of(fit)
  objective <- function(x) em_point(problem, x)$objective
  expect_within(numeric_gradient(objective, fit$x), 0, 1e-4)
  hessian <- optimHess(fit$x, objective)
  expect_within(solve(fit$parameterVcov$vcov), -hessian, 1e-5 * max(abs(hessian)))

  jacobian <- vapply(seq_along(fit$x), function(j) {
    at <- function(h) lca_terms(problem, fit, replace(fit$x, j, fit$x[j] + h))$values
    (at(1e-5) - at(-1e-5)) / 2e-5
  }, coef(fit))
  expect_within(vcov(fit), map_covariance(jacobian, fit$parameterVcov$vcov), 1e-7)
})

test_that("the covariance of 150 independent items is the binomial one", {
  withr::local_seed(1)
  data <- matrix(rbinom(300 * 150, 1, 0.4), 300)
  share <- colMeans(data)
  vcov <- vcov(fitLCA(data, 1, bayesConstant = 0))
  ones <- seq(3, 301, by = 2)
  expect_equal(unname(vcov[ones, ones]), diag(share * (1 - share) / 300), tolerance = 1e-6)
})

test_that("the scores add up to the gradient of the log-likelihood", {
  fit <- fitLCA(lca_mixed_data(), 2, covariates = ~age, items = 1:5, starts = 2, seed = 1)
  problem <- lca_problem_of(fit)
  theta <- em_theta(problem, fit$x) / 2
  expect_within(
    colSums(lca_scores_cpp(problem, theta) * lca_point(problem, theta)$weights),
    numeric_gradient(function(x) lca_point(problem, x)$logLik, theta), 1e-5
  )
})

test_that("no start ends below where it began, and reordering classes changes nothing", {
  withr::local_seed(2)
  problem <- lca_problem_of(fitLCA(lca_mixed_data(), 3, 1:5, covariates = ~age, starts = 4))
  for (i in 1:8) {
    start <- rnorm(lca_parameter_count(problem), sd = i / 2)
    end <- lca_estimate(problem, 0, given = list(start))
    unsorted <- lca_estimate(problem, 0, given = list(start), by_size = FALSE)
    expect_within(unsorted$objective, end$objective, 1e-6)
    expect_within(colSums(lca_scores_cpp(problem, end$parameters) * end$weights), 0, 1)
    expect_gt(end$objective, lca_point(problem, start)$objective)
    expect_within(end$objective, end$starts$values, 1e-4)
  }
})

test_that("a start that fails is dropped and counted", {
  fit <- lca_earth_fit()
  broken <- list(fit$x * NaN)
  estimate <- lca_estimate(lca_problem_of(fit), 4, given = broken, run = new_run(1))
  expect_equal(estimate$starts[c("tried", "failed")], list(tried = 5, failed = 1))
  expect_within(estimate$logLik, fit$logLik, 1e-3)
  expect_refusal(lca_estimate(lca_problem_of(fit), 0, given = broken), "every start failed")
})

test_that("zero weights and an absent category give the fit of the remaining persons", {
  for (type in c("nominal", "ordinal")) {
    keep <- earthSim$item1 != 5
    problem <- lca_problem_of(lca_earth_fit(classes = 2, type = type))
    problem$weights <- as.numeric(keep)
    estimate <- lca_estimate(problem, 6, run = new_run(1))
    subset <- lca_earth_fit(earthSim[keep, ], 2, type = type)
    expect_within(estimate$logLik, subset$logLik, 1e-3)
    expect_equal(estimate$npar, subset$npar)
  }
})
