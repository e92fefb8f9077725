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
bootstrap_refitter.mirt_fit <- function(fit, form = "ad", ...) {
  tied <- match(mirt_pair_cells(fit$model), which(fit$model$pattern))
  refit <- function(weights) {
    refit <- mirt_refit(fit, replace(fit$responses, "weights", list(weights)))
    check_converged(refit$converged)
    values <- coef(refit, form)
    # Both slopes of a pair change sign with their product, so that their intervals can hold 0.
    signs <- sign(mirt_pair_slopes(fit, values[mirt_term_kinds(fit) == "product"]))
    replace(values, tied, signs * abs(values[tied]))
  }
  structure(refit, estimate = coef(fit, form))
}

#' @export
lrt_simulator.mirt_fit <- function(smaller, larger, ...) {
  items <- names(larger$model$types)
  nested <- !is.null(mirt_trait_map(smaller$model, larger$model))
  smaller <- mirt_unshrunk(smaller)
  larger <- mirt_unshrunk(larger)
  ratio <- function(null, full) max(likelihood_ratio(null, full), if (nested) 0)
  simulate_ratio <- function(i) {
    run <- new_run(NULL, getOption("saltus.threads", 2), "Refitting")
    responses <- mirt_simulate_responses(smaller)
    patterns <- mirt_fitting_patterns(responses)
    null <- mirt_with_likelihood(mirt_polish(smaller, patterns, run), patterns, run)
    responses[c("codes", "coding")] <- list(responses$codes[, items], responses$coding[items])
    patterns <- mirt_fitting_patterns(responses)
    # The larger model gets as thorough a search as it had on the real data.
    embedded <- mirt_embed(null, larger$model)
    also <- if (!is.null(embedded)) list(embedded)
    full <- mirt_estimate(patterns, larger$model, run, larger$starts$tried, also, larger$starts$tried)
    check_converged(null$converged && full$estimate$converged)
    ratio(null, full)
  }
  structure(simulate_ratio, observed = ratio(smaller, larger))
}

#' @export
recovery_simulator.mirt_fit <- function(fit, n, ..., information = "auto") {
  information <- check_choice(information, c("auto", "observed", "outer"))
  function(i) {
    refit <- mirt_refit(fit, mirt_simulate_responses(fit, n))
    list(estimates = tidy(refit, information = information), converged = refit$converged)
  }
}
