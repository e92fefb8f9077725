# What the shared bootstraps, recovery study and three-step estimators need from a Saltus fit.
# Refits start from the fit's estimate. A bootstrap keeps its labels, and the others keep the order.

#' @export
bootstrap_refitter.saltus_fit <- function(fit, ...) {
  if (fit$method != "ml") {
    abort_saltus(c(
      "{.arg fit} is Bayesian, and its draws already give its uncertainty.",
      i = "See {.fn tidy}, or bootstrap a fit made with {.code method = \"ml\"}."
    ))
  }
  everyone <- fitted_persons(fit)
  function(weights) {
    persons <- subset_persons(replace(everyone, "weights", list(weights)), weights > 0)
    terms <- terms_at(fit$model, persons, refit_mode(fit, persons, starts = 0L)$x)[1, ]
    replace(terms, fit$model$unseen, NA)
  }
}

refit_mode <- function(fit, persons, starts = fit$control$starts) {
  run <- new_run(NULL, getOption("saltus.threads", 2), "Refitting")
  mode <- find_saltus_mode(fit$model, persons, list(starts = starts), run, fit$coefficients)
  check_converged(mode$converged)
  mode
}

#' @export
lrt_simulator.saltus_fit <- function(smaller, larger, ...) {
  if (!identical(smaller$responses$rows, larger$responses$rows)) {
    abort_saltus("{.arg smaller} and {.arg larger} must be fitted to the same rows, in one order.")
  }
  inner <- fitted_persons(smaller)
  outer <- fitted_persons(larger)
  blocks <- saltus_blocks(smaller$model, smaller$coefficients)
  order <- match(larger$model$items$item, smaller$model$items$item)
  function(i) {
    rows <- template_persons(inner$weights)
    drawn <- draw_persons(smaller$model, blocks, subset_persons(inner, rows))
    same <- subset_persons(outer, rows)
    same[c("codes", "weights")] <- list(drawn$codes[, order], drawn$weights)
    2 * (refit_mode(larger, same)$log_likelihood - refit_mode(smaller, drawn)$log_likelihood)
  }
}

# With item error every replication has new items, as the model says. Each item's estimate is then
# moved by the same amount as its truth, which keeps its error and its coverage.
#' @export
recovery_simulator.saltus_fit <- function(fit, n, ...) {
  model <- fit$model
  layout <- saltus_layout(model)
  everyone <- fitted_persons(fit)
  original <- fit$coefficients
  function(i) {
    truth <- original
    if (model$itemError) {
      centre <- model$design$x %*% truth[layout$b$term]
      truth[layout$beta$term] <- stats::rnorm(length(centre), centre, truth[["sd_item"]])
    }
    persons <- subset_persons(everyone, template_persons(everyone$weights, n))
    persons <- draw_persons(model, saltus_blocks(model, truth), persons)
    refit <- estimate_saltus(model, persons, fit$control, start = truth)
    fit[names(refit)] <- refit
    estimates <- tidy(fit)
    located <- c("estimate", "conf.low", "conf.high")
    estimates[located] <- estimates[located] + (original - truth)
    assigned <- max.col(saltus_class_posterior(fit, persons, term_draws(fit, 100)), "first")
    list(
      estimates = estimates, converged = fit$converged,
      accuracy = if (model$classes > 1) mean(assigned == persons$classes)
    )
  }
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
    }
  )
}
