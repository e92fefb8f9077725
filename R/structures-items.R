# What the items' correlations suggest to compareStructures(): groups, testlets and misfit.

# By item, what its categories score. Those of a nominal item score the mean total of the persons
# who chose them, which is correspondence analysis.
category_scores_for <- function(responses, nominal) {
  scores <- lapply(category_counts(responses$coding), seq_len)
  for (round in seq_len(20 * any(nominal))) {
    z <- scale(scored_answers(responses$codes, scores))
    total <- rowSums(z, na.rm = TRUE)
    scores[nominal] <- lapply(which(nominal), function(j) {
      chosen <- factor(responses$codes[, j] + 1, seq_along(scores[[j]]))
      means <- tapply(total - z[, j], chosen, mean)
      replace(c(means), is.na(means), 0) + 1e-6 * seq_along(means)
    })
  }
  scores
}

scored_answers <- function(codes, scores) {
  vapply(seq_along(scores), function(j) scores[[j]][codes[, j] + 1] + 0, numeric(nrow(codes)))
}

# Pearson's `r` for each pair of items, and the `n` who answered both. A pair that too few answered
# has r = NA.
pair_correlations <- function(persons, scores) {
  sums <- pair_sums(scored_answers(persons$codes, scores), persons$weights)
  spread <- pmax(sums$n * sums$squares - sums$sums^2, 0)
  r <- (sums$n * sums$products - sums$sums * t(sums$sums)) / sqrt(spread * t(spread))
  dimnames(r) <- list(names(scores), names(scores))
  list(r = replace(r, !is.finite(r) | sums$n < 20, NA), n = sums$n)
}

# Principal-axis loadings that fit the correlations outside the `open` cells.
axes_around <- function(r, open, count) {
  open <- open | is.na(r)
  r[open] <- if (all(open)) 0 else mean(r[!open])
  for (pass in seq_len(if (nrow(r) > 100) 4 else 12)) {
    parts <- eigen(r, symmetric = TRUE)
    loadings <- parts$vectors[, seq_len(count), drop = FALSE] %*%
      diag(sqrt(pmax(parts$values[seq_len(count)], 1e-8)), count)
    r[open] <- pmin(tcrossprod(loadings)[open], 0.9)
  }
  loadings
}

# Sets of 2, 3 and more parts, named "found2" and so on. Each item joins the rotated axis on which
# it loads most, and the parts are numbered by falling `ease`.
find_item_sets <- function(r, ease, most) {
  counts <- seq_len(max(2, min(most, nrow(r) %/% 3)))[-1]
  sets <- lapply(counts, function(count) {
    axes <- axes_around(r, diag(nrow(r)) == 1, count)
    sizes <- abs(unclass(stats::varimax(axes, normalize = FALSE)$loadings))
    part <- max.col(sizes, "first")
    if (count == 2 && min(tabulate(part, 2)) < 2) part <- split_in_two(sizes[, 1] - sizes[, 2])
    if (min(tabulate(part, count)) > 1) {
      number <- rank(-tapply(ease, part, mean), ties.method = "first")
      item_set(stats::setNames(number[part], rownames(r)))
    }
  })
  Filter(length, stats::setNames(sets, paste0("found", counts)))
}

# 1 for the lower values and 2 for the higher, at the cut that leaves the least variance within
# parts of two or more.
split_in_two <- function(x) {
  below <- seq(2, length(x) - 2)
  gain <- cumsum(sort(x) - mean(x))[below]^2 / (below * (length(x) - below))
  stats::setNames(1L + (rank(x, ties.method = "first") > below[which.max(gain)]), names(x))
}

# The testlets among items that correlate beyond what one to three common axes explain. The axes are
# fitted again without the testlets' own correlations.
find_testlets <- function(r, n) {
  items <- nrow(r)
  tries <- lapply(seq_len(min(3, (items - 2) %/% 4)), function(count) {
    testlet <- NULL
    for (round in 1:3) {
      loadings <- axes_around(r, share_testlet(testlet, items), count)
      z <- (r - tcrossprod(loadings)) * sqrt(n / tcrossprod(pmax(1 - rowSums(loadings^2), 0.1)))
      testlet <- cluster_testlets(z, log(max(n)))
    }
    left <- sum(z[!share_testlet(testlet, items)]^2, na.rm = TRUE) / 2
    cost <- left + log(max(n)) * (count * items + nlevels(testlet)) + testlet_cost(testlet)
    list(testlet = testlet, cost = cost)
  })
  if (length(tries) > 0) tries[[which.min(vapply(tries, `[[`, 0, "cost"))]]$testlet
}

share_testlet <- function(testlet, items) {
  number <- as.integer(testlet %||% seq_len(items))
  diag(items) == 1 | outer(number, number, `==`) %in% TRUE
}

# Twice the logarithm of the number of ways to choose testlets of these sizes.
testlet_cost <- function(testlet) {
  sizes <- c(table(testlet))
  2 * (sum(lchoose(length(testlet) - cumsum(sizes) + sizes, sizes)) - lfactorial(length(sizes)))
}

# Each item's testlet as a factor, or NULL: the clusters of up to five items whose standardised
# residual correlations `z` are large enough to pay for them.
cluster_testlets <- function(z, price) {
  items <- nrow(z)
  z[is.na(z) | diag(items) == 1] <- 0
  tree <- stats::hclust(stats::as.dist(-z), "average")
  cluster <- stats::cutree(tree, k = items - sum(tree$height < -2.5))
  size <- tabulate(cluster)[cluster]
  excess <- stats::ave(rowSums(z^2 * outer(cluster, cluster, `==`)) / 2, cluster, FUN = sum)
  cluster[size > min(5, items / 2.5) | excess < price + size * log(items)] <- NA
  if (!all(is.na(cluster))) {
    stats::setNames(factor(match(cluster, unique(stats::na.omit(cluster)))), rownames(z))
  }
}

# The gaps between the items' correlations and those of the `codes` of many persons who were
# simulated from a model, with their `variance` by chance.
correlation_gaps <- function(course, codes) {
  model <- pair_correlations(list(codes = codes, weights = rep(1, nrow(codes))), course$scores)
  list(
    gap = course$pairs$r - model$r,
    variance = (1 - model$r^2)^2 * (course$effect / course$pairs$n + 1 / model$n)
  )
}

# The model's `testlet`s, with any more that its gaps show.
more_testlets <- function(gaps, testlet, price) {
  z <- gaps$gap / sqrt(gaps$variance)
  cluster_testlets(replace(z, share_testlet(testlet, nrow(z)), 100), price)
}

# The root mean square of the gaps, less as much as chance may add to it.
correlation_misfit <- function(gaps) {
  used <- upper.tri(gaps$gap) & !is.na(gaps$gap)
  excess <- (gaps$gap^2 - gaps$variance * (1 + 2 * sqrt(2 / sum(used))))[used]
  sqrt(max(stats::weighted.mean(excess, 1 / gaps$variance[used]), 0, na.rm = TRUE))
}
