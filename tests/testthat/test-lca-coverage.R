# Coverage of the default 95% intervals and level of the default tests, in small simulated samples.

# By kind of term: the share of intervals that hold the truth. `null` is the share of samples in
# which the interval of a slope of 0 misses it, and `anova` that of rejections of that slope at 5%.
# Items are binary, or continuous with means that are `apart` by so many SDs. All shares are among
# the fits that give intervals, whose own share is `shown`. `wald` is that of the plain intervals of
# the sizes, in all fits.
class_levels <- function(persons, items, classes, reps, apart = NULL, variances = "equal",
                         sizes = proportions(classes:1 + 1), starts = 4) {
  continuous <- !is.null(apart)
  high <- outer(seq_len(items), seq_len(classes), function(j, k) k == 1 | (k == 3 & j %% 2 == 0))
  means <- if (continuous) apart * high else 0.2 + 0.6 * high
  slopes <- c(0, 0.7, -0.5)[seq_len(classes)]
  runs <- lapply(seq_len(reps), function(seed) {
    withr::local_seed(seed)
    data <- data.frame(x = rnorm(persons), z = rbinom(persons, 1, 0.5))
    k <- draw_categories(proportions(t(sizes * exp(outer(slopes, data$x))), 1))
    y <- t(means[, k])
    y[] <- if (continuous) rnorm(length(y), y) else rbinom(length(y), 1, y)
    fit <- function(covariates) {
      suppressWarnings(classes = "saltus_warning", fitLCA(
        data.frame(y, data), classes, seq_len(items), if (continuous) "continuous" else "auto",
        covariates, starts = starts, seed = 1, variances = variances
      ))
    }
    full <- fit(~ x + z)
    name <- function(kind, ...) term_names(kind, paste0("X", row(means)), ..., col(means))
    centres <- if (continuous) name("mean") else name("p", 1)
    order <- nearest_classes(means, matrix(coef(full)[centres], items))
    matched <- relabelClasses(full, order)
    table <- suppressMessages(tidy(matched))
    against <- setdiff(seq_len(classes), table$class[startsWith(table$term, "gamma")])
    others <- seq_len(classes)[-against]
    covers <- function(terms, truth, from = table) {
      own <- from[match(terms, from$term), ]
      own$conf.low <= truth & truth <= own$conf.high
    }
    shares <- colMeans(proportions(t(sizes * exp(outer(slopes, data$x))), 1))
    list(
      shown = !all(is.na(table$conf.low)),
      size = covers(term_names("pi", seq_len(classes)), shares),
      wald = covers(term_names("pi", seq_len(classes)), shares, tidy(matched, intervals = "wald")),
      centre = covers(centres, c(means)), sd = if (continuous) covers(name("sd"), 1),
      entropy = full$separation$relativeEntropy,
      slope = covers(term_names("gamma", others, "x"), slopes[others] - slopes[against]),
      null = !covers(term_names("gamma", others, "z"), 0),
      anova = anova(fit(~x), full)$p.value[2] < 0.05
    )
  })
  vapply(rlang::set_names(names(runs[[1]])), function(kind) {
    mean(as.numeric(unlist(lapply(runs, `[[`, kind))), na.rm = TRUE)
  }, 0)
}

test_that("one class of normal scores has the t and chi-square intervals", {
  table <- tidy(fitLPA(trees[1], 1, seed = 1))
  expect_within(unlist(table[2, 4:5]), c(t.test(trees[[1]])$conf.int), 1e-3)
  expect_within(
    unlist(table[3, 4:5]), sqrt(30 * var(trees[[1]]) / qchisq(c(0.975, 0.025), 30)), 1e-3
  )
})

test_that("intervals and tests of classes and profiles hold their levels in small samples", {
  skip_unless_slow()
  designs <- list(
    list(150, 6, 2), list(150, 12, 3), list(500, 12, 3), list(150, 6, 2, apart = 1.2),
    list(150, 6, 3, apart = 2, variances = "varying")
  )
  for (design in designs) {
    rates <- do.call(class_levels, c(design, reps = 400))
    expect_within(na.omit(rates[c("size", "centre", "sd", "slope")]), 0.95, 0.03)
    expect_within(rates[c("null", "anova")], 0.05, 0.03)
  }
})

