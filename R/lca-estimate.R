# The line to the C++ core. Nothing here checks users' input, warns or names a term, so resampling
# and model comparison can call it many times.

# What the core needs to know. `model` has `classes`, `ordinal` (by item) and `bayes`. A category
# may be absent from the codes, and weights may be 0.
lca_problem <- function(responses, model, covariates = NULL) {
  list(
    codes = responses$codes, weights = responses$weights,
    categories = category_counts(responses$coding), ordinal = model$ordinal,
    steps = lapply(responses$coding, category_steps),
    classes = model$classes, bayes = model$bayes, constraints = model$constraints,
    rows = covariates$row %||% integer(), design = covariates$distinct %||% matrix(1)
  )
}

# The number of parameters of each item.
lca_item_sizes <- function(problem, categories = problem$categories) {
  free <- pmax(unname(categories) - 1, 0)
  ifelse(problem$ordinal & free > 0, free + problem$classes - 1, free * problem$classes)
}

lca_parameter_count <- function(problem, categories = problem$categories) {
  (problem$classes - 1) * ncol(problem$design) + sum(lca_item_sizes(problem, categories))
}

# Maximises from `starts` random starts, the parameter vectors in `given`, and `start`, which comes
# from read_start(). The result is that of lca_point(), with `npar`, `converged` and `starts`. It
# has `derivatives` if `se`, where NA means in a small model. Classes are in order of size if
# `by_size`.
lca_estimate <- function(problem, starts, most_starts = starts, given = list(), se = FALSE,
                         start = NULL, by_size = TRUE, run = new_run()) {
  if (problem$classes == 1) starts <- most_starts <- 1L
  if (is.na(se)) se <- lca_parameter_count(problem) <= 1500
  lca_check_memory(problem, most_starts, se, run$threads)
  options <- c(search_plan(starts, most_starts), list(
    given = given, se = se, by_size = by_size, start = start
  ))
  core <- call_core(lca_fit_cpp(problem, options, run))
  item <- rep(seq_along(problem$categories), problem$categories)
  observed <- tabulate(item[core$point$shares > 0], length(problem$categories))
  held <- length(core$point$parameters) - core$size
  c(lca_with_likelihood(core$point, problem), list(
    npar = lca_parameter_count(problem, observed) - held, converged = core$converged,
    derivatives = core$derivatives, starts = search_summary(core$peaks)
  ))
}

lca_check_memory <- function(problem, starts, se, threads) {
  classes <- problem$classes
  size <- lca_parameter_count(problem)
  cells <- sum(problem$categories) + ncol(problem$design)
  search <- 2 * starts * size + 4 * threads * (classes + 3) * (nrow(problem$design) + 64 * cells)
  errors <- if (se) 6 * size^2 + cells^2 * (4 * classes^2 + 4) else 0
  check_memory(
    8 * (search + errors + 4 * nrow(problem$codes) * classes),
    "Use fewer classes or starts, or `se = FALSE`."
  )
}

# The model at `parameters`: `logLik`, `objective` (with the prior), `sizes`, `probabilities` (cells
# x classes), each person's `pattern`, and by pattern `posterior`, `log_likelihood` and `weights`.
lca_point <- function(problem, parameters, derivatives = FALSE) {
  run <- new_run(1L, 1L, "Latent classes")
  point <- lca_with_likelihood(call_core(lca_point_cpp(problem, parameters, run)), problem)
  if (derivatives) point$derivatives <- call_core(lca_derivatives_cpp(problem, parameters, run))
  point
}

lca_with_likelihood <- function(point, problem) {
  c(point, list(logLik = sum(point$weights * point$log_likelihood), problem = problem))
}

lca_posterior <- function(point) point$posterior[point$pattern, , drop = FALSE]

# The log-likelihood of each row of `codes` under a model without covariates.
lca_row_loglik <- function(problem, parameters, codes) {
  problem[c("codes", "weights")] <- list(codes, rep(1, nrow(codes)))
  point <- lca_point(problem, parameters)
  point$log_likelihood[point$pattern]
}
