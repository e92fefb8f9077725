# Starting values of the general kernel.

# A function that gives the values of the i-th start. Later starts perturb the slopes, and every
# start sets the classes apart at random.
composite_starter <- function(patterns, model, run) {
  rows <- spread_rows(nrow(patterns$codes), max(1000, 1e5 %/% ncol(patterns$codes)))
  sample <- list(codes = patterns$codes[rows, , drop = FALSE], weights = patterns$weights[rows])
  counts <- lapply(mirt_counts(sample, model$categories), `+`, 0.25)
  unkeyed <- any(model$kinds == 4 & !mirt_keyed(model))
  rough <- composite_rough_traits(sample, model, run)
  rescored <- function(centre) {
    composite_rough_traits(sample, composite_guess_keys(model, sample, rough, centre), run)
  }
  for (round in seq_len(3 * unkeyed)) rough <- rescored(2)
  first <- composite_item_start(sample, counts, rough, model)
  kind <- model$slots$kind
  function(i) {
    values <- model$map$held
    centre <- (-1)^i * c(2, 1.5, 2.5)[(i %/% 2 - 1) %% 3 + 1]
    values[kind %in% c("a", "d", "g"), ] <-
      if (i > 1 && unkeyed) composite_item_start(sample, counts, rescored(centre), model) else first
    values[kind == "mu", ] <- 0
    values[kind == "sd", ] <- 1
    values[kind == "sd_testlet", ] <- 0.5
    values[kind == "cor", ] <- 0.7 * rough$cor[mirt_free_pairs(model$shape$traits, 0)]
    if (i > 1 || model$shape$classes > 1) {
      values <- with_seed((run$seed + 7919 * i) %% 2e9, composite_perturb(values, model, i, rough))
    }
    mean <- model$map$held[kind == "mu", model$reference]
    sd <- pmax(model$map$held[kind == "sd", model$reference], 0.1)
    if (!model$shape$points && any(mean != 0 | sd != 1)) {
      values <- composite_rescale(values, model, -mean / sd, 1 / sd)
    }
    composite_order_steps(ifelse(model$map$index > 0, values, model$map$held), model)
  }
}

# The model as if each item without a key had the one that is commonest among the persons near
# `centre` on the rough trait.
composite_guess_keys <- function(model, sample, rough, centre) {
  for (j in which(model$kinds == 4 & !mirt_keyed(model))) {
    near <- stats::dnorm(rough$traits[, which.max(model$pattern[j, ])], centre, 0.5)
    own <- list(codes = sample$codes[, j, drop = FALSE], weights = sample$weights * near)
    votes <- mirt_counts(own, model$categories[j])[[1]]
    model$steps[[j]] <- (seq_along(votes) == which.max(votes)) + 0
  }
  model
}

# The items' rough `loadings`, the traits' `cor`, and what they have `left` of the items'
# correlations. Where there are options, also the persons' standardised `traits`.
composite_rough_traits <- function(sample, model, run) {
  options <- which(model$kinds %in% 4:5)
  for (j in options) sample$codes[, j] <- as.integer(model$steps[[j]][sample$codes[, j] + 1])
  sample$counts <- lapply(mirt_counts(sample, model$categories), `+`, 0.25)
  correlations <- mirt_rough_correlations(sample, run)
  loadings <- mirt_face_fixed(mirt_pattern_loadings(correlations, model), model)
  diag(correlations) <- 0
  pure <- loadings * (rowSums(model$pattern) == 1)
  cor <- crossprod(pure, correlations %*% pure) / (tcrossprod(colSums(pure^2)) + 1e-6)
  most <- if (ncol(cor) > 2) 0.6 else 0.9
  traits <- if (length(options) > 0) {
    y <- scale(sample$codes)
    z <- scale(replace(y, !is.finite(y), 0) %*% loadings)
    replace(z, !is.finite(z), 0)
  }
  list(
    loadings = loadings, traits = traits, cor = pmin(pmax(cor, -most), most),
    left = correlations - tcrossprod(loadings) + diag(0.2 + rowSums(loadings^2))
  )
}

