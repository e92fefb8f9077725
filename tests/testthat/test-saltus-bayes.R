test_that("posteriors on the real DRV data match the reference runs", {
  drv <- real_drv()
  conjugate <- saltusPrior("conjugate")
  fits <- list(
    conjugate = fitSaltusMD(drv$answers, drv$items, prior = conjugate, seed = 1),
    basic_conjugate = fitSaltus(drv$answers, drv$items$group, prior = conjugate, seed = 1),
    # The correlations have long tails here, so their SDs need more draws.
    weak = fitSaltusMD(drv$answers, drv$items, draws = 4000, seed = 1)
  )
  for (name in names(fits)) {
    reference <- read_reference("saltus", paste0("drv_posterior_", name, ".csv"))
    table <- tidy(fits[[name]])
    table <- table[match(reference$term, table$term), ]
    error <- sqrt(reference$mcse^2 + table$std.error^2 / table$ess_bulk)
    expect_within(table$estimate, reference$mean, pmax(0.02, 4 * error))
    expect_within(table$std.error / reference$sd, 1, 0.1)
  }
  overall <- glance(update(fits$weak, draws = 1000))
  expect_lt(overall$rhat, 1.01)
  expect_gt(overall$ess_bulk, 1000)
  expect_equal(overall$divergences, 0)
  expect_true("cor[2,A,B]" %in% checkPrior(fits$conjugate, seed = 1)$flagged)
})

test_that("a seed gives one result on any number of threads and leaves R's stream alone", {
  fit <- function(...) suppressWarnings(fitSaltusMD(drvSim, drvItems, draws = 20, warmup = 20, ...))
  withr::local_seed(1)
  before <- .Random.seed
  one <- fit(seed = 3, threads = 1)
  expect_identical(.Random.seed, before)
  expect_identical(fit(seed = 3, threads = 2)$draws, one$draws)
  withr::with_envvar(c(RCPP_PARALLEL_BACKEND = "tinythread"), {
    expect_identical(fit(seed = 3, threads = 2)$draws, one$draws)
  })
  expect_false(identical(fit(seed = 4)$draws, one$draws))
  expect_identical(withr::with_seed(2, fit()$draws), withr::with_seed(2, fit()$draws))
})

test_that("stored diagnostics are those of the posterior package", {
  skip_if_not_installed("posterior")
  fit <- shared_saltus_fits$bayes
  table <- posterior::summarise_draws(posterior::as_draws(fit), "rhat", "ess_bulk", "ess_tail")
  expect_identical(table$variable, names(coef(fit)))
  for (name in c("rhat", "ess_bulk", "ess_tail")) {
    expect_equal(tidy(fit)[[name]], as.numeric(table[[name]]), tolerance = 1e-4)
  }
  withr::local_seed(1)
  sticky <- round(replicate(3, stats::filter(rnorm(303), 0.8, "recursive")) + (1:303 > 202), 1)
  expected <- apply(sticky, 2, function(x) {
    x <- matrix(x, ncol = 3)
    c(posterior::rhat(x), posterior::ess_bulk(x), posterior::ess_tail(x))
  })
  expect_within(t(diagnose_draws(sticky, 3, new_run(1, 2, ""))) / expected, 1, 1e-8)
  skip_if_not_installed("coda")
  scores <- coda::geweke.diag(coda::as.mcmc.list(fit))[[1]]$z
  expect_named(scores, setdiff(names(coef(fit)), "pi[2]"))
  expect_within(sqrt(mean(scores^2)), 1, 0.5)
  expect_lt(coda::gelman.diag(coda::as.mcmc.list(fit))$mpsrf, 1.05)
})

test_that("short chains get a warning and a verdict that says why", {
  expect_warning(
    fit <- fitSaltusMD(drvSim, drvItems, draws = 20, seed = 1), "not converged",
    class = "saltus_warning"
  )
  expect_false(glance(fit)$converged)
  expect_output(print(fit), "smallest ESS")
})

test_that("every draw keeps the requested order of the classes", {
  fit <- fitSaltus(drvSim, drvItems$group, reference = "lowest", seed = 1)
  expect_gt(min(fit$draws[, , "tau[2,2]"]), 0)
  expect_within(coef(fit)[["tau[2,2]"]], -coef(shared_saltus_fits$ml)[["tau[2,2]"]], 0.15)
  expect_output(print(fit), "1 lower stage")
})

