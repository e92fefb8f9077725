# Simulated stages, of which the lower never solves the second item group.
never <- local({
  items <- data.frame(dimension = "trait", group = rep(1:2, 6))
  answers <- simulateSaltus(400, items, tau = -30, mu = -0.5, beta = rep(c(0, -2), 6), seed = 1)
  list(items = items, answers = answers)
})

test_that("a class that never solves an item group has a finite tau with no interval", {
  for (reference in c("highest", "lowest")) {
    expect_warning(
      fit <- fitSaltusMD(never$answers, never$items,
        method = "ml", reference = reference, seed = 1
      ),
      "weak prior keeps them finite"
    )
    table <- tidy(fit)
    expect_within(abs(coef(fit)[["tau[2,2]"]]), 11, 1)
    expect_true("tau[2,2]" %in% fit$penalised)
    expect_identical(table$term[is.na(table$conf.low)], fit$penalised)
    expect_false(any(c("mu[2]", "sd[1]", "pi[1]") %in% fit$penalised))
    expect_lt(min(checkStages(fit)$estimate[, 2]), 0.002)
    shares <- tidy(checkStages(fit))
    # None of about 200 persons solved any of 6 items.
    expect_within(shares$conf.high[which.min(shares$estimate)], 3.84 / 1200, 0.001)
    expect_true(glance(checkStages(fit))$stages)
  }
  expect_true("tau[1,2]" %in% relabelClasses(fit, 2:1)$penalised)
})

test_that("the prior costs such a fit little, and spares a value that the user fixed", {
  free <- quick_saltus(never$answers, never$items)
  fixed <- quick_saltus(never$answers, never$items, fixed = c("tau[2,2]" = -25))
  expect_within(free$logLik, fixed$logLik, 1)
  expect_length(fixed$penalised, 0)
})

test_that("ordinary fits are left alone", {
  fit <- shared_saltus_fits$ml
  expect_length(fit$penalised, 0)
  expect_no_match(printed(fit), "weak prior")
})

test_that("a trait that decides the answers has a finite SD with no interval", {
  guttman <- withr::with_seed(1, 1L * outer(rnorm(300), seq(-1, 1, length.out = 6), ">"))
  fit <- quick_saltus(guttman, data.frame(dimension = rep(1, 6), group = 1), classes = 1)
  expect_lt(coef(fit)[["sd[1]"]], 12)
  expect_true("sd[1]" %in% fit$penalised)
})

test_that("the prior has the gradient of its density, and is the same whichever class is first", {
  withr::local_seed(1)
  case <- saltus_case(2, 3, itemType = "2pl", guessing = 0.1, covariates = TRUE, n = 10,
    testlet = c(1, NA, 1, rep(NA, 9))
  )
  case$persons$weights <- 1e-8 * case$persons$weights
  x <- rnorm(length(case_objective(case, 1)$x), 0, 6)
  at <- case_objective(case, x)
  expect_gt(at$value, 5)
  expect_within(at$gradient, numeric_gradient(function(x) case_objective(case, x)$value, x), 1e-4)
  fits <- lapply(c("highest", "lowest"), function(reference) {
    quick_saltus(never$answers, never$items, reference = reference)
  })
  expect_within(fits[[1]]$logLik, fits[[2]]$logLik, 1e-3)
})
