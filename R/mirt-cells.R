# Every IRT fit as a list of cells, which are its groups or classes. Scores, curves, checks and
# simulation are written on these. A cell has
#   slopes, intercepts  rows of slopes x traits, as reported; and by predictor
#   mean, sd, cor, root the traits are mean + delta v + root x, for independent standardised x
#   delta               traits x covariates
#   bends, symmetric    of x; see src/mirt/bend.h
#   testlets            rows of slopes x testlets: the slopes on their standardised effects
mirt_cells <- function(fit) irt_kernel(fit$model)$cells(fit)

mirt_standard_cells <- function(fit) {
  cor <- mirt_known_cor(fit)
  none <- numeric(ncol(cor))
  list(list(
    slopes = fit$slopes, intercepts = unname(fit$intercepts), mean = none, sd = none + 1, cor = cor,
    root = t(chol(cor + diag(1e-10, ncol(cor)))), delta = matrix(0, ncol(cor), 0), bends = none,
    symmetric = FALSE, testlets = matrix(0, nrow(fit$slopes), 0)
  ))
}

composite_cells <- function(fit) {
  lapply(
    seq_along(fit$model$labels), function(k) composite_cell(fit$model, fit$estimate$values[, k])
  )
}

composite_cell <- function(model, values) {
  of <- function(...) values[model$slots$kind %in% c(...)]
  traits <- colnames(model$pattern)
  slopes <- matrix(of("a"), ncol = length(traits), byrow = TRUE, dimnames = list(NULL, traits))
  cor <- structure(mirt_correlation_matrix(model, values), dimnames = list(traits, traits))
  root <- if (model$shape$bent) {
    axes <- eigen(cor, symmetric = TRUE)
    axes$vectors %*% (sqrt(pmax(axes$values, 0)) * t(axes$vectors))
  } else {
    t(chol(cor))
  }
  members <- outer(model$testlet[mirt_row_items(model)], seq_along(model$testlets), `==`)
  list(
    slopes = slopes, intercepts = composite_intercepts(model, cbind(values))[, 1], mean = of("mu"),
    sd = of("sd"), cor = cor,
    root = of("sd") * root, delta = matrix(of("delta"), length(traits)), bends = of("bend"),
    symmetric = model$density == "symmetric",
    testlets = members * outer(rowSums(slopes), of("sd_testlet"))
  )
}

# The traits' correlations from one cell's `values`, with 0 for any that is unknown.
mirt_correlation_matrix <- function(model, values) {
  cor <- diag(model$shape$traits)
  cor[upper.tri(cor)] <- values[model$slots$kind == "cor"]
  cor[is.na(cor)] <- 0
  cor + t(cor) - diag(ncol(cor))
}

# Intercepts x cells, with any shifts added.
composite_intercepts <- function(model, values) {
  intercepts <- values[model$slots$kind %in% c("d", "g"), , drop = FALSE]
  shifts <- values[model$slots$kind == "shift", , drop = FALSE]
  if (nrow(shifts) == 0) {
    intercepts
  } else {
    intercepts + mirt_intercept_rates(model) * shifts[model$owner, ]
  }
}

# Each intercept's row of slopes, and each row's item.
mirt_predictor_rows <- function(model) {
  cumsum(!duplicated(model$owner) | model$kinds[model$owner] > 3)
}
mirt_row_items <- function(model) model$owner[!duplicated(mirt_predictor_rows(model))]

# Each category's item.
mirt_category_items <- function(model) rep(seq_along(model$steps), lengths(model$steps))

# By item, whether its first category is a key.
mirt_keyed <- function(model) vapply(model$steps, function(steps) steps[1] > 0, TRUE)

# Items x traits: one slope that stands for each item's rows. For options it is the key's lead over
# the mean distractor, or the last option's over the first.
mirt_item_slopes <- function(model, slopes) {
  item <- mirt_row_items(model)
  count <- tabulate(item)[item]
  nominal <- ifelse(mirt_keyed(model)[item], -1 / count, !duplicated(item, fromLast = TRUE))
  weights <- ifelse(model$kinds[item] == 4, nominal, model$kinds[item] == 6 | !duplicated(item))
  structure(rowsum(slopes * weights, item), dimnames = dimnames(model$pattern))
}

