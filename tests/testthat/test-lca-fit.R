test_that("log-likelihoods match poLCA 1.6", {
  expected <- data.frame(
    data = rep(c("carcinoma", "values", "cheating"), c(4, 1, 1)), classes = c(1:4, 2, 2),
    logLik = c(-524.46482, -317.25684, -293.70498, -289.28585, -504.46767, -440.02711),
    npar = c(7, 15, 23, 31, 9, 9)
  )
  for (case in split(expected, seq_len(nrow(expected)))) {
    data <- lca_polca_data(case$data)
    fit <- fitLCA(data[names(data) != "GPA"], case$classes, bayesConstant = 0, seed = 1)
    expect_within(fit$logLik, case$logLik, 1e-5)
    expect_equal(fit$npar, case$npar)
    expect_false(is.unsorted(-fit$sizes))
  }
})

test_that("one-step fits match poLCA 1.6", {
  expect_warning(fit <- lca_cheating_fit(covariates = ~GPA, bayesConstant = 0), "4 rows")
  expect_equal(nobs(fit), 315)
  expect_within(fit$logLik, -429.63838, 1e-5)
  expect_within(coef(fit)[c("gamma[2,(Intercept)]", "gamma[2,GPA]")], c(0.11342, -0.84248), 1e-4)
  expect_equal(which(is.na(predict(fit, type = "class"))), 1:4)
  expect_warning(
    other <- lca_cheating_fit(covariates = "GPA", bayesConstant = 0, reference = 2), "4 rows"
  )
  expect_within(coef(other)[["gamma[1,GPA]"]], 0.84248, 1e-4)

  election <- na.omit(lca_polca_data("election")[c(1:12, 17)])
  fit <- fitLCA(election, 3, covariates = ~PARTY, starts = 8, bayesConstant = 0, seed = 1)
  expect_within(fit$logLik, -16222.32335, 1e-5)
})

test_that("an ordinal fit matches Latent GOLD 6.1", {
  data <- read_reference("lca", "sim_lg_ordinal.csv")
  fit <- fitLCA(data, 2, type = "ordinal", bayesConstant = 0, seed = 1)
  measures <- glance(fit)[c("logLik", "npar", "BIC", "entropyR2", "classificationError")]
  expect_within(unlist(measures), c(-2649.6377, 13, 5384.4394, 0.4568, 0.1665), 1e-4)
  slopes <- subset(tidy(fit, scale = "logit"), startsWith(term, "beta"))
  expect_within(abs(slopes$estimate), c(1.7024, 1.0296, 0.7776), 1e-4)
  expect_within(slopes$std.error, c(0.3994, 0.1980, 0.1513), 1e-4)
  expect_within(unlist(glance(checkFit(fit, 0))[c("L2", "df")]), c(53.4337, 46), 1e-4)
})

test_that("the two entropies differ as Latent GOLD's and Mplus 9's do", {
  measures <- glance(lca_cheating_fit(bayesConstant = 0))
  expect_within(c(measures$entropyR2, measures$relativeEntropy), c(0.586, 0.737), 5e-4)
  expect_equal(measures$AIC3 - measures$AIC, 9)
  expect_equal(measures$CAIC - measures$BIC, 9)
  expect_equal(measures$BIC - measures$SABIC, 9 * log(319 * 24 / 321))
})

test_that("one seed gives one fit on one thread or two, and leaves R's stream alone", {
  withr::local_seed(1)
  before <- .Random.seed
  fits <- lapply(1:2, function(n) fitLCA(lca_mixed_data(), 3, 1:5, seed = 5, threads = n))
  expect_identical(fits[[1]], fits[[2]])
  expect_identical(.Random.seed, before)
  expect_identical(unserialize(serialize(fits[[1]], NULL)), fits[[1]])
})

test_that("starts are added while one alone is best", {
  fit <- fitLCA(earthSim, 3, 1:9, starts = 1, seed = 1)
  expect_equal(fit$starts[c("tried", "best")], list(tried = 2, best = 2))
  expect_warning(
    fitLCA(earthSim, 8, 1:9, type = "nominal", starts = 2, maxStarts = 4, se = FALSE, seed = 1),
    "only one of 4",
    class = "saltus_warning_convergence"
  )
})

