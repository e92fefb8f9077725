# Saltus fits with several numbers of classes.

new_saltus_set <- function(fits) {
  sizes <- vapply(fits, function(fit) fit$model$classes, 0L)
  new_fit_set(stats::setNames(fits, sizes), "classes", "saltus_stage_set")
}

#' @export
print.saltus_stage_set <- function(x, ...) {
  table <- glance(x)
  print_title("Saltus models by number of classes", person_facts(x[[1]]$responses))
  sampled <- any(table$logLik.se > 0, na.rm = TRUE)
  columns <- c(
    "logLik", if (sampled) "logLik.se", "npar", "AIC", "BIC", "rhat", "converged", "separated",
    "ordered", "lead"
  )
  shown <- Filter(function(x) !all(is.na(x)), table[c("classes", intersect(columns, names(table)))])
  print_table(shown, digits = c(1, rhat = 3, logLik.se = 2))
  best <- which.max(replace(eligible_values(table, "lead"), table$classes == 1, NA))
  print_note(c(
    if (x[[1]]$method == "ml") format_lowest(table),
    if (sampled) integration_note,
    if (length(best) == 1) {
      paste(
        "The lead is that in BIC over the best model without stages",
        paste0("(", best_rival(x[[best]]$rivals)$rival, ")."),
        if (table$lead[best] <= 0) {
          "No number of classes beats it."
        } else {
          sprintf(
            "It is largest with %d classes, which %s called stages.", table$classes[best],
            if (are_stages(checkStages(x[[best]]))) "can be" else "for another reason are not"
          )
        }
      )
    }
  ))
  invisible(x)
}

#' @rdname saltus-sets
#' @export
plot.saltus_stage_set <- function(x, criteria = NULL, ...) {
  compared <- !all(is.na(glance(x)$lead))
  criteria <- criteria %||% c(if (x[[1]]$method == "ml") c("AIC", "BIC"), if (compared) "lead")
  if (length(criteria) == 0) {
    abort_saltus(c(
      "Bayesian fits without rivals have no criterion to draw.",
      i = "Compare them with {.fn loo::loo}, or refit with {.code rivals = TRUE}."
    ))
  }
  plot.saltus_fit_set(x, criteria, ...)
}
