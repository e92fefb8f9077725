#' @rdname checkFit.saltus_fit
#' @export
plot.saltus_check <- function(x, type = c("scores", "items", "pairs"), ...) {
  check_dots_empty(...)
  switch(check_choice(type, c("scores", "items", "pairs")),
    scores = plot_score_check(x$scores),
    items = plot_item_check(x$items),
    pairs = plot_pair_check(x$pairs, x$items$item)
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
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))) +
    dimension_facets(scores$dimension, scales = "free_x") +
    ggplot2::labs(x = "Sum score", y = "Persons") +
    theme_saltus()
}

plot_item_check <- function(items) {
  items$item <- factor(items$item, rev(items$item))
  ggplot2::ggplot(items, ggplot2::aes(.data$p.value, .data$item)) +
    ggplot2::geom_vline(xintercept = c(0.025, 0.975), linetype = "dashed") +
    ggplot2::geom_point(colour = group_colours[1]) +
    ggplot2::labs(x = "Posterior predictive p-value (0.5 is ideal)", y = NULL) +
    theme_saltus()
}

plot_pair_check <- function(pairs, items) {
  pairs$side <- factor(pairs$z > 0, c(TRUE, FALSE), c("higher", "lower"))
  ggplot2::ggplot(pairs, ggplot2::aes(.data$item1, .data$item2)) +
    ggplot2::geom_tile(data = pairs[pairs$flagged, ], fill = NA, colour = "black") +
    ggplot2::geom_point(
      ggplot2::aes(size = abs(.data$z), colour = .data$side, shape = .data$side)
    ) +
    ggplot2::scale_size_area("|z|", max_size = 3.5, limits = c(0, max(4, abs(pairs$z)))) +
    ggplot2::scale_x_discrete(limits = items[-length(items)]) +
    ggplot2::scale_y_discrete(limits = rev(items[-1])) +
    group_scales("Observed is") +
    ggplot2::labs(x = NULL, y = NULL, caption = "Boxes mark flagged pairs.") +
    theme_saltus() +
    ggplot2::theme(
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5),
      legend.position = "right"
    )
}
