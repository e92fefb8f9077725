#' Plausible values
#'
#' Draws each person's traits from their posterior, given their answers, group and covariates.
#' Analyses of plausible values are right for the population, where those of point scores are not:
#' EAPs vary too little and WLEs too much.
#'
#' Put every variable that the analysis will use among the fit's `traitCovariates`, or its effect
#' is drawn towards 0. Analyse each set on its own, and never their average. [poolAnalyses()] then
#' combines the results.
#'
#' Each set starts with a fresh draw of the parameters from their sampling distribution, which
#' follows any survey design. The traits are then drawn by an independence sampler from their mode.
#' All sets are on one scale, that of the estimated items: a draw is linked back to their curves,
#' so it cannot move the origin or the unit. Where anchors set the scale, they do that already.
#'
#' If the fit has clusters, such as schools, the traits are drawn with a random effect of the
#' cluster, so that clusters differ as much as they do in the population. Replicate weights and
#' `newdata` name no clusters. There, put the clusters' mean scores among the `traitCovariates`.
#'
#' @param fit A fit from [fitMIRT()].
#' @param n The number of sets.
#' @inheritParams predict.mirt_fit
#' @param parameters `"fixed"` holds the parameters at their estimates.
#' @return A list of `n` matrices, with a row for each input row and a column for each trait.
#' @references Mislevy (1991). Randomization-based inference about latent variables from complex
#'   samples. *Psychometrika*, 56, 177-196.
#' @examples
#' pupils <- fciSim[1:1000, ]
#' pupils$pretest <- rowSums(pupils[21:30])
#' fit <- fitMIRT(pupils, items = 1:20, traitCovariates = ~pretest)
#' values <- plausibleValues(fit, 5, seed = 1)
#' poolAnalyses(lapply(values, function(set) lm(set[, "F1"] ~ pupils$pretest)))
#' @export
plausibleValues <- function(fit, n = 10, newdata = NULL, ..., parameters = c("drawn", "fixed"),
                            group = NULL, na = NULL, seed = NULL,
                            threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  fit <- mirt_check_has_traits(mirt_open(fit), "plausible values")
  n <- check_count(n, max = 1e4)
  persons <- mirt_persons(fit, newdata, na, group)
  check_room(persons$responses$n_rows, n * ncol(fit$slopes) / 4, advice = "Use a smaller `n`.")
  drawn <- check_choice(parameters, c("drawn", "fixed")) == "drawn"
  redraw <- if (drawn) mirt_parameter_sampler(fit, threads) else function() list(fit)
  codes <- persons$responses$codes
  cluster <- mirt_person_clusters(persons$responses)
  guard_memory({
    keep_scale <- if (drawn) with_seed(1, mirt_scale_keeper(fit))
    with_seed(seed, lapply(seq_len(n), function(set) {
      own <- redraw()
      found <- mirt_draw_traits(own[[1]], codes, persons$covariates, cluster, threads)
      traits <- if (drawn) keep_scale(own, found$theta, found$cell_of) else found$theta
      expand_rows(structure(traits, dimnames = list(NULL, colnames(fit$slopes))), persons$responses)
    }))
  })
}

# Each person's cluster, numbered from 1. NULL unless some persons share one.
mirt_person_clusters <- function(responses) {
  unit <- responses$survey$unit[responses$rows]
  if (anyDuplicated(unit)) match(unit, unique(unit))
}

# The persons' traits, `theta`, and the cell that each was drawn in. With clusters this is a Gibbs
# sampler, which forgets its start within a few sweeps because the answers inform every draw.
mirt_draw_traits <- function(fit, codes, covariates, cluster, threads) {
  cell_of <- covariates$group
  if (identical(fit$model$by, "class")) {
    run <- new_run(threads = threads)
    cell_of <- draw_categories(mirt_posterior_means(fit, codes, covariates, run)$classes)
  }
  traits <- seq_len(ncol(fit$slopes))
  prior <- list(effects = matrix(0, nrow(codes), length(traits)), within = traits * 0 + 1)
  sweeps <- if (is.null(cluster) || fit$model$shape$points) 1 else 12
  for (sweep in seq_len(sweeps)) {
    if (sweep > 1) prior <- draw_cluster_effects(found$rest, cluster)
    found <- mirt_by_cell(fit, cell_of, function(cell, rows) {
      v <- covariates$v[rows, , drop = FALSE]
      task <- mirt_scoring_task(fit$model, cell, codes[rows, , drop = FALSE], v)
      means <- task$persons$means[, traits]
      task$persons$means[, traits] <- means + prior$effects[rows, ]
      task$cell$precision[traits] <- 1 / prior$within
      run <- new_run(threads = threads)
      z <- call_core(mirt_draw_persons_cpp(task$persons, fit$model, task$cell, run))
      z <- z[, traits, drop = FALSE]
      list(theta = mirt_cell_traits(cell, z), rest = z - means)
    })
  }
  list(theta = found$theta, cell_of = cell_of)
}

# One draw from the posterior of x = effect of the cluster + error, for each column of `x`, whose
# variance is about 1: the `effects` by person, and the variance `within` clusters. The effects' SD
# has a flat prior up to 1.5. Five imagined persons keep `within` in bounds when clusters are tiny.
draw_cluster_effects <- function(x, cluster) {
  sizes <- tabulate(cluster)
  means <- rowsum(x, cluster) / sizes
  within <- (colSums((x - means[cluster, ])^2) + 4) /
    stats::rchisq(ncol(x), length(cluster) - length(sizes) + 5)
  grid <- seq(0.005, 1.5, by = 0.01)^2
  effects <- vapply(seq_len(ncol(x)), function(k) {
    noise <- within[k] / sizes
    total <- outer(noise, grid, `+`)
    logs <- -colSums(log(total) + means[, k]^2 / total) / 2
    between <- grid[sample.int(length(grid), 1, prob = exp(logs - max(logs)))]
    trust <- between / (between + noise)
    stats::rnorm(length(sizes), trust * means[, k], sqrt(trust * noise))
  }, numeric(length(sizes)))
  list(effects = matrix(effects, length(sizes))[cluster, , drop = FALSE], within = within)
}
