test_that("fits saved in every format version still print, predict and plot", {
  files <- test_path("fixtures", sprintf("fits-%d.rds", seq_len(format_version)))
  for (saved in unlist(lapply(files, readRDS), recursive = FALSE)) {
    expect_output(print(saved$fit))
    expect_output(print(summary(saved$fit)))
    expect_equal(predict(saved$fit), saved$predicted, tolerance = 1e-3)
    expect_equal(tidy(saved$fit)[names(saved$table)], saved$table)
    expect_plot(plot(saved$fit))
  }
})

test_that("a set of fits can be updated, and asks for one fit where it needs one", {
  fits <- fitLCA(drvSim[1:8], 1:2, starts = 5, seed = 1)
  expect_equal(glance(update(fits, starts = 6))$logLik, glance(fits)$logLik, tolerance = 1e-6)
  expect_named(update(fits, classes = 1:3), c("1", "2", "3"))
  expect_equal(nobs(fits), 418)
  expect_refusal(fits[["7"]], "no fit with 7 classes")
  expect_refusal(predict(fits), "set of fits")
  expect_refusal(coef(fits), "set of fits")
})
