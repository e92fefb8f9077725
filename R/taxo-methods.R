#' Methods for taxometric fits
#'
#' For the results of [fitTaxometrics()] and [profileCCFI()]. Standard errors and intervals describe
#' simulation noise only.
#'
#' `predict()` works on L-Mode's factor score. For `"prob"` and `"class"` it fits two normal
#' distributions of equal variance to the scores, mixed in the proportion of the fit's groups. These
#' two types mean something only if the structure is categorical.
#'
#' @param x,object A `taxo_fit`.
#' @param conf.level The coverage of the intervals.
#' @param newdata A table with the fit's indicators, matched by name; by default the fit's own data.
#' @param type `"prob"`, `"class"` or `"score"`.
#' @param se Whether to give the standard errors of scores too.
#' @param nsim The number of data sets.
#' @param structure `"categorical"` or `"dimensional"`; by default the one that the CCFI favours.
#' @param n The number of cases in each data set; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @return
#' * `tidy()`: a row per `procedure` with `ccfi`, `std.error` and `baseRate`, and the CCFI again as
#'   `term`, `estimate`, `conf.low` and `conf.high`.
#' * `glance()`: one row with the mean `ccfi`, its `std.error`, the overall `baseRate`, `verdict`,
#'   `nobs`, the numbers of `indicators` and `samples`, and `converged`, which is always `TRUE`.
#' * `summary()`: the fit, which then also prints the RMSRs and the suitability table.
#' * `predict()`: for each row, the probabilities of the complement and the taxon, the likelier of
#'   the two (1 or 2), or the standardised score; `NA` for an incomplete row. With `se = TRUE`, a
#'   list of `score` and `se`.
#' * `simulate()`: comparison data in the coding of the original, as one data frame or a list of
#'   `nsim`. Categorical data have a last column, `group`.
#' @name taxometric-methods
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("categorical", seed = 1)
#' fit <- fitTaxometrics(scores, "group", seed = 1)
#' tidy(fit)
#' glance(fit)
#' table(predicted = predict(fit, type = "class"), true = scores$group)
#' head(simulate(fit, structure = "dimensional", seed = 1))
NULL

#' @rdname taxometric-methods
#' @export
tidy.taxo_fit <- function(x, conf.level = 0.95, ...) {
  wald <- wald_table(coef(x), x$estimates$std.error, conf.level)
  cbind(x$estimates, wald[c("term", "estimate")],
    conf.low = pmax(wald$conf.low, 0), conf.high = pmin(wald$conf.high, 1)
  )
}

#' @rdname taxometric-methods
#' @export
glance.taxo_fit <- function(x, ...) {
  data.frame(
    x[c("ccfi", "std.error", "baseRate", "verdict", "nobs")],
    indicators = length(x$loadings), samples = x$job$samples, converged = x$converged
  )
}

#' @rdname taxometric-methods
#' @export
summary.taxo_fit <- function(object, ...) structure(list(fit = object), class = "taxo_summary")

#' @rdname taxometric-methods
#' @export
simulate.taxo_fit <- function(object, nsim = 1, seed = NULL, structure = NULL, n = NULL, ...) {
  structures <- c("categorical", "dimensional")
  structure <- check_choice(structure %||% structures[1 + (object$ccfi <= 0.5)], structures)
  n <- check_count(n %||% object$nobs, max = taxo_limits$cases, arg = "n")
  indicators <- object$responses
  row <- rep(seq_along(indicators$weights), indicators$weights)
  z <- taxo_z_scores(indicators)
  taxon <- object$group[indicators$rows][row] == 2 & structure == "categorical"
  # For each indicator, a row that holds each of its distinct values, lowest first.
  holders <- lapply(seq_len(ncol(z)), function(j) match(sort(unique(z[, j])), z[, j]))
  simulate_many(nsim, seed, function() {
    run <- new_run(NULL, 1, "Comparison data")
    drawn <- call_core(taxo_draw_cpp(z[row, ], taxon, mean(taxon), n, run))
    mixed <- sample.int(n)
    columns <- lapply(seq_len(ncol(z)), function(j) {
      taxo_decode(indicators, j, holders[[j]][drawn$ranks[mixed, j]])
    })
    names(columns) <- colnames(z)
    group <- if (structure == "categorical") list(group = (mixed <= drawn$members) + 1L)
    columns <- c(columns, group)
    new_table(stats::setNames(columns, make.unique(names(columns))))
  })
}

taxo_decode <- function(indicators, j, rows) {
  scores <- unname(indicators$scores[rows, j] * indicators$signs[[j]])
  coding <- indicators$coding[[j]]
  if (is.null(coding)) scores else coding$values[match(scores, coding$scores)]
}