# The slopes and the intercepts. Options get those of a discriminant analysis on the rough traits.
composite_item_start <- function(sample, counts, rough, model) {
  simple <- list(types = model$types, kinds = model$kinds * (model$kinds < 4))
  simple$categories <- model$categories
  plain <- mirt_start_at(rough$loadings, list(counts = counts), simple)
  intercepts <- split(
    plain$intercepts, rep(seq_along(counts), lengths(counts) - (simple$kinds != 1))
  )
  parts <- lapply(seq_along(counts), function(j) {
    on <- model$pattern[j, ]
    n <- counts[[j]]
    if (model$kinds[j] < 4) {
      return(list(plain$slopes[j, ], intercepts[[j]]))
    }
    if (model$kinds[j] == 6) {
      slopes <- diag(ifelse(rough$loadings[j, ] < -0.1, -1.2, 1.2))[, on]
      return(list(slopes, rep(1.25 * stats::qlogis((n[2] / sum(n))^(1 / sum(on))), sum(on))))
    }
    chose <- outer(sample$codes[, j], seq_along(n) - 1, `==`) * sample$weights
    means <- crossprod(rough$traits, replace(chose, is.na(chose), 0)) * on / sum(on)
    means <- 1.2 * means / rep(n + 2, each = nrow(means))
    logits <- log(n) - colSums(means^2) / 2
    if (model$kinds[j] == 4) {
      return(list(means[, -1] - means[, 1], logits[-1] - logits[1]))
    }
    key <- means[, 1] - means[, -1, drop = FALSE] %*% n[-1] / sum(n[-1])
    list(
      c(key, means[, -(1:2)] - means[, 2]), c(log(n[1] / sum(n[-1])), logits[-(1:2)] - logits[2])
    )
  })
  c(unlist(lapply(parts, `[[`, 1)), unlist(lapply(parts, `[[`, 2)))
}

# Classes that share their items are spread along the traits. Others differ along a random mix of
# what the traits leave of the answers, or in every third start item by item.
composite_perturb <- function(values, model, i, rough) {
  slots <- model$slots
  slopes <- slots$kind == "a"
  if (i > 1) values[slopes, ] <- values[slopes, ] * stats::runif(sum(slopes), 0.6, 1.3)
  classes <- model$shape$classes
  if (classes == 1) {
    return(values)
  }
  if ("intercepts" %in% model$equal && !any(model$free) && (model$shape$points || i %% 2 == 1)) {
    traits <- model$shape$traits
    values[slots$kind == "mu", ] <- rep(stats::qnorm(stats::ppoints(classes)), each = traits) +
      stats::rnorm(classes * traits, 0, 0.4 * ((i > 1) + (traits > 1)))
    values[slots$kind == "sd", ] <- 0.4
    return(composite_refer(values, model))
  }
  shifts <- matrix(stats::rnorm(length(model$types) * classes), ncol = classes)
  left <- rough$left + model$shape$points * tcrossprod(rough$loadings)
  for (round in seq_len(2 * (i %% 3))) shifts <- left %*% shifts
  shifts <- 0.7 * shifts / rep(sqrt(colMeans(shifts^2)) + 1e-12, each = nrow(shifts))
  values[slots$kind == "shift", ] <- if (any(slots$kind == "shift")) shifts - shifts[, 1] else 0
  steps <- slots$kind %in% c("d", "g")
  values[steps, ] <- values[steps, ] + mirt_intercept_rates(model) * shifts[model$owner, ]
  values[slots$kind == "mu", ] <- stats::rnorm(classes * model$shape$traits, 0, 0.7)
  values[slopes, ] <- values[slopes, ] * rep(stats::runif(classes, 0.5, 1.2), each = sum(slopes))
  values
}

# The intercepts of a graded item must fall, also where some are fixed.
composite_order_steps <- function(values, model) {
  if (length(model$constraints$fixed) == 0) {
    return(values)
  }
  for (j in which(model$kinds == 2)) {
    rows <- which(model$slots$item == j & model$slots$kind == "d")
    for (cell in seq_len(ncol(values))) {
      d <- values[rows, cell] + 0.05 * seq_along(rows)
      held <- model$map$index[rows, cell] == 0
      ceiling <- cummin(ifelse(held, d, Inf))
      floor <- rev(cummax(rev(ifelse(held, d, -Inf))))
      values[rows, cell] <- pmax(pmin(d, ceiling), floor) - 0.05 * seq_along(rows)
    }
  }
  values
}
