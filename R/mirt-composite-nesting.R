# Whether one IRT model is a special case of a composite one, and the start that this gives.

# A plain solution as the `keys` and the `values` of a composite one with a single cell.
composite_keyed_values <- function(solution) {
  model <- solution$model
  if (!is.null(model$slots)) {
    keys <- composite_keys(model)
    values <- solution$estimate$values
    values[model$slots$kind %in% c("d", "g"), ] <- composite_intercepts(model, values)
    kept <- model$slots$kind != "shift"
    return(
      list(
        keys = keys[kept], values = values[kept, , drop = FALSE],
        present = model$slots$present[kept]
      )
    )
  }
  estimate <- solution$estimate
  traits <- colnames(model$pattern)
  cor <- tcrossprod(estimate$root)[mirt_free_pairs(length(traits), model$independent)]
  list(
    keys = c(
      mirt_slope_names(model$pattern), mirt_intercept_names(model),
      mirt_correlation_terms(traits, model$independent)
    ),
    values = cbind(c(estimate$slopes[model$pattern], estimate$intercepts, cor)), present = TRUE
  )
}

# The values of `model` that give the solution's distribution of answers, if any do. What `model`
# adds is absent from them: no guessing, no bend, classes that are all alike.
composite_translate <- function(solution, model) {
  own <- solution$model
  from <- composite_keyed_values(solution)
  keys <- composite_keys(model)
  cells <- if (ncol(from$values) == 1) 1 else match(model$labels, own$labels)
  alike <- !own$exploratory && !anyNA(cells) &&
    (length(cells) == 1 || identical(own$by, model$by)) &&
    all(from$keys[from$present] %in% keys | startsWith(from$keys[from$present], "gamma[")) &&
    mirt_types_nested(own$types[names(model$types)], model$types) &&
    (own$density %||% "normal") %in% c(model$density, "normal"[model$shape$bent])
  if (!alike || length(cells) < ncol(from$values)) {
    return(NULL)
  }
  values <- matrix((model$slots$kind == "sd") + 0, length(keys), length(model$labels))
  from$keys[from$keys == "gamma[]" & !"gamma[]" %in% keys] <- "gamma[(Intercept)]"
  known <- keys %in% from$keys
  values[known, ] <- from$values[match(keys[known], from$keys), cells]
  composite_refer(values, model)
}

# As a start, or NULL.
composite_embed <- function(solution, model) {
  values <- if (model$shape$classes == (solution$model$shape$classes %||% 1)) {
    composite_translate(solution, model)
  }
  if (!is.null(values)) composite_loosen(values, model)
}

# As mirt_relation(), where either fit is composite; "classes" if their numbers differ.
composite_relation <- function(smaller, larger) {
  classes <- function(fit) fit$model$shape$classes %||% 1
  if (classes(smaller) != classes(larger)) {
    return("classes")
  }
  model <- larger$model
  same_groups <- !identical(smaller$model$by, "group") ||
    identical(smaller$covariates$group, larger[["covariates"]]$group)
  values <- if (same_groups && !is.null(model$slots)) composite_translate(smaller, model)
  if (is.null(values) || !composite_meets(values, model)) {
    return("apart")
  }
  edges <- model$slots$kind %in% c("g", "sd_testlet")
  added <- !composite_keys(model) %in% composite_keyed_values(smaller)$keys
  if (smaller$npar == larger$npar) {
    "same"
  } else if (any(model$map$index[edges & added, ] > 0)) {
    "boundary"
  } else if (constraint_relation(smaller, larger) == "boundary") {
    "boundary"
  } else {
    "nested"
  }
}
