#' Check how well a model fits
#'
#' Compares the data with what the fitted model expects. Each family has its own checks, described
#' on the help page of its method.
#'
#' @param fit A fit.
#' @param ... Passed to the family's method.
#' @return An object with `print()`, `plot()`, `tidy()` and `glance()` methods. In every family
#'   `glance()` has the overall test's `statistic` and `p.value`, and `nobs`; with `type = "pairs"`,
#'   `tidy()` has `item1`, `item2` and their `residual`, and `plot()` shades each pair's misfit.
#' @seealso [checkFit.saltus_fit()], [checkFit.lca_fit()], [checkFit.mirt_fit()]
#' @examples
#' checkFit(fitMIRT(fciSim[1:500, 1:8], seed = 1))
#' @export
checkFit <- function(fit, ...) UseMethod("checkFit")

#' @export
checkFit.default <- function(fit, ...) abort_no_method("fit", fit)

abort_no_method <- function(arg, x) {
  abort_argument(arg, "one Saltus, latent class or IRT fit", x)
}
