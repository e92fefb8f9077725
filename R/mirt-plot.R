#' Plot an item response model
#'
#' @param x A fit from [fitMIRT()].
#' @param type What to draw:
#'   * `"loadings"`: the standardised loadings, as a shaded table. The default for several traits.
#'   * `"curves"`: the probability of each answer, with a key drawn thick. With several traits the
#'     axis is the blend of them that the item measures. Where groups or classes differ it draws
#'     their expected scores. The default for one trait.
#'   * `"information"`: the information of the items about each trait, with the other traits at 0,
#'     and the standard error that it implies. `"itemInformation"` draws each item's.
#'   * `"wright"`: the persons' EAP scores beside the items' thresholds, which are where the chance
#'     of a score or more is a half.
#'   * `"distributions"`: the traits in each group or class. The default for other shapes
#'     than the normal.
#'   * `"profiles"`: each item's mean score in each group or class. The default for classes.
#'   * `"network"`: the correlations of the trait scores; see [scoreCorrelations()].
#' @param items The names or positions of the items to draw; all by default, or the first 36 for
#'   plots with a panel for each.
#' @param ... For `"network"`, passed to [plot.mirt_correlations()].
#' @return A ggplot.
#' @examples
#' fit <- fitMIRT(fciSim[1:500, 15:30], factors = 2, seed = 1)
#' plot(fit)
#' plot(fit, type = "curves", items = c("Q15", "Q21"))
#' plot(fit, type = "information")
#' plot(fitMIRT(fciSim[1:500, ], itemType = "rasch"), type = "wright")
#' @export
plot.mirt_fit <- function(x, type = NULL, items = NULL, ...) {
  plots <- list(
    loadings = mirt_plot_loadings, curves = mirt_plot_curves, information = mirt_plot_information,
    itemInformation = mirt_plot_item_information, wright = mirt_plot_wright,
    distributions = mirt_plot_distributions, profiles = mirt_plot_profiles
  )
  type <- check_choice(
    type %||% mirt_default_plot(x$model), c(names(plots), "network"), arg = "type"
  )
  if (type != "profiles") mirt_check_has_traits(x, sprintf("plot of type \"%s\"", type))
  if (type == "network") {
    return(plot(scoreCorrelations(x), ...))
  }
  check_dots_empty(...)
  plots[[type]](
    x, plotted_items(x, items, if (type %in% c("curves", "itemInformation")) 36 else Inf)
  )
}

