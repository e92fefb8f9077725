# The hooks through which the modelsummary package makes its tables.

# Stars need p-values. They go to the terms that could have either sign.
#' @exportS3Method modelsummary::tidy_custom
tidy_custom.saltus_model <- function(x, ...) {
  table <- tidy(x)
  if (is.null(x$responses) || !is.null(x$draws) || !identical(table$term, names(x$coefficients))) {
    return(NULL)
  }
  tests <- test_table(table$estimate, table$std.error * overlap_widening(x), 0.95, term_df(x))
  terms <- term_table(x)
  signed <- terms$range[match(table$term, terms$term)] %in% c("real", "cor")
  tests[!signed, ] <- NA
  cbind(table["term"], tests[c("statistic", "p.value")])
}

#' @exportS3Method modelsummary::tidy_custom
tidy_custom.saltus_fit_set <- function(x, ...) {
  abort_saltus(c(
    "{.fn modelsummary} takes a set of fits for one model.",
    i = "Give it {.code c(fits)}, a plain list, to get a column for each fit."
  ))
}

# modelsummary leaves out the columns of glance() that are NA here. What stays is what papers
# report, and any check that failed.
#' @exportS3Method modelsummary::glance_custom
glance_custom.saltus_model <- function(x, ...) {
  table <- glance(x)
  reported <- c(
    "classes", "factors", "dimensions", "groups", "clusterClasses", "clusters", "nobs", "npar",
    "logLik", "AIC", "BIC", "SABIC", "relativeEntropy", "assignment", "correction", "statistic",
    "df", "p.value"
  )
  failed <- names(table) %in% c("converged", "identified") & vapply(table, isFALSE, TRUE)
  table[] <- lapply(table, function(value) if (is.double(value)) round(value, 3) else value)
  replace(table, !names(table) %in% reported & !failed, NA)
}
