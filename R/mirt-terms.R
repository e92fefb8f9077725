# From an estimate to the terms that users see. `parts` are its reported `slopes`, `intercepts` and
# trait correlations `cor`.

mirt_parts <- function(estimate, model, basis) {
  slopes <- mirt_plain_slopes(estimate) %*% solve(basis) * model$pattern
  cor <- stats::cov2cor(tcrossprod(basis))
  dimnames(slopes) <- dimnames(model$pattern)
  dimnames(cor) <- rep(list(colnames(slopes)), 2)
  list(slopes = slopes, intercepts = estimate$intercepts, cor = cor)
}

# How many leading traits have no correlation to report.
mirt_uncorrelated <- function(fit) {
  if (fit$model$exploratory && mirt_is_oblique(fit$rotation)) 0 else fit$model$independent
}

# The traits' correlations, with 0 for one that is not identified. No item has both of its traits.
mirt_known_cor <- function(parts) replace(parts$cor, is.na(parts$cor), 0)

# The SD of a'theta for each item.
mirt_slope_lengths <- function(parts) {
  sqrt(pmax(rowSums((parts$slopes %*% mirt_known_cor(parts)) * parts$slopes), 0))
}

# A partial-credit item as a cut normal response: the `thresholds` that give its answers' shares,
# and the `loading` that gives their covariance with x, the standardised a'theta.
mirt_as_normal <- function(model, j, length, intercepts) {
  x <- seq(-7, 7, by = 0.04)
  weights <- stats::dnorm(x) / sum(stats::dnorm(x))
  p <- mirt_curve(list(model = model), j, max(length, 1e-6) * x, intercepts[model$owner == j])$p
  below <- pmin(pmax(cumsum(colSums(weights * p))[-ncol(p)], 1e-12), 1 - 1e-12)
  thresholds <- stats::qnorm(below)
  covariance <- sum(weights * x * p %*% seq_len(ncol(p)))
  list(thresholds = thresholds, loading = min(covariance / sum(stats::dnorm(thresholds)), 0.9999))
}

# By item, the factor that gives its slopes the scale of a graded item's.
mirt_stretch <- function(model, lengths, intercepts) {
  stretch <- rep(1, length(lengths))
  for (j in which(model$kinds == 3)) {
    loading <- mirt_as_normal(model, j, lengths[j], intercepts)$loading
    stretch[j] <- mirt_logit_scale * loading / sqrt(1 - loading^2) / max(lengths[j], 1e-6)
  }
  stretch
}

# By item, what divides its slopes to give its loadings.
mirt_loading_scale <- function(model, lengths, intercepts) {
  sqrt((mirt_logit_scale / mirt_stretch(model, lengths, intercepts))^2 + lengths^2)
}

mirt_add_loadings <- function(fit, parts, lengths) {
  scale <- mirt_loading_scale(fit$model, lengths, parts$intercepts)
  fit$loadings <- structure(parts$slopes / scale, class = "loadings")
  fit$communality <- (lengths / scale)^2
  fit
}

# The two slopes of each tied pair, as a matrix of their cells with a column per pair.
mirt_pair_cells <- function(model) {
  pattern <- model$pattern
  matrix(which(pattern & colnames(pattern)[col(pattern)] %in% model$paired), 2)
}

# Tied slopes that give these `products`, with the signs that the fit's have for its own.
mirt_pair_slopes <- function(fit, products, slopes = fit$slopes) {
  cells <- mirt_pair_cells(fit$model)
  signs <- matrix(ifelse(slopes[c(cells)] < 0, -1, 1), 2)
  c(signs * rep(sign(products) * signs[1, ] * signs[2, ] * sqrt(abs(products)), each = 2))
}

# Adds what a basis decides to a fit.
mirt_present <- function(fit, basis) {
  fit$model <- mirt_list_correlations(fit$model, mirt_is_oblique(fit$rotation))
  parts <- mirt_parts(fit$estimate, fit$model, basis)
  if (mirt_uncorrelated(fit) == ncol(basis)) parts$cor[] <- diag(ncol(basis))
  fit <- mirt_add_loadings(fit, parts, mirt_slope_lengths(parts))
  unseen <- which(
    outer(colnames(parts$cor), colnames(parts$cor), term_names, name = "cor") %in% fit$model$unseen
  )
  parts$cor[unseen] <- NA
  parts$cor[is.na(t(parts$cor))] <- NA
  fit[names(parts)] <- parts
  fit$basis <- basis
  fit$coefficients <- stats::setNames(
    mirt_values(parts, fit), c(fit$model$terms$term, composite_derived_terms(fit$model))
  )
  if (length(fit$model$constraints$fixed) > 0) {
    fit$coefficients <- hold_fixed(fit$coefficients, fit$model$constraints)
    fit[names(parts)] <- mirt_parts_from(unname(fit$coefficients), fit)
  }
  names(fit$intercepts) <- mirt_intercept_names(fit$model)
  fit
}

# The `parts` as the values of the parameter table.
mirt_table_values <- function(model, parts) {
  kind <- model$slots$kind
  correlations <- parts$cor[mirt_free_pairs(ncol(parts$cor), 0)]
  replace(
    model$map$held, kind %in% c("a", "d", "g", "cor"),
    c(t(parts$slopes), parts$intercepts, correlations)
  )
}

# The same as the values of the terms.
mirt_values <- function(parts, fit) {
  tied <- mirt_pair_cells(fit$model)
  c(
    mirt_table_values(fit$model, parts)[fit$model$terms$at],
    parts$slopes[tied[1, ]] * parts$slopes[tied[2, ]]
  )
}

# The reverse of mirt_values().
mirt_parts_from <- function(values, fit) {
  parts <- fit[c("slopes", "intercepts", "cor")]
  kinds <- mirt_term_kinds(fit)
  pairs <- mirt_free_pairs(ncol(parts$slopes), mirt_uncorrelated(fit))
  parts$slopes[fit$model$pattern] <- values[kinds == "a"]
  parts$intercepts <- values[kinds %in% c("d", "g")]
  parts$cor[pairs] <- parts$cor[pairs[, 2:1, drop = FALSE]] <- values[kinds == "cor"]
  parts
}

mirt_intercept_names <- function(model) composite_keys(model)[model$slots$kind %in% c("d", "g")]