mirt_default_plot <- function(model) {
  if (identical(model$by, "class")) {
    "profiles"
  } else if (model$shape$bent) {
    "distributions"
  } else if (ncol(model$pattern) > 1 && all(model$kinds < 4)) {
    "loadings"
  } else {
    "curves"
  }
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

mirt_axis <- seq(-4, 4, by = 0.05)

# The traits along that axis: an item's own trait, or its blend of several in SDs. The `cell` holds
# item j alone.
mirt_item_line <- function(model, cell, j) {
  on <- model$pattern[j, ]
  if (sum(on) == 1) {
    return(outer(mirt_axis, on + 0))
  }
  slopes <- colSums(cell$slopes) * if (model$kinds[j] == 4 && mirt_keyed(model)[j]) -1 else 1
  blend <- drop(cell$cor %*% slopes)
  outer(mirt_axis, blend / sqrt(max(sum(slopes * blend), 1e-12)))
}

mirt_plot_curves <- function(fit, chosen) {
  model <- fit$model
  cells <- mirt_distinct_cells(fit, chosen)
  binary <- all(model$categories[chosen] == 2)
  lines <- do.call(rbind, lapply(chosen, function(j) {
    own <- lapply(cells, mirt_cell_items, model, j)
    line <- mirt_item_line(model, own[[1]], j)
    p <- lapply(own, mirt_cell_probabilities, model = mirt_some_items(model, j), theta = line)
    p <- if (length(cells) > 1 || binary) {
      vapply(p, `%*%`, mirt_axis, model$steps[[j]])
    } else {
      structure(p[[1]], dimnames = list(NULL, fit$responses$coding[[j]]$labels))
    }
    data.frame(
      item = names(model$types)[j], theta = mirt_axis, line = (colnames(p) %||% "")[col(p)],
      p = c(p),
      key = length(cells) == 1 & mirt_keyed(model)[[j]] & c(col(p)) == 1
    )
  }))
  lines$line <- factor(
    lines$line, if (any(lines$key)) sort_text(unique(lines$line)) else unique(lines$line)
  )
  y <- if (binary) "Probability of the higher answer" else "Probability"
  if (length(cells) == 1) {
    return(mirt_plot_lines(lines, fit, "Answer", y, length(model$types)))
  }
  mirt_plot_lines(
    lines, fit, mirt_cell_title(fit), if (binary) y else "Expected score", length(model$types)
  )
}

mirt_cell_title <- function(fit) c(group = "Group", class = "Class")[fit$model$by %||% "group"][[1]]

# A panel for each `item`, with a `line` of `p` against `theta`. `all` counts the items there are.
mirt_plot_lines <- function(lines, fit, legend, y, all) {
  lines$item <- factor(lines$item, unique(lines$item))
  shares <- max(lines$p) <= 1 && y != "Information"
  ggplot2::ggplot(lines, ggplot2::aes(.data$theta, .data$p)) +
    mirt_line_layers(lines, legend) +
    name_panels("item", levels(lines$item)) +
    caption_omitted(nlevels(lines$item), all, "items") +
    ggplot2::scale_y_continuous(
      limits = c(0, if (shares) 1 else NA), breaks = if (shares) c(0, 0.5, 1) else ggplot2::waiver()
    ) +
    ggplot2::labs(
      x = if (all(rowSums(fit$model$pattern) == 1)) {
        "Trait"
      } else {
        "The item's own blend of the traits, in SDs"
      },
      y = y, subtitle = if (any(lines$key)) "The thick line is the key"
    ) +
    theme_saltus()
}

mirt_line_layers <- function(lines, legend) {
  if (nlevels(lines$line) < 2) {
    return(ggplot2::geom_line(colour = group_colours[1], na.rm = TRUE))
  }
  list(
    ggplot2::geom_line(ggplot2::aes(colour = .data$line, linetype = .data$line), na.rm = TRUE),
    if (any(lines$key)) {
      ggplot2::geom_line(ggplot2::aes(colour = .data$line), lines[lines$key, ],
        linewidth = 1.1, show.legend = FALSE
      )
    },
    if (nlevels(lines$line) <= 50) group_scales(legend)
  )
}

mirt_plot_information <- function(fit, chosen) {
  table <- traitInformation(fit, mirt_axis, items = chosen)
  traits <- colnames(fit$slopes)
  panels <- c("Information", "Standard error")
  lines <- data.frame(
    theta = table$theta, trait = factor(table$trait, traits),
    line = table[[fit$model$by %||% "group"]] %||% "", panel = rep(panels, each = nrow(table)),
    value = c(
      table$information, ifelse(table$std.error > 3 * min(table$std.error) + 1, NA, table$std.error)
    )
  )
  several <- length(traits) > 4
  ggplot2::ggplot(
    lines[!several | lines$panel == panels[1], ], ggplot2::aes(.data$theta, .data$value)
  ) +
    mirt_line_layers(lines, mirt_cell_title(fit)) +
    (if (several) {
      name_panels("trait", traits)
    } else {
      ggplot2::facet_grid(panel ~ trait, scales = "free_y", labeller = ggplot2::label_wrap_gen(20))
    }) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::labs(
      x = if (length(traits) == 1) "Trait" else "Trait, with the others at 0",
      y = if (several) panels[1]
    ) +
    theme_saltus()
}

mirt_plot_item_information <- function(fit, chosen) {
  table <- traitInformation(fit, mirt_axis, "item", chosen)
  table <- table[order(match(table$item, names(fit$model$types))), ]
  several <- any(rowSums(fit$model$pattern) > 1)
  line <- trimws(paste(table[[fit$model$by %||% "group"]], if (several) table$trait))
  lines <- data.frame(table[c("item", "theta")], p = table$information)
  lines$line <- factor(if (length(line) > 0) line else "", unique(line))
  mirt_plot_lines(lines, fit, NULL, "Information", length(fit$model$types)) +
    ggplot2::labs(x = if (several) "Trait, with the others at 0" else "Trait")
}
