# How often the IRT checks reject a true model, in small and in clustered samples.

# By name: the share of TRUE in what `one()` gives, over `reps` data sets.
rejection_rates <- function(reps, one) {
  withr::local_seed(1)
  runs <- replicate(reps, suppressWarnings(one(), classes = "saltus_warning"), simplify = FALSE)
  vapply(names(runs[[1]]), function(name) mean(unlist(lapply(runs, `[[`, name)), na.rm = TRUE), 0)
}

# No rate passes the level by more than 2.5 of its standard errors.
expect_level <- function(rates, reps, level = 0.05) {
  for (name in names(rates)) {
    testthat::expect_lt(rates[[name]], level + 2.5 * sqrt(level * (1 - level) / reps), label = name)
  }
}

test_that("ten schools with their own easy items have the design effect that M2 shows", {
  withr::local_seed(1)
  found <- rowMeans(replicate(15, {
    data <- school_data(500, 12, schools = 10, item_sd = 0.8)
    check <- checkFit(quiet_fit(data, cluster = attr(data, "school")))
    c(check$designEffect, glance(check)$M2 / glance(check)$df)
  }))
  expect_gt(found[1], 1.3)
  expect_within(found[2], 1, 0.12)
})

test_that("invariance tests in small groups get a Bartlett correction, and others do not", {
  small <- testInvariance(fitMIRT(school_data(150, 6, 5, seed = 1), seed = 1), rep(1:2, 75))
  table <- tidy(small)[2:3, ]
  expect_within(table$bartlett, 1.15, 0.15)
  expect_gt(table$p.value[1], pchisq(table$statistic[1], table$df[1], lower.tail = FALSE))
  expect_output(print(small), "bartlett")
  large <- testInvariance(fitMIRT(school_data(600, 6, seed = 1)), rep(1:2, 300))
  expect_null(tidy(large)$bartlett)
})

test_that("the checks of items, pairs and persons hold their levels", {
  skip_unless_slow()
  for (design in list(
    list(150, 6), list(150, 12, 5), list(500, 12), list(500, 12, 2, 10, 0.8),
    list(300, 8, 5, 20, 0.4), list(500, 6, 2, 30)
  )) {
    expect_level(reps = 300, rejection_rates(300, function() {
      data <- do.call(school_data, design)
      school <- attr(data, "school")
      weights <- if (max(school) == 20) exp(rnorm(20, 0, 0.6))[school]
      fit <- fitMIRT(data, cluster = if (max(school) > 1) school, weights = weights)
      items <- checkItems(fit, 20)
      list(
        M2 = glance(checkFit(fit))$p.value < 0.05, SX2 = tidy(items)$p.value < 0.05,
        item = glance(items)$misfitting > 0, pair = glance(items)$dependentPairs > 0,
        infit = mirt_outside(tidy(items), "infit") != 0,
        outfit = mirt_outside(tidy(items), "outfit") != 0,
        person = tidy(checkPersons(fit))$p.value < 0.05
      )
    }))
  }
})

test_that("the usual interval of RMSEA is too short under misfit, and so is not printed", {
  skip_unless_slow()
  draw <- function(n) {
    simulate_items(n, 1.5 * simple_pattern(8, 2), as.list(seq(-1, 1, length.out = 8)), "2pl",
      0.6 + diag(0.4, 2), sample.int(1e9, 1)
    )
  }
  truth <- glance(checkFit(fitMIRT(withr::with_seed(1, draw(1e5)))))$RMSEA
  for (n in c(150, 500)) {
    expect_within(rejection_rates(300, function() {
      found <- glance(checkFit(fitMIRT(draw(n))))
      list(missed = truth < found$RMSEA.low || truth > found$RMSEA.high)
    }), 0.23, 0.06)
  }
  expect_output(print(checkFit(fitMIRT(draw(500)))), "RMSEA: +[0-9.]+\n")
})

test_that("tests between groups hold their levels", {
  skip_unless_slow()
  for (design in list(list(150, 6, 5), list(500, 12), list(500, 6, 2, 10, 0.4))) {
    expect_level(reps = 300, rejection_rates(300, function() {
      data <- do.call(school_data, design)
      school <- attr(data, "school")
      group <- if (max(school) > 1) school %% 2 else seq_along(school) %% 2
      fit <- fitMIRT(data, group = group, cluster = if (max(school) > 1) school)
      dif <- testDIF(fit)
      list(
        invariance = tidy(testInvariance(fit))$p.value < 0.05, DIF = tidy(dif)$p.value < 0.05,
        any = glance(dif)$flagged > 0
      )
    }))
  }
})

test_that("parallel analysis finds a factor in one of twenty data sets without any", {
  skip_unless_slow()
  for (design in list(list(150, 6), list(500, 12, 5, 10, 0.8), list(500, 8, 2, 30, 0.8))) {
    expect_level(reps = 300, rejection_rates(300, function() {
      data <- do.call(school_data, c(design, slope = 0))
      school <- attr(data, "school")
      found <- parallelAnalysis(data, 39, cluster = if (max(school) > 1) school, reverse = NA)
      list(factor = found$factors > 0)
    }))
  }
})

test_that("a pooled test of a difference between schools holds its level", {
  skip_unless_slow()
  skip_if_not_installed("lme4")
  expect_level(reps = 300, rejection_rates(300, function() {
    data <- school_data(360, 8, schools = 12)
    school <- attr(data, "school")
    data$treated <- school %% 2
    values <- plausibleValues(fitMIRT(data, traitCovariates = ~treated, cluster = school), 5)
    fits <- suppressMessages(
      lapply(values, function(set) lme4::lmer(c(set) ~ data$treated + (1 | school)))
    )
    list(treated = poolAnalyses(fits)$p.value[2] < 0.05)
  }))
})