test_that("overlapping classes give intervals and tests that hold their levels, or none", {
  skip_unless_slow()
  designs <- list(
    list(300, 6, 3, apart = 1.2), list(300, 6, 3),
    list(300, 6, 3, apart = 1.6, variances = "varying")
  )
  for (design in designs) {
    rates <- do.call(class_levels, c(design, reps = 300, starts = 20))
    expect_gt(rates[["shown"]], 0.2)
    expect_gte(min(rates[c("size", "centre", "sd", "slope")], na.rm = TRUE), 0.92)
    expect_lte(max(rates[c("null", "anova")]), 0.08)
  }
  rates <- class_levels(300, 6, 3, 100, apart = 1.2, variances = "varying", starts = 20)
  expect_lt(rates[["wald"]], 0.85)
  expect_lt(rates[["shown"]], 0.05)
})

test_that("intervals widen with the overlap of the classes, and then give way to a reason", {
  fits <- function(apart) {
    withr::local_seed(1)
    class <- rep(1:3, 50)
    data <- data.frame(matrix(rnorm(900, apart * diag(3)[class, c(1:3, 1:3)]), 150), x = rnorm(150))
    lapply(list(NULL, ~x), function(covariates) {
      fitLPA(data, 3, items = 1:6, covariates = covariates, starts = 10, seed = 1)
    })
  }
  widths <- function(fit, ...) c(confint(fit, ...) %*% c(-1, 1))
  plain_p <- function(fits) pchisq(2 * (fits[[2]]$logLik - fits[[1]]$logLik), 2, lower.tail = FALSE)

  clear <- fits(6)
  expect_identical(tidy(clear[[2]]), tidy(clear[[2]], intervals = "wald"))
  expect_equal(anova(clear[[1]], clear[[2]])$p.value[2], plain_p(clear))
  expect_no_match(capture_output(print(clear[[2]])), "overlap")

  near <- fits(1.8)
  fit <- near[[2]]
  noise <- colMeans(fit$posterior * (1 - fit$posterior)) / (diag(var(fit$posterior)) * 149 / 150)
  index <- max(noise * fit$npar / 3 / colSums(fit$posterior))
  slopes <- fit$terms$kind == "gamma"
  expect_gt(index, 0.02)
  ratios <- widths(fit) / widths(fit, intervals = "wald")
  expect_within(ratios[slopes], 1 + 1.2 * (index - 0.02), 1e-8)
  expect_equal(tidy(fit)$std.error, unname(sqrt(diag(vcov(fit)))))
  expect_gt(anova(near[[1]], fit)$p.value[2], plain_p(near))
  expect_output(print(fit), "As the classes overlap")

  blurred <- fits(0.8)
  fit <- blurred[[2]]
  expect_message(table <- tidy(fit), "bootstrapFit", class = "saltus_message_overlap")
  expect_true(all(is.na(table[c("conf.low", "conf.high")])))
  expect_equal(table$std.error, unname(sqrt(diag(vcov(fit)))))
  expect_false(anyNA(widths(fit, intervals = "wald")[1:3]))
  expect_no_message(printed <- capture_output(print(fit)))
  expect_match(printed, "No intervals or p-values")
  expect_no_match(printed, "p[.]value|conf[.]low")
  expect_true(is.na(anova(blurred[[1]], fit)$p.value[2]))
  expect_match(plot(fit)$labels$caption, "No intervals")
})

test_that("intervals of transitions and the test of invariance hold their levels", {
  skip_unless_slow()
  rates <- rowMeans(vapply(1:300, function(seed) {
    withr::local_seed(seed)
    first <- rbinom(200, 1, 0.3)
    second <- rbinom(200, 1, c(0.05, 0.8)[first + 1])
    answers <- function(k) replicate(6, rbinom(200, 1, 0.2 + 0.6 * k))
    data <- data.frame(a = answers(first), b = answers(second), g = 1:2)
    moves <- tidy(fitLTA(data, 2, list(1:6, 7:12), starts = 3, seed = 1))
    moves <- moves[match(c("trans[1,1,2]", "trans[1,2,2]"), moves$term), ]
    groups <- fitLCA(data, 2, 1:6, group = "g", starts = 3, seed = 1)
    c(
      moves$conf.low < c(0.05, 0.8) & moves$conf.high > c(0.05, 0.8),
      tidy(testInvariance(groups))$p.value[2:3] < 0.05
    )
  }, logical(4)))
  expect_within(rates, c(0.95, 0.95, 0.05, 0.05), 0.035)
})
