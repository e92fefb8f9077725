# The categories of one item: which they are, which is higher, and what each scores.

# English answers whose order is plain, lowest first. Those in one string have one rank.
answer_scales <- lapply(list(
  c("no|n", "yes|y"), c("false", "true"), c("wrong|incorrect", "right|correct"),
  c("fail|failed", "pass|passed"), c("absent", "present"),
  c("wrong|incorrect", "partial|partly correct|partially correct", "right|correct"),
  c(
    "strongly disagree", "disagree", "somewhat disagree|slightly disagree",
    "neutral|undecided|neither agree nor disagree", "somewhat agree|slightly agree", "agree",
    "strongly agree"
  ),
  c(
    "never", "almost never", "rarely|seldom", "sometimes|occasionally", "often|frequently",
    "very often|usually", "almost always", "always"
  ),
  c("very low", "low", "medium|middle|mid|moderate", "high", "very high"),
  c("very poor", "poor", "fair", "good", "very good", "excellent"),
  c("none", "mild", "moderate", "severe"), c("easy", "medium", "hard|difficult")
), strsplit, "|", fixed = TRUE)

# Labels that have no place between a lowest and a highest answer.
non_answers <- c(
  "refused", "don't know", "do not know", "no answer", "not answered", "not applicable", "n/a",
  "missing", "skipped"
)

# The coding of a screened column, from its `counted` rows. By category, lowest first: `labels` to
# show, `keys` to match new data by, `values` to write simulated data in, and rising `scores`.
code_item <- function(x, name, directed, counted) {
  values <- if (is.factor(x)) {
    levels(x)[tabulate(x[counted], nlevels(x)) > 0]
  } else {
    sort.int(distinct_values(if (all(counted)) x else x[counted]), method = "radix")
  }
  labels <- as.character(values)
  labelled <- match(values, attr(x, "labels"))
  labels[!is.na(labelled)] <- names(attr(x, "labels"))[labelled[!is.na(labelled)]]
  if (directed && (is.factor(x) || !all(is.na(labelled)))) {
    check_all_answers(x, values, labels, name)
  }
  order <- category_order(x, labels)
  if (is.null(order) && directed && length(values) > 1) abort_order(name, labels, is.ordered(x))
  order <- order %||% seq_along(values)
  values <- values[order]
  list(
    labels = make.unique(labels[order]), keys = category_keys(values),
    values = if (is.factor(x)) factor(values, values, ordered = is.ordered(x)) else values,
    ordered = is.ordered(x), scores = category_scores(x, values)
  )
}

# The coding of each column; see R/coding-sets.R for `sets`. A numeric item has its kind of
# `number`, and how many `distinct` values, up to two. The `reversed` columns are not yet turned.
code_sets <- function(columns, sets, numeric, directed, counted, reversed) {
  coding <- lapply(split(seq_along(columns), sets), function(own) {
    name <- names(columns)[own[1]]
    if (name %in% names(numeric)) {
      x <- unlist(lapply(own, function(j) {
        read_numbers(columns[[j]], names(columns)[j], numeric[[name]])[counted]
      }))
      ends <- c(min(x, Inf, na.rm = TRUE), max(x, -Inf, na.rm = TRUE))
      item <- list(number = numeric[[name]], distinct = length(unique(ends[is.finite(ends)])))
      rep(list(item), length(own))
    } else if (length(own) == 1) {
      list(code_item(columns[[own]], name, directed[own], counted))
    } else {
      code_set(columns[own], directed[own[1]], counted, names(columns)[own] %in% reversed)
    }
  })
  stats::setNames(unlist(coding, recursive = FALSE)[order(order(sets))], names(columns))
}

read_numbers <- function(x, name, kind) {
  numbers <- numbers_of(x) %||% abort_saltus(c(
    "Column {.val {name}} cannot be a {kind} item: it does not hold numbers.",
    i = "Name the item columns with {.code items =}."
  ))
  odd <- is.infinite(numbers)
  if (kind == "count") odd <- odd | numbers < 0 | numbers != round(numbers)
  if (any(odd, na.rm = TRUE)) {
    abort_saltus(
      "Column {.val {name}} cannot be a {kind} item: it holds
       {describe_cell(x, numbers[which(odd)[1]])}."
    )
  }
  numbers
}

abort_order <- function(name, labels, ordered) {
  abort_saltus(if (ordered) {
    c(
      "Item {.val {name}} has the order {format_order(labels)}, which is only that of the
       alphabet.",
      i = "Give {.fn ordered} the {.arg levels}, lowest first. If this order is right, score the
           item as numbers."
    )
  } else {
    c(
      "Item {.val {name}} has the answers {.val {labels}}, and it is unclear which is highest.",
      i = "Make it an ordered factor, lowest first: {.code ordered(x, levels = c(...))}; or score
           it as numbers."
    )
  }, c("direction", "input"), item = name)
}

format_order <- function(labels) paste(labels, collapse = " < ")

check_all_answers <- function(x, values, labels, name) {
  odd <- which(chartr("\u2019", "'", text_key(labels)) %in% non_answers)[1]
  placed <- is.ordered(x) && !attr(x, "sorted")
  if (!is.na(odd) && !placed) {
    abort_saltus(c(
      "Item {.val {name}} has {.val {labels[odd]}} (first in row {match(values[odd], x)}), which is
       neither lower nor higher than its other answers.",
      i = "If that means missing, set it to NA or list it in {.code na =}. To score it, use an
           ordered factor."
    ))
  }
}

