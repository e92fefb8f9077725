# One column of a user's table, made plain: its text, its numbers and its missing codes.

as_number <- function(text) {
  if (is.numeric(text)) as.numeric(text) else suppressWarnings(as.numeric(text))
}

trim_text <- function(x) {
  x <- trimws(x, whitespace = "[\\h\\v]")
  replace(x, x %in% "", NA)
}

# Lower case, with one form for each accent, full-width letter and kind of space.
fold_case <- function(x) tolower(utf8::utf8_normalize(as.character(x), map_compat = TRUE))

# What two spellings of one answer share. A full stop after a word makes no difference.
text_key <- function(x) {
  if (is.numeric(x)) as.character(x) else sub("([[:alpha:]])\\.$", "\\1", fold_case(x))
}

# Sorts the same way in every locale: numbers by value, and words regardless of case.
sort_text <- function(x) x[order(as_number(x), tolower(x), x, method = "radix")]

# Text or a factor as a factor in which spellings that share a text_key() are one level, named by
# the commonest of them. Blanks and the `codes` are missing. Text gets sorted levels. The attribute
# "sorted" says that the order of the levels is one that nobody had to choose.
fold_text <- function(x, codes = NULL) {
  given <- if (is.factor(x)) levels(x) else unique(x)
  index <- if (is.factor(x)) as.integer(x) else match(x, given)
  spellings <- trim_text(utf8::as_utf8(given))
  if (length(codes) > 0) spellings[is_code(spellings, codes)] <- NA
  keys <- text_key(spellings)
  labels <- spellings
  if (anyDuplicated(keys)) {
    ranked <- order(-tabulate(index, length(spellings)), spellings, method = "radix")
    labels <- spellings[ranked][match(keys, keys[ranked])]
  }
  levels <- unique(labels[!is.na(labels)])
  if (!is.factor(x)) levels <- sort_text(levels)
  structure(match(labels, levels)[index],
    levels = levels, class = c(if (is.ordered(x)) "ordered", "factor"),
    sorted = !is.factor(x) || is_alphabetical(given[!is.na(labels)]) || is_alphabetical(levels)
  )
}

is_alphabetical <- function(x) {
  !is.unsorted(x) || identical(x, sort(x, method = "radix")) ||
    identical(x, x[order(tolower(x), method = "radix")])
}

# The named columns of a table from as_table(), plain and without the codes in its `na`. They are
# not yet screened; see screen_columns() for the roles, of which there is one or one for each.
read_columns <- function(table, names, role) {
  na <- attr(table, "na_codes")
  new_table(Map(function(x, name, role) {
    answers <- role %in% c("item", "indicator")
    if (answers && inherits(x, c("Date", "POSIXt", "hms"))) {
      abort_saltus(c(
        "Column {.val {name}} holds dates or times, not answers.",
        i = "Name the item columns with {.code items =}."
      ))
    }
    own <- name %in% names(na$own)
    codes <- if (own) na$own[[name]] else na$shared
    no_codes <- length(codes) > 0 && all(is.na(codes))
    if (role == "weight" && !own) codes <- NULL
    plain <- if (role == "id") id_column(x, name, codes) else plain_column(x, name, codes, answers)
    if (role != "item" && !own) check_codes_outside(x, plain, name, codes)
    if (no_codes) attr(plain, "no_codes") <- TRUE
    plain
  }, table[names], names, rep_len(role, length(names))), nrow(table))
}

# A code that is meant for categorical items, such as 9, may be a real age, count, group or cluster.
# It may be so where it lies among the other values, or one step above a long run of them.
check_codes_outside <- function(x, plain, name, codes) {
  codes <- stats::na.omit(as_number(codes))
  if (length(codes) == 0 || all(is.na(plain)) || is.null(numbers_of(plain))) {
    return(invisible())
  }
  lost <- intersect(codes, distinct_numbers(id_column(x, name)[is.na(plain)]))
  values <- if (length(lost) > 0) sort(distinct_numbers(plain)) else 0
  step <- if (length(values) >= 8 && !any(attr(x, "labels") %in% lost)) stats::median(diff(values))
  inside <- lost[lost > values[1] & lost <= max(values) + (step %||% 0)]
  if (length(inside) > 0) {
    abort_saltus(c(
      "{.arg na} has {inside[1]}, which lies among the other values of {.val {name}}.",
      i = "Say what holds for that column in a list: {.code na = list({inside[1]}, {name} = NA)} if
           it is a real value there, or {.code {name} = {inside[1]}} if it means missing."
    ))
  }
}

