#' Taxometric analysis: categories or a dimension?
#'
#' Draws taxometric curves from the data, and from simulated comparison data of each structure that
#' share the data's distributions and correlations. The comparison curve fit index (CCFI) says which
#' structure's curves lie nearer. Given neither `group` nor `baseRate`, it runs [profileCCFI()].
#'
#' @section The CCFI:
#' Each procedure's single curves are averaged into one (see [taxometric-settings]). With `RMSR` the
#' root mean squared distance from that curve to the mean curve of a structure's samples,
#' `CCFI = RMSR_dimensional / (RMSR_dimensional + RMSR_categorical)`. Values above 0.5 favour
#' categories and values below it a dimension. The verdict rests on the mean over procedures. It is
#' `"ambiguous"` from 0.45 to 0.55, or within two standard errors of 0.5.
#'
#' The standard errors measure simulation noise: how much the CCFI would change with another seed.
#' More `samples` shrink them. They leave out the sampling of persons, which the ambiguous band
#' allows for.
#'
#' @section Comparison data:
#' Dimensional data copy each indicator's distribution exactly, and the correlations as nearly as a
#' factor model allows that has a factor for each eigenvalue above 1. Categorical data do the same
#' within the taxon and within the complement. This is Ruscio and Kaczetow's method with an infinite
#' population, from which samples are drawn directly.
#'
#' @section Base rates:
#' Each procedure estimates the taxon's share from the data's averaged curve alone: MAMBAC from its
#' two ends, MAXCOV and MAXEIG from each window's height against the peak, MAXSLOPE from where it is
#' steepest, and L-Mode from its two modes (`NA` if it has not two). In the overall estimate MAXCOV
#' and MAXEIG weigh four times as much as the others, which skew biases more. A base rate is no
#' evidence of a taxon: dimensional data yield one too.
#'
#' @section Sampling:
#' Analyse one sample drawn from one population. **Pooling separately recruited groups, such as
#' patients and controls or two school years, creates a false taxon**, because it removes the
#' cases in between.
#'
#' @section Indicators:
#' There may be 2 to 50 indicators and 100 to 1,000,000 cases, with at most ten million scores in
#' all. [checkIndicators()] shows whether they suit the method.
#'
#' Indicators are numbers or ordered answers (see [saltus-data]), and
#' [sumIndicators()] makes them from binary items. Rows with a missing value are left out. A warning
#' names a constant indicator, which is left out, and one that clearly runs against the rest, which
#' is turned round. An ID column or a stray code such as -99 is an error. A two-valued column called
#' `group` is no indicator unless `items` names it.
#'
#' @inheritParams saltus-arguments
#' @param data A data frame, tibble or matrix with a row per person and a column per indicator.
#' @param group The supposed groups: a vector or the name of a column, with two values. The higher
#'   value, or `TRUE`, marks the taxon. With labels in no clear order, the taxon is the group that
#'   scores higher.
#' @param baseRate In place of `group`, the supposed share of the taxon. Cases are then assigned by
#'   [classifyCases()].
#' @param procedures Any of `"mambac"`, `"maxcov"`, `"maxeig"`, `"lmode"` and `"maxslope"`. With two
#'   indicators the default becomes MAMBAC and MAXSLOPE.
#' @param samples The number of comparison samples of each structure, from 10 to 100,000. The
#'   default is 100, falling to 40 between 20,000 and 50,000 cases, where each sample varies little.
#' @param ... Settings of the curves, by name; see [taxometric-settings].
#' @param items The names or positions of the indicator columns. `NULL` takes every column that no
#'   other argument names.
#' @param weights How many persons each row stands for, in whole numbers: a vector, or the name of
#'   a column.
#' @param weightType `"frequency"` says that `weights` count cases, where `data` is not plainly a
#'   table of counts; see [saltus-surveys]. Sampling weights are refused.
#' @param reverse The names or positions of indicators on which the taxon would score low. `NA`
#'   says that there are none.
#' @return A list of class `taxo_fit`; see [taxometric-methods]. Its fields include
#' * `ccfi`, `std.error`, `baseRate` and `verdict`: the overall result;
#' * `estimates`: `ccfi`, `std.error` and `baseRate` by `procedure`;
#' * `rmsr`: procedures by structures;
#' * `curves`: a data frame of `procedure`, `source` (`"data"`, `"categorical"` or
#'   `"dimensional"`), `point`, `x`, `y`, and the `sd` of `y` over the comparison samples;
#' * `group`: for each row of `data`, 2 for the taxon, 1 for the complement, or `NA`;
#' * `suitability`: the result of [checkIndicators()];
#' * `loadings`: of the indicators on L-Mode's factor.
#' @references Stamovlasis et al. (2018). Illustration of step-wise latent class modeling with
#'   covariates and taxometric analysis in research probing children's mental models in learning
#'   sciences. *Frontiers in Psychology*.
#'
#'   Meehl (2001). Comorbidity and taxometrics. *Clinical Psychology: Science and Practice*, 8,
#'   507-519.
#'
#'   Ruscio and Kaczetow (2009). Differentiating categories and dimensions: Evaluating the
#'   robustness of taxometric analyses. *Multivariate Behavioral Research*, 44, 259-280.
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("categorical", baseRate = 0.3, seed = 1)
#' fit <- fitTaxometrics(scores, baseRate = 0.3, seed = 1)
#' fit
#' plot(fit)
#' @export
fitTaxometrics <- function(data, group = NULL, baseRate = NULL,
                           procedures = c("mambac", "maxeig", "lmode"), samples = NULL, ...,
                           items = NULL, weights = NULL, reverse = NULL, seed = NULL,
                           threads = getOption("saltus.threads", 2), na = NULL,
                           weightType = "auto") {
  baseRate <- taxo_check_one_grouping(group, baseRate)
  if (is.null(group) && is.null(baseRate)) {
    fit <- guard_memory(profileCCFI(data, procedures, samples, ...,
      items = items, weights = weights, reverse = reverse, seed = seed, threads = threads, na = na,
      weightType = weightType
    ))
    fit$call <- match.call()
    return(fit)
  }
  settings <- taxo_settings(...)
  guard_memory({
    indicators <- taxo_prepare(taxo_read(data, items, weights, group, reverse, na, weightType))
    job <- taxo_job(indicators, procedures, samples, settings, baseRate)
    result <- taxo_analyse(indicators, job, new_run(seed, threads, "Comparison data"))
    new_taxo_fit(result, indicators, job, match.call())
  })
}

