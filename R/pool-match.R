# The terms of a fit as pool_terms() gives them, with the classes and factors of the `first` fit.
matched_terms <- function(fit, first) UseMethod("matched_terms")

#' @export
matched_terms.default <- function(fit, first) pool_terms(fit)

# For each class of `first`, that of `fit`. The answers decide where they can, since names given in
# a loop over imputations are no better than the numbers. `posterior` gives a fit's by person, or a
# list of them by wave.
matched_order <- function(fit, first, posterior) {
  fits <- list(first, fit)
  waves <- lapply(lapply(fits, posterior), function(own) if (is.list(own)) own else list(own))
  by_wave <- Map(function(...) {
    steps <- Map(function(x, p) list(responses = x$responses, probabilities = p), fits, list(...))
    class_profiles(steps)
  }, waves[[1]], waves[[2]])
  profiles <- lapply(1:2, function(k) do.call(rbind, lapply(by_wave, `[[`, k)))
  linked_order(fits, profiles, ncol(waves[[1]][[1]]))
}

linked_order <- function(fits, profiles, classes = fits[[1]]$classes) {
  link <- link_by_profiles(profiles) %||% link_by_labels(fits, classes)
  link$order %||% abort_unpoolable("Their classes do not answer alike.")
}

abort_unpoolable <- function(reason, what = "classes") {
  abort_saltus(c(
    "The {what} of {.arg analyses} cannot be matched, so their average would describe none.",
    x = reason,
    i = "Fit every set with the same model, and with fewer {what}, or more {.arg starts}, or the
         first fit as its {.arg start}."
  ), "unmatched")
}

# A constraint names a class by its number, so under another order it may be another model.
check_same_constraints <- function(own, wanted) {
  text <- function(x) {
    c(paste(names(x$fixed), x$fixed), vapply(x$tied, function(set) toString(sort(set)), ""))
  }
  if (!setequal(text(own), text(wanted))) abort_unpoolable("Their constraints hold other classes.")
}

#' @export
matched_terms.lca_fit <- function(fit, first) {
  model <- fit$model
  before <- fit$order
  for (t in seq_len(model$waves)) {
    if (is.null(model$coding)) {
      order <- matched_wave_order(fit, first, t)
    } else if (t == 1) {
      order <- matched_order(fit, first, function(x) x$posterior)
    }
    fit$order$classes[seq_along(order), , t] <- before$classes[order, , t]
  }
  if (model$tops > 1) {
    fit$order$tops <- before$tops[matched_order(fit, first, function(x) x$clusterPosterior)]
  }
  if (model$waves == 1 && !is.null(model$scales$w)) {
    fit$model$reference <- order[first$model$reference]
  }
  if (identical(fit$order, before) && fit$model$reference == model$reference) {
    return(pool_terms(fit))
  }
  held <- c(names(model$constraints$fixed), unlist(model$constraints$tied), "")
  if (fit$model$reference != model$reference && any(startsWith(held, "gamma["))) {
    abort_unpoolable("Their constraints hold other classes.")
  }
  if (!matched_moves_agree(fit, before)) {
    abort_unpoolable("Their forbidden or stationary moves are between other classes.")
  }
  fit <- lca_renumber(fit, order)
  check_same_constraints(fit$model$constraints, first$model$constraints)
  pool_terms(fit)
}

# Transitions between separate fits keep no answers, so their persons tell the classes apart.
matched_wave_order <- function(fit, first, t) {
  fits <- list(first, fit)
  linked_order(fits, classes = first$model$counts[t], lapply(fits, function(x) {
    own <- expand_rows(x$posterior[[t]], x$responses)[, seq_len(x$model$counts[t]), drop = FALSE]
    replace(own, is.na(own), 0)
  }))
}

# Whether the moves that are forbidden, or held equal over time, stay so under the fit's new order.
matched_moves_agree <- function(fit, before) {
  model <- fit$model
  orders <- lapply(seq_len(model$waves), function(t) {
    match(fit$order$classes[, 1, t], before$classes[, 1, t])
  })
  kept <- vapply(seq_len(if (any(model$forbidden)) model$waves - 1 else 0), function(t) {
    all(model$forbidden[orders[[t + 1]], orders[[t]], t] == model$forbidden[, , t])
  }, TRUE)
  all(kept) && (!isTRUE(model$stationary) || model$waves < 3 || length(unique(orders)) == 1)
}

#' @export
matched_terms.saltus_fit <- function(fit, first) {
  order <- matched_order(fit, first, function(x) saltus_class_posterior(x, fitted_persons(x)))
  if (is.unsorted(order)) {
    fit <- reorder_classes(fit, order)
    check_same_constraints(fit$model$constraints, first$model$constraints)
  }
  if (base_class(fit$model) != base_class(first$model)) {
    abort_unpoolable("They compare the stages with different ones.")
  }
  pool_terms(fit)
}

#' @export
matched_terms.mirt_fit <- function(fit, first) irt_kernel(fit$model)$matched_terms(fit, first)

