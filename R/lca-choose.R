#' Choose the number of classes
#'
#' Puts the criteria, the separation, the smallest class and a bootstrap test of each size against
#' the one before in one table.
#'
#' The test is [bootstrapLRT()] with `early = TRUE`. The printout names the size at which it stops,
#' and passes over any fit that is not identified or has estimates without a finite maximum.
#'
#' Some journals ask for the test of Lo, Mendell and Rubin (2001), which `lmr = TRUE` adds. It
#' divides the likelihood ratio by \eqn{1 + 1 / (\Delta p \log N)} and refers it to Vuong's weighted
#' sum of chi-squares. Mplus computes the weights from the robust covariance matrix, so its p-values
#' differ. Neither version has uniform p-values when the smaller model is true (Vermunt, 2024), and
#' this one rejected 12% of simulated true models at the 5% level. Classes of clusters have no such
#' test.
#'
#' @param fits A [set of fits][saltus-sets] from [fitLCA()], [fitLPA()] or [fitLTA()].
#' @param reps The most replications of each bootstrap test; 0 skips it.
#' @param ... Passed to [bootstrapLRT()], such as `starts`.
#' @param lmr Whether to add the Lo-Mendell-Rubin test, as `p.LMR`.
#' @inheritParams saltus-arguments
#' @return A list of class `lca_choice`. `tidy()` has a row for each size: the columns of
#'   `glance()`, the likelihood ratio `statistic`, `p.bootstrap` and its `reps`. `plot()` draws
#'   them.
#' @references Lo, Mendell and Rubin (2001). Testing the number of components in a normal mixture.
#'   *Biometrika*, 88, 767-778.
#'
#'   Vermunt (2024). The Vuong-Lo-Mendell-Rubin test for latent class and latent profile analysis: A
#'   note on the different implementations in Mplus and LatentGOLD. *Methodology*, 20, 72-83.
#' @examples
#' fits <- fitLCA(earthSim, 1:3, items = 1:9, starts = 5, seed = 1)
#' compareClasses(fits, seed = 1)
#' @export
compareClasses <- function(fits, reps = 99, ..., lmr = FALSE, seed = NULL,
                           threads = getOption("saltus.threads", 2)) {
  fits <- open_result(check_class(fits, "lca_fit_set", "a set of latent class fits"))
  check_one_structure(fits)
  table <- glance(fits)
  later <- seq_along(fits)[-1]
  table$statistic <- c(NA, vapply(later, function(k) settled_ratio(fits[[k - 1]], fits[[k]]), 0))
  if (check_flag(lmr)) {
    table$p.LMR <- c(NA, vapply(later, function(k) lca_lmr_test(fits[[k - 1]], fits[[k]]), 0))
  }
  table[c("p.bootstrap", "reps")] <- NA_real_
  if (check_count(reps, 0, 1e6) > 0) {
    tests <- bootstrapLRT(fits, reps = reps, ..., early = TRUE, seed = seed, threads = threads)
    table[later, c("p.bootstrap", "reps")] <- glance(tests)[c("p.value", "reps")]
  } else {
    check_dots_empty(...)
  }
  structure(
    list(
      table = table, facts = lca_data_facts(fits[[1]]), notes = lca_set_notes(fits, table),
      unsound = unsound_sizes(fits), formatVersion = format_version
    ),
    class = "lca_choice"
  )
}

# The weights of the chi-squares are the eigenvalues of the covariance of both fits' scores, each in
# units of its information, with the smaller's signs turned.
lca_lmr_test <- function(smaller, larger) {
  if (isTRUE(larger$model$tops > 1) || !larger$identified || larger$npar > 1500) {
    return(NA_real_)
  }
  white <- lapply(list(larger, smaller), function(fit) {
    parts <- linearise(fit)
    product(parts$scores(), invert_information(parts)$root)
  })
  signs <- rep(c(1, -1), vapply(white, ncol, 0L))
  spread <- total_variance(do.call(cbind, white), larger$responses)
  weights <- Re(eigen(signs * spread, only.values = TRUE)$values)
  adjustment <- 1 + 1 / ((larger$npar - smaller$npar) * log(larger$nobs))
  chi_square_sum_tail(settled_ratio(smaller, larger) / adjustment, weights)
}

# P(sum of weights times independent chi-squares on 1 df > q), by the saddlepoint approximation.
chi_square_sum_tail <- function(q, weights) {
  scale <- max(abs(weights))
  weights <- weights / scale
  q <- q / scale
  if (max(weights) <= 0 || q <= 0 && min(weights) >= 0) {
    return(as.numeric(max(weights) > 0))
  }
  ends <- c(
    if (min(weights) < 0) 0.5 / min(weights) else -length(weights) / q, 0.5 / max(weights)
  ) * (1 - 1e-12)
  at <- stats::uniroot(function(s) sum(weights / (1 - 2 * s * weights)) - q, ends, tol = 1e-13)$root
  # The formula is 0 / 0 at the mean.
  if (abs(at) < 1e-4) at <- 1e-4
  ratios <- weights / (1 - 2 * at * weights)
  w <- sign(at) * sqrt(2 * at * sum(ratios) + sum(log1p(-2 * at * weights)))
  stats::pnorm(w + log(at * sqrt(2 * sum(ratios^2)) / w) / w, lower.tail = FALSE)
}

#' @export
tidy.lca_choice <- function(x, ...) x$table

#' @export
print.lca_choice <- function(x, ...) {
  table <- x$table
  print_title("Choosing the number of classes", x$facts)
  tests <- lca_choice_tests(table)
  shown <- data.frame(
    table[c("classes", "npar", "logLik", "AIC", "BIC", "SABIC")], entropy = table$relativeEntropy,
    smallest = table$smallestClass
  )
  if ("p.LMR" %in% tests) shown$p.LMR <- format_p(table$p.LMR)
  if ("p.bootstrap" %in% tests) {
    shown$p.bootstrap <- format_simulated_p(table$p.bootstrap, table$reps)
  }
  print_table(shown, digits = c(1, entropy = 2, smallest = 3, p.LMR = 3, p.bootstrap = 3))
  print_note(c(
    x$notes,
    if (length(tests) > 0) "Each test is against the row above.",
    if ("p.bootstrap" %in% tests) {
      c(
        sequence_verdict(table$classes, table$p.bootstrap[-1], table$reps[-1], x$unsound),
        bound_note(table$p.bootstrap, table$reps)
      )
    },
    if ("p.LMR" %in% tests) "The Lo-Mendell-Rubin test rejects true models too often."
  ))
  invisible(x)
}

lca_choice_tests <- function(table) {
  Filter(function(name) !all(is.na(table[[name]])), c("p.LMR", "p.bootstrap"))
}

#' @export
plot.lca_choice <- function(x, ...) {
  tests <- lca_choice_tests(x$table)
  plot_criteria(
    x$table, c("AIC", "BIC", "SABIC", "relativeEntropy", "smallestClass", tests), "classes"
  )
}