test_that("chains run on by themselves, unless the draws were set", {
  answers <- stageless(300, rep(1:2, 6), cor = 0.7, seed = 4)
  fit <- function(...) suppressWarnings(fitSaltus(answers, rep(1:2, 6), chains = 1, seed = 1, ...))
  held <- fit(draws = 1000)
  expect_equal(dim(held$draws)[1], 1000)
  expect_match(printed(held), "not converged: .*ESS")
  free <- fit()
  expect_gt(dim(free$draws)[1], 1000)
  expect_equal(grepl("not converged", printed(free)), !free$converged)
  expect_match(printed(free), paste("1 chain of", format(glance(free)$draws, big.mark = ",")))
})

test_that("running on stops at its limits", {
  result <- shared_saltus_fits$bayes
  plan <- function(draws, work = 1e9) {
    plan_round(
      list(draws = draws, acceptance = 0.87), result, c(0.87, 0.96),
      list(run_on = TRUE, draws = 1000), work
    )
  }
  expect_null(plan(1000))
  result$diagnostics$ess_tail[1] <- 300
  expect_equal(plan(1000)[c("draws", "keep")], list(draws = 2000, keep = TRUE))
  expect_null(plan(most_draws))
  expect_null(plan(1000, most_work))
  result$diagnostics$ess_tail[1] <- 5
  expect_null(plan(2000))
  result$diagnostics$ess_tail[1] <- 900
  result$sampler$divergences[1] <- 2
  expect_equal(plan(1000)[c("acceptance", "keep")], list(acceptance = 0.96, keep = FALSE))
})

# `draw_truth()` follows the prior but for the order of the classes. `measure()` gives the quantities
# to rank, from one vector of terms.
expect_calibrated <- function(case, draw_truth, measure = identity) {
  control <- saltus_control(1, 380, 150, 0.9, 4)
  ranks <- replicate(300, {
    repeat {
      truth <- draw_truth()
      shares <- matrix(expected_shares(case$model, truth), case$model$classes)
      if (!is.unsorted(-stage_ranks(case$model, shares))) break
    }
    persons <- draw_persons(case$model, saltus_blocks(case$model, truth), case$persons)
    run <- new_run(NULL, 1, "")
    mode <- find_saltus_mode(case$model, persons, control, run)
    draws <- saltus_bayes(case$model, persons, mode, control, run, retry = FALSE)$draws
    rowSums(apply(draws[seq(20, 380, by = 20), 1, ], 1, measure) < measure(truth))
  })
  p_values <- apply(ranks, 1, function(rank) chisq.test(tabulate(rank %/% 4 + 1, 5))$p.value)
  testthat::expect_gt(min(p_values), 0.01 / length(p_values))
  testthat::expect_gt(median(p_values), 0.15)
}

test_that("simulation-based calibration gives uniform ranks", {
  skip_unless_slow()
  withr::local_seed(1)
  prior <- function(...) {
    saltusPrior(tauVariance = 1, muVariance = 0.25, dirichlet = 8, sdDf = 30, sdScale = 0.8, ...)
  }
  shares <- function(classes) proportions(rgamma(classes, 8))
  random <- prior(tauMean = -3, bVariance = 1, itemSdDf = 30, itemSdScale = 0.7)
  expect_calibrated(saltus_case(n = 60, design = ~1, itemError = TRUE, prior = random), function() {
    b <- rnorm(1)
    item_sd <- abs(0.7 * rt(1, 30))
    c(
      rnorm(2, -3), rnorm(2, 0, 0.5), abs(0.8 * rt(4, 30)), runif(2, -1, 1), shares(2), b, item_sd,
      rnorm(12, b, item_sd)
    )
  })
  # Three close classes change ranks all the time while the draws keep their labels, so only what
  # does not depend on the labels can be compared with the ranked truth.
  free <- prior(betaVariance = 1, testletSdDf = 30, testletSdScale = 0.8)
  case <- saltus_case(1, 3, n = 100, groups = 2, testlet = c(1, 1, NA, NA), prior = free)
  unlabelled <- function(terms) {
    expected <- matrix(expected_shares(case$model, unname(terms)), 3)
    c(sort(terms[5:7]), terms[8], sort(terms[9:11]), apply(expected, 2, sort))
  }
  expect_calibrated(case, measure = unlabelled, function() {
    c(rnorm(2), rnorm(2, 0, 0.5), abs(0.8 * rt(4, 30)), shares(3), rnorm(12))
  })
})

test_that("overrelaxed normals are standard from the first, and independent between rows", {
  z <- withr::with_seed(1, overrelaxed_normals(c(5000, 3)))
  expect_within(cov(z), (-1 / 3)^abs(outer(1:3, 1:3, "-")), 0.05)
  expect_within(cor(z[-1, 1], z[-5000, 1]), 0, 0.05)
})
