# The terms and derivatives of the general kernel, and the verbs for classes.

composite_terms <- function(fit, values = fit$estimate$values) {
  model <- fit$model
  shapes <- if (model$shape$bent) {
    apply(values, 2, function(values) composite_shapes(composite_cell(model, values)))
  }
  shares <- if (model$shape$classes > 1) {
    composite_shares(model, values, c(fit$covariates["w"], fit$responses["weights"]))
  }
  stats::setNames(
    c(values[model$terms$at], shapes, shares), c(model$terms$term, composite_derived_terms(model))
  )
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

# The values after each coordinate's has changed by `by`.
composite_move <- function(fit, by) fit$estimate$values + c(0, by)[fit$model$map$index + 1]

# Terms x the coordinates' values. Those that are no plain copies are differenced.
composite_jacobian <- function(fit) {
  model <- fit$model
  index <- model$map$index
  jacobian <- matrix(0, length(fit$coefficients), max(index))
  jacobian[cbind(seq_along(model$terms$at), index[model$terms$at])] <- 1
  kinds <- c("gamma", if (model$shape$bent) c("bend", "cor"))
  moving <- setdiff(index[model$slots$kind %in% kinds, ], 0)
  if (length(moving) > 0) {
    units <- model$map$units[moving]
    jacobian[, moving] <- mirt_differences(0 * moving, 1e-6, function(by) {
      composite_terms(fit, composite_move(fit, replace(numeric(max(index)), moving, by * units)))
    }) / rep(units, each = nrow(jacobian))
  }
  replace(jacobian, is.na(jacobian), 0)
}

# `lift` takes the coordinates to their values.
composite_derivatives <- function(fit, outer) {
  patterns <- composite_patterns(fit$responses, fit$covariates, fit$model)
  derive <- function(scores) {
    run <- new_run(fit$seed, getOption("saltus.threads", 2), "Standard errors")
    call_core(composite_derivatives_cpp(patterns, fit$model, fit$estimate$values, scores, run))
  }
  core <- derive(outer)
  if (outer) core$result <- crossprod(sqrt(patterns$weights) * core$result)
  jacobian <- composite_jacobian(fit)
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

# As mirt_refit().
composite_refit <- function(fit, responses, aim, covariates) {
  patterns <- composite_patterns(responses, covariates, fit$model)
  solution <- composite_polish(fit, patterns, new_run(label = "Refitting"))
  solution$estimate$values <- composite_align(solution$estimate$values, fit)
  mirt_new_fit(solution, responses, covariates, mark = FALSE)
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
reorder_classes.mirt_fit <- function(fit, order) {
  model <- fit$model
  old <- model$map$term[, order]
  model$reference <- match(model$reference, order)
  new <- composite_term_names(model, composite_shared(model))
  renamed <- stats::setNames(new[!is.na(old)], old[!is.na(old)])
  constraints <- rename_constraints(model$constraints, renamed)
  fit$model <- composite_constrain(model, constraints$fixed, constraints$tied)
  fit$estimate$values <- fit$estimate$values[, order]
  fit <- composite_mark_unbounded(composite_present(fit))
  replace(fit, "problems", list(mirt_problems(fit)))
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
