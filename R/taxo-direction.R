# Which way the indicators point. Every procedure assumes that the taxon scores high on all.

# `reversed` marks the indicators that clearly run against most others. With a group, it is the
# taxon that says which end is high. `settled` is FALSE when the two sides are equally many and
# there is no group.
taxo_direction <- function(indicators) {
  z <- taxo_z_scores(indicators)
  weights <- indicators$weights
  sides <- item_sides(taxo_correlations(z, weights), sum(weights))
  signs <- sides$side
  clear <- sides$clear & !isTRUE(indicators$keyed)
  vote <- sum(signs[clear])
  if (!is.null(indicators$taxon)) {
    r <- stats::cov.wt(cbind(z %*% signs, indicators$taxon), weights, cor = TRUE)$cor[1, 2]
    if (isTRUE(abs(r) > 3 / sqrt(sum(weights)))) vote <- r
  }
  side <- if (vote != 0) sign(vote) else signs[which.max(clear)]
  list(reversed = clear & signs != side, settled = vote != 0 || !any(clear))
}

# Turns reversed indicators round, with a warning that names them.
taxo_align <- function(indicators) {
  direction <- taxo_direction(indicators)
  names <- colnames(indicators$scores)[direction$reversed]
  if (!direction$settled) {
    abort_saltus(c(
      "{.val {names}} run{?s/} opposite to {.val {setdiff(colnames(indicators$scores), names)}},
       so it is unclear which end is high.",
      i = "Name the indicators on which the taxon would score low in {.code reverse =}."
    ))
  }
  if (length(names) > 0) {
    warn_saltus(c(
      "{.val {names}} {?is/are} keyed in reverse, so {?its/their} scores were turned round.",
      i = "The taxon should score high on every indicator. Name such indicators in
           {.code reverse =} to say so yourself."
    ), "reversed")
  }
  taxo_reverse(indicators, direction$reversed)
}
