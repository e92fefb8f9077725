# Three kinds of person for a model of two classes. Item groups 2 and 3 can change places without
# changing the data, so the two ways to merge a pair of kinds have the same mass.
mirrored <- local({
  groups <- rep(1:3, each = 6)
  half <- withr::with_seed(1, {
    levels <- rbind(c(1, 2, 2), c(1, 2, -2))[rep(1:2, c(60, 70)), groups]
    matrix(rbinom(length(levels), 1, plogis(levels + rnorm(130, 0, 0.4))), 130)
  })
  list(answers = rbind(half, half[, c(1:6, 13:18, 7:12)]), groups = groups)
})
fit_mirrored <- function(seed, ...) {
  suppressWarnings(fitSaltus(mirrored$answers, mirrored$groups, classes = 2, seed = seed, ...))
}

test_that("modes of equal mass get equal shares, and are shown", {
  for (seed in 1:2) {
    fit <- fit_mirrored(seed)
    expect_within(fit$modeShares, c(0.5, 0.5), 0.04)
    expect_true(fit$converged)
  }
  shares <- lapply(checkStages(fit)$modes, `[[`, "estimate")
  expect_within(sort(shares[[1]][, 2]), sort(shares[[2]][, 3]), 0.05)
  expect_gte(glance(fit)$modes, 2)
  expect_false(glance(checkStages(fit))$stages)
  expect_match(printed(fit), "heaviest modes.*several modes")
  expect_warning(update(fit, seed = 1, draws = 1000), "pickMode", class = "saltus_warning")
  expect_plot(plot(fit, type = "modes"))

  picked <- pickMode(fit, 2)
  expect_gt(max(abs(diff(t(checkStages(picked)$estimate[, 2:3])))), 0.5)
  expect_within(coef(picked), colMeans(term_draws(fit)[fit$modeOf == 2, ]), 0.01)
  expect_match(printed(picked), "2 alone, which holds")
  expect_no_match(printed(picked), "several modes")
  expect_equal(rowSums(predict(picked)), rep(1, 260))
  expect_refusal(pickMode(fit, 99), "mode")
  expect_refusal(pickMode(shared_saltus_fits$ml), "maximum likelihood")
})

test_that("several modes give one result on any number of threads", {
  short <- function(threads) fit_mirrored(1, draws = 100, threads = threads)$draws
  expect_identical(short(1), short(2))
})

test_that("a posterior with one mode is not said to have several", {
  fit <- shared_saltus_fits$bayes
  expect_equal(c(glance(fit)$modes, fit$modeShares), c(1, 1))
  expect_no_match(printed(fit), "\\bmodes?\\b")
})

test_that("on the balance scale, seeds agree by either method", {
  skip_on_cran()
  for (seed in 1:3) {
    fit <- balance(method = "ml", seed = seed)
    expect_within(fit$logLik, -4475.82, 0.05)
    expect_false(is.unsorted(-rowSums(checkStages(fit)$estimate[, -1])))
    expect_match(printed(fit), "do not follow the order")
  }
  fits <- lapply(1:2, function(seed) balance(seed = seed))
  expect_true(fits[[1]]$converged && fits[[2]]$converged)
  expect_within(coef(fits[[1]]), coef(fits[[2]]), 0.15 * tidy(fits[[1]])$std.error)
  expect_within(fits[[1]]$modeShares[1], fits[[2]]$modeShares[1], 0.05)
})

test_that("classes that tie in rank keep their labels", {
  # The classes differ on the first item group alone, which their rank does not count.
  groups <- rep(1:2, 6)
  tied <- simulateSaltus(1000, data.frame(dimension = "trait", group = groups),
    tau = 3, mu = -3, sd = 0.6, beta = c(-1.5, 0)[groups], seed = 1
  )
  # Each class is strong on another dimension, and they are alike in all else.
  items <- data.frame(dimension = rep(c("a", "b"), each = 8), group = 1:2)
  crossed <- simulateSaltus(1000, items,
    tau = 0, mu = c(-3, 3), sd = 0.6, cor = 0, beta = rep(c(-1.5, 1.5), each = 8), seed = 1
  )
  for (case in list(list(tied, data.frame(dimension = 1, group = groups)), list(crossed, items))) {
    fit <- suppressWarnings(fitSaltusMD(case[[1]], case[[2]], rivals = FALSE, seed = 1))
    ml <- tidy(quick_saltus(case[[1]], case[[2]], rivals = FALSE))
    means <- startsWith(ml$term, "mu")
    expect_within(abs(coef(fit)[means]), abs(ml$estimate[means]), ml$std.error[means])
    expect_within(tidy(fit)$std.error[means] / ml$std.error[means], 1, 0.25)
    expect_equal(fit$modeShares, 1)
    expect_true(fit$converged)
  }
})

test_that("draws whose labels are swapped have not converged", {
  fit <- shared_saltus_fits$ml
  terms <- coef(fit)
  other <- terms
  other[c("tau[2,2]", "mu[2]")] <- -terms[c("tau[2,2]", "mu[2]")]
  other[c("sd[1]", "sd[2]", "pi[1]", "pi[2]")] <- terms[c("sd[2]", "sd[1]", "pi[2]", "pi[1]")]
  beta <- startsWith(names(terms), "beta")
  other[beta] <- terms[beta] - terms[["mu[2]"]] - terms[["tau[2,2]"]] * (drvItems$group == 2)
  fit <- fitSaltus(drvSim, drvItems$group, rivals = FALSE, seed = 1)
  expect_equal(fit$swapped, 0)
  fit$draws[1:160, 1, ] <- rep(other, each = 160)
  fit <- check_labels(fit, fit$model, fitted_persons(fit), algebra_run())
  expect_within(fit$swapped, 0.04, 0.005)
  expect_false(fit$converged)
  expect_match(printed(fit), "not converged:\\s+classes\\s+have\\s+changed\\s+places")
})

test_that("on FIMS the Bayesian interval of tau is that of maximum likelihood", {
  fims <- read_reference("structures", "fims_australia.csv")
  hard <- unname(1 + (colMeans(fims) < median(colMeans(fims))))
  limits <- sapply(c("bayes", "ml"), function(method) {
    unlist(tidy(fitSaltus(fims, hard, method = method, rivals = FALSE, seed = 1))[1, 4:5])
  })
  expect_within(limits[, 1], limits[, 2], 0.03)
})

test_that("under a survey design each mode is stretched by itself", {
  weights <- withr::with_seed(1, runif(484, 0.5, 2))
  plain <- balance(draws = 200, seed = 1)
  weighted <- balance(draws = 200, weights = weights, seed = 1)
  ratios <- tidy(weighted)$std.error / tidy(plain)$std.error
  expect_within(median(ratios), sqrt(mean(weights^2)) / mean(weights), 0.15)
  expect_lt(max(ratios), 3)
  expect_true(all(is.finite(predict(weighted))))
})

test_that("on the TDRI, seeds agree by either method", {
  skip_unless_slow()
  fit <- function(...) suppressWarnings(fitSaltus(tdri, rep(1:7, each = 8), ...))
  for (seed in 1:2) expect_within(fit(method = "ml", seed = seed)$logLik, -15950.85, 0.5)
  fits <- lapply(1:2, function(seed) fit(seed = seed))
  expect_within(coef(fits[[1]]), coef(fits[[2]]), 0.25 * tidy(fits[[1]])$std.error)
})
