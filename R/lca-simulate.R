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
    drawn <- draw_sample(object, n)
    table <- decode_responses(drawn$codes, object$responses$coding)
    covariates <- lapply(object$personColumns, `[`, drawn$persons)
    structure(new_table(c(table, covariates)), classes = drawn$classes)
  })
}

#' @export
draw_answers.lca_fit <- function(fit, persons) choose_class_kernel(fit$model)$draw(fit, persons)

# Complete codes for persons of the given classes. `probabilities` is as lca_by_item() gives it.
lca_draw_codes <- function(probabilities, classes) {
  do.call(cbind, lapply(probabilities, draw_categories, classes)) - 1L
}

#' @export
refitter.lca_fit <- function(fit, want, starts = if (want == "estimates") 0 else fit$model$starts,
                             ...) {
  model <- fit$model
  if (is.null(model$coding)) {
    abort_saltus("Transitions between separate fits cannot be refitted.", "unsupported")
  }
  if (want == "estimates" && model$tops > 1) {
    abort_saltus("{.fn bootstrapFit} cannot resample classes of clusters.", "unsupported")
  }
  starts <- check_count(starts, as.numeric(want == "likelihood"), 1e5)
  target <- lca_target(fit)
  se <- want == "errors" && !is.null(fit$vcov)
  function(sample, smaller = NULL) {
    run <- new_run()
    problem <- lca_sample_problem(fit, sample)
    solution <- lca_maximise(problem, run, starts, starts, list(fit$x), se = se)
    solution$converged <- solution$climbed
    if (want == "likelihood") {
      return(solution)
    }
    if (want == "estimates") {
      solution$order <- lca_order(problem, solution, target)
      values <- hold_fixed(lca_values(fit, problem, solution), model$constraints)
      return(list(coefficients = values, converged = solution$converged))
    }
    found <- lca_new_fit(c(solution, list(problem = problem)), problem, NULL, se, run, target)
    # A saved fit may spell its terms in an earlier way.
    names(found$coefficients) <- names(fit$coefficients)
    list(
      coefficients = found$coefficients, converged = solution$converged, table = lca_tidy(found),
      posterior = if (model$waves > 1) found$posterior[[1]] else found$posterior
    )
  }
}

# The problem of fitting the model of `fit` to a sample (see R/refit.R).
lca_sample_problem <- function(fit, sample, ...) {
  persons <- mixture_subset(fit$persons, sample$persons)
  lca_prepare(fit$model, sample[c("codes", "weights")], persons, ...)
}
