# The terms of composite fits, their errors, and the fits' side of the shared verbs.

# The terms' values in the form "ad", or "ab", where intercepts have become difficulties.
composite_terms <- function(fit, form = "ad", values = fit$estimate$values) {
  model <- fit$model
  terms <- model$terms$term
  own <- values[model$terms$at]
  if (form == "ab") {
    mirt_check_has_traits(fit, "difficulties")
    difficulties <- composite_difficulties(model, values)[model$terms$at]
    located <- !is.nan(difficulties)
    own[located] <- difficulties[located]
    terms[located] <- sub("^d", "b", terms[located])
  }
  shapes <- if (model$shape$bent) {
    apply(values, 2, function(values) composite_shapes(composite_cell(model, values)))
  }
  shares <- if (model$shape$classes > 1) {
    composite_shares(model, values, c(fit$covariates["w"], fit$responses["weights"]))
  }
  stats::setNames(c(own, shapes, shares), c(terms, composite_derived_terms(model)))
}

# The traits' skewness, or if they are symmetric their excess kurtosis. The cumulants of their
# independent parts add.
composite_shapes <- function(cell) {
  z <- seq(-12, 12, by = 0.2)
  power <- 3 + cell$symmetric
  cumulants <- vapply(cell$bends, function(bend) {
    stats::weighted.mean(mirt_bend_cpp(z, bend, cell$symmetric)^power, stats::dnorm(z))
  }, 0) - 3 * cell$symmetric
  (cell$root / cell$sd)^power %*% cumulants
}

# Values x cells, and NaN where a value has no difficulty: it is no intercept, it is an option's, or
# the cells share it and not its slope.
composite_difficulties <- function(model, values) {
  kind <- model$slots$kind
  row <- (seq_len(sum(kind == "a")) - 1) %/% model$shape$traits
  rows <- mirt_predictor_rows(model)
  slopes <- values[kind == "a", , drop = FALSE]
  single <- drop(rowsum(model$slots$present[kind == "a"] + 0, row)) == 1
  scale <- rowsum(slopes, row)
  scale[!single, ] <- sqrt(rowsum(slopes^2, row))[!single, ]
  steps <- kind %in% c("d", "g")
  d <- values[steps, , drop = FALSE]
  later <- model$kinds[model$owner] == 3 & duplicated(model$owner)
  d[later, ] <- d[later, ] - d[which(later) - 1, ]
  shared <- composite_shared(model)
  located <- kind[steps] == "d" & model$kinds[model$owner] != 4 &
    (model$kinds[model$owner] != 5 | !duplicated(model$owner)) &
    (!shared[steps] | shared[(rows - 1) * model$shape$traits + 1])
  result <- values * NaN
  result[which(steps)[located], ] <- (-d / ifelse(scale == 0, NA, scale)[rows, ])[located, ]
  result
}

composite_check_form <- function(form) {
  form <- mirt_check_form(form)
  if (form == "standardised") {
    abort_saltus(c(
      "{.code form = \"standardised\"} is for one normal population with one curve per item.",
      i = "Use {.val ad} or {.val ab}, or {.fn loadings} for the reference group or class."
    ), "unsupported")
  }
  form
}

#' @export
coef.mirt_composite <- function(object, form = "ad", ...) {
  if (composite_check_form(form) == "ad") object$coefficients else composite_terms(object, form)
}

# The values after each coordinate's has changed by `by`.
composite_move <- function(fit, by) fit$estimate$values + c(0, by)[fit$model$map$index + 1]

# Terms x the coordinates' values. Those that are no plain copies are differenced.
composite_jacobian <- function(fit, form) {
  model <- fit$model
  index <- model$map$index
  jacobian <- matrix(0, length(fit$coefficients), max(index))
  jacobian[cbind(seq_along(model$terms$at), index[model$terms$at])] <- 1
  kinds <- c("gamma", if (model$shape$bent) c("bend", "cor"), if (form == "ab") c("a", "d"))
  moving <- setdiff(index[model$slots$kind %in% kinds, ], 0)
  if (length(moving) > 0) {
    units <- model$map$units[moving]
    jacobian[, moving] <- mirt_differences(0 * moving, 1e-6, function(by) {
      composite_terms(
        fit, form, composite_move(fit, replace(numeric(max(index)), moving, by * units))
      )
    }) / rep(units, each = nrow(jacobian))
  }
  replace(jacobian, is.na(jacobian), 0)
}

