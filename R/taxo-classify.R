#' Assign cases to a taxon by their total score
#'
#' Base-rate classification: of `N` complete cases, the `round(baseRate * N)` with the highest total
#' over the indicators form the taxon.
#'
#' Cases with equal totals stay together. A tied block that straddles the boundary joins the
#' complement if more of it lies on that side, and otherwise the taxon. The lowest total is always
#' in the complement and the highest in the taxon. So with coarse indicators the taxon's share can
#' differ from `baseRate`.
#'
#' @inheritParams fitTaxometrics
#' @param baseRate The share of cases in the taxon, between 0 and 1.
#' @param standardize Whether to total z-scores, as [fitTaxometrics()] does, or the raw scores.
#' @return An integer vector with one value per row of `data`: 2 for the taxon, 1 for the
#'   complement, and `NA` for a row that was left out. It can be passed as `group`.
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("categorical", baseRate = 0.3, seed = 1)
#' table(assigned = classifyCases(scores, 0.3), true = scores$group)
#' @export
classifyCases <- function(data, baseRate, items = NULL, weights = NULL, reverse = NULL,
                          standardize = TRUE) {
  baseRate <- check_level(if (!missing(baseRate)) baseRate, "baseRate")
  indicators <- taxo_align(taxo_read(data, items, weights, reverse = reverse))
  scores <- if (check_flag(standardize)) taxo_z_scores(indicators) else indicators$scores
  taxon <- taxo_classify(rowSums(scores), baseRate, indicators$weights)[, 1]
  expand_rows(taxon + 1L, indicators)
}

# Cases x rates: whether each is in the taxon.
taxo_classify <- function(total, rates, weights = rep(1, length(total))) {
  sorted <- order(total)
  block <- integer(length(total))
  block[sorted] <- cumsum(c(1L, diff(total[sorted]) > 1e-10 * max(abs(total), 1e-100)))
  ends <- cumsum(weights[sorted])[!duplicated(block[sorted], fromLast = TRUE)]
  if (length(ends) < 2) {
    abort_saltus("Every case has the same total score, so none can be assigned to a taxon.")
  }
  middles <- (ends + c(0, ends[-length(ends)])) / 2
  below <- sum(weights) - round(rates * sum(weights))
  last_out <- pmin(pmax(findInterval(below, middles, left.open = TRUE), 1), length(ends) - 1)
  vapply(last_out, function(last) block > last, logical(length(total)))
}

taxo_classify_rows <- function(indicators, rate) {
  taxo_classify(rowSums(taxo_z_scores(indicators)), rate, indicators$weights)[, 1]
}

taxo_check_group_sizes <- function(taxon, weights, arg, least = taxo_limits$least_group) {
  sizes <- c(taxon = sum(weights[taxon]), complement = sum(weights[!taxon]))
  if (min(sizes) < least) {
    abort_saltus(c(
      "{.arg {arg}} puts {min(sizes)} case{?s} in the {names(which.min(sizes))} group.",
      i = "Each group needs at least {least} cases to show its spread, and 50 are advised."
    ))
  }
}

taxo_check_one_grouping <- function(group, baseRate) {
  if (!is.null(group) && !is.null(baseRate)) {
    abort_saltus(c(
      "Both {.arg group} and {.arg baseRate} are given.",
      i = "Give one: {.arg baseRate} makes its own groups from the total score."
    ))
  }
  if (!is.null(baseRate)) check_level(baseRate)
}

#' Sum items into indicators
#'
#' Taxometric curves need indicators with at least four ordered values, which right/wrong items
#' lack. Sums of three or more items have them.
#'
#' Each item scores 0 for its lowest answer, 1 for the next, and so on. Put items with similar
#' content in one sum: spreading them over several sums makes those correlate within groups, which
#' hides a taxon.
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
sumIndicators <- function(data, sets, items = NULL, maxMissing = 0) {
  maxMissing <- check_number(maxMissing, 0, 1)
  table <- as_table(data)
  sets <- taxo_read_sets(table, if (!missing(sets)) sets, items)
  responses <- as_responses(table, unlist(sets, use.names = FALSE), min_items = 1)
  new_table(lapply(sets, function(set) {
    codes <- responses$codes[, colnames(responses$codes) %in% set, drop = FALSE]
    missing <- rowSums(is.na(codes))
    sums <- rowSums(codes, na.rm = TRUE) * ncol(codes) / (ncol(codes) - missing)
    sums[missing > maxMissing * ncol(codes) + 1e-8 | missing == ncol(codes)] <- NA
    expand_rows(sums, responses)
  }))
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
  sets <- stats::setNames(lapply(sets, select_columns, table = table, arg = "sets"), names)
  select_columns(table, unlist(sets, use.names = FALSE), "sets")
  sets
}
