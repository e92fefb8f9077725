#' Taxometric curves as data
#'
#' Computes the single curves of one procedure, without comparison data. [taxometric-settings]
#' describes the procedures and how indicators are assigned to them.
#'
#' @inheritParams fitTaxometrics
#' @param procedure `"mambac"`, `"maxcov"`, `"maxeig"`, `"lmode"` or `"maxslope"`.
#' @param average Whether to return the pointwise mean of the single curves in their place.
#' @param reverse The names or positions of indicators to turn round. Others are taken as they
#'   are; a warning names any that run against the rest.
#' @param seed Fixes the random orders of ties, which only the setting `reps` asks for.
#' @param x The result of `taxometricCurves()`.
#' @param type `"single"` draws a panel per curve, and `"overlay"` all curves and their mean in
#'   one. The default is `"single"` for up to 12 curves with short names.
#' @return A data frame of class `taxo_curves` with a row per point and the columns `procedure`,
#'   `curve` (its number), `input` and `output` (indicator names, joined by `+`), `point`, `x` and
#'   `y`. `x` is the number of cases below the cut for MAMBAC, the factor score for L-Mode, and
#'   otherwise the input in z-scores. `plot()` returns a ggplot.
#' @family taxometrics
#' @references Meehl (2001). Comorbidity and taxometrics. *Clinical Psychology: Science and
#'   Practice*, 8, 507-519.
#' @examples
#' scores <- simulateIndicators("categorical", seed = 1)
#' curves <- taxometricCurves(scores, "maxeig", maxeigInput = "all")
#' head(curves)
#' plot(curves)
#' @export
taxometricCurves <- function(data, procedure = "mambac", ..., average = FALSE, items = NULL,
                             weights = NULL, reverse = NULL, seed = NULL, na = NULL,
                             weightType = "auto") {
  settings <- taxo_settings(...)
  procedure <- check_choice(procedure, names(taxo_procedures))
  guard_memory({
    indicators <- taxo_read(data, items, weights, NULL, reverse, na, weightType)
    taxo_draw_curves(indicators, procedure, settings, check_flag(average), seed)
  })
}

taxo_draw_curves <- function(indicators, procedure, settings, average, seed) {
  names <- colnames(indicators$scores)
  taxo_choose_procedures(procedure, length(names), is_default = FALSE)
  taxo_check_cases(indicators, least = 20)
  against <- names[taxo_direction(indicators)$reversed]
  if (length(against) > 0) {
    warn_saltus(c(
      "{.val {against}} run{?s/} opposite to the other indicators.",
      i = "To turn indicators round, name them in {.code reverse =}."
    ), "reversed")
  }
  z <- taxo_cases(indicators, sort_columns = FALSE)$z
  plan <- taxo_plan(procedure, settings, nrow(z), ncol(z), single = !average)
  taxo_check_memory(plan, nrow(z), ncol(z), held = 8, threads = 1)
  run <- new_run(seed %||% if (is.null(settings$reps)) 0, 1, "Curves")
  curves <- call_core(taxo_curves_cpp(z, plan, run))
  label <- function(role) {
    roles <- plan$roles[, match(seq_along(curves$points), plan$curve), drop = FALSE]
    labels <- apply(roles == role, 2, function(used) paste(names[used], collapse = " + "))
    rep(ifelse(average | labels == "", "all", labels), curves$points)
  }
  table <- data.frame(
    procedure = procedure, curve = rep(seq_along(curves$points), curves$points), input = label(1),
    output = label(2), point = sequence(curves$points), x = curves$x, y = curves$y
  )
  structure(table, class = c("taxo_curves", "data.frame"))
}

taxo_check_cases <- function(indicators, least = taxo_limits$least_cases) {
  n <- sum(indicators$weights)
  left_out <- indicators$n_rows - length(indicators$rows)
  if (n < least) {
    abort_saltus(c(
      "{.arg data} has {n} complete case{?s}, which is too few for a taxometric analysis.",
      i = if (left_out > 0) "{left_out} row{?s} with a missing value or no weight did not count.",
      i = "At least {least} cases are needed, and 300 are advised."
    ))
  }
}
