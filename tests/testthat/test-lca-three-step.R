test_that("all estimators and standard errors match an independent implementation", {
  expect_reference_table <- function(fit, formula, data, file) {
    expected <- read_reference("lca", file)
    expected$term[expected$term == "intercept"] <- "(Intercept)"
    # Where nothing is carried over from step 1, the default is the sandwich or the information.
    plain <- ifelse(expected$assignment == "one-step", expected$se_hessian, expected$se_robust)
    errors <- list(
      hessian = expected$se_hessian, sandwich = expected$se_robust,
      corrected = ifelse(is.na(expected$se_first_order), plain, expected$se_first_order)
    )
    for (se in names(errors)) {
      table <- tidy(compareThreeStep(fit, formula, data, "effect", se = se, seed = 1))
      row <- match(
        do.call(paste, expected[c("assignment", "method", "class", "term")]),
        do.call(paste, table[1:4])
      )
      expect_within(table$estimate[row], expected$estimate, 1e-6)
      expect_within(table$std.error[row], errors[[se]], 1e-6)
    }
  }
  cheating <- read_reference("lca", "cheating.csv")
  fit <- fitLCA(cheating, 2, 1:4, bayesConstant = 0, seed = 1)
  expect_reference_table(fit, ~GPA, cheating, "three_step_cheating.csv")
  election <- na.omit(read_reference("lca", "election.csv")[c(1:12, 14, 15, 17)])
  election$AGE10 <- election$AGE / 10
  fit <- fitLCA(election, 3, 1:12, "ordinal", starts = 6, bayesConstant = 0, seed = 1)
  expect_reference_table(fit, ~ PARTY + AGE10 + EDUC, election, "three_step_election_ordinal.csv")
})

test_that("modal ML matches Mplus 9's R3STEP to its printed digits", {
  fit <- lca_cheating_fit(bayesConstant = 0)
  cheating <- lca_polca_data("cheating")
  step <- fitThreeStep(fit, ~GPA, cheating, "modal", "ML", "reference", "sandwich")
  expect_equal(round(tidy(step)$estimate, 3), c(-0.241, -0.698))
  expect_equal(round(tidy(step)$std.error, 3), c(0.460, 0.255))
  expect_equal(round(diag(step$errors), 3), c(0.955, 0.818))
  expect_equal(nobs(step), 315)
})

test_that("modal ML matches Latent GOLD 6.1 on its own posteriors", {
  data <- read_reference("lca", "sim_lg_step3_covariate.csv")
  fit <- lca_foreign_fit(list(
    responses = as_responses(data.frame(a = data$y1 > 1, b = data$y2 > 1)), estimate = 0,
    vcov = matrix(0), posterior = function(parameters) as.matrix(data[c("post1", "post2")])
  ))
  step <- fitThreeStep(fit, ~x, data, "modal", "ML", se = "hessian", reference = 1)
  expect_within(step$logLik, -362.989, 5e-4)
  expect_within(abs(tidy(step)$estimate), c(0.4558, 1.1803), 1e-4)
  expect_within(tidy(step)$std.error, c(0.1269, 0.1639), 1e-4)
})

test_that("a fit of another family needs step_one() alone", {
  data <- lca_mixed_data()
  fit <- fitLCA(data, 3, 1:5, weights = "count", seed = 1)
  foreign <- lca_foreign_fit(step_one(fit))
  expect_equal(
    tidy(compareThreeStep(foreign, ~age, data)), tidy(compareThreeStep(fit, ~age, data))[-(1:6), ],
    tolerance = 1e-6, ignore_attr = TRUE
  )
  expect_equal(
    tidy(fitDistal(foreign, ~age, data)), tidy(fitDistal(fit, ~age, data)),
    tolerance = 1e-6
  )
})

