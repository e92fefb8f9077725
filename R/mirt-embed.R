# Which traits of one model stand for those of another, and the start that this gives the larger.

# For each trait of `larger`, the trait of `smaller` that it stands for, or 0 if it is added. Two
# may stand for the same one, which is then their merger. NULL if `smaller` is not nested.
mirt_trait_map <- function(smaller, larger) {
  pattern <- smaller$pattern[rownames(larger$pattern), , drop = FALSE]
  types <- smaller$types[names(larger$types)]
  if (ncol(pattern) > ncol(larger$pattern) || !mirt_types_nested(types, larger$types)) {
    return(NULL)
  }
  map <- mirt_pattern_map(pattern, smaller, larger)
  if (!is.null(map) && mirt_ties_hold(smaller, larger, map)) map
}

# Slopes that the larger model ties must be tied in the smaller too, or all be absent from it.
mirt_ties_hold <- function(smaller, larger, map) {
  index <- cbind(0, smaller$index)[rownames(larger$pattern), map + 1, drop = FALSE]
  ties <- split(index[larger$pattern], larger$index[larger$pattern])
  all(vapply(ties, function(own) all(own == own[1]), TRUE))
}

mirt_pattern_map <- function(pattern, smaller, larger) {
  traits <- ncol(larger$pattern)
  if (larger$exploratory) {
    return(c(seq_len(ncol(pattern)), integer(traits - ncol(pattern))))
  }
  correlated <- function(model) {
    seq_len(ncol(model$pattern)) > model$independent & ncol(model$pattern) - model$independent > 1
  }
  holds <- crossprod(pattern, !larger$pattern) == 0 &
    outer(!correlated(smaller), correlated(larger), `|`)
  fits <- holds * (1 + outer(colSums(pattern), colSums(larger$pattern), `/`))
  match <- as.integer(clue::solve_LSAP(fits, maximum = TRUE))
  if (all(holds[cbind(seq_along(match), match)])) {
    return(replace(integer(traits), match, seq_along(match)))
  }
  mirt_merger_map(pattern, larger$pattern, correlated(smaller), correlated(larger))
}

# The map when each of the smaller model's traits is a union of traits that are free to correlate.
mirt_merger_map <- function(smaller, larger, smaller_correlated, larger_correlated) {
  inside <- crossprod(!smaller, larger) == 0
  map <- apply(inside / colSums(smaller), 2, which.max) * (colSums(inside) > 0)
  covered <- vapply(seq_len(ncol(smaller)), function(k) {
    parts <- map == k
    free <- all(larger_correlated[parts]) || (sum(parts) == 1 && !smaller_correlated[k])
    free && all((rowSums(larger[, parts, drop = FALSE]) > 0) == smaller[, k])
  }, TRUE)
  if (all(covered)) unname(map)
}

mirt_types_nested <- function(smaller, larger) {
  wider <- c("rasch 2pl", "rasch 3pl", "2pl 3pl", "pcm gpcm")
  all(smaller == larger | paste(smaller, larger) %in% wider)
}

# A solution as a start for `larger`, or NULL if its model is not nested there. Added traits get
# slopes of about `size`, and merged ones a correlation near 1.
mirt_embed <- function(solution, larger, size = 0.3) {
  smaller <- solution$model
  map <- mirt_trait_map(smaller, larger)
  if (is.null(map) || smaller$kernel != larger$kernel) {
    return(NULL)
  }
  rows <- match(names(larger$types), names(smaller$types))
  from <- solution$estimate
  if (larger$exploratory) {
    from[c("slopes", "root")] <- list(mirt_plain_slopes(from), diag(nrow(from$root)))
  }
  kept <- map > 0
  slopes <- size * larger$pattern
  if (larger$exploratory) slopes[] <- size * with_seed(1, stats::rnorm(length(slopes)))
  shared <- larger$pattern[, kept, drop = FALSE] %*% outer(map[kept], map[kept], `==`)
  slopes[, kept] <- from$slopes[rows, map[kept]] * larger$pattern[, kept] / pmax(shared, 1)
  cor <- diag(length(map))
  cor[kept, kept] <- tcrossprod(from$root)[map[kept], map[kept]]
  if (anyDuplicated(map[kept])) cor <- 0.98 * cor + diag(0.02, length(map))
  intercepts <- Map(function(own, count) c(own, size / 10)[seq_len(count)],
    split(from$intercepts, smaller$owner)[rows], tabulate(larger$owner)
  )
  list(slopes = slopes, intercepts = unlist(intercepts, use.names = FALSE), root = t(chol(cor)))
}

# Returns `larger` unless the model nested in it fits better. Then it is fitted again from the
# smaller one's estimate.
mirt_outdo <- function(larger, smaller, patterns, run) {
  if (larger$logLik >= smaller$logLik) {
    return(larger)
  }
  model <- larger$model
  again <- mirt_estimate(patterns, model, run, 0, list(mirt_embed(smaller, model, 0.1)))
  if (again$logLik > larger$logLik) {
    # A clearly higher maximum has been found only this once.
    if (again$logLik < larger$logLik + 0.5) again$starts <- larger$starts
    again$starts$tried <- larger$starts$tried + 1L
    again$converged <- again$converged && best_recurred(again$starts, mirt_has_one_peak(model))
    larger[names(again)] <- again
  }
  adds_factors <- model$exploratory && identical(model$types, smaller$model$types)
  if (larger$logLik < smaller$logLik && adds_factors) {
    # The added factors gain less than the integration error, or than the penalty on steep items
    # takes away. The smaller model's estimate is a point of this model too, and the best one known.
    larger$estimate <- c(mirt_embed(smaller, model, 1e-5), smaller$estimate["value"])
    larger[c("logLik", "logLik.se", "converged")] <- smaller[c("logLik", "logLik.se", "converged")]
  }
  larger
}

# The fit, or if it has shrunk slopes, the maximum that its constrained form has with no penalty.
#' @export
tested_form.mirt_fit <- function(fit) {
  if (!any(fit$model$precision > 0)) {
    return(fit)
  }
  settings <- c(
    list(unidentified = "constrain"), fit$model[c("slope_limit", "guess_prior", "grid")]
  )
  settings[c("fixed", "tied")] <- list(fit$model$constraints$fixed, fit$model$constraints$tied)
  theory <- fit$model[c("pattern", "general", "independent", "fixed_scale")]
  model <- mirt_constrained_model(fit$responses, fit$model$types, theory, settings)
  model$precision[] <- 0
  run <- new_run(fit$seed, getOption("saltus.threads", 2), "Fitting again")
  solution <- mirt_estimate(mirt_fitting_patterns(fit$responses), model, run)
  mirt_new_fit(solution, fit$responses, NULL, fit$call, fit$seed, fit$rotation)
}
