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

#' @export
plot.saltus_structures <- function(x, type = "evidence", ...) {
  check_dots_empty(...)
  check_choice(type, "evidence")
  table <- x$table
  panels <- c("BIC (lower is better)", "Log score \u00b1 2 SE (higher is better)")
  long <- data.frame(
    model = factor(table$model, table$model[order(-table$BIC)]), kind = table$kind,
    panel = factor(rep(panels, each = nrow(table)), panels),
    value = c(table$deltaBIC, table$deltaLogScore), margin = c(0 * table$BIC, 2 * table$std.error)
  )
  # The close contenders matter most, so the axis is compressed away from 0.
  squeeze <- function(value) asinh(value / 5)
  breaks <- 10^(1:5)
  breaks <- c(-breaks, 0, breaks)
  ggplot2::ggplot(long, ggplot2::aes(squeeze(.data$value), .data$model, colour = .data$kind)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey40") +
    ggplot2::geom_linerange(show.legend = FALSE, ggplot2::aes(
      xmin = squeeze(.data$value - .data$margin), xmax = squeeze(.data$value + .data$margin)
    )) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$kind), size = 2.5) +
    ggplot2::scale_x_continuous(breaks = squeeze(breaks), labels = format_count(breaks)) +
    ggplot2::facet_wrap("panel", scales = "free_x") +
    group_scales(NULL) +
    ggplot2::labs(
      title = paste0(
        "Verdict: ", x$verdict,
        if (!is.na(x$taxometrics$ccfi)) sprintf(" (CCFI %.2f)", x$taxometrics$ccfi)
      ),
      x = "Difference from the model with the lowest BIC", y = NULL
    ) +
    theme_saltus() +
    ggplot2::theme(panel.spacing = ggplot2::unit(1.5, "lines"))
}