test_that("item types mix, by column class or by name", {
  data <- lca_mixed_data()[1:5]
  expect_equal(fitLCA(data, 2, seed = 1)$npar, 1 + 4 + 2 + 3 * 5)
  named <- fitLCA(data, 2, type = c(item4 = "nominal"), seed = 1)
  expect_equal(named$model$items$type == "ordinal", c(FALSE, FALSE, TRUE, FALSE, TRUE))
  expect_refusal(fitLCA(data, 2, type = c(item9 = "nominal")), "items' names")
  words <- data.frame(lapply(earthSim[1:3], function(x) letters[x]))
  expect_refusal(fitLCA(words, 2, type = "ordinal"), "unclear which is highest")
})

test_that("a frequency table and its rows give the same output", {
  rows <- lca_polca_data("cheating")
  rows$GPA[1:4] <- 1
  table <- aggregate(list(n = rep(1, 319)), rows, sum)
  long <- fitLCA(rows, 2, 1:4, seed = 1)
  short <- fitLCA(table, 2, 1:4, weights = "n", seed = 1)
  expect_equal(tidy(short), tidy(long), tolerance = 1e-5)
  expect_equal(glance(short), glance(long), tolerance = 1e-6)
  expect_equal(checkFit(short, 0), checkFit(long, 0), tolerance = 1e-5)
  expect_equal(
    tidy(compareThreeStep(short, ~GPA, table, seed = 1)),
    tidy(compareThreeStep(long, ~GPA, rows, seed = 1)),
    tolerance = 1e-5
  )
  expect_equal(
    tidy(fitDistal(short, ~GPA, table)), tidy(fitDistal(long, ~GPA, rows)),
    tolerance = 1e-5
  )
})

test_that("codings, names and orders do not change the fit", {
  data <- lca_polca_data("cheating")[1:4]
  fit <- fitLCA(data, 2, seed = 1)
  words <- data.frame(lapply(data, function(x) c("No ", "yes")[x]))[319:1, 4:1]
  names(words) <- c("a b", "{c}", "d[1]", "\u00e9")
  other <- fitLCA(words, 2, seed = 2)
  expect_within(other$logLik, fit$logLik, 1e-5)
  expect_within(coef(other)[["p[a b,yes,2]"]], coef(fit)[["p[COPYEXAM,2,2]"]], 1e-5)
  gapped <- data.frame(lapply(earthSim[1:4], function(x) c(1, 1, 2, 4, 4)[x]))
  expect_equal(colnames(fitLCA(gapped, 2, seed = 1)$probabilities$item1), c("1", "2", "4"))
})

test_that("one complete row among partial ones is enough", {
  data <- earthSim[1:9]
  for (i in 2:502) data[i, i %% 9 + 1] <- NA
  data[7, ] <- NA
  fit <- expect_silent(lca_earth_fit(data))
  expect_equal(nobs(fit), 501)
  expect_equal(which(is.na(predict(fit)[, 1])), 7)
  expect_within(fit$sizes, c(0.51, 0.31, 0.18), 0.03)
})

test_that("2,500 items do not underflow", {
  withr::local_seed(1)
  class <- rep(1:2, c(60, 40))
  data <- matrix(rbinom(2.5e5, 1, c(0.4, 0.6)[class]), 100)
  fit <- expect_silent(fitLCA(data, 2, starts = 4))
  expect_equal(predict(fit, type = "class"), class)
  problem <- lca_problem_of(fit)
  slow <- lca_slow_model(problem, em_theta(problem, fit$x))
  expect_within(fit$logLik, sum(slow$log_likelihood), 1e-6)
  expect_true(all(is.finite(tidy(fitThreeStep(fit, ~x, data.frame(x = rnorm(100))))$std.error)))
})

test_that("the units of a covariate do not change its z value", {
  z <- vapply(c(1, 1e6, 1e-6), function(unit) {
    data <- transform(earthSim, age = age * unit)
    slopes <- subset(tidy(lca_earth_fit(data, covariates = ~age)), startsWith(term, "gamma"))
    slopes$estimate / slopes$std.error
  }, numeric(4))
  expect_within(z[, 2:3], z[, c(1, 1)], 1e-5)
})

