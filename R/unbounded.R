# Estimates that run off to infinity, in any family. A penalty, a weak prior or the optimiser's
# tolerance stops them somewhere, and that place is no estimate. A fit lists such terms in
# `unbounded`, which is NULL if it has none. They get no standard error or Wald interval, are named
# in the printout and in one warning, and can keep the fit from winning a comparison. Each family
# finds its own.

is_bounded <- function(fit) length(fit[["unbounded"]]) == 0

# The unbounded terms by which a fit may gain. An item's intercept runs off where a class or group
# never gives some answer, and that is only a probability of 0, as latent classes often have.
runaway_terms <- function(fit) {
  grep("^(d|shift)\\[", fit[["unbounded"]], value = TRUE, invert = TRUE)
}

# Which of the `fits` may be called the best of them. A penalty holds Heywood cases at finite
# values, so those bar no fit when every fit has some.
may_win <- function(fits) {
  terms <- lapply(unname(fits), runaway_terms)
  if (all(lengths(terms) > 0)) {
    terms <- lapply(terms, grep, pattern = "^(a|product)\\[", invert = TRUE)
  }
  lengths(terms) == 0
}

# The `found` terms in the order of all `terms`, or NULL.
listed_terms <- function(terms, found) if (any(terms %in% found)) intersect(terms, found)

# The log-likelihood may fall by this much when values are moved far out, and they still count as
# unbounded. Values that a penalty holds back must not be rejected by a likelihood-ratio test at 5%.
# Others must gain from the move, to the accuracy of the optimiser.
allowed_fall <- function(penalised) ifelse(penalised, stats::qchisq(0.95, 1) / 2, 0.02)

# The sentences for the printout and the warning, or NULL.
unbounded_problem <- function(fit, advice = "Simplify the model, or fix or tie them.") {
  if (!is_bounded(fit)) {
    sprintf(
      paste(
        "The data set no limit to these terms, so their values are arbitrary and have no standard",
        "errors: %s. %s"
      ),
      format_names(fit$unbounded, 12), advice
    )
  }
}

# One warning for each of the `problems`, which are sentences named by their kind. That of kind
# "unbounded" shares its warning with those of its `causes`.
warn_of_problems <- function(problems, prefix = NULL, causes = c("heywood", "rare")) {
  kinds <- names(problems)
  joined <- if ("unbounded" %in% kinds) intersect(c("unbounded", causes), kinds)
  for (kind in Filter(length, c(as.list(setdiff(kinds, joined)), list(joined)))) {
    warn_saltus("{paste(c(prefix, problems[kind]), collapse = ' ')}", kind)
  }
}
