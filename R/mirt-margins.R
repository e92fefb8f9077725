# The margins behind M2 and C2: the share of each category but the lowest, item by item, and then
# the mean product of the category numbers of each pair of items.

# The margins' layout: for the first kind their `item` and `category`, and the `pairs`.
mirt_margin_layout <- function(categories) {
  pairs <- mirt_free_pairs(length(categories), 0)
  singles <- sum(categories - 1)
  position <- matrix(0L, length(categories), length(categories))
  position[pairs] <- position[pairs[, 2:1, drop = FALSE]] <- singles + seq_len(nrow(pairs))
  list(
    item = rep(seq_along(categories), categories - 1), category = sequence(categories - 1),
    pairs = pairs, position = position, size = singles + nrow(pairs)
  )
}

# The observed margins, each from the `n` persons who answered its items, and the pairs' Pearson
# correlations.
mirt_observed_margins <- function(patterns, layout, run) {
  seen <- !is.na(patterns$codes)
  y <- replace(patterns$codes, !seen, 0L)
  weights <- patterns$weights
  sums <- gram(unname(cbind(seen, y, y^2)) * sqrt(weights), run)
  block <- function(a, b) sums[a * ncol(y) + seq_len(ncol(y)), b * ncol(y) + seq_len(ncol(y))]
  n <- block(0, 0)
  means <- block(1, 0) / n
  products <- block(1, 1) / n
  variances <- block(2, 0) / n - means^2
  variances[which(variances < 1e-10)] <- NA
  shares <- mapply(function(j, k) sum(weights[y[, j] == k]) / n[j, j], layout$item, layout$category)
  list(
    values = c(shares, products[layout$pairs]), n = c(diag(n)[layout$item], n[layout$pairs]),
    correlations = ((products - means * t(means)) / sqrt(variances * t(variances)))[layout$pairs]
  )
}

# The model's margins and, given the `free` entries of the traits' covariance matrix, their
# derivatives. `fit` may be a booklet's parts. They come from Mehler's expansion: if item j's
# expected category number is sum_n h_jn He_n(x) / sqrt(n!) in its own standardised predictor x, the
# mean product of two items whose predictors correlate by rho is sum_n rho^n h_jn h_kn. So
# one-dimensional quadrature serves for any number of traits.
mirt_model_margins <- function(fit, layout, free = NULL) {
  lengths <- pmax(mirt_slope_lengths(fit), 1e-4)
  rho <- tcrossprod(fit$slopes %*% fit$cor, fit$slopes) / outer(lengths, lengths)
  hermite <- mirt_hermite_rule(min(500, ceiling(20 + 8 * max(lengths)^2)))
  items <- lapply(seq_along(lengths), function(j) mirt_expand_item(fit, j, lengths[j], hermite))
  h <- t(vapply(items, function(item) item$h[, 1], hermite$weights[1, ]))
  products <- by_rho <- 0
  for (n in rev(seq_len(ncol(h)))) {
    by_rho <- by_rho * rho + products
    products <- products * rho + tcrossprod(h[, n])
  }
  shares <- unlist(lapply(items, function(item) item$shares[, 1]))
  variances <- drop(rowsum(shares * layout$category^2, layout$item)) - h[, 1]^2
  series <- list(items = items, h = h, lengths = lengths, rho = rho, by_rho = by_rho)
  c(
    list(
      values = c(shares, products[layout$pairs]),
      correlations = ((products - tcrossprod(h[, 1])) / sqrt(tcrossprod(variances)))[layout$pairs]
    ),
    if (!is.null(free)) mirt_margin_derivatives(fit, layout, series, free)
  )
}

# A margin depends on the slopes and trait correlations only through the variances and covariance of
# its items' predictors.
mirt_margin_derivatives <- function(fit, layout, series, free) {
  lengths <- series$lengths
  spread <- fit$slopes %*% fit$cor
  by_covariance <- series$by_rho / outer(lengths, lengths)
  by_length <- matrix(0, layout$size, length(lengths))
  by_slope <- matrix(0, layout$size, length(spread))
  by_intercept <- matrix(0, layout$size, length(fit$intercepts))
  for (j in seq_along(lengths)) {
    item <- series$items[[j]]
    partners <- layout$position[j, -j]
    rows <- c(which(layout$item == j), partners)
    products <- (outer(series$rho[j, ], seq_len(ncol(series$h)) - 1, `^`) * series$h) %*% item$h
    products[, 2] <- products[, 2] - series$by_rho[j, ] * series$rho[j, ] / lengths[j]
    own <- rbind(item$shares, products[-j, , drop = FALSE])
    by_length[rows, j] <- own[, 2] / lengths[j]
    by_intercept[rows, fit$model$owner == j] <- own[, -(1:2)]
    cells <- which(row(spread) == j)
    by_slope[rows, cells] <- outer(by_length[rows, j], spread[j, ])
    by_slope[partners, cells] <- by_slope[partners, cells] + by_covariance[j, -j] * spread[-j, ]
  }
  by_entry <- vapply(seq_len(nrow(free)), function(p) {
    both <- outer(fit$slopes[, free[p, 1]], fit$slopes[, free[p, 2]]) / (1 + (free[p, 1] == free[p, 2]))
    pairs <- (by_covariance * (both + t(both)))[layout$pairs]
    drop(by_length %*% diag(both)) + c(numeric(length(layout$item)), pairs)
  }, numeric(layout$size))
  list(by_slope = by_slope, by_intercept = by_intercept, by_covariance = by_entry)
}

