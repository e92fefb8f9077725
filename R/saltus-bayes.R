# Sampling the posterior of a Saltus model, and judging the draws.

saltus_bayes <- function(model, persons, mode, control, run, retry) {
  total <- control$chains * control$draws
  check_memory(8 * 8 * total * length(mode$x), "Use fewer draws.")
  # A short test may not be able to separate its classes, and smaller steps do not help it.
  rates <- control$acceptance %||% if (retry) c(0.85, 0.95, 0.99) else 0.85
  for (rate in rates) {
    settings <- c(control[c("chains", "draws", "warmup")], maxDepth = 10, acceptance = rate)
    sampled <- call_saltus(saltus_sample_cpp, model, persons, mode$x, settings, run)
    sampler <- stats::setNames(
      as.data.frame(sampled$sampler),
      c("stepSize", "acceptance", "leapfrogs", "divergences", "depthLimited")
    )
    if (sum(sampler$divergences) == 0) break
  }
  blocks <- saltus_constrain_cpp(saltus_core_model(model, sum(persons$weights)), sampled$x)
  terms <- with_seed(run$seed, saltus_terms(model, blocks, persons))
  draws <- array(terms, c(control$draws, control$chains, ncol(terms)), list(
    iteration = NULL, chain = NULL, variable = colnames(terms)
  ))
  diagnostics <- diagnose_draws(terms, control$chains, run)
  means <- colMeans(terms)
  vcov <- gram(terms - rep(means, each = total), run) / (total - 1)
  list(
    coefficients = means, vcov = vcov, draws = draws,
    diagnostics = diagnostics, sampler = sampler,
    converged = length(sampling_faults(diagnostics, sampler)) == 0
  )
}

diagnose_draws <- function(terms, chains, run) {
  table <- call_core(diagnose_cpp(terms, chains, run))
  stats::setNames(as.data.frame(table), c("rhat", "ess_bulk", "ess_tail"))
}

# What is wrong with the draws, if anything.
sampling_faults <- function(diagnostics, sampler) {
  rhat <- max(diagnostics$rhat)
  size <- min(diagnostics$ess_bulk, diagnostics$ess_tail)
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
    return(rbind(coef(fit)))
  }
  draws <- matrix(fit$draws, ncol = length(coef(fit)), dimnames = list(NULL, names(coef(fit))))
  draws[round(seq(1, nrow(draws), length.out = min(most, nrow(draws)))), , drop = FALSE]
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
  coda::mcmc.list(lapply(seq_len(ncol(x$draws)), function(chain) coda::mcmc(x$draws[, chain, ])))
}

#' @rdname saltus-draws
#' @exportS3Method coda::as.mcmc
as.mcmc.saltus_fit <- function(x, ...) as.mcmc.list.saltus_fit(x)