test_that("a model that is not identified says so, with or without a prior", {
  values <- lca_polca_data("values")
  for (constant in 0:1) {
    for (items in list(1:3, 1:4)) {
      expect_warning(
        fit <- fitLCA(values, 3, items, bayesConstant = constant, starts = 5, seed = 1),
        "not identified",
        class = "saltus_warning_identification"
      )
      expect_false(glance(fit)$identified)
      expect_true(all(is.na(tidy(fit)$std.error)))
    }
  }
  expect_refusal(fitThreeStep(fit, ~A, values), "not identified")
  expect_true(fitLCA(values, 2, 1:3, seed = 1)$identified)
  expect_true(fitLCA(earthSim, 2, 1:2, seed = 1)$identified)
  # Nobody answers more than one item.
  values[col(values) != row(values) %% 4 + 1] <- NA
  expect_warning(fitLCA(values, 2, starts = 2, seed = 1), "determine only 4")
})

test_that("a probability on the boundary has no standard error of zero", {
  carcinoma <- lca_polca_data("carcinoma")
  table <- tidy(fitLCA(carcinoma, 3, bayesConstant = 0, seed = 1))
  boundary <- pmin(table$estimate, 1 - table$estimate) < 1e-6
  expect_equal(sum(boundary), 20)
  expect_equal(is.na(table$std.error), boundary)
  expect_gt(min(tidy(fitLCA(carcinoma, 3, seed = 1))$std.error), 0.001)
})

test_that("bad arguments are refused by name", {
  expect_refusal(fitLCA(earthSim[1:9]), "`classes`")
  expect_refusal(fitLCA(earthSim[1:9], 31), "`classes`", "30")
  expect_refusal(fitLCA(earthSim[1:9], 2, nstarts = 3), "nstarts")
  expect_refusal(fitLCA(earthSim[1:9], 2, bayesConstant = -1), "bayesConstant")
  expect_refusal(fitLCA(earthSim[1:9], 2, reference = 3), "reference")
  expect_refusal(fitLCA(earthSim, 2), "age", "items =")
  expect_refusal(lca_earth_fit(covariates = ~height), "height")
  expect_refusal(lca_earth_fit(covariates = ~item1), "both an item and a covariate")
  expect_refusal(lca_earth_fit(covariates = ~ age + I(2 * age)), "collinear")
})

test_that("small odd data end in a finite fit or a saltus error", {
  skip_on_cran()
  attempt <- function(code) {
    fit <- result_or_cause(code, c(
      "has one class", "already has covariates", "not identified", "no finite maximum", "is empty",
      "poorly separated"
    ))
    if (!is.null(fit)) {
      expect_true(all(is.finite(coef(fit))))
      expect_no_warning(capture.output(print(summary(fit))))
    }
    fit
  }
  fitted <- 0
  for (i in 1:40) {
    withr::local_seed(i)
    n <- sample(c(2, 5, 12, 40), 1)
    items <- sample(2:6, 1)
    answers <- sample(c(seq_len(sample(2:4, 1)), if (i %% 2 == 0) NA), n * items, replace = TRUE)
    data <- data.frame(matrix(answers, n), x = round(rnorm(n)), g = sample(letters[1:3], n, TRUE))
    fit <- attempt(fitLCA(data, sample(4, 1), seq_len(items), sample(c("nominal", "ordinal"), 1),
      covariates = if (i %% 5 == 0) ~x, weights = if (i %% 3 == 0) rexp(n), starts = 3,
      bayesConstant = sample(0:1, 1)
    ))
    if (is.null(fit)) next
    fitted <- fitted + 1
    expect_true(is.finite(checkFit(fit, 0)$L2))
    assignment <- sample(c("modal", "proportional"), 1)
    for (correction in c("none", "ML", "BCH")) {
      attempt(fitThreeStep(fit, sample(c("x", "g"), 1), data, assignment, correction))
      attempt(fitDistal(fit, sample(c("x", "g"), 1), data, assignment, correction))
    }
  }
  expect_gte(fitted, 33)
})
