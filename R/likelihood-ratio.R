#' Parametric bootstrap likelihood-ratio test
#'
#' Simulates data from the smaller model, fits both models to each data set, and compares the
#' observed likelihood ratio with the simulated ones. Use it where the chi-square reference fails:
#' when the larger model adds a class or a trait.
#'
#' @param smaller,larger Likelihood fits of one family to the same data. Or `smaller` alone is a
#'   [set of fits][saltus-sets], and each size is tested against the next.
#' @param reps The number of replications. See [saltus-parallel] for running them in parallel.
#' @inheritParams saltus-arguments
#' @param early Whether to stop, after any 20 replications, once the verdict at 5% is clear: when so
#'   many exceed the observed ratio that all `reps` could not reject, or when it is over twice the
#'   largest.
#' @param ... Passed to the family's method.
#' @return A list of class `saltus_lrt` with `statistic` (twice the gain in log-likelihood), `df`
#'   (the number of added parameters), the simulated statistics in `replicates`, the count `failed`,
#'   and `p.value`, which is (1 + the replicates at least as large) / (1 + all replicates).
#'   Where none is as large, that is the least value that the replications allow, and it prints as
#'   a bound, such as `<=0.010`.
#'   It has `print()`, `plot()`, `tidy()` and `glance()` methods. A set gives a list of such tests,
#'   named by the larger size, with the same methods and a row for each test.
#' @references McLachlan (1987). On bootstrapping the likelihood ratio test statistic for the number
#'   of components in a normal mixture. *Applied Statistics*, 36, 318-324.
#' @examples
#' fits <- fitLCA(earthSim, classes = 2:3, items = 1:9, starts = 5, seed = 1)
#' bootstrapLRT(fits[["2"]], fits[["3"]], reps = 19, starts = 5, seed = 1)
#' @export
bootstrapLRT <- function(smaller, larger, reps = 99, ..., early = FALSE, seed = NULL,
                         threads = getOption("saltus.threads", 2)) {
  if (inherits(smaller, "saltus_fit_set")) {
    if (!missing(larger)) {
      abort_saltus(
        "A set of fits is tested on its own. Name any other argument, as in {.code reps = 99}."
      )
    }
    return(
      bootstrap_each_size(
        open_result(smaller), reps, ..., early = early, seed = seed, threads = threads
      )
    )
  }
  if (missing(larger)) abort_saltus("Give two fits, {.arg smaller} and {.arg larger}, or a set.")
  smaller <- open_result(smaller)
  larger <- open_result(larger)
  check_comparable(list(smaller, larger))
  if (smaller$npar >= larger$npar) {
    abort_saltus(c(
      "{.arg smaller} has {smaller$npar} parameters and {.arg larger} has {larger$npar}.",
      i = "Give the model with fewer parameters first."
    ))
  }
  with_covariates <- length(larger[["covariates"]]) + length(larger$covariateData) +
    length(larger[["persons"]]) > 0
  if (with_covariates && !identical(smaller$responses$rows, larger$responses$rows)) {
    abort_saltus("With covariates, both fits must use the same rows in the same order.")
  }
  forms <- lapply(list(smaller, larger), tested_form)
  statistic <- settled_ratio(forms[[1]], forms[[2]]) / (smaller$scaling %||% 1)
  replicate <- ratio_replicator(forms, ...)
  run <- function(reps, seed) {
    run_replicates(reps, replicate, seed, threads, "Likelihood-ratio test")
  }
  runs <- if (check_flag(early)) run_until_clear(run, reps, seed, statistic) else run(reps, seed)
  replicates <- unlist(runs$results)
  structure(
    list(
      statistic = statistic, df = larger$npar - smaller$npar, replicates = replicates,
      p.value = (1 + sum(replicates >= statistic)) / (1 + length(replicates)),
      failed = runs$failed, scaling = smaller$scaling,
      unbounded = if (!may_win(list(smaller, larger))[2]) runaway_terms(larger),
      formatVersion = format_version
    ),
    class = "saltus_lrt"
  )
}

