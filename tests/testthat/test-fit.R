test_that("a set of fits can be updated, and asks for one fit where it needs one", {
  fits <- fitLCA(drvSim[1:8], 1:2, starts = 5, seed = 1)
  expect_equal(glance(update(fits, starts = 6))$logLik, glance(fits)$logLik, tolerance = 1e-6)
  expect_named(update(fits, classes = 1:3), c("1", "2", "3"))
  expect_equal(nobs(fits), 418)
  expect_refusal(fits[["7"]], "no fit with 7 classes")
  expect_refusal(predict(fits), "set of fits")
  expect_refusal(coef(fits), "set of fits")
})

test_that("each size of a set is tested against the next", {
  fits <- fitLCA(earthSim, 2:4, items = 1:9, starts = 5, seed = 1)
  tests <- bootstrapLRT(fits, reps = 19, seed = 1)
  expect_equal(tests[["3"]], bootstrapLRT(fits[["2"]], fits[["3"]], reps = 19, seed = 1))
  expect_equal(tidy(tests)[1:2], data.frame(classes = 3:4, against = 2:3))
  expect_output(print(tests), "each model fits better")
  tests[["4"]]$p.value <- 0.2
  expect_output(print(tests), "stops at 3")
  expect_plot(plot(tests))
  expect_refusal(bootstrapLRT(fits, 19), "reps = 99")
})

test_that("what is undefined is NA, and BCH has no criteria", {
  one <- fitLCA(drvSim[1:4], 1)
  study <- recoverParameters(one, 3, seed = 1)
  expect_false(any(is.nan(c(vcov(one), as.matrix(tidy(study)[-1]), unlist(glance(study))))))
  weighted <- fitThreeStep(fitLCA(earthSim, 2, 1:9, starts = 4), ~age, earthSim, correction = "BCH")
  expect_true(all(is.na(glance(weighted)[c("logLik", "AIC", "BIC")])))
  expect_refusal(BIC(weighted), "no log-likelihood")
})

test_that("a decimal comma prints without a warning", {
  withr::local_options(OutDec = ",")
  expect_no_warning(capture.output(print(fitMIRT(fciSim[1:6])), print(shared_saltus_fits$bayes)))
})

test_that("a script that asks for progress gets it", {
  withr::local_options(saltus.progress = TRUE)
  seen <- 0
  withr::local_options(progressr.handlers = progressr::make_progression_handler(
    "count", list(update = function(...) seen <<- seen + 1), enable = TRUE, interval = 0,
    intrusiveness = 1
  ))
  run_replicates(5, identity, 1, 1, "Counting")
  expect_gt(seen, 2)
})
