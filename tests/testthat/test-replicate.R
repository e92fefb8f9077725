test_that("a failed replication is counted and the others stand", {
  flaky <- function(i) if (i == 2) stop("no luck") else i
  expect_warning(runs <- run_replicates(4, flaky, 1, 1, ""), "1 of 4", class = "saltus_warning")
  expect_equal(runs, list(results = list(1, 3, 4), index = c(1, 3, 4), failed = 1))
  expect_refusal(run_replicates(2, function(i) stop("{no} luck"), 1, 1, ""), "{no} luck")
})

test_that("a seed fixes the replications and leaves R's stream alone", {
  draw <- function(seed) run_replicates(3, function(i) runif(1), seed, 1, "")$results
  withr::local_seed(1)
  before <- .Random.seed
  expect_identical(draw(5), draw(5))
  expect_identical(.Random.seed, before)
  expect_false(identical(draw(NULL), draw(NULL)))
  expect_identical(withr::with_seed(2, draw(NULL)), withr::with_seed(2, draw(NULL)))
})

test_that("two cluster workers give the sequential results, on one thread each, with progress", {
  skip_on_cran()
  fit <- shared_saltus_fits$ml
  studies <- function() {
    list(
      bootstrapFit(fit, 4, seed = 1), recoverParameters(fit, 4, seed = 1),
      bootstrapLRT(update(fit, classes = 1), fit, 4, seed = 1), checkFit(fit, 20, seed = 1)
    )
  }
  expected <- studies()
  previous <- future::plan(future::cluster, workers = 2)
  withr::defer(future::plan(previous))
  expect_equal(studies(), expected)

  describe <- function(i) {
    if (i == 3) stop("no luck") else c(Sys.getpid(), getOption("saltus.threads"))
  }
  environment(describe) <- baseenv()
  updates <- 0
  withr::local_options(progressr.enable = TRUE)
  expect_warning(class = "saltus_warning", withCallingHandlers(
    runs <- run_replicates(6, describe, 1, 2, ""),
    progression = function(condition) updates <<- updates + (condition$type == "update")
  ))
  workers <- do.call(rbind, runs$results)
  expect_length(setdiff(workers[, 1], Sys.getpid()), 2)
  expect_equal(workers[, 2], rep(1, 5))
  expect_equal(updates, 6)
})