# One column as a number, a logical or a factor. The `codes`, and the declared missing codes of
# SPSS and Stata files, become NA. Value labels stay in the attribute "labels". Text that holds only
# numbers, or only TRUE and FALSE, is read as such. With `text_na`, the text NA among words is
# missing too, as it is in read.csv().
plain_column <- function(x, name, codes = NULL, text_na = FALSE) {
  check_one_value_each(x, name)
  if (is.factor(x)) {
    return(fold_text(x, codes))
  }
  if (inherits(x, "integer64")) x <- read_integer64(x, name)
  labels <- attr(x, "labels", exact = TRUE)
  x <- drop_declared_missing(x)
  if (length(labels) > 0) x[x %in% labels[is_code(names(labels), codes)]] <- NA
  if (is.character(x)) {
    x <- read_text(replace(x, text_na & x %in% "NA", NA), codes)
  } else if (length(codes) > 0) {
    x[is_code(x, codes)] <- NA
  }
  if (length(labels) > 0) attach_labels(x, labels) else x
}

check_one_value_each <- function(x, name) {
  if (!is.atomic(x) || NCOL(x) > 1 || is.complex(x) || is.raw(x)) {
    abort_saltus(c(
      "Column {.val {name}} is a {class(x)[1]}, not one value per person.",
      i = "Leave it out, or name the columns to use with {.code items =}."
    ))
  }
  if (is.factor(x) || is.character(x)) {
    check_encoding(levels(x) %||% as.character(unique(unclass(x))), sprintf("Column \"%s\"", name))
  }
  # Without its package, R takes the bits of a 64-bit integer for those of a double.
  if (inherits(x, "integer64")) need_package("bit64", "to read 64-bit integers")
}

read_integer64 <- function(x, name) {
  numbers <- as.numeric(as.character(x))
  if (any(abs(numbers) > 2^53, na.rm = TRUE)) {
    abort_saltus(c(
      "Column {.val {name}} holds numbers of more than 15 digits, like IDs.",
      i = "To use them as categories, make the column a factor."
    ))
  }
  numbers
}

read_text <- function(x, codes) {
  x <- fold_text(x, codes)
  words <- toupper(levels(x))
  if (all(words %in% c("TRUE", "FALSE"))) {
    as.logical(words)[x]
  } else if (all(!is.na(as_number(words)) | words %in% c("NA", "NAN")) && !identical(words, "NA")) {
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

# A label without a letter or digit only holds a place, and is dropped. One that several codes share
# gets its code added. Words take their labels as levels.
attach_labels <- function(x, labels) {
  telling <- grepl("[[:alnum:]]", names(labels)) | is_unique(names(labels))
  labels <- labels[!is.na(labels) & telling]
  shared <- !is_unique(text_key(trim_text(names(labels))))
  names(labels)[shared] <- sprintf("%s (%s)", names(labels), labels)[shared]
  if (!is.factor(x)) {
    return(structure(x, labels = stats::setNames(as_number(labels), names(labels))))
  }
  found <- match(text_key(levels(x)), text_key(trim_text(labels)))
  attr(x, "levels") <- make.unique(ifelse(is.na(found), levels(x), names(labels)[found]))
  x
}

is_unique <- function(x) !x %in% x[duplicated(x)]

# IDs are compared as they are written, so none lose digits, and "a" is not "A".
id_column <- function(x, name, codes = NULL) {
  check_one_value_each(x, name)
  if (inherits(x, "integer64") || is.factor(x)) x <- as.character(x)
  x <- drop_declared_missing(x)
  if (is.character(x)) x <- trim_text(utf8::as_utf8(x))
  if (length(codes) > 0) x[is_code(x, codes)] <- NA
  if (is.character(x)) factor(x, distinct_values(x)) else x
}

number_ids <- function(x) match(x, unique(x[!is.na(x)]))

read_ids <- function(x, name) number_ids(id_column(x, name))

# Whether each label puts its item in a testlet. A blank, 0 and FALSE put it in none.
names_testlet <- function(labels) !is.na(labels) & !toupper(labels) %in% c("0", "FALSE")
