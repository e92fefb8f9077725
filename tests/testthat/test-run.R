test_that("long work reports progress, and stops when the report does", {
  fit <- shared_saltus_fits$bayes
  persons <- fitted_persons(fit)
  run <- new_run(1, 2, "")
  mode <- find_saltus_mode(fit$model, persons, fit$control, run)
  seen <- numeric()
  run$progress <- function(fraction) {
    seen <<- c(seen, fraction)
    if (length(seen) == 3) stop("enough")
  }
  control <- saltus_control(2, 1e5, 100, NULL, 1)
  expect_error(saltus_bayes(fit$model, persons, mode, control, run, FALSE), "enough")
  expect_true(!is.unsorted(seen) && seen[3] > 0 && seen[3] < 1)
})

test_that("Ctrl-C stops every family's long calls, and leaves R usable", {
  skip_on_cran()
  skip_on_os("windows")
  session <- callr::r_session$new()
  withr::defer(session$close())
  session$run(function() library(saltus))
  long_calls <- alist(
    fitSaltusMD(drvSim, drvItems, warmup = 1e5, chains = 64),
    fitLCA(drvSim, 20, starts = 1e5), fitMIRT(drvSim, 8, starts = 1000),
    fitTaxometrics(simulateIndicators(tune = FALSE), "group", samples = 5e4),
    compareStructures(drvSim, reps = 1e4), saltus:::column_span(matrix(runif(1.6e7), 4000))
  )
  attempt <- function(call) tryCatch(eval(call), interrupt = function(condition) "stopped")
  for (call in long_calls) {
    session$call(attempt, list(call))
    Sys.sleep(1)
    session$interrupt()
    session$poll_process(20000)
    expect_identical(session$read()$result, "stopped")
  }
  expect_equal(session$run(function() nobs(fitSaltus(drvSim, drvItems$group, method = "ml"))), 418)
})

test_that("fits work inside forked workers", {
  skip_on_cran()
  skip_on_os("windows")
  expected <- coef(quick_saltus())
  forked <- parallel::mclapply(1:2, function(i) coef(quick_saltus()), mc.cores = 2)
  expect_identical(forked, list(expected, expected))
})
