# Reading indicators, which unlike items may be continuous.

taxo_limits <- list(indicators = 50, cases = 1e6, scores = 1e7, least_cases = 100, least_group = 5)

# The result has
#   scores   complete rows x indicators
#   coding   per indicator: NULL for plain numbers, or code_item()'s result with its `scores`
#   weights, rows, n_rows, dropped   as in as_responses()
#   signs    per indicator, -1 if `scores` holds it reversed
#   taxon    per row, or NULL without a group; `group_labels` names the complement and the taxon
taxo_read <- function(data, items = NULL, weights = NULL, group = NULL, reverse = NULL) {
  table <- as_table(data)
  chosen <- !is.null(items)
  spare <- if (!chosen) taxo_spare_columns(table, group, weights)
  items <- select_items(table, items, c(named_column(group), named_column(weights), spare))
  columns <- Map(clean_column, table[items], items)
  blank <- blank_rows(columns, nrow(table))
  weights <- taxo_read_weights(table, weights, blank)
  counted <- weights > 0 & !blank
  read <- Map(taxo_read_column, columns, items, list(counted), chosen)
  scores <- lapply(read, `[[`, "scores")
  scores <- scores[taxo_varying(scores, counted)]
  check_limit(length(scores), taxo_limits$indicators, "indicators", "data")
  if (!is.null(group)) group <- column_or_vector(table, group, "group")
  complete <- counted & do.call(stats::complete.cases, c(unname(scores), list(group)))
  taxo_check_complete(complete, c(scores, if (!is.null(group)) list(group = group)))
  scores <- scores[taxo_varying(scores, complete)]
  rows <- which(complete)
  size <- sum(weights[rows]) * length(scores)
  check_limit(size, taxo_limits$scores, "scores (cases times indicators)", "data")
  indicators <- list(
    scores = do.call(cbind, scores)[rows, , drop = FALSE],
    coding = lapply(read[names(scores)], `[[`, "coding"), weights = weights[rows], rows = rows,
    n_rows = nrow(table), dropped = c(setdiff(items, names(scores)), spare),
    signs = stats::setNames(rep(1, length(scores)), names(scores))
  )
  if (!is.null(reverse)) {
    reverse <- select_item_columns(table, reverse, "reverse")
    indicators <- taxo_reverse(indicators, names(scores) %in% reverse)
  }
  if (is.null(group)) indicators else taxo_add_group(indicators, group)
}

# The same object from as_responses()'s result, with the category numbers as scores.
taxo_from_responses <- function(responses) {
  taxo_read(responses$codes, colnames(responses$codes), responses$weights)
}

# Columns that would pass for indicators but are not: copies of the `group` or `weights` vector,
# and a two-valued column called "group", as simulateIndicators() writes.
taxo_spare_columns <- function(table, group, weights) {
  is_spare <- function(x, name) {
    identical(x, group) || identical(x, weights) ||
      (tolower(name) == "group" && length(unique(x[!is.na(x)])) <= 2)
  }
  spare <- names(table)[mapply(is_spare, table, names(table))]
  setdiff(spare, c(named_column(group), named_column(weights)))
}

taxo_read_weights <- function(table, weights, blank) {
  weights <- read_weights(table, weights, blank)
  row <- which(abs(weights - round(weights)) > 1e-8)[1]
  if (!is.na(row)) {
    abort_saltus(c(
      "{.arg weights} is {weights[row]} in row {row}.",
      i = "Taxometric curves sort and count cases, so the weights must be whole numbers."
    ))
  }
  check_limit(sum(weights), taxo_limits$cases, "cases", "data")
  round(weights)
}

taxo_read_column <- function(x, name, counted, chosen) {
  is_pair <- !is.null(attr(x, "labels")) && length(distinct_values(x)) == 2
  if (is.numeric(x) && !is_pair) {
    taxo_check_numbers(x, name, counted & !is.na(x), chosen)
    return(list(scores = as.numeric(x)))
  }
  check_not_mistyped(x, name)
  coding <- code_item(x, name, directed = TRUE, counted = counted)
  coding$scores <- taxo_category_scores(x, coding)
  list(scores = taxo_apply_coding(x, coding), coding = coding)
}