# Nodes `x`, and `weights` whose column n + 1 gives a function's coefficient of He_n / sqrt(n!).
mirt_hermite_rule <- function(terms) {
  step <- 0.5 / sqrt(terms)
  x <- seq(-10, 10, by = step)
  weights <- matrix(step * stats::dnorm(x), length(x), terms)
  weights[, 2] <- x * weights[, 1]
  for (n in seq_len(terms - 2)) {
    weights[, n + 2] <- (x * weights[, n + 1] - sqrt(n) * weights[, n]) / sqrt(n + 1)
  }
  list(x = x, weights = weights)
}

# An item's category `shares` and Hermite coefficients `h`. In each, the first column is the value,
# and the others are its derivatives in the item's overall slope and in its intercepts.
mirt_expand_item <- function(fit, j, length, hermite) {
  at <- c(length, fit$intercepts[fit$model$owner == j])
  curves <- function(at) mirt_curve(fit, j, at[1] * hermite$x, at[-1])$p[, -1, drop = FALSE]
  step <- 1e-7
  base <- curves(at)
  all <- c(list(base), lapply(seq_along(at), function(p) {
    (curves(replace(at, p, at[p] + step)) - base) / step
  }))
  list(
    shares = do.call(cbind, lapply(all, crossprod, hermite$weights[, 1])),
    h = crossprod(hermite$weights, vapply(all, function(p) drop(p %*% seq_len(ncol(p))), hermite$x))
  )
}

# Points and weights for averaging over the traits, as values of a'theta for each item.
mirt_trait_points <- function(fit, seed) {
  parts <- eigen(fit$cor, symmetric = TRUE)
  slopes <- fit$slopes %*% t(t(parts$vectors) * sqrt(pmax(parts$values, 0)))
  slopes <- slopes %*% svd(slopes, nu = 0)$v
  if (ncol(slopes) > 2) {
    points <- mirt_lattice_cpp(if (nrow(slopes) > 40) 8192 else 4096, ncol(slopes), seed)
    weights <- rep(1, nrow(points))
  } else {
    axes <- lapply(apply(abs(slopes), 2, max), function(steepest) {
      seq(-7, 7, by = min(0.4, max(1 / steepest, 0.08)))
    })
    points <- as.matrix(expand.grid(axes))
    weights <- exp(-rowSums(points^2) / 2)
  }
  kept <- weights > 1e-11
  list(u = tcrossprod(points[kept, , drop = FALSE], slopes), weights = weights[kept] / sum(weights))
}

# The covariance of one person's margins: that of their means given the traits, plus their mean
# covariance given the traits, in which only margins that share an item take part.
mirt_margin_covariance <- function(fit, layout, run) {
  points <- mirt_trait_points(fit, run$seed)
  w <- points$weights
  p <- lapply(seq_len(ncol(points$u)), function(j) {
    mirt_curve(fit, j, points$u[, j], fit$intercepts[fit$model$owner == j])$p[, -1, drop = FALSE]
  })
  e <- vapply(p, function(p) drop(p %*% seq_len(ncol(p))), w)
  v <- pmax(vapply(p, function(p) drop(p %*% seq_len(ncol(p))^2), w) - e^2, 0)
  singles <- do.call(cbind, p)
  covariance <- 0
  for (rows in split(seq_along(w), seq_along(w) %/% 2048)) {
    scaled <- e[rows, , drop = FALSE] * w[rows]^0.25
    covariance <- covariance + gram(cbind(
      singles[rows, , drop = FALSE] * sqrt(w[rows]),
      scaled[, layout$pairs[, 1], drop = FALSE] * scaled[, layout$pairs[, 2], drop = FALSE]
    ), run)
  }
  means <- c(colSums(w * singles), gram(e * sqrt(w), run)[layout$pairs])
  covariance <- covariance - tcrossprod(means)
  for (j in seq_along(p)) {
    own <- which(layout$item == j)
    partners <- layout$position[j, -j]
    with_score <- crossprod(w * p[[j]] * outer(-e[, j], seq_along(own), `+`), e)[, -j, drop = FALSE]
    within <- diag(colSums(w * p[[j]]), length(own)) - crossprod(w * p[[j]], p[[j]])
    among <- gram(e * sqrt(w * v[, j]), run)[-j, -j, drop = FALSE]
    rows <- c(own, partners)
    covariance[rows, rows] <- covariance[rows, rows] +
      rbind(cbind(within, with_score), cbind(t(with_score), among))
  }
  both_vary <- c(numeric(length(layout$item)), gram(v * sqrt(w), run)[layout$pairs])
  diag(covariance) <- diag(covariance) + both_vary
  covariance
}

# For each two margins, the number of persons who count in both.
mirt_margin_overlap <- function(patterns, layout, run) {
  skips <- mirt_patterns(1L - is.na(patterns$codes), patterns$weights)
  first <- c(layout$item, layout$pairs[, 1])
  second <- c(layout$item, layout$pairs[, 2])
  overlap <- 0
  for (rows in split(seq_along(skips$weights), seq_along(skips$weights) %/% 2048)) {
    seen <- unname(skips$codes[rows, , drop = FALSE]) * skips$weights[rows]^0.25
    overlap <- overlap + gram(seen[, first, drop = FALSE] * seen[, second, drop = FALSE], run)
  }
  overlap
}
