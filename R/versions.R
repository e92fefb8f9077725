# Results are saved with the version of their format. This file is the only one that knows old
# formats. It must be the last to load, since it ends by putting a guard on every method.

released_formats <- c(1L, 5L)

# `x` in the current format.
open_result <- function(x) {
  version <- attr(x, "formatVersion") %||% if (is.list(x)) .subset2(x, "formatVersion")
  # A summary has no version, but may hold a fit.
  if (is.null(version) && is.list(x) && inherits(.subset2(x, "fit"), "saltus_model")) {
    x$fit <- open_result(x$fit)
  }
  if (is.null(version) || identical(version, format_version)) {
    return(x)
  }
  if (!isTRUE(version %in% released_formats)) {
    abort_saltus(c(
      "This result was saved in format version {version}, and this release of saltus reads versions
       {c(released_formats, format_version)}.",
      i = if (isTRUE(version > format_version)) "Update saltus." else "Fit the model again."
    ), "version")
  }
  upgrade_result(x, version)
}

# Estimates stay as they were, and verdicts follow today's rules.
upgrade_result <- function(x, version) {
  if (!is.null(attr(x, "formatVersion"))) {
    fits <- lapply(x, open_result)
    attributes(fits) <- replace(attributes(x), "formatVersion", format_version)
    return(fits)
  }
  x$formatVersion <- format_version
  if (version == 1 && inherits(x, "saltus_fit")) x <- add_saltus_structure(x)
  if (version == 1 && inherits(x, "saltus_structures")) x <- upgrade_structures(x)
  if (inherits(x[["fit"]], "saltus_model")) x$fit <- open_result(x$fit)
  if (rlang::is_bare_list(x[["fits"]])) x$fits <- lapply(x$fits, open_result)
  if (version == 1) x <- upgrade_from_first(x)
  if (version == 5 && inherits(x, "mirt_fit")) x <- upgrade_irt_model(x)
  if (inherits(x, "lca_fit")) upgrade_class_fit(x) else x
}

# Formats 1 and 5 had one description for the classical model and another for its extensions.
upgrade_class_fit <- function(fit) {
  if (!inherits(fit, "lca_mixture")) {
    return(upgrade_classical_fit(fit))
  }
  fit$model[c("intercept", "reference")] <- list(TRUE, 1L)
  fit$model$scales <- lapply(fit$model$scales, \(own) c(own, list(basis = diag(length(own$scale)))))
  fit$probabilities <- lca_probabilities(fit$terms, unname(fit$coefficients), fit$model)
  structure(fit, class = setdiff(class(fit), "lca_mixture"))
}

upgrade_classical_fit <- function(fit) {
  items <- names(fit$responses$coding)
  types <- ifelse(fit$model$ordinal, "ordinal", "nominal")
  design <- fit$covariates
  model <- c(mixture_item_fields(fit$responses, items, types), fit$model, list(
    waves = 1L, columns = cbind(items), groups = 1L, tops = 1L, variances = "equal",
    covariances = "zero", by_class = FALSE, stationary = FALSE, interaction = FALSE,
    intercept = is.null(design), recipes = if (!is.null(design)) list(w = design$recipe),
    scales = if (!is.null(design)) list(w = whole_design_scales(design$transform)),
    covariate_labels = design$labels, covariate_columns = names(design$table)
  ))
  fit$model <- mixture_share(model, list())
  fit$persons <- mixture_persons(list(), list(), fit$responses$rows)
  fit$persons$w <- design$distinct[design$row, , drop = FALSE] %||% fit$persons$w
  fit$personColumns <- lapply(design$table, `[`, fit$responses$rows)
  fit$order <- lca_own_order(fit$model)
  problem <- lca_problem_of(fit, em_kernel())
  back <- order(problem$at)
  fit$x <- (fit$parameters - problem$offset)[back]
  if (!is.null(fit$parameterVcov)) {
    fit$parameterVcov$vcov <- fit$parameterVcov$vcov[back, back, drop = FALSE]
    fit$parameterVcov$flat <- fit$parameterVcov$flat[back, , drop = FALSE]
  }
  fit$terms <- lca_terms(problem, fit)$table
  fit[c("parameters", "covariates")] <- NULL
  fit
}

