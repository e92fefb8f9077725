#' Absolute fit of a latent class model
#'
#' Compares the table of answer patterns, and the two-way table of each pair of items, with what the
#' model expects.
#'
#' \eqn{L^2 = 2 \sum n \log(n / e)} runs over the observed patterns. Persons are compared with those
#' of their group who answered the same items, and expected counts are averaged over their
#' covariates. A bivariate residual is Pearson's statistic for one pair of items over its degrees of
#' freedom; a large one shows that the two are related within classes.
#'
#' Neither statistic is chi-square distributed in sparse tables, so both get p-values from data sets
#' that are simulated from the fit and refitted. Under a survey design both are divided by a design
#' effect (see [saltus-surveys]). That is too rough for \eqn{L^2} in a sparse table, so the overall
#' test is then of the sum of the bivariate residuals. The simulated statistics are given the
#' sampling error of that design effect, which matters with few clusters.
#'
#' Score tests ask whether each pair of items, or each item and covariate, needs a direct effect,
#' and the printout suggests the strongest as a `direct` argument. They follow any design, and are
#' adjusted by Holm's method and judged at 1%. A rare pair of answers that happens not to occur
#' would leave a score's sample variance far too small, so that variance is raised towards the one
#' among 4,000 or more persons who are simulated from the fit, always with the same seed. Up to 500
#' parameters, the 100 pairs with the largest residuals are tested. A fit with continuous or count
#' items, direct effects, items that differ by group, classes of clusters or waves gets these tests
#' alone, for all pairs of up to 100 items, within waves.
#'
#' @param fit The result of [fitLCA()], [fitLPA()] or [fitLTA()].
#' @param reps The number of simulated data sets; 0 skips the bootstrap. See [saltus-parallel].
#' @param starts Random starts for each of them, besides the fit's own estimate.
#' @inheritParams saltus-arguments
#' @param x The result of `checkFit()`.
#' @param type `"pairs"` for the bivariate residuals, or in `tidy()` `"direct"` for the score tests.
#' @param ... Must be empty.
#' @return A list of class `lca_check`. `glance()` gives `L2`, its `df` (at most the number of
#'   persons less the parameters), the bootstrap `p.value`, and `p.chisq`, which is `NA` under a
#'   design or when rare patterns would distort it; `statistic` is what was tested. `tidy()` gives
#'   `item1`, `item2`, the `residual` and its `p.value` for each pair, and `plot()` draws them.
#' @references Oberski, van Kollenburg and Vermunt (2013). A Monte Carlo evaluation of three methods
#'   to detect local dependence in binary data latent class models. *Advances in Data Analysis and
#'   Classification*, 7, 267-279.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' checkFit(fit, reps = 50, seed = 1)
#' @order 1
#' @export
checkFit.lca_fit <- function(fit, reps = 500, starts = 2, ..., seed = NULL,
                             threads = getOption("saltus.threads", 2)) {
  if (!has_independent_categories(fit$model)) {
    check_unused(c(reps = !missing(reps), starts = !missing(starts)), "on a check by score tests")
    return(lca_direct_check(fit))
  }
  reps <- check_count(reps, 0, 1e6)
  starts <- check_count(starts, 0, 1e5)
  items <- names(fit$responses$coding)
  check_room(reps + 4, choose(length(items), 2), advice = "Use fewer `reps`.")
  problem <- lca_problem_of(fit, em_kernel())
  effect <- residual_design_effect(fit)
  observed <- lca_fit_statistics(problem, em_point(problem, fit$x), threads) / effect
  # In a sparse table no one factor corrects L2, so under a design the pairs give the overall test.
  by_pairs <- !is.null(fit$responses$survey)
  overall <- function(x) if (by_pairs) sum(x[-1], na.rm = TRUE) else x[1]
  p <- rep(NA_real_, length(observed))
  runs <- list(results = list(), failed = 0L)
  if (reps > 0) {
    runs <- run_replicates(reps, lca_check_simulator(fit, starts), seed, threads, "Fit check")
    runs$results <- lca_with_design_noise(runs$results, overall, design_df(fit$responses))
    tally <- function(count, x) count + (!is.na(x) & x >= observed - 1e-6)
    exceeded <- Reduce(tally, runs$results, 0)
    exceeded[1] <- sum(vapply(runs$results, overall, 0) >= overall(observed) - 1e-6, na.rm = TRUE)
    p <- (1 + exceeded) / (1 + length(runs$results))
  }
  pairs <- which(lower.tri(diag(length(items))), arr.ind = TRUE)
  structure(
    c(lca_l2_reference(fit, problem, observed[1]), list(
      L2 = observed[1], p.value = p[1], classes = fit$classes, nobs = fit$nobs,
      residuals = data.frame(
        item1 = items[pairs[, 2]], item2 = items[pairs[, 1]],
        residual = observed[-1], p.value = p[-1]
      ),
      direct = if (fit$npar <= 500) {
        lca_direct_tests(fit, pairs[utils::head(order(-observed[-1]), 100), 2:1, drop = FALSE])
      },
      replicates = vapply(runs$results, overall, 0), failed = runs$failed,
      designEffect = if (by_pairs) effect, statistic = overall(observed),
      formatVersion = format_version
    )),
    class = "lca_check"
  )
}

