# Coverage of the default 95% intervals and level of the default tests, in small simulated samples.

# By kind of term: the share of intervals that hold the truth. `null` is the share of samples in
# which the interval of a slope of 0 misses it, and `anova` that of rejections of that slope at 5%.
# Items are binary, or continuous with means that are `apart` by so many SDs.
class_levels <- function(persons, items, classes, reps, apart = NULL, variances = "equal") {
  continuous <- !is.null(apart)
  sizes <- proportions(classes:1 + 1)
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
        covariates, starts = 4, seed = 1, variances = variances
      ))
    }
    full <- fit(~ x + z)
    name <- function(kind, ...) term_names(kind, paste0("X", row(means)), ..., col(means))
    centres <- if (continuous) name("mean") else name("p", 1)
    order <- nearest_classes(means, matrix(coef(full)[centres], items))
    table <- tidy(relabelClasses(full, order))
    against <- setdiff(seq_len(classes), table$class[startsWith(table$term, "gamma")])
    others <- seq_len(classes)[-against]
    covers <- function(terms, truth) {
      own <- table[match(terms, table$term), ]
      own$conf.low <= truth & truth <= own$conf.high
    }
    list(
      size = covers(
        term_names("pi", seq_len(classes)),
        colMeans(proportions(t(sizes * exp(outer(slopes, data$x))), 1))
      ),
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
