# Sampling the posterior of a Saltus model, and judging the draws.

# Unless the user set `draws`, chains that have not converged run on, up to these limits. The work
# is that of the core, about 4e9 a second.
most_draws <- 16000
most_work <- 1.5e11

# `stretch` takes the draws of the coordinates to those that are kept. `retry` allows smaller steps
# after divergences, which do not help where the classes do not separate.
saltus_bayes <- function(model, persons, mode, control, run, retry, stretch = function(x, mode) x) {
  if (!is.null(model$constraints)) model$ranks <- ranks_at(model, persons, mode$x)
  check_room(control$chains * control$draws, 2 * length(mode$x), advice = "Use fewer draws.")
  rates <- control$acceptance %||% if (retry) c(0.87, 0.96, 0.99) else 0.87
  values <- mode$peaks$maxima[seq_len(ncol(mode$modes))]
  round <- c(control[c("chains", "draws", "warmup")], acceptance = rates[1], keep = TRUE,
    slow = FALSE, explore = FALSE)
  result <- NULL
  next_round <- function(sampled) {
    x <- stretch(correct_draws(model, persons, sampled$x, sampled$basin, run), sampled$basin)
    terms <- with_seed(run$seed, terms_at(model, persons, x))
    result <<- summarise_sample(model, terms, sampled, control$chains, run)
    round <<- plan_round(round, result, rates, control, sampled$work)
  }
  modes <- mode$modes[, values > values[1] - 12, drop = FALSE]
  call_saltus(saltus_sample_cpp, model, persons, modes, round, next_round, run)
  check_labels(result, model, persons, run)
}

# Chains run on the likelihood of expectation propagation. To first order, its error moves each
# mode's draws by their covariance times the error's mean gradient, which importance sampling gives.
correct_draws <- function(model, persons, x, mode, run) {
  for (m in which(model$integration == "ep" & tabulate(mode) >= 2 * nrow(x))) {
    own <- x[, mode == m, drop = FALSE]
    some <- own[, spread_rows(ncol(own), 12), drop = FALSE]
    slope <- call_saltus(saltus_correction_cpp, model, persons, some, run)
    centred <- own - rowMeans(own)
    x[, mode == m] <- own + drop(centred %*% crossprod(centred, slope)) / ncol(own)
  }
  x
}

# Adds the share of the draws in which classes have changed places, and with it the verdict.
check_labels <- function(result, model, persons, run) {
  if (model$classes > 1) {
    terms <- term_draws(c(result, method = "bayes"), 400)
    result$swapped <- call_saltus(
      saltus_swapped_cpp, model, persons, saltus_blocks(model, terms), run
    )
  }
  result$converged <- length(sampling_faults(result)) == 0
  result
}

# The next round of sampling, or NULL. Divergences call for smaller steps and a fresh start, and
# other faults for more draws. Chains that have run on once, and are still too far off to converge
# within the limits, are left.
plan_round <- function(round, result, rates, control, work) {
  worst <- worst_diagnostics(result$diagnostics)
  rate <- rates[rates > round$acceptance][1]
  # Smaller steps do not bring chains from different modes together.
  fresh <- count_divergences(result) > 0 && !is.na(rate) && isTRUE(worst$rhat < 1.2)
  growth <- 1
  if (control$run_on) {
    room <- min(most_draws / round$draws, 1e7 / length(result$draws), most_work / work)
    short <- 400 / min(worst$ess_bulk, worst$ess_tail)
    mixed <- length(mixing_faults(result)) == 0
    hopeful <- room >= 1.25 && (round$draws == control$draws || short <= 2 * room)
    if (!mixed && hopeful) growth <- min(room, 2)
    fresh <- fresh && (mixed || hopeful) && most_work / work >= 1 + 2 * growth
  }
  if (fresh || growth > 1) {
    list(
      draws = if (growth > 1) round(round$draws * growth, -2) else round$draws,
      acceptance = if (fresh) rate else round$acceptance, keep = !fresh, slow = growth > 1,
      explore = !isTRUE(worst$rhat < 1.05)
    )
  }
}

