test_that("the default fit recovers the values behind drvSim", {
  fit <- shared_saltus_fits$bayes
  expect_recovers(fit, drvSim, "^tau|^mu|^sd\\[|^pi|^beta")
  expect_true(fit$converged && fit$separated)
})

test_that("codings, row order, blank rows and frequency weights do not change the fit", {
  fit <- quick_saltus()
  words <- as.data.frame(lapply(drvSim, function(x) c("No ", "YES", "no", " yes")[x + c(1, 3)]))
  for (data in list(drvSim + 1, drvSim == 1, words, drvSim[418:1, ])) {
    expect_equal(coef(quick_saltus(data)), coef(fit))
  }
  expect_equal(coef(quick_saltus(drvSim[24:1]))[names(coef(fit))], coef(fit), tolerance = 1e-3)

  padded <- quick_saltus(rbind(NA, drvSim))
  expect_equal(nobs(padded), 418)
  expect_equal(predict(padded), rbind(NA, predict(fit)))

  counts <- rep(1:2, 209)
  weighted <- quick_saltus(cbind(drvSim, count = counts), weights = "count")
  expanded <- quick_saltus(drvSim[rep(1:418, counts), ])
  expect_equal(tidy(weighted), tidy(expanded))
  expect_equal(glance(weighted), glance(expanded))
})

test_that("columns that are not items are named", {
  expect_refusal(fitSaltusMD(cbind(id = 1:418, drvSim), drvItems), "id", "items =")
  expect_equal(coef(quick_saltus(cbind(id = 1:418, drvSim), items = 2:25)), coef(quick_saltus()))
  stray <- drvSim
  stray[7, 2] <- 2
  expect_refusal(fitSaltusMD(stray, drvItems), "CO_NE_NA", "\"2\"", "row 7")
  stray[, 2] <- 1
  expect_warning(fit <- quick_saltus(stray), "CO_NE_NA", class = "saltus_warning")
  expect_length(fit$model$steps, 23)
})

test_that("bad arguments are refused by name", {
  expect_refusal(fitSaltusMD(drvSim), "`Q`")
  expect_refusal(fitSaltusMD(drvSim, drvItems, draws = -1), "`draws`", "-1")
  expect_refusal(fitSaltusMD(drvSim, drvItems, method = "em"), "`method`", "\"ml\"")
  expect_refusal(fitSaltusMD(drvSim, drvItems, iter = 10), "`iter`")
  expect_refusal(fitSaltusMD(drvSim, drvItems, prior = list()), "`prior`", "saltusPrior")
  expect_refusal(fitSaltusMD(drvSim, drvItems, chains = 64, draws = 1e6), "memory")
  expect_refusal(fitSaltus(drvSim, 1:2), "`itemGroup`", "24 items")
  expect_refusal(saltusPrior(wishartDf = 3), "wishartDf", "sdScale")
  expect_refusal(saltusPrior(tauVariance = 0), "`tauVariance`", "above 0")
})

test_that("data without stages give a fit and a warning", {
  data <- simulateSaltus(400, drvItems, classes = 1, seed = 1)
  warnings <- capture_warnings(fit <- fitSaltus(data, drvItems$group, method = "ml", seed = 1))
  expect_match(warnings, "not separated", all = FALSE)
  skip_on_cran()
  warnings <- capture_warnings(fit <- fitSaltus(data, drvItems$group, draws = 200, seed = 1))
  expect_match(warnings, "not separated", all = FALSE)
  expect_true(all(is.finite(coef(fit))))
})

test_that("small odd data sets end in a finite fit or a saltus error", {
  withr::local_seed(1)
  fitted <- 0
  for (trial in 1:40) {
    size <- sample(c(4, 5, 8, 12), 1)
    n <- sample(c(2, 8, 15, 30), 1)
    data <- matrix(rbinom(n * size, sample(1:2, 1), runif(size, 0.1, 0.9)), n)
    data[runif(length(data)) < sample(c(0, 0.4), 1)] <- NA
    items <- data.frame(
      dimension = sort(rep_len(seq_len(sample(size %/% 3, 1)), size)), group = rep_len(1:2, size)
    )
    fit <- result_or_cause(fitSaltusMD(data, items,
      itemType = sample(c("pcm", "pcm", "2pl"), 1), method = sample(c("ml", "bayes"), 1),
      chains = 1, draws = 10, warmup = 20, starts = 2, maxStarts = 4
    ), c("where two are expected", "needs 1, 2 and so on", "alone on", "no item of group 1"))
    if (is.null(fit)) next
    fitted <- fitted + 1
    expect_true(all(is.finite(c(fit$coefficients, na.omit(predict(fit, type = "score"))))))
    expect_output(print(summary(fit)), "Saltus")
  }
  expect_gte(fitted, 26)
})
