# The levels of default intervals and tests, on small simulated studies of two stages.

# By name, the rate of what `events(answers, items, seed)` reports.
rates_of <- function(persons, length, reps, events) {
  items <- data.frame(dimension = "trait", group = rep(1:2, length / 2))
  found <- unlist(lapply(seq_len(reps), function(seed) {
    suppressWarnings(events(simulateSaltus(persons, items, seed = seed), items, seed))
  }))
  tapply(found, names(found), mean, na.rm = TRUE)
}

interval_misses <- function(method) {
  function(answers, items, seed) {
    fit <- fitSaltusMD(answers, items, method = method, rivals = FALSE, seed = seed)
    truth <- attr(answers, "parameters")[names(coef(fit))]
    shares <- c(t(matrix(expected_shares(fit$model, t(truth)), 2)))
    limits <- rbind(tidy(fit)[4:5], tidy(checkStages(fit))[5:6])
    stats::setNames(
      limits$conf.low > c(truth, shares) | limits$conf.high < c(truth, shares),
      c(sub("\\[.*", "", names(truth)), rep("share", 4))
    )
  }
}

rejections <- function(answers, items, seed) {
  fit <- function(...) fitSaltusMD(answers, items, method = "ml", rivals = FALSE, seed = seed, ...)
  free <- fit()
  check <- checkFit(free, reps = 39, seed = seed)
  true <- fit(fixed = attr(answers, "parameters")["tau[2,2]"])
  c(
    tau = anova(true, free)$p.value[2] <= 0.05, pairs = check$p.value <= 0.05,
    scores = check$scoreTests$p.value <= 0.05, order = !checkStages(free)$ordered
  )
}

test_that("posterior intervals cover with few persons and items", {
  skip_unless_slow()
  for (size in list(c(150, 6), c(500, 12))) {
    expect_lt(max(rates_of(size[1], size[2], 200, interval_misses("bayes"))), 0.09)
  }
})

test_that("Wald intervals cover with twelve items, and an SD's with six", {
  skip_unless_slow()
  for (persons in c(150, 500)) {
    expect_lt(max(rates_of(persons, 12, 300, interval_misses("ml"))), 0.08)
    expect_lt(rates_of(persons, 6, 300, interval_misses("ml"))[["sd"]], 0.07)
  }
})

test_that("tests reject a true model no more often than they say", {
  skip_unless_slow()
  for (size in list(c(150, 6), c(500, 12))) {
    expect_lt(max(rates_of(size[1], size[2], 150, rejections)), 0.09)
  }
})

test_that("discriminations get a chi-square test with one class only", {
  p_value <- function(classes) {
    fit <- function(type) {
      quick_saltus(drvSim[1:8], drvItems[1:8, 1:3], classes = classes, itemType = type)
    }
    anova(fit("rasch"), fit("2pl"))$p.value[2]
  }
  expect_identical(is.na(c(p_value(1), p_value(2))), c(FALSE, TRUE))
})

test_that("the interval of a small, vague SD reaches 0", {
  items <- data.frame(dimension = "trait", group = rep(1:2, 3))
  answers <- simulateSaltus(150, items, classes = 1, sd = 0.3, seed = 1)
  fit <- quick_saltus(answers, items, classes = 1)
  flat <- quick_saltus(answers, items, classes = 1, fixed = c("sd[1]" = 0.01))
  expect_lt(fit$logLik - flat$logLik, 1)
  expect_equal(tidy(fit)$conf.low[1], 0)
})
