test_that("a clear case of each kind gets its verdict, and fits that can be used", {
  skip_on_cran()
  withr::local_seed(4)
  profiles <- rbind(rep(-1.7, 12), rep(c(-1.7, 1.7), 6), rep(1.7, 12))
  cases <- list(
    categorical = draw_binary(profiles[sample(3, 600, TRUE), ]),
    dimensional = draw_binary(spread_items(matrix(0.9 * (rgamma(1000, 4) - 4), 1000, 14))),
    mixed = drvSim
  )
  for (kind in names(cases)) {
    data <- cases[[kind]]
    result <- compareStructures(data, seed = 1)
    expect_identical(glance(result)$verdict, kind)
    expect_gte(glance(result)$probability, 0.9)
    expect_no_match(capture_output(print(result)), "badly|settle")
    finalists <- finalist_rows(result)[structure_kinds, ]
    expect_equal(unname(vapply(result$fits, BIC, 0)), finalists$BIC)
    again <- suppressWarnings(update(result$fits[[kind]], seed = 2))
    expect_within(again$logLik, result$fits[[kind]]$logLik, 0.05)
    expect_identical(names(again$responses$coding), names(data))
  }
})

test_that("continua that make false classes are not called classes", {
  skip_on_cran()
  withr::local_seed(6)
  groups <- rep(1:2, 8)
  on <- function(trait, slopes = 1.7) spread_items(outer(trait, rep_len(slopes, 16)))
  passages <- matrix(rnorm(4000, 0, 1.4), 1000)[, rep(1:4, each = 2)]
  cases <- list(
    slopes = draw_binary(on(rnorm(1000), c(0.8, 2))),
    flat = draw_binary(on(runif(1000, -1.7, 1.7))), heavy = draw_binary(on(rt(1000, 4) / sqrt(2))),
    guessing = draw_binary(on(rnorm(1000), 2.2) + 99 * (runif(16000) < 0.25)),
    testlets = draw_binary(on(rnorm(1000)) + cbind(passages, 0 * passages))
  )
  for (data in cases) {
    expect_identical(quick_structures(data, itemGroup = groups)$leaning, "dimensional")
  }
})

test_that("the result has a row per model, a calibration, held-out scores, printouts and plots", {
  skip_on_cran()
  groups <- setNames(drvItems$group, drvItems$item)[1:12]
  compare <- function(data, ...) quick_structures(data, ..., itemGroup = groups, classes = 4)
  data <- drvSim[1:12]
  data[1:20, 3] <- NA
  result <- compare(data, reps = 3, folds = 2)
  table <- tidy(result)
  expect_match(glance(result)$best, "^Saltus")
  expect_equal(table$BIC, -2 * table$logLik + table$npar * log(418))
  expect_equal(sum(result$probabilities), 1)
  expect_identical(is.na(table$logScore), !table$finalist)
  expect_true(all(table$logScore < table$logLik - table$npar / 2, na.rm = TRUE))
  expect_equal(unname(rowSums(result$calibration)), rep(3, 3))
  expect_equal(sum(result$calibration["mixed", c("mixed", "ambiguous")]), 3)
  expect_output(print(result), "mixed \\(probability.*both in kind and in degree.*Calibration")
  listed <- sum(grepl("[0-9]  (categorical|dimensional|mixed) ", capture.output(summary(result))))
  expect_equal(listed, nrow(table))
  for (type in c("evidence", "calibration")) expect_plot(plot(result, type = type))
  expect_setequal(as.character(plot(result, type = "all")$data$model), table$model)

  # Neither the order of rows and columns, nor a frequency table, nor the threads change anything.
  shown <- c("model", "logLik", "behind")
  turned <- compare(data[418:1, 12:1], reps = 3, threads = 1)
  expect_equal(tidy(turned)[shown], table[shown], tolerance = 1e-4)
  expect_equal(turned$probabilities, result$probabilities, tolerance = 1e-4)
  counts <- vctrs::vec_count(data)
  counted <- compare(counts$key, weights = counts$count)
  expect_equal(tidy(counted)[shown], table[shown], tolerance = 1e-4)
  expect_refusal(plot(counted, type = "calibration"), "no simulated samples")
})

test_that("data that cannot tell are ambiguous, and the persons that they ask for settle it", {
  skip_on_cran()
  withr::local_seed(7)
  draw <- function(n) draw_binary(spread_items(matrix(sample(c(-0.8, 0.8), n, TRUE), n, 8)))
  few <- compareStructures(draw(150), seed = 1)
  expect_identical(few$verdict, "ambiguous")
  expect_output(print(few), "do not settle.*persons\\s+would\\s+settle")
  expect_identical(compareStructures(draw(2 * few$needed), seed = 1)$verdict, "categorical")
  four <- compareStructures(draw_binary(matrix(rnorm(300), 300, 4)), seed = 1)
  expect_identical(four$verdict, "ambiguous")
})

