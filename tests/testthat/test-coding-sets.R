# However the waves of an item are coded, the fit is that of the clean data.

first <- paste0("a", 1:4)
second <- paste0("b", 1:4)
clean <- withr::with_seed(1, {
  class <- rbinom(400, 1, 0.4)
  later <- ifelse(runif(400) < 0.85, class, 1 - class)
  ask <- function(class) replicate(4, 1 + 2 * class + rbinom(400, 2, 0.5))
  stats::setNames(data.frame(ask(class), ask(later)), c(first, second))
})
words <- c("never", "rarely", "sometimes", "often", "always")
lta <- function(data, waves = list(first, second), ...) {
  fitLTA(data, 2, waves, type = "ordinal", starts = 4, se = FALSE, seed = 1, ...)
}
recode <- function(data, columns, f) replace(data, columns, lapply(data[columns], f))
wanted <- lta(clean)

expect_clean_fit <- function(data, ..., like = wanted) {
  fit <- lta(data, ...)
  testthat::expect_equal(unname(coef(fit)), unname(coef(like)), tolerance = 1e-4)
  testthat::expect_equal(predict(fit, data), predict(like), tolerance = 1e-4)
  testthat::expect_equal(
    predict(fit, simulate(fit, seed = 1)), predict(like, simulate(like, seed = 1)), tolerance = 1e-3
  )
}

test_that("reverse turns the columns that it names", {
  expect_clean_fit(recode(clean, second, function(x) 6 - x), reverse = second)
  expect_clean_fit(recode(clean, "a2", function(x) 6 - x), reverse = "a2")
  expect_clean_fit(recode(clean, second, function(x) 5 - x), reverse = second)
  short <- recode(clean, c("a1", "b1"), function(x) pmin(x, 4))
  expect_clean_fit(recode(short, "b1", function(x) 6 - x), reverse = "b1", like = lta(short))
  worded <- recode(recode(short, "b1", function(x) 6 - x), names(short), function(x) ordered(words[x], words))
  expect_clean_fit(worded, reverse = "b1", like = lta(short))
  both <- recode(clean, c("a1", "b1"), function(x) 6 - x)
  expect_clean_fit(both, list(stats::setNames(first, letters[1:4]), second), reverse = "a")
  expect_refusal(lta(both, reverse = "a1"), "name all of its columns")
})

test_that("value labels match the answers of the waves", {
  skip_if_not_installed("haven")
  label <- function(data, columns, codes, at = 1:5) {
    recode(data, columns, function(x) haven::labelled(codes[x], stats::setNames(codes, words)[at]))
  }
  expect_clean_fit(label(label(clean, first, 1:5), second, 5:1))
  expect_clean_fit(label(label(clean, first, 1:5, c(1, 5)), second, 0:4, c(1, 5)))
  expect_refusal(lta(label(label(clean, first, 1:5), second, 5:1, 1:2)), "value labels")
  expect_refusal(lta(label(label(clean, first, 1:5), second, 5:1), reverse = second), "already")
})

test_that("named waves are matched by name, and shifted codes are refused", {
  moods <- c("sad", "calm", "angry", "happy")
  named <- lapply(list(first, second), stats::setNames, moods)
  expect_clean_fit(clean, list(named[[1]], rev(named[[2]])))
  expect_clean_fit(clean, lapply(list(first, second), rlang::set_names))
  names(named[[2]])[1] <- "blue"
  expect_refusal(lta(clean, named), "blue")
  shifted <- recode(clean, "b3", function(x) x - 1)
  expect_refusal(lta(shifted), "\"b3\"", "1, 2, 3, 4, 5 and 0, 1, 2, 3, 4")
  expect_s3_class(lta(recode(shifted, c("a3", "b3"), function(x) ordered(x, 0:5))), "lca_fit")
})

test_that("a task that all fail at one wave and all solve at the next is no shifted scale", {
  learnt <- as_responses(transform(clean, a1 = 0, b1 = 1), sets = rep(1:4, 2))
  expect_equal(colMeans(learnt$codes[, c("a1", "b1")]), c(a1 = 0, b1 = 1))
})
