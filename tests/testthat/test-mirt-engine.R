# A model with every item type, correlated and tied slopes, and every penalty in force.
every_feature <- function(traits = 2) {
  Q <- simple_pattern(12, traits)
  Q[c(3, 8), ] <- 1
  fit <- quiet_fit(mixed_data(), Q = Q, itemType = mixed_types, starts = 1, guessPrior = c(5, 17))
  fit$model[c("slope_limit", "precision")] <- list(1.5, fit$model$pattern / 2)
  fit
}

objective <- function(fit, x, pairs, grid = TRUE) {
  model <- replace(fit$model, "grid", grid)
  patterns <- mirt_fitting_patterns(fit$responses)
  mirt_objective_cpp(patterns, model, x, pairs, TRUE, new_run(1, 1, ""))
}

test_that("the grid matches a plain sum for every item type, with missing answers", {
  fit <- every_feature()
  slow <- slow_posterior(fit)
  expect_within(fit$logLik, sum(slow$log_likelihood), 1e-3)
  expect_within(mirt_row_log_likelihood(fit, fit$responses$codes), slow$log_likelihood, 1e-5)
  scores <- predict(fit, se = TRUE)
  expect_within(scores$score, slow$mean, 1e-4)
  expect_within(scores$se, slow$sd, 1e-4)
})

test_that("sampling matches a plain sum at three traits, within its stated error", {
  fit <- every_feature(3)
  slow <- slow_posterior(fit, step = 0.45)
  expect_gt(fit$logLik.se, 0)
  expect_within(fit$logLik, sum(slow$log_likelihood), 4 * fit$logLik.se)
  scores <- predict(fit, se = TRUE)
  expect_within(scores$score, slow$mean, 0.01)
  expect_within(scores$se, slow$sd, 0.01)
})

test_that("sampling gives a nearly vertical curve no more likelihood than it has", {
  fit <- every_feature()
  for (j in match(c("2pl", "3pl", "graded"), mixed_types)) {
    steep <- fit
    steep$estimate$slopes[j, ] <- 40 * sign(fit$estimate$slopes[j, ])
    own <- fit$model$owner == j & !mirt_is_guess(fit$model)
    steep$estimate$intercepts[own] <- 25 * fit$estimate$intercepts[own]
    steep[c("slopes", "intercepts")] <- steep$estimate[c("slopes", "intercepts")]
    exact <- sum(slow_posterior(steep, step = 0.04)$log_likelihood)
    steep$model$grid <- FALSE
    expect_within(sum(mirt_row_log_likelihood(steep, fit$responses$codes)), exact, 0.5)
  }
})

test_that("gradients match finite differences, and the engines match each other", {
  fit <- every_feature()
  x <- fit$estimate$x + withr::with_seed(1, rnorm(length(fit$estimate$x), 0, 0.03))
  exact <- objective(fit, x, 1)
  expect_within(exact$gradient, numeric_gradient(function(x) objective(fit, x, 1)$value, x), 0.01)
  sampled <- objective(fit, x, 4096, grid = FALSE)
  expect_within(sampled$value, exact$value, 0.02)
  expect_within(sampled$gradient, exact$gradient, 0.1)
  propagated <- objective(fit, x, 0)
  expect_within(propagated$value, exact$value, 3)
  size <- function(x) sqrt(sum(x^2))
  expect_lt(size(propagated$gradient - exact$gradient) / size(exact$gradient), 0.07)
  intercepts <- max(fit$model$index) + seq_along(fit$intercepts)
  own <- numeric_gradient(function(x) objective(fit, x, 0)$value, x, 3e-3)
  expect_within(propagated$gradient[intercepts], own[intercepts], 0.5)
})

