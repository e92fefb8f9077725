# A pattern says which items measure which traits: a 0/1 matrix, items by traits. Its attribute
# "parents" may name, for each trait, the trait that it derives from.

mirt_new_pattern <- function(x, parents = NULL) {
  pattern <- matrix(as.integer(x != 0), nrow(x), dimnames = dimnames(x))
  structure(pattern[, colSums(pattern) > 0, drop = FALSE],
    parents = parents, class = c("mirt_pattern", "matrix", "array")
  )
}

# Reads `Q`. `items` names the rows of a matrix that has no row names, and the positions in a list.
mirt_as_pattern <- function(Q, items = NULL) {
  if (is.list(Q) && inherits(Q[["Q"]], "mirt_pattern")) Q <- Q[["Q"]]
  pattern <- if (is.data.frame(Q) || is.matrix(Q)) {
    mirt_read_table(Q, items)
  } else if (is.list(Q) && length(Q) > 0 && rlang::is_named(Q)) {
    mirt_read_list(Q, items)
  } else {
    abort_argument("Q", "a 0/1 item by trait matrix, or a named list of items per trait", Q)
  }
  for (names in dimnames(pattern)) {
    if (anyDuplicated(names) || anyNA(names)) {
      abort_saltus("{.arg Q} has {.val {unique(names[duplicated(names) | is.na(names)])}} as a
                    missing or repeated name. Give each item and each trait its own name.")
    }
  }
  if (!any(pattern != 0)) abort_saltus("{.arg Q} puts no item on any trait.")
  mirt_new_pattern(pattern, attr(Q, "parents"))
}

mirt_read_table <- function(Q, items) {
  if (is.data.frame(Q) || is.character(Q)) Q <- mirt_sheet_as_matrix(Q, items)
  if (length(Q) == 0) abort_saltus("{.arg Q} has no items or no traits.")
  traits <- colnames(Q) %||% character(ncol(Q))
  colnames(Q) <- ifelse(traits %in% "", paste0("F", seq_along(traits)), traits)
  # Where no cell says 0, the blank ones do.
  if (!0 %in% Q) Q[is.na(Q)] <- 0
  odd <- which(!Q %in% 0:1)[1]
  if (!is.na(odd)) mirt_abort_cell(Q[odd], row(Q)[odd], colnames(Q)[col(Q)[odd]])
  if (is.null(rownames(Q))) {
    if (!is.null(items) && nrow(Q) != length(items)) {
      abort_saltus(c(
        "{.arg Q} has {nrow(Q)} row{?s} but {.arg data} has {length(items)} items.",
        i = "Give {.arg Q} one row per item.", i = if (nrow(Q) < length(items)) stopped_early
      ))
    }
    rownames(Q) <- items %||% seq_len(nrow(Q))
  }
  unclass(Q)
}

# Where no column has the items' names, the first column of words names the rows.
mirt_sheet_as_matrix <- function(Q, items) {
  sheet <- read_item_sheet(Q, "Q", items)
  table <- sheet$table[setdiff(names(sheet$table), sheet$numbering)]
  words <- names(Filter(function(x) is.factor(x) && !all(levels(x) %in% 0:1), table))
  label <- if (is.null(sheet$names)) utils::head(words, 1)
  rows <- sheet$names %||% if (length(label) > 0) as.character(table[[label]])
  traits <- setdiff(names(table), label)
  values <- vapply(traits, function(trait) {
    x <- table[[trait]]
    odd <- which(is.factor(x) & !x %in% c(0:1, NA))[1]
    if (!is.na(odd)) mirt_abort_cell(as.character(x[odd]), odd, trait)
    as.numeric(as.vector(x))
  }, numeric(nrow(table)))
  matrix(values, nrow(table), dimnames = list(rows, traits))
}

mirt_abort_cell <- function(value, row, trait) {
  abort_saltus(c(
    "{.arg Q} must hold only 0 and 1, but row {row} of {.val {trait}} has {describe_value(value)}.",
    i = "Put 1 where an item measures a trait, and 0 elsewhere. Remove other rows and columns."
  ))
}

mirt_read_list <- function(Q, items) {
  members <- lapply(Q, function(x) {
    if (is.numeric(x) && length(x) > 0 && !is.null(items)) {
      x <- items[check_count(x, max = length(items), several = TRUE, arg = "Q")]
    }
    if (!is.null(x) && !is.atomic(x)) abort_argument("Q", "a list of item names or positions", x)
    as.character(x)
  })
  rows <- unique(unlist(members))
  matrix(unlist(lapply(members, function(x) rows %in% x)), length(rows), length(Q),
    dimnames = list(rows, names(Q))
  )
}

# `Q` with one row for each item in the fit, in the data's order.
mirt_match_pattern <- function(Q, responses, general) {
  is_sheet <- is.data.frame(Q)
  Q <- mirt_as_pattern(Q, mirt_given_items(responses))
  items <- names(responses$coding)
  rownames(Q) <- respell(rownames(Q), responses$columns %||% items)
  unknown <- setdiff(rownames(Q), responses$columns %||% items)
  if (length(unknown) > 0) {
    abort_saltus(c(
      "{.arg Q} names the item{?s} {.val {unknown}}, which {.arg data} does not have.",
      i = "Items are matched by name. Use {.fn keepItems} to keep part of a pattern."
    ))
  }
  pattern <- Q[match(items, rownames(Q)), , drop = FALSE]
  pattern[is.na(pattern)] <- 0L
  rownames(pattern) <- items
  absent <- setdiff(items, rownames(Q))
  if (length(absent) > 0 && !check_flag(general)) {
    abort_saltus(c(
      "{.arg Q} does not mention the item{?s} {.val {absent}}.",
      i = "Put {cli::qty(absent)}{?it/them} on a trait, name the items to use with {.code items =},
           or set {.code general = TRUE}.",
      i = if (is_sheet) stopped_early
    ))
  }
  if (!any(pattern != 0)) abort_saltus("{.arg Q} puts none of the items in use on any trait.")
  pattern
}

#' @export
print.mirt_pattern <- function(x, ...) {
  members <- vapply(seq_len(ncol(x)), function(k) toString(rownames(x)[x[, k] != 0]), "")
  print_title(
    cli::pluralize("Pattern of {nrow(x)} item{?s} on {ncol(x)} trait{?s}"),
    stats::setNames(members, colnames(x))
  )
  invisible(x)
}
