#' Check how well a model fits
#'
#' Compares the data with what the fitted model expects. Each family has its own checks, described
#' on the help page of its method.
#'
#' @param fit A fit.
#' @param ... Passed to the family's method.
#' @return An object with `print()`, `plot()`, `tidy()` and `glance()` methods.
#' @export
checkFit <- function(fit, ...) UseMethod("checkFit")

#' @export
checkFit.default <- function(fit, ...) abort_no_method("fit", fit)

abort_no_method <- function(arg, x) {
  abort_argument(arg, "one Saltus, latent class or IRT fit", x)
}
