#' Bootstrap the estimates of a fit
#'
#' Resamples persons, refits the model from the estimate, and aligns each replicate's class labels,
#' signs or rotation with the original fit before summarising. Under a survey design it resamples
#' clusters; see [saltus-surveys].
#'
#' @param fit A likelihood fit.
#' @param reps The number of replications. See [saltus-parallel] for running them in parallel.
#' @inheritParams saltus-arguments
#' @param x The result of `bootstrapFit()`.
#' @param conf.level The coverage of the percentile intervals.
#' @param terms The names of the terms to draw.
#' @param ... Passed to the family's method, such as `form` for an IRT fit (see [mirt-methods]).
#' @return A list of class `saltus_bootstrap` with `estimate` (the fit's own), `replicates`
#'   (replications by terms) and the count `failed`, which includes refits that did not converge.
#'   `tidy()` gives each term's `estimate`, and the
#'   `mean`, SD (`std.error`) and percentile interval of its replicates. `plot()` draws them.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' resampled <- bootstrapFit(fit, reps = 50, seed = 1)
#' head(tidy(resampled))
#' plot(resampled, terms = c("pi[1]", "pi[2]", "pi[3]"))
#' @export
bootstrapFit <- function(fit, reps = 200, ..., seed = NULL,
                         threads = getOption("saltus.threads", 2)) {
  fit <- open_result(fit)
  refit <- refitter(fit, "estimates", ...)
  new_weights <- weight_resampler(fit$responses)
  resample <- bootstrap_replicator(refit, fit$responses$codes, new_weights)
  runs <- run_replicates(check_count(reps, 2), resample, seed, threads, "Bootstrap")
  estimate <- attr(refit, "estimate") %||% coef(fit)
  replicates <- t(vapply(runs$results, function(x) unname(x[names(estimate)]), estimate))
  gain <- attr(new_weights, "gain") %||% bootstrap_gain(fit, names(estimate))
  if (!is.null(gain)) replicates <- t(estimate + gain * (t(replicates) - estimate))
  structure(
    list(
      estimate = estimate, replicates = replicates, failed = runs$failed,
      df = term_df(fit, names(estimate)), formatVersion = format_version
    ),
    class = "saltus_bootstrap"
  )
}

# Resampling draws the first stage's units with replacement. A design object may vary less, through
# a finite-population correction or calibration, so each term's replicates are scaled to match.
bootstrap_gain <- function(fit, terms) {
  responses <- fit$responses
  if (is.null(responses$survey$object)) {
    return(NULL)
  }
  parts <- linearise(fit)
  influence <- product(parts$scores(), t(influence_map(parts)))
  resampled <- resampling_variance(influence, responses)
  gain <- sqrt(diag(total_variance(influence, responses)) / resampled)
  carry_to_terms(ifelse(is.finite(gain), gain, 1), fit, terms)
}

bootstrap_replicator <- function(refit, codes, new_weights) {
  list(refit, codes, new_weights)
  function(i) {
    found <- refit(list(codes = codes, weights = new_weights(), persons = seq_len(nrow(codes))))
    check_converged(found$converged)
    found$coefficients
  }
}

#' @rdname bootstrapFit
#' @export
tidy.saltus_bootstrap <- function(x, conf.level = 0.95, ...) {
  shares <- tail_shares(check_level(conf.level))
  # Hesterberg's (2014) expanded percentiles allow for few clusters as t intervals do.
  limits <- mapply(function(values, df) {
    stats::quantile(values, stats::pnorm(stats::qt(shares, df)), na.rm = TRUE)
  }, asplit(x$replicates, 2), x$df %||% Inf)
  data.frame(
    term = names(x$estimate), estimate = x$estimate, mean = colMeans(x$replicates, na.rm = TRUE),
    std.error = apply(x$replicates, 2, stats::sd, na.rm = TRUE),
    conf.low = limits[1, ], conf.high = limits[2, ], row.names = NULL
  )
}

#' @export
glance.saltus_bootstrap <- function(x, ...) data.frame(reps = nrow(x$replicates), failed = x$failed)

#' @export
print.saltus_bootstrap <- function(x, ...) {
  print_title("Bootstrap", c(Replications = format_replications(nrow(x$replicates), x$failed)))
  print_table(tidy(x), "Estimates, with the mean, SD and 95% interval of the replicates")
  invisible(x)
}

#' @rdname bootstrapFit
#' @export
plot.saltus_bootstrap <- function(x, terms = utils::head(names(x$estimate), 30), ...) {
  runs <- data.frame(term = names(x$estimate)[col(x$replicates)], estimate = c(x$replicates))
  plot_replicates(runs, x$estimate, terms, "Replicate minus estimate")
}
