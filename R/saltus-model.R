# A Saltus model is a list with
#   items       the item table: item, dimension, group, any testlet, and design factors
#   loadings    items x dimensions, logical
#   steps       each item's number of categories less one
#   guessing    by item
#   design      see item_design(); itemError says whether difficulties stray from it
#   classes, reference, covariance
#   itemType    as in fitSaltusMD(), or "grouped" for a slope per item group
#   prior       NULL for maximum likelihood
#   covariates  `class` and `trait`: see person_design()
#   integration "grid" or "ep"
#   constraints see read_constraints()
#   order       see core_classes()
# Its persons are a list with codes, weights, class_design and trait_design.

new_saltus_model <- function(items, steps, design = NULL, itemError = FALSE, itemType = "rasch",
                             reference = "highest", prior = NULL, covariates = list(),
                             classes = NULL, covariance = "varying", guessing = 0) {
  loadings <- item_loadings(items)
  items$.loadings <- NULL
  list(
    items = items, loadings = loadings, steps = unname(steps),
    guessing = rep_len(guessing, nrow(items)), design = design, itemError = itemError,
    classes = as.integer(classes %||% max(items$group)), reference = reference,
    covariance = covariance, itemType = itemType,
    prior = if (!is.null(prior)) complete_prior(prior, ncol(loadings)),
    covariates = covariates, integration = if (ncol(loadings) > 3) "ep" else "grid"
  )
}

dimension_names <- function(model) colnames(model$loadings)
count_dimensions <- function(model) ncol(model$loadings)
count_groups <- function(model) max(model$items$group)
has_slopes <- function(model) model$itemType %in% c("2pl", "grouped")

# By item: its testlet's number, or 0.
testlet_numbers <- function(model) {
  numbers <- as.integer(model$items[["testlet"]] %||% rep(NA, nrow(model$items)))
  replace(numbers, is.na(numbers), 0L)
}

# Dimensions x item groups: whether a class after the first has that tau. Where the items of a group
# show only the sum of some, the first stands for it.
free_taus <- function(model) {
  free <- matrix(FALSE, count_dimensions(model), count_groups(model))
  for (h in seq_len(count_groups(model))[-1]) {
    own <- model$loadings[model$items$group == h, , drop = FALSE]
    free[, h] <- !colnames(own) %in% redundant_dimensions(own)
  }
  free
}

# By item: the first of the dimensions that must stretch together, because items or testlets join
# them. A slope per item group joins them all.
slope_scales <- function(model) {
  joins <- rbind(model$loadings, rowsum(1 * model$loadings, testlet_numbers(model))[
    sort(unique(testlet_numbers(model))) > 0, , drop = FALSE
  ])
  linked <- crossprod(joins) > 0 | model$itemType == "grouped"
  for (doubling in 1:5) linked <- linked %*% linked > 0
  max.col(model$loadings %*% linked > 0, "first")
}

