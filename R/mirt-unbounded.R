# Which terms of an IRT fit run off (see unbounded.R). A fit also lists as `penalised` the terms of
# Heywood cases, which may have a finite maximum beyond the slope limit. They get no standard error
# either.

mirt_name_unbounded <- function(fit, unbounded, penalised) {
  free <- setdiff(names(fit$coefficients), names(fit$model$constraints$fixed))
  fit$unbounded <- listed_terms(free, unbounded)
  fit$penalised <- listed_terms(free, penalised)
  fit
}

# Under the standard kernel an item runs off by becoming a step, with its slopes and intercepts
# growing in proportion. Sampled fits can stop short of the slope limit on the way, and so can a 3PL
# item that only guessing explains.
mirt_mark_unbounded <- function(fit) {
  model <- fit$model
  lengths <- sqrt(rowSums(mirt_plain_slopes(fit$estimate)^2))
  steep <- lengths > model$slope_limit
  first <- fit$estimate$intercepts[!duplicated(model$owner)]
  suspect <- steep | (ncol(model$pattern) > 2 & lengths > 0.8 * model$slope_limit) |
    (model$types == "3pl" & first < -2 - 2 * lengths)
  # Items that share a slope move together.
  sets <- unique(lapply(which(suspect), function(j) {
    shared <- model$pattern & model$index %in% model$index[j, model$pattern[j, ]]
    unname(which(rowSums(shared) > 0))
  }))
  falls <- mirt_doubling_falls(fit, sets)
  allowed <- allowed_fall(vapply(sets, function(items) any(steep[items]), TRUE))
  mirt_name_unbounded(
    fit, mirt_item_terms(fit, unlist(sets[falls < allowed])), mirt_item_terms(fit, which(steep))
  )
}

# By how much the log-likelihood falls when the slopes and intercepts of each set of items are
# doubled. Sampled likelihoods share their random numbers, so a difference needs few points.
mirt_doubling_falls <- function(fit, sets) {
  if (length(sets) == 0) {
    return(numeric())
  }
  model <- fit$model
  patterns <- mirt_patterns(fit$responses$codes, fit$responses$weights)
  run <- new_run(fit$seed, getOption("saltus.threads", 2), "Checking steep items")
  log_likelihood <- function(items) {
    estimate <- fit$estimate
    estimate$slopes[items, ] <- 2 * estimate$slopes[items, ]
    estimate$intercepts <- estimate$intercepts *
      (1 + (model$owner %in% items & !mirt_is_guess(model)))
    found <- call_core(mirt_likelihood_cpp(patterns, model, estimate, 1e6, run))
    sum(patterns$weights * found$by_pattern)
  }
  log_likelihood(integer()) - vapply(sets, log_likelihood, 0)
}

# The slopes and intercepts of these `items`, with the products of their tied pairs.
mirt_item_terms <- function(fit, items) {
  pattern <- fit$model$pattern
  paired <- matrix(row(pattern)[c(mirt_pair_cells(fit$model))] %in% items, 2)
  kinds <- mirt_term_kinds(fit)
  own <- logical(length(kinds))
  own[kinds == "a"] <- row(pattern)[pattern] %in% items
  own[kinds == "d"] <- fit$model$owner[!mirt_is_guess(fit$model)] %in% items
  own[kinds == "product"] <- colSums(paired) > 0
  names(fit$coefficients)[own]
}

composite_mark_unbounded <- function(fit) {
  model <- fit$model
  values <- fit$estimate$values
  cells <- mirt_cells(fit)
  steep <- composite_steep_items(model, cells)
  moves <- composite_steep_moves(model, steep)
  runaway <- moves[composite_doubling_falls(fit, moves) < allowed_fall(TRUE)]
  # The unit of a trait is the reference's SD. If that vanishes, all else grows without limit.
  distant <- model$slots$kind %in% c("mu", "sd", "sd_testlet") & abs(values) > 3 &
    model$map$index > 0 & !model$shape$points
  certain <- composite_certain_items(fit, cells)
  coordinates <- c(
    unlist(runaway), model$map$index[distant & abs(values) > 30],
    composite_saturated_traits(model, certain), composite_unitless_traits(fit, distant),
    if (any(certain, distant, composite_separated(fit))) composite_vague_coordinates(fit, distant)
  )
  terms <- function(coordinates) model$map$term[model$map$index %in% setdiff(coordinates, 0)]
  mirt_name_unbounded(fit, terms(coordinates), terms(unlist(moves[names(moves) == "item"])))
}

