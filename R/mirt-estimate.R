# Estimation. A solution is a list with the `model` and its `estimate`.
# Fits are solutions too, so the functions here take either.

# The distinct rows of `codes` with their `weights`, the heaviest first. `person` gives each row's
# pattern, or NA where that has no weight.
mirt_patterns <- function(codes, weights = rep(1, nrow(codes))) {
  merged <- call_core(mirt_patterns_cpp(codes, weights))
  used <- seq_len(sum(merged$weights > 0))
  list(
    codes = codes[merged$rows[used], , drop = FALSE], weights = merged$weights[used],
    person = used[merged$pattern]
  )
}

# By item, the weight of each of its `categories` among `persons`, who have `codes` and `weights`.
mirt_counts <- function(persons, categories) {
  call_core(mirt_counts_cpp(persons$codes, persons$weights, categories))
}

# Patterns to fit to, with the `counts` of each item's categories. A category that a resample lacks
# gets half a person who gave that answer alone, which keeps its intercept finite. The reported
# log-likelihood uses the `true_weights`, in which that person is absent.
mirt_fitting_patterns <- function(responses) {
  patterns <- mirt_patterns(responses$codes, responses$weights)
  counts <- mirt_counts(patterns, category_counts(responses$coding))
  empty <- unlist(counts) == 0
  extra <- matrix(NA_integer_, sum(empty), length(counts))
  extra[cbind(seq_len(sum(empty)), rep(seq_along(counts), lengths(counts))[empty])] <-
    sequence(lengths(counts))[empty] - 1L
  list(
    codes = if (any(empty)) rbind(patterns$codes, extra) else patterns$codes,
    weights = c(patterns$weights, rep(0.5, sum(empty))),
    true_weights = c(patterns$weights, numeric(sum(empty))),
    person = patterns$person, counts = lapply(counts, function(n) replace(n, n == 0, 0.5))
  )
}

# Whether the likelihood is taken to have one maximum, so that one start is enough.
mirt_has_one_peak <- function(model) {
  model$shape$traits == 1 && model$shape$classes == 1 && !any(model$types == "3pl") &&
    !any(model$types == "nominal" & !mirt_keyed(model))
}

# Local maxima are commonest in small data sets, where starts are also cheap.
mirt_default_starts <- function(model, patterns) {
  shape <- model$shape
  alone <- colSums(model$pattern & rowSums(model$pattern) == 1)
  weak <- any(model$types == "product") && (min(alone) < 4 || sum(patterns$weights) < 1000)
  starts <- if (mirt_has_one_peak(model)) {
    1
  } else if (shape$classes > 1) {
    line <- composite_is_placed(model) && shape$traits == 1
    shape$classes * if (line) 2 else if (length(patterns$codes) > 2e5) 3 else 8
  } else if (any(model$types == "nominal" & !mirt_keyed(model))) {
    6
  } else if (shape$traits > 1 && mirt_is_standard(model)) {
    min(8, max(if (model$exploratory) 2 else 3, 2e5 %/% length(patterns$codes)))
  } else {
    if (weak || any(model$types == "3pl")) 3 else 2
  }
  as.integer(starts)
}

# `also` holds more starts, such as the estimate of a neighbouring model. With no others, a best
# value need not recur. `wanted` is the argument `start`.
mirt_estimate <- function(patterns, model, run, starts = NULL, also = list(), most_starts = NULL,
                          wanted = NULL) {
  starts <- starts %||% mirt_default_starts(model, patterns)
  one_peak <- mirt_has_one_peak(model) || (starts == 0 && is.null(wanted))
  plan <- search_plan(starts, most_starts %||% if (one_peak) starts else 5 * starts)
  solution <- irt_kernel(model)$maximise(patterns, model, run, plan, also, wanted)
  solution$converged <- solution$estimate$converged && best_recurred(solution$starts, one_peak)
  solution
}

