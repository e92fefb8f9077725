# Each of these data sets has a maximum at infinity by construction.

plain_answers <- function(n = 400, seed = 1) typed_data("2pl", n, 8, 1, seed)

expect_unbounded <- function(code, terms) {
  warnings <- list()
  fit <- withCallingHandlers(code, warning = function(warning) {
    warnings <<- c(warnings, list(warning))
    invokeRestart("muffleWarning")
  })
  expect_setequal(fit$unbounded, terms)
  named <- Filter(function(warning) inherits(warning, "saltus_warning_unbounded"), warnings)
  expect_length(named, 1)
  expect_match(conditionMessage(named[[1]]), terms[1], fixed = TRUE)
  table <- tidy(fit)
  expect_true(all(is.na(table[table$term %in% terms, c("std.error", "conf.low", "conf.high")])))
  expect_output(print(fit), "set no limit")
  invisible(fit)
}

test_that("a copied item is unbounded, and a steep one with a finite maximum is not", {
  answers <- plain_answers()
  fit <- expect_unbounded(
    fitMIRT(cbind(answers, twin = answers$i1)), c("a[i1,F1]", "a[twin,F1]", "d[i1]", "d[twin]")
  )
  expect_false(anyNA(tidy(fit)$std.error[!tidy(fit)$term %in% fit$unbounded]))

  slopes <- cbind(c(7.5, rep(4, 19)))
  steep <- simulate_items(3000, slopes, as.list(c(0, seq(-3, 3, length.out = 19))), "2pl")
  expect_warning(held <- fitMIRT(steep), class = "saltus_warning_heywood")
  expect_null(held$unbounded)
  expect_true(is.na(tidy(held)$std.error[1]))
  free <- expect_no_warning(fitMIRT(steep, slopeLimit = 20))
  expect_lt(abs(tidy(free)$estimate[1] - 7.5), 2 * tidy(free)$std.error[1])
})

test_that("copied items are unbounded under sampling and in a testlet", {
  answers <- typed_data("2pl", 400, 12, 3)
  answers$i4 <- answers$i1
  expect_unbounded(
    fitMIRT(answers, Q = simple_pattern(12, 3), seed = 1), c("a[i1,A]", "a[i4,A]", "d[i1]", "d[i4]")
  )
  answers <- plain_answers()
  answers$i2 <- answers$i1
  expect_true("sd_testlet[t]" %in% quiet_fit(answers, testlet = list(t = 1:2))$unbounded)
})

test_that("a group that never errs has unbounded terms", {
  answers <- plain_answers()
  group <- rep(1:2, c(360, 40))
  expect_null(fitMIRT(answers, group = group, free = 1)$unbounded)
  answers$i1[group == 2] <- 1
  expect_unbounded(fitMIRT(answers, group = group, free = 1), c("d[i1,2]", "a[i1,F1,2]"))
  expect_null(fitMIRT(answers, group = group)$unbounded)
  answers[group == 2, ] <- 1
  expect_unbounded(fitMIRT(answers, group = group), c("mu[2,F1]", "sd[2,F1]"))
  expect_unbounded(fitMIRT(cbind(answers, x = group - 1), traitCovariates = ~x), "delta[F1,x]")
  answers[group == 2, ] <- rep(0:1, 20)
  expect_unbounded(fitMIRT(answers, group = group), c("sd[2,F1]", "mu[2,F1]"))
})

test_that("an SD is unbounded where the reference has no spread", {
  answers <- plain_answers(800)
  group <- rep(1:2, each = 400)
  # Every pattern of four answers is equally common, so the items are independent.
  answers[group == 1, 1:4] <- expand.grid(0:1, 0:1, 0:1, 0:1)[rep(1:16, 25), ]
  expect_unbounded(
    fitMIRT(answers[1:4], itemType = "rasch", group = group, equal = "slopes"), "sd[2,F1]"
  )
})

test_that("a covariate that separates classes is unbounded", {
  withr::local_seed(1)
  class <- rep(0:1, c(250, 150))
  answers <- as.data.frame(replicate(8, rbinom(400, 1, 0.1 + 0.8 * class)))
  fit <- function(x) {
    fitMIRT(cbind(answers, x), classes = 2, density = "points", covariates = ~x, seed = 1)
  }
  expect_null(fit(class + rnorm(400))$unbounded)
  expect_unbounded(fit(class * rbinom(400, 1, 0.5)), "gamma[2,x]")
})

test_that("a theory with unbounded terms is the better one only if its rivals have them too", {
  answers <- plain_answers()
  answers$i2 <- answers$i1
  theories <- list(one = list(A = 1:8), two = list(A = 1:3, B = 4:8))
  result <- compareTheories(answers, theories, against = "one", seed = 1)
  better <- tidy(result)$better[2]
  expect_true(better %in% names(theories))
  fits <- result$fits
  fits[[setdiff(names(fits), better)]]$unbounded <- NULL
  expect_true(is.na(mirt_theory_row(2, 1, fits, lapply(fits, tested_form))$better))
  expect_match(mirt_unbounded_theories(fits), paste0("never called better: ", better))
})

test_that("a model that gains by running off gets no chi-square test", {
  answers <- plain_answers()
  answers$twin <- answers$i1
  free <- suppressWarnings(fitMIRT(answers), classes = "saltus_warning")
  table <- anova(fitMIRT(answers, itemType = "rasch"), free)
  expect_true(is.na(table$p.value[2]))
  expect_output(print(table), "set no limit to a[i1,F1]", fixed = TRUE)
})

test_that("answers that a class never gives bar no fit, nor do Heywood cases that all fits have", {
  fit <- function(...) list(unbounded = c(...))
  expect_equal(may_win(list(fit(), fit("d[i1,2]"), fit("a[i1,F1]"))), c(TRUE, TRUE, FALSE))
  expect_equal(may_win(list(fit("a[i1,F1]"), fit("a[i2,F2]", "sd[2,F1]"))), c(TRUE, FALSE))
})
