#' @rdname structures-methods
#' @export
plot.saltus_structures <- function(x, type = c("evidence", "all", "calibration"), ...) {
  type <- check_choice(type, c("evidence", "all", "calibration"))
  plot <- if (type == "calibration") plot_cross_fit(x) else plot_candidates(x$table, type == "all")
  plot + ggplot2::labs(subtitle = paste("Verdict:", format_verdict(x)))
}

# The close contenders matter most, so the axis is compressed away from 0.
compressed <- function(value) asinh(value / 5)

compressed_axis <- function() {
  breaks <- sort(c(outer(c(1, 3), 10^(1:5))))
  breaks <- c(0, breaks, -breaks, 3, -3)
  ggplot2::scale_x_continuous(
    breaks = compressed(breaks), labels = format_count(breaks),
    guide = ggplot2::guide_axis(check.overlap = TRUE)
  )
}

plot_candidates <- function(table, all) {
  place <- stats::ave(table$behind, table$kind, FUN = function(v) rank(v, ties.method = "first"))
  table <- table[all | place <= 3, ]
  table$model <- factor(table$model, table$model[order(-table$behind)])
  table$kind <- factor(table$kind, structure_kinds)
  ggplot2::ggplot(table, ggplot2::aes(compressed(.data$behind), .data$model, colour = .data$kind)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey40") +
    ggplot2::geom_point(ggplot2::aes(shape = .data$kind), size = if (all) 1.8 else 2.8) +
    compressed_axis() +
    ggplot2::scale_y_discrete(labels = function(x) wrap_names(x, if (all) 200 else 45)) +
    group_scales(NULL) +
    ggplot2::labs(x = "BIC units behind, on a compressed scale", y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(table))
}

plot_cross_fit <- function(x) {
  if (is.null(x$crossFit)) {
    abort_saltus("This result has no simulated samples. Run it again without {.code reps = 0}.")
  }
  rivals <- finalist_rows(x)$kind[-1]
  titles <- paste(x$leaning, "against", rivals)
  leads <- function(logLik, truth) {
    criteria <- t(evidence_criterion(x$evidence, t(rbind(logLik))))
    data.frame(
      panel = factor(rep(rivals, each = nrow(criteria)), rivals, titles),
      rival = rep(rivals, each = nrow(criteria)), truth = factor(truth, structure_kinds),
      lead = compressed(c(criteria[, rivals] - criteria[, x$leaning]))
    )
  }
  simulated <- leads(as.matrix(x$crossFit[structure_kinds]), x$crossFit$truth)
  simulated <- simulated[simulated$truth == x$leaning | simulated$truth == simulated$rival, ]
  ggplot2::ggplot(simulated, ggplot2::aes(.data$lead, .data$truth)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey70") +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$truth, shape = .data$truth), size = 2.2, show.legend = FALSE,
      position = ggplot2::position_jitter(0, 0.15, seed = 1)
    ) +
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = .data$lead), leads(x$evidence$logLik, NA), linewidth = 0.9
    ) +
    ggplot2::facet_wrap("panel", ncol = 1, scales = "free_y") +
    compressed_axis() +
    group_scales(NULL, structure_kinds, unique(simulated$truth)) +
    ggplot2::labs(
      x = sprintf("Lead of the %s model in BIC units, on a compressed scale", x$leaning),
      y = "Simulated from", caption = "Points are simulated samples, and the black line the data."
    ) +
    theme_saltus()
}