test_that("a lead that the leader's own samples belie, and a rival cut short, cost the verdict", {
  kinds <- function(...) setNames(c(...), structure_kinds)
  evidence <- list(
    logLik = kinds(-50, -100, -200), npar = kinds(30, 10, 30), price = kinds(180, 60, 180)
  )
  evidence$aic <- kinds(160, 140, 500)
  samples <- function(gap) {
    data.frame(
      truth = rep(structure_kinds, 4), categorical = -100 + gap + rep(c(-2, 2), each = 6),
      dimensional = -100, mixed = -200
    )
  }
  expect_identical(likely_kind(rule_probabilities(evidence, samples(50))), "dimensional")
  evidence$aic[2] <- 165
  expect_identical(likely_kind(rule_probabilities(evidence, samples(50))), "dimensional")
  expect_identical(likely_kind(rule_probabilities(evidence, samples(0))), "ambiguous")
  expect_identical(doubt(evidence, samples(0), c("dimensional", "categorical")), "unlike")
  expect_identical(doubt(evidence, samples(50), c("dimensional", "categorical")), "mimicry")
  expect_equal(unname(kind_probabilities(log(c(2, 6, 3)))), c(0.6, 0.3, 0.1))

  skip_on_cran()
  withr::local_seed(8)
  profiles <- matrix(sample(c(-2.5, 2.5), 96, TRUE), 6)
  data <- draw_binary(profiles[sample(6, 900, TRUE), ])
  stopped <- quick_structures(data, classes = 3, factors = 2)
  expect_identical(stopped$verdict, "ambiguous")
  expect_output(print(stopped), "raise\\s+classes.*fits\\s+badly")
})

test_that("nominal items, continuous indicators, booklets and large samples get their verdicts", {
  skip_on_cran()
  withr::local_seed(9)
  class <- sample(3, 500, TRUE)
  options <- replicate(6, sample(c("red", "green", "blue"))[
    ifelse(runif(500) < 0.7, class, sample(3, 500, TRUE))
  ])
  nominal <- quick_structures(options)
  expect_identical(nominal$verdict, "categorical")
  expect_output(print(nominal), "6 nominal")

  scores <- simulateIndicators("categorical", seed = 1)[1:4]
  continuous <- quick_structures(scores)
  expect_identical(continuous$verdict, "categorical")
  expect_gt(continuous$taxometrics$ccfi, 0.6)
  expect_equal(tidy(quick_structures(exp(scores / 2))), tidy(continuous))
  fit <- continuous$fits$categorical
  fit$call$data[[2]] <- quote(scores)
  expect_within(update(fit, seed = 1)$logLik, fit$logLik, 0.01)

  booklets <- draw_binary(spread_items(matrix(1.6 * rnorm(1200), 1200, 18)))
  booklets[1:600, 1:6] <- booklets[601:1200, 13:18] <- NA
  expect_identical(quick_structures(booklets)$verdict, "dimensional")
  booklets[1:600, 7:12] <- NA
  expect_refusal(quick_structures(booklets), "Nobody answered both")

  fit <- fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1)
  large <- quick_structures(simulate(fit, n = 6000, seed = 1), items = 1:24)
  expect_identical(large$verdict, "mixed")
  expect_equal(nobs(large$fits$mixed), 6000)
  expect_identical(is.na(tidy(large)$logLik), !tidy(large)$finalist)
  expect_output(print(large), "raced\\s+on\\s+4,167")
})

test_that("the balance-scale answers are not said to differ in degree", {
  skip_on_cran()
  expect_true(compareStructures(balanceScale, seed = 1)$verdict != "dimensional")
})

test_that("the CCFI is given where the data suit it, and otherwise the reason", {
  withr::local_seed(5)
  taxon <- rbinom(500, 1, 0.4)
  data <- matrix(rbinom(8000, 1, 0.25 + 0.5 * taxon), 500)
  data[, 3] <- 1 - data[, 3]
  taxometrics <- function(data) {
    race <- list2env(list(course = course_of(data), step = identity, runners = list()))
    enter(race, new_form(family = "lca", classes = 2))
    structure_taxometrics(race, NULL, 1, 2)
  }
  expect_gt(taxometrics(data)$ccfi, 0.6)
  expect_match(taxometrics(data[1:200, ])$reason, "at least 300")
  expect_match(taxometrics(data[, 1:6])$reason, "too few")
})

test_that("data that cannot give a verdict are refused", {
  expect_refusal(compareStructures(drvSim[1:30, ]), "30 persons")
  expect_refusal(compareStructures(drvSim[1:3]), "at least 4")
  expect_refusal(compareStructures(drvSim, folds = 1), "`folds`")
  expect_refusal(compareStructures(cbind(drvSim, age = 1:418 / 7)), "\"age\"")
  expect_refusal(compareStructures(drvSim, itemGroup = 1:3), "3")
  expect_refusal(
    compareStructures(drvSim, weights = rep(0.5, 418), weightType = "frequency"), "whole numbers"
  )
})

test_that("with few items, thrift alone does not make classes a trait", {
  skip_on_cran()
  withr::local_seed(10)
  for (set in 1:4) {
    data <- draw_binary(spread_items(matrix(sample(c(-0.9, 0.9), 300, TRUE), 300, 4)))
    expect_true(compareStructures(data, reps = 6)$verdict != "dimensional")
    expect_true(quick_structures(data)$verdict != "dimensional")
  }
})
