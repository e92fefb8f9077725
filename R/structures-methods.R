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

#' @export
summary.saltus_structures <- function(object, ...) object

#' @export
print.saltus_structures <- function(x, ...) {
  types <- ifelse(category_counts(x$responses$coding) == 2, "binary", "ordered")
  print_title("Kinds or continua?", c(
    Persons = format_persons(x$responses),
    Items = format_items(names(types), types, x$responses$dropped),
    Verdict = x$verdict
  ))
  print_note(explain_verdict(x))
  table <- x$table[order(x$table$BIC), ]
  table[c("BIC", "logScore")] <- table[c("deltaBIC", "deltaLogScore")]
  print_table(table[c("model", "kind", "npar", "BIC", "logScore", "std.error")],
    sprintf("Differences from the first model, in BIC and in the %d-fold log score", x$folds),
    digits = 1
  )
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
      if (x$lead < 4) "only " else "", x$lead, rival$model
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
