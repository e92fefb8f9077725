# The table of an IRT model's terms, and what constraints on them mean for its parameters.

mirt_slope_names <- function(pattern, letter = "a") {
  term_names(
    letter, rownames(pattern)[row(pattern)[pattern]], colnames(pattern)[col(pattern)[pattern]]
  )
}

# The standard kernel reports every slope item by item, then the intercepts, then the free
# correlations.
mirt_term_table <- function(model) {
  kind <- model$slots$kind
  reported <- which(kind %in% c("a", "d", "g") | (kind == "cor" & model$slots$present))
  if (model$exploratory) reported <- reported[kind[reported] != "cor"]
  slots <- vctrs::vec_slice(model$slots, model$terms$slot)
  id <- model$map$index[model$terms$at]
  derived <- composite_derived_terms(model)
  rasch <- slots$kind == "a" & mirt_is_rasch(model$types)[slots$item]
  refusal <- rep(NA, length(id))
  refusal[composite_is_placed(model) & slots$kind %in% c("d", "mu")] <-
    "the scale of ordered classes follows from all their places"
  refusal[model$exploratory] <-
    "the terms of exploratory factors depend on the rotation, so give a Q"
  new_term_table(
    length(reported),
    term_rows(model$terms$term, slots$kind, match(model$terms$slot, reported),
      item = names(model$types)[slots$item], range = composite_ranges(slots$kind),
      shared = ifelse(rasch & id != 0, id, NA), refusal = refusal,
      absent = ifelse(slots$kind == "d", NA, slots$kind == "sd")
    ),
    term_rows(derived, names(derived),
      range = composite_ranges(names(derived)), refusal = "it is a function of other parameters"
    )
  )
}

mirt_term_kinds <- function(fit) {
  model <- fit$model
  c(model$slots$kind[model$terms$slot], names(composite_derived_terms(model)))
}

#' @export
term_table.mirt_fit <- function(fit) mirt_term_table(fit$model)

# Constraints x parameters, for those constraints whose terms are in `numbers`, which gives each
# term's parameter.
mirt_constraint_rows <- function(constraints, numbers) {
  unit <- function(terms) outer(unname(numbers[terms]), seq_len(max(numbers, 0)), `==`) + 0
  pairs <- tied_pairs(constraints$tied)
  rows <- rbind(unit(as.character(names(constraints$fixed))), unit(pairs[, 1]) - unit(pairs[, 2]))
  rows[!is.na(rowSums(rows)), , drop = FALSE]
}

# The directions that constraints leave free: among the `items`' slopes and intercepts, and among
# the traits' `correlations`.
mirt_tangents <- function(model) {
  slopes <- stats::setNames(model$index[model$pattern], mirt_slope_names(model$pattern))
  numbered <- function(terms, before = 0) stats::setNames(before + seq_along(terms), terms)
  numbers <- list(
    items = c(slopes, numbered(mirt_intercept_names(model), max(slopes))),
    correlations = numbered(mirt_correlation_terms(colnames(model$pattern), model$independent))
  )
  lapply(numbers, function(own) column_span(mirt_constraint_rows(model$constraints, own))$null)
}

# `signs`, but 1 for each trait that cannot be turned round without breaking a constraint.
mirt_allowed_signs <- function(signs, estimate, model) {
  constraints <- model$constraints
  if (is.null(constraints)) {
    return(signs)
  }
  holds <- function(signs) {
    cor <- tcrossprod(signs * estimate$root)[mirt_free_pairs(length(signs), model$independent)]
    values <- c(t(estimate$slopes) * signs, estimate$intercepts, cor)
    all(abs(constraints$rows %*% values - constraints$targets) < 1e-5)
  }
  kept <- rep(1, length(signs))
  for (k in which(signs < 0)) if (holds(replace(kept, k, -1))) kept[k] <- -1
  if (holds(signs)) signs else kept
}

# A parameter that differs between cells for any item has a column for each cell.
#' @export
item_table.mirt_fit <- function(fit, form = NULL, ...) {
  form <- form %||% if (ncol(fit$slopes) == 1 && mirt_has_traits(fit)) "ab" else "ad"
  estimates <- tidy(fit, form)
  model <- fit$model
  at <- which(!is.na(model$map$term) & !is.na(model$slots$item))
  slot <- row(model$map$term)[at]
  slots <- vctrs::vec_slice(model$slots, slot)
  term <- match(model$map$term[at], model$terms$term)
  suffix <- substring(slots$label, nchar(slots$kind) + 1)
  label <- paste0(sub("[[].*", "", estimates$term[term]), suffix)
  split <- label %in% label[!composite_shared(model)[slot]]
  label[split] <- paste(label, model$labels[col(model$map$term)[at]], sep = ".")[split]
  number <- as_number(ifelse(startsWith(suffix, "."), NA, paste0("0", suffix)))
  sorted <- order(slots$kind, slots$trait, number, suffix, method = "radix")
  items <- new_table(list(item = names(model$types), type = unname(model$types)))
  spread_by_item(items, estimates[term[sorted], ], items$item[slots$item[sorted]], label[sorted])
}
