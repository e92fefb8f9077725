test_that("mean CCFIs agree with RTaxometrics 3.2.1", {
  peer <- read_reference("taxometrics", "peer_ccfi_summary.csv")
  for (i in seq_len(nrow(peer))) {
    data <- read_reference("taxometrics", paste0(peer$data[i], ".csv"))
    fit <- fitTaxometrics(data, "group", samples = 400, seed = 1)
    expect_within(fit$ccfi, peer$CCFI.mean[i], 0.04)
  }
})

test_that("base rates come from the averaged curves", {
  peer <- read_reference("taxometrics", "peer_base_rates.csv")
  peer <- peer[peer$data == "sim_cat", ]
  data <- read_reference("taxometrics", "sim_cat.csv")
  rate <- function(...) quick_taxo(data, "group", ...)$baseRate
  expect_equal(
    c(rate(procedures = "mambac"), rate(procedures = "mambac", mambacInput = "sum")),
    peer$on_averaged_curve[peer$procedure == "MAMBAC"]
  )
  expect_within(
    rate(procedures = "maxslope", items = 1:2),
    peer$on_averaged_curve[peer$procedure == "MAXSLOPE"], 0.03
  )
})

test_that("each structure gets its verdict, from every procedure", {
  all <- names(taxo_procedures)
  taxa <- quick_taxo(taxo_example(n = 800), baseRate = 0.25, procedures = all)
  expect_equal(taxa$verdict, "categorical")
  expect_true(all(coef(taxa) > 0.6))
  expect_within(taxa$baseRate, 0.25, 0.04)
  dimension <- quick_taxo(taxo_example("dimensional", n = 800), baseRate = 0.25, procedures = all)
  expect_equal(dimension$verdict, "dimensional")
  expect_true(all(coef(dimension) < 0.5))
})

test_that("the verdict respects the ambiguous band and the simulation error", {
  verdicts <- vapply(c(0.44, 0.45, 0.5, 0.55, 0.56), taxo_verdict, "", 0.001, c(0.45, 0.55))
  expect_equal(verdicts, c("dimensional", rep("ambiguous", 3), "categorical"))
  expect_equal(taxo_verdict(0.58, 0.05, c(0.45, 0.55)), "ambiguous")
  expect_equal(quick_taxo(taxo_example(), "group", ambiguous = c(0, 1))$verdict, "ambiguous")
})

test_that("the CCFI follows from the returned curves", {
  fit <- quick_taxo(taxo_example(), "group")
  curve <- function(procedure, source) {
    fit$curves[fit$curves$procedure == procedure & fit$curves$source == source, ]
  }
  own <- curve("lmode", "data")
  scale <- diff(range(own$y)) / diff(range(own$x))
  for (source in c("categorical", "dimensional")) {
    residuals <- curve("mambac", "data")$y - curve("mambac", source)$y
    expect_equal(fit$rmsr["mambac", source], sqrt(mean(residuals^2)))
    other <- curve("lmode", source)
    distance <- function(shift) {
      squares <- outer(shift + scale * own$x, scale * other$x, "-")^2 + outer(own$y, other$y, "-")^2
      sqrt(mean(apply(squares, 1, min)))
    }
    expect_within(fit$rmsr["lmode", source], optimize(distance, c(-1, 1))$objective, 2e-5)
  }
  expect_equal(unname(coef(fit)), unname(fit$rmsr[, "dimensional"] / rowSums(fit$rmsr)))
  expect_equal(fit$ccfi, mean(coef(fit)))
})

test_that("standard errors match the spread over seeds", {
  skip_on_cran()
  data <- taxo_example(d = 1.5)
  runs <- vapply(1:80, function(seed) {
    fit <- fitTaxometrics(data, "group", seed = seed)
    c(coef(fit), fit$ccfi, fit$estimates$std.error, fit$std.error)
  }, numeric(8))
  expect_within(rowMeans(runs[5:8, ]) / apply(runs[1:4, ], 1, sd), 1, 0.25)
})

test_that("L-Mode estimates a base rate from true modes or not at all", {
  fit <- quick_taxo(taxo_example(n = 10000, tune = FALSE), "group", procedures = "lmode")
  expect_within(fit$baseRate, 0.25, 0.03)
  x <- seq(-5, 5, length.out = 512)
  rate <- function(y) taxo_base_rate("lmode", x, y, taxo_settings())
  expect_within(rate(0.8 * dnorm(x, -0.5, 0.3) + 0.2 * dnorm(x, 2, 0.3)), 0.2, 0.005)
  expect_identical(rate(dnorm(x, -0.2)), NA_real_)
  expect_identical(rate(dnorm(x, -0.2) + 0.002 * dnorm(x, 4, 0.2)), NA_real_)
})

test_that("MAXEIG's base rate inverts the covariance of a mixture", {
  shares <- c(0, 0, 0, 0.1, 0.2, 0.5, 0.7, 1)
  expect_equal(taxo_rate_from_covariances(3 * shares * (1 - shares)), mean(shares))
})

