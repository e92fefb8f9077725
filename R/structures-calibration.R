# The evidence of the three finalists, and its distribution if each of them were true.

# By kind, as on a simple random sample of `size` persons: the finalist's `logLik`, its `npar`, the
# `price` that the criterion adds to -2 logLik, and the lowest `aic` of any candidate. A
# log-likelihood of more `persons` than the course has is scaled down, but for the half unit that
# each parameter gains by chance. It is `thin` under 300 persons, or 8 steps over all items.
finalist_evidence <- function(race, logLik, persons) {
  course <- race$course
  npar <- vapply(race$finalists, function(runner) runner$solution$npar + 0, 0)
  logLik <- (logLik / course$effect - npar / 2) * course$persons / persons + npar / 2
  price <- log(course$persons) * npar + vapply(race$finalists, `[[`, 0, "searchCost")
  size <- max(50, round(course$persons / max(course$effect, 1)))
  aic <- function(runner) runner$criterion - (log(course$persons) - 2) * runner$solution$npar
  spare <- vapply(race$finalists, function(finalist) {
    own <- Filter(function(runner) runner$kind == finalist$kind, race$runners)
    aic(finalist) - min(vapply(own, aic, 0))
  }, 0)
  list(
    logLik = logLik, npar = npar, price = price,
    aic = price - (log(course$persons) - 2) * npar - 2 * logLik - spare,
    size = size, thin = size < 300 || sum(category_counts(course$responses$coding) - 1) < 8
  )
}

# By kind, what the verdict compares. Lower is better.
evidence_criterion <- function(evidence, logLik = evidence$logLik) evidence$price - 2 * logLik

# Simulates a sample from the finalist of each kind in `truths`, with the course's missing answers,
# and fits those of `kinds` to it. Gives each sample's `truth`, and by kind its log-likelihood.
cross_fit <- function(race, size, truths, seed, threads, kinds = structure_kinds) {
  course <- race$course
  engines <- lapply(race$finalists[kinds], function(runner) form_engine(runner$form, course))
  solutions <- lapply(race$finalists[kinds], `[[`, "solution")
  template <- course$responses[c("codes", "weights", "coding")]
  runs <- run_replicates(length(truths), function(i) {
    persons <- subset_responses(template, template_persons(template$weights, size))
    drawn <- engines[[truths[i]]]$draw(solutions[[truths[i]]], size)
    persons$codes[] <- replace(drawn, is.na(persons$codes), NA)
    persons$weights[] <- 1
    unlist(Map(function(engine, solution) engine$refit(solution, persons), engines, solutions))
  }, seed, threads, "Calibrating")
  data.frame(truth = truths[runs$index], do.call(rbind, runs$results))
}

# `reps` samples from each finalist. By default there are 6, and 18 if the verdict may turn on them.
calibration_samples <- function(race, evidence, reps, seed, threads) {
  draw <- function(reps, seed) {
    cross_fit(race, evidence$size, rep(structure_kinds, reps), seed, threads)
  }
  if (!is.null(reps)) {
    return(if (reps > 0) draw(reps, seed))
  }
  samples <- draw(6, seed)
  chance <- max(rule_probabilities(evidence, samples))
  if (abs(stats::qlogis(chance) - stats::qlogis(least_probability)) > 0.5) {
    return(samples)
  }
  rbind(samples, draw(12, bitwXor(seed, 1L)))
}

# True kinds x verdicts, when each sample takes the place of the data.
count_verdicts <- function(evidence, samples) {
  if (!is.null(samples)) {
    verdicts <- apply(samples[structure_kinds], 1, function(logLik) {
      likely_kind(rule_probabilities(evidence, samples, logLik))
    })
    unclass(table(
      truth = factor(samples$truth, structure_kinds),
      verdict = factor(verdicts, c(structure_kinds, "ambiguous"))
    ))
  }
}

# How many persons would give each of a `pair` a clear lead four times in five, were it true. A
# model that the other contains is passed over, since it never leads by more than the other's price.
# Inf if that is more persons than can count, or if half would have done: then neither is true.
persons_needed <- function(race, evidence, pair, seed, threads) {
  most <- most_weighed(race$course$responses) / race$course$persons
  least <- 1.25
  if (most < least) {
    return(Inf)
  }
  # What the models gain by being true shows better in larger samples.
  larger <- max(min(10, most / 2), 1)
  samples <- cross_fit(race, round(larger * evidence$size), rep(pair, 2), seed, threads, pair)
  growth <- 0.5 * 1.1^(0:80)
  needed <- vapply(list(pair, rev(pair)), function(pair) {
    extra <- -diff(evidence$npar[pair])
    gain <- mean(simulated_gaps(samples, pair, pair[1])) - extra / 2
    # A gain g between two close models has the variance 2 g.
    gains <- max(gain, 0) * growth / larger
    leads <- 2 * gains + extra * (1 - log(growth)) + diff(evidence$price[pair]) -
      2 * stats::qnorm(0.8) * sqrt(2 * gains + abs(extra) / 2)
    if (isTRUE(gain > 1 + sqrt(abs(extra)))) growth[which(leads > 10)[1]] else NA_real_
  }, 0)
  needed <- needed[which(needed <= most)]
  if (any(needed > 0.5)) signif(max(needed, least) * race$course$persons, 2) else Inf
}
