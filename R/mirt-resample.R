# The MIRT side of bootstrapFit(), bootstrapLRT() and recoverParameters().

# The fit's model fitted to other responses, starting from its estimate and curvature, and shown
# with its order and signs of traits. The log-likelihood is not computed.
mirt_refit <- function(fit, responses) {
  run <- new_run(NULL, getOption("saltus.threads", 2), "Refitting")
  start <- fit
  if (!is.null(fit$estimate$inverse_hessian)) {
    growth <- sum(responses$weights) / fit$nobs
    start$estimate$inverse_hessian <- fit$estimate$inverse_hessian / growth
  }
  estimate <- mirt_polish(start, mirt_fitting_patterns(responses), run)$estimate
  basis <- mirt_aligned_basis(estimate, fit)
  fit[c("estimate", "responses", "nobs", "converged", "seed")] <-
    list(estimate, responses, sum(responses$weights), estimate$converged, run$seed)
  mirt_present(fit, basis)
}

#' @export
bootstrap_refitter.mirt_fit <- function(fit, ...) {
  check_dots_empty(...)
  function(weights) {
    refit <- mirt_refit(fit, replace(fit$responses, "weights", list(weights)))
    if (!refit$converged) abort_saltus("The refit did not converge.", "numerical")
    coef(refit)
  }
}

#' @export
lrt_simulator.mirt_fit <- function(smaller, larger, ...) {
  check_dots_empty(...)
  items <- names(larger$model$types)
  function(i) {
    run <- new_run(NULL, getOption("saltus.threads", 2), "Refitting")
    responses <- mirt_simulate_responses(smaller)
    patterns <- mirt_fitting_patterns(responses)
    null <- mirt_with_likelihood(mirt_polish(smaller, patterns, run), patterns, run)
    responses[c("codes", "coding")] <- list(responses$codes[, items], responses$coding[items])
    patterns <- mirt_fitting_patterns(responses)
    # The larger model gets as thorough a search as it had on the real data.
    embedded <- mirt_embed(null, larger$model)
    also <- if (!is.null(embedded)) list(embedded)
    full <- mirt_estimate(patterns, larger$model, run, length(larger$starts), also)
    gain <- full$logLik - null$logLik
    2 * if (is.null(embedded)) gain else max(gain, 0)
  }
}

#' @export
recovery_simulator.mirt_fit <- function(fit, n, ..., information = "auto") {
  check_dots_empty(...)
  information <- check_choice(information, c("auto", "observed", "outer"))
  function(i) {
    refit <- mirt_refit(fit, mirt_simulate_responses(fit, n))
    list(estimates = tidy(refit, information = information), converged = refit$converged)
  }
}
