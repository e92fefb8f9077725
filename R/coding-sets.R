# One item in several columns, as at several waves. The columns of such a set share their
# categories, and each has its own `keys` and `values` for them.

abort_set <- function(names, cause, advice = "Code every wave alike.") {
  abort_saltus(c("The columns {.val {names}} are one item, but {cause}.", i = "{advice}"))
}

abort_set_codes <- function(seen) {
  codes <- vapply(seen, function(x) format_names(sort_text(as.character(x)), 7), "")
  abort_set(
    names(seen), paste0("their answers are coded differently: ", paste(codes, collapse = " and ")),
    "Code every wave alike. If the codes do agree, make them factors with the same levels."
  )
}

# A coding for each of the `columns`. If only some are `reversed`, it covers the whole scale, since
# the answer that one column lacks may be another's once that is turned round.
code_set <- function(columns, directed, counted, reversed) {
  base <- Find(function(x) length(attr(x, "labels")) > 0, columns)
  aligned <- Map(renumber_by_labels, columns, list(base), list(names(columns)))
  partly <- any(reversed) && !all(reversed)
  if (partly && !identical(aligned, c(columns))) {
    abort_set(
      names(columns), "`reverse` turns only some of them, and their value labels differ too",
      "The labels already match the answers. Reverse all of these columns or none."
    )
  }
  x <- stack_columns(aligned)
  counted <- rep(counted, length(columns))
  if (partly) {
    x <- whole_scale(x, counted)
    counted <- c(counted, rep(TRUE, length(x) - length(counted)))
  }
  item <- code_item(x, names(columns)[1], directed || partly, counted)
  Map(function(own, renumbered) {
    if (identical(own, renumbered)) {
      return(item)
    }
    values <- round(translate_codes(item$values, attr(base, "labels"), attr(own, "labels")), 6)
    replace(item, c("values", "keys"), list(values, category_keys(values)))
  }, columns, aligned)
}

# `x`, followed by each answer that its scale must have.
whole_scale <- function(x, counted) {
  seen <- distinct_values(x[counted])
  more <- if (is.factor(x)) seen[!text_key(seen) %in% non_answers]
  if (is.numeric(x) && length(seen) > 0) more <- sum(range(seen)) - seen
  x[length(x) + seq_along(more)] <- more
  x
}

# Numbers that have the value labels `from`, as they would be under the labels `to`. A number
# without a label keeps its place between its neighbours.
translate_codes <- function(x, from, to) {
  to <- to[match(text_key(names(from)), text_key(names(to)))]
  if (sum(!is.na(to)) > 1) stats::approx(from, to, x)$y else to[match(x, from)]
}

# The column `x` in the numbers of `base`, where their value labels number an answer differently.
renumber_by_labels <- function(x, base, names) {
  own <- attr(x, "labels")
  labels <- attr(base, "labels")
  wanted <- labels[match(text_key(names(own)), text_key(names(labels)))]
  if (!any(wanted != own & (own %in% x | wanted %in% base), na.rm = TRUE)) {
    return(x)
  }
  numbers <- round(translate_codes(x, own, labels), 6)
  if (any(!is.na(x) & (is.na(numbers) | numbers != round(numbers)))) {
    abort_set(names, "their value labels give its answers other numbers, and do not cover them all")
  }
  structure(unname(numbers), labels = labels)
}

declare_same_levels <- function(columns) {
  scales <- lapply(columns, function(x) levels(x) %||% attr(x, "labels"))
  length(unlist(scales)) > 0 && length(unique(scales)) == 1
}

# The columns end to end.
stack_columns <- function(columns) {
  seen <- Filter(length, lapply(columns, function(x) unique(x[!is.na(x)])))
  keys <- lapply(seen, category_keys)
  worded <- vapply(seen, is.factor, TRUE)
  shifted <- all(lengths(keys) == 2) && length(unique(unlist(keys))) > 2
  apart <- length(keys) > 1 && all(lengths(keys) > 1) && !anyDuplicated(unlist(keys))
  declared <- declare_same_levels(columns[names(seen)])
  if (length(unique(worded)) > 1 || (!declared && (shifted || apart))) abort_set_codes(seen)
  base <- columns[[which.max(vapply(columns, function(x) length(distinct_values(x)), 0L))]]
  if (!any(worded)) {
    return(structure(unlist(columns, use.names = FALSE), labels = attr(base, "labels")))
  }
  values <- unlist(lapply(columns, as.character), use.names = FALSE)
  distinct <- unique(values)
  same <- levels(base)[match(text_key(distinct), text_key(levels(base)))]
  values <- ifelse(is.na(same), distinct, same)[match(values, distinct)]
  added <- setdiff(values, c(levels(base), NA))
  levels <- if (length(added) > 0) sort(c(levels(base), added), method = "radix") else levels(base)
  structure(
    factor(values, levels, ordered = is.ordered(base)),
    sorted = attr(base, "sorted") || length(added) > 0
  )
}

# The `coding` of a set whose columns have been turned round, without the categories that none uses.
settle_set <- function(columns, coding, counted) {
  size <- length(coding[[1]]$labels)
  counts <- do.call(cbind, Map(function(x, item) {
    tabulate(match_categories(x, item)[counted], size)
  }, columns, coding))
  if (!declare_same_levels(columns)) check_not_shifted(counts, columns, coding[[1]]$scores)
  fields <- c("labels", "keys", "values", "scores")
  lapply(coding, function(item) {
    replace(item, fields, lapply(item[fields], `[`, rowSums(counts) > 0, drop = TRUE))
  })
}

# Refuses a scale such as 0 to 4 beside one of 1 to 5: one column alone has the lowest answer, and
# another alone the highest. Rare answers can fall so by chance, but seldom when the lowest is 0.
# `counts` is categories x columns.
check_not_shifted <- function(counts, columns, scores) {
  if (nrow(counts) < 3) {
    return(invisible())
  }
  ends <- counts[c(1, nrow(counts)), ]
  low <- ends[1, ] * (ends[2, ] == 0)
  high <- ends[2, ] * (ends[1, ] == 0)
  uses <- c(max(low), max(high))
  if (min(uses) >= 5 || (scores[1] == 0 && min(uses) > 0 && sum(uses) >= 5)) {
    abort_set_codes(lapply(columns[sort(c(which.max(low), which.max(high)))], distinct_values))
  }
}

# Refuses to reverse some columns of a set if that makes them oppose its others, as judged by their
# correlations with the remaining items. `sets` has the set of each column of `codes`.
check_partly_reversed <- function(codes, weights, sets, reversed) {
  columns <- do.call(rbind, split(colnames(codes), sets))
  turned <- matrix(columns %in% reversed, nrow(columns))
  partly <- rowSums(turned) %% ncol(columns) > 0
  for (set in which(partly & !all(partly))) {
    waves <- c(which.max(turned[set, ]), which.min(turned[set, ]))
    z <- lapply(waves, function(wave) {
      r <- pairwise_correlations(codes[, columns[c(set, which(!partly)), wave]], weights)
      (r * sqrt(attr(r, "n")))[1, -1]
    })
    agreement <- sign(z[[1]] * z[[2]]) * pmin(abs(z[[1]]), abs(z[[2]]))
    if (sum(agreement, na.rm = TRUE) < -3 * sqrt(length(agreement))) {
      abort_set(
        columns[set, waves],
        "`reverse` turns only the first, which then runs opposite to the second",
        "If the item is keyed backwards at every wave, name all of its columns."
      )
    }
  }
}
