# The general kernel's starts, search, scores and test of identification.

# Coordinates x starts. Means and rates start at those of random persons. Groups and waves start
# alike, except in every third start.
mixture_starts <- function(problem, model, responses, count) {
  x <- problem$x
  key <- match(x$key, unique(x$key))
  noise <- matrix(stats::rnorm(problem$size * count), problem$size)
  alike <- seq_len(count) %% 3 > 0
  noise[, alike] <- noise[match(key, key), alike]
  starts <- x$start + x$spread * noise
  centred <- which(!is.na(x$column))
  if (length(centred) * count > 0) {
    rows <- spread_rows(nrow(responses$codes), 1e5)
    sample <- responses$codes[rows, seq_len(nrow(model$items)), drop = FALSE]
    sample <- sample[do.call(order, asplit(sample, 2)), , drop = FALSE]
    persons <- matrix(sample.int(nrow(sample), model$classes * count, TRUE), model$classes)
    item <- model$items[x$column[centred], ]
    y <- matrix(sample[cbind(c(persons[x$person[centred], ]), x$column[centred])], length(centred))
    counts <- item$type == "count"
    rates <- log((y[counts, ] + 0.5) / (item$centre[counts] + 0.5))
    y <- (y - item$centre) / item$scale
    y[counts, ] <- rates
    starts[centred, ] <- ifelse(is.na(y), 0, y) + 0.1 * noise[centred, ]
  }
  starts
}

# `also` holds coordinates to start from as well.
mixture_estimate <- function(problem, run, plan, also = list()) {
  model <- problem$model
  drawn <- with_seed(run$seed, mixture_starts(problem, model, problem$responses, plan$most_starts))
  fixed <- model$constraints$fixed
  holds <- function(kind) any(startsWith(rlang::names2(fixed), kind) & fixed != 0)
  # Wide variances leave room for any covariance that is fixed.
  covariances <- startsWith(problem$x$key, "cov")
  if (holds("cov[")) drawn[covariances, ] <- 3 * drawn[covariances, ]
  found <- call_core(mixture_search_cpp(problem, drawn, also, plan, run))
  collapsed <- mixture_collapsed_items(problem, found$collapses)
  if (is.null(found$x)) mixture_abort_collapse(model, collapsed)
  loadings <- startsWith(problem$x$key, "loading") & !holds("loading[")
  if (sum(found$x[loadings]) < 0) found$x[loadings] <- -found$x[loadings]
  logs <- mixture_describe(problem, found$x, run)$logs
  list(
    x = found$x, npar = found$size, starts = search_summary(found$peaks),
    logLik = sum(problem$weights * logs) + mixture_constant(model, problem$responses),
    climbed = found$converged, collapsed = collapsed
  )
}

# The prior of the variances stays as it is.
mixture_weaken <- function(problem, bayes) {
  widths <- diff(c(problem$firsts, length(problem$prior)))
  weakened <- rep(problem$types != mixture_law_types[["continuous"]], widths)
  problem$prior[weakened] <- problem$prior[weakened] * bayes / max(problem$model$bayes, 1e-6)
  problem
}

# The laws' values, with a column for each column of `x`.
mixture_laws <- function(problem, x) call_core(mixture_laws_cpp(problem, cbind(x)))

mixture_describe <- function(problem, x, run = algebra_run(), scores = FALSE) {
  call_core(mixture_describe_cpp(problem, x, scores, run))
}

# What the core leaves out of the log-likelihood: the units of the continuous items, and log y!.
mixture_constant <- function(model, responses) {
  item <- rep_len(seq_len(nrow(model$items)), ncol(responses$codes))
  sum(vapply(which(model$items$type[item] %in% c("continuous", "count")), function(j) {
    y <- responses$codes[, j]
    own <- if (model$items$type[item[j]] == "count") {
      lgamma(y + 1)
    } else {
      log(model$items$scale[item[j]]) + 0 * y
    }
    -sum(responses$weights * own, na.rm = TRUE)
  }, 0))
}

# An array of something x the core's classes x groups x waves x anything, with the shown classes.
mixture_shown <- function(x, order) {
  for (g in seq_len(dim(x)[3])) {
    for (t in seq_len(dim(x)[4])) x[, , g, t, ] <- x[, order[, g, t], g, t, ]
  }
  x
}

# Persons x coordinates. The persons of a cluster share its score equally.
mixture_scores <- function(problem, x) {
  check_room(length(problem$member), problem$size / 2)
  scores <- mixture_describe(problem, x, scores = TRUE)$scores /
    as.vector(rowsum(problem$copies, problem$unit))
  scores[problem$unit[problem$member], , drop = FALSE]
}

# NULL, or why the answers cannot determine the parameters. A prior hides that from the information,
# so the persons' scores are taken at a random point, away from any boundary.
mixture_obstacle <- function(problem) {
  model <- problem$model
  responses <- problem$responses
  persons <- problem$persons
  if (model$tops > 1) {
    clusters <- length(unique(persons$cluster))
    if (clusters == length(persons$cluster) && all(responses$weights == 1)) {
      return("every cluster has one person")
    }
    model$tops <- 1L
    model$scales$u <- NULL
    persons$u <- persons$u[, 0, drop = FALSE]
  }
  with_seed(1, {
    rows <- sample.int(length(responses$weights), 10 * problem$size + 500, TRUE)
    if (model$groups > 1) rows <- c(rows, rep(which(!duplicated(persons$group)), problem$size))
    codes <- responses$codes[rows, , drop = FALSE]
    for (j in seq_len(ncol(codes))) {
      seen <- unique(responses$codes[!is.na(responses$codes[, j]), j])
      drawn <- seen[sample.int(max(length(seen), 1), length(rows), TRUE)]
      codes[, j] <- replace(drawn, is.na(codes[, j]), NA)
    }
    problem <- mixture_problem(
      model, list(codes = codes, weights = rep(1, length(rows))), mixture_subset(persons, rows)
    )
    x <- problem$x$start + stats::runif(problem$size, -1, 1) *
      ifelse(startsWith(problem$x$key, "cov"), 0.2 / nrow(model$items), 1)
  })
  problem <- mixture_constrain(c(problem, list(model = model)))
  x <- mixture_approach(problem, x)
  scores <- mixture_describe(problem, x, scores = TRUE)$scores
  scores <- along_tangent(scores, mixture_tangent(problem, x))
  # Constraints are differentiated numerically, which leaves more noise.
  rank <- column_span(scores, tolerance = if (ncol(scores) < length(x)) 1e-7 else 1e-10)$rank
  if (rank < ncol(scores)) {
    sprintf("it has %d parameters, but the answers determine only %d", ncol(scores), rank)
  }
}