# Formats 1 and 5 had a parameter table only in the class mirt_composite, and only an earlier fit in
# `fixed` freed the traits' means and SDs.
upgrade_irt_model <- function(fit) {
  model <- fit$model
  model$fixed_scale <- is.null(model$anchored)
  if (inherits(fit, "mirt_composite")) {
    model$kernel <- "general"
    model$index <- mirt_number_slopes(model$pattern, mirt_is_rasch(model$types))
    today <- composite_constrain(model, model$constraints$fixed, model$constraints$tied)
    model$map$conventions <- today$map$conventions
    fit$model <- model
    fit$heywood <- mirt_heywood_cases(fit)
    return(structure(fit, class = setdiff(class(fit), "mirt_composite")))
  }
  settings <- c(model[c("slope_limit", "guess_prior")], model$constraints[c("fixed", "tied")])
  today <- mirt_model(fit$responses, model$types, model, mirt_one_population(), NULL, settings)
  today[c(names(model), "kernel", "pseudo")] <- c(model, list("standard", 0))
  fit$model <- mirt_list_correlations(today, mirt_is_oblique(fit$rotation))
  fit
}

#' @export
print.summary.mirt_composite <- function(x, ...) {
  print.summary.mirt_fit(c(unclass(x), information = "observed"), ...)
  invisible(x)
}

# The summary of a classical fit did not hold the fit.
print_saved_summary <- function(x) {
  print_title(cli::pluralize("Latent class model with {x$glance$classes} class{?es}"), x$facts)
  print_table(x$glance[lca_criteria], "Criteria", digits = 1)
  print_table(x$estimates[1:5], "Estimates")
  lca_print_errors(x$classification, "modal", x$classNames)
  print_note(x$notes)
}

#' @export
print.summary.lca_mixture <- function(x, ...) print.summary.lca_fit(x, ...)

# In format 1 the verdict came from BIC alone, and had no probability or fits.
upgrade_structures <- function(x) {
  table <- x$table
  best <- !duplicated(table$kind[order(table$BIC)])[order(order(table$BIC))]
  x$table[c("searchCost", "behind", "finalist")] <- list(0, table$deltaBIC, best)
  items <- names(x$responses$coding)
  x[c("probability", "needed", "misfit")] <- NA_real_
  x$probabilities <- stats::setNames(rep(NA_real_, 3), structure_kinds)
  x$leaning <- table$kind[which.min(table$BIC)]
  x$reasons <- if (length(x$stopped) > 0) "stopped" else character()
  x[c("weighed", "types")] <- list(x$nobs, stats::setNames(rep("ordinal", length(items)), items))
  x
}

# In format 1 an item had one dimension, no fit met its rivals, and no mode was weighed.
add_saltus_structure <- function(fit) {
  model <- fit$model
  names(model$items)[names(model$items) == "testlet"] <- "testlet.design"
  model$loadings <- item_loadings(model$items)
  model[c("guessing", "covariance")] <- list(numeric(length(model$steps)), "varying")
  if (!is.null(model$prior)) model$prior <- complete_prior(model$prior, ncol(model$loadings))
  fit$model <- model
  fit$control[c("run_on", "rivals")] <- list(FALSE, FALSE)
  if (fit$method == "bayes") {
    fit$modeOf <- matrix(1L, nrow(fit$draws), ncol(fit$draws))
    fit$sampler$share <- 1
    missed <- if (!is.null(fit$modeShares)) fit$modeShares[-fit$sampler$mode]
    fit[c("modeErrors", "modesMissed", "basinOf")] <- list(0, sum(missed), 1L)
  }
  fit
}

