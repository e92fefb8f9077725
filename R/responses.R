#' How answers may be coded
#'
#' Every fitting function reads its table by the same rules.
#'
#' @section Codings:
#' An item may be numbers (`0`/`1`, `1`/`2`, `1` to `5`), a logical, a factor, text, or a labelled
#' column from an SPSS or Stata file. Letter case, outer spaces and a full stop after a word are
#' ignored. Only the categories that occur count as parameters, and output keeps their labels. Where
#' answers are added up or put on a line (sums, ordinal classes, partial credit), each scores its
#' code, or its place among a factor's declared levels, so an unused category leaves a gap. In
#' `newdata`, value labels count before the numbers behind them.
#'
#' @section Missing values:
#' `NA`, blank text, the text `"NA"` and a file's declared missing codes are missing. A category
#' called NA needs a factor. Give other codes in `na`: `na = c(9, -1, "N/A")` for every column, or
#' `na = list(9, age = 99)` for 99 in `age` and 9 elsewhere. A shared code never touches the
#' weights. Outside categorical items it is an error where it could be a real value: among a
#' column's other values, or next above eight or more of them. A fit applies its `na` to `newdata`
#' too. The IDs of clusters and strata are compared as written, so `"a"` and `"A"` differ.
#'
#' Every column that is used, in `newdata` too, is screened for codes that were not declared. The
#' call stops at:
#' * a word such as `"N/A"`, `"#N/A"` or `"."`, or one answer in two spellings, `"Y"` and `"yes"`;
#' * a usual code, such as -9, 8, 9, 99 or 999, that lies apart at one end of the values and is no
#'   likely part of their tail: 99 among children's ages, but not among ages that run up to 95;
#' * a -1 beside 0 that does not act as the lowest answer.
#'
#' If the value is real, `na = NA` says that there are no such codes, and `na = list(age = NA)` that
#' one column has none. The screen cannot see a code that lies among the real values or next to
#' them, such as 6 on a scale of 1 to 5.
#'
#' @section Item names:
#' Output keeps the column names of `data`. Wherever else items are named (`items`, `Q`, `key`, item
#' types, `newdata`), differences of case, spaces, dots and underscores are ignored, so `"Item 1"`
#' finds the column that [read.csv()] calls `Item.1`. Two items that differ in nothing else must be
#' spelt exactly.
#'
#' @section Direction:
#' Where a model needs to know which answer is higher, it takes the order of numbers, or the levels
#' that you gave a factor. Labels decide where they have a plain meaning and the order is one that
#' nobody chose, such as that of the alphabet. That holds for labels that start with a number, for
#' English pairs such as no/yes and wrong/right, and for common English scales such as never to
#' always. Otherwise the call stops and shows the order that it found. Items with the same labels
#' must have the same order. A label such as "Refused" must be missing, unless an ordered factor
#' gives it a place.
#'
#' `reverse` names the items that are keyed backwards. Models whose slopes cannot be negative
#' (Rasch, partial credit, guessing) and sums stop at items that clearly oppose the others of their
#' item group or trait, unless `reverse = NA` says that none is keyed backwards.
#'
#' @section Waves:
#' The columns of one item at several waves share their categories. Words and value labels are
#' matched by their text, whatever numbers lie behind them. `reverse` turns round just the columns
#' that it names; a name that `waves` gives an item stands for all of its columns. The call stops
#' where the numbers of one wave are shifted against another's, as 0 to 4 are beside 1 to 5. If
#' such answers are real, make the columns factors with the same levels.
#'
#' @section Refusals:
#' A column that is not a factor is refused as a categorical item when it holds fractions,
#' infinities, more than 15 distinct values, or a code more than 3 away from its other codes. A
#' factor may have up to 50 categories. Dates are not items, nor is a column that totals other
#' columns. A row of totals is no person. Column names must differ.
#'
#' @section Formulas:
#' A formula uses the columns of `data`, and any function that is visible where it was written. It
#' may not have an `offset()`.
#'
#' @section What is left out:
#' Rows with no answer, or with weight 0, are left out of the fit; per-person output has `NA` for
#' them and so stays aligned with the input. An item that nobody answered, or that everyone
#' answered alike, is left out with a warning that names it. Fits also warn of persons who are left
#' out for a missing covariate or group.
#'
#' @section Size:
#' Frequencies may add up to 1,000,000,000 persons, and a factor among covariates may have 1,000
#' levels. Each fitting function lists its other limits. A call past one of them, or estimated to
#' need more memory than the option `saltus.memory` allows, stops with an error of class
#' `saltus_error_limit`. So does a fit for which the system refuses memory.
#'
#' @name saltus-data
NULL

