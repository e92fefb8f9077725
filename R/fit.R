# What the fits of all families share. A fit has the classes <family>_fit and saltus_model.
# The methods here read these fields, where the family has them:
#   call, nobs, converged, coefficients (named), vcov, logLik, npar, scaling (the mean design
#   effect)

format_version <- 6L

new_fit <- function(fields, class) {
  structure(c(fields, list(formatVersion = format_version)), class = c(class, "saltus_model"))
}

#' Methods that all fits share
#'
#' `coef()`, `vcov()` and `confint()` use the terms that `tidy()` lists. [stats::update()],
#' [stats::AIC()] and [stats::BIC()] work as usual.
#'
#' @param object A fit.
#' @param parm The names or positions of the terms; all by default.
#' @param level The coverage of the intervals.
#' @param ... `confint()` passes them to the fit's `tidy()`. Otherwise not used.
#' @return `coef()` gives a named vector, `vcov()` and `confint()` a matrix, `logLik()` an object of
#'   class `logLik`, and `nobs()` the number of persons in the fit. Under a survey design the `df`
#'   of `logLik()` is the number of parameters times their mean design effect.
#' @name saltus-methods
NULL

#' @rdname saltus-methods
#' @export
coef.saltus_model <- function(object, ...) {
  object$coefficients %||% abort_saltus("This result has no estimates of its own. See {.fn tidy}.")
}

#' @rdname saltus-methods
#' @export
vcov.saltus_model <- function(object, ...) {
  object$vcov %||% abort_saltus("This fit has no covariance matrix of its estimates.")
}

#' @rdname saltus-methods
#' @export
nobs.saltus_model <- function(object, ...) object$nobs

#' @rdname saltus-methods
#' @export
logLik.saltus_model <- function(object, ...) {
  if (is.null(object[["logLik"]])) {
    abort_saltus(
      "{.arg object} was not fitted by maximum likelihood, so it has no log-likelihood, AIC or BIC."
    )
  }
  df <- if (is.null(object$scaling)) object$npar else effective_parameters(object)
  structure(object[["logLik"]], df = df, nobs = object$nobs, class = "logLik")
}

#' @rdname saltus-methods
#' @export
confint.saltus_model <- function(object, parm, level = 0.95, ...) {
  coef(object)
  table <- tidy(object, conf.level = check_level(level), ...)
  terms <- if (inherits(object, "lca_three_step")) names(coef(object)) else table$term
  limits <- cbind(table$conf.low, table$conf.high)
  dimnames(limits) <- list(terms, paste(100 * tail_shares(level), "%"))
  if (missing(parm)) {
    return(limits)
  }
  if (!all(parm %in% c(rownames(limits), seq_len(nrow(limits))))) {
    abort_argument("parm", "among the names of `coef(object)`", parm)
  }
  limits[parm, , drop = FALSE]
}

# Some results have no model of the answers, or hold several.
refuse_verb <- function(verb, object, ...) {
  abort_saltus(c(
    "{.fn {verb}} does not apply to a result of class {.cls {class(object)[1]}}.",
    i = if (inherits(object, "saltus_structures")) "Use one of its {.field fits}."
  ), "unsupported")
}

#' @export
anova.saltus_model <- function(object, ...) refuse_verb("anova", object, ...)

#' @export
predict.saltus_model <- function(object, ...) refuse_verb("predict", object, ...)

#' @export
fitted.saltus_model <- function(object, ...) refuse_expected_answers("fitted")

#' @export
residuals.saltus_model <- function(object, ...) refuse_expected_answers("residuals")

refuse_expected_answers <- function(verb) {
  abort_saltus(c(
    "{.fn {verb}} needs an expected answer for each person and item, which this result lacks.",
    i = "For a class model, {.fn predict} gives the persons' classes, and {.fn checkFit} the
         residuals of pairs of items."
  ), "unsupported")
}

#' @export
simulate.saltus_model <- function(object, nsim = 1, seed = NULL, ...) {
  refuse_verb("simulate", object, ...)
}

# The columns of glance() that every likelihood fit has.
likelihood_glance <- function(fit) {
  value <- fit[["logLik"]] %||% NA_real_
  size <- effective_parameters(fit)
  table <- data.frame(
    nobs = fit$nobs, logLik = value, npar = fit$npar, AIC = 2 * size - 2 * value,
    BIC = log(fit$nobs) * size - 2 * value, converged = fit$converged
  )
  table$scaling <- fit$scaling
  table
}

# What simulate() returns: one data frame, or a list of `nsim` of them.
simulate_many <- function(nsim, seed, draw) {
  nsim <- check_count(nsim)
  tables <- guard_memory(with_seed(seed, {
    first <- draw()
    check_memory(nsim * as.numeric(utils::object.size(first)), "Use a smaller `nsim`.")
    c(list(first), lapply(seq_len(nsim - 1), function(i) draw()))
  }))
  if (nsim == 1) tables[[1]] else tables
}

without_nan <- function(x) replace(x, is.nan(x), NA)
