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
  model$constraints <- saltus_kept_constraints(model)
  estimate <- estimate_saltus(
    model, persons, fit$control, seed, threads, responses = sample$origin,
    robust = lca_is_robust(setup)
  )
  x <- cbind(1, apply_design(design$recipe, table)[sample$rows, names(design$centre), drop = FALSE])
  z <- setup$design$distinct[setup$design$row, , drop = FALSE]
  against_first <- cbind(-1, diag(setup$classes - 1))[, -base_class(model), drop = FALSE]
  map <- setup$contrasts %*% kronecker(against_first, qr.solve(z, x))
  slopes <- saltus_layout(model)$gamma$term
  lca_one_step_result(
    drop(map %*% estimate$coefficients[slopes]), map_covariance(map, estimate$vcov[slopes, slopes]),
    estimate$converged
  )
}