# Reads the items of `data`. `directed` says whether the order of categories matters: TRUE, FALSE,
# or the names of the items for which it does. `keep` picks the rows that may count. `numeric` has
# "continuous" or "count", named by item, and items in one of the `sets` share their categories. The
# result has
#   codes    persons x items; categories are 0, 1, ..., numbers are as given, and NA is missing
#   coding   per item: see code_item()
#   weights  per person; see with_sample() for `weightType` and `survey`
#   rows     each person's row in `data`; `n_rows` and `row_names` are those of `data`
#   dropped  the items left out
#   na       see read_na()
#   reversed the items turned round, and `keyed`, whether the user vouches for the others
as_responses <- function(data, items = NULL, weights = NULL, exclude = character(),
                         directed = TRUE, min_items = 2, keep = TRUE, reverse = NULL,
                         numeric = character(), sets = NULL) {
  table <- as_table(data)
  check_several_rows(table)
  sample <- read_sample(table, weights)
  items <- select_items(table, items, c(exclude, sample$columns))
  check_room(nrow(table), length(items) / 2)
  columns <- read_columns(table, items, ifelse(items %in% names(numeric), "indicator", "item"))
  blank <- blank_rows(columns)
  check_no_total_row(columns)
  weights <- read_weights(table, sample$weights, blank)
  if (!any(keep)) abort_saltus("No row is left: each lacks its group, its cluster or a covariate.")
  counted <- weights > 0 & !blank & keep
  categorical <- setdiff(items, names(numeric))
  screen_columns(columns[categorical], "item", counted)
  screen_columns(columns[names(numeric)], "indicator", counted, isTRUE(attr(numeric, "chosen")))
  is_directed <- if (is.character(directed)) items %in% directed else rep(directed, length(items))
  reversed <- select_reversed(table, items, reverse)
  if (any(reversed %in% names(numeric))) {
    abort_saltus("{.arg reverse} cannot turn a count or a continuous item. Recode it instead.")
  }
  sets <- stats::setNames(sets %||% seq_along(items), items)
  coding <- code_sets(columns, sets, numeric, is_directed, counted, reversed)
  check_shared_order(columns, coding[is_directed])
  coding[reversed] <- lapply(coding[reversed], reverse_coding)
  for (own in Filter(function(own) length(own) > 1, split(categorical, sets[categorical]))) {
    coding[own] <- settle_set(columns[own], coding[own], counted)
  }
  coding <- drop_constant_items(coding, min_items)
  codes <- code_matrix(columns, coding)
  if (length(reversed) > 0) {
    check_partly_reversed(codes, weights * counted, sets[names(coding)], reversed)
  }
  c(with_sample(new_responses(codes, coding, table, weights, counted), sample), list(
    dropped = setdiff(items, names(coding)), na = attr(table, "na_codes"),
    reversed = intersect(names(coding), reversed), keyed = length(reverse) > 0 && anyNA(reverse)
  ))
}

# Warns of the persons who answered some of the `items`, but whose other columns are not `complete`.
warn_lost_rows <- function(table, items, complete, lacking = "covariate") {
  lost <- if (!all(complete)) sum(!complete & !blank_rows(read_columns(table, items, "item")))
  if (isTRUE(lost > 0)) {
    warn_saltus(
      "{lost} row{?s} with a missing {lacking} {cli::qty(lost)}{?is/are} left out.", "rows"
    )
  }
}

# Keeps the `counted` rows of `table` that have an answer.
new_responses <- function(codes, coding, table, weights = rep(1, nrow(table)), counted = TRUE) {
  rows <- which(counted & has_answer(codes))
  list(
    codes = if (length(rows) < nrow(codes)) codes[rows, , drop = FALSE] else codes,
    coding = coding, weights = weights[rows], rows = rows, n_rows = nrow(table),
    row_names = attr(table, "row_names")
  )
}

# The names among the `items` of `table` that `reverse` picks. Positions are those of the columns.
select_reversed <- function(table, items, reverse) {
  reverse <- reverse[!is.na(reverse)]
  named <- if (length(reverse) > 0) select_item_columns(table, reverse, "reverse") else character()
  if (!all(named %in% items)) {
    abort_saltus("{.arg reverse} names {.val {setdiff(named, items)}}, which {?is/are} not in use.")
  }
  named
}

category_counts <- function(coding) vapply(coding, function(item) length(item$labels), 0L)

has_answer <- function(codes) {
  blank <- seq_len(nrow(codes))
  for (j in seq_len(ncol(codes))) blank <- blank[is.na(codes[blank, j])]
  replace(rep(TRUE, nrow(codes)), blank, FALSE)
}

