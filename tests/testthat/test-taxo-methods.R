data <- taxo_example()
fit <- quick_taxo(data, "group")

test_that("tidy(), glance() and the shared methods agree", {
  expect_equal(tidy(fit)$procedure, c("mambac", "maxeig", "lmode"))
  expect_equal(tidy(fit)$ccfi, unname(coef(fit)))
  expect_equal(tidy(fit)$std.error, unname(sqrt(diag(vcov(fit)))))
  expect_equal(glance(fit)$std.error, sqrt(sum(vcov(fit))) / 3)
  expect_equal(unname(confint(fit, level = 0.5)[, 1]), tidy(fit, conf.level = 0.5)$conf.low)
  expect_equal(glance(fit)[c("verdict", "nobs")], data.frame(verdict = "categorical", nobs = 400))
  expect_refusal(logLik(fit), "likelihood")
})

test_that("a fit can be saved and updated", {
  own <- fitTaxometrics(data, "group", samples = 20, seed = 1)
  expect_identical(unserialize(serialize(own, NULL)), own)
  expect_equal(coef(update(own, procedures = "lmode")), coef(own)[3])
})

test_that("predictions recover the groups", {
  expect_gt(mean(predict(fit, type = "class") == data$group), 0.95)
  expect_equal(rowSums(predict(fit)), rep(1, 400))
  scores <- predict(fit, type = "score", se = TRUE)
  expect_equal(c(scores$score), slow_bartlett(data[1:4]))
  # The error of a Bartlett score, as a share of its SD.
  information <- sum(fit$loadings^2 / (1 - fit$loadings^2))
  expect_within(scores$se, sqrt(1 / (1 + information)), 0.005)
})

test_that("new data are matched by name and coded like the old", {
  expect_equal(predict(fit, data[7, 4:1]), predict(fit)[7, , drop = FALSE])
  expect_refusal(predict(fit, data[1:3]), "x4")
  ordinal <- taxo_example(categories = 4)
  ordinal$x1 <- ordered(letters[5 - ordinal$x1])
  coded <- quick_taxo(ordinal, "group", reverse = "x1")
  expect_equal(predict(coded, ordinal[9, ]), predict(coded)[9, , drop = FALSE])
  expect_refusal(predict(coded, transform(ordinal[9, ], x1 = "z")), "x1", "never saw")
  drawn <- simulate(coded, seed = 1)
  expect_equal(levels(drawn$x1), letters[1:4])
  expect_lt(cor(as.integer(drawn$x1), drawn$x2), -0.2)
})

test_that("printouts give the verdict and what it rests on", {
  expect_output(print(fit), "Verdict: +categorical \\(mean CCFI 0\\.[89]")
  expect_output(print(fit), "100 cases \\(25.0%\\), those in group 2")
  expect_output(print(summary(fit)), "RMSR.*Requirements")
  weak <- quick_taxo(taxo_example(d = 1), "group")
  expect_output(print(weak), "Outside the usual requirements: lowest validity")
  expect_snapshot(checkIndicators(taxo_example(d = 1.4, categories = 5, tune = FALSE), "group"))
})

test_that("every plot draws", {
  expect_plot(plot(fit))
  expect_refusal(plot(fit, type = "profile"), "profileCCFI")
  for (structure in c("categorical", "dimensional")) {
    profile <- quick_taxo(taxo_example(structure), rates = 1:9 / 10)
    expect_plot(plot(profile))
  }
  expect_plot(plot(profile, type = "curves"))
  curves <- taxometricCurves(data, "maxcov")
  expect_plot(plot(curves))
  expect_plot(plot(curves, type = "overlay"))
})
