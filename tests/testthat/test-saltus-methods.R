test_that("the methods of a Bayesian fit agree with its draws", {
  fit <- shared_saltus_fits$bayes
  draws <- fit$draws[, , "mu[2,NN]"]
  expect_equal(coef(fit)[["mu[2,NN]"]], mean(draws))
  expect_equal(vcov(fit)["mu[2,NN]", "mu[2,NN]"], var(c(draws)))
  expect_equal(c(confint(fit, "mu[2,NN]", 0.8)), unname(quantile(draws, c(0.1, 0.9))))
  expect_named(tidy(fit), c(
    "term", "estimate", "std.error", "conf.low", "conf.high", "rhat", "ess_bulk", "ess_tail"
  ))
  expect_equal(glance(fit)$nobs, 418)
  expect_refusal(confint(fit, "mu"), "`parm`")
  skip_if_not_installed("posterior")
  expect_refusal(posterior::as_draws(shared_saltus_fits$ml), "maximum likelihood")
})

test_that("printouts say which class is which stage", {
  expect_output(print(shared_saltus_fits$bayes), "2 lower stage.*chains converged")
  expect_output(print(summary(shared_saltus_fits$bayes)), "with random item error.*sd_item")
  expect_snapshot(print(shared_saltus_fits$ml))
  expect_snapshot(saltusPrior("conjugate", tauVariance = 25))
})

test_that("new persons are scored by name", {
  fit <- shared_saltus_fits$bayes
  probability <- predict(fit)
  scores <- predict(fit, type = "score", se = TRUE)
  expect_equal(rowSums(probability), rep(1, 418))
  expect_equal(predict(fit, type = "class"), max.col(probability))
  expect_equal(predict(fit, drvSim[9, 24:1]), probability[9, , drop = FALSE], tolerance = 1e-4)
  expect_equal(colnames(scores$score), c("NE", "NN"))
  partial <- replace(drvSim[9, ], 1:12, NA)
  expect_true(all(predict(fit, partial, "score", se = TRUE)$se > scores$se[9, ]))
  expect_true(all(is.na(predict(fit, replace(partial, 13:24, NA), "score"))))
  expect_refusal(predict(fit, replace(partial, 1, 2)), "CO_NE_MP", "never saw")
})

test_that("trait scores and their errors are calibrated on new persons", {
  fit <- shared_saltus_fits$bayes
  data <- simulate(fit, n = 5000, seed = 1)
  scores <- predict(fit, data, "score", se = TRUE)
  z <- (attr(data, "traits") - scores$score) / scores$se
  expect_within(c(mean(z), sd(z)), c(0, 1), 0.06)
})

test_that("simulated data keep the user's coding and missing answers", {
  data <- as.data.frame(lapply(drvSim, factor, labels = c("wrong", "right")))
  data[3, 5] <- NA
  fit <- quick_saltus(data)
  simulated <- simulate(fit, 2, seed = 1)
  expect_identical(lapply(simulated[[2]], levels), lapply(data, levels))
  expect_equal(which(is.na(simulated[[1]])), which(is.na(data)))
  expect_identical(simulate(fit, seed = 1), simulated[[1]])
})

test_that("simulateSaltus() draws what its parameters say", {
  data <- simulateSaltus(20000, drvItems, cor = c("cor[2,NE,NN]" = -0.3), seed = 1)
  second <- attr(data, "traits")[attr(data, "classes") == 2, ]
  expect_within(
    c(nrow(second) / 20000, colMeans(second), apply(second, 2, sd), cor(second)[2]),
    c(0.49, 1.56, 1.51, 0.59, 0.53, -0.3), 0.03
  )
  beta <- attr(data, "parameters")[["beta[CO_NE_NA]"]]
  lower <- data$CO_NE_NA[attr(data, "classes") == 2]
  expect_within(mean(lower), mean(plogis(second[, 1] - beta - 4.51)), 0.015)
  expect_refusal(simulateSaltus(10, drvItems, tau = 1:3), "`tau`", "tau[2,2,NN]")
  expect_refusal(simulateSaltus(10, drvItems, cor = 1.5), "`cor`")
  expect_refusal(simulateSaltus(10, drvItems, pi = 0.9), "`pi`")
})

test_that("every plot draws", {
  for (fit in as.list(shared_saltus_fits)) {
    for (type in c("scores", "difficulty", "tau")) expect_plot(plot(fit, type = type))
  }
  fit <- shared_saltus_fits$bayes
  expect_plot(plot(fit, type = "trace"))
  drawn <- plot(fit, type = "difficulty")$data
  cell <- drawn$type == "AC" & drawn$dimension == "NN" & as.integer(drawn$class) == 2
  expect_equal(drawn$difficulty[cell], coef(fit)[["b[inferenceAC]"]] - coef(fit)[["tau[2,2,NN]"]])
  expect_refusal(plot(fit, dimensions = "x"), "`dimensions`", "NE")
})

test_that("the printout shows the effects of an item design, and no such table without one", {
  expect_match(printed(shared_saltus_fits$bayes), "Design factors.*b\\[.*sd_item")
  expect_no_match(printed(shared_saltus_fits$ml), "Design factors")
})
