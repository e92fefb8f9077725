answers <- typed_data("2pl", n = 600, items = 8)
Q <- simple_pattern(8, 2)
one <- fitMIRT(answers)
two <- fitMIRT(answers, Q = Q, starts = 1, seed = 1)
explored <- fitMIRT(answers, 2, starts = 1, seed = 1)

test_that("only nested models get a chi-square", {
  rasch <- fitMIRT(answers, itemType = "rasch")
  table <- anova(explored, one, two, rasch)
  expect_equal(table$model, c("rasch", "one", "two", "explored"))
  expect_equal(table$p.value[2], pchisq(2 * (one$logLik - rasch$logLik), 7, lower.tail = FALSE))
  expect_false(anyNA(table$p.value[-1]))
  expect_output(print(table), "approximate")
  apart <- fitMIRT(answers[8:1], Q = Q, correlated = FALSE, starts = 1, seed = 1)
  expect_lt(anova(apart, two)$p.value[2], 0.001)
  rival <- quiet_fit(answers, Q = list(A = 1:5, B = 4:8), starts = 1)
  for (table in list(anova(two, rival), anova(one, apart))) {
    expect_true(all(is.na(table$p.value)))
    expect_output(print(table), "not nested")
  }
  expect_refusal(anova(one, fitMIRT(answers[-1, ])), "different persons")
})

test_that("a model that a nested one beats is fitted again", {
  stuck <- explored
  stuck$logLik <- two$logLik - 10
  table <- anova(two, stuck)
  expect_within(table$logLik[2], explored$logLik, 0.01)
  expect_named(attr(table, "refitted"), "stuck")
})

test_that("theories are compared, and empty differences are marked", {
  slopes <- cbind(1.2, rep(c(1.3, 0), c(3, 6)))
  data <- simulate_items(900, slopes, as.list(rep(0, 9)), "2pl")
  full <- list(real = paste0("i", 1:3), lone = "i4", idle = paste0("i", 5:7))
  theories <- list(
    full = full, noLone = dropTraits(full, "lone"), noReal = dropTraits(full, "real"),
    moved = list(real = paste0("i", 2:4), idle = paste0("i", 5:7))
  )
  result <- compareTheories(data, theories, "full", general = TRUE, starts = 1, seed = 1)
  table <- tidy(result)
  expect_equal(table$noIdentifiedParameter, c(NA, TRUE, FALSE, FALSE))
  expect_equal(table$withinError, c(NA, TRUE, FALSE, FALSE))
  expect_equal(table$nested, c(NA, TRUE, TRUE, FALSE))
  expect_equal(is.na(table$p.value), c(TRUE, TRUE, FALSE, TRUE))
  expect_equal(table$better, c(NA, NA, "full", "full"))
  expect_output(print(result), "no identified parameter")
  expect_equal(suppressWarnings(update(result$fits$noReal))$logLik, table$logLik[3])
  expect_refusal(compareTheories(data, theories, "ful"), "against")
})

test_that("bootstrap SDs agree with the standard errors, whatever the rotation", {
  skip_on_cran()
  data <- typed_data("2pl", n = 1500, items = 12, traits = 3)
  fits <- list(
    fitMIRT(data, 3, rotation = "oblimin", starts = 1, seed = 1),
    fitMIRT(data, Q = simple_pattern(12, 3), starts = 1, seed = 1)
  )
  for (fit in fits) {
    table <- tidy(bootstrapFit(fit, 40, seed = 1))
    errors <- tidy(fit)$std.error
    expect_within(median(table$std.error / errors), 1, 0.15)
    expect_within(table$mean, table$estimate, errors)
  }
})

test_that("replicates are aligned however their traits come out", {
  flipped <- two$estimate
  flipped$slopes[, 1] <- -flipped$slopes[, 1]
  flipped$root[2, 1] <- -flipped$root[2, 1]
  turned <- explored$estimate
  turned$slopes <- turned$slopes %*% cbind(c(0.6, 0.8), c(0.8, -0.6))
  for (case in list(list(flipped, two), list(turned, explored))) {
    parts <- mirt_parts(case[[1]], case[[2]]$model, mirt_aligned_basis(case[[1]], case[[2]]))
    expect_within(mirt_values(parts, case[[2]]), coef(case[[2]]), 1e-5)
  }
})

test_that("a bootstrap survives a rare category, and repeats under one seed", {
  data <- typed_data("graded", n = 200, items = 4, traits = 1)
  data$i1[1] <- 4
  fit <- fitMIRT(data)
  result <- bootstrapFit(fit, 10, seed = 1, threads = 1)
  expect_true(result$failed == 0 && all(is.finite(result$replicates)))
  expect_identical(bootstrapFit(fit, 10, seed = 1, threads = 2), result)
})

test_that("the bootstrap test finds a second trait and follows chi-square where that holds", {
  skip_on_cran()
  expect_equal(bootstrapLRT(one, explored, 19, seed = 1)$p.value, 0.05)
  regular <- bootstrapLRT(fitMIRT(answers, itemType = "rasch"), one, 60, seed = 1)
  expect_within(mean(regular$replicates), 7, 3 * sqrt(14 / 60))
})

test_that("parameters are recovered, with intervals that cover", {
  skip_on_cran()
  study <- recoverParameters(two, 25, n = 1500, seed = 1)
  expect_within(glance(study)$coverage, 0.95, 0.04)
  expect_within(tidy(study)$bias, 0, 4 * tidy(study)$bias.se)
})
