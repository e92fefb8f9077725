# Reading indicators, which unlike items may be continuous.

taxo_limits <- list(indicators = 50, cases = 1e6, scores = 1e7, least_cases = 100, least_group = 5)

# The result has
#   scores   complete rows x indicators
#   coding   per indicator: NULL for plain numbers, or code_item()'s result
#   weights, rows, n_rows, row_names, na, dropped, keyed   as in as_responses()
#   signs    per indicator, -1 if `scores` holds it reversed
#   taxon    per row, or NULL without a group; `group_labels` names the complement and the taxon
taxo_read <- function(data, items = NULL, weights = NULL, group = NULL, reverse = NULL,
                      na = NULL, weightType = "auto") {
  table <- as_table(data, na = na)
  if (!is.null(attr(table, "survey"))) {
    abort_saltus("Taxometric curves take no survey design. Give its variables as a data frame.")
  }
  chosen <- !is.null(items)
  spare <- if (!chosen) taxo_spare_columns(table, group, weights)
  items <- select_items(table, items, c(named_column(group), named_column(weights), spare))
  columns <- read_columns(table, items, "indicator")
  blank <- blank_rows(columns)
  check_no_total_row(columns)
  weights <- taxo_read_weights(table, read_sample(table, weights, weightType), blank)
  counted <- weights > 0 & !blank
  screen_columns(columns, "indicator", counted, chosen)
  read <- Map(taxo_read_column, columns, items, list(counted))
  check_shared_order(columns, Filter(length, lapply(read, `[[`, "coding")))
  scores <- lapply(read, `[[`, "scores")
  scores <- scores[taxo_varying(scores, counted)]
  check_limit(length(scores), taxo_limits$indicators, "indicators", "data")
  if (!is.null(group)) group <- read_argument(table, group, "group", "covariate", counted)
  complete <- counted & do.call(stats::complete.cases, c(unname(scores), list(group)))
  taxo_check_complete(complete, c(scores, if (!is.null(group)) list(group = group)))
  scores <- scores[taxo_varying(scores, complete)]
  rows <- which(complete)
  size <- sum(weights[rows]) * length(scores)
  check_limit(size, taxo_limits$scores, "scores (cases times indicators)", "data")
  indicators <- list(
    scores = do.call(cbind, scores)[rows, , drop = FALSE],
    coding = lapply(read[names(scores)], `[[`, "coding"), weights = weights[rows], rows = rows,
    n_rows = nrow(table), row_names = attr(table, "row_names"), na = attr(table, "na_codes"),
    dropped = c(setdiff(items, names(scores)), spare),
    signs = stats::setNames(rep(1, length(scores)), names(scores))
  )
  indicators <- taxo_reverse(indicators, names(scores) %in% select_reversed(table, items, reverse))
  indicators$keyed <- length(reverse) > 0 && anyNA(reverse)
  if (is.null(group)) indicators else taxo_add_group(indicators, group)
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

taxo_read_weights <- function(table, sample, blank) {
  weights <- read_weights(table, sample$weights, blank)
  if (!are_whole(weights) || sample$type == "sampling") {
    abort_saltus(c(
      "Taxometric curves sort and count cases, so {.arg weights} must be whole numbers of cases.",
      i = "Leave sampling weights out."
    ))
  }
  if (!is.null(sample$weights) && sample$type == "auto") {
    abort_saltus(c(
      "{.arg weights} could be frequencies or sampling weights: the rows are not plainly a table of
       counts.",
      i = "Set {.code weightType = \"frequency\"} if they count cases. Taxometric curves take no
           sampling weights, so leave those out."
    ), "weights")
  }
  check_limit(sum(weights), taxo_limits$cases, "cases", "data")
  round(weights)
}

taxo_read_column <- function(x, name, counted) {
  is_pair <- !is.null(attr(x, "labels")) && length(distinct_values(x)) == 2
  if (!is.numeric(x) || is_pair) {
    coding <- code_item(x, name, directed = TRUE, counted = counted)
    return(list(scores = taxo_apply_coding(x, coding), coding = coding))
  }
  huge <- x[which(counted & abs(x) > 1e100)]
  if (length(huge) > 0) {
    abort_saltus("Indicator {.val {name}} holds {describe_cell(x, huge[1])}. Set it to {.code NA}.")
  }
  list(scores = as.numeric(x))
}

taxo_apply_coding <- function(x, coding) {
  coding$scores[code_matrix(list(x = x), list(x = coding))[, 1] + 1L]
}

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
  coding <- code_item(group, "group", directed = FALSE, counted = indicators$rows)
  taxon <- taxo_apply_coding(group, replace(coding, "scores", list(0:1)))[indicators$rows] == 1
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
    Indicators = format_items(names, types, indicators),
    Reversed = if (any(indicators$signs < 0)) format_names(names[indicators$signs < 0])
  )
}

taxo_category_counts <- function(indicators) {
  apply(indicators$scores, 2, function(x) length(unique(x)))
}
