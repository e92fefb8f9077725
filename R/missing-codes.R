# Codes that stand for a missing value: those that the user declares in `na`, and those that a
# column seems to hold undeclared.

# `na` as a list of the codes `shared` by all columns and of each named column's `own`.
read_na <- function(na, names) {
  parts <- if (is.list(na)) as.list(na) else list(na)
  if (!all(vapply(parts, function(x) is.null(x) || is.atomic(x), TRUE))) {
    abort_argument("na", "codes such as c(9, -1), or a list of them by column", na)
  }
  if (!is.list(na) && rlang::is_named(na) && all(respell(names(na), names) %in% names)) {
    parts <- split(unname(na), names(na))
  }
  columns <- respell(rlang::names2(parts), names)
  own <- stats::setNames(parts, columns)[columns != ""]
  if (length(own) > 0) select_columns(new_table(as.list(rlang::set_names(names))), names(own), "na")
  list(shared = unlist(lapply(parts[columns == ""], as.vector)), own = own)
}

# Which of `values` are among the `codes`, as numbers or as text.
is_code <- function(values, codes) {
  codes <- as.vector(codes[!is.na(codes)])
  if (is.character(values)) {
    text_key(trim_text(values)) %in% text_key(trim_text(as.character(codes))) |
      as_number(values) %in% stats::na.omit(as_number(codes))
  } else {
    !is.logical(values) & values %in% stats::na.omit(as_number(codes))
  }
}

# The numbers and words with which people mark a missing value.
usual_codes <- c(
  -1:-6, c(-1, 1) %o% c(
    7:9, 66, 77, 88, 96:99, 666, 777, 888, 996:999, 7777, 8888, 9996:9999, 99997:99999,
    10^(6:9) - 1,
    9.99, 99.9, 99.99, 999.9, 999.99
  )
)
usual_words <- paste0(
  "^(#.*[!?]|#?n[/.] ?a|#na|<na>|nan|null|missing|\\(?blank\\)?|\\.[a-z]?|[.?*_]+|",
  "[-\u2013\u2014]+)$"
)

# The first of a factor's labels that looks like a missing code, or NULL. "-" is an answer beside
# "+", and a number stands out only among words.
find_missing_word <- function(labels) {
  numbers <- as_number(labels)
  odd <- grepl(usual_words, text_key(labels)) & !(grepl("^-+$", labels) & "+" %in% labels)
  among_words <- all(numbers %in% c(NA, usual_codes)) && sum(!grepl("[0-9]", labels)) >= 2
  if (among_words) odd <- odd | !is.na(numbers)
  if (any(odd)) labels[odd][1]
}

# The value of `x` that looks like a missing code, or NULL. It is one of the `codes`, lies apart
# at one end of the values, and is no likely part of their tail.
find_missing_number <- function(x, codes = usual_codes) {
  if (length(x) < 3 || !any(range(x) %in% codes)) {
    return(NULL)
  }
  values <- sort(unique(x))
  counts <- tabulate(match(x, values))
  low <- cumprod(values %in% codes & values < 0) == 1
  high <- rev(cumprod(rev(values %in% codes & values > 0))) == 1
  for (at in c(which(high), rev(which(low)))) {
    beyond <- if (high[at]) values >= values[at] else values <= values[at]
    rest <- !beyond & !(if (high[at]) low else high & values > 10)
    if (sum(rest) >= 2 && lies_apart(values[beyond], counts[beyond], values[rest], counts[rest])) {
      return(values[at])
    }
  }
  NULL
}

# Whether the `codes`, with their `uses`, are no part of the scale that has `values` and `counts`.
lies_apart <- function(codes, uses, values, counts) {
  size <- min(abs(codes))
  gap <- min(abs(outer(codes, range(values), `-`)))
  width <- diff(range(values))
  steps <- gap / min(diff(values))
  # A sign marks a code among amounts, unless the scale has two poles and no middle.
  signed <- codes[1] < 0 && values[1] >= 0
  bipolar <- all(signed, length(codes) > 1, size < 7, max(values) <= 1 - codes[1])
  placed <- size > 10 || if (codes[1] > 0) values[1] <= 1 else gap >= width
  wide <- all(gap > max(diff(values), size / 10), gap >= width / 4, placed)
  if (steps < 1.5 || bipolar || !any(signed, wide, size > 9000)) {
    return(FALSE)
  }
  # In a tail that thins out, k values all land on the last of s steps with a chance under s^-k.
  heaped <- max(uses) * log(steps) > log(1000)
  far <- size > 10 && gap >= 2 * width
  any(heaped, ends_abruptly(values, counts, codes[1] < 0), far, signed && size >= 9)
}

# Whether many persons are in the last tenth of the scale, at its `low` end or its high one.
ends_abruptly <- function(values, counts, low) {
  tenth <- diff(range(values)) / 10
  edge <- if (low) values <= values[1] + tenth else values >= max(values) - tenth
  enough <- if (length(values) <= 15) min(15, sum(counts) / 10) else 15
  sum(counts[edge]) >= max(enough, sum(counts) / 50)
}

# Whether a rare -1 lies under the floor of a 0/1 column or of an amount that is often 0.
is_under_floor <- function(x) {
  if (length(x) == 0 || min(x) != -1 || any(x > -1 & x < 0) || mean(x == -1) >= 0.1) {
    return(FALSE)
  }
  all(x %in% -1:1) || (max(x) >= 4 && sum(x == 0) >= max(10, sum(x == 1), 2 * sum(x == -1)))
}

# Among items, -1 beside 0 may be the lowest answer. Persons who give the lowest answer score lower
# on the other items than those who give 0; persons whose answer is missing do not. Returns the name
# of an item in which -1 seems to mean missing, or NULL.
find_minus_one <- function(columns) {
  lowest <- vapply(columns, min, 0, Inf, na.rm = TRUE)
  suspects <- Filter(function(j) 0 %in% columns[[j]], which(lowest == -1))
  if (length(suspects) == 0 || any(lowest < -1)) {
    return(NULL)
  }
  y <- do.call(cbind, lapply(columns, function(x) x[spread_rows(length(x), 5000)]))
  others <- scale(replace(y, y == -1, NA))
  seen <- is.finite(others)
  others[!seen] <- 0
  totals <- rowSums(others)
  answered <- rowSums(seen)
  below <- vapply(suspects, function(j) {
    rest <- (totals - others[, j]) / (answered - seen[, j])
    lead <- function(group) {
      two <- list(stats::na.omit(rest[which(group)]), stats::na.omit(rest[which(y[, j] == 0)]))
      (mean(two[[1]]) - mean(two[[2]])) / sqrt(stats::var(unlist(two)) * sum(1 / lengths(two)))
    }
    direction <- lead(y[, j] > 0)
    if (isTRUE(abs(direction) > 3)) -sign(direction) * lead(y[, j] == -1) else NA_real_
  }, 0)
  z <- sum(below, na.rm = TRUE) / sqrt(max(sum(!is.na(below)), 1))
  if (z < -3 || (z < 2 && mean(y == -1, na.rm = TRUE) < 0.1)) names(suspects)[1]
}

# At most `most` row numbers, spread evenly.
spread_rows <- function(rows, most) round(seq(1, rows, length.out = min(rows, most)))
