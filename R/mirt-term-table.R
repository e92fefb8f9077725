# The table of an IRT model's terms, and what constraints on them mean for its parameters. The core
# reports every slope cell item by item, then the intercepts, then the free correlations.

mirt_slope_names <- function(pattern, letter = "a") {
  term_names(
    letter, rownames(pattern)[row(pattern)[pattern]], colnames(pattern)[col(pattern)[pattern]]
  )
}

# The order of the rows is that of coef(), which lacks the correlations of an orthogonal rotation.
mirt_term_table <- function(model) {
  pattern <- model$pattern
  item <- row(pattern)[pattern]
  guess <- mirt_is_guess(model)
  rotated <- isTRUE(model$exploratory)
  refusal <- if (rotated) {
    "the terms of exploratory factors depend on the rotation, so give a Q"
  } else {
    NA
  }
  correlations <- mirt_correlation_terms(colnames(pattern), if (rotated) 0 else model$independent)
  before <- length(pattern) + length(guess)
  new_term_table(
    before + if (rotated) 0 else length(correlations),
    term_rows(mirt_slope_names(pattern), "a", (item - 1) * ncol(pattern) + col(pattern)[pattern],
      item = rownames(pattern)[item], absent = 0, refusal = refusal,
      shared = ifelse(mirt_is_rasch(model$types)[item], col(pattern)[pattern], NA)
    ),
    term_rows(
      mirt_intercept_names(model), ifelse(guess, "g", "d"), length(pattern) + seq_along(guess),
      item = names(model$types)[model$owner], range = ifelse(guess, "guess", "real"),
      absent = ifelse(guess, 0, NA), refusal = refusal
    ),
    term_rows(correlations, "cor", if (rotated) NA else before + seq_along(correlations),
      range = "cor", absent = 0, refusal = refusal
    )
  )
}

#' @export
term_table.mirt_fit <- function(fit) {
  table <- mirt_term_table(fit$model)
  table[table$term %in% names(fit$coefficients), ]
}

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

#' @export
item_table.mirt_fit <- function(fit, form = if (ncol(fit$slopes) == 1) "ab" else "ad", ...) {
  model <- fit$model
  table <- tidy(fit, form)
  pattern <- model$pattern
  item <- c(row(pattern)[pattern], model$owner)
  traits <- if (ncol(pattern) > 1) paste0(".", colnames(pattern))[col(pattern)[pattern]] else ""
  ordered <- any(model$categories > 2) & !mirt_is_guess(model)
  suffix <- c(rep_len(traits, sum(pattern)), ifelse(ordered, sequence(tabulate(model$owner)), ""))
  column <- paste0(sub("[[].*", "", table$term[seq_along(item)]), suffix)
  items <- new_table(list(item = names(model$types), type = unname(model$types)))
  spread_by_item(items, table, items$item[item], column)
}