test_that("one seed gives one result on any threads, row order and column order", {
  data <- taxo_example(categories = 4)
  for (reps in list(NULL, 3)) {
    result <- function(x, ...) tidy(quick_taxo(x, "group", reps = reps, ...))
    expected <- result(data, threads = 1)
    expect_identical(result(data, threads = 2), expected)
    expect_equal(result(data[order(rowSums(data[1:4])), ]), expected)
    expect_equal(result(data[c(3, 5, 1, 4, 2)]), expected)
  }
  expect_false(identical(result(data, seed = 2), expected))
})

test_that("calls are silent, and a seed leaves R's stream alone", {
  withr::local_seed(1)
  before <- .Random.seed
  devices <- dev.list()
  expect_silent({
    data <- taxo_example()
    fit <- quick_taxo(data, "group")
    profileCCFI(data, samples = 10, rates = 1:9 / 10, seed = 1)
    taxometricCurves(data, "maxeig")
    checkIndicators(data, classifyCases(data, 0.3))
    simulate(fit, seed = 1)
  })
  expect_identical(.Random.seed, before)
  expect_identical(dev.list(), devices)
  unseeded <- function() withr::with_seed(5, quick_taxo(data, "group", seed = NULL)$ccfi)
  expect_identical(unseeded(), unseeded())
})

test_that("the settings of the paper's Appendix A run", {
  fit <- quick_taxo(earthSim,
    baseRate = 0.5, items = 1:9, procedures = c("mambac", "maxeig", "lmode", "maxslope"),
    mambacInput = "sum", cuts = 25, endCases = 25, maxeigInput = "sum", windows = 30, reps = 10,
    modeLeft = -0.001, modeRight = 0.001, samples = 10
  )
  own <- fit$curves$procedure[fit$curves$source == "data"]
  expect_equal(rle(own)$lengths, c(25, 30, 512, 501))
  expect_within(coef(fit), 0.5, 0.3)
})

test_that("the profile agrees with RTaxometrics 3.2.1", {
  peer <- read_reference("taxometrics", "peer_profile_sim_cat.csv")
  aggregate <- read_reference("taxometrics", "peer_profile_sim_cat_aggregate.csv")
  peak <- taxo_profile_peak(peer$p, peer$mean)
  expect_equal(peak$rate, aggregate$p.mean)
  expect_equal(sum(peak$weights * peer$mean), aggregate$CCFI.mean)
  fit <- profileCCFI(read_reference("taxometrics", "sim_cat.csv"), seed = 1)
  expect_within(fit$profile$ccfi[fit$profile$procedure == "mean"], peer$mean, 0.05)
  expect_within(c(fit$ccfi, fit$baseRate), c(aggregate$CCFI.mean, aggregate$p.mean), 0.02)
})

test_that("without a grouping, fitTaxometrics() runs the profile", {
  data <- taxo_example(n = 600, baseRate = 0.3)[1:4]
  fit <- quick_taxo(data, rates = 1:19 / 20)
  expect_s3_class(fit, c("taxo_profile", "taxo_fit"))
  expect_equal(tidy(fit), tidy(profileCCFI(data, samples = 20, rates = 1:19 / 20, seed = 1)))
  expect_equal(fit$verdict, "categorical")
  expect_within(fit$baseRate, 0.3, 0.05)
  expect_equal(quick_taxo(taxo_example("dimensional", n = 800))$verdict, "dimensional")
  expect_refusal(profileCCFI(data, rates = c(0.2, 0.5)), "rates")
})

test_that("a profile's standard error matches the spread over seeds", {
  skip_on_cran()
  data <- taxo_example()
  runs <- vapply(1:40, function(seed) {
    unlist(profileCCFI(data, samples = 40, rates = 1:9 / 10, seed = seed)[c("ccfi", "std.error")])
  }, numeric(2))
  expect_within(mean(runs[2, ]) / sd(runs[1, ]), 1, 0.35)
})

test_that("odd small data sets end in a finite fit or a saltus error", {
  skip_on_cran()
  withr::local_seed(1)
  fitted <- 0
  for (i in 1:80) {
    n <- sample(c(3, 100, 101, 130), 1, prob = c(1, 4, 4, 4))
    shared <- rnorm(n)
    data <- replicate(sample(2:6, 1), switch(sample(8, 1),
      shared, shared + rnorm(n), as.numeric(shared > 2), rep(1, n), exp(5 * shared),
      round(shared), replace(shared, sample(n, 2), NA), 1e9 + 1e-2 * rnorm(n)
    ))
    grouping <- switch(sample(3, 1),
      list(baseRate = runif(1)), list(group = runif(n) < 0.3), list(rates = 1:8 / 8.1)
    )
    settings <- list(
      procedures = sample(names(taxo_procedures), 2), reps = if (i %% 2 == 0) 2, samples = 10,
      mambacInput = sample(c("pairs", "sum"), 1), maxslopeInput = sample(c("pairs", "sum"), 1),
      maxeigInput = sample(c("triplets", "all", "sum"), 1)
    )
    fit <- result_or_cause(
      do.call(fitTaxometrics, c(list(data), grouping, settings)),
      c("complete case", "three indicators")
    )
    if (is.null(fit)) next
    fitted <- fitted + 1
    expect_true(all(is.finite(c(coef(fit), vcov(fit), fit$std.error, fit$curves$y))))
    expect_true(all(is.finite(predict(fit)[fit$responses$rows, ])))
    expect_output(print(summary(fit)), "Verdict")
  }
  expect_gte(fitted, 36)
})
