#' Simulating and resampling latent class fits
#'
#' `simulate()` draws data from a fit. Each simulated person keeps the covariates and the missing
#' answers of a real one. [bootstrapFit()], [bootstrapLRT()] and [recoverParameters()] take latent
#' class fits too.
#'
#' Those three accept `starts`, the number of random starts in each replication, which are tried as
#' well as the fit's own estimate. The default is 0 for the bootstrap, which follows the fitted
#' solution, and otherwise the fit's own number. Replicated classes are matched with the fit's by
#' their answer probabilities.
#'
#' @param object The result of [fitLCA()].
#' @param nsim The number of data sets.
#' @param n The number of persons in each; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Must be empty.
#' @return A data frame of answers and covariates in the data's own coding, with the true classes in
#'   the attribute `"classes"`; or a list of `nsim` of them.
#' @examples
#' fits <- fitLCA(earthSim, classes = 2:3, items = 1:9, starts = 5, seed = 1)
#' head(simulate(fits[["3"]], seed = 1))
#' bootstrapLRT(fits[["2"]], fits[["3"]], reps = 19, seed = 1)
#' @aliases lca-resampling
#' @export
simulate.lca_fit <- function(object, nsim = 1, seed = NULL, n = NULL, ...) {
  if (!is.null(n)) n <- check_count(n)
  simulate_many(nsim, seed, function() {
    drawn <- lca_simulate(object, n)
    table <- decode_responses(drawn$problem$codes, object$responses$coding)
    covariates <- lapply(object$covariates$table, `[`, object$responses$rows[drawn$persons])
    structure(new_table(c(table, covariates)), classes = drawn$classes)
  })
}

# New data from `fit`: the `problem` to refit, the true `classes`, and the `persons` copied.
lca_simulate <- function(fit, n = NULL) {
  problem <- lca_problem_of(fit)
  check_memory(16 * (n %||% fit$nobs) * (ncol(problem$codes) + fit$classes), "Use fewer persons.")
  persons <- template_persons(problem$weights, n)
  logits <- fit$parameters[seq_len((fit$classes - 1) * ncol(problem$design))]
  prior <- lca_class_probabilities(problem$design, logits)
  if (length(problem$rows) > 0) problem$rows <- problem$rows[persons]
  rows <- if (length(problem$rows) > 0) problem$rows else rep(1L, length(persons))
  classes <- draw_categories(prior, rows)
  codes <- lca_draw_codes(fit$probabilities, classes)
  problem$codes <- replace(codes, is.na(problem$codes[persons, , drop = FALSE]), NA)
  problem$weights <- rep(1, length(persons))
  list(problem = problem, classes = classes, persons = persons)
}

# Complete codes for persons of the given classes. `probabilities` is as lca_by_item() gives it.
lca_draw_codes <- function(probabilities, classes) {
  do.call(cbind, lapply(probabilities, draw_categories, classes)) - 1L
}

#' @export
bootstrap_refitter.lca_fit <- function(fit, starts = 0, ...) {
  starts <- check_count(starts, 0, 1e5)
  contrasts <- lca_slope_contrasts(fit$model, fit$covariates)
  function(weights) {
    problem <- replace(lca_problem_of(fit), "weights", list(weights))
    estimate <- lca_estimate_aligned(problem, fit, starts)
    check_converged(estimate$converged)
    stats::setNames(lca_coefficients(estimate, contrasts), names(fit$coefficients))
  }
}

#' @export
lrt_simulator.lca_fit <- function(smaller, larger, starts = larger$model$starts, ...) {
  starts <- check_count(starts, max = 1e5)
  if (!is.null(larger$covariates) && !identical(smaller$responses$rows, larger$responses$rows)) {
    abort_saltus("With covariates, both fits must use the same rows in the same order.")
  }
  items <- names(smaller$responses$coding)
  larger$model$ordinal <- larger$model$ordinal[match(items, names(larger$responses$coding))]
  function(i) {
    drawn <- lca_simulate(smaller)
    null <- lca_estimate(drawn$problem, starts, given = list(smaller$parameters))
    responses <- c(drawn$problem[c("codes", "weights")], smaller$responses["coding"])
    problem <- lca_problem(responses, larger$model, larger$covariates)
    if (length(problem$rows) > 0) problem$rows <- problem$rows[drawn$persons]
    full <- lca_estimate(problem, starts)
    check_converged(null$converged && full$converged)
    max(0, likelihood_ratio(null, full))
  }
}

#' @export
recovery_simulator.lca_fit <- function(fit, n, starts = fit$model$starts, ...) {
  starts <- check_count(starts, 0, 1e5)
  contrasts <- lca_slope_contrasts(fit$model, fit$covariates)
  function(i) {
    drawn <- lca_simulate(fit, n)
    se <- !is.null(fit$vcov)
    estimate <- lca_estimate_aligned(drawn$problem, fit, starts, se = se, contrasts = contrasts)
    values <- stats::setNames(lca_coefficients(estimate, contrasts), names(fit$coefficients))
    list(
      estimates = lca_estimate_table(values, estimate$covariance$reported, fit),
      converged = estimate$converged,
      accuracy = mean(max.col(lca_posterior(estimate), "first") == drawn$classes)
    )
  }
}
