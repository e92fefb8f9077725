# The one-step row of compareThreeStep() for a Saltus fit: its model again, by its own method, with
# the covariates predicting the stage. Such a model always has an intercept, so other formulas
# have no row.
lca_one_step_saltus <- function(fit, formula, setup, seed, threads) {
  sample <- setup$sample
  if (!any(setup$design$assign == 0) || all(setup$design$assign == 0)) {
    return(NULL)
  }
  model <- fit$model
  table <- setup$step$table
  model$covariates$class <- person_design(formula, table, "formula", sample)
  design <- model$covariates$class
  persons <- subset_persons(fitted_persons(fit), sample$person)
  persons$class_design <- cbind(1, covariate_matrix(design, table)[sample$rows, , drop = FALSE])
  estimate <- estimate_saltus(model, persons, fit$control, seed, threads)
  if (setup$se == "sandwich" || !is.null(sample$cluster)) {
    estimate$vcov <- lca_saltus_sandwich(model, estimate, persons, sample, threads)
  }
  x <- cbind(1, apply_design(design$recipe, table)[sample$rows, names(design$centre), drop = FALSE])
  z <- setup$design$distinct[setup$design$row, , drop = FALSE]
  map <- setup$contrasts %*% kronecker(diag(setup$classes - 1), qr.solve(z, x))
  slopes <- saltus_layout(model)$gamma$term
  lca_one_step_result(
    drop(map %*% estimate$coefficients[slopes]), lca_sandwich(map, estimate$vcov[slopes, slopes]),
    estimate$converged
  )
}

# Each person's scores are central differences. Terms on the boundary are held fixed.
lca_saltus_sandwich <- function(model, estimate, persons, sample, threads) {
  vcov <- estimate$vcov
  free <- which(diag(vcov) > 0)
  widths <- 1e-3 * sqrt(diag(vcov)[free])
  steps <- diag(nrow(vcov))[, free, drop = FALSE] %*% diag(widths, length(free))
  terms <- t(estimate$coefficients + cbind(steps, -steps))
  colnames(terms) <- names(estimate$coefficients)
  logs <- vapply(
    seq_along(sample$rows), person_log_likelihood(model, terms, persons, threads), terms[, 1]
  )
  up <- seq_along(free)
  scores <- t((logs[up, , drop = FALSE] - logs[-up, , drop = FALSE]) / (2 * widths))
  vcov[free, free] <- lca_sandwich(vcov[free, free], lca_meat(scores, sample))
  vcov
}
