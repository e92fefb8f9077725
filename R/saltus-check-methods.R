#' @rdname checkFit.saltus_fit
#' @export
tidy.saltus_check <- function(x, type = c("items", "scores", "pairs"), ...) {
  type <- check_choice(type, c("items", "scores", "pairs"))
  x$pairs$residual <- x$pairs$observed - x$pairs$expected
  x[[type]]
}

#' @export
glance.saltus_check <- function(x, ...) {
  data.frame(
    statistic = x$statistic, p.value = x$p.value, flaggedPairs = sum(x$pairs$flagged),
    scores.p.value = min(x$scoreTests$p.value), reps = x$reps, failed = x$failed,
    nobs = x$nobs
  )
}

#' @export
print.saltus_check <- function(x, ...) {
  flagged <- x$pairs[x$pairs$flagged, 1:5]
  odd <- x$items$item[abs(x$items$p.value - 0.5) > 0.475]
  named <- if (nrow(x$scoreTests) > 1) paste0(" (", x$scoreTests$dimension, ")")
  print_title("Fit check: Saltus model", c(
    Persons = format_count(x$nobs), `Design effect` = format_design_effect(x$designEffect),
    Replications = format_replications(x$reps, x$failed),
    `Sum scores` = toString(paste0(state_simulated_p(x$scoreTests$p.value, x$reps), named)),
    Items = paste0(
      "p from ", paste(format_number(range(x$items$p.value)), collapse = " to "),
      if (length(odd) > 0) paste0("; extreme for ", format_names(odd, 8))
    ),
    `Item pairs` = sprintf(
      "%s; %d of %d flagged", state_simulated_p(x$p.value, x$reps), nrow(flagged), nrow(x$pairs)
    )
  ))
  if (nrow(flagged) > 0) {
    worst <- utils::head(flagged[order(-abs(flagged$z)), ], 8)
    print_table(worst, "Pairs whose correlation the model misses most", digits = 2)
  }
  faults <- c(
    if (x$p.value <= 0.05) "the associations between items",
    if (min(x$scoreTests$p.value) <= 0.05 / nrow(x$scoreTests)) "the distribution of sum scores"
  )
  print_note(if (length(faults) > 0) {
    paste0("At the 5% level, the model does not reproduce ", paste(faults, collapse = " or "), ".")
  } else {
    "At the 5% level, the model reproduces the sum scores and the associations between items."
  })
  invisible(x)
}
