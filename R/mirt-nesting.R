# Whether one IRT model is a special case of another. The smaller's estimates are written into the
# larger's parameter table, with neutral values for the rest. It is nested if that can be done, and
# the larger's constraints then hold.

# How a fit relates to one with at least as many parameters: "nested"; "edge", which is nested with
# a trait split or a small one added; "trait", with any other added; "boundary", with a term at the
# edge of its range; "same", which is nested with the same count; "classes", if their numbers
# differ; or "apart".
mirt_relation <- function(smaller, larger) {
  if (smaller$model$shape$classes != larger$model$shape$classes) {
    return("classes")
  }
  if (smaller$npar == larger$npar) {
    same <- mirt_is_within(smaller, larger) || mirt_is_within(larger, smaller)
    return(if (same) "same" else "apart")
  }
  if (!mirt_is_within(smaller, larger)) {
    return("apart")
  }
  map <- mirt_trait_map(smaller$model, larger$model)
  if (mirt_is_on_boundary(smaller$model, larger$model)) {
    "boundary"
  } else if (!all(mirt_small_traits(larger$model)[map == 0])) {
    "trait"
  } else if (length(map) > ncol(smaller$model$pattern)) {
    "edge"
  } else {
    "nested"
  }
}

mirt_is_within <- function(smaller, larger) {
  values <- mirt_translate(smaller, larger$model, mirt_fit_covariates(larger))
  !is.null(values) && (larger$model$exploratory || composite_meets(values, larger$model))
}

# Whether the larger model adds guessing or a testlet, or frees a term from the edge of its range.
mirt_is_on_boundary <- function(smaller, larger) {
  added <- larger$slots$kind %in% c("g", "sd_testlet") &
    !mirt_slot_keys(larger) %in% mirt_slot_keys(smaller)
  fixed <- smaller$constraints$fixed
  fixed <- fixed[!names(fixed) %in% names(larger$constraints$fixed)]
  range <- term_ranges[composite_ranges(sub("[[].*", "", names(fixed))), 1:2, drop = FALSE]
  any(larger$map$index[added, ] > 0) || any(fixed == range)
}

# What each value is, whatever the order of the items, with the model's traits numbered as in `map`.
mirt_slot_keys <- function(model, map = seq_len(model$shape$traits)) {
  slots <- model$slots
  own <- vctrs::vec_group_id(slots[c("kind", "item", "trait")])
  place <- sequence(tabulate(own))[order(order(own))]
  keys <- paste(slots$kind, names(model$types)[slots$item], map[slots$trait], place)
  replace(keys, slots$kind == "sd_testlet", vapply(seq_along(model$testlets), function(k) {
    toString(c("testlet", sort(names(model$types)[model$testlet == k])))
  }, ""))
}

# The values of `model`, for persons with these `covariates`, that give the solution's distribution
# of answers; or NULL if none do.
mirt_translate <- function(solution, model, covariates) {
  own <- solution$model
  map <- mirt_trait_map(own, model)
  cells <- mirt_cell_map(solution, model, covariates)
  links <- mirt_covariate_links(solution, model, covariates)
  keys <- mirt_slot_keys(own)
  alike <- !is.null(map) && !is.null(cells) && !is.null(links) &&
    own$density %in% c(model$density, "normal"[model$shape$bent]) &&
    all(keys[own$slots$kind == "sd_testlet"] %in% mirt_slot_keys(model))
  rigid <- model$density != "normal" || any(model$types == "product")
  if (!alike || (rigid && length(map) > own$shape$traits)) {
    return(NULL)
  }
  from <- irt_kernel(own)$values(solution)
  from[own$slots$kind %in% c("d", "g"), ] <- composite_intercepts(own, from)
  kind <- model$slots$kind
  at <- match(mirt_slot_keys(model, map), keys)
  at[kind %in% c("shift", "delta", "gamma", "cor") | (kind == "a" & !model$slots$present)] <- NA
  values <- matrix((kind == "sd") + 0, length(kind), length(cells))
  values[!is.na(at), ] <- from[at[!is.na(at)], cells]
  # An item on several parts of one trait divides its slope among them.
  slopes <- which(kind == "a" & !is.na(at))
  values[slopes, ] <- values[slopes, ] / tabulate(at[slopes])[at[slopes]]
  for (k in seq_along(cells)) {
    of <- function(what) from[own$slots$kind == what, cells[k]]
    cor <- mirt_correlation_matrix(own, from[, cells[k]])
    parts <- outer(map, seq_len(ncol(cor)), `==`)
    values[kind == "cor", k] <- tcrossprod(parts %*% cor, parts)[mirt_free_pairs(length(map), 0)]
    delta <- tcrossprod(parts %*% matrix(of("delta"), ncol(cor)), links$v)
    values[kind == "delta", k] <- delta[, seq_len(model$shape$shifts)]
    group <- if (identical(model$by, "group")) k else 1
    values[kind == "mu", k] <- values[kind == "mu", k] + delta[, model$shape$shifts + group]
    if (own$shape$logits > 0) values[kind == "gamma", k] <- links$w %*% of("gamma")
  }
  composite_refer(values, model)
}

# For each cell of `model`, the solution's cell that holds its persons; or NULL.
mirt_cell_map <- function(solution, model, covariates) {
  cells <- seq_along(model$labels)
  if (identical(solution$model$by, "class")) {
    return(if (solution$model$shape$classes == model$shape$classes) cells)
  }
  if (is.null(solution$model$by)) {
    return(0 * cells + 1)
  }
  own <- solution$covariates$group
  found <- own[match(cells, covariates$group)]
  if (!anyNA(found) && identical(found[covariates$group], own)) found
}

# The solution's covariates as combinations of those of `model`: `v` of its v and its groups, and
# `w` of its w. NULL if they are not.
mirt_covariate_links <- function(solution, model, covariates) {
  combine <- function(x, columns) {
    if (length(x) == 0) {
      return(matrix(0, ncol(columns), 0))
    }
    solved <- if (nrow(x) == nrow(columns)) qr(columns)
    if (!is.null(solved) && all(colSums(qr.resid(solved, x)^2) <= 1e-14 * colSums(x^2))) {
      qr.coef(solved, x)
    }
  }
  own <- solution[["covariates"]]
  groups <- outer(covariates$group, seq_len(length(model$labels) / model$shape$classes), `==`)
  links <- list(
    v = combine(own$v, cbind(covariates$v, groups + 0)),
    w = combine(if (solution$model$shape$logits > 0) own$w, covariates$w)
  )
  if (!any(vapply(links, is.null, TRUE))) links
}

# The solution as a start of the general kernel, or NULL.
composite_embed <- function(solution, model, covariates) {
  values <- if (model$shape$classes == solution$model$shape$classes) {
    mirt_translate(solution, model, covariates)
  }
  if (!is.null(values) && !anyNA(values)) composite_loosen(values, model)
}
