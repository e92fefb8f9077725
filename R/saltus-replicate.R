# What the shared bootstraps, recovery study and three-step estimators need from a Saltus fit.
# Refits start from the fit's estimate. A bootstrap keeps its labels, and the others keep the order.

# With item error every sample has new items, as the model says.
#' @export
draw_answers.saltus_fit <- function(fit, persons) {
  model <- fit$model
  layout <- saltus_layout(model)
  truth <- fit$coefficients
  if (model$itemError) {
    centre <- model$design$x %*% truth[layout$b$term]
    truth[layout$beta$term] <- stats::rnorm(length(centre), centre, truth[["sd_item"]])
    pairs <- tied_pairs(model$constraints$tied)
    truth <- hold_fixed(replace(truth, pairs[, 2], truth[pairs[, 1]]), model$constraints)
  }
  drawn <- draw_persons(
    model, saltus_blocks(model, truth), subset_persons(fitted_persons(fit), persons)
  )
  c(drawn[c("codes", "classes")], list(truth = truth))
}

#' @export
refitter.saltus_fit <- function(fit, want, ...) {
  if (want == "estimates" && fit$method != "ml") {
    abort_saltus(c(
      "{.arg fit} is Bayesian, and its draws already give its uncertainty.",
      i = "See {.fn tidy}, or bootstrap a fit made with {.code method = \"ml\"}."
    ))
  }
  everyone <- fitted_persons(fit)
  function(sample, smaller = NULL) {
    # Without covariates the fit's persons are all alike, whichever fit the sample came from.
    persons <- subset_persons(everyone, pmin(sample$persons, length(everyone$weights)))
    persons[c("codes", "weights")] <- sample[c("codes", "weights")]
    persons <- subset_persons(persons, sample$weights > 0)
    if (want == "errors") {
      return(saltus_refit_whole(fit, persons, sample$truth))
    }
    run <- new_run(label = "Refitting")
    starts <- if (want == "likelihood") fit$control$starts else 0L
    mode <- find_saltus_mode(fit$model, persons, list(starts = starts), run, fit$coefficients)
    terms <- if (want == "estimates") {
      replace(terms_at(fit$model, persons, mode$x)[1, ], fit$model$unseen, NA)
    }
    list(coefficients = terms, logLik = mode$log_likelihood, converged = mode$converged)
  }
}

saltus_refit_whole <- function(fit, persons, truth) {
  refit <- estimate_saltus(fit$model, persons, fit$control, from = truth)
  fit[names(refit)] <- refit
  fit$responses$survey <- NULL
  posterior <- if (fit$model$classes > 1) saltus_class_posterior(fit, persons, term_draws(fit, 100))
  list(table = tidy(fit), converged = fit$converged, posterior = posterior)
}

# Terms on the boundary are held fixed.
#' @export
step_one.saltus_fit <- function(fit) {
  if (!is.null(fit$model$covariates$class)) {
    abort_saltus(c(
      "{.arg fit} already has covariates of the class, and step 1 must define the stages without.",
      i = "Refit without {.arg covariates}."
    ))
  }
  persons <- fitted_persons(fit)
  free <- !is.na(diag(vcov(fit)))
  list(
    responses = fit$responses, estimate = fit$coefficients[free], vcov = vcov(fit)[free, free],
    posterior = function(parameters) {
      saltus_class_posterior(fit, persons, replace(fit$coefficients, free, parameters))
    },
    sizes = function(parameters) {
      proportions(
        replace(fit$coefficients, free, parameters)[term_names("pi", seq_len(fit$model$classes))]
      )
    }
  )
}
