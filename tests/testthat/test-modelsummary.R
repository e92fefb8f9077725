test_that("modelsummary gets p-values for the terms that could have either sign", {
  fit <- fitMIRT(cbind(fciSim[1:300, 1:5], x = sin(1:300)), traitCovariates = ~x)
  expect_equal(
    tidy_custom.saltus_model(fit)$p.value, unname(2 * pnorm(-abs(coef(fit) / errors_of(fit))))
  )
  results <- lapply(readRDS(test_path("fixtures", "results-5.rds")), `[[`, "fit")
  for (fit in results[c("saltusML", "lca", "profiles", "mirtGroups")]) {
    tests <- tidy_custom.saltus_model(fit)
    expect_true(all(is.na(tests$p.value[grepl("^(pi|p|sd)\\[", tests$term)])))
  }
  expect_lt(tidy_custom.saltus_model(results$saltusML)$p.value[1], 0.001)
  for (fit in results[c("saltus", "threeStep", "distal")]) expect_null(tidy_custom.saltus_model(fit))
})

test_that("modelsummary shows what papers report, and a check only if it failed", {
  fit <- fitLCA(earthSim, 2, items = 1:4, seed = 1)
  shown <- function(fit) names(Filter(Negate(is.na), glance_custom.saltus_model(fit)))
  expect_setequal(
    shown(fit), c("classes", "nobs", "logLik", "npar", "AIC", "BIC", "SABIC", "relativeEntropy")
  )
  expect_true("converged" %in% shown(replace(fit, "converged", FALSE)))
  fits <- fitLCA(earthSim, 1:2, items = 1:4, seed = 1)
  expect_refusal(tidy_custom.saltus_fit_set(fits), "c(fits)")
  expect_identical(class(c(fits)), "list")
})
