#' @rdname checkFit.saltus_fit
#' @export
plot.saltus_check <- function(x, type = c("scores", "items", "pairs"), ...) {
  switch(check_choice(type, c("scores", "items", "pairs")),
    scores = plot_score_check(x$scores),
    items = plot_item_check(x$items),
    pairs = plot_pairs(x$pairs, x$items$item, x$pairs$z, "z-score of the correlation",
      least = 4, digits = 1, flagged = x$pairs$flagged, flag = "flagged pairs"
    )
  )
}

plot_score_check <- function(scores) {
  ggplot2::ggplot(scores, ggplot2::aes(.data$score)) +
    ggplot2::geom_col(ggplot2::aes(y = .data$observed, fill = "Observed"), width = 0.85) +
    ggplot2::geom_pointrange(ggplot2::aes(
      y = .data$expected, ymin = .data$conf.low, ymax = .data$conf.high,
      colour = "Replicates: median and middle 95%"
    ), size = 0.3) +
    ggplot2::scale_fill_manual(NULL, values = "grey78") +
    ggplot2::scale_colour_manual(NULL, values = group_colours[1]) +
    ggplot2::scale_x_continuous(breaks = whole_breaks) +
    dimension_facets(scores$dimension, scales = "free_x") +
    ggplot2::labs(x = "Sum score", y = "Persons") +
    theme_saltus()
}

plot_item_check <- function(items) {
  items$item <- factor(items$item, rev(items$item))
  ggplot2::ggplot(items, ggplot2::aes(.data$p.value, .data$item)) +
    ggplot2::geom_vline(xintercept = c(0.025, 0.975), linetype = "dashed") +
    ggplot2::geom_point(colour = group_colours[1]) +
    ggplot2::labs(x = "Predictive p-value (0.5 is ideal)", y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(items))
}
