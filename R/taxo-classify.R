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
                          standardize = TRUE, na = NULL, weightType = "auto") {
  baseRate <- check_level(if (!missing(baseRate)) baseRate, "baseRate")
  indicators <- taxo_align(taxo_read(data, items, weights, NULL, reverse, na, weightType))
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
