#' Estimates and summaries of an IRT fit
#'
#' @section Forms:
#' * `"ad"`: slopes `a` and intercepts `d`, as in [fitMIRT()].
#' * `"ab"`: slopes and difficulties \eqn{b = -d / a}. Here \eqn{a} is the item's slope on the
#'   general trait if there is one, its only slope if it has only one, and otherwise its overall
#'   slope \eqn{\sqrt{a' \Phi a}}, where \eqn{\Phi} has the traits' correlations, in the reference
#'   group or class if there is one. For a partial-credit item \eqn{d} is the step
#'   \eqn{d_k - d_{k-1}}.
#' * `"standardised"`: `loading` and `threshold`, which are \eqn{a} and \eqn{-d} divided by
#'   \eqn{\sqrt{1.702^2 + a' \Phi a}}. A partial-credit item gets those of the cut normal response
#'   with the same shares of answers and the same covariance with the traits, so they mean what a
#'   graded item's do. Traits whose means and SDs are terms are standardised first. This form is
#'   for one normal population with one curve per item.
#'
#' @section Standard errors:
#' They are computed when first asked for. For an exploratory
#' fit they allow for the rotation being estimated too. A term on a boundary, or one that the data
#' do not determine, has `NA`, and so have the terms of a Heywood case. The error of a shrunk slope
#' is its posterior SD under the penalty.
#'
#' @section Intervals:
#' They are Wald intervals, except for these terms:
#' * A difficulty that is divided by one slope has Fieller's interval for a ratio. Where that slope
#'   may be 0, the interval is the whole line.
#' * The lower limit of a guessing probability is Wald's for its square, and is 0 where the item's
#'   slope may be 0. An item whose guessing has ended at 0 gets no intervals.
#' * An oblique rotation underestimates the factors' correlations in small samples. Their intervals
#'   are extended by that bias, estimated by rotating 20 draws of the loadings.
#'
#' @param x,object A fit from [fitMIRT()].
#' @param form See below.
#' @param information `"observed"` inverts the observed information, and `"outer"` the quicker sum
#'   of outer products of the persons' scores. `"auto"` takes the first, except in very large
#'   problems with three or more traits and over 20 persons per parameter.
#' @param conf.level The coverage of the intervals.
#' @param conf.int Ignored: the intervals are always given.
#' @param cutoff Exploratory loadings smaller than this are left blank.
#' @inheritParams saltus-arguments
#' @param ... `tidy()` and `summary()` pass them to `vcov()`.
#' @return `coef()` gives a named vector and `vcov()` a matrix.
#'
#'   `tidy()` gives each `term`, its `estimate`, `std.error` and interval, and whether it is
#'   `identified`. `glance()` adds `logLik.se`, the integration error, and the number of `factors`
#'   to the usual columns.
#'
#'   `summary()` gives a list with the `fit`, its `estimates`, and the data frame `traits`: each
#'   trait's `variance` (its part of the summed communalities), that as a `share` of all the items'
#'   variance, and its `reliability`.
#' @examples
#' fit <- fitMIRT(fciSim[1:1000, 1:8])
#' summary(fit)
#' tidy(fit, form = "ab")
#' loadings(fit)
#' @name mirt-methods
#' @order 1
NULL

#' @rdname mirt-methods
#' @export
coef.mirt_fit <- function(object, form = "ad", ...) {
  form <- mirt_check_form(form, object)
  if (form == "ad") {
    return(object$coefficients)
  }
  stats::setNames(mirt_reformer(object, form)(object$coefficients), mirt_form_names(object, form))
}

#' @rdname mirt-methods
#' @export
tidy.mirt_fit <- function(x, form = "ad", conf.level = 0.95, ..., conf.int = TRUE) {
  covariance <- vcov(x, form, ...)
  table <- wald_table(coef(x, form), std_errors(covariance), conf.level, term_df(x))
  if (form == "ab") table <- mirt_fieller_limits(table, covariance, mirt_dividing_slopes(x))
  kinds <- mirt_term_kinds(x)
  table <- mirt_guessing_limits(
    table, mirt_guess_terms(x), kinds == "a", names(x$model$constraints$fixed)
  )
  if (x$model$exploratory && mirt_is_oblique(x$rotation)) {
    table <- mirt_oblique_limits(table, x, vcov(x, "standardised", ...))
  }
  table <- wilson_limits(table, which(kinds == "pi" & !is.na(table$std.error)))
  range <- unname(term_ranges[composite_ranges(kinds), , drop = FALSE])
  table$conf.low <- pmax(table$conf.low, range[, 1])
  table$conf.high <- pmin(table$conf.high, range[, 2])
  if (any(kinds == "product")) table <- mirt_pair_limits(table, x)
  table$identified <- !names(x$coefficients) %in% mirt_unidentified_terms(x$model)
  if (is.null(x$classNames)) {
    return(table)
  }
  own <- !composite_shared(x$model)[x$model$terms$slot]
  cells <- ifelse(own, col(x$model$map$term)[x$model$terms$at], NA)
  with_class_names(table, x$classNames, c(cells, seq_along(x$classNames)))
}

#' @rdname mirt-methods
#' @export
glance.mirt_fit <- function(x, ...) {
  table <- mirt_glance(x)
  if (!is.null(x$model$by)) table[[mirt_cell_nouns[[x$model$by]]]] <- length(x$model$labels)
  table
}

mirt_cell_nouns <- c(group = "groups", class = "classes")

mirt_glance <- function(fit) {
  table <- likelihood_glance(fit)
  factors <- if (mirt_has_traits(fit)) ncol(fit$slopes) else 0L
  data.frame(table[1:2], logLik.se = fit$logLik.se, table[-(1:2)], factors = factors)
}

#' @rdname mirt-methods
#' @export
summary.mirt_fit <- function(object, conf.level = 0.95, ...) {
  traits <- if (mirt_has_traits(object)) {
    cbind(mirt_variance_table(object), reliability = unname(mirt_reliability(object)))
  }
  structure(
    list(
      fit = object, traits = traits, estimates = tidy(object, conf.level = conf.level, ...),
      information = mirt_choose_information(object, list(...)$information %||% "auto")
    ),
    class = "summary.mirt_fit"
  )
}

mirt_variance_table <- function(fit) {
  loadings <- unclass(fit$loadings)
  variance <- colSums(loadings * (loadings %*% mirt_known_cor(fit)))
  data.frame(
    trait = colnames(loadings), variance = variance, share = variance / nrow(loadings),
    row.names = NULL
  )
}
