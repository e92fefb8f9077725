# Simulated waves in which the class of low scorers starts as the larger and ends as the smaller.
# Low scorers stay with probability 0.65, and high scorers with 0.95.
crossing_waves <- function(answer, n = 1200) {
  withr::local_seed(2)
  z <- rbinom(n, 1, 0.3)
  lapply(1:3, function(t) {
    if (t > 1) z <<- rbinom(n, 1, ifelse(z == 1, 0.95, 0.35))
    answer(z, t)
  })
}

binary_wave <- function(z, t, names = paste0("q", 1:5)) {
  right <- outer(0.7 * z - 0.35, c(1, 1, -1, 1, -1)) + 0.5
  stats::setNames(data.frame(matrix(rbinom(length(right), 1, right), length(z))), names)
}

fit_waves <- function(waves) lapply(waves, fitLCA, 2, starts = 3, seed = 1)

staying <- function(fit) unname(coef(fit)[c("trans[1,1,1]", "trans[1,2,2]")])

test_that("classes are matched by their items, whatever their sizes", {
  waves <- crossing_waves(binary_wave)
  fits <- fit_waves(waves)
  steady <- fitTransitions(fits, stationary = TRUE)
  expect_within(staying(steady), c(0.65, 0.95), 0.035)
  expect_equal(unname(steady$classOrder), list(1:2, 2:1, 2:1))
  expect_output(print(steady), "by their answers.*wave 2 has its fit's classes 2, 1")
  expect_within(staying(fitTransitions(fits)), c(0.65, 0.95), 0.05)
  wide <- Map(function(wave, t) rev(setNames(wave, paste0(names(wave), "_t", t))), waves, 1:3)
  expect_within(staying(fitTransitions(fit_waves(wide), stationary = TRUE)), staying(steady), 1e-4)
  scores <- crossing_waves(function(z, t) data.frame(replicate(3, rnorm(600, 3 * z + 4 * t))), 600)
  profiles <- lapply(scores, fitLPA, 2, starts = 3, seed = 1)
  expect_within(staying(fitTransitions(profiles, stationary = TRUE)), c(0.65, 0.95), 0.05)
})

test_that("the user's names and order decide the match, and without any it is asked for", {
  names <- matrix(c(letters[1:15]), 5)
  fits <- fit_waves(crossing_waves(function(z, t) binary_wave(z, t, names[, t])))
  expect_refusal(fitTransitions(fits, stationary = TRUE), "cannot be matched", "relabelClasses")
  expect_output(print(fitTransitions(fits)), "need not be alike")
  ordered <- fitTransitions(Map(relabelClasses, fits, list(2:1, 1:2, 1:2)), stationary = TRUE)
  expect_within(staying(ordered), c(0.95, 0.65), 0.035)
  labels <- list(c("low", "high"), c("high", "low"), c("high", "low"))
  named <- fitTransitions(Map(relabelClasses, fits, names = labels), stationary = TRUE)
  expect_within(staying(named), rev(staying(ordered)), 1e-4)
  expect_identical(named$classNames, c("low", "high"))

  same <- fit_waves(crossing_waves(binary_wave))
  one <- fitTransitions(replace(same, 3, list(relabelClasses(same[[3]], 1:2))))
  expect_equal(unname(one$classOrder), list(2:1, 1:2, 1:2))
  kept <- fitTransitions(lapply(same, relabelClasses, 1:2))
  expect_equal(unname(kept$classOrder), rep(list(1:2), 3))
})

test_that("classes that divide the same items in another way are not matched", {
  fits <- fit_waves(crossing_waves(function(z, t) {
    wave <- binary_wave(z, t)
    if (t == 3) wave[1:2] <- 1 - wave[1:2]
    wave
  }))
  expect_refusal(fitTransitions(fits, stationary = TRUE), "wave 3", "do not answer alike")
})

test_that("items are the same if their names differ only by the wave", {
  same <- function(a, b) nrow(same_items(a, b))
  expect_equal(same(paste0("t1_q", 1:5), paste0("t2_q", 5:1)), 5)
  expect_equal(same(c("sad", "tired"), c("sad.1", "tired.1")), 2)
  expect_equal(same(c("sad_pre_a", "tired_pre_b"), c("sad_post_a", "tired_post_b")), 2)
  expect_equal(same(paste0("read", 1:5), paste0("maths", 1:5)), 0)
  expect_equal(same(paste0("V", 1:5), paste0("V", 11:15)), 0)
  expect_equal(same(paste0("anx", 1:5, "_t1"), paste0("dep", 1:5, "_t2")), 0)
})

test_that("the printout says that waves keep their own numbers only where they do", {
  waves <- crossing_waves(binary_wave, 400)[c(1, 3)]
  text <- function(waves) paste(capture.output(fitTransitions(fit_waves(waves))), collapse = " ")
  expect_no_match(text(waves), "keeps the class numbers")
  names(waves[[2]]) <- letters[1:5]
  expect_match(text(waves), "keeps the class numbers")
  expect_refusal(fitTransitions(fit_waves(waves), stationary = TRUE), "cannot be matched")
})