# `lift` takes the coordinates to their values.
#' @export
linearise.mirt_composite <- function(fit, information = "observed", ...) {
  patterns <- composite_patterns(fit$responses, fit$covariates, fit$model)
  derive <- function(scores) {
    run <- new_run(fit$seed, getOption("saltus.threads", 2), "Standard errors")
    call_core(composite_derivatives_cpp(patterns, fit$model, fit$estimate$values, scores, run))
  }
  core <- derive(FALSE)
  jacobian <- composite_jacobian(fit, "ad")
  parts <- list(
    information = core$result, lift = diag(core$rates, length(core$rates)), unit = 1,
    jacobian = jacobian * rep(core$rates, each = nrow(jacobian)),
    scores = function() derive(TRUE)$result[patterns$person, , drop = FALSE]
  )
  if (!composite_is_placed(fit$model)) {
    return(parts)
  }
  # The places stay standardised.
  shares <- match(term_names("pi", fit$model$labels), names(coef(fit)))
  moments <- do.call(cbind, lapply(colnames(fit$slopes), function(trait) {
    places <- match(term_names("mu", fit$model$labels, trait), names(coef(fit)))
    mu <- coef(fit)[places]
    vapply(1:2, function(power) {
      drop(mu^power %*% parts$jacobian[shares, ] +
             (power * mu^(power - 1) * coef(fit)[shares]) %*% parts$jacobian[places, ])
    }, core$rates)
  }))
  tangent <- qr.Q(qr(moments), complete = TRUE)[, -seq_len(ncol(moments)), drop = FALSE]
  list(
    information = map_covariance(t(tangent), parts$information), unit = 1,
    jacobian = product(parts$jacobian, tangent), lift = core$rates * tangent,
    scores = function() product(parts$scores(), tangent)
  )
}

composite_term_kinds <- function(model) {
  c(model$slots$kind[model$terms$slot], names(composite_derived_terms(model)))
}

#' @export
vcov.mirt_composite <- function(object, form = "ad", ..., information = "observed",
                                threads = getOption("saltus.threads", 2)) {
  if (check_choice(information, c("auto", "observed", "outer")) == "outer") {
    abort_saltus("This fit has the observed information only.", "unsupported")
  }
  form <- composite_check_form(form)
  spread <- mirt_spread(object, "observed", threads)
  jacobian <- spread$jacobian
  if (form == "ab") jacobian <- product(composite_jacobian(object, form), spread$lift)
  values <- coef(object, form)
  kinds <- composite_term_kinds(object$model)
  undefined <- is.na(values) | names(coef(object)) %in% names(object$model$constraints$fixed) |
    (kinds %in% c("g", "sd", "sd_testlet") & values < c(0.02, 1e-3)[1 + (kinds == "g")]) |
    (kinds == "cor" & abs(values) > 0.998) | mirt_held_terms(object)
  structure(blank_terms(term_covariance(jacobian, spread), undefined),
    dimnames = list(names(values), names(values))
  )
}

#' @export
tidy.mirt_composite <- function(x, form = "ad", conf.level = 0.95, ..., conf.int = TRUE) {
  covariance <- vcov(x, form, ...)
  table <- wald_table(coef(x, form), std_errors(covariance), conf.level, term_df(x))
  if (form == "ab") table <- mirt_fieller_limits(table, covariance, composite_dividing_slopes(x))
  kinds <- composite_term_kinds(x$model)
  table <- mirt_guessing_limits(
    table, composite_guess_terms(x), kinds == "a", names(x$model$constraints$fixed)
  )
  range <- unname(term_ranges[composite_ranges(kinds), , drop = FALSE])
  table <- wilson_limits(table, which(kinds == "pi" & !is.na(table$std.error)))
  table$conf.low <- pmax(table$conf.low, range[, 1])
  table$conf.high <- pmin(table$conf.high, range[, 2])
  table$identified <- rep(TRUE, nrow(table))
  if (is.null(x$classNames)) {
    return(table)
  }
  own <- !composite_shared(x$model)[x$model$terms$slot]
  cells <- ifelse(own, col(x$estimate$values)[x$model$terms$at], NA)
  with_class_names(table, x$classNames, c(cells, seq_along(x$classNames)))
}

#' @export
glance.mirt_composite <- function(x, ...) {
  table <- NextMethod()
  if (!is.null(x$model$by)) table[[c(group = "groups", class = "classes")[[x$model$by]]]] <-
    length(x$model$labels)
  table
}

#' @export
item_table.mirt_composite <- function(fit, form = NULL, ...) {
  form <- form %||% if (ncol(fit$slopes) == 1 && mirt_has_traits(fit)) "ab" else "ad"
  composite_item_table(fit, tidy(fit, form))
}

