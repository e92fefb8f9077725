test_that("the suitability table matches plain formulas", {
  data <- taxo_example(g = 0.4, within = c(0.1, 0.5))
  check <- checkIndicators(data, "group")
  groups <- split(data[1:4], data$group)
  t <- t.test(groups[[2]]$x1, groups[[1]]$x1, var.equal = TRUE)$statistic
  expect_equal(check$d[1], unname(t) * sqrt(1 / 100 + 1 / 300))
  expect_equal(attr(check, "correlations")$taxon, cor(groups[[2]]))
  expect_equal(check$rComplement[2], max(cor(groups[[1]])[2, -2]))
  expect_equal(check$sd, unname(vapply(data[1:4], sd, 0)))
  expect_equal(with(summary(check), criterion[!met]), "highest within-group correlation")
  expect_false(glance(check)$suitable)
  skip_if_not_installed("psych")
  expect_equal(check$skew, unname(psych::skew(data[1:4], type = 2)))
  expect_equal(check$kurtosis[1], psych::kurtosi(data$x1, type = 2))
})

test_that("each requirement can fail, and names its indicators", {
  expect_true(glance(checkIndicators(taxo_example(), "group"))$suitable)
  check <- checkIndicators(taxo_example(n = 50, baseRate = 0.08, d = 0.3, categories = 3), "group")
  expect_equal(summary(check)$met[c(1, 3:5, 7)], rep(FALSE, 5))
  expect_output(print(check), "Failing on categories: x1, x2, x3, x4")
})

test_that("the table works without groups, and as a data frame", {
  check <- checkIndicators(taxo_example())
  expect_true(all(is.na(check$d)))
  expect_output(print(check), "Give `group`")
  expect_identical(class(check[1:2, c("indicator", "skew")]), "data.frame")
  expect_equal(checkIndicators(taxo_example(), baseRate = 0.1)$nTaxon, rep(40, 4))
})

test_that("the plot shows each indicator's validity and within-group correlation", {
  scores <- simulateIndicators("categorical", tune = FALSE, seed = 1)
  check <- checkIndicators(scores, "group")
  expect_plot(plot(check))
  expect_equal(plot(check)$data$value, c(check$d, pmax(check$rTaxon, check$rComplement)))
  expect_refusal(plot(checkIndicators(scores[1:4])), "groups")
})