# Labels that are rising numbers count as those numbers, and an ordered factor's levels by position.
taxo_category_scores <- function(x, coding) {
  numbers <- as_number(coding$keys)
  if (!anyNA(numbers) && all(is.finite(numbers)) && !is.unsorted(numbers, strictly = TRUE)) {
    numbers
  } else if (is.ordered(x)) {
    as.numeric(match(coding$values, levels(x)))
  } else {
    as.numeric(seq_along(numbers))
  }
}

taxo_apply_coding <- function(x, coding) {
  coding$scores[code_matrix(list(x = x), list(x = coding))[, 1] + 1L]
}

# A column that the user `chose` by name is never taken for an ID.
taxo_check_numbers <- function(x, name, counted, chosen) {
  refuse <- function(found, advice) {
    abort_saltus(c("Column {.val {name}} cannot be an indicator: it {found}.", i = advice))
  }
  at <- function(value) sprintf("holds %s (first in row %d)", format(value), match(value, x))
  seen <- x[counted]
  huge <- seen[abs(seen) > 1e100]
  if (length(huge) > 0) refuse(at(huge[1]), "Set it to {.code NA}.")
  if (!chosen && taxo_is_id(seen, name)) {
    refuse("looks like an ID", "Name the indicator columns with {.code items =}.")
  }
  stray <- taxo_stray_code(seen)
  if (!is.null(stray)) {
    refuse(
      paste0(at(stray), ", far from its other values"),
      "If that code means missing, set it to {.code NA}. If it is a score, make the column an
       ordered factor; if the column is no indicator, name those that are with {.code items =}."
    )
  }
}

taxo_is_id <- function(x, name) {
  if (length(x) < 20 || any(x != round(x))) {
    return(FALSE)
  }
  named_so <- grepl("(^|[^[:alpha:]])(id|ID|Id)$|[[:lower:]](ID|Id)$", name)
  dense <- !anyDuplicated(x) && (diff(range(x)) < 2 * length(x) || !is.unsorted(x))
  dense || (named_so && length(unique(x)) > length(x) / 4)
}

# A code for "missing": one of up to three values beyond a gap at least as wide as the whole scale.
# Among many-valued scores, where outliers are natural, it must also look like -99 or 999.
taxo_stray_code <- function(x) {
  values <- sort(unique(x))
  if (length(values) < 3) {
    return(NULL)
  }
  gaps <- diff(values)
  is_scale <- length(values) <= 15 && all(values == round(values))
  is_code <- if (is_scale) TRUE else values %in% taxo_missing_codes
  borders_code <- if (is_scale) TRUE else is_code[-1] | is_code[-length(values)]
  cluster <- cumsum(c(1, gaps > 3 * max(min(gaps), 1) & borders_code))
  sizes <- tabulate(cluster) + tabulate(cluster[match(x, values)]) / (length(x) + 1)
  near <- range(values[cluster == which.max(sizes)])
  distance <- pmax(near[1] - values, values - near[2])
  far <- values[is_code & distance > 0 & distance >= diff(near)]
  if (length(far) %in% 1:3) far[1]
}

taxo_missing_codes <- c(-1, c(-1, 1) %o% c(9, 77, 88, 97:99, 777, 888, 997:999, 9998:9999, 99999))

# Which columns vary among `rows`. The others are named in a warning.
taxo_varying <- function(scores, rows) {
  kinds <- lapply(scores, function(x) {
    x <- x[rows & !is.na(x)]
    varies <- length(x) > 0 && diff(range(x)) > max(1e-12 * max(abs(x)), 1e-100)
    list(labels = seq_len((length(x) > 0) + varies))
  })
  names(drop_constant_items(kinds, min_items = 2))
}

