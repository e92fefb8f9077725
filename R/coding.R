# The categories of one item: which they are, and which is higher.

# Each row is a lower and a higher answer.
answer_pairs <- rbind(
  c("no", "yes"), c("n", "y"), c("false", "true"), c("wrong", "right"), c("wrong", "correct"),
  c("incorrect", "correct"), c("fail", "pass"), c("failed", "passed"), c("absent", "present"),
  c("disagree", "agree")
)

# Labels that have no place between a lowest and a highest answer.
non_answers <- c(
  "refused", "don't know", "do not know", "no answer", "not answered", "not applicable", "n/a",
  "missing", "skipped"
)

# The coding of a cleaned column, from its `counted` rows. By category, lowest first: `labels` to
# show, `keys` to match new data by, and `values` to write simulated data in.
code_item <- function(x, name, directed, counted) {
  values <- if (is.factor(x)) {
    levels(x)[tabulate(x[counted], nlevels(x)) > 0]
  } else {
    sort(unique(if (all(counted)) x else x[counted]))
  }
  check_item_values(x, values, name)
  labels <- as.character(values)
  labelled <- match(values, attr(x, "labels"))
  labels[!is.na(labelled)] <- names(attr(x, "labels"))[labelled[!is.na(labelled)]]
  if (directed) check_all_answers(x, values, labels, name)
  order <- category_order(x, labels)
  if (is.null(order) && directed && length(values) > 1) {
    abort_saltus(c(
      "Item {.val {name}} has the answers {.val {labels}}, and it is unclear which is highest.",
      i = "Make it an ordered factor, lowest first: {.code ordered(x, levels = c(...))}; or score
           it as numbers."
    ), c("direction", "input"), item = name)
  }
  order <- order %||% seq_along(values)
  values <- values[order]
  list(
    labels = make.unique(labels[order]), keys = category_keys(values),
    values = if (is.factor(x)) factor(values, values, ordered = is.ordered(x)) else values,
    ordered = is.ordered(x)
  )
}

check_all_answers <- function(x, values, labels, name) {
  odd <- which(chartr("\u2019", "'", text_key(labels)) %in% non_answers)[1]
  if (!is.na(odd) && !is.ordered(x)) {
    abort_saltus(c(
      "Item {.val {name}} has {.val {labels[odd]}} (first in row {match(values[odd], x)}), which is
       neither lower nor higher than its other answers.",
      i = "If that means missing, set it to {.code NA}. To score it, use an ordered factor."
    ))
  }
}

distinct_values <- function(x) if (is.factor(x)) levels(x) else unique(x[!is.na(x)])

category_keys <- function(values) {
  text_key(if (is.logical(values)) as.integer(values) else values)
}

# The permutation that puts `labels` from lowest to highest, or NULL when nothing says.
category_order <- function(x, labels) {
  as_is <- seq_along(labels)
  if (is.ordered(x)) {
    return(as_is)
  }
  words <- text_key(trim_text(labels))
  pair <- which(answer_pairs[, 1] %in% words & answer_pairs[, 2] %in% words)
  if (length(labels) == 2 && length(pair) == 1) {
    return(match(answer_pairs[pair, ], words))
  }
  if (!is.factor(x)) {
    return(as_is)
  }
  numbers <- as_number(sub("^(-?[0-9]+(\\.[0-9]+)?).*", "\\1", labels))
  if (!anyNA(numbers) && !anyDuplicated(numbers)) {
    return(order(numbers))
  }
  alphabetical <- !is.unsorted(labels) || identical(labels, sort_text(labels)) ||
    identical(labels, sort(labels, method = "radix"))
  if (!alphabetical) as_is
}

check_item_values <- function(x, values, name) {
  refuse <- function(found, advice = NULL) {
    abort_saltus(c(
      "Column {.val {name}} cannot be an item: it {found}.",
      i = advice,
      i = "If it is not an item, name the item columns with {.code items =}."
    ))
  }
  at <- function(value) sprintf("%s (first in row %d)", format(value), match(value, x))
  typed_factor <- is.factor(x) && is.null(attr(x, "from_text"))
  repeats <- length(values) <= sum(!is.na(x)) / 2
  if (is.numeric(x)) {
    odd <- values[!is.finite(values) | values != round(values)]
    if (length(odd) > 0) refuse(paste0("holds ", at(odd[1]), ", which is not a whole number"))
  }
  if (length(values) > if (typed_factor && repeats) 50 else 15) {
    refuse(sprintf("has %d different values, like an ID or free text", length(values)))
  }
  check_not_mistyped(x, name)
  if (is.numeric(x) && any(diff(values) > 3)) {
    cluster <- cumsum(c(1, diff(values) > 3))
    largest <- which.max(tabulate(cluster[match(x, values)]))
    refuse(
      paste0("holds ", at(values[cluster != largest][1]), ", far from its other codes"),
      "If that code means missing, set it to {.code NA}. If it is an answer, use a factor."
    )
  }
}

# Refuses items with more than two categories, naming the rarest answer of the first such item.
check_binary_items <- function(responses, advice, items = names(responses$coding)) {
  wide <- items[category_counts(responses$coding[items]) > 2]
  if (length(wide) > 0) {
    codes <- responses$codes[, wide[1]]
    labels <- responses$coding[[wide[1]]]$labels
    rarest <- which.min(tabulate(codes + 1L, length(labels))) # nolint: object_usage_linter.
    abort_saltus(c(
      "Item {.val {wide[1]}} has {length(labels)} different answers where two are expected:
       {.val {labels[rarest]}} first appears in row {responses$rows[match(rarest - 1L, codes)]}.",
      i = "If that means missing, set it to {.code NA}. {advice}"
    ))
  }
}
