#' Trait scores, residuals and simulated answers
#'
#' `predict()` scores persons on the traits of an IRT fit, as the fit reports them: after a rotation
#' the scores are rotated to match. `fitted()` gives each item's expected score at the persons'
#' trait scores, and `residuals()` how far the answers were from it. `simulate()` draws new persons
#' from the fitted model.
#'
#' An item's score counts its steps above the lowest answer, or is 1 for a key and 0 otherwise.
#' Under classes, all but the EAP use a person's most likely class. Classes with no trait (see
#' [mirt-composite]) have no scores, and their expected answers are those of that class.
#'
#' @param object A fit from [fitMIRT()].
#' @param newdata Persons to score, with the fit's items and any covariates as columns in any order;
#'   by default those of the fit. If the fit had a `key`, they are scored with it. An answer that
#'   the fit never saw is an error.
#' @param type For `predict()`: `"score"` for trait scores; `"expected"` for each item's expected
#'   score at them; and with classes `"prob"` or `"class"`. For `residuals()`: `"response"` is the
#'   score less its expectation, and `"pearson"` that over its SD.
#' @param method How the traits are estimated:
#'   * `"EAP"` is the posterior mean, with the posterior SD as its error.
#'   * `"MAP"` is the posterior mode, with the error that the information of the test and the prior
#'     implies there. It needs normal traits.
#'   * `"WLE"` is Warm's weighted likelihood estimate, with the error \eqn{1 / \sqrt{I}}. It uses no
#'     prior, so it is not drawn towards a group's mean, and it is finite for perfect scores. It is
#'     `NA` for a trait that a person's answers do not measure.
#'
#'   Residuals use the WLE for one trait and the MAP for several. Testlet effects are at their
#'   mode, or under `"EAP"` at 0.
#' @param se Whether to return the scores' standard errors too.
#' @param group For a fit with groups, those of `newdata`: a column or a vector. By default the
#'   column that the fit used.
#' @param nsim The number of data sets.
#' @param n The number of persons in each; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @return `predict()`, `fitted()` and `residuals()` give a matrix with a row for each input row and
#'   a column for each trait, item or class. With `se = TRUE`, `predict()` gives a list of two such
#'   matrices, `score` and `se`.
#'
#'   `simulate()` gives a data frame coded like the fit's data, with answers missing as they were
#'   there and with any groups and covariates, or a list of `nsim` data frames.
#' @references Warm (1989). Weighted likelihood estimation of ability in item response theory.
#'   *Psychometrika*, 54, 427-450.
#' @seealso [scoreTable()], [plausibleValues()], [traitReliability()], [checkPersons()]
#' @examples
#' fit <- fitMIRT(fciSim[1:500, ], seed = 1)
#' predict(fit, fciSim[501:503, ], method = "WLE", se = TRUE)
#' residuals(fit, "pearson")[1:3, 1:5]
#' simulate(fit, n = 3, seed = 1)[1:10]
#' @export
predict.mirt_fit <- function(object, newdata = NULL, type = c("score", "expected", "prob", "class"),
                             method = c("EAP", "MAP", "WLE"), se = FALSE, ...,
                             threads = getOption("saltus.threads", 2), na = NULL, group = NULL) {
  type <- check_choice(type, c("score", "expected", "prob", "class"))
  method <- mirt_check_method(check_choice(method, mirt_methods), object)
  if (check_flag(se) && type != "score") abort_saltus("Only trait scores have standard errors.")
  if (type %in% c("prob", "class") && !identical(object$model$by, "class")) {
    abort_saltus("{.code type = \"{type}\"} needs a fit with {.arg classes}.")
  }
  if (type == "score") mirt_check_has_traits(object, "scores")
  persons <- mirt_persons(object, newdata, na, group)
  scores <- mirt_scores(
    object, persons$responses$codes, persons$covariates, method, type == "expected", threads
  )
  own <- function(name) expand_rows(scores[[name]], persons$responses)
  if (type %in% c("prob", "class")) {
    return(class_prediction(own("classes"), type, object$classNames))
  }
  if (se) list(score = own("score"), se = own("se")) else own(type)
}