mirt_maximise <- function(patterns, model, run, plan, also, wanted) {
  start <- if (plan$starts > 0) mirt_starter(patterns, model, run) else identity
  plan$start <- read_start(wanted, mirt_term_table(model), "mirt_fit")
  found <- if (mirt_is_simple(model) && is.null(wanted)) {
    mirt_search_by_table(patterns, model, start, also, plan, run)
  } else {
    call_core(mirt_search_cpp(patterns, model, start, also, plan, run))
  }
  best <- list(model = model, estimate = found$estimate, starts = mirt_search_summary(found))
  c(mirt_with_likelihood(best, patterns, run), best["starts"])
}

mirt_search_summary <- function(found) {
  if (length(found) == 0) {
    abort_saltus("No start gave a finite likelihood. Check the data for odd items.", "numerical")
  }
  search_summary(found$peaks)
}

# One trait without constraints is left to the general kernel's limited-memory optimiser, whose
# steps take no longer than the data, however many items there are.
mirt_is_simple <- function(model) {
  ncol(model$pattern) == 1 && model$grid && is.null(model$constraints) &&
    !any(model$folded, model$precision > 0)
}

mirt_search_by_table <- function(patterns, model, start, also, plan, run) {
  none <- matrix(0, nrow(patterns$codes), 0)
  patterns[c("v", "w", "sizes", "tolerance")] <- list(none, none, nrow(none), 0)
  kind <- model$slots$kind
  values <- function(from) {
    if (max(abs(from$slopes)) < 0.1) from$slopes[] <- 0.2
    composite_loosen(mirt_table_values(model, c(from, list(cor = diag(1)))), model)
  }
  found <- call_core(composite_search_cpp(
    patterns, model, function(i) values(start(i)), lapply(also, values), plan, run
  ))
  if (length(found) > 0) {
    found$estimate <- list(
      slopes = cbind(found$values[kind == "a"]), intercepts = found$values[kind %in% c("d", "g")],
      root = diag(1), converged = found$converged, value = found$peaks$maxima[1]
    )
  }
  found
}

# The slopes on uncorrelated traits, and the loadings that such slopes imply.
mirt_plain_slopes <- function(estimate) estimate$slopes %*% estimate$root
mirt_standardise <- function(slopes) slopes / sqrt(mirt_logit_scale^2 + rowSums(slopes^2))

# The `aim` "replicate" asks only for the precision that a bootstrap needs. "rough" maximises EP's
# approximation, and gives a sampled `value` there.
mirt_polish <- function(solution, patterns, run, aim = "estimate") {
  model <- solution$model
  estimate <- if (mirt_is_simple(model)) {
    mirt_search_by_table(
      patterns, model, identity, list(solution$estimate), search_plan(0), run
    )$estimate
  } else {
    call_core(mirt_polish_cpp(patterns, model, solution$estimate, aim, run))
  }
  list(model = model, estimate = estimate)
}

# The integration error that every reported log-likelihood is driven under.
mirt_tolerance <- function(persons) 0.3 * max(1, sqrt(persons / 5000))

mirt_with_likelihood <- function(solution, patterns, run) {
  patterns$weights <- patterns$true_weights
  result <- call_core(mirt_likelihood_cpp(
    patterns, solution$model, solution$estimate, mirt_tolerance(sum(patterns$weights)), run
  ))
  log_likelihood <- sum(patterns$weights * result$by_pattern)
  if (!is.finite(log_likelihood)) {
    abort_saltus("The estimate has no finite likelihood. Check for odd items.", "numerical")
  }
  c(solution[c("model", "estimate")], list(
    logLik = log_likelihood, logLik.se = result$error, points = result$points,
    npar = solution$model$npar, converged = solution$estimate$converged
  ))
}

# The log-likelihood of each row of `codes`.
mirt_row_log_likelihood <- function(solution, codes, seed = 1,
                                    threads = getOption("saltus.threads", 2)) {
  patterns <- mirt_patterns(codes)
  result <- call_core(mirt_likelihood_cpp(
    patterns, solution$model, solution$estimate, mirt_tolerance(nrow(codes)),
    new_run(seed, threads, "Likelihood")
  ))
  result$by_pattern[patterns$person]
}

# Item j's category probabilities `p` and `information` at the values `u` of a'theta.
mirt_curve <- function(solution, j, u,
                       intercepts = solution$estimate$intercepts[solution$model$owner == j]) {
  mirt_curves_cpp(mirt_some_items(solution$model, j), intercepts, cbind(u))
}
