#' @export
print.taxo_fit <- function(x, ...) {
  taxo_print_result(x)
  # Without a taxon, the groups at a profile's peak are arbitrary.
  arbitrary <- !is.null(x$profile) && x$verdict != "categorical"
  criteria <- summary(if (arbitrary) taxo_suitability(x$responses, NULL) else x$suitability)
  unmet <- criteria$criterion[criteria$met %in% FALSE]
  if (length(unmet) > 0) {
    print_note(paste0("Outside the usual requirements: ", toString(unmet), ". See summary()."))
  }
  invisible(x)
}

#' @export
print.taxo_summary <- function(x, ...) {
  taxo_print_result(x$fit)
  rmsr <- data.frame(procedure = taxo_procedures[rownames(x$fit$rmsr)], x$fit$rmsr)
  print_table(rmsr, "Distance from the comparison curves (RMSR)", digits = 4)
  taxo_print_check(x$fit$suitability)
  invisible(x)
}

taxo_print_result <- function(fit) {
  is_profile <- inherits(fit, "taxo_profile")
  print_title(if (is_profile) "Taxometric analysis: CCFI profile" else "Taxometric analysis", c(
    attr(fit$suitability, "facts"),
    Taxon = taxo_describe_grouping(fit),
    Comparison = paste(format_count(fit$job$samples), "samples of each structure"),
    Verdict = taxo_describe_verdict(fit)
  ))
  table <- rbind(fit$estimates, c(list(procedure = NA), fit[c("ccfi", "std.error", "baseRate")]))
  table$procedure <- c(taxo_procedures[fit$estimates$procedure], "Overall")
  print_table(table, if (is_profile) "Aggregate CCFI and base rate" else "CCFI and base rate")
  band <- fit$job$settings$ambiguous
  print_note(paste0(
    "A CCFI above ", band[2], " favours categories, and one below ", band[1], " a dimension. ",
    if (fit$verdict != "ambiguous" && abs(fit$ccfi - 0.5) <= 0.1) {
      "By the cautious band of 0.4 to 0.6 this result is ambiguous. "
    },
    "Standard errors show simulation noise only.",
    if (fit$verdict != "categorical") " Base rates mean nothing unless there is a taxon."
  ))
  if (fit$verdict == "categorical") {
    print_note(
      "This holds only for one sample from one population. Separately recruited groups, such as
       patients and controls, look categorical when pooled even if they lie on one dimension, and
       no analysis of these data can tell the difference."
    )
  }
}

taxo_describe_verdict <- function(fit) {
  kind <- if (is.null(fit$profile)) "mean" else "aggregate"
  sprintf("%s (%s CCFI %s)", fit$verdict, kind, format_number(fit$ccfi, 3))
}

taxo_describe_grouping <- function(fit) {
  rates <- fit$job$rates
  if (!is.null(rates)) {
    return(sprintf("%d base rates tried, from %g to %g", length(rates), min(rates), max(rates)))
  }
  size <- fit$suitability$nTaxon[1]
  sprintf(
    "%s cases (%s), %s", format_count(size), format_percent(size / fit$nobs, 1),
    if (is.null(fit$job$rate)) {
      paste("those in group", fit$responses$group_labels[2])
    } else {
      "those with the highest total score"
    }
  )
}
