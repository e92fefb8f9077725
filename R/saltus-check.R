#' Posterior predictive checks of a Saltus fit
#'
#' Draws replicate data sets from the posterior (or, for a maximum-likelihood fit, from the
#' estimates), with the same covariates and missing answers, and compares them with the data in
#' three ways. Under a survey design the data are weighted, and the replicates have their effective
#' size.
#'
#' * **Sum scores.** The distribution of each dimension's sum score, and a p-value for its
#'   chi-square distance from the replicates' mean.
#' * **Items.** The share of draws in which an item's sum of squared residuals is larger in the
#'   replicate than in the data. Values near 0 or 1 mean misfit. For the residuals each person's
#'   class is drawn from its posterior, and their traits from the normal distribution with their
#'   posterior means and variances in that class. This check rarely rejects.
#' * **Pairs.** The correlation of each pair of items, as a z-score among the replicates. The sum of
#'   the squared z-scores gives one test of the whole model. It detects local dependence, unequal
#'   discriminations and missed dimensions. A pair is flagged when its z-score is beyond what the
#'   largest one reaches in 95% of the replicates.
#'
#' @param fit A fit from [fitSaltusMD()] or [fitSaltus()].
#' @param reps The number of replicate data sets.
#' @inheritParams saltus-arguments
#' @param x The result of `checkFit()`.
#' @param type Which check to return or draw.
#' @param ... Not used.
#' @return A list of class `saltus_check` with the data frames `scores`, `items` and `pairs`, which
#'   `tidy()` returns by `type`. `glance()` gives the pairwise test's `statistic` and `p.value`, the
#'   number of `flaggedPairs`, the smallest sum-score p-value, `reps`, `failed` and `nobs`.
#' @references Gelman, Meng and Stern (1996). Posterior predictive assessment of model fitness via
#'   realized discrepancies. *Statistica Sinica*, 6, 733-807.
#' @examples
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' check <- checkFit(fit, reps = 50, seed = 1)
#' check
#' plot(check)
#' @order 1
#' @export
checkFit.saltus_fit <- function(fit, reps = 100, ..., seed = NULL,
                                threads = getOption("saltus.threads", 2)) {
  reps <- check_count(reps, 20)
  model <- fit$model
  persons <- fitted_persons(fit)
  check_room(
    reps * nrow(model$items) / 2 + 2 * fit$nobs, nrow(model$items),
    advice = "Use fewer replications."
  )
  seed <- resolve_seed(seed)
  effect <- residual_design_effect(fit)
  size <- round(fit$nobs / effect)
  weights <- if (!is.null(fit$responses$survey)) persons$weights * size / fit$nobs
  observed <- if (!is.null(weights)) predictive_statistics(model, persons$codes, weights)
  persons <- subset_persons(persons, with_seed(seed, template_persons(persons$weights, size)))
  persons$weights[] <- 1
  replicate <- predictive_replicator(model, term_draws(fit, reps), persons)
  runs <- run_replicates(reps, replicate, seed, threads, "Checking fit")
  # The data's statistics in the first row, and a replicate's in each further one.
  stack <- function(name, observed = NULL) {
    do.call(rbind, c(list(observed), lapply(runs$results, `[[`, name)))
  }
  observed <- observed %||% predictive_statistics(model, persons$codes)
  structure(
    c(
      compare_scores(model, stack("scores", observed$scores)),
      compare_pairs(model, stack("pairs", observed$pairs)),
      list(
        items = data.frame(item = model$items$item, p.value = colMeans(stack("exceeds"))),
        nobs = fit$nobs, designEffect = effect, reps = length(runs$results), failed = runs$failed,
        formatVersion = format_version
      )
    ),
    class = "saltus_check"
  )
}

predictive_replicator <- function(model, draws, persons) {
  force(model)
  draws <- saltus_blocks(model, draws)
  force(persons)
  function(i) {
    blocks <- lapply(draws, function(x) x[(i - 1) %% nrow(x) + 1, , drop = FALSE])
    run <- new_run(threads = 1)
    c(
      predictive_statistics(model, draw_persons(model, blocks, persons)$codes),
      list(exceeds = call_saltus(saltus_residuals_cpp, model, persons, blocks, run) > 0)
    )
  }
}

score_grid <- function(model) {
  highest <- tapply(model$steps, model$items$dimension, sum)
  data.frame(
    dimension = factor(rep(names(highest), highest + 1), names(highest)),
    score = sequence(highest + 1) - 1L
  )
}

predictive_statistics <- function(model, codes, weights = rep(1, nrow(codes))) {
  scores <- lapply(split(seq_along(model$steps), model$items$dimension), function(items) {
    score <- rowSums(codes[, items, drop = FALSE], na.rm = TRUE)
    sum_within(cbind(weights), score + 1, sum(model$steps[items]) + 1)
  })
  correlations <- pairwise_correlations(codes, weights)
  list(scores = unlist(scores, use.names = FALSE), pairs = correlations[upper.tri(correlations)])
}

# The share of all rows whose value is at least that of the first.
rank_p_value <- function(values) mean(values >= values[1])

compare_scores <- function(model, counts) {
  grid <- score_grid(model)
  centre <- colMeans(counts)
  distances <- rowsum((t(counts) - centre)^2 / pmax(centre, 1), grid$dimension)
  limits <- apply(counts[-1, ], 2, stats::quantile, c(0.5, 0.025, 0.975), names = FALSE)
  list(
    scores = data.frame(grid,
      observed = counts[1, ], expected = limits[1, ],
      conf.low = limits[2, ], conf.high = limits[3, ]
    ),
    scoreTests = data.frame(
      dimension = rownames(distances), p.value = apply(distances, 1, rank_p_value), row.names = NULL
    )
  )
}

# Each value as a z-score among the other rows of its column, so that the data and the replicates
# are treated alike.
scores_among_others <- function(x) {
  n <- rep(colSums(!is.na(x)), each = nrow(x))
  z <- scale(x)
  z <- z * n * sqrt(pmax(n - 2, 0) / ((n - 1) * pmax((n - 1)^2 - n * z^2, 0)))
  replace(z, !is.finite(z), 0)
}

compare_pairs <- function(model, correlations) {
  # Blocks of columns keep each step short enough to interrupt.
  blocks <- split(seq_len(ncol(correlations)), seq_len(ncol(correlations)) %/% 1e4)
  z <- do.call(cbind, lapply(blocks, function(j) {
    scores_among_others(correlations[, j, drop = FALSE])
  }))
  largest <- apply(abs(z), 1, max)
  expected <- colMeans(correlations[-1, , drop = FALSE], na.rm = TRUE)
  index <- which(upper.tri(diag(nrow(model$items))), arr.ind = TRUE)
  list(
    pairs = data.frame(
      item1 = model$items$item[index[, 1]], item2 = model$items$item[index[, 2]],
      observed = correlations[1, ], expected = expected, z = z[1, ],
      flagged = abs(z[1, ]) > stats::quantile(largest[-1], 0.95, names = FALSE)
    ),
    statistic = sum(z[1, ]^2), p.value = rank_p_value(rowSums(z^2))
  )
}
