#' How answers may be coded
#'
#' Every fitting function reads its table by the same rules.
#'
#' @section Codings:
#' An item may be numbers (`0`/`1`, `1`/`2`, `1` to `5`), a logical, a factor, text, or a labelled
#' column from an SPSS or Stata file. Letter case, outer spaces and a full stop after a word are
#' ignored. Only the categories that occur count, and output keeps their labels. `NA`, blank text,
#' the text `"NA"` and declared missing codes are missing answers. A category called NA needs a
#' factor. In `newdata`, value labels that the fit knows count before the numbers behind them.
#'
#' @section Item names:
#' Output keeps the column names of `data`. Wherever else items are named (`items`, `Q`, `key`, item
#' types, `newdata`), differences of case, spaces, dots and underscores are ignored, so `"Item 1"`
#' finds the column that [read.csv()] calls `Item.1`. Two items that differ in nothing else must be
#' spelt exactly.
#'
#' @section Direction:
#' Where a model needs to know which answer is higher, it takes, in this order:
#' 1. the order of an ordered factor;
#' 2. the meaning of the English pairs no/yes, false/true, wrong/right, incorrect/correct,
#'    fail/pass, absent/present and disagree/agree, also as value labels;
#' 3. the order of numbers, and of labels that start with a number;
#' 4. the levels of a factor, if they are not simply in alphabetical order.
#'
#' Otherwise it stops and asks for an ordered factor. It also stops at a label such as "Refused" or
#' "Don't know" that has not been declared missing, unless an ordered factor gives it a place.
#'
#' @section Refusals:
#' A column that is not a factor is refused as an item when it holds fractions, infinities, more
#' than 15 distinct values, or a code more than 3 away from its other codes (a 9 or -99 that means
#' missing). A factor may have up to 50 categories. Dates are not items. Column names must differ.
#'
#' @section What is left out:
#' Rows with no answer, or with weight 0, are left out of the fit; per-person output has `NA` for
#' them and so stays aligned with the input. An item that nobody answered, or that everyone
#' answered alike, is left out with a warning that names it.
#'
#' @section Size:
#' Weights may add up to 1,000,000,000 persons, and a factor among covariates may have 1,000 levels.
#' Each fitting function lists its other limits. A call past one of them, or estimated to need more
#' memory than the option `saltus.memory` allows, stops with an error of class `saltus_error_limit`.
#' So does a fit for which the system refuses memory.
#'
#' @name saltus-data
NULL

# Reads the items of `data`. `directed` says whether the order of categories matters: TRUE, FALSE,
# or the names of the items for which it does. `keep` picks the rows that may count. The result has
#   codes    persons x items; categories are 0, 1, ..., and NA is missing
#   coding   per item: `labels`, `keys` and `values` by category, and `ordered` (see code_item())
#   weights  per person
#   rows     each person's row in `data`, and `n_rows`, the number of rows in `data`
#   dropped  the items left out
as_responses <- function(data, items = NULL, weights = NULL, exclude = character(),
                         directed = TRUE, min_items = 2, keep = TRUE) {
  table <- as_table(data)
  check_several_rows(table)
  items <- select_items(table, items, c(exclude, named_column(weights, table)))
  check_memory(12 * nrow(table) * length(items), "Use fewer persons or items.")
  columns <- Map(clean_column, table[items], items)
  blank <- blank_rows(columns, nrow(table))
  weights <- read_weights(table, weights, blank)
  counted <- weights > 0 & !blank & keep
  is_directed <- if (is.character(directed)) items %in% directed else rep(directed, length(items))
  coding <- Map(code_item, columns, items, is_directed, list(counted))
  coding <- drop_constant_items(coding, min_items)
  codes <- code_matrix(columns, coding)
  rows <- which(counted & has_answer(codes))
  list(
    codes = if (length(rows) < nrow(codes)) codes[rows, , drop = FALSE] else codes,
    coding = coding, weights = weights[rows], rows = rows, n_rows = nrow(table),
    dropped = setdiff(items, names(coding))
  )
}

category_counts <- function(coding) vapply(coding, function(item) length(item$labels), 0L)

has_answer <- function(codes) {
  if (anyNA(codes)) rowSums(!is.na(codes)) > 0 else rep(TRUE, nrow(codes))
}

