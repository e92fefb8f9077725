# A Saltus model is a list with
#   items       the item table: item, dimension, group and design factors
#   steps       each item's number of categories less one
#   design      see item_design(); itemError says whether difficulties stray from it
#   classes, reference, itemType
#   prior       NULL for maximum likelihood
#   covariates  `class` and `trait`: see person_design()
#   integration "grid" or "ep"
#   constraints see read_constraints()
#   order       see core_classes()
# Its persons are a list with codes, weights, class_design and trait_design.

new_saltus_model <- function(items, steps, design = NULL, itemError = FALSE, itemType = "rasch",
                             reference = "highest", prior = NULL, covariates = list()) {
  dimensions <- nlevels(items$dimension)
  list(
    items = items, steps = unname(steps), design = design, itemError = itemError,
    classes = max(items$group), reference = reference, itemType = itemType,
    prior = if (!is.null(prior)) complete_prior(prior, dimensions),
    covariates = covariates, integration = if (dimensions > 3) "ep" else "grid"
  )
}

dimension_names <- function(model) levels(model$items$dimension)

# The same items, covariates and prior without stages.
one_class_model <- function(model) {
  model$classes <- 1L
  model$items$group <- 1L
  model$order <- model$ranks <- NULL
  model$constraints <- saltus_kept_constraints(model, c("b", "beta", "step", "a"))
  model
}

resolve_item_error <- function(itemError, design, method) {
  free <- is.null(design) || ncol(design$x) == nrow(design$x)
  if (is.null(itemError)) {
    return(method == "bayes" && !free)
  }
  if (check_flag(itemError) && method == "ml") {
    abort_saltus(c(
      "{.code itemError = TRUE} needs a Bayesian fit.",
      i = "With {.code method = \"ml\"}, free every difficulty with {.code design = ~ 0 + item}."
    ))
  }
  if (itemError && free) {
    abort_saltus(c(
      "{.code itemError = TRUE} has nothing to do: {.arg design} already frees every item.",
      i = "For difficulties that scatter around one mean, use {.code design = ~ 1}."
    ))
  }
  itemError
}

# How a covariate argument turns rows into centred and scaled columns, or NULL without covariates.
# The scaling keeps priors and results free of the covariates' units.
person_design <- function(spec, table, arg, responses) {
  if (is.null(spec)) {
    return(NULL)
  }
  built <- build_design(spec, table, arg, responses$rows)
  if (!any(built$assign == 0)) {
    abort_saltus("{.arg {arg}} always has an intercept. Leave out the {.code 0} or {.code -1}.")
  }
  x <- built$x[responses$rows, built$assign > 0, drop = FALSE]
  if (ncol(x) == 0) {
    return(NULL)
  }
  check_limit(ncol(x), 50, "covariate columns", arg)
  share <- responses$weights / sum(responses$weights)
  centre <- colSums(share * x)
  centred <- sweep(x, 2, centre)
  check_full_rank(cbind(`(Intercept)` = 1, centred), arg)
  list(recipe = built$recipe, centre = centre, scale = sqrt(colSums(share * centred^2)))
}

covariate_matrix <- function(design, table) {
  if (is.null(design)) {
    return(matrix(0, nrow(table), 0))
  }
  x <- apply_design(design$recipe, table)[, names(design$centre), drop = FALSE]
  t((t(x) - design$centre) / design$scale)
}

covariate_columns <- function(model) {
  unique(unlist(lapply(model$covariates, function(design) all.vars(design$recipe$terms))))
}

# `table` holds the covariates, and its `rows` are those of `codes`.
saltus_persons <- function(model, codes, weights, table, rows = seq_len(nrow(table))) {
  columns <- function(design) covariate_matrix(design, table)[rows, , drop = FALSE]
  list(
    codes = codes, weights = weights,
    class_design = cbind(rep(1, length(rows)), columns(model$covariates$class)),
    trait_design = columns(model$covariates$trait)
  )
}

fitted_persons <- function(fit) {
  saltus_persons(fit$model, fit$responses$codes, fit$responses$weights, fit$covariateData)
}

subset_persons <- function(persons, rows) {
  lapply(persons, function(x) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows])
}

# The model as the C++ core reads it (see src/bind_saltus.cpp), for a sample of `n` persons.
saltus_core_model <- function(model, n) {
  basis <- list(u = matrix(0, 0, 0), d = numeric(), v = matrix(0, 0, 0))
  if (!is.null(model$design)) basis <- svd(model$design$x)
  list(
    classes = model$classes, groups = model$classes, dimensions = nlevels(model$items$dimension),
    class_terms = 1L + length(model$covariates$class$centre),
    trait_terms = length(model$covariates$trait$centre), free_slopes = model$itemType == "2pl",
    dimension = as.integer(model$items$dimension), group = model$items$group, steps = model$steps,
    basis = basis$u, basis_means = basis$d * colSums(basis$v) * (model$prior$bMean %||% 0),
    basis_variances = basis$d^2 * (model$prior$bVariance %||% 1), item_error = model$itemError,
    resolution = sqrt(6 / n), prior = unclass(model$prior) %||% list(),
    ranks = model$ranks %||% sort(seq_len(model$classes) - 1L, model$reference == "highest"),
    constraints = model$constraints,
    propagate = model$integration == "ep",
    # The bound on the error of one integral while searching and sampling. On the DRV data it moves
    # the log posterior by about 0.002, and it tightens as there are more persons to add it over.
    tolerance = min(3e-4 * min(1, 500 / n)^0.25, if (model$integration == "ep") 1e-5)
  )
}

# Calls a binding that takes the model and its persons first.
call_saltus <- function(binding, model, persons, ...) {
  call_core(binding(saltus_core_model(model, sum(persons$weights)), persons, ...))
}

# The grid is exact, and is used up to three dimensions unless its tables would be very large.
choose_integration <- function(model, persons, integration) {
  integration <- check_choice(integration, c("auto", "grid", "ep"))
  dimensions <- nlevels(model$items$dimension)
  if (integration == "grid") check_limit(dimensions, 3, "dimensions for the grid", "Q")
  if (integration != "auto" || dimensions %in% c(1, 4:8)) {
    return(if (integration == "auto") model$integration else integration)
  }
  sizes <- call_saltus(saltus_sizes_cpp, model, persons, new_run(1, 1, "Reading"))
  information <- tapply(model$steps * (model$steps + 2) / 12, model$items$dimension, sum)
  nodes <- cumprod(9 * sqrt(1 + information / 2))
  rows <- sizes$units + sizes$blocks * tabulate(model$items$dimension)
  if (sum(nodes * rows) > 5e5) "ep" else "grid"
}