# What the core needs of some of the items.
mirt_some_items <- function(model, items) {
  list(
    kinds = model$kinds[items], steps = model$steps[items],
    owner = match(model$owner[model$owner %in% items], items)
  )
}

mirt_cell_items <- function(cell, model, items) {
  rows <- mirt_row_items(model) %in% items
  cell$slopes <- cell$slopes[rows, , drop = FALSE]
  cell$testlets <- cell$testlets[rows, , drop = FALSE]
  cell$testlets <- cell$testlets[, colSums(cell$testlets != 0) > 0, drop = FALSE]
  replace(cell, "intercepts", list(cell$intercepts[model$owner %in% items]))
}

# At each row of `theta`: `p`, the probabilities of all items' categories, and `information`, item
# by item about each pair of its rows of slopes. The testlets' `effects` are 0 unless given.
mirt_cell_curves <- function(model, cell, theta, effects = NULL) {
  u <- tcrossprod(theta, cell$slopes)
  if (length(effects) > 0) u <- u + tcrossprod(effects, cell$testlets)
  call_core(mirt_curves_cpp(model, cell$intercepts, u))
}

# The probabilities alone, averaged over the testlets' effects.
mirt_cell_probabilities <- function(model, cell, theta) {
  if (ncol(cell$testlets) == 0) {
    return(mirt_cell_curves(model, cell, theta)$p)
  }
  effects <- seq(-5, 5, by = 0.4)
  Reduce(`+`, Map(function(effect, weight) {
    weight * mirt_cell_curves(
      model, cell, theta, matrix(effect, nrow(theta), ncol(cell$testlets))
    )$p
  }, effects, stats::dnorm(effects) / sum(stats::dnorm(effects))))
}

# Rows x items, from the probabilities of their categories.
mirt_expected_scores <- function(model, p) {
  t(rowsum(t(p) * unlist(model$steps), mirt_category_items(model)))
}

# The traits of persons with the standard normal variables `z` and the covariates `v`.
mirt_cell_traits <- function(cell, z, v = NULL) {
  for (k in which(cell$bends != 0)) z[, k] <- mirt_bend_cpp(z[, k], cell$bends[k], cell$symmetric)
  theta <- tcrossprod(z, cell$root) + rep(cell$mean, each = nrow(z))
  if (length(v) > 0) theta + tcrossprod(v, cell$delta) else theta
}

mirt_fit_covariates <- function(fit) {
  fit[["covariates"]] %||% mirt_covariates(nrow(fit$responses$codes))
}

# Persons x cells: the probability of each before any answer is seen.
mirt_cell_priors <- function(fit, covariates) {
  model <- fit$model
  if (!identical(model$by, "class")) {
    return(diag(length(model$labels))[covariates$group, , drop = FALSE])
  }
  softmax_rows(covariates$w %*% fit$estimate$values[model$slots$kind == "gamma", , drop = FALSE])
}

# New `codes` and `classes` for persons with these covariates, from R's random stream. Answers that
# are NA in `template` are not drawn.
mirt_draw_answers <- function(fit, covariates, template = NULL) {
  model <- fit$model
  cells <- mirt_cells(fit)
  mixture <- identical(model$by, "class")
  cell_of <- if (mixture) draw_categories(mirt_cell_priors(fit, covariates)) else covariates$group
  codes <- matrix(0L, length(cell_of), length(model$types))
  for (k in sort(unique(cell_of))) {
    rows <- which(cell_of == k)
    cell <- cells[[k]]
    normals <- function(columns) matrix(stats::rnorm(length(rows) * columns), length(rows))
    theta <- mirt_cell_traits(cell, normals(length(cell$mean)), covariates$v[rows, , drop = FALSE])
    theta <- cbind(theta, normals(ncol(cell$testlets)))
    slopes <- cbind(cell$slopes, cell$testlets)
    item <- mirt_row_items(model)
    for (j in seq_len(ncol(codes))) {
      asked <- if (is.null(template)) TRUE else !is.na(template[rows, j])
      u <- tcrossprod(theta[asked, , drop = FALSE], slopes[item == j, , drop = FALSE])
      p <- mirt_curve(fit, j, u, cell$intercepts[model$owner == j])$p
      codes[rows[asked], j] <- draw_categories(p) - 1L
    }
  }
  list(codes = codes, classes = if (mixture) cell_of)
}

