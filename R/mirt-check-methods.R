#' @export
glance.mirt_check <- function(x, ...) cbind(x$indices, statistic = x$indices$M2)

#' @rdname checkFit.mirt_fit
#' @export
tidy.mirt_check <- function(x, type = "pairs", ...) {
  check_choice(type, "pairs")
  x$pairs
}

#' @export
print.mirt_check <- function(x, ...) {
  fit <- x$indices
  tested <- !is.na(fit$M2)
  print_title("Fit check: item response model", c(
    Persons = format_count(x$persons), `Design effect` = format_design_effect(x$designEffect),
    if (tested) stats::setNames(format_test(fit$M2, fit$df, fit$p.value), x$name),
    RMSEA = if (tested) format_number(fit$RMSEA, 3),
    `CFI, TLI` = if (tested) toString(format_number(c(fit$CFI, fit$TLI), 3)),
    SRMSR = format_number(fit$SRMSR, 3)
  ))
  worst <- utils::head(x$pairs[order(-abs(x$pairs$residual)), names(x$pairs) != "n"], 5)
  print_table(worst, "Pairs whose correlation the model misses most")
  print_note(c(x$reason, if (NROW(x$bookletMeans) > 1) {
    sprintf(
      "The answers fall into %d booklets, each checked with a trait distribution of its own. Their
       means differ by up to %s SD, and the fit itself takes them to be equal.",
      nrow(x$bookletMeans), format_number(max(diff(apply(x$bookletMeans, 2, range))))
    )
  }, if (x$missing && nrow(x$pairs) > 0) {
    sprintf(
      "Some answers are missing. Each pair uses everyone who answered both items (%s to %s persons),
       and the indices use their mean%s, N = %s.",
      format_count(min(x$pairs$n)), format_count(max(x$pairs$n)),
      if (NROW(x$bookletMeans) > 1) " within booklets" else "", format_count(fit$nobs)
    )
  }))
  invisible(x)
}

#' @rdname checkFit.mirt_fit
#' @export
plot.mirt_check <- function(x, type = "pairs", ...) {
  pairs <- tidy(x, type)
  plot_pairs(pairs, x$items, pairs$residual, "Observed minus expected correlation",
    least = 0.1, digits = 2
  )
}
