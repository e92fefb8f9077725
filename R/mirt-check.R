#' Check the fit of an item response model
#'
#' Compares each item's category shares and each pair's mean product with what the model expects.
#' The statistic is M2 for binary items and C2 where there are ordered ones. The expected values are
#' exact at any number of traits.
#'
#' RMSEA is \eqn{\sqrt{\max(M_2 / df - 1, 0) / (N - 1)}}. CFI and TLI compare with independent
#' items. SRMSR is the root mean square difference between the observed and the expected Pearson
#' correlations of the items. The printout has no interval for RMSEA, because the usual one, from
#' the noncentral chi-square, is too short once a model misfits: for one trait fitted to two, the
#' 90% limits covered 77% of simulated samples. `glance()` has them, to compare with other programs.
#'
#' Persons who were given different sets of items are sorted into booklets of at least 50. Each
#' booklet has its own margins, and its own means and covariances of the traits, since booklets
#' often go to different grades. The test is then of the items' model, and does not show that the
#' fit's one trait distribution suits everyone; the printout gives the booklets' means.
#'
#' Within a booklet, each share or pair uses everyone who answered its items, and the statistic
#' allows for their overlap. That takes scattered omissions to be completely at random. Pairs that
#' fewer than 10 persons answered are left out, and \eqn{N} is the mean number per pair.
#'
#' In a fit with the options of [mirt-composite], each group has its own margins, and booklets keep
#' the fit's trait distribution. Options enter the pairs as right or wrong, or without a key by
#' their numbers. With three or more traits and testlets the expected values come from a lattice.
#'
#' Under a survey design, numbers of persons are effective ones; see [saltus-surveys]. With up to
#' 100 clusters, the design effect is at least what the weights and the items' intraclass
#' correlations imply.
#'
#' M2 needs positive degrees of freedom, and at most 5,100 margins (100 binary items) in a booklet
#' and four times that in all. Otherwise it is `NA` with its reason, and SRMSR and the residuals are
#' still given.
#'
#' @param fit A fit from [fitMIRT()].
#' @inheritParams saltus-arguments
#' @param seed Fixes the integration points for three or more traits; by default the fit's own seed.
#' @param x The result of `checkFit()`.
#' @param type The check to return or draw. There is one, of the pairs of items.
#' @param ... Not used.
#' @return A list of class `mirt_check`. `glance()` gives `M2`, `df`, `p.value`, `RMSEA` with its
#'   90% limits `RMSEA.low` and `RMSEA.high`, `CFI`, `TLI`, `SRMSR` and `nobs`; `statistic` repeats
#'   `M2`. `tidy()` gives a row for each pair of items: `item1`, `item2`, their number of persons
#'   `n`, their `observed` and `expected` correlation, and the `residual`, which `plot()` draws.
#' @references Maydeu-Olivares and Joe (2006). Limited information goodness-of-fit testing in
#'   multidimensional contingency tables. *Psychometrika*, 71, 713-732.
#' @examples
#' check <- checkFit(fitMIRT(fciSim[1:1000, 1:15]))
#' check
#' plot(check)
#' @order 1
#' @export
checkFit.mirt_fit <- function(fit, ..., seed = NULL, threads = getOption("saltus.threads", 2)) {
  mirt_check(fit, new_run(seed %||% fit$seed, threads, "Checking fit"))
}

mirt_check <- function(fit, run, most_margins = mirt_limits$margins) {
  effect <- residual_design_effect(fit)
  fit$responses$weights <- fit$responses$weights / effect
  kernel <- irt_kernel(fit$model)
  state <- list(fit = fit, booklets = kernel$booklets(fit, run))
  sizes <- vapply(state$booklets, function(booklet) booklet$layout$size, 0)
  if (max(sizes) > most_margins || sum(sizes) > 4 * most_margins) {
    test <- list(
      reason = sprintf("There are %s margins, too many for M2.", format_count(sum(sizes)))
    )
  } else {
    found <- kernel$margins(fit, state$booklets, run)
    state[names(found)] <- found
    test <- mirt_m2(state$residuals, state$derivatives, kernel$rank_tolerance)
  }
  items <- names(fit$model$types)
  pairs <- do.call(rbind, lapply(state$booklets, mirt_booklet_pairs, state$fit))
  means <- as.numeric(unlist(lapply(state$booklets, `[[`, "mean")))
  structure(
    list(
      indices = mirt_indices(test, pairs), pairs = mirt_pool_pairs(pairs, items), items = items,
      reason = test$reason, name = if (all(fit$model$categories == 2)) "M2" else "C2",
      persons = fit$nobs, designEffect = effect, missing = anyNA(fit$responses$codes),
      bookletMeans = matrix(means, ncol = ncol(fit$slopes), byrow = TRUE),
      formatVersion = format_version
    ),
    class = "mirt_check"
  )
}

