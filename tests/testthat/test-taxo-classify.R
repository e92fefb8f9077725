test_that("the highest totals form the taxon", {
  data <- taxo_example()[1:4]
  data$x1 <- 100 * data$x1
  top_fifth <- function(x) unname(rank(rowSums(x)) > 320) + 1L
  expect_equal(classifyCases(data, 0.2), top_fifth(scale(data)))
  expect_equal(classifyCases(data, 0.2, standardize = FALSE), top_fifth(data))
  expect_refusal(classifyCases(data), "baseRate")
})

test_that("a tied block goes where most of it lies, and never empties a group", {
  total <- rep(1:3, c(3, 4, 3))
  expect_equal(colSums(taxo_classify(total, c(0.01, 0.4, 0.5, 0.6, 0.99))), c(3, 3, 7, 7, 7))
  expect_equal(c(taxo_classify(1:3, 0.4, c(3, 4, 3))), c(FALSE, FALSE, TRUE))
})

test_that("items are summed by list, label or count", {
  answers <- data.frame(
    a = c(0, 1, 1, NA), b = c("no", "yes", "no", "yes"), c = c(TRUE, TRUE, FALSE, TRUE),
    d = c(2, 2, 1, 1)
  )
  sums <- data.frame(sum1 = c(0, 2, 1, NA), sum2 = c(2, 2, 0, 1))
  expect_equal(sumIndicators(answers, 2), sums)
  expect_equal(sumIndicators(answers, list(c("a", "b"), 3:4)), sums)
  expect_equal(sumIndicators(answers, c("y", "y", "x", "x")), setNames(sums, c("y", "x")))
  expect_equal(sumIndicators(answers, 2, maxMissing = 0.5)$sum1, c(0, 2, 1, 2))
  expect_refusal(sumIndicators(answers, list(1:2, 2:3)), "\"b\" more than once")
  expect_refusal(sumIndicators(answers, list("e")), "\"e\"")
  expect_refusal(sumIndicators(answers, 1:3), "4 labels")
  expect_refusal(sumIndicators(replace(answers, cbind(2, 4), 9), 2), "9 (first in row 2)")
})
