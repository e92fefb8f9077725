#' Plot an item response model
#'
#' @param x A fit from [fitMIRT()].
#' @param type What to draw:
#'   * `"loadings"`: the standardised loadings, as a shaded table. The default for several traits.
#'   * `"curves"`: the probability of each answer. With several traits the axis is the blend of them
#'     that the item measures. The default for one trait.
#'   * `"information"`: the information of the items about each trait, with the other traits at 0.
#'   * `"network"`: the correlations of the trait scores; see [scoreCorrelations()].
#' @param items The names or positions of the items to draw; all by default, or the first 36 for
#'   `"curves"`.
#' @param ... For `"network"`, passed to [plot.mirt_correlations()].
#' @return A ggplot.
#' @examples
#' fit <- fitMIRT(fciSim[1:500, 15:30], factors = 2, seed = 1)
#' plot(fit)
#' plot(fit, type = "curves", items = c("Q15", "Q21"))
#' plot(fit, type = "information")
#' @export
plot.mirt_fit <- function(x, type = NULL, items = NULL, ...) {
  type <- check_choice(
    type %||% if (ncol(x$slopes) > 1) "loadings" else "curves",
    c("loadings", "curves", "information", "network"),
    arg = "type"
  )
  if (type == "network") {
    return(plot(scoreCorrelations(x), ...))
  }
  check_dots_empty(...)
  chosen <- plotted_items(x, items, if (type == "curves") 36 else Inf)
  switch(type,
    loadings = mirt_plot_loadings(x, chosen),
    curves = mirt_plot_curves(x, chosen),
    information = mirt_plot_information(x, chosen)
  )
}

mirt_plot_loadings <- function(fit, chosen) {
  loadings <- unclass(fit$loadings)[chosen, , drop = FALSE]
  cells <- data.frame(
    row = factor(rownames(loadings)[row(loadings)], rev(rownames(loadings))),
    column = factor(colnames(loadings)[col(loadings)], colnames(loadings)), value = c(loadings)
  )[c(fit$model$pattern[chosen, ]), ]
  labelled <- abs(cells$value) >= if (fit$model$exploratory) 0.3 else 0
  traits <- wrap_names(levels(cells$column), 16)
  crowded <- has_long_names(unlist(strsplit(traits, "\n")), 64 / length(traits))
  plot_cells(cells, "Standardised loading", c(-1, 1) * max(abs(cells$value), 1), labelled) +
    ggplot2::scale_x_discrete(labels = traits, drop = FALSE) +
    ggplot2::scale_y_discrete(drop = FALSE) +
    name_axis("x", length(traits), angle = if (crowded) 90)
}

mirt_plot_curves <- function(fit, chosen) {
  theta <- seq(-4, 4, by = 0.05)
  slopes <- ifelse(rowSums(fit$model$pattern) == 1, rowSums(fit$slopes), mirt_slope_lengths(fit))
  binary <- all(fit$model$categories[chosen] == 2)
  lines <- do.call(rbind, lapply(chosen, function(j) {
    p <- mirt_curve(fit, j, slopes[j] * theta)$p
    labels <- fit$responses$coding[[j]]$labels
    lines <- data.frame(item = rownames(fit$slopes)[j], theta, answer = labels[col(p)], p = c(p))
    lines[!binary | c(col(p)) == 2, ]
  }))
  lines[c("item", "answer")] <- lapply(lines[c("item", "answer")], function(x) factor(x, unique(x)))
  curves <- if (binary) {
    ggplot2::geom_line(colour = group_colours[1])
  } else {
    ggplot2::geom_line(ggplot2::aes(colour = .data$answer, linetype = .data$answer))
  }
  ggplot2::ggplot(lines, ggplot2::aes(.data$theta, .data$p)) +
    curves +
    name_panels("item", levels(lines$item)) +
    caption_omitted(length(chosen), nrow(fit$slopes), "items") +
    ggplot2::scale_y_continuous(limits = c(0, 1), breaks = c(0, 0.5, 1)) +
    (if (nlevels(lines$answer) <= 50) group_scales("Answer")) +
    ggplot2::labs(
      x = if (ncol(fit$slopes) == 1) "Trait" else "The item's own blend of the traits, in SDs",
      y = if (binary) "Probability of the higher answer" else "Probability"
    ) +
    theme_saltus()
}

mirt_plot_information <- function(fit, chosen) {
  theta <- seq(-4, 4, by = 0.05)
  traits <- colnames(fit$slopes)
  information <- vapply(seq_along(traits), function(k) {
    rowSums(vapply(chosen, function(j) {
      fit$slopes[j, k]^2 * mirt_curve(fit, j, fit$slopes[j, k] * theta)$information
    }, theta))
  }, theta)
  lines <- data.frame(
    theta = theta, trait = factor(traits[col(information)], traits), information = c(information)
  )
  ggplot2::ggplot(lines, ggplot2::aes(.data$theta, .data$information)) +
    ggplot2::geom_line(colour = group_colours[1]) +
    name_panels("trait", traits) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::labs(
      x = if (length(traits) == 1) "Trait" else "Trait, with the others at 0", y = "Information"
    ) +
    theme_saltus()
}
