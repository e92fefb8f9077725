# Whether the answers can determine the parameters. A prior hides a flat likelihood from the
# information matrix, so the model itself is examined. Each check gives NULL or the reason why not.

lca_identification <- function(problem) {
  size <- lca_parameter_count(problem)
  free <- prod(problem$categories) - 1
  if (length(problem$rows) == 0 && size > free && is.null(problem$constraints)) {
    return(sprintf("it has %d parameters, but the answers determine at most %d", size, free))
  }
  if (problem$classes == 1 || size > 1500 || lca_has_enough_items(problem, size)) {
    return(NULL)
  }
  found <- with_seed(1L, lca_generic_rank(problem, size))
  if (found[2] < found[1]) {
    sprintf("it has %d parameters, but the answers determine only %d", found[1], found[2])
  }
}

# The rank costs size^3, so in a large model the fullest row has to speak for all items, and for any
# constraints.
lca_has_enough_items <- function(problem, size) {
  codes <- problem$codes
  answered <- if (anyNA(codes)) !is.na(codes[which.min(rowSums(is.na(codes))), ]) else TRUE
  plain <- all(answered) && is.null(problem$constraints)
  (plain || size > 400) && lca_meets_kruskal(problem$categories[answered], problem$classes)
}

# Kruskal's sufficient condition: the items split into three sets whose numbers of possible
# patterns, each capped at K, add up to at least 2K + 2.
lca_meets_kruskal <- function(categories, classes) {
  patterns <- c(1, 1, 1)
  for (m in categories) {
    smallest <- which.min(patterns)
    patterns[smallest] <- min(patterns[smallest] * m, classes)
  }
  sum(patterns) >= 2 * classes + 2
}

# The number of free parameters, and the rank of the patterns' scores at random values of them,
# which is the same almost everywhere. The patterns are random too, with the covariates and the
# missing answers of real persons.
lca_generic_rank <- function(problem, size) {
  n <- 4 * size + 300
  gaps <- is.na(problem$codes)
  kinds <- which(!duplicated(lca_row_ids(gaps)))
  # However rare, each item keeps the person who answered most besides it.
  fullest <- order(rowSums(gaps[kinds, , drop = FALSE]))
  witnesses <- kinds[fullest][apply(gaps[kinds[fullest], , drop = FALSE], 2, which.min)]
  persons <- c(rep_len(witnesses, n), kinds[sample.int(length(kinds), n, replace = TRUE)])
  codes <- vapply(problem$categories, sample.int, integer(2 * n), size = 2 * n, replace = TRUE) - 1L
  problem[c("codes", "weights")] <- list(replace(codes, gaps[persons, ], NA), rep(1, 2 * n))
  if (length(problem$rows) > 0) {
    spanning <- qr(t(problem$design), LAPACK = TRUE)$pivot[seq_len(ncol(problem$design))]
    rows <- c(rep(spanning, 20), sample.int(nrow(problem$design), 100, replace = TRUE))
    problem$rows <- sample(rows, 2 * n, replace = TRUE)
  }
  spread <- c(
    rep(0.5, (problem$classes - 1) * ncol(problem$design)),
    rep(ifelse(problem$ordinal, 3 / problem$categories, 1.5), lca_item_sizes(problem))
  )
  rank <- 0
  for (attempt in 1:3) {
    scores <- call_core(lca_scores_cpp(problem, stats::rnorm(size) * spread))
    # Constraints are differentiated numerically, which leaves more noise.
    rank <- max(
      rank, column_span(scores, tolerance = if (ncol(scores) < size) 1e-7 else 1e-10)$rank
    )
    if (rank == ncol(scores)) break
  }
  c(ncol(scores), rank)
}

# Away from the boundary, an estimate lacks a standard error only where the likelihood is flat.
lca_is_flat <- function(fit) {
  inside <- fit$terms$kind %in% c("pi", "p") & abs(fit$coefficients - 0.5) < 0.499 &
    !fit$terms$term %in% names(fit$model$constraints$fixed)
  !is.null(fit$vcov) && anyNA(diag(fit$vcov)[inside])
}
