# Users' tables, and the columns that arguments pick from them. Every family reads its input here.

# A base data frame with the names as typed. Its attributes are `na_codes` (see read_na()) and
# `row_names`, unless those only count the rows, and `survey` if `data` is a survey design.
as_table <- function(data, arg = "data", na = NULL) {
  if (inherits(data, "saltus_table")) {
    return(data)
  }
  if (is_survey_design(data) && is.data.frame(data$variables)) {
    return(structure(as_table(data$variables, arg, na), survey = data))
  }
  if (inherits(data, "table") && arg == "data") {
    abort_saltus(c(
      "{.arg data} is a table of counts, and needs one row per person or pattern.",
      i = "Give {.code as.data.frame(data)}, with {.code weights = \"Freq\"}."
    ))
  }
  if (!is.data.frame(data) && !is.matrix(data)) {
    abort_argument(arg, "a data frame or matrix", data)
  }
  if (nrow(data) == 0 || ncol(data) == 0) {
    abort_saltus("{.arg {arg}} has {nrow(data)} row{?s} and {ncol(data)} column{?s}: it is empty.")
  }
  names <- colnames(data) %||% character(ncol(data))
  check_encoding(names, sprintf("The header of `%s`", arg))
  unnamed <- is.na(names) | names == ""
  names[unnamed] <- paste0("V", which(unnamed))
  columns <- if (is.matrix(data)) {
    lapply(seq_len(ncol(data)), function(j) as.vector(data[, j]))
  } else {
    unname(as.list(data))
  }
  table <- new_table(stats::setNames(columns, names), nrow(data))
  check_read_properly(table, arg)
  if (anyDuplicated(names)) {
    abort_saltus(c(
      "{.arg {arg}} has more than one column named {.val {unique(names[duplicated(names)])}}.",
      i = "Give every column its own name."
    ))
  }
  rows <- if (is.data.frame(data)) attr(data, "row.names") else rownames(data)
  counting <- identical(
    if (is.character(rows)) as_number(rows) else rows + 0, 1 + 0:(nrow(data) - 1)
  )
  structure(table,
    na_codes = read_na(na, names), row_names = if (!counting) rows,
    class = c("saltus_table", class(table))
  )
}

# Unlike data.frame(), this never alters names.
new_table <- function(columns, rows = length(columns[[1]])) {
  structure(columns, class = "data.frame", row.names = .set_row_names(rows))
}

blank_rows <- function(columns, rows = nrow(columns)) {
  blank <- seq_len(rows)
  for (x in columns) blank <- blank[is.na(if (length(blank) < rows) .subset(x, blank) else x)]
  replace(logical(rows), blank, TRUE)
}

blank_columns <- function(table) vapply(table, function(x) all(is.na(x)), TRUE)

check_read_properly <- function(table, arg) {
  misread <- function(found, advice) {
    abort_saltus(c("{.arg {arg}} looks like a misread file: {found}.", i = "{advice}"), "misread")
  }
  if (ncol(table) == 1 && any(grepl("[;\t,|]", c(names(table), utils::head(table[[1]]))))) {
    misread(
      "it has one column, which holds semicolons or other separators",
      "Read it again with the right `sep`, or with read.csv2() or data.table::fread()."
    )
  }
  # Readers turn a first row of answers into names such as 1, 0, 1 or X1, X0, X1.1 or 1...3.
  stems <- sub("^X?([0-9])(\\.+[0-9]+)?$", "\\1", names(table))
  if (ncol(table) > 2 && all(nchar(stems) == 1) && anyDuplicated(stems[stems %in% 0:9])) {
    misread("its column names are a row of answers", "Read it again with `header = FALSE`.")
  }
  row <- find_header_row(table)
  if (!is.na(row)) {
    misread(
      sprintf("row %d holds the column names", row),
      "Read it again with `header = TRUE`, and `skip` any title rows."
    )
  }
}

stopped_early <- "If its file has more rows, reading stopped early: fread() does so at an empty
                  line, unless {.code blank.lines.skip = TRUE}."

check_several_rows <- function(table, arg = "data") {
  if (nrow(table) == 1) abort_saltus(c("{.arg {arg}} has only one row.", i = stopped_early))
}

