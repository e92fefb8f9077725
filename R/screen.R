# The screen that every column passes before it is used. A column's role is "item", "indicator",
# "covariate", "outcome", "weight" or "id", which is that of clusters and strata.

# `columns` come from read_columns(), and `counted` marks the rows that will be used. `chosen` says
# that the user named the columns. `known` may hold, by column, values that a fit has seen.
screen_columns <- function(columns, role, counted = TRUE, chosen = TRUE, known = list()) {
  used <- if (all(counted)) columns else lapply(columns, replace, !counted, NA)
  numbers <- Filter(Negate(is.null), lapply(used, numbers_of))
  values <- if (role == "item") lapply(used[names(numbers)], distinct_numbers)
  scale <- unique(unlist(values, use.names = FALSE))
  # Most items are a few small whole numbers without a gap, and none of those is a code.
  plain <- vapply(
    values,
    function(x) all(x %in% c(NA, 0:6)) && all((x + 1) %in% c(x, max(x, -1, na.rm = TRUE) + 1)), TRUE
  )
  check_codes <- if (role == "id") check_id_codes else check_no_codes
  for (name in setdiff(names(used), names(values)[plain])) {
    x <- used[[name]]
    if (role == "item" && !is.factor(x)) check_item_values(x, name)
    if (role == "indicator" && !chosen) check_not_id(numbers, name)
    if (!says_no_codes(x)) check_codes(x, name, role, numbers[[name]], scale, known[[name]])
    check_not_mistyped(x, name)
    if (role %in% c("item", "indicator") && is.factor(x)) check_item_values(x, name)
  }
  if (-1 %in% scale) {
    name <- find_minus_one(numbers)
    if (!is.null(name) && !says_no_codes(used[[name]])) abort_code(used[[name]], name, -1)
  }
  if (role %in% c("item", "indicator")) check_no_total_column(numbers)
  columns
}

# Quantiles that stand for a fit's values `x` when new data are screened.
known_values <- function(x) sort(x)[spread_rows(sum(!is.na(x)), 200)]

says_no_codes <- function(x) isTRUE(attr(x, "no_codes"))

# A column as numbers, if it holds numbers or is a factor of them.
numbers_of <- function(x) {
  if (!is.factor(x)) {
    return(if (is.integer(x)) as.vector(x) else as.numeric(x))
  }
  numbers <- as_number(levels(x))
  if (!anyNA(numbers[tabulate(x, nlevels(x)) > 0])) .subset(numbers, x)
}

distinct_numbers <- function(x) {
  as_number(if (is.factor(x)) levels(x)[tabulate(x, nlevels(x)) > 0] else distinct_values(x))
}

describe_cell <- function(x, value) {
  row <- match(value, if (is.factor(x) && is.numeric(value)) numbers_of(x) else x)
  sprintf("%s (first in row %d)", format_cell(value), row)
}

format_cell <- function(x) if (is.numeric(x)) format(x, scientific = FALSE) else quote_all(x)

abort_code <- function(x, name, code, reason = "which looks like a code for a missing value") {
  abort_saltus(c(
    "Column {.val {name}} holds {describe_cell(x, code)}, {reason}.",
    i = "If it means missing, give {.code na = {format_cell(code)}}, or a list of such codes by
         column.",
    i = "If it is a real value, say that there are no such codes with {.code na = NA}."
  ), c("code", "input"))
}

