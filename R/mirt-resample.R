# The MIRT side of bootstrapFit(), bootstrapLRT() and recoverParameters().

# The fit's model fitted to other responses, starting from its estimate and curvature, and shown
# with its order and signs of traits. The log-likelihood is not computed.
mirt_refit <- function(fit, responses, aim, ...) {
  run <- new_run(label = "Refitting")
  start <- fit
  if (!is.null(fit$estimate$inverse_hessian)) {
    growth <- sum(responses$weights) / fit$nobs
    start$estimate$inverse_hessian <- fit$estimate$inverse_hessian / growth
  }
  estimate <- mirt_polish(start, mirt_fitting_patterns(responses), run, aim)$estimate
  basis <- mirt_aligned_basis(estimate, fit)
  fit[c("estimate", "responses", "nobs", "converged", "seed")] <-
    list(estimate, responses, sum(responses$weights), estimate$converged, run$seed)
  mirt_present(fit, basis)
}

#' @export
draw_answers.mirt_fit <- function(fit, persons) {
  codes <- fit$responses$codes
  covariates <- mirt_subset_covariates(mirt_fit_covariates(fit), persons)
  mirt_draw_answers(fit, covariates, if (anyNA(codes)) codes[persons, , drop = FALSE])
}

#' @export
refitter.mirt_fit <- function(fit, want, form = "ad", ..., information = "auto") {
  information <- check_choice(information, c("auto", "observed", "outer"))
  given <- c(
    form = !missing(form) && want != "estimates",
    information = information != "auto" && want != "errors"
  )
  check_unused(given, "here")
  kernel <- irt_kernel(fit$model)
  everyone <- mirt_fit_covariates(fit)
  refit <- function(sample, smaller = NULL) {
    responses <- c(sample[c("codes", "weights")], fit$responses["coding"])
    covariates <- mirt_subset_covariates(everyone, sample$persons)
    if (want == "likelihood") {
      return(mirt_refit_likelihood(fit, responses, covariates, smaller))
    }
    aim <- if (want == "errors") "estimate" else "replicate"
    found <- kernel$refit(fit, responses, aim, covariates)
    if (want == "errors") {
      found <- kernel$mark_unbounded(found)
      return(list(
        coefficients = coef(found), table = tidy(found, information = information), fit = found,
        converged = found$converged, posterior = if (fit$model$shape$classes > 1) {
          kernel$posterior(found, sample$codes, covariates, new_run(1))$classes
        }
      ))
    }
    # Both slopes of a pair change sign with their product, so that their intervals can hold 0.
    values <- coef(found, form)
    tied <- match(mirt_pair_cells(fit$model), which(fit$model$pattern))
    signs <- sign(mirt_pair_slopes(fit, values[mirt_term_kinds(fit) == "product"]))
    list(
      coefficients = replace(values, tied, signs * abs(values[tied])), converged = found$converged,
      fit = found
    )
  }
  structure(refit, estimate = coef(fit, form))
}

# The model that the sample came from starts from its estimate. One that is tested against it gets
# as thorough a search as it had on the real data.
mirt_refit_likelihood <- function(fit, responses, covariates, smaller) {
  run <- new_run(label = "Refitting")
  kernel <- irt_kernel(fit$model)
  patterns <- kernel$patterns(responses, covariates, fit$model)
  found <- if (is.null(smaller)) {
    kernel$polish(fit, patterns, run)
  } else {
    also <- Filter(length, list(kernel$embed(smaller, fit$model, covariates)))
    mirt_estimate(patterns, fit$model, run, fit$starts$tried, also, fit$starts$tried)
  }
  replace(found, c("converged", "covariates"), list(found$estimate$converged, covariates))
}
