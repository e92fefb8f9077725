test_that("simulated data keep the coding, covariates and gaps, and follow the model", {
  data <- lca_mixed_data()
  fit <- fitLCA(data, 2, 1:5, covariates = ~age, starts = 4, seed = 1)
  drawn <- simulate(fit, seed = 1)
  expect_equal(lapply(drawn, class), lapply(data[1:6], class))
  expect_equal(is.na(drawn), is.na(data[1:6]), ignore_attr = TRUE)
  expect_length(simulate(fit, 2, seed = 1), 2)
  refit <- fitLCA(simulate(fit, n = 20000, seed = 1), 2, covariates = ~age, starts = 2, seed = 1)
  expect_within(coef(refit), coef(fit), 4 * sqrt(diag(vcov(refit))))
})

test_that("refits are aligned with the fit's classes, whatever their sizes", {
  fit <- lca_earth_fit(covariates = ~age)
  weights <- ifelse(earthSim$trueClass == "low", 8, 1)
  sample <- list(codes = fit$responses$codes, weights = weights, persons = seq_along(weights))
  estimate <- refitter(fit, "estimates", starts = 3)(sample)$coefficients
  expect_gt(estimate[["pi[3]"]], 0.5)
  answers <- startsWith(names(estimate), "p[")
  expect_within(estimate[answers], coef(fit)[answers], 0.15)
})

test_that("bootstrap SDs are near the standard errors", {
  skip_on_cran()
  fit <- lca_earth_fit(covariates = ~age)
  ratio <- tidy(bootstrapFit(fit, 100, seed = 1))$std.error / tidy(fit)$std.error
  expect_within(median(ratio), 1, 0.1)
})

test_that("parameters are recovered", {
  skip_on_cran()
  recovery <- glance(recoverParameters(lca_earth_fit(covariates = ~age), 40, starts = 2, seed = 1))
  expect_within(recovery$coverage, 0.95, 0.025)
  expect_gt(recovery$accuracy, 0.9)
})

test_that("the bootstrap test accepts a real class and not a spurious one", {
  skip_on_cran()
  fits <- fitLCA(lca_polca_data("carcinoma"), 2:4, starts = 30, seed = 1)
  expect_equal(bootstrapLRT(fits[["2"]], fits[["3"]], 19, starts = 4, seed = 1)$p.value, 0.05)
  noise <- withr::with_seed(1, matrix(rbinom(1500, 1, 0.5), 300))
  fits <- fitLCA(noise, 1:2, seed = 1)
  expect_gt(bootstrapLRT(fits[["1"]], fits[["2"]], 19, starts = 4, seed = 1)$p.value, 0.05)
})
