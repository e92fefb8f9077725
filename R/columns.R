# One column of a user's table, made plain: its text, its numbers and its missing codes.

as_number <- function(text) suppressWarnings(as.numeric(text))

trim_text <- function(x) {
  x <- trimws(x, whitespace = "[\\h\\v]")
  replace(x, x %in% "", NA)
}

# Lower case, with one form for each accent, full-width letter and kind of space.
fold_case <- function(x) tolower(utf8::utf8_normalize(as.character(x), map_compat = TRUE))

# What two spellings of one answer share. A full stop after a word makes no difference.
text_key <- function(x) sub("([[:alpha:]])\\.$", "\\1", fold_case(x))

# Sorts the same way in every locale: numbers by value, and words regardless of case.
sort_text <- function(x) x[order(as_number(x), tolower(x), x, method = "radix")]

# Text or a factor as a factor in which spellings that share a text_key() are one
# level, named by the commonest of them. Blanks are missing. Text gets sorted levels.
fold_text <- function(x) {
  spellings <- if (is.factor(x)) levels(x) else unique(x)
  index <- if (is.factor(x)) as.integer(x) else match(x, spellings)
  spellings <- trim_text(utf8::as_utf8(spellings))
  keys <- text_key(spellings)
  ranked <- spellings[order(-tabulate(index, length(spellings)), spellings, method = "radix")]
  labels <- ranked[match(keys, text_key(ranked))]
  levels <- unique(labels[!is.na(labels)])
  if (!is.factor(x)) levels <- sort_text(levels)
  structure(match(labels, levels)[index],
    levels = levels, class = c(if (is.ordered(x)) "ordered", "factor")
  )
}

# A column of answers. The text NA, which some readers keep, is missing here as in read.csv().
clean_column <- function(x, name) {
  if (inherits(x, c("Date", "POSIXt", "hms"))) {
    abort_saltus(c(
      "Column {.val {name}} holds dates or times, not answers.",
      i = "Name the item columns with {.code items =}."
    ))
  }
  plain_column(x, name, missing = "NA")
}

# One column as a number, a logical or a factor. Declared missing codes of SPSS and Stata files
# become NA, and their value labels stay in the attribute "labels". Text that holds only numbers,
# or only TRUE and FALSE, is read as such. Among words, those in `missing` are missing too.
plain_column <- function(x, name, missing = NULL) {
  if (!is.atomic(x) || NCOL(x) > 1 || is.complex(x) || is.raw(x)) {
    abort_saltus(c(
      "Column {.val {name}} is a {class(x)[1]}, not one value per person.",
      i = "Leave it out, or name the columns to use with {.code items =}."
    ))
  }
  if (is.factor(x) || is.character(x)) {
    check_encoding(levels(x) %||% as.character(unique(unclass(x))), sprintf("Column \"%s\"", name))
  }
  if (is.factor(x)) {
    return(fold_text(x))
  }
  if (inherits(x, "integer64")) x <- as.double(x)
  labels <- attr(x, "labels", exact = TRUE)
  x <- drop_declared_missing(x)
  if (!is.character(x)) {
    return(if (is.null(labels)) x else structure(x, labels = labels))
  }
  x <- fold_text(replace(x, x %in% missing, NA))
  words <- toupper(levels(x))
  if (all(words %in% c("TRUE", "FALSE"))) {
    as.logical(words)[x]
  } else if (all(!is.na(as_number(words)) | words == "NA") && !identical(words, "NA")) {
    as_number(words)[x]
  } else {
    structure(x, from_text = TRUE)
  }
}

drop_declared_missing <- function(x) {
  codes <- attr(x, "na_values")
  range <- attr(x, "na_range")
  x <- as.vector(unclass(x))
  if (!is.null(codes)) x[x %in% codes] <- NA
  if (!is.null(range)) x[which(x >= range[1] & x <= range[2])] <- NA
  x
}

# Refuses text that is mostly numbers, such as "0", "1" and "n/a", or "2,5".
check_not_mistyped <- function(x, name) {
  if (is.null(attr(x, "from_text"))) {
    return(invisible())
  }
  is_number <- !is.na(as_number(levels(x)))
  looks_numeric <- is_number | grepl("^-?[0-9]+,[0-9]+$", levels(x))
  if (mean(looks_numeric[x], na.rm = TRUE) > 0.5) {
    row <- which(!is_number[x])[1] # nolint: object_usage_linter.
    abort_saltus(c(
      "Column {.val {name}} holds numbers, but row {row} has {.val {as.character(x[row])}}.",
      i = "If that means missing, list it in {.code na.strings} when you read the file; for decimal
           commas use {.code dec = \",\"}. If it is a category, make the column a factor."
    ))
  }
}