upgrade_from_first <- function(x) {
  if (!inherits(x, "taxo_fit") && !is.null(x[["responses"]])) {
    x$responses$coding <- lapply(x$responses$coding, function(item) {
      c(item, list(scores = seq_along(item$labels)))
    })
  }
  upgrade <- switch(class(x)[1],
    saltus_fit = upgrade_saltus_fit,
    lca_fit = upgrade_lca_fit,
    mirt_fit = upgrade_mirt_fit,
    lca_three_step = function(x) {
      upgrade_step(if (x$correction == "BCH") x[names(x) != "logLik"] else x)
    },
    lca_distal = ,
    lca_comparison = upgrade_step,
    lca_check = function(x) c(x, list(statistic = x$L2)),
    saltus_check = function(x) c(x, list(nobs = sum(x$scores$observed) / nrow(x$scoreTests))),
    identity
  )
  structure(upgrade(x), class = class(x))
}

upgrade_step <- function(x) {
  if (is.finite(x$df)) x$sampling <- c(Design = sprintf("%d clusters; t on %d df", x$df + 1, x$df))
  x
}

upgrade_saltus_fit <- function(fit) {
  fit$control$most_starts <- fit$control$starts
  if (fit$method == "bayes") {
    fit$stages <- posterior_stages(fit$model, matrix(fit$draws, ncol = length(fit$coefficients)))
    return(fit)
  }
  fit$stages <- likelihood_stages(
    fit$model, fit$coefficients, replace(fit$vcov, is.na(fit$vcov), 0)
  )
  fit$starts <- single_start(fit$logLik)
  fit$starts[c("tried", "best")] <- list(fit$control$starts, fit$startsAtBest)
  fit$converged <- fit$converged && best_recurred(fit$starts, fit$model$classes == 1)
  fit
}

upgrade_lca_fit <- function(fit) {
  fit$starts$maxima <- data.frame(
    value = max(fit$starts$values, na.rm = TRUE), starts = fit$starts$best
  )
  fit$converged <- fit$converged && best_recurred(fit$starts, fit$classes == 1)
  if (!is.null(fit$vcov)) {
    fit$vcov[is.nan(fit$vcov)] <- NA
    fit$parameterVcov <- list(
      vcov = fit$parameterVcov$parameters, flat = 100 * fit$parameterVcov$flat
    )
  }
  fit
}

upgrade_mirt_fit <- function(fit) {
  fit$model$steps <- lapply(fit$responses$coding, category_steps)
  fit$model$folded <- mirt_folded(fit$model)
  fit$model$sign <- NULL
  for (trait in fit$model$paired) {
    turn <- sign(fit$estimate$slopes[fit$model$folded[, trait], colnames(fit$slopes) == trait])
    turn <- ifelse(colnames(fit$slopes) == trait & turn < 0, -1, 1)
    fit$estimate$slopes <- t(t(fit$estimate$slopes) * turn)
    fit$basis <- t(t(fit$basis) * turn)
    fit$estimate$inverse_hessian <- NULL
  }
  values <- fit$starts
  fit$starts <- single_start(fit$logLik)
  fit$starts[c("tried", "best")] <- list(length(values), sum(values > max(values) - 1))
  fit$converged <- fit$converged && best_recurred(fit$starts, length(values) == 1)
  fit$stretch <- 1
  mirt_present(upgrade_irt_model(fit), fit$basis)
}

# Every method first opens its result. One that does not pass `...` on also refuses what is in it,
# except for the arguments with which other packages call these generics.
guard_method <- function(method, generic) {
  subject <- as.name(names(formals(method))[1])
  uses_dots <- any(c("...", "...length", "NextMethod") %in% all.names(body(method)))
  allowed <- switch(generic,
    tidy = tidy_extras,
    glance = "gof_map",
    coef = "complete",
    vcov = c("complete", tidy_extras),
    nobs = "use.fallback",
    character()
  )
  body(method) <- as.call(c(
    as.name("{"), bquote(.(subject) <- open_result(.(subject))),
    if ("..." %in% names(formals(method)) && !uses_dots) {
      bquote(check_dots_empty(..., .allowed = .(allowed)))
    },
    body(method)
  ))
  method
}

guard_methods <- function(env) {
  for (name in grep("^[a-zA-Z_.]+[.](saltus|lca|mirt|taxo)_[a-z_]+$", ls(env), value = TRUE)) {
    env[[name]] <- guard_method(env[[name]], sub("[.].*", "", name))
  }
}

guard_methods(environment())
