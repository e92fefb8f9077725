# Tables with a row for each item: Q in every family, and keys.

# Returns the items' `names`, or NULL if the table has none, and the other columns as a plain
# `table`, without empty rows and columns. The names are in whichever column holds those of the
# data's `items`; or else in a column called item, or in the row names. `roles` are columns that
# never name items. `numbering` lists the columns that only number the rows.
read_item_sheet <- function(x, arg, items = NULL, roles = character()) {
  given <- as_table(x, arg)
  check_several_rows(given, arg)
  table <- new_table(Map(plain_column, given, names(given)))
  filled <- !blank_columns(table)
  if (!any(filled)) abort_saltus("{.arg {arg}} is empty.")
  saved <- filled[1] && holds_row_names(table)
  rows <- !blank_rows(table[filled & !(saved & seq_along(filled) == 1 & is.numeric(table[[1]]))])
  numbers <- attr(given, "row_names") %||% seq_len(nrow(given))
  text <- lapply(given[filled], function(column) trim_text(as.character(column))[rows])
  table <- table[rows, filled, drop = FALSE]
  free <- setdiff(names(table), c(names(table)[loose_name(names(table)) %in% roles]))
  titled <- free[loose_name(free) == "item"]
  holder <- if (ncol(table) > 1) find_item_column(text[union(titled, free)], items)
  holder <- c(holder, titled)[1]
  names <- if (!is.na(holder)) {
    text[[holder]]
  } else if (is.character(numbers) || (!is.null(items) && all(items %in% numbers))) {
    as.character(numbers)[rows]
  } else if (saved && !is.numeric(table[[1]])) {
    text[[1]]
  }
  table <- table[!names(table) %in% c(holder, titled, if (saved) names(given)[1])]
  numbering <- names(Filter(numbers_rows, table[names(table) %in% free]))
  if (is.null(names)) check_rows_in_order(c(table[numbering], if (saved) text[1]), arg)
  list(names = names, table = table, numbering = numbering)
}

# The names of the items in a `Q` of any form, or NULL where it gives them by position.
items_of_q <- function(Q, table) {
  if (rlang::is_bare_list(Q)) {
    if (all(vapply(Q, is.character, TRUE))) unlist(Q)
  } else if (is.data.frame(Q) || is.matrix(Q)) {
    read_item_sheet(Q, "Q", names(table), c("dimension", "group", "testlet"))$names
  }
}

# The name of the column of `text` that has the most of the `items`' names, or NULL.
find_item_column <- function(text, items) {
  found <- vapply(text, function(x) {
    x <- x[!is.na(x)]
    count <- sum(items %in% respell(unique(x), as.character(items)))
    words <- anyNA(as_number(x))
    most <- count > min(length(x), length(items)) / 2
    count * if (anyDuplicated(x)) words && most else most || (words && count > 1)
  }, 0)
  if (any(found > 0)) names(which.max(found))
}

# write.csv() saves row names as a first column without a name, which readers then make up.
holds_row_names <- function(table) {
  first <- stats::na.omit(table[[1]])
  names(table)[1] %in% c("X", "V1", "...1") && length(first) > 2 && !anyDuplicated(first) &&
    ncol(table) > 1
}

numbers_rows <- function(x) {
  is.numeric(x) && length(x) > 2 && !anyNA(x) && !anyDuplicated(x) && all(x == round(x))
}

# Rows without names follow the data's columns, unless their own numbers say otherwise.
check_rows_in_order <- function(columns, arg) {
  shuffled <- function(x) setequal(as_number(x), seq_along(x)) && is.unsorted(as_number(x))
  name <- names(Filter(shuffled, columns))[1]
  if (arg == "Q" && !is.null(name) && !is.na(name)) {
    abort_saltus(c(
      "{.arg Q} does not name its items, and {.val {name}} numbers its rows in another order.",
      i = "Add a column {.field item} with the items' names."
    ))
  }
}
