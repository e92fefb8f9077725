# Estimation. A solution has the `model`, its coordinates `x` with their `keys`, and an `order`:
#   classes  classes x groups x waves: which of the core's classes each shown class is
#   tops     the same for the classes of clusters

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
mixture_estimate <- function(problem, model, responses, run, starts, most_starts = 5 * starts,
                             also = list()) {
  if (model$classes == 1) starts <- most_starts <- min(starts, 1L)
  drawn <- with_seed(run$seed, mixture_starts(problem, model, responses, most_starts))
  found <- call_core(
    mixture_search_cpp(problem, drawn, also, search_plan(starts, most_starts), run)
  )
  collapsed <- mixture_collapsed_items(problem, found$collapses)
  if (is.null(found$x)) mixture_abort_collapse(model, collapsed)
  starts <- search_summary(found$peaks)
  logs <- mixture_describe(problem, found$x, run)$logs
  list(
    model = model, x = found$x, keys = problem$x$key, npar = problem$size, starts = starts,
    logLik = sum(problem$weights * logs) + mixture_constant(model, responses),
    climbed = found$converged, collapsed = collapsed,
    converged = found$converged && best_recurred(starts, model$classes == 1 || starts$tried == 1)
  )
}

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

# The solution's coordinates, as a start for a problem that has more.
mixture_embed <- function(solution, problem) {
  if (identical(solution$keys, problem$x$key)) {
    return(solution$x)
  }
  at <- match(problem$x$key, solution$keys)
  ifelse(is.na(at), problem$x$start, solution$x[at])
}

# The whole search, with its `problem`. Items that differ also start from the fit where none do. A
# random intercept starts from the fit without one, and its nodes are doubled until they suffice.
mixture_search <- function(model, responses, persons, run, starts, most_starts = 5 * starts) {
  simpler <- model
  simpler$items[c("by_group", "by_wave")] <- FALSE
  if (!is.null(model$nodes)) simpler <- replace(model, "nodes", list(NULL))
  problem <- mixture_problem(model, responses, persons)
  mixture_check_parameters(problem$size, model)
  also <- if (!identical(simpler, model) && model$classes > 1) {
    list(
      mixture_embed(mixture_search(simpler, responses, persons, run, starts, most_starts), problem)
    )
  }
  batch <- if (is.null(model$nodes)) starts else ceiling(starts / 5)
  solution <- mixture_estimate(
    problem, model, responses, run, batch, most_starts * batch / starts, as.list(also)
  )
  while (length(model$nodes) %in% 1:100) {
    model$nodes <- seq(-5.6, 5.6, length.out = 2 * length(model$nodes) - 1)
    finer <- mixture_problem(model, responses, persons)
    gain <- mixture_describe(finer, solution$x, run)$logs -
      mixture_describe(problem, solution$x, run)$logs
    if (abs(sum(problem$weights * gain)) < 0.005) break
    problem <- finer
    better <- mixture_estimate(problem, model, responses, run, 0, 0, list(solution$x))
    solution[c("model", "x", "logLik")] <- better[c("model", "x", "logLik")]
  }
  c(solution, list(problem = problem))
}

# Classes are matched across the groups and waves whose items all differ, and then put in order of
# size. With a `target`, which is an earlier result of mixture_profiles(), they are matched to that.
mixture_order <- function(problem, model, x, target = NULL) {
  values <- call_core(mixture_laws_cpp(problem, cbind(x)))
  order <- list(
    classes = array(seq_len(model$classes), c(model$classes, model$groups, model$waves)),
    tops = seq_len(model$tops)
  )
  flows <- mixture_flows(problem, model, values)
  if (model$tops > 1) order$tops <- order(-flows$tops)
  if (any(model$forbidden) || any(model$items$type == "given")) {
    return(order)
  }
  profiles <- mixture_profiles(problem, model, values)
  slice <- function(profiles, g, t) matrix(profiles[, , g, t], ncol = model$classes)
  loose <- c(
    all(model$items$by_group) && model$sizes_by_group, all(model$items$by_wave) && !model$stationary
  )
  for (g in seq_len(model$groups)) {
    for (t in seq_len(model$waves)) {
      own <- slice(profiles, if (loose[1]) g else 1, if (loose[2]) t else 1)
      order$classes[, g, t] <- nearest_classes(slice(target %||% profiles, 1, 1), own)
    }
  }
  if (is.null(target)) {
    sizes <- mixture_shown(array(flows$sizes, c(1, dim(flows$sizes))), order$classes)
    totals <- rowsum(problem$membership$cells$weight, problem$membership$cells$group)
    persons <- rowSums(matrix(sizes, model$classes) * rep(totals, each = model$classes))
    order$classes[] <- order$classes[order(-persons), , ]
  }
  order
}

# An array of something x the core's classes x groups x waves x anything, with the shown classes.
mixture_shown <- function(x, order) {
  for (g in seq_len(dim(x)[3])) {
    for (t in seq_len(dim(x)[4])) x[, , g, t, ] <- x[, order[, g, t], g, t, ]
  }
  x
}

# By person: the `classes`' posterior, as a list by wave, and that of their cluster's class, `tops`.
mixture_posteriors <- function(problem, solution, x = solution$x) {
  model <- solution$model
  found <- mixture_describe(problem, x)
  classes <- lapply(seq_len(model$waves), function(t) {
    own <- found$classes[, (t - 1) * model$classes + solution$order$classes[, 1, t], drop = FALSE]
    for (g in seq_len(model$groups)[-1]) {
      columns <- (t - 1) * model$classes + solution$order$classes[, g, t]
      own[problem$group == g, ] <- found$classes[problem$group == g, columns]
    }
    own[problem$member, , drop = FALSE]
  })
  list(
    classes = classes,
    tops = if (model$tops > 1) found$tops[problem$unit[problem$member], solution$order$tops]
  )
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
mixture_obstacle <- function(solution, responses, persons) {
  model <- solution$model
  if (model$tops > 1) {
    clusters <- length(unique(persons$cluster))
    if (clusters == length(persons$cluster) && all(responses$weights == 1)) {
      return("every cluster has one person")
    }
    model$tops <- 1L
    persons$u <- persons$u[, 0, drop = FALSE]
  }
  with_seed(1, {
    rows <- sample.int(length(responses$weights), 10 * solution$npar + 500, TRUE)
    if (model$groups > 1) rows <- c(rows, rep(which(!duplicated(persons$group)), solution$npar))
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
  rank <- column_span(mixture_describe(problem, x, scores = TRUE)$scores, tolerance = 1e-10)$rank
  if (rank < problem$size) {
    sprintf("it has %d parameters, but the answers determine only %d", problem$size, rank)
  }
}
