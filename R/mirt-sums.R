# S-X2: the answers to each item, against what the persons' sum scores lead one to expect.

# A table for each group and booklet: its `items`, and for each `sum` the `observed` and `expected`
# counts of their categories. A person who skipped some of the booklet is judged by their own items
# and sum, and is counted with the sum that has the same share of the maximum. The lowest and
# highest sums say nothing, and are left out.
mirt_sum_tables <- function(fit, weights, run) {
  tables <- lapply(mirt_group_persons(fit), function(persons) {
    seen <- mirt_patterns(
      1L - is.na(fit$responses$codes[persons, , drop = FALSE]), weights[persons]
    )
    booklets <- split(persons, find_booklets(seen$codes, seen$weights)[seen$person])
    lapply(booklets, mirt_sum_table, fit, weights, run)
  })
  Filter(length, unlist(unname(tables), recursive = FALSE))
}

mirt_sum_table <- function(persons, fit, weights, run) {
  codes <- fit$responses$codes[persons, , drop = FALSE]
  items <- which(colSums(!is.na(codes)) > 0)
  codes <- codes[, items, drop = FALSE]
  model <- mirt_some_items(fit$model, items)
  sums <- rowSums(mirt_item_scores(model, codes), na.rm = TRUE)
  tops <- drop((!is.na(codes)) %*% vapply(model$steps, max, 0))
  nodes <- mirt_nodes(fit, persons, items)
  used <- sums > 0 & sums < tops & mirt_affordable_sets(codes, weights[persons], nrow(nodes$p))
  if (!any(used)) {
    return(NULL)
  }
  top <- max(tops)
  scaled <- pmin(pmax(round(sums * top / tops), 1), top - 1)[used]
  stratum <- match(scaled, sort(unique(scaled)))
  own <- list(codes = codes[used, , drop = FALSE], weights = weights[persons][used])
  observed <- lapply(seq_along(items), function(j) {
    size <- max(stratum) * length(model$steps[[j]])
    cells <- list(
      codes = cbind(stratum - 1L + max(stratum) * own$codes[, j]), weights = own$weights
    )
    matrix(mirt_counts(cells, size)[[1]], max(stratum))
  })
  list(
    items = items, item = items[mirt_category_items(model)], sum = sort(unique(scaled)), top = top,
    observed = do.call(cbind, observed),
    expected = call_core(
      mirt_expect_given_sums_cpp(own, model, stratum, nodes$p, nodes$weights, run)
    )
  )
}

# Each distinct set of answered items needs its own recursion. Where there are very many, the
# persons with the commonest sets count.
mirt_affordable_sets <- function(codes, weights, nodes) {
  sets <- mirt_patterns(1L - is.na(codes), weights)
  size <- rowSums(sets$codes)
  work <- cumsum(nodes * size^2 * log2(size + 1))
  sets$person <= max(1, sum(work < 1e10))
}

# One item's statistic, and its number of free cells. Sums are merged, and then the categories
# within each, until every expected count is at least 1.
mirt_sum_statistic <- function(observed, expected) {
  counts <- cbind(observed, expected)[rowSums(expected) > 1e-9, , drop = FALSE]
  seen <- seq_len(ncol(observed))
  size <- function() rowSums(counts[, seen, drop = FALSE])
  merge <- function(from, to) {
    counts[to, ] <- counts[to, ] + counts[from, ]
    counts[-from, , drop = FALSE]
  }
  while (nrow(counts) > 1 && !is.na(row <- match(TRUE, size() < 1.5))) {
    counts <- merge(row, if (row < nrow(counts)) row + 1 else row - 1)
  }
  spare <- function() size() - do.call(pmax, asplit(counts[, -seen, drop = FALSE], 2))
  while (nrow(counts) > 1 && !is.na(row <- match(TRUE, spare() < 1))) {
    counts <- merge(row, row + c(-1, 1)[which.min(c(Inf, size(), Inf)[row + c(0, 2)])])
  }
  rowSums(vapply(seq_len(nrow(counts)), function(row) {
    mirt_pearson(counts[row, seen], counts[row, -seen])
  }, c(statistic = 0, cells = 0)))
}

mirt_pearson <- function(observed, expected) {
  while (length(expected) > 1 && min(expected) < 1) {
    from <- which.min(expected)
    to <- from + c(-1, 1)[which.min(c(Inf, expected, Inf)[from + c(0, 2)])]
    observed <- replace(observed, to, observed[to] + observed[from])[-from]
    expected <- replace(expected, to, expected[to] + expected[from])[-from]
  }
  c(sum((observed - expected)^2 / expected), length(expected) - 1)
}

# By item: `SX2`, `df` and `p.value`.
mirt_sum_tests <- function(fit, tables) {
  # With unequal sampling weights, a cell needs this expected count to be as steady as one of 1.
  weights <- if (identical(fit$responses$weightType, "sampling")) fit$responses$weights else 1
  least <- mean(weights^4) / mean(weights^2)^3
  totals <- matrix(0, length(fit$model$types), 2)
  for (table in tables) {
    for (j in table$items) {
      own <- lapply(
        table[c("observed", "expected")], function(x) x[, table$item == j, drop = FALSE]
      )
      totals[j, ] <- totals[j, ] +
        c(least, 1) * mirt_sum_statistic(own$observed / least, own$expected / least)
    }
  }
  df <- totals[, 2] - mirt_item_parameters(fit)
  df[df < 1] <- NA
  data.frame(
    SX2 = totals[, 1] + 0 * df, df = df,
    p.value = stats::pchisq(totals[, 1], df, lower.tail = FALSE)
  )
}

# How many estimated terms each item has. Sum scores say little of how an item's slopes or classes
# differ, so they count as one set.
mirt_item_parameters <- function(fit) {
  table <- term_table(fit)
  free <- !table$term %in% names(fit$model$constraints$fixed) & is.na(table$shared)
  counts <- tabulate(match(table$item[free], names(fit$model$types)), length(fit$model$types))
  rows <- tabulate(mirt_row_items(fit$model))
  sets <- if (identical(fit$model$by, "group")) length(fit$model$labels) else 1
  pmin(counts, sets * (rows + tabulate(fit$model$owner)))
}

# The tables, with a row for each booklet, sum and category.
mirt_long_sum_tables <- function(fit, tables) {
  do.call(rbind, Map(function(table, number) {
    at <- col(table$observed)
    data.frame(
      item = names(fit$model$types)[table$item][at], booklet = number, sum = table$sum,
      maximum = table$top,
      answer = unlist(lapply(fit$responses$coding[table$items], `[[`, "labels"), FALSE, FALSE)[at],
      score = unlist(fit$model$steps[table$items], FALSE, FALSE)[at], observed = c(table$observed),
      expected = c(table$expected)
    )
  }, unname(tables), seq_along(tables)))
}
