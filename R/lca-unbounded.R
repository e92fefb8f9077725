# Log-odds of class models to which the data set no limit, as where a covariate rules out a class
# (see unbounded.R). The default prior holds them: the fit lists them as `penalised`, and can still
# be compared with others. Without a prior they are `unbounded`. Neither kind has a standard error.

# Such terms are found by refitting under these two Bayes constants. From the first to the second a
# finite estimate hardly moves, and an infinite one moves by at least log(30) = 3.4.
lca_fading_priors <- c(0.03, 0.001)

# `values` has a row for each named term and a column for each of those refits. `spans` are the
# ranges of the terms' covariates.
lca_drifting <- function(values, spans) {
  drift <- abs(values[, 2] - values[, 1])
  rownames(values)[drift * spans > 1.5 & drift > 0.05 * abs(values[, 2])]
}

# The standard errors of these `terms`, where Inf is one that a flat likelihood denies; or NULL.
lca_slope_errors <- function(fit, terms) {
  if (!is.null(fit$vcov)) {
    errors <- sqrt(pmax(diag(fit$vcov)[terms], 0))
    replace(errors, is.na(errors), Inf)
  }
}

# Whether any of the `terms` is large or vague enough for the refits to be worth their time.
lca_has_suspects <- function(fit, terms, spans) {
  fit$identified &&
    any(abs(fit$coefficients[terms]) * spans > 2, lca_slope_errors(fit, terms) * spans > 4)
}

# A term can also stay put while only the prior informs it, as a slope on a move that nobody makes
# does. Its standard error then grows as the prior fades. `root` is terms x anything, and its rows'
# lengths are the errors at the second refit.
lca_name_unbounded <- function(fit, values, spans, root) {
  errors <- lca_slope_errors(fit, rownames(values))
  vague <- if (!is.null(errors) && !is.null(root)) {
    faded <- sqrt(rowSums(root^2))
    rownames(values)[is.infinite(errors) | (faded > 5 * errors & faded * spans > 10)]
  }
  terms <- listed_terms(
    setdiff(names(fit$coefficients), names(fit$model$constraints$fixed)),
    c(lca_drifting(values, spans), vague)
  )
  fit[[if (fit$model$bayes > 0) "penalised" else "unbounded"]] <- terms
  if (!is.null(fit$vcov)) fit$vcov <- blank_terms(fit$vcov, terms)
  fit
}

# The `parameters` at the two refits, as columns, and if some term is vague the `root` of their
# covariance, with the flat directions. NULL if no term is suspect, or a variance collapses.
lca_faded <- function(fit, problem, run, always = FALSE) {
  spans <- lca_spans(fit)
  if (!always && (length(spans) == 0 || !lca_has_suspects(fit, names(spans), spans))) {
    return(NULL)
  }
  x <- cbind(fit$x)
  for (bayes in lca_fading_priors) {
    weak <- problem$kernel$weaken(problem, bayes)
    found <- tryCatch(lca_maximise(weak, run, 0, 0, list(x[, ncol(x)])), saltus_error = \(e) NULL)
    if (is.null(found)) {
      return(NULL)
    }
    x <- cbind(x, found$x)
  }
  vague <- any(lca_slope_errors(fit, names(spans)) * spans > 4) || !is.null(fit$responses$survey)
  root <- if (vague) {
    parts <- lca_linear_parts(weak, found$x, run)
    own <- do.call(cbind, invert_information(parts)[c("root", "flat")])
    if (is.null(parts$tangent)) own else parts$tangent %*% own
  }
  list(parameters = x[, -1, drop = FALSE], root = root)
}

# Terms x the two refits.
lca_faded_values <- function(fit, problem, faded = fit$faded) {
  apply(faded$parameters, 2, function(x) lca_values(fit, problem, x = x))
}

# Which terms run off depends on the order of the classes, since one is the reference. They are
# linear in the parameters.
lca_mark_unbounded <- function(fit, problem) {
  if (is.null(fit[["faded"]])) {
    return(fit)
  }
  spans <- lca_spans(fit)
  rows <- match(names(spans), fit$terms$term)
  root <- if (!is.null(fit$faded$root)) {
    product(lca_terms(problem, fit, jacobian = TRUE)$jacobian[rows, , drop = FALSE], fit$faded$root)
  }
  lca_name_unbounded(fit, lca_faded_values(fit, problem)[rows, , drop = FALSE], spans, root)
}

mixture_logit_kinds <- c("direct", "loading", "gamma", "gammaMove", "gammaCluster")

# The spans of the terms that are logits or log rates, named by term.
lca_spans <- function(fit) {
  terms <- fit$terms
  if (!any(terms$kind %in% mixture_logit_kinds)) {
    return(numeric())
  }
  model <- fit$model
  ranges <- unlist(lapply(names(model$scales), function(name) {
    own <- model$scales[[name]]
    own$scale * apply(fit$persons[[name]] %*% solve(own$basis), 2, function(x) diff(range(x)))
  }))
  ranges <- ranges[names(ranges) != "(Intercept)"]
  covariate <- ifelse(
    terms$kind == "direct", terms[["second"]] %||% NA, terms[["covariate"]] %||% NA
  )
  spans <- c(ranges, 1)[match(covariate, names(ranges), length(ranges) + 1)]
  normal <- (terms[["item"]] %||% NA) %in% model$items$name[model$items$type == "continuous"]
  stats::setNames(spans, terms$term)[terms$kind %in% mixture_logit_kinds & !normal]
}

# The sentences for the printout and the warning, or NULL.
lca_unbounded_problem <- function(fit) {
  if (length(fit[["penalised"]]) == 0) {
    return(unbounded_problem(fit, "Use a bayesConstant above 0, or merge rare levels."))
  }
  sprintf(
    paste(
      "Only the prior sets a limit to these terms, so they have no standard errors: %s. A class, a",
      "move or an answer does not occur among some persons. Test such effects with anova(), or",
      "merge rare levels."
    ),
    format_names(fit$penalised, 12)
  )
}
