# Standard errors are computed when first asked for. The last result is remembered, so that
# summary(), tidy() and confint() in a row pay once.
mirt_last_spread <- new.env(parent = emptyenv())

#' @rdname mirt-methods
#' @export
vcov.mirt_fit <- function(object, form = "ad", information = c("auto", "observed", "outer"), ...,
                          threads = getOption("saltus.threads", 2)) {
  form <- mirt_check_form(form, object)
  spread <- mirt_spread(object, information, threads)
  values <- coef(object)
  jacobian <- spread$jacobian
  if (form != "ad") {
    reform <- mirt_differences(unname(values), 1e-6, mirt_reformer(object, form))
    jacobian <- product(replace(reform, is.na(reform), 0), jacobian)
  }
  kinds <- mirt_term_kinds(object)
  boundary <- (kinds == "g" & values < 1e-3) | (kinds == "cor" & abs(values) > 0.998) |
    (kinds %in% c("sd", "sd_testlet") & values < 0.02)
  shown <- coef(object, form)
  # A difficulty that moves with a free slope has an error, even if its intercept is fixed.
  fixed <- names(values) %in% names(object$model$constraints$fixed) & rowSums(jacobian != 0) == 0
  fixed <- fixed | names(shown) %in% names(object$model$constraints$fixed)
  undefined <- is.na(values + shown) | boundary | fixed | mirt_held_terms(object)
  structure(blank_terms(term_covariance(jacobian, spread), undefined),
    dimnames = list(names(shown), names(shown))
  )
}

# By term: whether its value owes more to a penalty or a stopping rule than to the data.
mirt_held_terms <- function(fit) names(fit$coefficients) %in% c(fit$unbounded, fit$penalised)

# coordinate_spread(), with the `jacobian` of the terms in the form "ad".
mirt_spread <- function(fit, information = "auto", threads = getOption("saltus.threads", 2)) {
  information <- mirt_choose_information(fit, information)
  key <- rlang::hash(
    list(
      fit[c("estimate", "model", "basis", "rotation", "seed", "responses", "covariates")],
      information
    )
  )
  if (!identical(mirt_last_spread$key, key)) {
    withr::local_options(saltus.threads = threads)
    parts <- linearise(fit, information = information)
    spread <- c(
      coordinate_spread(parts, fit$responses), list(jacobian = parts$jacobian, lift = parts$lift)
    )
    list2env(list(key = key, spread = spread), mirt_last_spread)
  }
  mirt_last_spread$spread
}

# The outer product is as good as the observed information when persons far outnumber parameters,
# which is also when the observed information of sampled traits is slow.
mirt_choose_information <- function(fit, information = "auto") {
  information <- check_choice(information, c("auto", "observed", "outer"))
  if (information != "auto") {
    return(information)
  }
  slow <- ncol(fit$slopes) > 2 && mirt_is_standard(fit$model) &&
    length(fit$responses$codes) * fit$npar > 1e8
  if (slow && fit$nobs > 20 * fit$npar) "outer" else "observed"
}

#' @export
linearise.mirt_fit <- function(fit, information = "auto", ...) {
  irt_kernel(fit$model)$derivatives(fit, mirt_choose_information(fit, information) == "outer")
}

# The coordinates are loadings and the like, whose whole range is worth a few logits.
mirt_derivatives <- function(fit, outer) {
  patterns <- mirt_fitting_patterns(fit$responses)
  call_engine <- function(binding, ...) {
    run <- new_run(fit$seed, getOption("saltus.threads", 2), "Standard errors")
    call_core(binding(patterns, fit$model, fit$estimate, ..., run))
  }
  core <- call_engine(mirt_information_cpp, outer)
  kept <- setdiff(
    seq_len(ncol(core$jacobian)), if (fit$model$exploratory) mirt_pinned_loadings(fit)
  )
  jacobian <- matrix(0, length(fit$coefficients), length(kept))
  jacobian[!mirt_term_kinds(fit) %in% c("mu", "sd"), ] <-
    mirt_term_jacobian(fit, core$jacobian[, kept, drop = FALSE])
  list(
    information = core$information[kept, kept, drop = FALSE], unit = 0.045, jacobian = jacobian,
    scores = function() call_engine(mirt_pattern_scores_cpp)[patterns$person, kept, drop = FALSE]
  )
}

# The loadings that, held still, best stop the factors from turning. An exploratory likelihood is
# flat in those directions and the terms do not move along them, so any such choice will do.
mirt_pinned_loadings <- function(fit) {
  loadings <- mirt_standardise(fit$estimate$slopes)
  turns <- apply(mirt_free_pairs(ncol(loadings), 0), 1, function(pair) {
    turn <- loadings * 0
    turn[, pair] <- cbind(loadings[, pair[2]], -loadings[, pair[1]])
    turn / sqrt(sum(turn^2) + 1e-300)
  })
  qr(t(turns), LAPACK = TRUE)$pivot[seq_len(ncol(turns))]
}

# The derivatives of the terms in the optimiser's coordinates, from those of the engine's slopes
# (item by item), intercepts and correlations.
mirt_term_jacobian <- function(fit, jacobian) {
  pattern <- fit$model$pattern
  cells <- t(matrix(seq_along(pattern), ncol(pattern)))[pattern]
  slopes <- jacobian[cells, , drop = FALSE]
  others <- jacobian[-seq_along(pattern), , drop = FALSE]
  if (!fit$model$exploratory) {
    signs <- sign(diag(fit$basis))
    pairs <- mirt_free_pairs(ncol(pattern), fit$model$independent)
    unchanged <- rep(1, length(fit$intercepts))
    flips <- c(signs[col(pattern)[pattern]], unchanged, tcrossprod(signs)[pairs])
    slopes <- flips * rbind(slopes, others)
    tied <- matrix(match(mirt_pair_cells(fit$model), which(pattern)), 2)
    values <- fit$slopes[pattern]
    products <- values[tied[1, ]] * slopes[tied[2, ], , drop = FALSE] +
      values[tied[2, ]] * slopes[tied[1, ], , drop = FALSE]
    return(rbind(slopes, products))
  }
  rotated <- mirt_rotation_jacobian(fit, slopes)
  rbind(rotated$slopes, others, rotated$cor)
}

# The Jacobian of f at x by forward differences.
mirt_differences <- function(x, step, f) {
  at_x <- f(x)
  vapply(seq_along(x), function(p) (f(replace(x, p, x[p] + step)) - at_x) / step, at_x)
}