drop_constant_items <- function(coding, min_items) {
  sizes <- vapply(coding, function(item) item$distinct %||% length(item$labels), 0L)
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

# Plain columns as category numbers. An answer outside the coding becomes NA.
code_matrix <- function(columns, coding) {
  codes <- matrix(NA_integer_, length(columns[[1]]), length(coding))
  colnames(codes) <- names(coding)
  for (j in seq_along(coding)) {
    x <- columns[[names(coding)[j]]]
    codes[, j] <- if (is.null(coding[[j]]$number)) {
      match_categories(x, coding[[j]]) - 1L
    } else {
      read_numbers(x, names(coding)[j], coding[[j]]$number)
    }
  }
  codes
}

# Numbers that the item knows need no comparing as text, which is slower.
match_categories <- function(x, item) {
  if (is.numeric(x) && !is.null(item[["cuts"]])) x <- cut_at(x, item$cuts)
  if (is.numeric(x) && is.numeric(item$values)) {
    category <- match(x, item$values)
    if (!anyNA(category) || sum(is.na(category)) == sum(is.na(x))) {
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
# left out, as in as_responses(). Numbers are screened beside the fit's own `codes`.
match_responses <- function(newdata, coding, codes = NULL) {
  table <- as_new_table(newdata, names(coding))
  absent <- setdiff(names(coding), names(table))
  if (length(absent) > 0) {
    abort_saltus(c(
      "{.arg newdata} lacks the item{?s} {.val {absent}}.",
      i = "Items are matched by name. Add a column of {.code NA} for an item that was not asked."
    ))
  }
  columns <- read_columns(table, names(coding), "item")
  for (name in names(coding)) {
    known <- attr(coding[[name]][["cuts"]], "known")
    if (!is.null(coding[[name]]$number)) known <- known_values(codes[, name])
    if (!is.null(known) && is.numeric(columns[[name]])) {
      screen_columns(columns[name], "covariate", known = stats::setNames(list(known), name))
    }
  }
  columns <- Map(prefer_labels, columns, coding)
  codes <- code_matrix(columns, coding)
  for (item in names(coding)) {
    row <- which(is.na(codes[, item]) & !is.na(columns[[item]]))[1]
    if (!is.na(row)) {
      abort_saltus(c(
        "Item {.val {item}} of {.arg newdata} has {.val {as.character(columns[[item]][row])}} in row
         {row}, which the fit never saw.",
        i = "Use {.or {.val {coding[[item]]$labels}}}. If it means missing, list it in
             {.code na =}."
      ))
    }
  }
  new_responses(codes, coding, table)
}

# `newdata` with its columns spelt as in `names`. Without an `na` of its own it takes `inherited`,
# that of the fit.
as_new_table <- function(newdata, names, na = NULL, inherited = NULL) {
  table <- as_table(newdata, "newdata", na)
  names(table) <- respell(names(table), names)
  if (is.null(na) && !is.null(inherited)) attr(table, "na_codes") <- inherited
  own <- attr(table, "na_codes")$own
  if (length(own) > 0) names(attr(table, "na_codes")$own) <- respell(names(own), names(table))
  table
}

# Two files may number the same answers differently, so labels decide: those that the fit knows, or
# a pair such as no and yes where the fit's own two categories have no labels.
prefer_labels <- function(x, item) {
  codes <- if (is.factor(x)) levels(x) else attr(x, "labels")
  if (length(codes) == 0 || !is.null(item$number)) {
    return(x)
  }
  labels <- names(codes) %||% codes
  category <- match(text_key(labels), text_key(item$labels))
  unlabelled <- length(item$keys) == 2 && identical(text_key(item$labels), text_key(item$values))
  if (all(is.na(category)) && unlabelled && !is.factor(item$values)) {
    usable <- !text_key(labels) %in% non_answers
    ranks <- if (sum(usable) == 2) word_ranks(labels[usable])
    if (!is.null(ranks)) category[usable] <- order(item$values)[rank(ranks)]
  }
  category <- category[match(x, codes)]
  if (anyNA(category[!is.na(x)])) x else item$values[category]
}

# Category numbers as a data frame in the user's own coding.
decode_responses <- function(codes, coding) {
  columns <- lapply(seq_along(coding), function(j) {
    if (is.null(coding[[j]]$number)) coding[[j]]$values[codes[, j] + 1L] else codes[, j]
  })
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
  x <- if (is.matrix(x)) x[person, , drop = FALSE] else x[person]
  name_rows(x, responses$row_names)
}

# Row names that somebody chose stay with per-person output, and row numbers do not.
name_rows <- function(x, row_names) {
  if (is.character(row_names)) {
    if (is.null(dim(x))) names(x) <- row_names else rownames(x) <- row_names
  }
  x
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
