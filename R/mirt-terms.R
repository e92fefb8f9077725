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

# The SD of a'theta for each item.
mirt_slope_lengths <- function(parts) {
  sqrt(pmax(rowSums((parts$slopes %*% parts$cor) * parts$slopes), 0))
}

# Adds what a basis decides to a fit.
mirt_present <- function(fit, basis) {
  parts <- mirt_parts(fit$estimate, fit$model, basis)
  if (mirt_uncorrelated(fit) == ncol(basis)) parts$cor[] <- diag(ncol(basis))
  lengths <- mirt_slope_lengths(parts)
  scale <- sqrt(mirt_logit_scale^2 + lengths^2)
  fit[names(parts)] <- parts
  fit$basis <- basis
  fit$loadings <- structure(parts$slopes / scale, class = "loadings")
  fit$communality <- (lengths / scale)^2
  fit$coefficients <- stats::setNames(mirt_values(parts, fit), mirt_term_names(fit))
  names(fit$intercepts) <- mirt_intercept_names(fit$model)
  fit
}

# The terms' values in one of three forms: slopes and intercepts ("ad"), slopes and difficulties
# ("ab"), or loadings and thresholds ("standardised").
mirt_values <- function(parts, fit, form = "ad") {
  model <- fit$model
  slopes <- parts$slopes
  intercepts <- parts$intercepts
  located <- !mirt_is_guess(model)
  if (form != "ad") {
    later <- model$kinds[model$owner] == 3 & duplicated(model$owner)
    steps <- intercepts - later * c(0, intercepts[-length(intercepts)])
    lengths <- mirt_slope_lengths(parts)
    if (form == "ab") {
      scale <- ifelse(rowSums(model$pattern) == 1, rowSums(slopes), lengths)
      if (length(model$general) > 0) scale <- slopes[, model$general]
      scale[scale == 0] <- NA
    } else {
      scale <- sqrt(mirt_logit_scale^2 + lengths^2)
      slopes <- slopes / scale
    }
    intercepts[located] <- -(steps / scale[model$owner])[located]
  }
  pairs <- mirt_free_pairs(ncol(slopes), mirt_uncorrelated(fit))
  unname(c(slopes[model$pattern], intercepts, parts$cor[pairs]))
}

# The reverse of mirt_values() for the form "ad".
mirt_parts_from <- function(values, fit) {
  parts <- fit[c("slopes", "intercepts", "cor")]
  slopes <- sum(fit$model$pattern)
  pairs <- mirt_free_pairs(ncol(parts$slopes), mirt_uncorrelated(fit))
  parts$slopes[fit$model$pattern] <- values[seq_len(slopes)]
  parts$intercepts <- values[slopes + seq_along(parts$intercepts)]
  parts$cor[pairs] <- parts$cor[pairs[, 2:1, drop = FALSE]] <- utils::tail(values, nrow(pairs))
  parts
}

mirt_term_names <- function(fit, form = "ad") {
  pattern <- fit$model$pattern
  letters <- switch(form,
    ad = c("a", "d"),
    ab = c("a", "b"),
    standardised = c("loading", "threshold")
  )
  cells <- which(pattern, arr.ind = TRUE)
  c(
    term_names(letters[1], rownames(pattern)[cells[, 1]], colnames(pattern)[cells[, 2]]),
    mirt_intercept_names(fit$model, letters[2]),
    mirt_correlation_terms(colnames(pattern), mirt_uncorrelated(fit))
  )
}

mirt_intercept_names <- function(model, letter = "d") {
  items <- names(model$types)[model$owner]
  names <- ifelse(model$categories[model$owner] > 2,
    term_names(letter, items, sequence(tabulate(model$owner))), term_names(letter, items)
  )
  unname(ifelse(mirt_is_guess(model), term_names("g", items), names))
}

mirt_check_form <- function(form) {
  if (identical(form, "standardized")) form <- "standardised"
  check_choice(form, c("ad", "ab", "standardised"), arg = "form")
}
