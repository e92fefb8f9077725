#' Summarise a Saltus fit
#'
#' `print()` shows what each class can do (see [checkStages()]), the class and trait parameters, and
#' a verdict on the estimation. `summary()` adds the item parameters and the quality of the
#' classification.
#'
#' @section The verdict:
#' A Bayesian fit has converged when every R-hat is under 1.01, every bulk and tail effective
#' sample size (ESS) is at least 400, and no iteration diverged. R-hat compares the chains with one
#' another; the ESS is the number of independent draws that would be as precise; a divergence means
#' that the sampler met a region it could not follow. Where there are [several modes][pickMode],
#' their shares must be known to 0.03, those without chains must hold under 10%, and divergences in
#' one that holds under 1% do not count. No two classes may have changed places in over 1% of the
#' draws, judged by the persons' class probabilities. By either method,
#' the best mode must have been found more than once; see [saltus-search].
#'
#' The classes count as separated when they beat one class (by BIC, and by chi-square at 0.001),
#' each class differs from every other by two standard errors in some `tau`, and each holds at least
#' five persons. [checkStages()] says when they are called stages.
#'
#' @param object,x A fit from [fitSaltusMD()] or [fitSaltus()].
#' @param conf.level The coverage of the intervals: posterior quantiles, or normal intervals on a
#'   scale that respects each term's range. The latter are wider where classes overlap much for the
#'   sample's size.
#' @param ... Not used.
#' @return `tidy()` gives a data frame with `term`, `estimate`, `std.error`, `conf.low` and
#'   `conf.high`, and for Bayesian fits `rhat`, `ess_bulk` and `ess_tail`. `glance()` gives one row,
#'   with the `lead` of [checkStages()] and the number of `modes` that hold 5% of a posterior.
#'   By maximum likelihood it has `logLik.se`, the integration error, which is 0 on the grid.
#'   `summary()` gives a list with `stages`, `estimates` and `meanModalProbability`.
#' @examples
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' summary(fit)
#' glance(fit)
#' @export
summary.saltus_fit <- function(object, conf.level = 0.95, ...) {
  result <- saltus_overview(object, conf.level)
  probability <- saltus_class_posterior(object, fitted_persons(object))
  if (object$model$classes > 1) {
    modal <- do.call(pmax, as.data.frame(probability))
    result$meanModalProbability <- stats::weighted.mean(modal, object$responses$weights)
  }
  structure(result, class = "summary.saltus_fit")
}

#' @rdname summary.saltus_fit
#' @export
tidy.saltus_fit <- function(x, conf.level = 0.95, ...) {
  table <- if (x$method == "ml") {
    saltus_wald_table(x, conf.level)
  } else {
    posterior_table(x, conf.level)
  }
  table[table$term %in% x$model$unseen, 2:5] <- NA
  if (is.null(x$classNames)) {
    return(table)
  }
  classes <- lapply(saltus_layout(x$model), function(rows) rows[["g"]] %||% rep(NA, nrow(rows)))
  classes$pi <- seq_along(classes$pi)
  with_class_names(table, x$classNames, unlist(classes))
}

#' @export
coef.saltus_fit <- function(object, ...) replace(object$coefficients, object$model$unseen, NA)

posterior_table <- function(x, conf.level) {
  shares <- tail_shares(check_level(conf.level))
  limits <- apply(x$draws, 3, stats::quantile, shares, names = FALSE)
  data.frame(
    term = names(coef(x)), estimate = coef(x), std.error = sqrt(diag(vcov(x))),
    conf.low = limits[1, ], conf.high = limits[2, ], x$diagnostics, row.names = NULL
  )
}

#' @rdname summary.saltus_fit
#' @export
glance.saltus_fit <- function(x, ...) {
  estimation <- if (x$method == "ml") {
    table <- likelihood_glance(x)
    data.frame(
      table[1:2], logLik.se = x$logLik.se %||% NA_real_, table[-(1:2)], starts = x$starts$tried,
      startsAtBest = x$starts$best
    )
  } else {
    data.frame(
      nobs = x$nobs, converged = x$converged, draws = length(x$modeOf),
      worst_diagnostics(x$diagnostics), divergences = count_divergences(x),
      modes = sum(tabulate(x$modeOf) >= 0.05 * length(x$modeOf))
    )
  }
  data.frame(
    method = x$method, classes = x$model$classes, dimensions = count_dimensions(x$model),
    estimation, separated = x$separated, ordered = judge_stages(x)$ordered,
    lead = best_rival(x$rivals)$lead
  )
}

#' @export
print.saltus_fit <- function(x, ...) {
  print_saltus_overview(saltus_overview(x, 0.95), items = FALSE)
  invisible(x)
}

#' @export
print.summary.saltus_fit <- function(x, ...) {
  print_saltus_overview(x, items = TRUE)
  invisible(x)
}