# `scale` holds the values of all items, and `known` those that a fit has seen in this column.
check_no_codes <- function(x, name, role, numbers, scale, known) {
  if (is.null(numbers)) {
    return(check_words(x, name))
  }
  seen <- c(numbers[is.finite(numbers)], known)
  values <- sort(unique(seen))
  codes <- setdiff(usual_codes, known)
  # Beside ratings, any far number is suspect. Other amounts, such as doses, may have wide gaps.
  ratings <- 1 %in% values && any(c(0, 2) %in% values)
  if (role == "indicator" && ratings) codes <- c(codes, far_codes(values, seen, diff))
  code <- find_missing_number(seen, codes)
  if (role == "item") {
    if (!is.null(code) && is_rare_answer(code, seen, scale)) code <- NULL
    if (!is.factor(x)) code <- code %||% far_codes(values, seen, function(range) 0)[1]
  } else if (is.null(code)) {
    code <- if (-1 %in% codes && is_under_floor(seen)) -1
  } else if (code %in% 7:9 && (role == "weight" || mean(seen == code) > 0.2)) {
    code <- NULL
  }
  if (!is.null(code) && code %in% numbers) abort_code(x, name, code)
}

# Any positive number may be an ID, and so may any word that is no sign for a missing value.
check_id_codes <- function(x, name, role, numbers, ...) {
  values <- if (is.null(numbers)) distinct_values(x) else distinct_values(numbers)
  odd <- if (is.null(numbers)) {
    grepl(usual_words, text_key(values))
  } else {
    values < 0 & all(values >= 0 | values %in% usual_codes) & sum(values < 0) < sum(values > 0) / 2
  }
  if (any(odd)) abort_code(x, name, values[odd][1])
}

# A rare answer beyond an unused one is no code if other items use the answer between.
is_rare_answer <- function(code, seen, scale) {
  (code - sign(code)) %in% scale && sum(seen == code) < 10 &&
    all(seq(min(seen), max(seen)) %in% scale)
}

# Among a few whole numbers, those that a gap of more than 3 parts from the most used ones, and
# that lie at least least(range) away from the range of those. A number that nobody would choose as
# a code is suspect only while it is rare enough to be a slip.
far_codes <- function(values, x, least) {
  if (length(values) > 15 || all(diff(values) <= 3) || any(values != round(values))) {
    return(NULL)
  }
  cluster <- cumsum(c(1, diff(values) > 3))
  near <- range(values[cluster == which.max(tabulate(cluster[match(x, values)]))])
  distance <- pmax(near[1] - values, values - near[2])
  chosen <- values <= 0 | values %% 10 %in% c(0, 8, 9) | grepl("^(.)\\1*$", values)
  rare <- tabulate(match(x, values)) < length(x) / 10
  values[distance > 0 & distance >= least(near) & (chosen | rare)]
}

# Spellings of one answer. Letters alone may be the options of a test.
synonyms <- list(
  c("yes", "true", "y", "t", "1"), c("no", "false", "n", "f", "0"), c("male", "m"), c("female", "f")
)

check_words <- function(x, name) {
  counts <- tabulate(x, nlevels(x))
  labels <- levels(x)[counts > 0]
  word <- find_missing_word(labels)
  if (!is.null(word)) abort_code(x, name, word)
  keys <- text_key(labels)
  for (spellings in synonyms) {
    alike <- labels[keys %in% spellings]
    if (length(alike) > 1 && any(nchar(alike) > 1)) {
      alike <- alike[order(counts[match(alike, levels(x))])]
      abort_code(x, name, alike[1], sprintf(
        "beside %s. If they are one answer, spell it one way", quote_all(alike[2])
      ))
    }
  }
}

check_item_values <- function(x, name) {
  refuse <- function(found, advice = NULL) {
    abort_saltus(c(
      "Column {.val {name}} cannot be an item: it {found}.",
      i = advice,
      i = if (is.numeric(x)) "In {.fn fitLCA}, {.arg type} declares counts and continuous items.",
      i = "If it is not an item, name the item columns with {.code items =}."
    ))
  }
  values <- unique(x[!is.na(x)])
  odd <- if (is.numeric(x)) values[!is.finite(values) | values != round(values)]
  if (length(odd) > 0) {
    halves <- length(values) <= 15 && all(is.finite(odd) & 2 * odd == round(2 * odd))
    refuse(
      paste0("holds ", describe_cell(x, min(odd)), ", which is not a whole number"),
      if (halves) "For half points, multiply the scores by 2, or make them an ordered factor."
    )
  }
  typed_factor <- is.factor(x) && is.null(attr(x, "from_text"))
  if (length(values) > if (typed_factor && length(values) <= sum(!is.na(x)) / 2) 50 else 15) {
    refuse(sprintf("has %d different values, like an ID or free text", length(values)))
  }
}

