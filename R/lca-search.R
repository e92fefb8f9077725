# Estimating a class model, by any kernel. A solution has the `model`, what the kernel's maximise()
# gives, and the `order` in which its classes are shown:
#   classes  classes x groups x waves: which of the kernel's classes each shown class is
#   tops     the same for the level-2 classes

# `also` holds values of `x` to start from as well, and `start` comes from read_start().
lca_maximise <- function(problem, run, starts, most_starts = 5 * starts, also = list(),
                         start = NULL, se = FALSE) {
  model <- problem$model
  if (model$classes == 1) starts <- most_starts <- min(starts, 1L)
  found <- problem$kernel$maximise(problem, run, search_plan(starts, most_starts), also, start, se)
  converged <- found$climbed && best_recurred(found$starts, model$classes == 1)
  c(found, list(model = model, converged = converged))
}

# The whole search, with its `problem`. Items that differ also start from the fit where none do. A
# random intercept starts from the fit without one, and its nodes are doubled until they suffice.
lca_search <- function(model, responses, persons, run, starts, most_starts = 5 * starts,
                       start = NULL, se = FALSE) {
  problem <- lca_prepare(model, responses, persons)
  simpler <- model
  if (any(model$items$by_group, model$items$by_wave)) {
    simpler$items[c("by_group", "by_wave")] <- FALSE
  }
  if (!is.null(model$nodes)) simpler <- replace(model, "nodes", list(NULL))
  base <- if (!identical(simpler, model) && model$classes > 1) {
    lca_search(simpler, responses, persons, run, starts, most_starts)
  }
  also <- if (!is.null(base)) list(lca_embed(base, problem))
  batch <- if (is.null(model$nodes)) starts else ceiling(starts / 5)
  if (!is.null(base) && shares_only_slopes(model)) batch <- 0
  most_starts <- round(most_starts / max(starts, 1) * batch)
  solution <- lca_maximise(problem, run, batch, most_starts, as.list(also), start, se)
  if (batch < min(starts, 1)) {
    solution[c("starts", "converged")] <- list(base$starts, base$converged && solution$climbed)
  }
  while (length(model$nodes) %in% 1:100) {
    model$nodes <- seq(-5.6, 5.6, length.out = 2 * length(model$nodes) - 1)
    finer <- lca_prepare(model, responses, persons)
    gain <- mixture_describe(finer, solution$x, run)$logs -
      mixture_describe(problem, solution$x, run)$logs
    if (abs(sum(problem$weights * gain)) < 0.005) break
    problem <- finer
    better <- lca_maximise(problem, run, 0, 0, list(solution$x))
    solution[c("model", "x", "logLik")] <- better[c("model", "x", "logLik")]
  }
  c(solution, list(problem = problem))
}

# Random starts would pair such groups' classes by their slopes, whatever their answers. So these
# models start only from the fit whose items are shared.
shares_only_slopes <- function(model) {
  all(model$items$by_group) && model$sizes_by_group && !is.null(model$scales$w)
}

# The solution's parameters, as a start for a problem that has more.
lca_embed <- function(solution, problem) {
  keys <- mixture_problem(solution$model, problem$responses, problem$persons)$x$key
  if (identical(keys, problem$x$key)) {
    return(solution$x)
  }
  at <- match(problem$x$key, keys)
  ifelse(is.na(at), problem$x$start, solution$x[at])
}

lca_own_order <- function(model) {
  list(
    classes = array(seq_len(model$classes), c(model$classes, model$groups, model$waves)),
    tops = seq_len(model$tops)
  )
}

# Classes are matched across the groups and waves whose items all differ, and then put in order of
# size. With a `target`, which comes from lca_target(), they are matched to that. Constraints name
# the classes, so an order that breaks them gives way to the one that they were stated in.
lca_order <- function(problem, solution, target = NULL) {
  model <- solution$model
  order <- stated <- target$order %||% lca_own_order(model)
  if (model$tops > 1) {
    order$tops <- order(-mixture_flows(problem, model, mixture_laws(problem, solution$x))$tops)
  }
  if (any(model$forbidden) || any(model$items$type == "given")) {
    return(lca_allowed_order(problem, solution, order, stated))
  }
  loose <- c(
    all(model$items$by_group) && model$sizes_by_group && is.null(model$scales$w),
    all(model$items$by_wave) && !model$stationary
  )
  if (any(loose) || !is.null(target)) {
    profiles <- problem$kernel$profiles(problem, solution$x)
    slice <- function(g, t) matrix(profiles[, , g, t], ncol = model$classes)
    for (g in seq_len(model$groups)) {
      for (t in seq_len(model$waves)) {
        own <- slice(if (loose[1]) g else 1, if (loose[2]) t else 1)
        order$classes[, g, t] <- nearest_classes(target$profiles %||% slice(1, 1), own)
      }
    }
  }
  if (is.null(target)) {
    sizes <- problem$kernel$sizes(problem, solution$x)
    sizes <- mixture_shown(array(sizes, c(1, dim(sizes), 1)), order$classes)
    persons <- matrix(sizes, model$classes) %*% rep(lca_group_shares(problem), model$waves)
    order$classes[] <- order$classes[order(-persons), , ]
  }
  lca_allowed_order(problem, solution, order, stated)
}

lca_allowed_order <- function(problem, solution, order, stated) {
  constraints <- solution$model$constraints
  if (is.null(constraints) || identical(order, stated)) {
    return(order)
  }
  values <- lca_terms(problem, replace(solution, "order", list(order)))$values
  if (meets_constraints(values, constraints)) order else stated
}

# What the classes of a refit are matched to.
lca_target <- function(fit, problem = lca_problem_of(fit)) {
  profiles <- problem$kernel$profiles(problem, fit$x)[, fit$order$classes[, 1, 1], 1, 1]
  list(profiles = matrix(profiles, ncol = fit$classes), order = fit$order)
}

# The shares of the persons in the groups whose class sizes differ.
lca_group_shares <- function(problem) {
  if (!problem$model$sizes_by_group) {
    return(1)
  }
  weights <- cbind(problem$responses$weights)
  proportions(drop(sum_within(weights, problem$persons$group, problem$model$groups)))
}

# By person: the `classes`' posterior, as a list by wave, and that of their cluster's class, `tops`.
# `distinct` has the same for the distinct persons, whose `weights` are given.
lca_posteriors <- function(problem, solution, x = solution$x) {
  model <- solution$model
  found <- problem$kernel$posterior(problem, x)
  distinct <- lapply(seq_len(model$waves), function(t) {
    columns <- (t - 1) * model$classes + matrix(solution$order$classes[, , t], model$classes)
    own <- found$classes
    if (model$waves > 1 || is.unsorted(columns[, 1])) own <- own[, columns[, 1], drop = FALSE]
    for (g in which(colSums(columns != columns[, 1]) > 0)) {
      own[found$group == g, ] <- found$classes[found$group == g, columns[, g]]
    }
    own
  })
  list(
    classes = lapply(distinct, function(own) own[found$member, , drop = FALSE]),
    tops = if (model$tops > 1) found$tops[, solution$order$tops],
    distinct = distinct, weights = found$weights
  )
}
