#' Show a comparison of structures
#'
#' `print()` and `plot()` show the contenders: the three models of each kind with the lowest BIC,
#' the one of each kind that predicts best, and any other that the verdict names. `summary()` prints
#' every candidate. [compareStructures()] describes `tidy()` and `glance()`.
#'
#' @param x,object The result of [compareStructures()].
#' @param type `"evidence"` draws the contenders, and `"all"` every candidate.
#' @param ... Not used.
#' @return `summary()` gives the result, which then prints in full, and `plot()` a ggplot.
#' @name structures-methods
NULL

#' @export
tidy.saltus_structures <- function(x, ...) x$table

#' @export
glance.saltus_structures <- function(x, ...) {
  counts <- x$calibration
  data.frame(
    verdict = x$verdict, best = x$table$model[which.min(x$table$BIC)], lead = x$lead,
    ccfi = x$taxometrics$ccfi,
    power = if (is.null(counts)) NA_real_ else sum(diag(counts)) / sum(counts),
    nobs = x$nobs, converged = x$converged
  )
}

#' @rdname structures-methods
#' @export
summary.saltus_structures <- function(object, ...) {
  structure(object, class = union("summary.saltus_structures", class(object)))
}

#' @rdname structures-methods
#' @export
print.saltus_structures <- function(x, ...) print_structures(x, contenders(x))

#' @export
print.summary.saltus_structures <- function(x, ...) print_structures(x, x$table)

# The rows of the table on which the verdict rests, and their nearest rivals.
contenders <- function(x) {
  table <- x$table
  place <- function(by) stats::ave(by, table$kind, FUN = function(v) rank(v, ties.method = "first"))
  named <- table$model %in% c(x$overrules, utils::head(x$stopped, 1))
  table[place(table$BIC) <= 3 | place(-table$logScore) == 1 | named, ]
}

print_structures <- function(x, table) {
  types <- ifelse(category_counts(x$responses$coding) == 2, "binary", "ordered")
  print_title("Kinds or continua?", c(
    person_facts(x$responses),
    Items = format_items(names(types), types, x$responses),
    `Design effect` = format_design_effect(x$scaling), Verdict = x$verdict
  ))
  print_note(explain_verdict(x))
  table[c("BIC", "logScore")] <- table[c("deltaBIC", "deltaLogScore")]
  columns <- c("model", "kind", "npar", "BIC", "logScore", "std.error")
  print_table(table[order(table$BIC), columns],
    sprintf("Differences from the first model, in BIC and in the %d-fold log score", x$folds),
    digits = 1
  )
  if (nrow(table) < nrow(x$table)) {
    print_note(sprintf("These are the best of each kind; summary() lists all %d.", nrow(x$table)))
  }
  print_note(c(explain_convergence(x), explain_taxometrics(x$taxometrics)))
  if (!is.null(x$calibration)) {
    print_table(
      data.frame(truth = x$table$model[best_of_each_kind(x$table)], x$calibration),
      "Calibration: verdicts on simulated data of this size"
    )
    print_note(sprintf(
      "At this sample size the rule tells these three models apart %s of the time.",
      format_percent(glance(x)$power)
    ))
  }
  invisible(x)
}

explain_verdict <- function(x) {
  ranked <- x$table[order(x$table$BIC), ]
  rival <- ranked[ranked$kind != ranked$kind[1], ][1, ]
  meaning <- c(
    categorical = "Classes describe these data best: people differ in kind.",
    dimensional = "Traits describe these data best: people differ in degree.",
    mixed = "Classes with a trait inside do best: people differ both in kind and in degree.",
    ambiguous = "These data do not settle whether people differ in kind or in degree."
  )
  paste0(
    meaning[[x$verdict]],
    sprintf(
      " BIC favours \"%s\" by %s%.1f over the best model of another kind, \"%s\"", ranked$model[1],
      if (x$lead < 4 * (x$scaling %||% 1)) "only " else "", x$lead, rival$model
    ),
    if (!is.null(x$overrules)) sprintf(", but \"%s\" predicts clearly better", x$overrules),
    ".",
    if (length(x$stopped) > 0) {
      sprintf(" A model larger than \"%s\" might catch up: raise classes or factors.", x$stopped[1])
    }
  )
}

explain_convergence <- function(x) {
  finalists <- x$table[best_of_each_kind(x$table), ]
  if (!x$converged) {
    sprintf("The search did not converge for %s.", quote_all(finalists$model[!finalists$converged]))
  }
}

explain_taxometrics <- function(result) {
  if (is.na(result$ccfi)) {
    return(paste0("No CCFI, because the data do not suit taxometrics (", result$reason, ")."))
  }
  sprintf(
    "Taxometrics on %d item sums gives a CCFI of %.2f (standard error %.2f), which is %s.",
    result$indicators, result$ccfi, result$std.error, result$verdict
  )
}