check_encoding <- function(text, where) {
  broken <- text[!validEnc(text)]
  if (length(broken) > 0) {
    abort_saltus(c(
      "{where} has {.val {iconv(broken[1], 'UTF-8', 'UTF-8', sub = 'byte')}}: the file was read in
       the wrong encoding.",
      i = "Read it again with {.code fileEncoding = \"latin1\"} in read.csv(), or
           {.code encoding = \"Latin-1\"} in fread(); or save it as UTF-8."
    ), "misread")
  }
}

# A header read as data makes nearly every column text, and leaves one early row of distinct
# words that never come back in their columns.
find_header_row <- function(table) {
  text <- Filter(function(x) is.character(x) || is.factor(x), table)
  if (length(text) < 2 || nrow(table) < 8 || length(text) < 0.8 * sum(!blank_columns(table))) {
    return(NA)
  }
  top <- vapply(text, function(x) as.character(x[1:6]), character(6))
  is_header <- function(row) {
    cells <- top[row, ]
    !anyNA(cells) && !anyDuplicated(cells) && all(validEnc(cells)) &&
      all(is.na(as_number(cells))) &&
      all(mapply(function(x, cell) sum(x == cell, na.rm = TRUE) == 1, text, cells))
  }
  Position(is_header, 1:6)
}

# The names of the columns that `columns` picks by name or position.
select_columns <- function(table, columns, arg, table_arg = "data") {
  if (is.factor(columns)) columns <- as.character(columns)
  columns <- column_name(columns) %||% columns
  if (is.numeric(columns)) {
    check_count(columns, max = ncol(table), several = TRUE, arg = arg)
    columns <- names(table)[columns]
  }
  if (!is.character(columns) || length(columns) == 0) {
    abort_argument(arg, "column names or positions", columns)
  }
  absent <- setdiff(columns, names(table))
  if (length(absent) > 0) {
    abort_saltus(c(
      "{.arg {arg}} names {.val {absent}}, which {.arg {table_arg}} does not have.",
      i = "Its columns are {.val {names(table)}}."
    ))
  }
  if (anyDuplicated(columns)) {
    abort_saltus("{.arg {arg}} names {.val {unique(columns[duplicated(columns)])}} more than once.")
  }
  columns
}

select_item_columns <- function(table, columns, arg) {
  if (is.factor(columns)) columns <- as.character(columns)
  select_columns(table, respell(columns, names(table)), arg)
}

# `items`, or by default every column that is not in `exclude`.
select_items <- function(table, items, exclude = character()) {
  if (!is.null(items)) {
    return(select_item_columns(table, items, "items"))
  }
  if (!is.null(attr(table, "survey"))) {
    abort_saltus(c(
      "{.arg data} is a survey design, which does not say which of its variables are items.",
      i = "Name them in {.arg items}. Its variables are {.val {names(table)}}."
    ))
  }
  setdiff(names(table), exclude)
}

# The `items` of a call. Those of a survey design may instead be `named` by another argument.
design_items <- function(table, items, named) {
  if (!is.null(items) || is.null(attr(table, "survey"))) {
    return(items)
  }
  found <- intersect(names(table), if (is.character(named)) respell(unique(named), names(table)))
  if (length(found) > 0) found
}

# The name that `x` gives as text, or as a formula such as ~school. Otherwise NULL.
column_name <- function(x) {
  if (rlang::is_formula(x, lhs = FALSE) && is.name(x[[2]])) x <- as.character(x[[2]])
  if (rlang::is_string(x)) x
}

# An argument that is a column name, or a vector with one value per row, as a table of one column
# that keeps the `na` of `table`.
column_or_vector <- function(table, x, arg) {
  name <- arg
  if (!is.null(column_name(x))) {
    name <- select_columns(table, x, arg)
    x <- table[[name]]
  } else if (rlang::is_formula(x)) {
    abort_saltus(c(
      "{.arg {arg}} is a formula with more than the name of one column.",
      i = "Name one column, or give its values. {.fn interaction} crosses two columns."
    ))
  }
  if (length(x) != nrow(table)) {
    abort_saltus(c(
      "{.arg {arg}} has {length(x)} value{?s} but {.arg data} has {nrow(table)} row{?s}.",
      i = "Give one value per row, or the name of a column."
    ))
  }
  structure(new_table(stats::setNames(list(x), name)), na_codes = attr(table, "na_codes"))
}

# Such an argument, plain and screened for its `role`.
read_argument <- function(table, x, arg, role, counted = TRUE) {
  one <- column_or_vector(table, x, arg)
  screen_columns(read_columns(one, names(one), role), role, counted)[[1]]
}

# The column that such an argument takes up: the one it names, or those of `table` that it copies.
named_column <- function(x, table = NULL) {
  if (inherits(x, "saltus_sample")) {
    return(x$columns)
  }
  column_name(x) %||% names(Filter(function(column) identical(column, x), table))
}
