# Sampling the posterior of a Saltus model, and judging the draws.

# `stretch` takes the draws of the coordinates to those that are kept.
saltus_bayes <- function(model, persons, mode, control, run, retry, stretch = identity) {
  if (!is.null(model$constraints)) model$ranks <- ranks_at(model, persons, mode$x)
  total <- control$chains * control$draws
  check_room(total, 2 * length(mode$x), advice = "Use fewer draws.")
  # A short test may not be able to separate its classes, and smaller steps do not help it.
  rates <- control$acceptance %||% if (retry) c(0.85, 0.95, 0.99) else 0.85
  values <- mode$peaks$maxima[seq_len(ncol(mode$modes))]
  modes <- mode$modes[, values > values[1] - 10, drop = FALSE]
  for (rate in rates) {
    settings <- c(control[c("chains", "draws", "warmup")], maxDepth = 10, acceptance = rate)
    sampled <- call_saltus(saltus_sample_cpp, model, persons, modes, settings, run)
    sampler <- stats::setNames(
      as.data.frame(sampled$sampler),
      c("stepSize", "acceptance", "leapfrogs", "divergences", "depthLimited", "mode")
    )
    if (sum(sampler$divergences) == 0) break
    # Nor do smaller steps bring chains from different modes together.
    if (isTRUE(max(diagnose_draws(t(sampled$x), control$chains, run)$rhat) > 1.2)) break
  }
  terms <- with_seed(run$seed, terms_at(model, persons, stretch(sampled$x)))
  fixed <- model$constraints$fixed
  terms[, names(fixed)] <- rep(fixed, each = total)
  draws <- array(terms, c(control$draws, control$chains, ncol(terms)), list(
    iteration = NULL, chain = NULL, variable = colnames(terms)
  ))
  diagnostics <- diagnose_draws(terms, control$chains, run)
  means <- colMeans(terms)
  vcov <- gram(terms - rep(means, each = total), run) / (total - 1)
  if (!is.null(model$constraints) && sum(sampler$acceptance) > 0.1) {
    # Ties can settle a term too, as they do two equal shares.
    held <- diag(vcov) <= 1e-16 * means^2 | names(means) %in% names(fixed)
    diagnostics[held, ] <- NA
    vcov <- blank_terms(vcov, held)
  }
  list(
    coefficients = hold_fixed(means, model$constraints), vcov = vcov, draws = draws,
    diagnostics = diagnostics, sampler = sampler, modeShares = sampled$shares,
    stages = posterior_stages(model, terms),
    converged = length(sampling_faults(diagnostics, sampler)) == 0 &&
      !misses_modes(sampled$shares, sampler)
  )
}

# The rank of each of the core's classes, which constraints may have taken out of the usual order.
ranks_at <- function(model, persons, x) {
  model$order <- NULL
  shares <- matrix(expected_shares(model, with_seed(1, terms_at(model, persons, x))), model$classes)
  stage_ranks(model, shares) - 1L
}

# A term whose draws never move has the worst values.
diagnose_draws <- function(terms, chains, run) {
  table <- call_core(diagnose_cpp(terms, chains, run))
  table[is.na(table)] <- c(Inf, 0, 0)[col(table)[is.na(table)]]
  stats::setNames(as.data.frame(table), c("rhat", "ess_bulk", "ess_tail"))
}

# Fixed terms have no diagnostics.
worst_diagnostics <- function(diagnostics) {
  known <- stats::na.omit(diagnostics)
  data.frame(rhat = max(known$rhat), lapply(known[c("ess_bulk", "ess_tail")], min))
}

# Whether the modes from which no chain began hold a tenth of the posterior.
misses_modes <- function(shares, sampler) sum(shares[-sampler$mode]) > 0.1

