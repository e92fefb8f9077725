# Simulated pupils in a few schools, with a covariate of pupils, x, and two of schools, z and t.
few_schools <- function(sizes) {
  school <- rep(seq_along(sizes), sizes)
  n <- length(school)
  theta <- sqrt(0.2) * rnorm(length(sizes))[school] + sqrt(0.8) * rnorm(n)
  answers <- sapply(seq(-1, 1, 0.4), function(d) rbinom(n, 1, plogis(1.3 * theta + d)))
  data.frame(
    answers, school, x = rnorm(n), z = rnorm(length(sizes))[school], t = 1 * (school %% 3 == 0),
    f = factor(sample(4, n, TRUE))
  )
}
fit_schools <- function(data, covariates = NULL, ...) {
  fitMIRT(
    data, items = 1:6, itemType = "rasch", traitCovariates = covariates, cluster = "school",
    seed = 1, ...
  )
}
clustered <- function(school) {
  rows <- seq_along(school)
  list(
    weights = rep(1, length(rows)), rows = rows,
    survey = new_survey(list(cluster = school), rows, length(rows))
  )
}

test_that("a joint test of the means of normal clusters is Hotelling's", {
  withr::local_seed(1)
  means <- matrix(rnorm(12 * 6, 0.3), 12)
  expect_equal(
    wald_test(colMeans(means), cov(means) / 12, 11)$p.value,
    anova(lm(means ~ 1), test = "Hotelling-Lawley")$`Pr(>F)`[1]
  )
})

test_that("equal clusters keep the design's df, and a few treated ones give Welch's", {
  school <- rep(1:12, each = 2000)
  noise <- rep_len(c(-1, 1), length(school))
  expect_within(contrast_df(cbind(noise), clustered(school))(diag(1)), 11, 0.1)
  treated <- school <= 3
  df <- contrast_df(cbind(treated, !treated) * noise, clustered(school))(t(c(1 / 3, -1 / 9)))
  # The two means have variances 1/3 and 1/9, of which their sandwiches keep 2/3 and 8/9.
  kept <- c(1 / 3 * 2 / 3, 1 / 9 * 8 / 9)
  welch <- sum(kept)^2 / sum(kept^2 / c(2, 8))
  expect_within(qt(0.975, df), qt(0.975, welch) / sqrt(12 / 11 * sum(kept) / (4 / 9)), 0.005)
})

test_that("a frequency table has the df of its persons", {
  data <- withr::with_seed(1, few_schools(c(5, 10, 20, 40, 15, 30, 60, 10)))[1:7]
  table <- aggregate(cbind(n = rep(1, nrow(data))), data, sum)
  counted <- fit_schools(table, weights = "n", weightType = "frequency")
  expect_equal(term_df(counted), term_df(fit_schools(data)), tolerance = 1e-3)
})

test_that("a covariate of schools has fewer df than one of pupils, and the tests use them", {
  data <- withr::with_seed(1, few_schools(rep(30, 10)))
  fit <- fit_schools(data, ~ x + t + f)
  df <- term_df(fit, c("delta[F1,x]", "delta[F1,t]"))
  expect_gt(df[1], 7)
  expect_lt(df[2], 4)
  row <- tidy(fit)[tidy(fit)$term == "delta[F1,t]", ]
  expect_equal(row$conf.high - row$estimate, qt(0.975, df[2]) * row$std.error)
  test <- anova(fit_schools(data, ~ x + t), fit)[2, ]
  expect_equal(test$p.value, with(test, pf(statistic / df, df, df.residual, lower.tail = FALSE)))
})

test_that("Bayesian intervals widen with few clusters as t intervals do", {
  data <- withr::with_seed(2, few_schools(rep(50, 6)))
  width <- function(...) {
    fit <- fitSaltus(data, rep(1:2, 3), items = 1:6, classes = 1, cluster = "school", seed = 1, ...)
    with(tidy(fit), conf.high - conf.low)
  }
  expect_within(mean(width(chains = 2) / width(method = "ml")), 1, 0.12)
})

test_that("the bootstrap follows a finite-population correction and calibration", {
  skip_if_not_installed("survey")
  data <- withr::with_seed(1, few_schools(rep(15, 40)))
  data$first <- data$X1
  designs <- list(
    survey::svydesign(~school, fpc = ~n, data = cbind(data, n = 60)),
    survey::postStratify(
      survey::svydesign(~school, weights = ~w, data = cbind(data, w = 1)), ~first,
      data.frame(first = 0:1, Freq = c(400, 200))
    )
  )
  for (design in designs) {
    fit <- fitMIRT(design, items = 1:6, itemType = "rasch", seed = 1)
    resampled <- tidy(bootstrapFit(fit, 200, seed = 1))
    expect_within(resampled$std.error / tidy(fit)$std.error, 1, 0.16)
  }
})

test_that("tests hold their level with 10 to 30 schools of unequal size", {
  skip_unless_slow()
  withr::local_seed(1)
  for (schools in c(10, 30)) {
    rejected <- replicate(1000, {
      data <- few_schools(pmax(3, round(rgamma(schools, 2, 2) * 300 / schools)))
      fit <- fit_schools(data, ~ x + z + t + f)
      slopes <- tidy(fit)[startsWith(names(coef(fit)), "delta"), ]
      ratio <- function(kept) anova(fit_schools(data, kept), fit)$p.value[2] < 0.05
      missed <- slopes$conf.low * slopes$conf.high > 0
      c(missed[1:3], ratio(~ x + f), ratio(~ x + z + t), ratio(~x))
    }) |> suppressWarnings(classes = "saltus_warning")
    expect_within(rowMeans(rejected), 0.05, 0.025)
  }
})
