#' @rdname structures-methods
#' @export
plot.saltus_structures <- function(x, type = c("evidence", "all"), ...) {
  table <- if (check_choice(type, c("evidence", "all")) == "all") x$table else contenders(x)
  panels <- c("BIC\n(lower is better)", "Log score \u00b1 2 SE\n(higher is better)")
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
    ggplot2::scale_x_continuous(
      breaks = squeeze(breaks), labels = format_count(breaks),
      guide = ggplot2::guide_axis(check.overlap = TRUE)
    ) +
    ggplot2::facet_wrap("panel", scales = "free_x") +
    group_scales(NULL) +
    ggplot2::labs(
      subtitle = paste0(
        "Verdict: ", x$verdict,
        if (!is.na(x$taxometrics$ccfi)) sprintf(" (CCFI %.2f)", x$taxometrics$ccfi)
      ),
      x = "Difference from the first model, on a compressed scale", y = NULL
    ) +
    theme_saltus() +
    name_axis("y", nrow(table)) +
    ggplot2::theme(panel.spacing = ggplot2::unit(1.5, "lines"))
}
