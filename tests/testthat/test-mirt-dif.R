# The first `shifted` items are harder by `by` for the second group, whose mean is -0.5.
dif_data <- function(n = 1000, items = 10, shifted = 3, by = 0.6) {
  group <- rep(0:1, each = n)
  logits <- outer(rnorm(2 * n, -0.5 * group), runif(items, 0.8, 2)) +
    rep(rnorm(items), each = 2 * n) - by * outer(group, seq_len(items) <= shifted)
  data.frame(matrix(rbinom(length(logits), 1, plogis(logits)), 2 * n), group)
}

test_that("testDIF() finds the shifted items, their direction and the true means", {
  withr::local_seed(1)
  data <- dif_data(2000)
  dif <- testDIF(fitMIRT(data, group = "group"))
  table <- tidy(dif)
  expect_equal(table$item[table$p.adjusted < 0.01], paste0("X", 1:3))
  expect_true(all(table$effect[1:3] < -0.04) && !any(table$anchor[1:3]))
  expect_within(coef(dif$fit)[["mu[1,F1]"]], -0.5, 0.1)
  expect_output(
    print(dif), "Anchors:.*Flagged at the 5% level, after adjustment \\(BH\\): X1, X2, X3"
  )
  for (type in c("effects", "curves")) expect_plot(plot(dif, type))
  plain <- fitMIRT(data, items = 1:10)
  expect_equal(tidy(testDIF(plain, "group")), table, tolerance = 1e-4)
  expect_equal(tidy(testDIF(plain, data$group)), table, tolerance = 1e-4)
  expect_refusal(testDIF(plain, "group", data = data[4000:1, ]), "not those")
  expect_refusal(testDIF(plain), "give `group`")
  expect_refusal(testDIF(plain, "group", anchors = 1:10), "no item to test")
  expect_refusal(testDIF(quiet_fit(data[1:500, 1:10], 2), rep(1:2, 250)), "exploratory")
})

test_that("without DIF nothing is flagged, and invariance is not rejected", {
  withr::local_seed(2)
  fit <- fitMIRT(dif_data(shifted = 0), group = "group")
  expect_output(print(testDIF(fit)), "No item is flagged")
  test <- testInvariance(fit)
  expect_output(print(test), "no evidence.*BIC prefers the scalar")
  expect_equal(tidy(test)$df, c(NA, 9, 9))
  expect_equal(tidy(test)$statistic[-1], -2 * diff(tidy(test)$logLik))
})

test_that("invariance tells slopes from intercepts, and allows for free items", {
  withr::local_seed(3)
  data <- dif_data()
  rejected <- function(...) {
    tidy(testInvariance(fitMIRT(data, group = "group", ...)))$p.value[-1] < 0.01
  }
  expect_equal(rejected(), c(FALSE, TRUE))
  expect_equal(rejected(free = 1:3), c(FALSE, FALSE))
  data$X10[data$group == 1] <- rbinom(1000, 1, 0.5)
  expect_true(rejected()[1])
})

test_that("DIF works with three groups, two traits, ordered items and Rasch items", {
  data <- typed_data("graded", n = 1500, items = 10)
  group <- rep(c("x", "y", "z"), 500)
  data$i4[group == "z"] <- pmin(data$i4[group == "z"] + 1, 3)
  data$i4[3] <- 0
  table <- tidy(testDIF(fitMIRT(data, Q = simple_pattern(10, 2), seed = 1), group))
  expect_equal(
    as.list(table[table$p.adjusted < 0.01, c("item", "df", "group")]),
    list(item = "i4", df = 8, group = "z")
  )
  withr::local_seed(4)
  expect_equal(
    unique(tidy(testDIF(fitMIRT(dif_data(200), group = "group", itemType = "rasch")))$df), 1
  )
})

test_that("copies of each person in a cluster leave the tests as they were", {
  withr::local_seed(5)
  data <- dif_data(500, 6, 1)
  single <- fitMIRT(data, group = "group")
  copied <- fitMIRT(data[rep(1:1000, 3), ], group = "group", cluster = rep(1:1000, 3))
  tests <- lapply(list(single, copied), function(fit) tidy(testDIF(fit, anchors = 4:6)))
  expect_within(tests[[2]]$scaling, 3, 0.01)
  expect_within(tests[[2]]$statistic, tests[[1]]$statistic, 0.1)
  expect_within(tidy(testInvariance(copied))$scaling[-1], 3, 0.4)
})

test_that("at most 7% of clean items are flagged when 30% are shifted one way", {
  skip_unless_slow()
  withr::local_seed(6)
  for (setting in list(c(1000, 0.6), c(1000, 0.4), c(500, 0.6))) {
    p <- replicate(
      200, tidy(testDIF(quiet_fit(dif_data(setting[1], by = setting[2]), group = "group")))$p.value
    )
    expect_lte(mean(p[4:10, ] < 0.05), 0.07)
  }
})

test_that("in a short scale, the one item that differs does not become the anchor", {
  skip_if_not_installed("psych")
  persons <- psych::bfi[1:1200, ]
  dif <- testDIF(fitMIRT(persons, items = 16:20), persons$gender)
  expect_false("N5" %in% dif$anchors)
  expect_equal(dif$table$item[which.min(dif$table$p.value)], "N5")
  expect_lte(sum(dif$table$p.adjusted < 0.05), 2)
})
