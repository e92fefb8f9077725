# The kernels that evaluate an IRT model. Both take the description in R/mirt-layout.R, and each
# keeps its own form of `estimate`, so a model records which is its `kernel`. A kernel is a list:
#   prepare(model, responses, settings, covariates)   the model, checked and ready
#   patterns(responses, covariates, model)            the distinct persons
#   maximise(patterns, model, run, plan, also, wanted)   see mirt_estimate()
#   polish(solution, patterns, run)      the solution of one optimiser run from another's estimate
#   embed(solution, model, covariates)   a smaller model's solution as a start, or NULL
#   values(solution)                     the values of the parameter table, before any rotation
#   present(fit)                         the fit with its terms, slopes, loadings and correlations
#   mark_unbounded(fit)                  see R/mirt-unbounded.R
#   cells(fit)                           see R/mirt-cells.R
#   derivatives(fit, outer)              see linearise()
#   posterior(fit, codes, covariates, run)   the persons' EAP `score` and `se`, and their `classes`
#   booklets(fit, run), margins(fit, booklets, run), correlations(fit, booklet), rank_tolerance
#                                        the parts of M2; see R/mirt-check.R
#   refit(fit, responses, aim, covariates), move(fit, by), matched_terms(fit, first)
#                                        a replicate, a draw of the parameters, and an imputation

# The model of a `theory` with this many `classes`, ready for the fastest kernel that can fit it.
mirt_specify <- function(theory, responses, types, design, testlet, settings, classes) {
  if (any(types == "product")) types <- mirt_product_types(types, theory$pattern)
  model <- mirt_model(responses, types, theory, design, testlet, settings, classes)
  model$kernel <- choose_irt_kernel(model)
  irt_kernel(model)$prepare(model, responses, settings, design$covariates)
}

choose_irt_kernel <- function(model) {
  forced <- isTRUE(getOption("saltus.general_kernel")) && !model$exploratory
  if (mirt_is_standard(model) && !forced) "standard" else "general"
}

irt_kernel <- function(model) {
  switch(model$kernel,
    standard = standard_irt_kernel(),
    general = general_irt_kernel()
  )
}

# One population of up to 40 standard normal traits: marginal maximum likelihood by BFGS on the
# standardised loadings, with quadrature or with importance sampling from expectation propagation.
standard_irt_kernel <- function() {
  list(
    prepare = function(model, responses, settings, covariates) {
      mirt_standard_model(model, responses, settings)
    },
    patterns = function(responses, covariates, model) mirt_fitting_patterns(responses),
    maximise = mirt_maximise,
    polish = function(solution, patterns, run) {
      mirt_with_likelihood(mirt_polish(solution, patterns, run), patterns, run)
    },
    embed = function(solution, model, covariates) mirt_embed(solution, model),
    values = function(solution) {
      estimate <- solution$estimate
      mirt_table_values(solution$model, c(estimate, list(cor = tcrossprod(estimate$root))))
    },
    present = function(fit) {
      lengths <- sqrt(rowSums(mirt_plain_slopes(fit$estimate)^2))
      fit$stretch <- mirt_stretch(fit$model, lengths, fit$estimate$intercepts)
      mirt_present(fit, mirt_basis(fit))
    },
    mark_unbounded = mirt_mark_unbounded, cells = mirt_standard_cells,
    derivatives = mirt_derivatives, posterior = mirt_standard_posterior,
    booklets = mirt_booklets, margins = mirt_linearise, rank_tolerance = 1e-6,
    correlations = function(fit, booklet) {
      parts <- mirt_booklet_parts(fit, booklet)
      call_core(mirt_margins_cpp(parts, matrix(0L, 0, 2), FALSE))$correlations
    },
    refit = mirt_refit, move = mirt_move_terms, matched_terms = mirt_matched_terms
  )
}

# Any model with a pattern of slopes: marginal maximum likelihood by limited-memory BFGS on the free
# parameters of the table, preconditioned by the complete-data information.
general_irt_kernel <- function() {
  list(
    prepare = composite_prepare, patterns = composite_patterns, maximise = composite_maximise,
    polish = composite_polish, embed = composite_embed,
    values = function(solution) solution$estimate$values,
    present = composite_present, mark_unbounded = composite_mark_unbounded, cells = composite_cells,
    derivatives = composite_derivatives, posterior = composite_persons,
    booklets = composite_booklets, margins = composite_linearise, rank_tolerance = 1e-5,
    correlations = function(fit, booklet) composite_margins(fit, booklet)$correlations,
    refit = composite_refit, move = composite_move_centred, matched_terms = composite_matched_terms
  )
}
