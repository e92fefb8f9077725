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

# A root of the inverse information, with the flat directions.
lca_error_root <- function(parts) {
  inverse <- invert_information(parts)
  cbind(inverse$root, inverse$flat)
}

# The `parameters` at the two refits, as columns, and if `se` the `root` of their covariance.
lca_faded <- function(fit, se = FALSE) {
  problem <- lca_problem_of(fit)
  refit <- function(from, bayes, se) {
    lca_estimate(
      replace(problem, "bayes", bayes), 0L, given = list(from$parameters), se = se,
      by_size = FALSE, seed = 1L
    )
  }
  first <- refit(fit, lca_fading_priors[1], FALSE)
  second <- refit(first, lca_fading_priors[2], se)
  root <- if (se) lca_error_root(second$derivatives["information"])
  if (se && nrow(second$derivatives$tangent) > 0) root <- second$derivatives$tangent %*% root
  list(parameters = cbind(first$parameters, second$parameters), root = root)
}

# The range of the covariate of each slope, and 1 for an intercept.
lca_slope_spans <- function(fit) {
  if (is.null(fit$covariates)) {
    return(numeric())
  }
  transform <- fit$covariates$transform
  x <- t(backsolve(transform, t(fit$covariates$distinct), transpose = TRUE))
  spans <- apply(x, 2, function(column) diff(range(column)))
  rep(replace(spans, rownames(transform) == "(Intercept)", 1), fit$classes - 1)
}

lca_mark_unbounded <- function(fit) {
  contrasts <- lca_slope_contrasts(fit$model, fit$covariates)
  spans <- lca_slope_spans(fit)
  if (is.null(contrasts) || !lca_has_suspects(fit, rownames(contrasts), spans)) {
    return(fit)
  }
  faded <- lca_faded(fit, !is.null(fit$vcov))
  slopes <- function(x) if (!is.null(x)) contrasts %*% x[seq_len(ncol(contrasts)), , drop = FALSE]
  lca_name_unbounded(fit, slopes(faded$parameters), spans, slopes(faded$root))
}

mixture_logit_kinds <- c("direct", "loading", "gamma", "gammaMove", "gammaCluster")

# The spans of the terms that are logits or log rates, named by term.
mixture_spans <- function(fit) {
  terms <- fit$terms
  model <- fit$model
  ranges <- unlist(lapply(names(model$scales), function(name) {
    model$scales[[name]]$scale * apply(fit$persons[[name]], 2, function(x) diff(range(x)))
  }))
  covariate <- ifelse(
    terms$kind == "direct", terms[["second"]] %||% NA, terms[["covariate"]] %||% NA
  )
  spans <- c(ranges, 1)[match(covariate, names(ranges), length(ranges) + 1)]
  normal <- (terms[["item"]] %||% NA) %in% model$items$name[model$items$type == "continuous"]
  stats::setNames(spans, terms$term)[terms$kind %in% mixture_logit_kinds & !normal]
}

# As lca_faded(); or NULL if no term is suspect, or a variance collapses. The prior of the variances
# stays as it is.
mixture_faded <- function(fit, problem, run) {
  spans <- mixture_spans(fit)
  if (!lca_has_suspects(fit, names(spans), spans)) {
    return(NULL)
  }
  widths <- diff(c(problem$firsts, length(problem$prior)))
  normal <- rep(problem$types == mixture_law_types[["continuous"]], widths)
  unit <- problem$prior / max(fit$model$bayes, 1e-6)
  x <- cbind(fit$x)
  for (bayes in lca_fading_priors) {
    problem$prior <- replace(unit * bayes, normal, problem$prior[normal])
    found <- call_core(mixture_search_cpp(
      problem, matrix(0, problem$size, 0), list(x[, ncol(x)]), search_plan(0, 0), run
    ))
    if (is.null(found$x)) {
      return(NULL)
    }
    x <- cbind(x, found$x)
  }
  vague <- any(lca_slope_errors(fit, names(spans)) * spans > 4) || !is.null(fit$responses$survey)
  list(
    parameters = x[, -1, drop = FALSE],
    root = if (vague) lca_error_root(mixture_linear_parts(problem, found$x, run))
  )
}

# Which terms run off depends on the order of the classes, since the first is the reference. They
# are linear in the coordinates.
mixture_mark_unbounded <- function(fit, problem) {
  if (is.null(fit[["faded"]])) {
    return(fit)
  }
  spans <- mixture_spans(fit)
  rows <- match(names(spans), fit$terms$term)
  values <- mixture_terms(problem, fit, fit$faded$parameters)$values[rows, , drop = FALSE]
  rownames(values) <- names(spans)
  root <- if (!is.null(fit$faded$root)) {
    product(mixture_jacobian(problem, fit)[rows, , drop = FALSE], fit$faded$root)
  }
  lca_name_unbounded(fit, values, spans, root)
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
