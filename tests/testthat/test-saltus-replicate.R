test_that("bootstrap errors agree with those from the information", {
  fit <- shared_saltus_fits$ml
  result <- bootstrapFit(fit, 60, seed = 1)
  expect_within(median(tidy(result)$std.error / tidy(fit)$std.error), 1, 0.15)
  expect_output(print(result), "Replications: 60")
  expect_refusal(bootstrapFit(shared_saltus_fits$bayes), "Bayesian")
})

test_that("the bootstrap likelihood-ratio test finds stages only where there are some", {
  two <- shared_saltus_fits$ml
  one <- update(two, classes = 1)
  # Without stages the larger model has a ridge, where rounding decides whether a refit converges.
  test <- suppressWarnings(bootstrapLRT(one, two, 19, seed = 1), "saltus_warning_replicates")
  expect_lte(test$failed, 1)
  expect_equal(test$p.value, 1 / (20 - test$failed))
  expect_equal(test$statistic, 2 * (two$logLik - one$logLik))
  by_hand <- vapply(simulate(one, 19, seed = 2), function(flat) {
    2 * (suppressWarnings(update(two, data = flat))$logLik - update(one, data = flat)$logLik)
  }, 0)
  expect_gt(min(test$replicates), -0.01)
  expect_gt(wilcox.test(test$replicates, by_hand)$p.value, 0.05)
  expect_plot(plot(test))
  expect_refusal(bootstrapLRT(two, one), "fewer parameters first")
  skip_on_cran()
  without_stages <- vapply(simulate(one, 6, seed = 1), function(flat) {
    larger <- suppressWarnings(update(two, data = flat))
    bootstrapLRT(update(one, data = flat), larger, 9, seed = 1)$p.value
  }, 0)
  expect_gt(mean(without_stages), 0.25)
})

test_that("a recovery study reports small bias and nominal coverage", {
  study <- recoverParameters(shared_saltus_fits$ml, 40, n = 1000, seed = 1)
  table <- tidy(study)
  expect_within(table$bias, 0, 0.02 + 4 * table$bias.se)
  expect_within(glance(study)$coverage, 0.95, 0.03)
  expect_gt(glance(study)$accuracy, 0.9)
  expect_output(print(study), "true class")
  expect_plot(plot(study))
  skip_unless_slow()
  bayes <- recoverParameters(shared_saltus_fits$bayes, 100, seed = 1)
  expect_within(glance(bayes)$coverage, 0.95, 0.02)
  expect_gt(min(tidy(bayes)$coverage), 0.87)
})

test_that("three-step estimates from a Saltus fit recover a covariate's effect on the stage", {
  people <- withr::with_seed(1, data.frame(age = rnorm(1500)))
  items <- data.frame(dimension = "trait", group = rep(1:2, 5))
  data <- simulateSaltus(1500, items, tau = -3, covariates = people, gamma = c(0, -1), seed = 1)
  slope <- function(fit, ...) {
    table <- tidy(fitThreeStep(fit, ~age, data, coding = "reference", ...))
    table[table$term == "age" & table$class == 2, ]
  }
  fit <- quick_saltus(data, items, items = 1:10)
  expect_within(slope(fit)$estimate, -1, 3 * slope(fit)$std.error)
  expect_gt(slope(fit, correction = "none")$estimate, -0.75)
  expect_refusal(slope(quick_saltus(data, items, covariates = ~age)), "already has covariates")
})