# Whether a fit stands for more than one solution, or for one that may well not be the best.
has_several_modes <- function(fit) {
  found_once <- !is.null(fit$starts) && !best_recurred(fit$starts, fit$model$classes == 1)
  if (is.null(fit$draws)) {
    return(found_once)
  }
  rhat <- worst_diagnostics(fit$diagnostics)$rhat
  (found_once && nrow(fit$starts$maxima) > 1) ||
    (!is.null(fit$modeShares) && misses_modes(fit$modeShares, fit$sampler)) ||
    isTRUE(rhat > 1.01 && length(unique(fit$sampler$mode)) > 1) ||
    isTRUE(rhat > 1.3 && nrow(fit$draws) >= 200 && ncol(fit$draws) > 1)
}

# What is wrong with the draws, if anything.
sampling_faults <- function(diagnostics, sampler) {
  worst <- worst_diagnostics(diagnostics)
  rhat <- worst$rhat
  size <- min(worst$ess_bulk, worst$ess_tail)
  divergences <- sum(sampler$divergences)
  c(
    if (!isTRUE(rhat < 1.01)) sprintf("the largest R-hat is %.3f (it should be under 1.01)", rhat),
    if (!isTRUE(size >= 400)) sprintf("the smallest ESS is %.0f (it should be 400 or more)", size),
    if (divergences > 0) cli::pluralize("{divergences} iteration{?s} diverged")
  )
}

# Draws x terms: all of them, or `most` spread evenly over the chains. An ML fit has one row.
term_draws <- function(fit, most = Inf) {
  if (fit$method == "ml") {
    return(rbind(fit$coefficients))
  }
  terms <- names(fit$coefficients)
  draws <- matrix(fit$draws, ncol = length(terms), dimnames = list(NULL, terms))
  draws[spread_rows(nrow(draws), most), , drop = FALSE]
}

check_bayesian <- function(fit, purpose, arg = rlang::caller_arg(fit)) {
  check_class(fit, "saltus_fit", "a Saltus fit", arg)
  if (fit$method != "bayes") {
    abort_saltus(c(
      "{.arg {arg}} was fitted by maximum likelihood, so it has no draws {purpose}.",
      i = "Refit with {.code method = \"bayes\"}."
    ))
  }
}

#' Posterior draws of a Saltus fit
#'
#' Hands the draws to the posterior and coda packages, and so to everything built on them.
#'
#' @param x A Bayesian fit from [fitSaltusMD()].
#' @param ... Not used.
#' @return `as_draws()` gives a `draws_array`; `as.mcmc.list()` and `as.mcmc()` an `mcmc.list`.
#'   That leaves out the last class share and each item's last step, which follow from the others
#'   and would stop coda's multivariate diagnostics.
#' @examplesIf requireNamespace("coda", quietly = TRUE)
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' posterior::subset_draws(posterior::as_draws(fit), "tau") |> posterior::summarise_draws()
#'
#' # Geweke's diagnostic for the first chain
#' head(coda::geweke.diag(coda::as.mcmc.list(fit))[[1]]$z)
#' @name saltus-draws
NULL

#' @importFrom posterior as_draws
#' @export
posterior::as_draws

#' @rdname saltus-draws
#' @export
as_draws.saltus_fit <- function(x, ...) {
  check_bayesian(x, "to convert")
  posterior::as_draws_array(x$draws)
}

#' @rdname saltus-draws
#' @exportS3Method coda::as.mcmc.list
as.mcmc.list.saltus_fit <- function(x, ...) {
  check_bayesian(x, "to convert")
  layout <- saltus_layout(x$model)
  last_steps <- layout$step$term[layout$step$l == x$model$steps[layout$step$i]]
  free <- !names(x$coefficients) %in% c(utils::tail(layout$pi$term, 1), last_steps) &
    !is.na(x$diagnostics$rhat)
  coda::mcmc.list(
    lapply(seq_len(ncol(x$draws)), function(chain) coda::mcmc(x$draws[, chain, free]))
  )
}

#' @rdname saltus-draws
#' @exportS3Method coda::as.mcmc
as.mcmc.saltus_fit <- function(x, ...) as.mcmc.list.saltus_fit(x)