run_until_clear <- function(run, reps, seed, statistic) {
  batches <- tabulate((seq_len(check_count(reps, max = 1e6)) - 1) %/% 20 + 1)
  seeds <- with_seed(resolve_seed(seed), sample.int(1e9, length(batches)))
  runs <- list(results = numeric(), failed = 0L)
  for (i in seq_along(batches)) {
    more <- run(batches[i], seeds[i])
    runs <- list(
      results = c(runs$results, unlist(more$results)), failed = runs$failed + more$failed
    )
    hopeless <- (1 + sum(runs$results >= statistic)) / (1 + reps) > 0.05
    if (hopeless || (length(runs$results) >= 19 && statistic > 2 * max(runs$results))) break
  }
  runs
}

bootstrap_each_size <- function(fits, reps, ..., seed, threads) {
  check_one_structure(fits)
  seed <- resolve_seed(seed)
  tests <- lapply(seq_along(fits)[-1], function(k) {
    bootstrapLRT(fits[[k - 1]], fits[[k]], reps, ..., seed = seed, threads = threads)
  })
  structure(stats::setNames(tests, names(fits)[-1]),
    by = attr(fits, "by"), against = as.integer(utils::head(names(fits), -1)),
    unsound = unsound_sizes(fits), formatVersion = format_version, class = "saltus_lrt_set"
  )
}

# The sizes in a set that no comparison may choose.
unsound_sizes <- function(fits) {
  unidentified <- vapply(fits, function(fit) isFALSE(fit[["identified"]]), TRUE)
  as.integer(names(fits)[unidentified | !may_win(c(fits))])
}

# Where testing each of `sizes` against the one before stops. `p` and `reps` are by test.
sequence_verdict <- function(sizes, p, reps, unsound, by = "classes") {
  if (min(reps) < 19) {
    return("A test at the 5% level needs at least 19 replications.")
  }
  reached <- sizes[seq_len(match(TRUE, p > 0.05, length(sizes)))]
  last <- reached[length(reached)]
  sound <- setdiff(reached, unsound)
  if (last %in% unsound) {
    paste0(
      sprintf("The bootstrap at 5%% reaches %d %s, but that fit has unbounded or ", last, by),
      "unidentified estimates and cannot be chosen.",
      if (length(sound) > 0) sprintf(" The largest size before it without them is %d.", max(sound))
    )
  } else if (all(p <= 0.05)) {
    "By the bootstrap at 5%, each model fits better than the one before."
  } else {
    sprintf("The bootstrap at 5%% stops at %d: the next size gains no more than chance.", last)
  }
}

# Whether no simulated statistic reached the observed one, so that p is the least that it can be.
is_least_p <- function(p, reps) (p * (1 + reps) < 1.5) %in% TRUE

format_simulated_p <- function(p, reps) {
  bound <- paste0("<=", format_number(ceiling(1000 * p - 1e-9) / 1000, 3))
  ifelse(is_least_p(p, reps) & p >= 0.001, bound, format_p(p))
}

# "p = 0.120", or "p <= 0.005".
state_simulated_p <- function(p, reps) {
  sub("^(<=?|=)", "p \\1 ", sub("^(?!<)", "=", format_simulated_p(p, reps), perl = TRUE))
}

# For printing: `p.value` becomes the text `p.bootstrap`.
with_simulated_p <- function(table, reps) {
  table$p.value <- format_simulated_p(table$p.value, reps)
  stats::setNames(table, replace(names(table), names(table) == "p.value", "p.bootstrap"))
}

bound_note <- function(p, reps) {
  if (any(is_least_p(p, reps) & p >= 0.001)) {
    "A p-value with <= is a bound: no simulated statistic was as large as the observed one."
  }
}

# A gain that is below 0 by no more than a search's error is none.
settled_ratio <- function(smaller, larger) {
  ratio <- likelihood_ratio(smaller, larger)
  if (ratio > -2) max(ratio, 0) else ratio
}