# A parameter that differs between cells for any item has a column for each cell.
composite_item_table <- function(fit, estimates) {
  model <- fit$model
  slots <- model$slots
  term <- match(model$map$term, model$terms$term)
  slot <- c(row(model$map$term))
  label <- slots$label[slot]
  label[!is.na(term)] <- paste0(
    substr(estimates$term[term], 1, 1), substring(label, 2)
  )[!is.na(term)]
  split <- label %in% label[!composite_shared(model)[slot] & !is.na(term)]
  label[split] <- paste(label, model$labels[col(model$map$term)], sep = ".")[split]
  used <- which(!is.na(term) & !is.na(slots$item[slot]))
  used <- used[order(slots$kind[slot[used]] != "a", slots$label[slot[used]], method = "radix")]
  items <- new_table(list(item = names(model$types), type = unname(model$types)))
  spread_by_item(items, estimates[term[used], ], items$item[slots$item[slot[used]]], label[used])
}

#' @export
refitter.mirt_composite <- function(fit, want, form = "ad", ...) {
  check_unused(c(form = !missing(form) && want != "estimates"), "here")
  refit <- function(sample, smaller = NULL) {
    run <- new_run(label = "Refitting")
    found <- fit[c("model", "estimate", "rotation", "formatVersion")]
    found$responses <- c(sample[c("codes", "weights")], fit$responses["coding"])
    found$covariates <- mirt_subset_covariates(fit$covariates, sample$persons)
    patterns <- composite_patterns(found$responses, found$covariates, fit$model)
    solution <- if (is.null(smaller)) {
      composite_polish(fit, patterns, run)
    } else {
      also <- Filter(length, list(composite_embed(smaller, fit$model)))
      composite_estimate(patterns, fit$model, run, fit$starts$tried, also, fit$starts$tried)
    }
    solution$converged <- solution$estimate$converged
    if (want == "likelihood") {
      return(solution)
    }
    solution$estimate$values <- composite_align(solution$estimate$values, fit)
    found <- composite_new_fit(solution, found$responses, found$covariates, mark = want == "errors")
    c(
      list(coefficients = coef(found, form), converged = found$converged, fit = found),
      if (want == "errors") list(table = tidy(found)),
      if (want == "errors" && fit$model$shape$classes > 1) {
        list(posterior = composite_persons(found, sample$codes, found$covariates, run)$classes)
      }
    )
  }
  structure(refit, estimate = coef(fit, form))
}

# Values with their classes matched to the fit's, by the items' mean predictors.
composite_align <- function(values, fit) {
  model <- fit$model
  if (model$shape$classes == 1) {
    return(values)
  }
  profiles <- function(values) {
    apply(values, 2, function(own) {
      cell <- composite_cell(model, own)
      shift <- mirt_intercept_rates(model) * (cell$slopes %*% cell$mean)[mirt_predictor_rows(model)]
      c(stats::plogis(cell$intercepts + shift), 0.1 * cell$slopes %*% cell$root)
    })
  }
  order <- nearest_classes(profiles(fit$estimate$values), profiles(values))
  matched <- composite_refer(values[, order], model)
  if (composite_meets(matched, model)) matched else values
}

#' @export
reorder_classes.mirt_composite <- function(fit, order) {
  model <- fit$model
  old <- model$map$term[, order]
  model$reference <- match(model$reference, order)
  new <- composite_term_names(model, composite_shared(model))
  renamed <- stats::setNames(new[!is.na(old)], old[!is.na(old)])
  constraints <- rename_constraints(model$constraints, renamed)
  fit$model <- composite_constrain(model, constraints$fixed, constraints$tied)
  fit$estimate$values <- fit$estimate$values[, order]
  fit <- composite_mark_unbounded(composite_present(fit))
  replace(fit, "problems", list(composite_problems(fit)))
}

# The parameters are the moves of the coordinates from the estimate.
#' @export
step_one.mirt_fit <- function(fit) {
  if (!identical(fit$model$by, "class")) {
    abort_saltus("{.arg fit} has no classes. Give {.fn fitMIRT} two or more {.arg classes}.")
  }
  if (!is.null(fit$model$recipes[["covariates"]])) {
    abort_saltus(c(
      "{.arg fit} already has covariates of the class, and step 1 must define the classes without.",
      i = "Refit without {.arg covariates}."
    ))
  }
  spread <- mirt_spread(fit, "observed")
  patterns <- composite_patterns(fit$responses, fit$covariates, fit$model)
  list(
    responses = fit$responses, estimate = numeric(ncol(spread$vcov)), vcov = spread$vcov,
    posterior = function(parameters) {
      values <- composite_move(fit, spread$lift %*% parameters)
      run <- new_run(1)
      composite_posteriors(fit, patterns, run, values)$classes[patterns$person, , drop = FALSE]
    },
    by_pattern = fit$model$shape$shifts == 0
  )
}
