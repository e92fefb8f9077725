test_that("new persons are matched by name and classified as the fit's own", {
  fit <- lca_earth_fit(covariates = ~ age + sex)
  expect_equal(predict(fit, earthSim[13:1]), predict(fit))
  expect_equal(predict(fit, earthSim[9, ]), predict(fit)[9, , drop = FALSE])
  expect_equal(predict(fit, transform(earthSim[1, ], age = NA_real_), "class"), NA_integer_)
  expect_refusal(predict(fit, transform(earthSim, item1 = 7)), "item1", "never saw")
})

test_that("tidy(), coef() and confint() agree, and intervals stay between 0 and 1", {
  expect_warning(fit <- lca_cheating_fit(covariates = ~GPA), "4 rows")
  table <- tidy(fit, conf.level = 0.9)
  expect_equal(table$term, names(coef(fit)))
  expect_equal(unname(confint(fit, level = 0.9)[, 1]), table$conf.low)
  expect_true(all(table$conf.low[1:18] > 0 & table$conf.high[1:18] < 1))
  row <- tidy(fit, conf.level = 0.9, intervals = "wald")[table$term == "p[FRAUD,2,1]", ]
  n <- row$estimate * (1 - row$estimate) / row$std.error^2
  wilson <- prop.test(n * row$estimate, n, conf.level = 0.9, correct = FALSE)$conf.int
  expect_within(c(row$conf.low, row$conf.high), c(wilson), 1e-10)
  expect_equal(fit$probabilities[[row$item]][row$class, row$category], row$estimate)
  expect_equal(tidy(fit, scale = "logit")[1:2, 1:3], table[19:20, 1:3], ignore_attr = TRUE)
})

test_that("a set of fits finds the three simulated classes", {
  fits <- fitLCA(earthSim, 1:4, 1:9, starts = 6, seed = 1)
  expect_equal(which.min(glance(fits)$BIC), 3)
  expect_identical(coef(update(fits[["3"]])), coef(fits[["3"]]))
  expect_equal(nrow(tidy(fits)), 46 * 10)
  expect_output(print(fits), " BIC at 3")
  expect_plot(plot(fits))
})

test_that("anova() tests nested models with equally many classes", {
  plain <- lca_earth_fit()
  by_age <- lca_earth_fit(covariates = ~age)
  expect_lt(anova(plain, by_age)$p.value[2], 1e-10)
  expect_equal(anova(plain, lca_earth_fit(type = "nominal"))$df[2], 54)
  expect_true(is.na(anova(lca_earth_fit(classes = 2), plain)$p.value[2]))
  expect_true(is.na(anova(by_age, lca_earth_fit(covariates = ~ sex + classroom))$p.value[2]))
})

test_that("printouts are stable", {
  cheating <- lca_polca_data("cheating")
  fit <- lca_cheating_fit()
  expect_snapshot({
    fit
    summary(fit)
    summary(fitThreeStep(fit, ~GPA, cheating))
    compareThreeStep(fit, ~GPA, cheating, seed = 1)
    fitDistal(fit, GPA ~ 1, cheating)
    checkFit(fit, reps = 0)
  })
})

test_that("every plot draws", {
  skip_on_cran()
  data <- lca_mixed_data()
  fit <- fitLCA(data, 2, 1:5, starts = 4, seed = 1)
  expect_plot(plot(fit))
  expect_plot(plot(fit, "profile"))
  expect_plot(plot(update(fit, covariates = ~ age + sex), "covariate"))
  expect_plot(plot(fitThreeStep(fit, ~ factor(round(age)) + sex, data)))
  expect_plot(plot(fitThreeStep(fit, ~ poly(age, 2) + sex, data), covariate = "sex"))
  expect_plot(plot(compareThreeStep(fit, ~ age + sex, data, seed = 1)))
  expect_plot(plot(fitDistal(fit, ~age, data)))
  expect_plot(plot(fitDistal(fit, ~sex, data)))
  expect_plot(plot(checkFit(fit, 5, seed = 1)))
  expect_refusal(plot(fit, "covariate"), "covariates")
})

test_that("the band of a class probability is its delta-method interval", {
  step <- fitThreeStep(lca_earth_fit(), ~age, earthSim)
  row <- subset(plot(step)$data, class == 2)[30, ]
  at <- function(logits) predict(replace(step, "logits", list(logits)), data.frame(age = row$at))[2]
  gradient <- numeric_gradient(at, step$logits)
  expect_equal(row$estimate, at(step$logits))
  expect_within(row$std.error, sqrt(sum(gradient * step$logitVcov %*% gradient)), 1e-8)
})