# The observed statistics were divided by a design effect that is itself estimated, so the simulated
# `results` are divided by chi-squares over their degrees of freedom. Those are the design's `df`
# times Satterthwaite's for the `overall` statistic, as in the F form of the Rao-Scott test.
lca_with_design_noise <- function(results, overall, df) {
  totals <- vapply(results, overall, 0)
  df <- df * 2 * mean(totals)^2 / stats::var(totals)
  if (!is.finite(df)) {
    return(results)
  }
  Map(`/`, results, stats::qchisq(stats::ppoints(length(results)), df) / df)
}

lca_check_simulator <- function(fit, starts) {
  list(fit, starts)
  function(i) {
    problem <- lca_sample_problem(fit, draw_sample(fit), em_kernel())
    found <- lca_maximise(problem, new_run(), starts, starts, list(fit$x))
    lca_fit_statistics(problem, em_point(problem, found$x))
  }
}

# L2, and then the bivariate residuals.
lca_fit_statistics <- function(problem, point, threads = getOption("saltus.threads", 2)) {
  run <- new_run(1L, threads, "Residuals")
  c(lca_l2(problem, point), call_core(lca_residuals_cpp(problem, point$parameters, run)))
}

# Numbers the sets of persons who answered the same items, and whose group has the same sizes.
lca_answer_sets <- function(problem) {
  gaps <- if (anyNA(problem$codes)) is.na(problem$codes)
  keys <- cbind(gaps, if (problem$model$sizes_by_group) problem$persons$group)
  if (is.null(keys)) rep(1L, nrow(problem$codes)) else lca_row_ids(keys)
}

lca_l2 <- function(problem, point) {
  set <- lca_answer_sets(problem)
  set_size <- rowsum(problem$weights, set)[, 1]
  if (length(problem$rows) > 0 && problem$classes > 1) {
    point <- lca_averaged_point(problem, point, set, set_size)
  } else if (length(problem$rows) > 0) {
    problem[c("rows", "design")] <- list(set, matrix(0, length(set_size)))
    point <- lca_point(problem, point$parameters)
  }
  expected <- log(set_size[set[!duplicated(point$pattern)]]) + point$log_likelihood
  2 * sum(point$weights * (log(point$weights) - expected))
}

# The model in which the persons of each set share their mean class probabilities. It has one
# covariate row per set, which holds those probabilities' logits.
lca_averaged_point <- function(problem, point, set, set_size) {
  logits <- seq_len((problem$classes - 1) * ncol(problem$design))
  prior <- lca_class_probabilities(problem$design, point$parameters[logits])
  mean_prior <- rowsum(prior[problem$rows, , drop = FALSE] * problem$weights, set) / set_size
  log_prior <- log(mean_prior + 1e-300)
  problem[c("rows", "design")] <- list(set, log_prior[, -1, drop = FALSE] - log_prior[, 1])
  lca_point(problem, c(diag(problem$classes - 1), point$parameters[-logits]))
}

# The chi-square reference is trusted for independent persons, at least five per possible pattern,
# if the rare patterns move L2's mean by under a fifth of its SD.
lca_l2_reference <- function(fit, problem, l2) {
  answered <- !is.na(problem$codes[!duplicated(lca_answer_sets(problem)), , drop = FALSE])
  patterns <- round(exp(answered %*% log(problem$categories)))
  df <- if (is.null(fit$model$scales$w)) min(sum(patterns - 1), fit$nobs) - fit$npar else NA_real_
  trusted <- isTRUE(df > 0) && is.null(fit$responses$survey) &&
    sum(patterns) <= min(fit$nobs / 5, 1e5) &&
    abs(lca_l2_bias(problem, fit$x, answered)) < sqrt(2 * df) / 5
  list(df = df, p.chisq = if (trusted) stats::pchisq(l2, df, lower.tail = FALSE) else NA_real_)
}

# The sum over all patterns of the mean deviance of a Poisson count, less the 1 that chi-square
# gives it. `answered` has a row for each set of answered items.
lca_l2_bias <- function(problem, x, answered) {
  sets <- lca_answer_sets(problem)
  sizes <- rowsum(problem$weights, sets, reorder = FALSE)
  rows <- problem$rows[!duplicated(sets)]
  expected <- unlist(lapply(seq_along(sizes), function(set) {
    answers <- Map(function(count, seen) if (seen) seq_len(count) - 1L else NA_integer_,
                   unname(problem$categories), answered[set, ])
    codes <- as.matrix(expand.grid(answers))
    if (length(problem$rows) > 0) problem$rows <- rep(rows[set], nrow(codes))
    sizes[set] * exp(lca_row_loglik(problem, em_theta(problem, x), codes))
  }))
  rare <- pmax(expected[expected < 20], 1e-300)
  deviance <- Reduce(`+`, lapply(1:60, function(n) stats::dpois(n, rare) * 2 * n * log(n / rare)))
  sum(deviance - 1) + sum(1 / (6 * expected[expected >= 20]))
}
