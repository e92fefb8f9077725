#' The CCFI profile: taxometrics without a grouping
#'
#' Repeats the comparison of [fitTaxometrics()] over a grid of supposed base rates. Categorical data
#' give a profile that peaks above 0.5 near the true base rate; dimensional data give one that stays
#' below it.
#'
#' At each rate, [classifyCases()] makes the groups behind the categorical comparison data. The
#' estimated base rate `b` is where a polynomial of degree 6 through the profile is highest. The
#' aggregate CCFI is a weighted mean of the profile, in which a rate `p` weighs `p / b` below `b`
#' and `(1 - p) / (1 - b)` above it. Since it takes in rates far from the true one, it lies nearer
#' to 0.5 than the CCFI at the true rate. The overall figures come from the mean of the procedures'
#' profiles.
#'
#' @inheritParams fitTaxometrics
#' @inheritSection fitTaxometrics Sampling
#' @param rates The supposed base rates: 8 to 200 numbers between 0 and 1.
#' @return A list of class `taxo_profile`, which is also a `taxo_fit` with the fields and methods of
#'   one. `ccfi` and `estimates` hold aggregate CCFIs. `curves`, `rmsr`, `group` and `suitability`
#'   refer to the estimated base rate. `profile` is a data frame of `procedure` (with `"mean"`),
#'   `baseRate`, `ccfi`, `std.error` and the polynomial's value, `smoothed`.
#' @family taxometrics
#' @references Ruscio and Kaczetow (2009). Differentiating categories and dimensions: Evaluating the
#'   robustness of taxometric analyses. *Multivariate Behavioral Research*, 44, 259-280.
#' @examples
#' scores <- simulateIndicators("categorical", n = 400, baseRate = 0.3, seed = 1)
#' profile <- profileCCFI(scores, samples = 25, seed = 1)
#' profile
#' plot(profile)
#' @export
profileCCFI <- function(data, procedures = c("mambac", "maxeig", "lmode"), samples = NULL, ...,
                        rates = seq(0.025, 0.975, by = 0.025), items = NULL, weights = NULL,
                        reverse = NULL, seed = NULL, threads = getOption("saltus.threads", 2),
                        na = NULL, weightType = "auto") {
  settings <- taxo_settings(...)
  if (!all_between(rates, 1e-6, 1 - 1e-6) || !length(unique(rates)) %in% 8:200) {
    abort_argument("rates", "8 to 200 different numbers between 0 and 1", rates)
  }
  indicators <- taxo_prepare(taxo_read(data, items, weights, NULL, reverse, na, weightType))
  job <- taxo_job(indicators, procedures, samples, settings, rates = sort(unique(rates)))
  result <- taxo_analyse(indicators, job, new_run(seed, threads, "CCFI profile"))
  new_taxo_fit(result, indicators, job, match.call(), "taxo_profile")
}

taxo_analyse_profile <- function(indicators, cases, job, run) {
  taxon <- taxo_classify(rowSums(cases$z), job$rates)
  found <- taxo_compare(cases$z, taxon, job$rates, job, run)
  profiles <- taxo_with_mean(found$ccfi)
  # Samples x profiles x rates.
  influence <- simplify2array(lapply(found$influence, taxo_with_mean))
  peaks <- lapply(seq_len(ncol(profiles)), function(j) taxo_profile_peak(job$rates, profiles[, j]))
  weights <- vapply(peaks, `[[`, job$rates, "weights")
  rates <- vapply(peaks, `[[`, 0, "rate")
  best <- taxo_classify_rows(indicators, rates[length(rates)])
  at_best <- taxo_compare_groups(cases, best, job, run)
  list(
    ccfi = colSums(profiles * weights), rates = rates, taxon = best,
    influence = rowSums(influence * rep(t(weights), each = job$samples), dims = 2),
    rmsr = at_best$rmsr, curves = at_best$curves,
    profile = data.frame(
      procedure = rep(c(job$procedures, "mean"), each = length(job$rates)), baseRate = job$rates,
      ccfi = c(profiles), std.error = c(apply(influence, 3:2, stats::sd)) / sqrt(job$samples),
      smoothed = unlist(lapply(peaks, `[[`, "smoothed"))
    )
  )
}

# Where the smoothed profile is highest, and each rate's weight in the aggregate CCFI.
taxo_profile_peak <- function(rates, ccfi) {
  powers <- function(p) outer((p - mean(range(rates))) / diff(range(rates)), 0:6, `^`)
  coefficients <- stats::lm.fit(powers(rates), ccfi)$coefficients
  coefficients[is.na(coefficients)] <- 0
  grid <- seq(min(rates), max(rates), by = 0.001)
  peak <- grid[which.max(powers(grid) %*% coefficients)]
  weights <- pmin(rates / peak, (1 - rates) / (1 - peak))
  list(rate = peak, weights = weights / sum(weights), smoothed = c(powers(rates) %*% coefficients))
}