test_that("the two engines agree at two traits for every item type", {
  skip_on_cran()
  for (type in c("rasch", "2pl", "3pl", "graded", "gpcm", "pcm")) {
    fit <- function(engine) {
      fitMIRT(typed_data(type, n = 900),
        Q = simple_pattern(12, 2), itemType = type, engine = engine,
        guessPrior = if (type == "3pl") c(5, 17) else c(1, 1), starts = 1, seed = 1
      )
    }
    grid <- fit("auto")
    sampled <- fit("sampling")
    expect_within(sampled$logLik, grid$logLik, 4 * sampled$logLik.se + 0.02)
    errors <- tidy(grid)$std.error
    expect_within(coef(sampled), coef(grid), 0.1 * errors)
    # Errors are compared at one estimate, since along a flat ridge they change quickly.
    grid$model$grid <- FALSE
    expect_within(tidy(grid)$std.error / errors, 1, 0.02)
  }
})

test_that("the stated integration error is honest", {
  skip_on_cran()
  fit <- quiet_fit(fciSim[1:2000, ], 2)
  patterns <- mirt_fitting_patterns(fit$responses)
  sampled <- fit
  sampled$model$grid <- FALSE
  z <- vapply(1:30, function(seed) {
    result <- mirt_with_likelihood(sampled, patterns, new_run(seed, 2, ""))
    (result$logLik - fit$logLik) / result$logLik.se
  }, 0)
  expect_within(mean(z), 0, 0.6)
  expect_within(sd(z), 1, 0.4)
})

test_that("one seed gives one result on any threads, and the portable kernels agree", {
  data <- mixed_data()
  for (traits in 2:3) {
    fit <- function(threads) {
      quiet_fit(data,
        Q = simple_pattern(12, traits), itemType = mixed_types, guessPrior = c(5, 17), starts = 1,
        threads = threads
      )
    }
    two <- fit(2)
    expect_identical(fit(1)[c("coefficients", "logLik")], two[c("coefficients", "logLik")])
    portable <- withr::with_options(list(saltus.simd = FALSE), fit(2))
    expect_within(portable$logLik, two$logLik, 0.03)
    expect_within(coef(portable), coef(two), 0.01)
  }
})

test_that("long tests do not underflow", {
  skip_on_cran()
  data <- typed_data("2pl", n = 150, items = 600, traits = 3)
  one <- quiet_fit(data[seq(1, 600, 3)])
  expect_within(one$logLik, sum(slow_posterior(one, step = 0.02)$log_likelihood), 0.01)
  three <- quiet_fit(data, Q = simple_pattern(600, 3), itemType = "rasch", starts = 1)
  expect_true(three$converged)
  expect_within(three$cor[upper.tri(three$cor)], 0.4, 0.15)
})

test_that("lattice points are more even than random ones", {
  # Random points would have a root mean square error of at least 1 / sqrt(4096).
  errors <- crossprod(mirt_lattice_cpp(4096, 6, 0)) / 4096 - diag(6)
  expect_lt(sqrt(mean(errors^2)), 1 / 64 / 3)
})

test_that("estimation takes zero weights and absent categories", {
  responses <- as_responses(typed_data("graded", n = 300, items = 6, traits = 1))
  model <- mirt_exploratory_model(responses, mirt_item_types("auto", responses), 1)
  estimate <- function() mirt_estimate(mirt_fitting_patterns(responses), model, new_run(1, 2, NULL))
  full <- estimate()
  responses$weights[responses$codes[, 1] == 1 | responses$codes[, 2] == 3] <- 0
  part <- estimate()
  rows <- mirt_row_log_likelihood(part, responses$codes)
  expect_true(all(is.finite(rows)))
  expect_within(part$logLik, sum(rows * responses$weights), 1e-4)
  codes <- withr::with_seed(1, traits_engine$draw(full, 20000))
  expect_within(colMeans(codes), colMeans(responses$codes), 0.06)
})

test_that("a bootstrap replicate ends within a small share of a standard error of its maximum", {
  for (traits in 2:3) {
    data <- typed_data("2pl", n = 900, traits = traits)
    fit <- quiet_fit(data, Q = simple_pattern(12, traits), starts = 1)
    responses <- fit$responses
    responses$weights <- withr::with_seed(1, as.numeric(rmultinom(1, 900, rep(1, 900))))
    ends <- lapply(c("replicate", "estimate"), function(aim) {
      withr::with_seed(1, coef(mirt_refit(fit, responses, aim)))
    })
    expect_within(ends[[1]], ends[[2]], 0.2 * tidy(fit)$std.error)
  }
})
