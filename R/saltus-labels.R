# Saltus classes after relabelClasses(). The coordinates keep the order of the fit, in which the
# first class has no mu or tau, and terms and blocks have the user's.

# For each class, its place in the coordinates.
core_classes <- function(model) model$order %||% seq_len(model$classes)

# The class that the others are compared with.
base_class <- function(model) match(1L, core_classes(model))

# The blocks in which class g is what class order[g] was.
permute_classes <- function(blocks, order) {
  for (name in if (is.unsorted(order)) c("tau", "mean", "covariance", "gamma")) {
    by_class <- matrix(seq_len(ncol(blocks[[name]])), ncol = length(order))
    blocks[[name]] <- blocks[[name]][, by_class[, order], drop = FALSE]
  }
  blocks
}

#' @export
reorder_classes.saltus_fit <- function(fit, order) {
  renamed <- layout_terms(saltus_layout(fit$model, match(seq_along(order), order)))
  names(renamed) <- names(fit$coefficients)
  rename <- function(terms) unname(renamed[terms])
  fit$model$order <- core_classes(fit$model)[order]
  fit$model$constraints <- rename_constraints(fit$model$constraints, renamed)
  fit$model$unseen <- rename(fit$model$unseen)
  terms <- layout_terms(saltus_layout(fit$model))
  was <- match(terms, renamed)
  fit$coefficients <- stats::setNames(fit$coefficients[was], terms)
  fit$vcov <- structure(fit$vcov[was, was], dimnames = list(terms, terms))
  cells <- c(matrix(seq_along(fit$stages$estimate), length(order))[order, ])
  fit$stages[c("estimate", "vcov")] <- list(
    fit$stages$estimate[cells], fit$stages$vcov[cells, cells]
  )
  if (fit$method == "ml") {
    lists <- intersect(c("boundary", "unidentified", "penalised"), names(fit))
    fit[lists] <- lapply(fit[lists], rename)
    return(fit)
  }
  fit$stages$draws <- fit$stages$draws[, cells]
  fit$draws <- fit$draws[, , was, drop = FALSE]
  dimnames(fit$draws)$variable <- terms
  fit$diagnostics <- data.frame(fit$diagnostics[was, ], row.names = NULL)
  fit
}