distinct_values <- function(x) {
  values <- if (is.factor(x)) levels(x) else unique(x)
  values[!is.na(values)]
}

category_keys <- function(values) {
  text_key(if (is.logical(values)) as.integer(values) else values)
}

# The rank of each label on the first of `answer_scales` that has them all, or NULL.
word_ranks <- function(labels) {
  if (!any(grepl("[[:alpha:]]", labels))) {
    return(NULL)
  }
  words <- text_key(trim_text(labels))
  for (scale in answer_scales) {
    ranks <- rep(seq_along(scale), lengths(scale))[match(words, unlist(scale))]
    if (!anyNA(ranks) && !anyDuplicated(ranks)) {
      return(ranks)
    }
  }
  NULL
}

# The numbers that the labels start with, or that follow a stem that they share; or NULL.
number_ranks <- function(labels) {
  stems <- sub("[0-9]+$", "", labels)
  if (length(unique(stems)) == 1 && grepl("[[:alpha:]]", stems[1])) {
    labels <- substring(labels, nchar(stems) + 1)
  }
  numbers <- as_number(sub("^(-?[0-9]+(\\.[0-9]+)?).*", "\\1", labels))
  if (!anyNA(numbers) && !anyDuplicated(numbers)) numbers
}

# Whether a factor's levels are in the order in which its rows first show them.
is_order_of_rows <- function(x) !is.unsorted(unique(as.integer(x)), na.rm = TRUE)

# The permutation that puts `labels` from lowest to highest, or NULL when nothing says. What the
# labels mean overrules an order that nobody chose.
category_order <- function(x, labels) {
  as_is <- seq_along(labels)
  numbers <- if (is.factor(x)) number_ranks(labels)
  ranks <- numbers %||% word_ranks(labels)
  sorted <- isTRUE(attr(x, "sorted"))
  if (is.null(ranks)) {
    stated <- is.ordered(x) && (length(labels) < 3 || all(nchar(labels) == 1))
    return(if (!sorted || stated) as_is)
  }
  jumbled <- is.unsorted(ranks) && is.unsorted(-ranks)
  by_meaning <- sorted || if (is.ordered(x)) {
    jumbled && is_order_of_rows(x)
  } else {
    jumbled || length(labels) == 2 || !is.null(numbers)
  }
  if (by_meaning) order(ranks) else as_is
}

# Categories score their codes, or else their places among levels that somebody declared. So an
# unused category leaves a gap.
category_scores <- function(x, values) {
  rising <- function(scores) all(is.finite(scores)) && !is.unsorted(scores, strictly = TRUE)
  numbers <- as_number(values)
  places <- if (is.factor(x) && (is.ordered(x) || !attr(x, "sorted"))) match(values, levels(x))
  as.numeric(Find(rising, Filter(length, list(numbers, places, seq_along(values)))))
}

# An item's scores as whole steps from 0, in the largest unit that fits them.
category_steps <- function(item) {
  steps <- item$scores - item$scores[1]
  if (all(steps == seq_along(steps) - 1)) {
    return(seq_along(steps) - 1)
  }
  steps <- round(steps / min(diff(steps)), 6)
  whole <- Find(function(k) all(abs(k * steps - round(k * steps)) < 1e-4), 1:10)
  if (is.null(whole)) seq_along(steps) - 1 else round(whole * steps)
}

# The coding of an item that is keyed backwards.
reverse_coding <- function(item) {
  item[c("labels", "keys", "values")] <- lapply(item[c("labels", "keys", "values")], rev)
  if (length(item$scores) > 0) item$scores <- sum(range(item$scores)) - rev(item$scores)
  item
}

# Factors that share their labels must share their order, which readers that take levels in the
# order of the rows do not give. Single letters in ordered factors are options, scored item by item.
check_shared_order <- function(columns, coding) {
  worded <- Filter(function(name) {
    x <- columns[[name]]
    is.factor(x) && !(is.ordered(x) && all(nchar(levels(x)) == 1))
  }, names(coding))
  keys <- lapply(coding[worded], `[[`, "keys")
  distinct <- keys[!duplicated(keys)]
  advice <- c(
    i = "Give every item its levels, lowest first: {.code ordered(x, levels = c(...))}.",
    i = "Name items that are keyed backwards in {.code reverse =}."
  )
  for (first in names(distinct)) {
    clash <- Find(function(name) {
      at <- match(distinct[[name]], distinct[[first]])
      !anyNA(at) && is.unsorted(at)
    }, names(distinct))
    if (!is.null(clash)) {
      abort_saltus(c(
        "Items with the same answers have different orders: {.val {first}} has
         {format_order(coding[[first]]$labels)}, but {.val {clash}} has
         {format_order(coding[[clash]]$labels)}.", advice
      ))
    }
  }
  unknown <- Filter(function(name) {
    labels <- coding[[name]]$labels
    !attr(columns[[name]], "sorted") && is.null(number_ranks(labels) %||% word_ranks(labels))
  }, worded)
  chance <- prod(1 / factorial(lengths(keys[unknown])))
  if (chance < 0.01 && nrow(columns) >= 30 && !anyDuplicated(keys[unknown]) &&
        all(vapply(columns[unknown], is_order_of_rows, TRUE))) {
    abort_saltus(c(
      "The levels of {.val {unknown}} are in the order in which the rows first show them, such as
       {format_order(coding[[unknown[1]]]$labels)}.", advice[1],
      i = "If these orders are right, score the items as numbers."
    ))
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
      i = "If that means missing, list it in {.code na =}. {advice}"
    ))
  }
}