test_that("the uncorrected modal fit is a logistic regression, with clusters or without", {
  fit <- lca_earth_fit(classes = 2)
  peer <- glm(predict(fit, type = "class") == 2 ~ age * sex, binomial, earthSim, epsilon = 1e-14)
  step <- fitThreeStep(fit, ~ age * sex, earthSim, "modal", "none", "reference", "hessian")
  expect_equal(tidy(step)$term, names(coef(peer)))
  expect_within(as.matrix(tidy(step)[3:6]), coef(summary(peer)), 1e-6)
  expect_within(anova(step)$statistic, coef(summary(peer))[-1, 3]^2, 1e-5)
  expect_within(tidy(step, type = "oddsRatios")$estimate, exp(coef(peer)[-1]), 1e-6)
  expect_within(predict(step)[, 2], fitted(peer), 1e-8)

  clustered <- update(step, se = "sandwich", cluster = "classroom")
  sums <- rowsum(model.matrix(peer) * residuals(peer, "response"), earthSim$classroom)
  expect_within(vcov(clustered), 15 / 14 * vcov(peer) %*% crossprod(sums) %*% vcov(peer), 1e-6)
  table <- tidy(clustered)
  expect_true(all(table$df > 4 & table$df <= 14))
  expect_equal(table$p.value, 2 * pt(-abs(table$statistic), table$df))
  expect_equal(anova(clustered)$p.value, table$p.value[-1])
  expect_equal(tidy(clustered, type = "oddsRatios")$p.value, table$p.value[-1])
  expect_equal(term_df(clustered), table$df)
})

test_that("codings, units and origins leave the tests as they are", {
  fit <- lca_earth_fit()
  data <- transform(earthSim, band = cut(age, 3))
  effect <- fitThreeStep(fit, ~ age + band, data, coding = "effect")
  expect_within(rowsum(tidy(effect)$estimate, tidy(effect)$term), 0, 1e-10)
  expect_equal(effect$tests$df, c(2, 4))
  other <- fitThreeStep(fit, ~ age + band, transform(data, age = 1e6 * (age + 2000)),
    reference = 3, contrasts = "sum"
  )
  expect_equal(unique(tidy(other)$class), 1:2)
  expect_equal(other$tests, effect$tests, tolerance = 1e-6)
  expect_equal(
    1e6 * coef(other)[["gamma[1,age]"]],
    coef(effect)[["gamma[1,age]"]] - coef(effect)[["gamma[3,age]"]],
    tolerance = 1e-6
  )
})

test_that("whatever is exponentiated is an odds ratio, and slopes say how they are coded", {
  fit <- relabelClasses(lca_earth_fit(classes = 2), names = c("many", "few"))
  step <- fitThreeStep(fit, ~sex, earthSim, "modal", "none")
  counts <- table(predict(fit, type = "class"), earthSim$sex)
  ratio <- counts[1, 1] * counts[2, 2] / (counts[1, 2] * counts[2, 1])
  reference <- update(step, coding = "reference")
  expect_equal(exp(tidy(reference)$estimate[2]), ratio, tolerance = 1e-6)
  for (own in list(step, reference)) {
    expect_equal(tidy(own, exponentiate = TRUE)$estimate[2], ratio, tolerance = 1e-6)
    expect_equal(exp(tidy(own, coef_rename = FALSE)$estimate[2]), ratio, tolerance = 1e-6)
  }
  expect_identical(c(tidy(step)$coding[1], tidy(reference)$coding[1]), c("effect", "reference"))
  expect_identical(unlist(tidy(reference)[2, c("className", "versusName")], use.names = FALSE),
                   c("few", "many"))
  expect_output(print(summary(reference)), "against class 1 many.*2 few +\\(Inter.*2 few +1 many")
  expect_identical(
    tidy(fitThreeStep(fit, ~ age + sex, earthSim, contrasts = "sum"), exponentiate = TRUE)$term,
    c("(Intercept)", "age", "sexfemale (effect-coded)")
  )
  three <- relabelClasses(lca_earth_fit(), names = c("a", "b", "c"))
  expect_output(print(fitDistal(three, ~age, earthSim)), "3 c +2 b")
  expect_output(print(compareThreeStep(three, ~age, earthSim, seed = 1)), "class 2 b")
})

