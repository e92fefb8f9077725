# Which way items point, for the methods that need them all to point one way.

# Weighted correlations from the rows complete on each pair; NA where either is constant there. The
# attribute "n" has each pair's number of persons.
pairwise_correlations <- function(y, weights) {
  sums <- pair_sums(y, weights)
  n <- sums$n
  means <- sums$sums / n
  squares <- sums$squares / n
  variances <- squares - means^2
  variances[!(variances > 1e-12 * squares + 1e-20)] <- NA
  r <- (sums$products / n - means * t(means)) / sqrt(variances * t(variances))
  diag(r) <- 1
  structure(r, n = n)
}

# Gives each item the `side`, 1 or -1, that makes its correlations with the rest positive. It is
# `clear` if those correlations, from `n` persons each, are three standard errors from zero.
item_sides <- function(correlations, n) {
  correlations[is.na(correlations)] <- 0
  diag(correlations) <- 0
  settle <- function(side) {
    repeat {
      support <- side * drop(correlations %*% side)
      if (min(support) >= 0) break
      side[which.min(support)] <- -side[which.min(support)]
    }
    structure(side, support = sum(support))
  }
  # The first axis says nothing of items that booklets barely link, so they start on one side.
  as_given <- settle(rep(1, ncol(correlations)))
  by_axis <- settle(ifelse(leading_axes(correlations)$vectors[, 1] < 0, -1, 1))
  side <- c(if (attr(by_axis, "support") > attr(as_given, "support") + 1e-9) by_axis else as_given)
  aligned <- correlations * (side %o% side)
  evidence <- aligned * sqrt(n)
  used <- aligned != 0
  spread <- sqrt(rowSums(used) + pmax(rowSums((used %*% aligned) * used), 0))
  list(side = side, clear = rowSums(evidence) > 3 * spread, aligned = replace(aligned, !used, NA))
}

# Refuses items that are keyed backwards, in a model whose slopes cannot be negative. Items are
# judged within their `sets`, since different sets may well oppose each other, and those that are
# `free` may point either way. A backward item opposes the others about as strongly as they agree
# among themselves. Weaker opposition points to a second trait, and gets a warning.
check_keying <- function(responses, sets, remedy = NULL, free = FALSE) {
  if (isTRUE(responses$keyed)) {
    return(invisible())
  }
  rows <- spread_rows(nrow(responses$codes), 2e6 %/% ncol(responses$codes))
  if (length(rows) < nrow(responses$codes)) responses <- subset_responses(responses, rows)
  r <- pairwise_correlations(responses$codes, responses$weights)
  found <- lapply(split(seq_along(sets), sets, drop = TRUE), find_backward, r)
  strong <- vapply(found, function(set) isTRUE(set$strength > 0.65), TRUE)
  named <- function(sets) {
    colnames(responses$codes)[seq_len(ncol(r)) %in% unlist(lapply(sets, `[[`, "items")) & !free]
  }
  advice <- c(
    i = "If {cli::qty(items)}{?it is/they are} keyed backwards, give
         {.code reverse = c({quote_all(items)})}.",
    i = "If all are keyed as they should be, say so with {.code reverse = NA}. {remedy}"
  )
  items <- named(if (any(strong)) found[strong] else found)
  # An item that was scored from a key cannot be reversed.
  if (any(items %in% names(which(responses[["key"]]$right >= 0)))) {
    doubtful <- responses$key$doubtful
    advice[1] <- paste(
      "Check {.arg key}.", if (length(doubtful) > 0) "Abler persons chose: {doubtful}."
    )
  }
  if (length(items) > 0) {
    report <- if (any(strong)) abort_saltus else warn_saltus
    report(c("{.val {items}} run{?s/} opposite to the other items.", advice), "reversed")
  }
}

# The `items` among `members` that oppose most others, and the `strength` with which they do.
find_backward <- function(members, r) {
  if (length(members) < 2) {
    return(NULL)
  }
  sides <- item_sides(r[members, members], attr(r, "n")[members, members])
  vote <- sum(sides$side[sides$clear])
  if (vote == 0) vote <- sum(sides$side * r[members, -members], 1e-9 * sides$side[1], na.rm = TRUE)
  back <- sides$clear & sides$side != sign(vote)
  rest <- sides$clear & !back
  evidence <- (sides$aligned * sqrt(attr(r, "n")[members, members]))[, rest, drop = FALSE]
  back <- back & rowSums(evidence, na.rm = TRUE) > 2 * sqrt(rowSums(!is.na(evidence)))
  if (!any(back) || !any(rest)) {
    return(NULL)
  }
  among <- function(a, b) mean(sides$aligned[a, b], na.rm = TRUE)
  between <- among(back, rest)
  # One item has no agreement of its own, and may just be weaker than the rest.
  within <- c(among(rest, rest), among(back, back))
  within[is.na(within)] <- c(between, within[1] / 2)[is.na(within)]
  strength <- between / sqrt(max(prod(within, na.rm = TRUE), 1e-12))
  list(items = members[back], strength = if (sum(back | rest) == 2) between / 0.3 else strength)
}

# Refuses items that fall into sets which no person links. `together` marks the pairs that somebody
# answered, and is NULL if all were.
check_linked <- function(together, items) {
  linked <- seq_along(items) == 1
  while (!is.null(together) && !all(linked)) {
    reached <- linked | colSums(together[linked, , drop = FALSE]) > 0
    if (all(reached == linked)) {
      abort_saltus(c(
        "Nobody answered both one of {format_names(items[linked], 4)} and one of
         {format_names(items[!linked], 4)}, so nothing shows which factors they share.",
        i = "Analyse each set of items on its own."
      ), "identification")
    }
    linked <- reached
  }
}
