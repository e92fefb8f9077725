#' Sum items into indicators
#'
#' Taxometric curves need indicators with at least four ordered values, which right/wrong items
#' lack. Sums of three or more items have them.
#'
#' An answer scores its code, or its place among a factor's levels, less that of the item's lowest
#' answer. Put items with similar content in one sum: spreading them over several sums makes those
#' correlate within groups, which hides a taxon.
#'
#' @inheritParams saltus-arguments
#' @param sets Which items go together: a named list of item names or positions, a vector with one
#'   label per item, or the number of indicators, which splits the items into runs of neighbours.
#' @param maxMissing The share of a sum's items that may be missing. Up to it, missing items count
#'   as the mean of that person's other items in the sum; beyond it the sum is `NA`.
#' @return A data frame with a column per indicator and a row per row of `data`.
#' @family taxometrics
#' @examples
#' answers <- simulateIndicators("categorical", indicators = 12, seed = 1)[1:12] > 0
#' head(sumIndicators(answers, 3))
#' head(sumIndicators(answers, list(early = 1:4, middle = 5:8, late = 9:12)))
#' @export
sumIndicators <- function(data, sets, items = NULL, maxMissing = 0, na = NULL, reverse = NULL) {
  maxMissing <- check_number(maxMissing, 0, 1)
  table <- as_table(data, na = na)
  sets <- taxo_read_sets(table, if (!missing(sets)) sets, items)
  items <- unlist(sets, use.names = FALSE)
  responses <- as_responses(table, items, min_items = 1, reverse = reverse)
  member <- rep(seq_along(sets), lengths(sets))[match(names(responses$coding), items)]
  check_keying(responses, member)
  points <- responses$codes + 0
  for (j in seq_along(member)) {
    scores <- responses$coding[[j]]$scores
    points[, j] <- scores[points[, j] + 1] - scores[1]
  }
  sums <- new_table(lapply(stats::setNames(seq_along(sets), names(sets)), function(set) {
    own <- points[, member == set, drop = FALSE]
    missing <- rowSums(is.na(own))
    sums <- rowSums(own, na.rm = TRUE) * ncol(own) / (ncol(own) - missing)
    sums[missing > maxMissing * ncol(own) + 1e-8 | missing == ncol(own)] <- NA
    unname(expand_rows(sums, responses))
  }))
  name_rows(sums, if (!anyDuplicated(responses$row_names)) responses$row_names)
}

taxo_read_sets <- function(table, sets, items) {
  if (!is.list(sets)) {
    items <- select_items(table, items)
    if (is.numeric(sets) && length(sets) == 1) {
      count <- check_count(sets, max = length(items))
      return(taxo_read_sets(table, unname(split(items, sort(seq_along(items) %% count))), NULL))
    }
    if (length(sets) != length(items)) {
      abort_argument("sets", sprintf("a list, a number, or %d labels", length(items)), sets)
    }
    sets <- split(items, factor(sets, unique(sets)))
  }
  if (length(sets) == 0) abort_argument("sets", "at least one set of items", sets)
  names <- rlang::names2(sets)
  names[names == ""] <- paste0("sum", which(names == ""))
  sets <- stats::setNames(lapply(sets, select_item_columns, table = table, arg = "sets"), names)
  select_columns(table, unlist(sets, use.names = FALSE), "sets")
  sets
}
