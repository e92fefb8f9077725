#' Parametric bootstrap likelihood-ratio test
#'
#' Simulates data from the smaller model, fits both models to each data set, and compares the
#' observed likelihood ratio with the simulated ones. Use it where the chi-square reference fails:
#' when the larger model adds a class or a trait.
#'
#' @param smaller,larger Likelihood fits of one family to the same data.
#' @param reps The number of replications. See [saltus-parallel] for running them in parallel.
#' @inheritParams saltus-arguments
#' @param ... Passed to the family's method.
#' @return A list of class `saltus_lrt` with `statistic` (twice the gain in log-likelihood), `df`
#'   (the number of added parameters), the simulated statistics in `replicates`, the count `failed`,
#'   and `p.value`, which is (1 + the replicates at least as large) / (1 + all replicates).
#'   It has `print()`, `plot()`, `tidy()` and `glance()` methods.
#' @export
bootstrapLRT <- function(smaller, larger, reps = 99, ..., seed = NULL,
                         threads = getOption("saltus.threads", 2)) {
  check_comparable(list(smaller, larger))
  if (smaller$npar >= larger$npar) {
    abort_saltus(c(
      "{.arg smaller} has {smaller$npar} parameters and {.arg larger} has {larger$npar}.",
      i = "Give the model with fewer parameters first."
    ))
  }
  simulate_ratio <- lrt_simulator(smaller, larger, ...)
  runs <- run_replicates(reps, simulate_ratio, seed, threads, "Likelihood-ratio test")
  statistic <- 2 * (larger[["logLik"]] - smaller[["logLik"]])
  replicates <- unlist(runs$results)
  structure(
    list(
      statistic = statistic, df = larger$npar - smaller$npar, replicates = replicates,
      p.value = (1 + sum(replicates >= statistic)) / (1 + length(replicates)),
      failed = runs$failed, formatVersion = format_version
    ),
    class = "saltus_lrt"
  )
}

# Each family gives a function of the replicate's number that simulates from `smaller`, fits both
# models and returns twice the gain in log-likelihood.
lrt_simulator <- function(smaller, larger, ...) UseMethod("lrt_simulator")

#' @export
lrt_simulator.default <- function(smaller, larger, ...) abort_no_method("smaller", smaller)

# Likelihoods compare only within a family, and on the same answers.
check_comparable <- function(fits) {
  fingerprint <- function(fit) {
    responses <- fit$responses
    totals <- colSums((responses$codes + 1) * responses$weights, na.rm = TRUE)
    c(fit$nobs, totals[order(names(totals))])
  }
  for (fit in fits) {
    if (!inherits(fit, "saltus_model") || is.null(fit[["logLik"]]) || is.null(fit$responses)) {
      abort_saltus(c(
        "Only maximum-likelihood fits can be compared this way, not {describe_value(fit)}.",
        i = "For a Saltus model use {.code method = \"ml\"}, or compare with {.fn loo::loo}."
      ))
    }
    if (class(fit)[1] != class(fits[[1]])[1]) {
      abort_saltus("The fits must be of one family, not {class(fits[[1]])[1]} and {class(fit)[1]}.")
    }
    if (!isTRUE(all.equal(fingerprint(fit), fingerprint(fits[[1]])))) {
      abort_saltus(c(
        "The fits use different persons or items, so their likelihoods do not compare.",
        i = "Fit every model to the same rows and columns."
      ))
    }
  }
}

# The fits given to an anova() method, named as they were typed and ordered by size.
# `call` is the method's sys.call() or match.call().
anova_fits <- function(fits, call) {
  if (length(fits) < 2) abort_saltus("{.fn anova} needs two or more fits to compare.")
  check_comparable(fits)
  typed <- as.list(call)[seq_along(fits) + 1]
  names(fits) <- vapply(seq_along(fits), function(i) {
    if (is.language(typed[[i]])) rlang::as_label(typed[[i]]) else paste("model", i)
  }, "")
  fits[order(vapply(fits, function(fit) as.numeric(fit$npar), 0))]
}

# Compares each fit with the one before it. obstacle(smaller, larger) returns NULL where the
# chi-square reference holds, and otherwise a sentence that says why it does not.
anova_table <- function(fits, obstacle) {
  table <- do.call(rbind, lapply(unname(fits), likelihood_glance))
  table <- table[c("npar", "logLik", "AIC", "BIC")]
  reasons <- Map(obstacle, fits[-length(fits)], fits[-1])
  table$statistic <- c(NA, 2 * diff(table$logLik))
  table$df <- c(NA, diff(table$npar))
  tested <- c(FALSE, vapply(reasons, is.null, TRUE)) & table$df > 0
  table$p.value <- NA_real_
  table$p.value[tested] <- stats::pchisq(
    table$statistic[tested], table$df[tested],
    lower.tail = FALSE
  )
  structure(cbind(model = names(fits), table),
    notes = unique(unlist(reasons)), class = c("saltus_anova", "data.frame")
  )
}

#' @export
print.saltus_anova <- function(x, ...) {
  print_title("Model comparison: each row against the row above")
  print_table(x, digits = 2)
  print_note(attr(x, "notes"))
  invisible(x)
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
    Replications = format_replications(length(x$replicates), x$failed),
    `p-value` = format_p(x$p.value)
  ))
  print_note(if (x$p.value <= 0.05) {
    "The larger model fits better than chance explains, at the 5% level."
  } else if (length(x$replicates) < 19) {
    "A test at the 5% level needs at least 19 replications."
  } else {
    "The larger model fits no better than chance explains, at the 5% level."
  })
  invisible(x)
}

#' @export
plot.saltus_lrt <- function(x, ...) {
  ggplot2::ggplot(data.frame(statistic = x$replicates), ggplot2::aes(.data$statistic)) +
    ggplot2::geom_histogram(bins = 40, fill = "grey70") +
    ggplot2::geom_vline(xintercept = x$statistic, colour = group_colours[1], linewidth = 1) +
    ggplot2::labs(
      x = "Likelihood-ratio statistic (the line is the observed one)",
      y = "Data sets simulated from the smaller model"
    ) +
    theme_saltus()
}