mirt_methods <- c("EAP", "MAP", "WLE")

# NULL asks for the method that residuals take by default.
mirt_check_method <- function(method, fit) {
  normal <- fit$model$density == "normal"
  one <- ncol(fit$slopes) == 1 && mirt_has_traits(fit)
  method <- method %||% if (one) "WLE" else if (normal) "MAP" else "EAP"
  method <- check_choice(method, mirt_methods, arg = "method")
  if (method != "EAP") mirt_check_has_traits(fit, method)
  if (method == "MAP" && !normal) {
    abort_saltus(
      "{.code method = \"MAP\"} needs normal traits. Use the EAP or the WLE.", "unsupported"
    )
  }
  method
}

# By person: the `score` and its `se`, and for classes their probabilities, `classes`. With
# `residuals`, also each item's `expected` score and its variance, `spread`, and the person's `fit`.
mirt_scores <- function(fit, codes = fit$responses$codes, covariates = mirt_fit_covariates(fit),
                        method = "EAP", residuals = FALSE,
                        threads = getOption("saltus.threads", 2)) {
  run <- new_run(fit$seed, threads, "Scoring")
  model <- fit$model
  # Some curves give a posterior two modes, so the search for one starts from the mean.
  two_modes <- identical(model$by, "class") || any(model$kinds %in% c(1, 5, 6))
  scores <- if (method == "EAP" || two_modes) {
    mirt_posterior_means(fit, codes, covariates, run)
  }
  if (method != "EAP" || residuals) {
    found <- mirt_point_scores(fit, codes, covariates, scores, method, residuals, run)
    kept <- setdiff(names(found), if (method == "EAP") c("score", "se"))
    scores[kept] <- found[kept]
  }
  colnames(scores$score) <- colnames(scores$se) <- colnames(fit$slopes)
  if (residuals) colnames(scores$expected) <- colnames(scores$spread) <- names(model$types)
  scores
}

mirt_posterior_means <- function(fit, codes, covariates, run) {
  if (nrow(codes) == 0) {
    none <- matrix(0, 0, ncol(fit$slopes))
    return(list(score = none, se = none, classes = matrix(0, 0, length(fit$model$labels))))
  }
  irt_kernel(fit$model)$posterior(fit, codes, covariates, run)
}

mirt_standard_posterior <- function(fit, codes, covariates, run) {
  patterns <- mirt_patterns(codes)
  patterns$weights[] <- 1
  result <- call_core(mirt_scores_cpp(patterns, fit$model, fit$estimate, fit$basis, run))
  lapply(list(score = result$means, se = sqrt(result$variances)), function(x) {
    x[patterns$person, , drop = FALSE]
  })
}

# `eap` has the posterior means, or is NULL.
mirt_point_scores <- function(fit, codes, covariates, eap, method, residuals, run) {
  cell_of <- if (identical(fit$model$by, "class")) {
    max.col(eap$classes, "first")
  } else {
    covariates$group
  }
  estimator <- match(method, mirt_methods) - 1L
  mirt_by_cell(fit, cell_of, function(cell, rows) {
    if (method != "MAP") cell[c("root", "bends")] <- list(diag(length(cell$mean)), 0 * cell$bends)
    v <- if (method == "MAP") covariates$v[rows, , drop = FALSE]
    task <- mirt_scoring_task(fit$model, cell, codes[rows, , drop = FALSE], v, eap$score[rows, ])
    task$cell$precision[seq_along(cell$mean)] <- method == "MAP"
    found <- call_core(
      mirt_score_persons_cpp(task$persons, fit$model, task$cell, estimator, residuals, run)
    )
    se <- replace(sqrt(found$variances), found$variances > 1e5, NA)
    score <- mirt_cell_traits(cell, found$z[, seq_along(cell$mean), drop = FALSE]) + 0 * se
    c(list(score = score, se = se), if (residuals) found[c("expected", "spread", "fit")])
  })
}