test_that("ML and BCH agree in a saturated design, and follow the same rules for gaps", {
  data <- lca_mixed_data()
  data$sex[1:30] <- NA
  fit <- fitLCA(data, 3, 1:5, seed = 1)
  steps <- lapply(c("ML", "BCH", "none"), function(x) fitThreeStep(fit, ~sex, data, correction = x))
  expect_within(coef(steps[[1]]), coef(steps[[2]]), 1e-7)
  expect_equal(vapply(steps, nobs, 0), rep(472, 3))
  expect_equal(which(is.na(predict(steps[[1]], type = "class"))), 1:30)
})

test_that("a maximum at infinity is named", {
  data <- lca_polca_data("cheating")
  fit <- lca_cheating_fit()
  data$honest <- seq_len(319) %in% which(rowSums(data[1:4]) == 4 & !is.na(data$GPA))[1:20]
  for (assignment in c("modal", "proportional")) {
    expect_refusal(
      fitThreeStep(fit, ~ GPA + honest, data, assignment, "BCH"),
      "no finite maximum", "honestTRUE", "class 2", "\"ML\""
    )
    expect_warning(
      step <- fitThreeStep(fit, ~ GPA + honest, data, assignment), "honestTRUE",
      class = "saltus_warning_boundary"
    )
    expect_gt(tidy(step)$std.error[3], 1)
  }
  table <- tidy(suppressWarnings(compareThreeStep(fit, ~honest, data, seed = 1)))
  expect_equal(is.na(table$estimate), table$correction == "BCH")
})

test_that("rows that were reordered or dropped are never matched by position", {
  fit <- lca_earth_fit()
  step <- fitThreeStep(fit, ~age, earthSim)
  expect_equal(coef(fitThreeStep(fit, ~age, earthSim[502:1, ])), coef(step))
  expect_equal(coef(fitThreeStep(fit, ~age, earthSim["age"])), coef(step))
  expect_equal(
    coef(fitThreeStep(fit, ~age, earthSim[-(1:50), ])),
    coef(fitThreeStep(fit, ~age, transform(earthSim, age = replace(age, 1:50, NA))))
  )
  expect_refusal(fitThreeStep(fit, ~age, earthSim[-1, 10:11]), "501 rows", "502")
  expect_refusal(fitThreeStep(fit, ~age, transform(earthSim, item1 = rev(item1))), "differ")
})

test_that("unsuitable fits and arguments are refused", {
  fit <- lca_earth_fit()
  expect_refusal(fitThreeStep(earthSim, ~age, earthSim), "`fit`")
  expect_refusal(fitThreeStep(lca_earth_fit(classes = 1), ~age, earthSim), "one class")
  expect_refusal(fitThreeStep(lca_earth_fit(covariates = ~age), ~age, earthSim), "covariates")
  expect_refusal(fitThreeStep(lca_earth_fit(se = FALSE), ~age, earthSim), "sandwich")
  expect_refusal(fitThreeStep(fit, ~age, earthSim, cluster = c(NA, 1:501)), "row 1")
  expect_refusal(fitThreeStep(fit, ~age, earthSim, se = "hessian", cluster = "sex"), "ignores")
  expect_refusal(fitThreeStep(fit, ~age, earthSim, correction = "BHC"), "correction")
})

test_that("corrected slopes are nearly unbiased and their intervals cover", {
  skip_unless_slow()
  runs <- lca_known_study(200, c("none", "ML", "BCH"), function(fit, data, correction) {
    order <- lca_known_order(fit)
    table <- tidy(fitThreeStep(fit, ~x, data, correction = correction, reference = order[1]))
    cbind(table[order(match(table$class, order)), ], truth = lca_known_slopes)
  })
  slopes <- runs[runs$term == "x", ]
  ratio <- tapply(slopes$estimate / slopes$truth, slopes[c("correction", "truth")], mean)
  expect_within(ratio[c("ML", "BCH"), ], 1, 0.07)
  expect_lt(max(ratio["none", ]), 0.75)
  covered <- with(runs, tapply(conf.low < truth & truth < conf.high, list(correction, truth), mean))
  expect_gte(min(covered[c("ML", "BCH"), ]), 0.91)
})