# The means and SDs of the traits on which a `distant` one can be ten times as large, and a
# likelihood-ratio test does not reject it. The refit starts with the reference's spread shrunk.
composite_unitless_traits <- function(fit, distant) {
  model <- fit$model
  slots <- model$slots
  values <- fit$estimate$values
  own <- slots$kind %in% c("mu", "sd")
  if (any(mirt_is_linked(model, "sd"))) {
    return(NULL)
  }
  unlist(lapply(unique(slots$trait[own & rowSums(distant) > 0]), function(k) {
    rows <- own & slots$trait %in% k
    at <- which.max(abs(values) * (distant & rows))
    constraints <- model$constraints
    far <- c(constraints$fixed, stats::setNames(10 * values[at], model$map$term[at]))
    start <- composite_rescale(values, model, 0, ifelse(seq_len(model$shape$traits) == k, 0.1, 1))
    held <- list(
      model = composite_constrain(model, far, constraints$tied), estimate = list(values = start)
    )
    run <- new_run(fit$seed, getOption("saltus.threads", 2), "Checking distant estimates")
    found <- composite_polish(held, composite_patterns(fit$responses, fit$covariates, model), run)
    if (fit$logLik - found$logLik < allowed_fall(TRUE)) model$map$index[rows & distant]
  }))
}

# Items x cells: whether a row of the item's slopes passes the limit, on the cell's own scale.
composite_steep_items <- function(model, cells) {
  item <- mirt_row_items(model)
  lengths <- vapply(cells, function(cell) {
    sqrt(rowSums((cell$slopes %*% cell$root)^2) + rowSums(cell$testlets^2))
  }, numeric(length(item)))
  options <- model$kinds[item] == 4 | (model$kinds[item] == 5 & duplicated(item))
  rowsum((cbind(lengths) > model$slope_limit * ifelse(options, 3, 1)) + 0, item) > 0
}

# The sets of coordinates whose growth in proportion would make `steep` items steeper, named by what
# grows: an "item" that is steep wherever its slopes apply, a cell's "trait", or a "testlet".
composite_steep_moves <- function(model, steep) {
  slots <- model$slots
  index <- model$map$index
  of_items <- function(items, kinds) slots$item %in% items & slots$kind %in% kinds
  moves <- lapply(which(steep), function(at) {
    j <- row(steep)[at]
    cell <- col(steep)[at]
    sharing <- index > 0 & index %in% index[of_items(j, "a"), cell]
    items <- slots$item[rowSums(sharing) > 0]
    cells <- colSums(sharing) > 0
    traits <- slots$trait %in% which(model$pattern[j, ])
    testlet <- which(slots$kind == "sd_testlet")[model$testlet[j]]
    members <- which(model$testlet == model$testlet[j])
    list(
      item = if (any(sharing) && all(steep[j, cells] | !model$seen[j, cells])) {
        index[of_items(items, c("a", "d", "shift")), cells]
      },
      trait = if (any(index[traits & slots$kind == "sd", cell] > 0)) {
        index[traits & slots$kind %in% c("mu", "sd"), cell]
      },
      testlet = if (any(index[testlet, cell] > 0)) {
        index[c(testlet, which(of_items(members, c("d", "shift")))), cell]
      }
    )
  })
  moves <- Filter(length, lapply(unlist(moves, recursive = FALSE), setdiff, 0L))
  moves[!duplicated(moves)]
}

# As mirt_doubling_falls(), for sets of coordinates.
composite_doubling_falls <- function(fit, moves) {
  if (length(moves) == 0) {
    return(numeric())
  }
  patterns <- composite_patterns(fit$responses, fit$covariates, fit$model)
  run <- new_run(fit$seed, getOption("saltus.threads", 2), "Checking steep items")
  log_likelihood <- function(coordinates) {
    values <- fit$estimate$values * (1 + fit$model$map$index %in% coordinates)
    graded <- which(fit$model$kinds[fit$model$owner] == 2 & duplicated(fit$model$owner))
    intercepts <- composite_intercepts(fit$model, values)
    # Fixed thresholds stay behind, and the others cannot pass them.
    if (any(intercepts[graded, ] >= intercepts[graded - 1, ])) {
      return(-Inf)
    }
    sum(patterns$weights * composite_posteriors(fit, patterns, run, values)$logs)
  }
  log_likelihood(integer()) - vapply(moves, log_likelihood, 0)
}

