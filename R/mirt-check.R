#' Check the fit of an item response model
#'
#' Compares each item's category shares and each pair's mean product with what the model expects.
#' The statistic is M2 for binary items and C2 where there are ordered ones. The expected values are
#' exact at any number of traits.
#'
#' RMSEA is \eqn{\sqrt{\max(M_2 / df - 1, 0) / (N - 1)}}. CFI and TLI compare with independent
#' items. SRMSR is the root mean square difference between the observed and the expected Pearson
#' correlations of the items.
#'
#' With missing answers, each share or pair uses everyone who answered its items, and the statistic
#' allows for their overlap; this assumes that answers are missing completely at random. Pairs that
#' fewer than 10 persons answered are left out, and \eqn{N} is the mean number per pair.
#'
#' M2 needs positive degrees of freedom and at most 5,100 margins, which is 100 binary items.
#' Otherwise it is `NA` with its reason, and SRMSR and the residuals are still given.
#'
#' @param fit A fit from [fitMIRT()].
#' @inheritParams saltus-arguments
#' @param seed Fixes the integration points; by default the fit's own seed.
#' @param x The result of `checkFit()`.
#' @param type The check to return or draw. There is one, of the pairs of items.
#' @param ... Not used.
#' @return A list of class `mirt_check`. `glance()` gives `M2`, `df`, `p.value`, `RMSEA` with its
#'   90% limits `RMSEA.low` and `RMSEA.high`, `CFI`, `TLI`, `SRMSR` and `nobs`; `statistic` repeats
#'   `M2`. `tidy()` gives a row for each pair of items: `item1`, `item2`, their number of persons
#'   `n`, their `observed` and `expected` correlation, and the `residual`, which `plot()` draws.
#' @examples
#' check <- checkFit(fitMIRT(fciSim[1:1000, 1:15]))
#' check
#' plot(check)
#' @order 1
#' @export
checkFit.mirt_fit <- function(fit, ..., seed = NULL, threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  mirt_check(fit, new_run(seed %||% fit$seed, threads, "Checking fit"))
}

mirt_check <- function(fit, run, most_margins = mirt_limits$margins) {
  layout <- mirt_margin_layout(fit$model$categories)
  patterns <- mirt_patterns(fit$responses$codes, fit$responses$weights)
  observed <- mirt_observed_margins(patterns, layout, run)
  expected <- mirt_model_margins(fit, layout, derivatives = layout$size <= most_margins)
  is_pair <- seq_len(layout$size) > length(layout$item)
  used <- !is_pair | observed$n > min(10, fit$nobs) - 1e-6
  items <- names(fit$model$types)
  pairs <- data.frame(
    item1 = items[layout$pairs[, 1]], item2 = items[layout$pairs[, 2]],
    n = round(observed$n[is_pair], 6),
    observed = observed$correlations, expected = expected$correlations,
    residual = observed$correlations - expected$correlations
  )[used[is_pair], ]
  rownames(pairs) <- NULL
  test <- if (is.null(expected$derivatives)) {
    list(reason = sprintf("There are %s margins, too many for M2.", format_count(layout$size)))
  } else {
    covariance <- mirt_margin_covariance(fit, layout, run) *
      mirt_margin_overlap(patterns, layout, run) / outer(observed$n, observed$n)
    mirt_m2(
      (observed$values - expected$values)[used], expected$derivatives[used, , drop = FALSE],
      covariance[used, used], run
    )
  }
  structure(
    list(
      indices = mirt_indices(test, pairs), pairs = pairs, items = items, reason = test$reason,
      name = if (all(fit$model$categories == 2)) "M2" else "C2", persons = fit$nobs,
      missing = anyNA(patterns$codes), formatVersion = format_version
    ),
    class = "mirt_check"
  )
}

# The squared length of what the parameters cannot absorb of the whitened residuals.
mirt_m2 <- function(residuals, derivatives, covariance, run) {
  # The ridge is far below sampling error. It lets items that are nearly copies pass.
  diag(covariance) <- diag(covariance) * (1 + 1e-10)
  white <- call_core(whiten_cpp(covariance, cbind(residuals, derivatives), run))
  if (nrow(white) == 0) {
    return(list(reason = "The margins' covariance matrix is singular, so there is no M2."))
  }
  decomposition <- interruptible(prod(length(white), ncol(white)), qr, white[, -1, drop = FALSE],
    tol = 1e-6
  )
  df <- length(residuals) - decomposition$rank
  if (df <= 0) {
    return(list(df = 0, reason = "The model leaves no degrees of freedom, so it cannot be tested."))
  }
  list(statistic = sum(qr.resid(decomposition, white[, 1])^2), df = df)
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