# f(cell, its persons) gives a list of matrices, which are joined in the order of the persons.
mirt_by_cell <- function(fit, cell_of, f) {
  cells <- mirt_cells(fit)
  used <- union(sort(unique(cell_of)), if (length(cell_of) == 0) 1)
  parts <- lapply(used, function(k) f(cells[[k]], which(cell_of == k)))
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  lapply(do.call(Map, c(rbind, parts)), function(x) x[order(order(cell_of)), , drop = FALSE])
}

# The `cell` and its `persons` as src/mirt/scoring.h takes them: in independent standard normal
# variables, of which the testlets' come last.
mirt_scoring_task <- function(model, cell, codes, v, start = NULL) {
  traits <- length(cell$mean)
  testlets <- ncol(cell$testlets)
  whiten <- function(theta) {
    z <- matrix(0, nrow(codes), traits + testlets)
    if (length(theta) > 0) z[, seq_len(traits)] <- t(solve(cell$root, theta))
    z
  }
  means <- whiten(if (length(v) > 0) tcrossprod(cell$delta, v))
  shifts <- drop(cell$slopes %*% cell$mean)[mirt_predictor_rows(model)]
  list(
    persons = list(
      codes = codes, weights = rep(1, nrow(codes)), means = means,
      start = if (is.null(start)) means else whiten(t(matrix(start, ncol = traits)) - cell$mean)
    ),
    cell = list(
      slopes = cbind(cell$slopes %*% cell$root, cell$testlets),
      intercepts = cell$intercepts + mirt_intercept_rates(model) * shifts,
      root = cbind(cell$root, matrix(0, traits, testlets)),
      bends = c(cell$bends, numeric(testlets)), symmetric = cell$symmetric,
      precision = rep(1, traits + testlets)
    )
  )
}

# Codes as their scores.
mirt_item_scores <- function(model, codes) {
  for (j in which(!vapply(model$steps, function(steps) all(steps == seq_along(steps) - 1), TRUE))) {
    codes[, j] <- model$steps[[j]][codes[, j] + 1]
  }
  codes
}

#' @rdname predict.mirt_fit
#' @export
fitted.mirt_fit <- function(object, method = NULL, ..., threads = getOption("saltus.threads", 2)) {
  predict(object, type = "expected", method = mirt_check_method(method, object), threads = threads)
}

#' @rdname predict.mirt_fit
#' @export
residuals.mirt_fit <- function(object, type = c("response", "pearson"), method = NULL, ...,
                               threads = getOption("saltus.threads", 2)) {
  type <- check_choice(type, c("response", "pearson"))
  found <- mirt_residuals(object, mirt_check_method(method, object), threads)
  divisor <- if (type == "pearson") sqrt(found$spread) else 1
  expand_rows(found$residuals / divisor, object$responses)
}

# mirt_scores() of the fit's persons, with their `residuals`, and `spread` only where they answered.
mirt_residuals <- function(fit, method, threads = getOption("saltus.threads", 2)) {
  found <- mirt_scores(fit, method = method, residuals = TRUE, threads = threads)
  found$residuals <- mirt_item_scores(fit$model, fit$responses$codes) - found$expected
  found$spread[is.na(found$residuals)] <- NA
  found
}

#' @rdname predict.mirt_fit
#' @export
simulate.mirt_fit <- function(object, nsim = 1, seed = NULL, n = NULL, ...) {
  if (!is.null(n)) n <- check_count(n)
  key <- object$responses[["key"]]
  simulate_many(nsim, seed, function() {
    sample <- draw_sample(object, n)
    table <- decode_responses(
      mirt_unscore(sample$codes, key), key$coding %||% object$responses$coding
    )
    table[names(object$personColumns)] <- lapply(object$personColumns, `[`, sample$persons)
    table
  })
}
