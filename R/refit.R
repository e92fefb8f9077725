# The two verbs on which bootstrapFit(), bootstrapLRT() and recoverParameters() are written. A
# sample has `codes` and `weights`, and `persons`: the fit's person whose covariates each row has.

# A new sample of `n` persons, who skip items as the fit's persons did. It may have their true
# `classes`, and the `truth`, where some terms are drawn too.
draw_sample <- function(fit, n = NULL) {
  codes <- fit$responses$codes
  check_room(n %||% fit$nobs, ncol(codes), advice = "Simulate fewer persons.")
  persons <- template_persons(fit$responses$weights, n)
  drawn <- draw_answers(fit, persons)
  if (anyNA(codes)) drawn$codes[is.na(codes[persons, , drop = FALSE])] <- NA
  colnames(drawn$codes) <- colnames(codes)
  c(drawn, list(weights = rep(1, length(persons)), persons = persons))
}

draw_answers <- function(fit, persons) UseMethod("draw_answers")

# A function of a sample that gives the model of `fit` fitted to it, with the fit's labels and
# signs. Beside `converged` and the `coefficients`, the result has what the job will `want`:
#   "estimates"   nothing more; the function's attribute "estimate" may give the fit's own
#   "likelihood"  `logLik`; a second argument may give the refit of a smaller model to start from
#   "errors"      the `table` that tidy() would give, and any `posterior` of the classes
refitter <- function(fit, want, ...) UseMethod("refitter")

#' @export
refitter.default <- function(fit, want, ...) {
  abort_no_method(if (want == "likelihood") "smaller" else "fit", fit)
}

# The fit as ratio tests take it.
tested_form <- function(fit) UseMethod("tested_form")

#' @export
tested_form.default <- function(fit) fit
