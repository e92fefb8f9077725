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

# Local maxima are commonest in small data sets, where starts are also cheap.
mirt_default_starts <- function(model, patterns) {
  if (ncol(model$pattern) == 1) {
    return(if (any(model$types == "3pl")) 3L else 1L)
  }
  as.integer(min(8, max(if (model$exploratory) 2 else 3, 2e5 %/% length(patterns$codes))))
}

# `also` holds more starts, such as the estimate of a neighbouring model. With no others, a best
# value need not recur. `wanted` comes from read_start().
mirt_estimate <- function(patterns, model, run, starts = NULL, also = list(), most_starts = NULL,
                          wanted = NULL) {
  starts <- starts %||% mirt_default_starts(model, patterns)
  start <- if (starts > 0) mirt_starter(patterns, model, run) else identity
  one_peak <- ncol(model$pattern) == 1 && !any(model$types == "3pl")
  plan <- search_plan(starts, most_starts %||% if (one_peak) starts else 5 * starts)
  plan$start <- wanted
  found <- if (mirt_is_simple(model) && is.null(wanted)) {
    mirt_search_simple(patterns, model, start, also, plan, run)
  } else {
    call_core(mirt_search_cpp(patterns, model, start, also, plan, run))
  }
  best <- list(model = model, estimate = found$estimate, starts = mirt_search_summary(found))
  solution <- c(mirt_with_likelihood(best, patterns, run), best["starts"])
  solution$converged <- solution$converged && best_recurred(best$starts, one_peak || starts == 0)
  solution
}

mirt_search_summary <- function(found) {
  if (length(found) == 0) {
    abort_saltus("No start gave a finite likelihood. Check the data for odd items.", "numerical")
  }
  search_summary(found$peaks)
}

# A model with one trait and no constraints is a composite one with a single cell, and the steps of
# that climb take no longer than the data, however many items there are.
mirt_is_simple <- function(model) {
  ncol(model$pattern) == 1 && model$grid && is.null(model$constraints) &&
    !any(model$folded, model$precision > 0)
}

mirt_search_simple <- function(patterns, model, start, also, plan, run) {
  slopes <- max(model$index)
  index <- cbind(c(model$index, slopes + seq_along(model$owner), 0L, 0L, 0L))
  links <- c(integer(slopes), mirt_is_guess(model))
  cell <- c(model, list(
    shape = list(
      traits = 1, points = 0, classes = 1, bent = 0, testlets = 0, shifts = 0, logits = 0
    ),
    map = list(
      index = index, held = cbind(rev(seq_along(index) == 2) + 0), links = links,
      units = 1 + 0 * links
    ),
    testlet = integer(length(model$types)), centre = numeric(), density = "normal", pseudo = 0,
    rough = FALSE
  ))
  none <- matrix(0, nrow(patterns$codes), 0)
  patterns[c("v", "w", "sizes", "tolerance")] <- list(none, none, nrow(none), 0)
  values <- function(from) {
    if (max(abs(from$slopes)) < 0.1) from$slopes[] <- 0.2
    cbind(c(from$slopes, pmax(from$intercepts, ifelse(mirt_is_guess(model), 0.01, -Inf)), 0, 1, 0))
  }
  found <- call_core(
    composite_search_cpp(
      patterns, cell, function(i) values(start(i)), lapply(also, values), plan, run
    )
  )
  if (length(found) > 0) {
    items <- seq_along(model$types)
    found$estimate <- list(
      slopes = found$values[items, , drop = FALSE], root = diag(1), converged = found$converged,
      intercepts = found$values[length(items) + seq_along(model$owner)],
      value = found$peaks$maxima[1]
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
    mirt_search_simple(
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
