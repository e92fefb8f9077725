#' Sets of exploratory IRT fits
#'
#' `fitMIRT(data, factors = 1:10)` fits each number of factors, also starting it from the one
#' before, so that the log-likelihood never falls. `fits[["3"]]` is the fit with three.
#'
#' The fit indices are those of [checkFit.mirt_fit()]. With more than 2,100 margins (64 binary
#' items) they are slow, so the set leaves all but SRMSR to a `checkFit()` of the fit you choose.
#'
#' @param x,object A set of fits from [fitMIRT()].
#' @param criteria The columns of `glance(x)` to draw.
#' @param ... Not used.
#' @return `glance()` gives a row for each fit: the columns of a single fit's, and `M2`, `df`,
#'   `RMSEA`, `TLI`, `CFI` and `SRMSR`. `anova()` compares each fit with the one before, as
#'   [anova.mirt_fit()] does. `plot()` gives a ggplot of the criteria against the number of factors.
#' @examples
#' fits <- fitMIRT(fciSim[1:1000, 15:30], factors = 1:3, seed = 1)
#' fits
#' plot(fits)
#' @name mirt-sets
NULL

mirt_new_set <- function(fits, run) {
  indices <- lapply(unname(fits), function(fit) mirt_check(fit, run, 2100)$indices)
  structure(new_fit_set(fits, "factors", "mirt_fit_set"), indices = do.call(rbind, indices))
}

#' @rdname mirt-sets
#' @export
glance.mirt_fit_set <- function(x, ...) {
  cbind(NextMethod(), attr(x, "indices")[c("M2", "df", "RMSEA", "TLI", "CFI", "SRMSR")])
}

#' @rdname mirt-sets
#' @export
anova.mirt_fit_set <- function(object, ...) mirt_anova_by_size(object, "factor", "factors")

mirt_anova_by_size <- function(fits, one, many) {
  labels <- paste(names(fits), ifelse(names(fits) == "1", one, many))
  mirt_anova(stats::setNames(unclass(fits), labels))
}

#' @export
print.mirt_fit_set <- function(x, ...) {
  table <- glance(x)
  print_title("Item response models by number of factors", c(
    person_facts(x[[1]]$responses),
    Items = mirt_describe_items(x[[1]])
  ))
  columns <- c("factors", "npar", "logLik", "logLik.se", "AIC", "BIC", "RMSEA", "TLI", "CFI")
  print_table(table[c(columns, "SRMSR")],
    digits = c(3, logLik = 1, logLik.se = 2, AIC = 0, BIC = 0)
  )
  problems <- Map(function(fit, size) sprintf("At %s: %s", size, mirt_problems(fit)), x, names(x))
  print_note(c(
    paste(format_lowest(table), "logLik.se is the integration error."),
    unlist(problems)
  ))
  invisible(x)
}

#' @rdname mirt-sets
#' @export
plot.mirt_fit_set <- function(x, criteria = c("AIC", "BIC", "RMSEA", "SRMSR"), ...) {
  plot.saltus_fit_set(x, criteria)
}