taxo_prepare <- function(indicators) {
  taxo_check_cases(indicators)
  if (!is.null(indicators$taxon)) {
    taxo_check_group_sizes(indicators$taxon, indicators$weights, "group")
  }
  taxo_align(indicators)
}

# What to compute. `rate` is the supposed base rate, and `rates` the grid of a profile.
taxo_job <- function(indicators, procedures = taxo_default_procedures, samples = NULL,
                     settings = taxo_settings(), rate = NULL, rates = NULL) {
  is_default <- identical(procedures, taxo_default_procedures)
  samples <- samples %||% min(100, max(40, round(2e6 / sum(indicators$weights))))
  list(
    procedures = taxo_choose_procedures(procedures, ncol(indicators$scores), is_default),
    samples = check_count(samples, 10, 1e5), settings = settings, rate = rate, rates = rates
  )
}

taxo_default_procedures <- c("mambac", "maxeig", "lmode")

# The CCFIs and base rates, by procedure and then overall, with the CCFIs' `influence`.
taxo_analyse <- function(indicators, job, run) {
  cases <- taxo_cases(indicators)
  if (!is.null(job$rates)) {
    return(taxo_analyse_profile(indicators, cases, job, run))
  }
  taxon <- indicators$taxon %||% taxo_classify_rows(indicators, job$rate)
  taxo_check_group_sizes(taxon, indicators$weights, if (is.null(job$rate)) "group" else "baseRate")
  found <- taxo_compare_groups(cases, taxon, job, run)
  rates <- vapply(job$procedures, function(procedure) {
    own <- found$curves$procedure == procedure & found$curves$source == "data"
    taxo_base_rate(procedure, found$curves$x[own], found$curves$y[own], job$settings)
  }, 0)
  list(
    ccfi = c(found$ccfi, mean(found$ccfi)), influence = taxo_with_mean(found$influence[[1]]),
    rates = c(rates, taxo_overall_rate(rates, job$procedures)), taxon = taxon,
    rmsr = found$rmsr, curves = found$curves
  )
}

taxo_compare_groups <- function(cases, taxon, job, run) {
  taxo_compare(cases$z, cbind(taxon[cases$row]), mean(taxon[cases$row]), job, run)
}

new_taxo_fit <- function(result, indicators, job, call, class = NULL) {
  own <- seq_along(job$procedures)
  overall <- length(own) + 1
  terms <- term_names("ccfi", job$procedures)
  covariance <- taxo_covariance(result$influence)
  errors <- sqrt(diag(covariance))
  suitability <- taxo_suitability(indicators, result$taxon)
  taxo_warn_unsuitable(suitability)
  factor <- taxo_score_cpp(taxo_cases(indicators, sort_columns = FALSE)$z)
  fields <- list(
    call = call, nobs = sum(indicators$weights), converged = TRUE, ccfi = result$ccfi[[overall]],
    std.error = errors[[overall]], baseRate = result$rates[[overall]],
    verdict = taxo_verdict(result$ccfi[[overall]], errors[[overall]], job$settings$ambiguous),
    estimates = new_table(list(
      procedure = job$procedures, ccfi = unname(result$ccfi[own]),
      std.error = unname(errors[own]), baseRate = unname(result$rates[own])
    )),
    coefficients = stats::setNames(result$ccfi[own], terms),
    vcov = matrix(covariance[own, own], length(own), dimnames = list(terms, terms)),
    rmsr = result$rmsr, curves = result$curves, group = expand_rows(result$taxon + 1L, indicators),
    suitability = suitability,
    loadings = stats::setNames(factor$loadings, colnames(indicators$scores)),
    scoreWeights = factor$weights, job = job, responses = indicators
  )
  fields$profile <- result$profile
  new_fit(fields, c(class, "taxo_fit"))
}