composite_matched_terms <- function(fit, first) {
  model <- fit$model
  values <- fit$estimate$values
  if (model$shape$classes > 1) {
    order <- matched_order(fit, first, function(x) {
      mirt_posterior_means(x, x$responses$codes, x$covariates, new_run(1))$classes
    })
    if (model$reference != first$model$reference) {
      model$reference <- first$model$reference
      model <- composite_constrain(model, first$model$constraints$fixed, model$constraints$tied)
    }
    values <- composite_refer(values[, order], model)
  }
  if (identical(dim(values), dim(first$estimate$values))) {
    for (cells in if (length(model$equal) > 0) list(TRUE) else seq_along(model$labels)) {
      agreement <- (values * first$estimate$values)[model$slots$kind == "a", cells]
      signs <- ifelse(rowSums(matrix(agreement, model$shape$traits)) < 0, -1, 1)
      values <- composite_rescale(values, model, 0, signs, cells)
    }
  }
  if (isTRUE(all.equal(values, fit$estimate$values))) {
    return(pool_terms(fit))
  }
  if (!composite_meets(values, model)) abort_unpoolable("Their constraints hold other classes.")
  fit$model <- model
  fit$estimate$values <- values
  pool_terms(composite_mark_unbounded(composite_present(fit)))
}

# Factors may come in another order, and traits with the other sign.
mirt_matched_terms <- function(fit, first) {
  terms <- pool_terms(fit)
  if (!identical(dimnames(fit$slopes), dimnames(first$slopes))) {
    return(terms)
  }
  directions <- lapply(list(first, fit), function(x) {
    t(t(unclass(x$loadings)) / sqrt(colSums(x$loadings^2) + 1e-300))
  })
  agreement <- crossprod(directions[[1]], directions[[2]])
  order <- seq_len(ncol(agreement))
  if (fit$model$exploratory) order <- as.integer(clue::solve_LSAP(abs(agreement), maximum = TRUE))
  agreement <- agreement[cbind(seq_along(order), order)]
  if (fit$model$exploratory && min(abs(agreement)) < 0.7) {
    abort_unpoolable("Their loadings are not alike.", "factors")
  }
  turn <- function(values, signs) {
    parts <- mirt_parts_from(unname(values), fit)
    parts$slopes <- t(signs * t(parts$slopes[, order, drop = FALSE]))
    parts$cor <- tcrossprod(signs) * parts$cor[order, order, drop = FALSE]
    mirt_values(parts, fit)
  }
  terms$estimate[] <- turn(terms$estimate, ifelse(agreement < 0, -1, 1))
  if (is.unsorted(order)) terms[-1] <- lapply(terms[-1], turn, order * 0 + 1)
  terms
}

# Results of step 3 from one step 1 have the same errors of assignment.
matched_step_order <- function(fit, first) {
  if (identical(fit$errors, first$errors)) {
    return(seq_len(fit$classes))
  }
  linked_order(list(first, fit), list(first$classProfiles, fit$classProfiles))
}

#' @export
matched_terms.lca_three_step <- function(fit, first) {
  order <- matched_step_order(fit, first)
  if (!is.unsorted(order) && identical(fit$reference, first$reference)) {
    return(pool_terms(fit))
  }
  if (!is.null(fit$constraints)) abort_unpoolable("Their constraints hold other classes.")
  transform <- fit$covariates$transform
  against_first <- sweep(diag(fit$classes)[order, ], 2, diag(fit$classes)[order[1], ])
  map <- lca_contrasts(fit$classes, transform, first$reference) %*%
    kronecker(against_first[-1, -1, drop = FALSE], diag(ncol(transform)))
  list(
    estimate = drop(map %*% fit$logits), variance = diag(map_covariance(map, fit$logitVcov)),
    df = rep_len(complete_df(first), nrow(map))
  )
}

# The class is the last index of a mean or proportion, and in a slope it precedes any category.
#' @export
matched_terms.lca_distal <- function(fit, first) {
  order <- matched_step_order(fit, first)
  terms <- pool_terms(fit)
  size <- max(length(fit$categories), 1)
  at <- seq_along(terms$estimate)
  means <- seq_len(size * fit$classes)
  at[means] <- matrix(means, size)[, order]
  last <- paste0(paste(c("", fit$classes, utils::tail(fit$categories, 1)), collapse = ","), "]")
  if (length(at) > length(means) && endsWith(names(terms$estimate)[length(at)], last)) {
    sets <- fit$classes * max(size - 1, 1)
    slopes <- array(at[-means], c(length(at[-means]) / sets, fit$classes, sets / fit$classes))
    at[-means] <- slopes[, order, ]
  }
  lapply(terms, function(x) stats::setNames(x[at], names(x)))
}

#' @export
matched_terms.lca_distal_set <- function(fit, first) {
  if (!identical(names(fit$outcomes), names(first$outcomes))) {
    return(pool_terms(fit))
  }
  terms <- do.call(Map, c(c, unname(Map(matched_terms, fit$outcomes, first$outcomes))))
  lapply(terms, stats::setNames, names(coef(fit)))
}