# Points that stand for the persons of a cell: their `theta`, testlet `effects` and `weights`. They
# lie on a grid for up to two variables, and otherwise on a lattice. The persons have the covariates
# `v` and these `weights`. `spacing` is the grid's, in SDs.
mirt_cell_nodes <- function(cell, v, weights, spacing) {
  traits <- seq_along(cell$mean)
  size <- length(traits) + ncol(cell$testlets)
  if (all(cell$sd == 0)) {
    return(mirt_point_nodes(cell, spacing))
  }
  means <- matrix(0, 1, size)
  if (ncol(v) > 0) {
    shifts <- t(solve(cell$root, tcrossprod(cell$delta, v)))
    sorted <- order(v[, 1])
    bins <- ceiling(256 * cumsum(weights[sorted]) / sum(weights) - 1e-9)
    chosen <- sorted[findInterval(seq_len(256) - 0.5, bins) + 1]
    means <- cbind(shifts[chosen, , drop = FALSE], matrix(0, 256, ncol(cell$testlets)))
    means[, traits] <- t(t(means[, traits]) - colMeans(means)[traits] +
      colSums(shifts * weights) / sum(weights))
  }
  if (size > 2) {
    z <- call_core(mirt_lattice_cpp(4096, size, 1))
    z <- rbind(z, -z) + means[with_seed(1, sample.int(nrow(means), 8192, TRUE)), ]
    weights <- rep(1, nrow(z))
  } else {
    axes <- lapply(seq_len(size), function(k) {
      spacing * seq(floor((min(means[, k]) - 6.5) / spacing), (max(means[, k]) + 6.5) / spacing)
    })
    z <- unname(as.matrix(expand.grid(axes)))
    weights <- rowSums(exp(tcrossprod(z, means) - outer(rowSums(z^2), rowSums(means^2), `+`) / 2))
  }
  list(
    theta = mirt_cell_traits(cell, z[, traits, drop = FALSE]), effects = z[, -traits, drop = FALSE],
    weights = weights / sum(weights)
  )
}

# A cell without spread has one place, and only its testlets' effects vary.
mirt_point_nodes <- function(cell, spacing) {
  testlets <- ncol(cell$testlets)
  if (testlets == 0) {
    return(list(theta = rbind(cell$mean), weights = 1))
  }
  effects <- list(
    mean = numeric(testlets), sd = 1, root = diag(testlets), testlets = matrix(0, 0, 0)
  )
  nodes <- mirt_cell_nodes(effects, matrix(0, 0, 0), 1, spacing)
  list(
    theta = matrix(cell$mean, length(nodes$weights), length(cell$mean), byrow = TRUE),
    effects = nodes$theta, weights = nodes$weights
  )
}

# The same for the `persons` of a fit, who are of one group, over all classes and for some `items`:
# `theta`, `weights`, and the probabilities `p`.
mirt_nodes <- function(fit, persons = TRUE, items = seq_along(fit$model$types), spacing = NULL) {
  covariates <- mirt_subset_covariates(mirt_fit_covariates(fit), persons)
  weights <- fit$responses$weights[persons] * mirt_cell_priors(fit, covariates)
  used <- which(colSums(weights) > 0)
  model <- mirt_some_items(fit$model, items)
  parts <- Map(function(cell, k) {
    cell <- mirt_cell_items(cell, fit$model, items)
    nodes <- mirt_cell_nodes(
      cell, covariates$v, weights[, k], spacing %||% mirt_spacing(model, cell)
    )
    list(
      theta = nodes$theta, weights = cbind(nodes$weights * sum(weights[, k]) / sum(weights)),
      p = mirt_cell_curves(model, cell, nodes$theta, nodes$effects)$p
    )
  }, mirt_cells(fit)[used], used)
  nodes <- do.call(Map, c(rbind, parts))
  replace(nodes, "weights", list(drop(nodes$weights)))
}

# Under the posterior SD of the most informative answers.
mirt_spacing <- function(model, cell) {
  range <- vapply(model$steps, function(steps) max(steps), 0)[mirt_row_items(model)]
  slopes <- cbind(cell$slopes %*% cell$root, cell$testlets)
  min(0.3, 1 / sqrt(1 + max(colSums(range * slopes^2)) / 3))
}
