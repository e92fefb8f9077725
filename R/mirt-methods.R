#' Estimates and summaries of an IRT fit
#'
#' @section Forms:
#' * `"ad"`: slopes `a` and intercepts `d`, as in [fitMIRT()].
#' * `"ab"`: slopes and difficulties \eqn{b = -d / a}. Here \eqn{a} is the item's slope on the
#'   general trait if there is one, its only slope if it has only one, and otherwise its overall
#'   slope \eqn{\sqrt{a' \Phi a}}. For a partial-credit item \eqn{d} is the step
#'   \eqn{d_k - d_{k-1}}.
#' * `"standardised"`: `loading` and `threshold`, which are \eqn{a} and \eqn{-d} divided by
#'   \eqn{\sqrt{1.702^2 + a' \Phi a}}. A partial-credit item gets those of the cut normal response
#'   with the same shares of answers and the same covariance with the traits, so they mean what a
#'   graded item's do.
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
  form <- mirt_check_form(form)
  stats::setNames(mirt_values(object, object, form), mirt_term_names(object, form))
}

#' @rdname mirt-methods
#' @export
tidy.mirt_fit <- function(x, form = "ad", conf.level = 0.95, ..., conf.int = TRUE) {
  covariance <- vcov(x, form, ...)
  table <- wald_table(coef(x, form), std_errors(covariance), conf.level, term_df(x))
  if (form == "ab") table <- mirt_fieller_limits(table, covariance, mirt_dividing_slopes(x))
  kinds <- mirt_term_kinds(x)
  table <- mirt_guessing_limits(
    table, mirt_guess_terms(x), kinds == "slope", names(x$model$constraints$fixed)
  )
  if (x$model$exploratory && mirt_is_oblique(x$rotation)) {
    table <- mirt_oblique_limits(table, x, vcov(x, "standardised", ...))
  }
  tied <- match(mirt_pair_cells(x$model), which(x$model$pattern))
  lowest <- c(guess = 0, cor = -1)[kinds]
  for (limit in c("conf.low", "conf.high")) {
    table[[limit]] <- ifelse(is.na(lowest), table[[limit]], pmin(pmax(table[[limit]], lowest), 1))
    products <- table[[limit]][kinds == "product"]
    ratio <- rep(abs(table$estimate[kinds == "product"]), each = 2)
    table[tied, limit] <- mirt_pair_slopes(x, products) * abs(table$estimate[tied]) / sqrt(ratio)
  }
  table[tied, c("conf.low", "conf.high")] <- list(
    pmin(table$conf.low, table$conf.high)[tied], pmax(table$conf.low, table$conf.high)[tied]
  )
  loose <- x$model$unidentified[, colnames(x$slopes), drop = FALSE]
  unscaled <- colSums(x$model$pattern & !loose) == 0
  pairs <- mirt_free_pairs(ncol(loose), mirt_uncorrelated(x))
  table$identified <- !table$term %in% x$model$unseen & !c(
    loose[x$model$pattern], logical(length(x$intercepts)), outer(unscaled, unscaled, `|`)[pairs],
    logical(length(x$model$paired))
  )
  table
}

#' @rdname mirt-methods
#' @export
glance.mirt_fit <- function(x, ...) {
  table <- likelihood_glance(x)
  factors <- if (mirt_has_traits(x)) ncol(x$slopes) else 0L
  data.frame(table[1:2], logLik.se = x$logLik.se, table[-(1:2)], factors = factors)
}

#' @rdname mirt-methods
#' @export
summary.mirt_fit <- function(object, conf.level = 0.95, ...) {
  traits <- mirt_variance_table(object)
  traits$reliability <- unname(mirt_reliability(object))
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
