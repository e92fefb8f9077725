# The rule of compareStructures(). For two kinds, the log odds of the first add up from:
#   categorical, mixed  1 if the first is of that kind, and -1 if the second is
#   lead                asinh(its lead by the criterion / 3)
#   fit                 asinh(its lead by AIC / 10), over all the candidates of the two kinds
#   shortfall           for the one that leads, minus asinh(s / 2): its lead falls s + 1 SDs short
#                       of that in samples simulated from it
# The weights are those of most likelihood on simulated data; data-raw/structure-rule.R fits them.
structure_rules <- list(
  calibrated = c(categorical = -0.27, mixed = -1.26, lead = 1.59, fit = 1.53, shortfall = 1.09),
  plain = c(categorical = -0.25, mixed = -1.47, lead = 1.38, fit = 1.94, shortfall = 0)
)

# Under this probability the verdict is ambiguous, and over this misfit the winner fits badly.
least_probability <- 0.9
most_misfit <- 0.04

kind_pairs <- function() asplit(utils::combn(structure_kinds, 2), 2)

# Pairs of kinds x the terms of the rule, for the finalists' `logLik`. `samples` come from
# cross_fit(), and may be NULL.
rule_terms <- function(evidence, samples, logLik = evidence$logLik) {
  criterion <- evidence_criterion(evidence, logLik)
  aic <- evidence$aic - 2 * (logLik - evidence$logLik)
  t(vapply(kind_pairs(), function(pair) {
    lead <- diff(criterion[pair])[[1]]
    ranked <- if (lead > 0) pair else rev(pair)
    short <- max(-lead_score(logLik, samples, ranked, ranked[1]) - 1, 0, na.rm = TRUE)
    c(
      categorical = -diff(pair == "categorical"), mixed = -diff(pair == "mixed"),
      lead = asinh(lead / 3), fit = asinh(diff(aic[pair])[[1]] / 10),
      shortfall = -sign(lead) * asinh(short / 2)
    )
  }, structure_rules$plain))
}

# The first of a `pair` minus the second, in the log-likelihood of the samples from `truth`.
simulated_gaps <- function(samples, pair, truth) {
  (samples[[pair[1]]] - samples[[pair[2]]])[samples$truth == truth]
}

# The observed gap as a z-score among those. A unit of variance allows for the climbs' tolerance.
lead_score <- function(logLik, samples, pair, truth) {
  if (sum(samples$truth == truth) < 2) {
    return(NA_real_)
  }
  gaps <- simulated_gaps(samples, pair, truth)
  (logLik[[pair[1]]] - logLik[[pair[2]]] - mean(gaps)) / sqrt(stats::var(gaps) + 1)
}

# By kind, from the log odds of each pair.
kind_probabilities <- function(odds) {
  against <- matrix(0, 3, 3)
  against[lower.tri(against)] <- odds
  stats::setNames(proportions(1 / rowSums(exp(against - t(against)))), structure_kinds)
}

rule_probabilities <- function(evidence, samples, logLik = evidence$logLik) {
  rule <- structure_rules[[if (NROW(samples) > 3) "calibrated" else "plain"]]
  odds <- rule_terms(evidence, samples, logLik) %*% rule
  if (isTRUE(evidence$thin)) odds[1] <- bounded_odds(odds[1], samples, logLik)
  kind_probabilities(odds)
}

# The weights were not fitted to so few items or persons, with which classes and traits fit alike
# and thrift alone would decide. So the log `odds` of classes against traits go no further than the
# data are unlike the loser's samples, or without those, than the gap in log-likelihood.
bounded_odds <- function(odds, samples, logLik) {
  pair <- structure_kinds[if (odds > 0) 1:2 else 2:1]
  z <- lead_score(logLik, samples, pair, pair[2])
  most <- if (is.na(z)) -diff(logLik[pair]) else sign(z) * z^2 / 2
  sign(odds) * min(abs(odds), max(most, 0))
}

likely_kind <- function(probabilities) {
  if (max(probabilities) >= least_probability) names(which.max(probabilities)) else "ambiguous"
}

# The fields of the result that hold the verdict.
judge_structures <- function(race, fits, reps, seed, threads) {
  logLik <- vapply(fits, `[[`, 0, "logLik")
  evidence <- finalist_evidence(race, logLik, nobs(fits[[1]]))
  samples <- calibration_samples(race, evidence, reps, seed, threads)
  probabilities <- rule_probabilities(evidence, samples)
  pair <- names(sort(probabilities, decreasing = TRUE))[1:2]
  criterion <- evidence_criterion(evidence)
  stopped <- Filter(function(runner) {
    behind <- runner$criterion - race$finalists[[pair[1]]]$criterion
    runner$kind != pair[1] && runner$lastGain > max(behind, 0)
  }, race$runners)
  on_all <- evidence$price + log(nobs(fits[[1]]) / race$course$persons) * evidence$npar -
    2 * logLik / race$course$effect
  reasons <- c(
    if (likely_kind(probabilities) == "ambiguous") doubt(evidence, samples, pair),
    if (length(stopped) > 0) "stopped",
    if (length(runaway_traits(fits[[pair[1]]])) > 0) "unbounded",
    if (which.min(on_all) != which.min(criterion) && names(which.min(on_all)) != pair[1]) "slight"
  )
  gaps <- with_seed(seed, runner_gaps(race$finalists[[pair[1]]], race$course))
  list(
    verdict = if (length(reasons) == 0) pair[1] else "ambiguous", leaning = pair[1],
    probability = probabilities[[pair[1]]], probabilities = probabilities,
    reasons = as.character(reasons), stopped = as.character(names(stopped)),
    lead = min(criterion[names(criterion) != pair[1]]) - criterion[[pair[1]]],
    needed = if (any(c("close", "split", "mimicry") %in% reasons) && !is.null(samples)) {
      persons_needed(race, evidence, pair, seed, threads)
    } else if (any(c("unlike", "slight") %in% reasons)) {
      Inf
    } else {
      NA_real_
    },
    misfit = correlation_misfit(gaps), evidence = evidence, crossFit = samples,
    calibration = count_verdicts(evidence, samples)
  )
}

# Why the first of the `pair` is not clearly right.
doubt <- function(evidence, samples, pair) {
  criterion <- evidence_criterion(evidence)
  if (prod(diff(criterion[pair]), diff(evidence$aic[pair])) < -100) {
    return("split")
  }
  if (is.null(samples) || diff(criterion[pair]) < 10) {
    return("close")
  }
  # Samples inherit what the first's further parameters gained by chance.
  inherited <- c(max(-diff(evidence$npar[pair]), 0) / 2, 0)
  if (isTRUE(lead_score(evidence$logLik[pair] + inherited, samples, pair, pair[1]) < -3)) {
    return("unlike")
  }
  mimicked <- 2 * simulated_gaps(samples, pair, pair[2]) > -diff(evidence$price[pair])
  if (isTRUE(mean(mimicked) >= 0.5)) "mimicry" else "close"
}
