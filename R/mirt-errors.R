# Standard errors. They cost more than the fit does, so they are computed when first asked for. The
# last result is remembered, so that summary(), tidy() and confint() in a row pay once.
mirt_last_covariance <- new.env(parent = emptyenv())

#' @rdname mirt-methods
#' @export
vcov.mirt_fit <- function(object, form = "ad", information = c("auto", "observed", "outer"), ...,
                          threads = getOption("saltus.threads", 2)) {
  form <- mirt_check_form(form)
  information <- mirt_choose_information(object, information)
  key <- rlang::hash(list(
    object[c("estimate", "model", "basis", "rotation", "seed")],
    object$responses[c("codes", "weights")], information
  ))
  if (!identical(mirt_last_covariance$key, key)) {
    root <- mirt_covariance_root(object, information, threads)
    list2env(list(key = key, root = root), mirt_last_covariance)
  }
  mirt_covariance(object, mirt_last_covariance$root, form)
}

# The outer product is as good as the observed information when persons far outnumber parameters,
# which is also when the observed information is slow.
mirt_choose_information <- function(fit, information = "auto") {
  information <- check_choice(information, c("auto", "observed", "outer"))
  if (information != "auto") {
    return(information)
  }
  slow <- ncol(fit$slopes) > 1 && length(fit$responses$codes) * fit$npar > 1e8
  if (slow && fit$nobs > 20 * fit$npar) "outer" else "observed"
}

# A matrix R, terms by directions, with RR' the covariance of the terms in the form "ad". Its
# attribute "flat" marks the directions about which the data say next to nothing.
mirt_covariance_root <- function(fit, information, threads) {
  run <- new_run(fit$seed, threads, "Standard errors")
  result <- call_core(mirt_information_cpp(
    mirt_fitting_patterns(fit$responses), fit$model, fit$estimate, information == "outer", run
  ))
  if (fit$model$exploratory && ncol(fit$slopes) > 1) {
    result$information <- mirt_pin_rotation(result$information, fit)
  }
  parts <- long_eigen(result$information)
  # The coordinates are loadings and the like, so a flat direction has an SD of only about 1/2.
  flat <- parts$values < 0.05
  root <- long_product(mirt_term_jacobian(fit, result$jacobian), parts$vectors)
  root <- root / rep(sqrt(replace(parts$values, flat, 4)), each = nrow(root))
  structure(root, flat = flat)
}

# Gives the directions of rotation, in which an exploratory likelihood is flat, an information of
# their own. The terms do not move in those directions, so its size does not matter.
mirt_pin_rotation <- function(information, fit) {
  loadings <- mirt_standardise(fit$estimate$slopes)
  pairs <- mirt_free_pairs(ncol(loadings), 0)
  turns <- apply(pairs, 1, function(pair) {
    turn <- loadings * 0
    turn[, pair] <- cbind(loadings[, pair[2]], -loadings[, pair[1]])
    c(turn, numeric(nrow(information) - length(turn)))
  })
  turns <- long_svd(t(turns), ncol(turns))$v
  projected <- information - long_product(turns, long_product(t(turns), information))
  projected + long_product(fit$nobs * turns - long_product(projected, turns), t(turns))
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
  rotated <- mirt_differences(fit$estimate$slopes, 1e-2, function(slopes) {
    estimate <- replace(fit$estimate, "slopes", list(slopes))
    mirt_values(mirt_parts(estimate, fit$model, mirt_aligned_basis(estimate, fit)), fit)
  }) |> long_product(slopes)
  rotated[length(cells) + seq_along(fit$intercepts), ] <- others
  rotated
}

# The Jacobian of f at x by forward differences.
mirt_differences <- function(x, step, f) {
  at_x <- f(x)
  vapply(seq_along(x), function(p) (f(replace(x, p, x[p] + step)) - at_x) / step, at_x)
}

# A term has no standard error if it is on a boundary, or owes its variance to a flat direction.
mirt_covariance <- function(fit, root, form) {
  flat <- attr(root, "flat")
  if (form != "ad") {
    jacobian <- mirt_differences(coef(fit), 1e-6, function(values) {
      mirt_values(mirt_parts_from(values, fit), fit, form)
    })
    root <- long_product(replace(jacobian, is.na(jacobian), 0), root)
  }
  covariance <- gram(t(root))
  kinds <- mirt_term_kinds(fit)
  values <- coef(fit)
  boundary <- is.na(values) | (kinds == "guess" & values < 1e-3) | (kinds == "cor" & abs(values) > 0.998)
  undefined <- which(boundary | is.na(coef(fit, form)) | rowSums(root[, flat, drop = FALSE]^2) > diag(covariance) / 2)
  covariance[undefined, ] <- covariance[, undefined] <- NA
  dimnames(covariance) <- rep(list(mirt_term_names(fit, form)), 2)
  covariance
}
