#' Parameter recovery study
#'
#' Treats a fit's estimates as the truth, simulates data from them, refits the model with the same
#' settings, and reports how well the truth comes back.
#'
#' @param fit A fit.
#' @param reps The number of replications. See [saltus-parallel] for running them in parallel.
#' @param n The number of persons in each simulated data set; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Passed to the family's method.
#' @return A list of class `saltus_recovery` with `truth`, `n`, the count `failed`, `estimates`
#'   (each converged replication's estimates and 95% intervals), and by replication `converged` and
#'   `accuracy` (the share of persons put in their true class, for models with classes).
#'
#'   `tidy()` gives each term's `truth`, mean `estimate`, `bias`, `bias.se` (the Monte Carlo error
#'   of the bias), `rmse` and the `coverage` of its interval. `glance()` summarises over terms, and
#'   `plot()` draws the errors; its argument `terms` picks terms by name.
#' @examples
#' fit <- fitMIRT(fciSim[1:500, 1:8], seed = 1)
#' study <- recoverParameters(fit, reps = 10, seed = 1)
#' glance(study)
#' plot(study)
#' @export
recoverParameters <- function(fit, reps = 100, n = NULL, ..., seed = NULL,
                              threads = getOption("saltus.threads", 2)) {
  if (!inherits(fit, "saltus_model")) abort_no_method("fit", fit)
  fit <- open_result(fit)
  n <- check_count(n %||% round(fit$nobs), min = 10, max = 1e7, arg = "n")
  simulate_and_refit <- recovery_replicator(fit, n, refitter(fit, "errors", ...))
  runs <- run_replicates(check_count(reps, 2), simulate_and_refit, seed, threads, "Recovery study")
  columns <- c("term", "estimate", "conf.low", "conf.high")
  converged <- vapply(runs$results, function(run) run$converged, TRUE)
  if (!any(converged)) {
    abort_saltus("None of the {length(converged)} refits converged. Check that {.arg fit} did.")
  }
  numbered <- function(run, i) cbind(rep = i, run$estimates[columns])
  estimates <- Map(numbered, runs$results, runs$index)[converged]
  structure(
    list(
      truth = coef(fit), n = n, estimates = do.call(rbind, estimates),
      accuracy = vapply(runs$results, function(run) run$accuracy %||% NA_real_, 0),
      converged = converged, failed = runs$failed, formatVersion = format_version
    ),
    class = "saltus_recovery"
  )
}

# A term that was drawn anew has its estimate moved by as much as its truth was, which keeps its
# error and its coverage.
recovery_replicator <- function(fit, n, refit) {
  list(fit, n, refit)
  function(i) {
    sample <- draw_sample(fit, n)
    found <- refit(sample)
    moved <- if (is.null(sample$truth)) 0 else fit$coefficients - sample$truth
    located <- c("estimate", "conf.low", "conf.high")
    found$table[located] <- found$table[located] + moved
    list(
      estimates = found$table, converged = found$converged,
      accuracy = if (!is.null(found$posterior)) {
        mean(max.col(found$posterior, "first") == sample$classes)
      }
    )
  }
}

#' @export
tidy.saltus_recovery <- function(x, ...) {
  by_term <- split(x$estimates, factor(x$estimates$term, names(x$truth)))
  rows <- Map(function(runs, truth) {
    error <- stats::na.omit(runs$estimate - truth)
    c(
      truth = truth, estimate = truth + mean(error), bias = mean(error),
      bias.se = stats::sd(error) / sqrt(length(error)), rmse = sqrt(mean(error^2)),
      coverage = mean(runs$conf.low <= truth & truth <= runs$conf.high, na.rm = TRUE)
    )
  }, by_term, unname(x$truth))
  data.frame(term = names(x$truth), without_nan(do.call(rbind, rows)), row.names = NULL)
}

#' @export
glance.saltus_recovery <- function(x, ...) {
  data.frame(
    reps = length(x$converged), failed = x$failed, n = x$n, converged = mean(x$converged),
    coverage = without_nan(mean(tidy(x)$coverage, na.rm = TRUE)),
    accuracy = mean(x$accuracy[x$converged])
  )
}

#' @export
print.saltus_recovery <- function(x, ...) {
  overall <- glance(x)
  print_title("Parameter recovery", c(
    Replications = format_replications(overall$reps, x$failed),
    Persons = paste(format_count(x$n), "in each"),
    Converged = paste0(format_percent(overall$converged), if (overall$converged < 1) {
      "; the figures use these alone"
    }),
    Coverage = if (!is.na(overall$coverage)) {
      paste(format_percent(overall$coverage, 1), "of the 95% intervals hold the truth")
    },
    Classification = if (!is.na(overall$accuracy)) {
      paste(format_percent(overall$accuracy, 1), "of persons are put in their true class")
    }
  ))
  print_table(tidy(x))
  invisible(x)
}

#' @export
plot.saltus_recovery <- function(x, terms = utils::head(names(x$truth), 30), ...) {
  plot_replicates(x$estimates, x$truth, terms, "Estimate minus truth")
}