# The fields of a Bayesian fit. Modes are numbered by their share.
summarise_sample <- function(model, terms, sampled, chains, run) {
  shares <- tabulate(sampled$basin, length(sampled$errors)) / length(sampled$basin)
  order <- order(-shares)
  sampler <- stats::setNames(
    as.data.frame(sampled$sampler),
    c("stepSize", "acceptance", "leapfrogs", "divergences", "depthLimited")
  )
  sampler$mode <- rep(replace(order(order), shares == 0, NA), each = chains)
  sampler$share <- rep(shares, each = chains)
  result <- list(
    sampler = sampler, modeShares = shares[order][shares[order] > 0], modeErrors = sampled$errors,
    modesMissed = sampled$missed, modeOf = matrix(order(order)[sampled$basin], ncol = chains)
  )
  summarise_terms(result, model, terms, run)
}

# Adds all that follows from the draws of the `terms` to `result`.
summarise_terms <- function(result, model, terms, run) {
  total <- nrow(terms)
  fixed <- model$constraints$fixed
  terms[, names(fixed)] <- rep(fixed, each = total)
  result$draws <- array(terms, c(dim(result$modeOf), ncol(terms)), list(
    iteration = NULL, chain = NULL, variable = colnames(terms)
  ))
  result$diagnostics <- diagnose_draws(terms, ncol(result$modeOf), run)
  means <- colMeans(terms)
  result$coefficients <- hold_fixed(means, model$constraints)
  result$vcov <- gram(terms - rep(means, each = total), run) / (total - 1)
  if (!is.null(model$constraints) && sum(result$sampler$acceptance) > 0.1) {
    # Ties can settle a term too, as they do two equal shares.
    held <- diag(result$vcov) <= 1e-16 * means^2 | names(means) %in% names(fixed)
    result$diagnostics[held, ] <- NA
    result$vcov <- blank_terms(result$vcov, held)
  }
  result$stages <- posterior_stages(model, terms)
  result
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

# Why more draws are needed, if they are.
mixing_faults <- function(fit) {
  worst <- worst_diagnostics(fit$diagnostics)
  rhat <- worst$rhat
  size <- min(worst$ess_bulk, worst$ess_tail)
  error <- max(fit$modeErrors)
  c(
    if (!isTRUE(rhat < 1.01)) sprintf("the largest R-hat is %.3f (it should be under 1.01)", rhat),
    if (!isTRUE(size >= 400)) sprintf("the smallest ESS is %.0f (it should be 400 or more)", size),
    if (!isTRUE(error <= 0.03)) {
      sprintf("a mode's share is known only to %.2f (it should be 0.03 or less)", error)
    }
  )
}

# Chains that give under 1% of the draws run far longer than that, and cannot bias the rest.
count_divergences <- function(fit) sum(fit$sampler$divergences[fit$sampler$share >= 0.01])

# Fewer such draws hardly move the end of a 95% interval.
has_swapped_labels <- function(fit) isTRUE(fit$swapped > 0.01)

# What is wrong with the draws, if anything.
sampling_faults <- function(fit) {
  divergences <- count_divergences(fit)
  c(
    mixing_faults(fit),
    if (divergences > 0) cli::pluralize("{divergences} iteration{?s} diverged"),
    if (has_swapped_labels(fit)) {
      sprintf("classes have changed places in %s of the draws", format_percent(fit$swapped))
    },
    if (fit$modesMissed > 0.1) {
      sprintf("modes that were not sampled hold about %s", format_percent(fit$modesMissed))
    }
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
#'   That leaves out the last class share, each item's last step and the copies of an equal
#'   covariance matrix, which follow from the others and would stop coda's multivariate diagnostics.
#' @examplesIf rlang::is_installed(c("coda", "posterior"))
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' posterior::subset_draws(posterior::as_draws(fit), "tau") |> posterior::summarise_draws()
#'
#' # Geweke's diagnostic for the first chain
#' head(coda::geweke.diag(coda::as.mcmc.list(fit))[[1]]$z)
#' @name saltus-draws
NULL

#' @rdname saltus-draws
#' @exportS3Method posterior::as_draws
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
  spreads <- rbind(layout$sd[c("g", "term")], layout$cor[c("g", "term")])
  copies <- spreads$term[spreads$g > 1 & x$model$covariance == "equal"]
  free <- !names(x$coefficients) %in% c(utils::tail(layout$pi$term, 1), last_steps, copies) &
    !is.na(x$diagnostics$rhat)
  coda::mcmc.list(
    lapply(seq_len(ncol(x$draws)), function(chain) coda::mcmc(x$draws[, chain, free]))
  )
}

#' @rdname saltus-draws
#' @exportS3Method coda::as.mcmc
as.mcmc.saltus_fit <- function(x, ...) as.mcmc.list.saltus_fit(x)