ratio_replicator <- function(fits, ...) {
  refits <- lapply(fits, function(fit) refitter(fit, "likelihood", ...))
  function(i) {
    sample <- draw_sample(fits[[1]])
    null <- refits[[1]](sample)
    sample$codes <- sample$codes[, colnames(fits[[2]]$responses$codes)]
    full <- refits[[2]](sample, null)
    check_converged(null$converged && full$converged)
    settled_ratio(null, full)
  }
}

#' @export
glance.saltus_lrt <- function(x, ...) {
  data.frame(x[c("statistic", "df", "p.value")], reps = length(x$replicates), failed = x$failed)
}

#' @export
tidy.saltus_lrt <- function(x, ...) glance(x)

#' @export
print.saltus_lrt <- function(x, ...) {
  print_title("Parametric bootstrap likelihood-ratio test", c(
    Statistic = sprintf("%.2f, for %d more parameters", x$statistic, as.integer(x$df)),
    `Design effect` = if (!is.null(x$scaling)) {
      sprintf("%.2f, by which the statistic is divided; the test is approximate", x$scaling)
    },
    Replications = format_replications(length(x$replicates), x$failed),
    `p-value` = format_simulated_p(x$p.value, length(x$replicates))
  ))
  print_note(c(if (x$p.value <= 0.05 && length(x$unbounded) > 0) {
    sprintf(
      "The larger model gains more than chance explains, but cannot be chosen: %s %s.",
      "it has no finite estimate of", format_names(x$unbounded, 6)
    )
  } else if (x$p.value <= 0.05) {
    "The larger model fits better than chance explains, at the 5% level."
  } else if (length(x$replicates) < 19) {
    "A test at the 5% level needs at least 19 replications."
  } else {
    "The larger model fits no better than chance explains, at the 5% level."
  }, bound_note(x$p.value, length(x$replicates))))
  invisible(x)
}

#' @export
glance.saltus_lrt_set <- function(x, ...) {
  table <- stack_fits(x, glance)
  cbind(table[1], against = attr(x, "against"), table[-1])
}

#' @export
tidy.saltus_lrt_set <- function(x, ...) glance(x)

#' @export
print.saltus_lrt_set <- function(x, ...) {
  table <- glance(x)
  print_title("Parametric bootstrap likelihood-ratio tests")
  print_table(with_simulated_p(table, table$reps), digits = c(2, p.bootstrap = 3))
  sizes <- c(table$against[1], table[[1]])
  print_note(c(
    sequence_verdict(sizes, table$p.value, table$reps, attr(x, "unsound"), attr(x, "by")),
    bound_note(table$p.value, table$reps)
  ))
  invisible(x)
}

#' @export
plot.saltus_lrt <- function(x, ...) plot_ratios(list(test = x))

#' @export
plot.saltus_lrt_set <- function(x, ...) {
  titles <- sprintf("%s %s against %d", names(x), attr(x, "by"), attr(x, "against"))
  plot_ratios(stats::setNames(unclass(x), titles)) + name_panels("test", titles, scales = "free")
}

plot_ratios <- function(tests) {
  column <- function(field) {
    values <- lapply(tests, `[[`, field)
    data.frame(
      test = factor(rep(names(tests), lengths(values)), names(tests)), statistic = unlist(values)
    )
  }
  ggplot2::ggplot(column("replicates"), ggplot2::aes(.data$statistic)) +
    ggplot2::geom_histogram(bins = 40, fill = "grey70") +
    ggplot2::geom_vline(ggplot2::aes(xintercept = .data$statistic), column("statistic"),
      colour = group_colours[1], linewidth = 1
    ) +
    ggplot2::scale_y_continuous(breaks = whole_breaks) +
    ggplot2::labs(
      x = "Likelihood-ratio statistic (the line is the observed one)",
      y = "Data sets from the smaller model"
    ) +
    theme_saltus()
}
