saved_results <- unlist(
  lapply(list.files(test_path("fixtures"), full.names = TRUE), readRDS), FALSE
)
# Classes that no release has saved yet.
saved_results$structureSet <- list(
  fit = fitLPA(iris[1:4], 1:2, c("equal", "varying"), starts = 5, seed = 1)
)
registered <- getNamespaceInfo("saltus", "S3methods")

test_that("results saved in every format version open with the same numbers", {
  classes <- unlist(lapply(saved_results, function(saved) class(saved$fit)))
  # Another test registers the class foreign_fit.
  expect_identical(setdiff(unlist(registered[, 2]), c(classes, "foreign_fit")), "default")
  for (saved in saved_results) {
    fit <- saved$fit
    expect_output(print(fit))
    if (inherits(fit, "saltus_model") && !inherits(fit, "saltus_fit_set")) {
      expect_output(print(summary(fit)))
    }
    if (inherits(fit, "mirt_fit") && !mirt_has_traits(open_result(fit))) {
      expect_refusal(predict(fit), "no trait")
    } else if (!is.null(saved$predicted)) {
      expect_equal(predict(fit), saved$predicted, tolerance = 1e-3)
    }
    drawn <- any(registered[, 1] == "plot" & registered[, 2] %in% class(fit)) &&
      (!inherits(fit, "mirt_correlations") || rlang::is_installed("igraph"))
    if (drawn) expect_plot(plot(fit))
    if (is.null(saved$table)) next
    # A tied pair has gained a term for its product, from which its slopes take their intervals.
    paired <- length(if (inherits(fit, "mirt_fit")) fit$model$paired) > 0
    # Guessing and the correlations of oblique factors no longer have Wald intervals.
    last <- if (inherits(fit, "mirt_fit_set")) fit[[length(fit)]] else fit
    wider <- inherits(last, "mirt_fit") &&
      (any(last$model$types == "3pl") || mirt_is_oblique(last$rotation))
    columns <- setdiff(names(saved$table), if (paired || wider) c("conf.low", "conf.high"))
    # IRT errors are not saved. Those of rotated terms were found by differences, to half a percent.
    # Sampled ones are differences in single precision, which follow the compiler's rounding.
    rotated <- inherits(fit, "mirt_fit_set")
    sampled <- inherits(fit, "mirt_fit") && NCOL(fit$slopes) > 2
    table <- head(tidy(fit)[columns], nrow(saved$table))
    if (rotated || sampled) expect_equal(table$estimate, saved$table$estimate)
    tolerance <- if (rotated) 5e-3 else if (sampled) 1e-3 else 1e-4
    expect_equal(table, saved$table[columns], tolerance = tolerance)
  }
})

test_that("old fits serve the verbs that refit them", {
  old <- lapply(readRDS(test_path("fixtures", "results-1.rds")), `[[`, "fit")
  for (fit in old[c("saltusML", "lca", "mirtPaired", "mirtCredit")]) {
    expect_equal(nrow(bootstrapFit(fit, 3, seed = 1)$replicates), 3)
    expect_s3_class(
      glance(if (inherits(fit, "mirt_fit")) checkFit(fit) else checkFit(fit, 20)), "data.frame"
    )
  }
  expect_equal(anova(old$saltusML, old$saltusSlopes)$statistic, old$anova$statistic)
  earth <- earthSim[1:200, ]
  again <- fitThreeStep(old$lca, ~ age + sex, earth, coding = "effect", cluster = "classroom")
  expect_equal(coef(again), coef(old$threeStep))
  # Clustered errors have since gained the factor G / (G - 1), which step 1's part does not take.
  gain <- diag(vcov(again)) / diag(vcov(old$threeStep))
  expect_true(all(gain > 1 & gain < 1 + 1 / again$df))
  expect_true(glance(checkStages(old$saltus))$ordered)
  expect_refusal(AIC(old$threeStepBCH), "no log-likelihood")
})

test_that("every method refuses an unknown argument, and a format from the future", {
  results <- lapply(saved_results, `[[`, "fit")
  internal <- c(
    "refitter", "draw_answers", "tested_form", "linearise", "term_table", "reorder_classes",
    "item_table", "step_one", "[", "[[", "Ops", "Math", "as.data.frame", "formula",
    "matched_terms"
  )
  for (i in which(!registered[, 1] %in% internal & registered[, 2] != "default")) {
    result <- Find(function(x) inherits(x, registered[[i, 2]]), results)
    if (is.null(result)) next
    method <- get(paste(registered[i, 1:2], collapse = "."))
    if ("NextMethod" %in% all.names(body(method))) method <- get(registered[[i, 1]])
    expect_error(
      method(result, nonsense = 1), class = "saltus_error", label = toString(registered[i, 1:2])
    )
    if (!is.list(result) || is.null(.subset2(result, "formatVersion"))) next
    result$formatVersion <- 99L
    expect_error(method(result), class = "saltus_error_version")
  }
  expect_refusal(print(replace(results$lca, "formatVersion", 3L)), "version 3", "Fit the model")
  future <- replace(results$lca, "formatVersion", 99L)
  expect_refusal(bootstrapFit(future), "version 99")
  expect_refusal(fitThreeStep(future, ~age, earthSim), "version 99")
})

test_that("tidy() and glance() take the arguments with which modelsummary calls them", {
  results <- lapply(readRDS(test_path("fixtures", "results-5.rds")), `[[`, "fit")
  fits <- c("saltus", "saltusML", "lca", "profiles", "threeStep", "distal", "mirt", "mirtGroups")
  for (fit in results[fits]) {
    table <- tidy(fit, conf.int = FALSE, vcov = NULL, coef_rename = FALSE)
    if (inherits(fit, "lca_three_step")) {
      expect_equal(exp(table$estimate[2:3]), tidy(fit, type = "oddsRatios")$estimate)
    } else {
      expect_identical(table, tidy(fit))
    }
    expect_identical(glance(fit, gof_map = NULL), glance(fit))
  }
})