# One number for all binary items, or one for each item, in order or by name.
read_guessing <- function(guessing, items, steps, columns = items) {
  if (!all_between(guessing, 0, 1) || any(guessing == 1)) {
    abort_argument("guessing", "chances of at least 0 and under 1", guessing)
  }
  if (length(guessing) == 1 && is.null(names(guessing))) {
    guessing <- guessing * (steps == 1 | all(steps > 1))
  } else if (!is.null(names(guessing))) {
    at <- match(respell(names(guessing), columns), columns)
    if (anyNA(at) || anyDuplicated(at)) {
      abort_saltus(
        "{.arg guessing} must name items of {.arg Q} once each, unlike
         {.val {names(guessing)[is.na(at) | duplicated(at)]}}."
      )
    }
    guessing <- replace(numeric(length(columns)), at, guessing)[match(items, columns)]
  } else if (length(guessing) == length(columns)) {
    guessing <- guessing[match(items, columns)]
  } else {
    abort_saltus(c(
      "{.arg guessing} has {length(guessing)} values but there are {length(columns)} items.",
      i = "Give one for all, one for each, or values that are named by item."
    ))
  }
  partial <- items[guessing > 0 & steps > 1]
  if (length(partial) > 0) {
    abort_saltus("{.arg guessing} is for items that are right or wrong, unlike {.val {partial}}.")
  }
  unname(guessing)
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
  items <- seq_along(model$steps)
  list(
    classes = model$classes, groups = count_groups(model), loadings = model$loadings,
    testlets = max(testlet_numbers(model)), testlet = testlet_numbers(model),
    class_terms = 1L + length(model$covariates$class$centre),
    trait_terms = length(model$covariates$trait$centre), free_slopes = has_slopes(model),
    slope_set = switch(model$itemType, `2pl` = items, grouped = model$items$group, 0L * items),
    scale = if (has_slopes(model)) slope_scales(model) else items,
    equal_covariance = model$covariance == "equal",
    axis_of = order(order(-colSums(model$loadings * model$steps))),
    free_taus = if (model$classes > 1) which(free_taus(model)) else integer(),
    group = model$items$group, steps = model$steps, guessing = model$guessing,
    basis = basis$u, basis_means = basis$d * colSums(basis$v) * (model$prior$bMean %||% 0),
    basis_variances = basis$d^2 * (model$prior$bVariance %||% 1), item_error = model$itemError,
    resolution = sqrt(6 / n), prior = unclass(model$prior) %||% list(),
    ranks = model$ranks %||% sort(seq_len(model$classes) - 1L, model$reference == "highest"),
    constraints = model$constraints,
    propagate = model$integration == "ep", largest_error = mirt_tolerance(n),
    # The bound on the error of one integral while searching and sampling. Errors mostly cancel over
    # the persons, and the bound tightens as there are more.
    tolerance = min(1, 500 / n)^0.25 *
      if (model$integration == "ep") 3e-4 else c(1e-3, 1e-3, 3e-3)[count_dimensions(model)]
  )
}

# Calls a binding that takes the model and its persons first.
call_saltus <- function(binding, model, persons, ...) {
  call_core(binding(saltus_core_model(model, sum(persons$weights)), persons, ...))
}

# Under expectation propagation each combination of dimensions is a site, and so is each within a
# testlet that has several.
most_forms <- 40

count_forms <- function(model) {
  form <- vctrs::vec_group_id(model$loadings)
  testlet <- testlet_numbers(model)
  crossing <- testlet %in% testlet[form != form[match(testlet, testlet)]]
  vctrs::vec_unique_count(cbind(form, testlet * crossing))
}

# Two dimensions are small as long as persons differ only in their sum scores.
is_small_grid <- function(model, persons) {
  by_scores <- !anyNA(persons$codes) && ncol(persons$trait_design) == 0 &&
    model$itemType != "2pl" && all(model$guessing + testlet_numbers(model) == 0) &&
    all(rowSums(model$loadings) == 1) && (model$itemType != "grouped" || sum(model$steps) < 50)
  count_dimensions(model) <= 1 + by_scores
}

# The grid is exact, and is used up to three dimensions unless it would be very slow.
choose_integration <- function(model, persons, integration = "auto") {
  dimensions <- count_dimensions(model)
  if (integration == "grid") check_limit(dimensions, 3, "dimensions for the grid", "Q")
  if (integration == "ep" || dimensions > 3) {
    check_limit(count_forms(model), most_forms, "combinations of dimensions and testlets", "Q")
    return("ep")
  }
  if (integration == "grid" || is_small_grid(model, persons) || count_forms(model) > most_forms) {
    return("grid")
  }
  work <- function(integration) {
    model$integration <- integration
    call_saltus(saltus_sizes_cpp, model, persons, new_run(1, 1, NULL))$work / model$classes
  }
  grid <- work("grid")
  if (grid > 2e6 && grid > 4 * work("ep")) "ep" else "grid"
}
