test_that("the checks pass data drawn from the model", {
  check <- checkFit(shared_saltus_fits$bayes, reps = 60, seed = 1)
  expect_gt(glance(check)$p.value, 0.05)
  expect_within(median(tidy(check)$p.value), 0.5, 0.15)
  scores <- tidy(check, "scores")
  expect_equal(
    scores$observed[scores$dimension == "NN"],
    tabulate(rowSums(drvSim[drvItems$dimension == "NN"]) + 1, 13)
  )
  expect_output(print(check), "model reproduces")
  for (type in c("scores", "items", "pairs")) expect_plot(plot(check, type = type))
})

test_that("the pairwise check rejects local dependence and names the pair", {
  data <- drvSim
  data[1:250, c(9, 12)] <- data[1:250, c(1, 4)]
  check <- checkFit(quick_saltus(data), reps = 60, seed = 1)
  expect_lt(check$p.value, 0.05)
  worst <- check$pairs[order(-check$pairs$z)[1:2], ]
  expect_setequal(paste(worst$item1, worst$item2), c("CO_NE_MP AB_NE_MP", "CO_NE_MT AB_NE_MT"))
  expect_true(all(worst$flagged))
})

test_that("z-scores leave their own row out", {
  x <- matrix(c(1, 4, 2, 9, 3, 5, NA, 1, 2, 7), 5)
  expect_equal(scores_among_others(x)[4, ], (x[4, ] - colMeans(x[-4, ], na.rm = TRUE)) /
    apply(x[-4, ], 2, sd, na.rm = TRUE))
})

test_that("the checks reject a model that lacks the stages", {
  check <- checkFit(quick_saltus(classes = 1), reps = 40, seed = 1)
  expect_output(print(check), "does not reproduce")
})

test_that("cross-validation prefers the true number of stages", {
  skip_on_cran()
  skip_if_not_installed("loo")
  two <- fitSaltus(drvSim, drvItems$group, seed = 1)
  elpd <- function(fit) suppressWarnings(loo::loo(fit))$estimates["elpd_loo", "Estimate"]
  expect_gt(elpd(two), elpd(update(two, classes = 1)) + 100)
  expect_within(elpd(two), -AIC(shared_saltus_fits$ml) / 2, 2)
  doubled <- update(two, weights = rep(c(2, 0), 209), weightType = "frequency")
  expect_equal(elpd(doubled), tolerance = 1e-3, elpd(
    update(two, data = drvSim[rep(seq(1, 417, by = 2), 2), ])
  ))
})

test_that("a prior that drives a term is caught, and the default one is not accused", {
  skip_on_cran()
  tight <- fitSaltus(drvSim, drvItems$group, prior = saltusPrior(tauVariance = 0.2), seed = 1)
  check <- checkPrior(tight, seed = 1)
  expect_true("tau[2,2]" %in% check$flagged)
  expect_output(print(check), "The prior drives tau[2,2]", fixed = TRUE)
  expect_plot(plot(check))
  expect_length(checkPrior(shared_saltus_fits$bayes, seed = 1)$flagged, 0)
})