taxo_check_complete <- function(complete, columns) {
  if (sum(complete) < 2) {
    abort_saltus(c(
      "{.arg data} has {sum(complete)} complete row{?s}.",
      i = "Rows with a missing value are left out, and
           {.val {names(which.max(colSums(is.na(new_table(columns)))))}} has the most of those."
    ))
  }
}

taxo_reverse <- function(indicators, which) {
  indicators$scores[, which] <- -indicators$scores[, which]
  indicators$signs[which] <- -indicators$signs[which]
  indicators
}

# Where the labels do not say which group is higher, the taxon is the one that scores higher.
taxo_add_group <- function(indicators, group) {
  found <- distinct_values(if (is.factor(group)) {
    droplevels(group[indicators$rows])
  } else {
    group[indicators$rows]
  })
  if (length(found) != 2) {
    abort_saltus(c(
      "{.arg group} has {length(found)} value{?s} among the complete rows:
       {format_names(found, 5)}.",
      i = "Give two: the higher value, or {.code TRUE}, marks the taxon."
    ))
  }
  if (is.numeric(group) && is.null(attr(group, "labels"))) group <- ordered(group)
  coding <- code_item(group, "group", directed = FALSE, counted = indicators$rows)
  taxon <- taxo_apply_coding(group, c(coding, list(scores = 0:1)))[indicators$rows] == 1
  total <- rowSums(taxo_z_scores(indicators))
  unclear <- is.null(category_order(group, coding$labels))
  swap <- unclear && sum((indicators$weights * total)[taxon]) < 0
  indicators$taxon <- taxon != swap
  indicators$group_labels <- if (swap) rev(coding$labels) else coding$labels
  indicators
}

taxo_scaling <- function(indicators) {
  weights <- indicators$weights
  centre <- colSums(indicators$scores * weights) / sum(weights)
  squares <- colSums(t(t(indicators$scores) - centre)^2 * weights)
  list(centre = centre, scale = sqrt(squares / (sum(weights) - 1)))
}

taxo_z_scores <- function(indicators, scores = indicators$scores) {
  scaling <- taxo_scaling(indicators)
  t((t(scores) - scaling$centre) / scaling$scale)
}

taxo_correlations <- function(z, weights) crossprod(z * sqrt(weights)) / (sum(weights) - 1)

# The z-scores with a row per case, in an order that depends on their values alone, so that a seed
# gives one result however the table was sorted. `row` is each case's row in `indicators`.
taxo_cases <- function(indicators, sort_columns = TRUE) {
  z <- taxo_z_scores(indicators)
  weights <- indicators$weights
  columns <- seq_len(ncol(z))
  if (sort_columns) {
    skew <- colSums(z * z * z * weights) / sum(weights)
    columns <- order(round(colSums(taxo_correlations(z, weights)), 8), round(skew, 8))
  }
  sorted <- do.call(order, lapply(columns, function(j) z[, j]))
  row <- rep(sorted, weights[sorted])
  list(z = z[row, columns, drop = FALSE], row = row, columns = columns)
}

# The "Cases" and "Indicators" facts.
taxo_data_facts <- function(indicators) {
  left_out <- indicators$n_rows - length(indicators$rows)
  names <- colnames(indicators$scores)
  sizes <- taxo_category_counts(indicators)
  types <- ifelse(sizes == 2, "binary", ifelse(sizes <= 15, "ordinal", "continuous"))
  c(
    Cases = paste0(
      format_count(sum(indicators$weights)),
      if (left_out > 0) cli::pluralize(" ({left_out} row{?s} left out)")
    ),
    Indicators = format_items(names, types, indicators$dropped),
    Reversed = if (any(indicators$signs < 0)) format_names(names[indicators$signs < 0])
  )
}

taxo_category_counts <- function(indicators) {
  apply(indicators$scores, 2, function(x) length(unique(x)))
}