# Refuses text that is mostly numbers, such as "0", "1" and "skipped", or "2,5".
check_not_mistyped <- function(x, name) {
  if (is.null(attr(x, "from_text"))) {
    return(invisible())
  }
  is_number <- !is.na(as_number(levels(x)))
  looks_numeric <- is_number | grepl("^-?[0-9]+,[0-9]+$", levels(x))
  row <- which(!is_number[x])[1]
  if (!is.na(row) && mean(looks_numeric[x], na.rm = TRUE) > 0.5) {
    abort_saltus(c(
      "Column {.val {name}} holds numbers, but row {row} has {.val {as.character(x[row])}}.",
      i = "If that means missing, list it in {.code na =}. For decimal commas, read the file with
           {.code dec = \",\"}. If it is a category, make the column a factor."
    ))
  }
}

# An ID is a column of whole numbers that hardly repeat, and that is called so, counts the rows, or
# is made like a serial number and has nothing to do with the other columns.
check_not_id <- function(numbers, name) {
  x <- numbers[[name]]
  seen <- x[is.finite(x)]
  if (length(seen) < 20 || any(seen != round(seen))) {
    return(invisible())
  }
  words <- strsplit(tolower(gsub("([[:lower:]])([[:upper:]])", "\\1 \\2", name)), "[^[:alpha:]]+")
  titles <- c("id", "pid", "subject", "subj", "participant", "respondent", "person", "case")
  distinct <- length(unique(seen)) / length(seen)
  unrelated <- function() {
    others <- do.call(cbind, numbers[names(numbers) != name])
    r <- suppressWarnings(stats::cor(x, others, use = "pairwise.complete.obs"))
    min(seen) > 0 && !any(abs(r) > 4 / sqrt(length(seen)), na.rm = TRUE)
  }
  is_id <- (distinct > 1 / 4 && any(utils::tail(words[[1]], 1) %in% titles)) ||
    counts_rows(seen, distinct) ||
    (distinct > 0.95 && length(numbers) > 1 && is_serial(seen) && unrelated())
  if (is_id) {
    abort_saltus(c(
      "Column {.val {name}} cannot be an indicator: it looks like an ID.",
      i = "Name the indicator columns with {.code items =}."
    ))
  }
}

# Whether numbers run in steps of 1, also within schools or with some left out. Measurements that
# lie so close together have many ties. `distinct` is the share of different values.
counts_rows <- function(x, distinct) {
  steps <- diff(sort(unique(x)))
  (distinct == 1 && (sum(steps) < 2 * length(x) || mean(steps == 1) > 0.4)) ||
    (distinct > 0.95 && length(x) >= 50 && mean(steps == 1) > 0.5)
}

# Whether numbers are all equally long, with six digits or more; or, unlike most measurements, are
# spread evenly over their range. In under 100 rows that needs more: an order, or equal lengths.
is_serial <- function(x) {
  digits <- floor(log10(pmax(range(x), 1))) + 1
  places <- (sort(x) - min(x)) / diff(range(x))
  even <- max(abs(places - stats::ppoints(length(x)))) < 1.8 / sqrt(length(x))
  equal <- if (digits[1] == digits[2]) digits[1] else 0
  equal >= 6 || (even && (length(x) >= 100 || !is.unsorted(x) || equal >= 5))
}

# Refuses a row of the columns' sums anywhere, or of their sums or means at the foot of the table.
check_no_total_row <- function(columns) {
  numbers <- Filter(is.numeric, as.list(columns))
  rows <- max(lengths(numbers), 0)
  if (length(numbers) < 2 || rows < 10) {
    return(invisible())
  }
  foot <- rows - 4:0
  suspects <- function(x) {
    total <- sum(x, na.rm = TRUE)
    above <- total - rev(cumsum(rev(replace(x[foot], is.na(x[foot]), 0))))
    count <- sum(!is.na(x)) - rev(cumsum(rev(!is.na(x[foot]))))
    slack <- min(0.0051, stats::sd(x[spread_rows(rows - 5, 200)], na.rm = TRUE) / 100)
    near <- function(a, b) which(abs(a - b) <= slack)
    list(
      sums = if (isTRUE(abs(total) > 4)) c(near(2 * x, total), foot[near(x[foot], above)]),
      means = foot[near(x[foot], above / count)]
    )
  }
  # Up to two columns, such as IDs, may have no total, so the first three clear most tables.
  if (length(unlist(lapply(utils::head(numbers, 3), suspects))) == 0) {
    return(invisible())
  }
  found <- lapply(utils::head(numbers, 12), suspects)
  for (kind in c("sums", "means")) {
    votes <- table(unlist(lapply(found, function(column) unique(column[[kind]]))))
    row <- as.integer(names(votes)[votes >= max(length(found) - 2, min(length(found), 3))])[1]
    cells <- vapply(utils::head(numbers, 12), function(x) as.numeric(x[row]), 0)
    if (!is.na(row) && (kind == "sums" || any(cells != round(cells), na.rm = TRUE))) {
      abort_saltus(c(
        "Row {row} of {.arg data} is no person: it holds the {kind} of the other rows.",
        i = "Remove that total row."
      ))
    }
  }
}

# Refuses a column that is the sum or the mean of others. Sums may skip missing answers.
check_no_total_column <- function(numbers) {
  rows <- max(lengths(numbers), 0)
  if (length(numbers) < 3 || rows < 2 * length(numbers) + 20) {
    return(invisible())
  }
  x <- do.call(cbind, lapply(numbers, `[`, spread_rows(rows, 3 * length(numbers) + 300)))
  kinds <- apply(x, 2, function(column) length(distinct_values(column)))
  if (max(kinds) <= 2 || any(is.infinite(x))) {
    return(invisible())
  }
  complete <- stats::complete.cases(x)
  if (sum(complete) >= 2 * ncol(x) + 20) x <- x[complete, , drop = FALSE]
  x <- x[, order(kinds), drop = FALSE]
  x <- scale(replace(x, is.na(x), 0), scale = FALSE)
  parts <- qr(x, tol = 1e-6)
  for (j in utils::tail(parts$pivot, ncol(x) - parts$rank)) {
    check_relation(replace(qr.coef(parts, x[, j]), j, -1), x, j, kinds, numbers)
  }
}

# `weights` add the columns of `x` up to 0, and give column j the weight -1. `kinds` counts each
# column's values.
check_relation <- function(weights, x, j, kinds, numbers) {
  weights <- weights[which(abs(weights) > 1e-4)]
  alone <- names(weights)[if (sum(weights > 0) == 1) weights > 0 else weights < 0]
  total <- if (length(alone) == 1) alone else colnames(x)[j]
  terms <- setdiff(names(weights), total)
  wider <- length(alone) == 1 || stats::sd(x[, total]) > 1.3 *
    max(apply(x[, terms, drop = FALSE], 2, stats::sd), 0)
  if (length(terms) > 1 && kinds[[total]] > 2 && wider && adds_up(numbers, weights)) {
    abort_saltus(c(
      "Column {.val {total}} is a total of other columns: {format_names(terms, 8)}.",
      i = "It would count them twice. Name the columns to use with {.code items =}."
    ))
  }
}

# Whether the weighted sum of the named columns is the same in every row that has them all.
adds_up <- function(numbers, weights) {
  sums <- Reduce(`+`, Map(`*`, numbers[names(weights)], weights))
  !isTRUE(stats::sd(sums, na.rm = TRUE) > 1e-5 * stats::sd(numbers[[names(weights)[1]]], TRUE))
}