mirt_booklet_pairs <- function(booklet, fit) {
  layout <- booklet$layout
  is_pair <- seq_len(layout$size) > length(layout$item)
  observed <- booklet$observed$correlations
  expected <- irt_kernel(fit$model)$correlations(fit, booklet)
  data.frame(
    first = booklet$items[layout$pairs[, 1]], second = booklet$items[layout$pairs[, 2]],
    n = round(booklet$observed$n[is_pair], 6), observed, expected, residual = observed - expected,
    row.names = NULL
  )[booklet$used[is_pair], ]
}

# A pair that several booklets have gets the mean of its correlations within them.
mirt_pool_pairs <- function(pairs, items) {
  key <- (pairs$second - 1) * length(items) + pairs$first
  weights <- pairs$n * ifelse(is.na(pairs$residual), 1e-12, 1)
  values <- as.matrix(pairs[c("observed", "expected", "residual")])
  means <- rowsum(values * weights, key, na.rm = TRUE) / rowsum(weights * !is.na(values), key)
  at <- match(sort(unique(key)), key)
  data.frame(
    item1 = items[pairs$first[at]], item2 = items[pairs$second[at]], n = c(rowsum(pairs$n, key)),
    without_nan(means), row.names = NULL
  )
}

# The squared length of what the parameters cannot absorb of the whitened residuals.
mirt_m2 <- function(residuals, derivatives, tolerance) {
  if (is.null(residuals)) {
    return(list(reason = "The margins' covariance matrix is singular, so there is no M2."))
  }
  span <- column_span(derivatives, residuals, tolerance)
  df <- length(residuals) - span$rank
  if (df <= 0) {
    return(list(df = 0, reason = "The model leaves no degrees of freedom, so it cannot be tested."))
  }
  list(statistic = sum(span$rest^2), df = df)
}

mirt_indices <- function(test, pairs) {
  m2 <- test$statistic %||% NA_real_
  df <- test$df %||% NA_real_
  n <- mean(pairs$n)
  null <- sum(pairs$n * pairs$observed^2, na.rm = TRUE)
  limits <- sqrt(vapply(c(0.95, 0.05), mirt_noncentrality, 0, m2, df) / (n * df))
  data.frame(
    M2 = m2, df = df, p.value = stats::pchisq(m2, df, lower.tail = FALSE),
    RMSEA = sqrt(max(m2 / df - 1, 0) / max(n - 1, 1)),
    RMSEA.low = limits[1], RMSEA.high = limits[2],
    CFI = 1 - max(m2 - df, 0) / max(null - nrow(pairs), m2 - df, 1e-12),
    TLI = (null / nrow(pairs) - m2 / df) / (null / nrow(pairs) - 1),
    SRMSR = sqrt(mean(pairs$residual^2, na.rm = TRUE)), nobs = n
  )
}

# The noncentrality at which the chi-square distribution function at `statistic` is `level`.
mirt_noncentrality <- function(level, statistic, df) {
  if (is.na(statistic)) {
    return(NA_real_)
  }
  excess <- function(ncp) {
    if (statistic < 5000) {
      return(stats::pchisq(statistic, df, ncp) - level)
    }
    # R's series is slow and warns out here, where matching three moments is accurate.
    scale <- (df + 3 * ncp) / (df + 2 * ncp)
    central <- (df + 2 * ncp) / scale^2
    stats::pchisq((statistic - df - ncp) / scale + central, central) - level
  }
  if (excess(0) <= 0) {
    return(0)
  }
  stats::uniroot(excess, c(0, statistic + 5 * sqrt(statistic) + 10), tol = 1e-8)$root
}
