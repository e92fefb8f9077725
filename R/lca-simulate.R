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
    covariates <- lapply(object$covariates$table, `[`, object$responses$rows[drawn$persons])
    structure(new_table(c(table, covariates)), classes = drawn$classes)
  })
}

#' @export
draw_answers.lca_fit <- function(fit, persons) {
  design <- fit$covariates$distinct %||% matrix(1)
  prior <- lca_class_probabilities(
    design, fit$parameters[seq_len((fit$classes - 1) * ncol(design))]
  )
  classes <- draw_categories(prior, fit$covariates$row[persons] %||% rep(1L, length(persons)))
  list(codes = lca_draw_codes(fit$probabilities, classes), classes = classes)
}

# Complete codes for persons of the given classes. `probabilities` is as lca_by_item() gives it.
lca_draw_codes <- function(probabilities, classes) {
  do.call(cbind, lapply(probabilities, draw_categories, classes)) - 1L
}

lca_sample_problem <- function(problem, sample) {
  problem[c("codes", "weights")] <- sample[c("codes", "weights")]
  if (length(problem$rows) > 0) problem$rows <- problem$rows[sample$persons]
  problem
}

#' @export
refitter.lca_fit <- function(fit, want, starts = if (want == "estimates") 0 else fit$model$starts,
                             ...) {
  starts <- check_count(starts, as.numeric(want == "likelihood"), 1e5)
  own <- lca_problem_of(fit)
  contrasts <- lca_slope_contrasts(fit$model, fit$covariates)
  function(sample, smaller = NULL) {
    problem <- lca_sample_problem(own, sample)
    if (want == "likelihood") {
      return(lca_estimate(problem, starts, given = list(fit$parameters)))
    }
    estimate <- lca_estimate_aligned(
      problem, fit, starts, se = want == "errors" && !is.null(fit$vcov)
    )
    if (want == "estimates") {
      values <- stats::setNames(lca_values(estimate, contrasts), names(fit$coefficients))
      return(
        list(coefficients = hold_fixed(values, own$constraints), converged = estimate$converged)
      )
    }
    found <- lca_summarise(estimate, fit$responses["coding"], fit$model, fit$covariates)
    list(
      table = lca_estimate_table(found$coefficients, found$vcov, fit, df = Inf),
      posterior = lca_posterior(estimate), converged = estimate$converged
    )
  }
}
