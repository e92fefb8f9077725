#' @export
glance.mirt_check <- function(x, ...) x$indices

#' @export
tidy.mirt_check <- function(x, ...) x$pairs

#' @export
print.mirt_check <- function(x, ...) {
  fit <- x$indices
  tested <- !is.na(fit$M2)
  p <- sub("^<", "< ", sub("^([0-9])", "= \\1", format_p(fit$p.value)))
  print_title("Fit to the item shares and pairs", c(
    Persons = format_count(x$persons),
    if (tested) stats::setNames(sprintf("%.2f on %.0f df, p %s", fit$M2, fit$df, p), x$name),
    RMSEA = if (tested) {
      sprintf("%.3f (90%% interval %.3f to %.3f)", fit$RMSEA, fit$RMSEA.low, fit$RMSEA.high)
    },
    `CFI, TLI` = if (tested) toString(format_number(c(fit$CFI, fit$TLI), 3)),
    SRMSR = format_number(fit$SRMSR, 3)
  ))
  worst <- utils::head(x$pairs[order(-abs(x$pairs$residual)), names(x$pairs) != "n"], 5)
  print_table(worst, "Pairs whose correlation the model misses most")
  print_note(c(x$reason, if (x$missing && nrow(x$pairs) > 0) {
    sprintf(
      "Some answers are missing. Each pair uses everyone who answered both items (%s to %s persons),
       and the indices use their mean, N = %s.",
      format_count(min(x$pairs$n)), format_count(max(x$pairs$n)), format_count(fit$nobs)
    )
  }))
  invisible(x)
}

#' @export
plot.mirt_check <- function(x, ...) {
  cells <- data.frame(
    column = factor(x$pairs$item1, x$items), row = factor(x$pairs$item2, rev(x$items)),
    value = x$pairs$residual
  )
  limit <- max(abs(cells$value), 0.1, na.rm = TRUE)
  mirt_heatmap(cells, "Observed minus expected correlation", limit) +
    ggplot2::theme(axis.text.x = ggplot2::element_text(angle = 90, vjust = 0.5, hjust = 1))
}
