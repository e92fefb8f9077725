#' @export
glance.lca_check <- function(x, ...) {
  data.frame(
    x[c("nobs", "L2", "df", "p.value", "p.chisq")],
    reps = length(x$replicates), failed = x$failed
  )
}

#' @export
tidy.lca_check <- function(x, ...) x$residuals

#' @export
print.lca_check <- function(x, ...) {
  tested <- length(x$replicates) > 0
  print_title(cli::pluralize("Fit of the model with {x$classes} class{?es}"), c(
    L2 = paste0(format_number(x$L2), if (!is.na(x$df)) paste(" on", format_count(x$df), "df")),
    `Bootstrap p` = if (tested) format_p(x$p.value),
    `Chi-square p` = if (!is.na(x$p.chisq)) format_p(x$p.chisq),
    Replications = if (tested) format_replications(length(x$replicates), x$failed)
  ))
  largest <- x$residuals[order(-x$residuals$residual), c(TRUE, TRUE, TRUE, tested)]
  print_table(utils::head(largest, 10), "Largest bivariate residuals")
  if (length(x$replicates) >= 19) {
    p <- stats::na.omit(x$residuals$p.value)
    print_note(c(
      paste("L2", if (x$p.value <= 0.05) "rejects" else "does not reject", "the model at 5%."),
      sprintf(
        "Pairs with p of 0.05 or less: %d of %d, where chance gives about %.1f.",
        sum(p <= 0.05), length(p), 0.05 * length(p)
      )
    ))
  }
  invisible(x)
}

#' @export
plot.lca_check <- function(x, ...) {
  pairs <- x$residuals
  items <- unique(c(pairs$item1, pairs$item2))
  pairs$item1 <- factor(pairs$item1, items)
  pairs$item2 <- factor(pairs$item2, rev(items))
  flagged <- !is.na(pairs$p.value) & pairs$p.value <= 0.05
  pairs$label <- paste0(format_number(pairs$residual, 1), ifelse(flagged, "*", ""))
  ggplot2::ggplot(pairs, ggplot2::aes(.data$item1, .data$item2, fill = .data$residual)) +
    ggplot2::geom_tile(colour = "white") +
    (if (length(items) <= 20) ggplot2::geom_text(ggplot2::aes(label = .data$label), size = 3)) +
    ggplot2::scale_fill_gradient("Bivariate residual",
      low = "grey97", high = group_colours[5], limits = c(0, max(4, pairs$residual, na.rm = TRUE))
    ) +
    ggplot2::labs(
      x = NULL, y = NULL, caption = if (length(x$replicates) > 0) "* bootstrap p of 0.05 or less"
    ) +
    theme_saltus() +
    lca_slanted_labels() +
    ggplot2::theme(panel.grid.major = ggplot2::element_blank())
}