# Items x cells: whether the cell's persons are expected to give some answer less than 0.1 times in
# all. The weak prior alone then keeps its probability from 0.
composite_certain_items <- function(fit, cells) {
  model <- fit$model
  weights <- fit$responses$weights * mirt_cell_priors(fit, fit$covariates)
  certain <- matrix(FALSE, length(model$types), length(cells))
  for (k in seq_along(cells)) {
    cell <- cells[[k]]
    centre <- drop(cell$slopes %*% cell$mean)[mirt_predictor_rows(model)]
    logits <- cell$intercepts + mirt_intercept_rates(model) * centre
    items <- unique(model$owner[abs(logits) > 4 & model$seen[model$owner, k]])
    if (length(items) == 0) next
    some <- mirt_some_items(model, items)
    cell <- mirt_cell_items(cell, model, items)
    nodes <- mirt_cell_nodes(cell, matrix(0, 0, 0), 1, 0.5)
    shares <- colSums(nodes$weights * mirt_cell_curves(some, cell, nodes$theta, nodes$effects)$p)
    certain[items[mirt_category_items(some)[sum(weights[, k]) * shares < 0.1]], k] <- TRUE
    # Guessing leaves both answers possible, however far the curve has moved.
    certain[model$owner[model$types[model$owner] == "3pl" & logits < -8], k] <- TRUE
  }
  certain
}

# The means and SDs of cells in which every item of the trait is `certain`.
composite_saturated_traits <- function(model, certain) {
  saturated <- crossprod(model$pattern, model$seen & !certain) == 0
  if (!model$shape$points) {
    unlist(lapply(c("mu", "sd"), function(kind) {
      model$map$index[model$slots$kind == kind, , drop = FALSE][saturated]
    }))
  }
}

# By value: what turns it into a number of logits or SDs. For a coefficient that is the range of its
# covariate.
composite_spans <- function(fit) {
  kind <- fit$model$slots$kind
  ranges <- function(x) vapply(seq_len(ncol(x)), function(k) diff(range(x[, k])), 0)
  spans <- rep(1, length(kind))
  spans[kind == "delta"] <- rep(ranges(fit$covariates$v), each = fit$model$shape$traits)
  spans[kind == "gamma"] <- ranges(fit$covariates$w)[seq_len(sum(kind == "gamma"))]
  replace(spans, spans == 0, 1)
}

# Whether a covariate has so large an effect that it may separate the answers or the classes.
composite_separated <- function(fit) {
  coefficients <- fit$model$slots$kind %in% c("delta", "gamma")
  any(abs(fit$estimate$values * composite_spans(fit))[coefficients, ] > 5)
}

# The coordinates with a standard error over 5 logits, counting the directions that are flat. Where
# values run off together, as a slope and an intercept do, this finds them all. A `distant`
# value is also vague if the 95% interval of its reciprocal holds 0.
composite_vague_coordinates <- function(fit, distant) {
  model <- fit$model
  spread <- mirt_spread(fit, "observed")
  terms <- seq_along(model$terms$at)
  jacobian <- spread$jacobian[terms, , drop = FALSE]
  variance <- rowSums(product(jacobian, spread$vcov) * jacobian) +
    rowSums(product(jacobian, spread$flat)^2)
  spans <- composite_spans(fit)[model$terms$slot]
  # A coefficient of a covariate with a long tail can be both vague over its range and ordinary.
  kind <- model$slots$kind[model$terms$slot]
  most <- ifelse(kind %in% c("delta", "gamma"), 15, 5)
  reciprocal <- ifelse(distant, abs(fit$estimate$values) / stats::qnorm(0.975), Inf)
  most <- pmin(most, reciprocal[model$terms$at])
  vague <- sqrt(variance) * spans > most & !kind %in% c("g", "cor")
  model$map$index[model$terms$at[vague]]
}
