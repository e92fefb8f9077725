test_that("a difficulty's limits are where a Wald test of d + a b = 0 is just significant", {
  data <- simulate_items(1000, cbind(c(0, 0.7, 1, 1.5, 2)), as.list(c(1, -1.5, 0, 1, 0.5)), "2pl")
  statistic <- function(fit, a, d, b) {
    terms <- c(a, d)
    abs(sum(c(b, 1) * coef(fit)[terms])) / sqrt(drop(c(b, 1) %*% vcov(fit)[terms, terms] %*% c(b, 1)))
  }
  plain <- quiet_fit(data)
  limits <- confint(plain, form = "ab")
  expect_equal(unname(limits["b[i1]", ]), c(-Inf, Inf))
  for (b in limits["b[i3]", ]) expect_within(statistic(plain, "a[i3,F1]", "d[i3]", b), 1.96, 1e-3)
  groups <- quiet_fit(data[-1], group = rep(1:2, 500), free = "i4")
  for (b in confint(groups, form = "ab")["b[i3]", ]) {
    expect_within(statistic(groups, "a[i3,F1]", "d[i3]", b), 1.96, 1e-3)
  }
  for (b in confint(groups, form = "ab")["b[i4,2]", ]) {
    expect_within(statistic(groups, "a[i4,F1,2]", "d[i4,2]", b), 1.96, 1e-3)
  }
})

test_that("an item whose guessing ends at 0 has no intervals", {
  data <- typed_data("2pl", 500, 6, 1)
  for (group in list(NULL, rep(1:2, 250))) {
    fit <- quiet_fit(data, itemType = "3pl", group = group)
    table <- tidy(fit)
    ended <- names(data)[coef(fit)[term_names("g", names(data))] < 1e-3]
    expect_true(length(ended) %in% 1:5)
    rows <- match(term_names("d", names(data)), table$term)
    expect_equal(is.na(table$conf.low[rows]), names(data) %in% ended)
    expect_output(print(summary(fit)), "guessing\\s+has\\s+ended")
  }
})

test_that("an oblique correlation's interval is extended upwards, by less with more persons", {
  extension <- vapply(c(200, 4000), function(n) {
    row <- tail(tidy(quiet_fit(typed_data("2pl", n), 2, rotation = "oblimin", starts = 1)), 1)
    expect_equal(row$conf.low, row$estimate - qnorm(0.975) * row$std.error)
    row$conf.high - row$estimate - qnorm(0.975) * row$std.error
  }, 0)
  expect_gt(extension[1], 0.02)
  expect_lt(extension[2], extension[1] / 5)
})

# The share of intervals that hold the truth, by kind of term. `study(seed)` gives rows of tidy()
# with their `truth`.
coverage_by_kind <- function(reps, study) {
  rows <- do.call(rbind, lapply(seq_len(reps), study))
  held <- rows$conf.low <= rows$truth & rows$truth <= rows$conf.high
  tapply(held, sub("\\[.*", "", rows$term), mean, na.rm = TRUE)
}

test_that("intervals hold their level with few persons and items", {
  skip_unless_slow()
  a <- seq(0.7, 2, length.out = 6)
  d <- c(-1.5, 0, 1, -0.5, 1.8, 0.4)
  expect_within(coverage_by_kind(300, function(seed) {
    fit <- quiet_fit(simulate_items(150, cbind(a), as.list(d), "2pl", seed = seed))
    cbind(tidy(fit, "ab"), truth = c(a, -d / a))
  }), 0.955, 0.025)
  expect_within(coverage_by_kind(300, function(seed) {
    data <- withr::with_seed(seed, {
      x <- rnorm(150)
      p <- plogis(outer(0.5 * x + rnorm(150), a) + rep(d, each = 150))
      data.frame(matrix(rbinom(900, 1, p), 150), x)
    })
    cbind(tidy(quiet_fit(data, traitCovariates = ~x)), truth = c(a, d, 0.5))
  }), 0.955, 0.03)
  Q <- simple_pattern(12, 2)
  slopes <- Q * seq(1, 2.2, length.out = 12)
  expect_within(coverage_by_kind(300, function(seed) {
    fit <- quiet_fit(typed_data("2pl", 300, seed = seed), Q = Q, starts = 2)
    cbind(tidy(fit)[c(1:12, 25), ], truth = c(slopes[Q == 1], 0.4))
  }), 0.95, 0.03)
  loadings <- mirt_standardise(slopes)
  oblique <- coverage_by_kind(300, function(seed) {
    fit <- quiet_fit(typed_data("2pl", 300, seed = seed), 2, rotation = "oblimin", starts = 2)
    order <- if (sum(fit$loadings * loadings) > sum(fit$loadings * loadings[, 2:1])) 1:2 else 2:1
    cbind(tidy(fit, "standardised")[c(1:24, 37), ], truth = c(loadings[, order], 0.4))
  })
  expect_within(oblique[["loading"]], 0.95, 0.03)
  # The correlation's interval is extended on one side and not shifted, so it may cover more.
  expect_gt(oblique[["cor"]], 0.92)
  guessing <- coverage_by_kind(100, function(seed) {
    data <- simulate_items(500, cbind(rep(a[3:6], 3)), lapply(rep(d, 2), c, 0.2), "3pl", seed = seed)
    cbind(tidy(quiet_fit(data, itemType = "3pl")), truth = c(rep(a[3:6], 3), rbind(rep(d, 2), 0.2)))
  })
  expect_gt(min(guessing), 0.93)
})

test_that("the likelihood-ratio tests that are shown hold their level", {
  skip_unless_slow()
  p <- vapply(1:300, function(seed) {
    data <- typed_data("rasch", 200, 8, 1, seed)
    one <- quiet_fit(data)
    others <- list(
      quiet_fit(data, itemType = "rasch"), quiet_fit(data, Q = simple_pattern(8, 2), starts = 2),
      quiet_fit(data, Q = list(A = 1:3), general = TRUE, starts = 2)
    )
    vapply(others, function(other) anova(one, other)$p.value[2], 0)
  }, numeric(3))
  # A small trait that is not there often has an unbounded slope, and then no test.
  expect_false(anyNA(p[1:2, ]))
  expect_lt(max(rowMeans(p < 0.05 & !is.na(p))), 0.08)
})

# By term, the SD of bootstrap replicates over that of full optimiser runs on the same resamples.
replicate_sd_ratios <- function(fit, reps) {
  sds <- lapply(c("replicate", "estimate"), function(aim) {
    apply(vapply(seq_len(reps), function(seed) {
      withr::local_seed(seed)
      responses <- fit$responses
      responses$weights <- as.numeric(rmultinom(1, fit$nobs, responses$weights))
      coef(mirt_refit(fit, responses, aim), "standardised")
    }, coef(fit)), 1, sd)
  })
  sds[[1]] / sds[[2]]
}

test_that("bootstrap replicates of a weak second factor go all the way", {
  expect_gt(min(replicate_sd_ratios(quiet_fit(fciSim[1:400, 1:12], 2, starts = 2), 14)), 0.95)
})

test_that("bootstrap replicates follow the ridges of many small traits", {
  skip_unless_slow()
  fit <- quiet_fit(fciModel3Sim[1:2000, ], Q = fci_theories()[[3]], general = TRUE)
  expect_gt(quantile(replicate_sd_ratios(fit, 30), 0.1, na.rm = TRUE), 0.9)
})