drop_constant_items <- function(coding, min_items) {
  sizes <- category_counts(coding)
  empty <- names(coding)[sizes == 0]
  constant <- names(coding)[sizes == 1]
  reasons <- c(
    if (length(empty) > 0) "Nobody answered {.val {empty}}.",
    if (length(constant) > 0) "Everyone gave the same answer to {.val {constant}}."
  )
  if (sum(sizes > 1) < min_items) {
    abort_saltus(c(
      "{.arg data} has {sum(sizes > 1)} usable item{?s}, and at least {min_items} {?is/are}
       needed.",
      reasons,
      i = "Give one column per item and one row per person."
    ))
  }
  if (length(reasons) > 0) {
    warn_saltus(c(reasons, i = "Left out of the analysis: {.val {c(empty, constant)}}."), "items")
  }
  coding[sizes > 1]
}

# Cleaned columns as category numbers. An answer outside the coding becomes NA.
code_matrix <- function(columns, coding) {
  codes <- matrix(NA_integer_, length(columns[[1]]), length(coding))
  colnames(codes) <- names(coding)
  for (j in seq_along(coding)) {
    codes[, j] <- match_categories(columns[[names(coding)[j]]], coding[[j]]) - 1L
  }
  codes
}

# Numbers that the item knows need no comparing as text, which is slower.
match_categories <- function(x, item) {
  if (is.numeric(x) && is.numeric(item$values)) {
    category <- match(x, item$values)
    if (all(is.na(x[is.na(category)]))) {
      return(category)
    }
  }
  seen <- distinct_values(x)
  keys <- category_keys(seen)
  category <- match(keys, item$keys)
  category[is.na(category)] <- match(keys, text_key(item$labels))[is.na(category)]
  category[if (is.factor(x)) as.integer(x) else match(x, seen)]
}

# Codes `newdata` as a fit's own data were coded, matching items by name. Rows with no answer are
# left out, as in as_responses().
match_responses <- function(newdata, coding, arg = "newdata") {
  table <- as_table(newdata, arg)
  names(table) <- respell(names(table), names(coding))
  absent <- setdiff(names(coding), names(table))
  if (length(absent) > 0) {
    abort_saltus(c(
      "{.arg {arg}} lacks the item{?s} {.val {absent}}.",
      i = "Items are matched by name. Add a column of {.code NA} for an item that was not asked."
    ))
  }
  columns <- Map(clean_column, table[names(coding)], names(coding))
  columns <- Map(prefer_labels, columns, coding)
  codes <- code_matrix(columns, coding)
  for (item in names(coding)) {
    row <- which(is.na(codes[, item]) & !is.na(columns[[item]]))[1]
    if (!is.na(row)) {
      abort_saltus(c(
        "Item {.val {item}} of {.arg {arg}} has {.val {as.character(columns[[item]][row])}} in row
         {row}, which the fit never saw.",
        i = "Use {.or {.val {coding[[item]]$labels}}}, or {.code NA} for a missing answer."
      ))
    }
  }
  rows <- which(has_answer(codes))
  list(
    codes = codes[rows, , drop = FALSE], coding = coding, weights = rep(1, length(rows)),
    rows = rows, n_rows = nrow(table)
  )
}

# Two files may number the same value labels differently, so labels that the fit knows decide.
prefer_labels <- function(x, item) {
  labels <- attr(x, "labels")
  if (is.null(labels) || anyDuplicated(text_key(names(labels)))) {
    return(x)
  }
  category <- match(text_key(names(labels)), text_key(item$labels))[match(x, labels)]
  if (anyNA(category[!is.na(x)])) x else item$values[category]
}

# Category numbers as a data frame in the user's own coding.
decode_responses <- function(codes, coding) {
  columns <- lapply(seq_along(coding), function(j) coding[[j]]$values[codes[, j] + 1L])
  new_table(stats::setNames(columns, names(coding)))
}

# Keeps the persons that `keep` picks.
subset_responses <- function(responses, keep) {
  responses$codes <- responses$codes[keep, , drop = FALSE]
  responses$weights <- responses$weights[keep]
  responses$rows <- responses$rows[keep]
  responses
}

# Spreads a vector or matrix over persons onto the rows of the input, with NA for rows left out.
expand_rows <- function(x, responses) {
  person <- match(seq_len(responses$n_rows), responses$rows)
  if (is.matrix(x)) x[person, , drop = FALSE] else x[person]
}

# Which person each of `n` simulated persons copies covariates and missing answers from: everyone
# as often as their weight when that gives `n`, and otherwise a random sample.
template_persons <- function(weights, n = NULL) {
  n <- n %||% round(sum(weights))
  if (all(weights == round(weights)) && sum(weights) == n) {
    rep(seq_along(weights), weights)
  } else {
    sample.int(length(weights), n, replace = TRUE, prob = weights)
  }
}
