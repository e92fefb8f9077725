# Plots of where the persons of an IRT fit are.

# The items' thresholds in the reference cell, along each of their traits.
mirt_thresholds <- function(fit, chosen) {
  model <- fit$model
  cell <- mirt_cells(fit)[[model$reference]]
  theta <- seq(-8, 8, by = 0.02)
  category_of <- mirt_category_items(model)
  do.call(rbind, lapply(seq_along(cell$mean), function(k) {
    p <- mirt_cell_probabilities(model, cell, outer(theta, seq_along(cell$mean) == k))
    do.call(rbind, lapply(chosen[model$pattern[chosen, k]], function(j) {
      steps <- model$steps[[j]]
      above <- p[, category_of == j] %*% outer(steps, sort(unique(steps))[-1], `>=`)
      crossing <- apply(above > 0.5, 2, function(x) match(TRUE, x != x[1]))
      data.frame(
        trait = colnames(model$pattern)[k], item = names(model$types)[j],
        step = seq_along(crossing),
        theta = theta[crossing]
      )
    }))
  }))
}

# The bars grow leftwards from the items, which stand in order of difficulty.
mirt_plot_wright <- function(fit, chosen) {
  marks <- mirt_thresholds(fit, chosen)
  lost <- sum(is.na(marks$theta))
  marks <- marks[!is.na(marks$theta), ]
  if (nrow(marks) == 0) abort_saltus("No item reaches a chance of a half, so there is no map.")
  items <- names(sort(tapply(marks$theta, marks$item, mean)))
  marks$x <- match(marks$item, items)
  scores <- mirt_scores(fit)$score
  traits <- colnames(scores)
  bars <- stats::aggregate(
    list(n = rep(fit$responses$weights, ncol(scores))),
    list(trait = traits[col(scores)], theta = round(c(scores) * 5) / 5), sum
  )
  width <- 0.35 * length(items)
  bars$x <- -width * bars$n / max(bars$n)
  marks$trait <- factor(marks$trait, traits)
  bars$trait <- factor(bars$trait, traits)
  stepped <- vctrs::vec_duplicate_detect(marks[c("item", "trait")])
  ggplot2::ggplot(marks, ggplot2::aes(.data$x, .data$theta)) +
    ggplot2::geom_rect(
      ggplot2::aes(xmin = .data$x, xmax = 0, ymin = .data$theta - 0.09, ymax = .data$theta + 0.09),
      bars,
      fill = "grey60"
    ) +
    ggplot2::geom_line(
      ggplot2::aes(group = .data$item), marks[stepped, ], colour = group_tints[1]
    ) +
    ggplot2::geom_point(colour = group_colours[1], size = if (length(items) > 60) 0.8 else 1.8) +
    ggplot2::scale_x_continuous(
      breaks = c(-width / 2, seq_along(items)), labels = c("Persons", items), expand = c(0.02, 0)
    ) +
    (if (length(traits) > 1) ggplot2::facet_grid(trait ~ .)) +
    ggplot2::labs(
      x = NULL, y = "Trait: EAP scores and item thresholds",
      caption = if (lost > 0) {
        cli::pluralize("{lost} threshold{?s} beyond 8 in size {?is/are} left out.")
      }
    ) +
    theme_saltus() +
    name_axis("x", length(items), angle = 90)
}

# Each cell's share of the persons, and f(cell, nodes) for points that stand for them.
mirt_over_cells <- function(fit, spacing, f) {
  covariates <- mirt_fit_covariates(fit)
  weights <- fit$responses$weights * mirt_cell_priors(fit, covariates)
  cells <- mirt_cells(fit)
  do.call(rbind, Map(function(cell, k, label) {
    used <- weights[, k] > 0
    nodes <- mirt_cell_nodes(cell, covariates$v[used, , drop = FALSE], weights[used, k], spacing)
    data.frame(
      line = factor(label, mirt_cell_labels(fit) %||% ""), share = sum(weights[, k]) / sum(weights),
      f(cell, nodes)
    )
  }, cells, seq_along(cells), mirt_cell_labels(fit) %||% ""))
}

mirt_plot_distributions <- function(fit, chosen) {
  traits <- colnames(fit$slopes)
  points <- fit$model$shape$points
  spacing <- if (length(traits) + length(fit$model$testlets) == 1) 0.004 else 0.05
  lines <- mirt_over_cells(fit, spacing, function(cell, nodes) {
    do.call(rbind, lapply(seq_along(traits), function(k) {
      own <- if (points) {
        list(x = cell$mean, y = 1)
      } else {
        width <- max(
          cell$sd[k], 0.2
        ) * if (length(traits) + ncol(cell$testlets) == 1) 0.06 else 0.15
        stats::density(nodes$theta[, k], width, weights = nodes$weights, from = -4.5, to = 4.5)
      }
      data.frame(trait = factor(traits[k], traits), theta = own$x, density = own$y)
    }))
  })
  classes <- identical(fit$model$by, "class")
  lines$height <- lines$density * if (classes) lines$share else 1
  layers <- if (points) {
    list(
      ggplot2::geom_linerange(ggplot2::aes(ymin = 0, ymax = .data$height, colour = .data$line)),
      ggplot2::geom_point(ggplot2::aes(colour = .data$line, shape = .data$line), size = 3),
      group_scales("Class")
    )
  } else {
    mirt_line_layers(lines, mirt_cell_title(fit))
  }
  ggplot2::ggplot(lines, ggplot2::aes(.data$theta, .data$height)) +
    layers +
    (if (length(traits) > 1) name_panels("trait", traits)) +
    ggplot2::labs(
      x = "Trait", y = if (points) "Share" else if (classes) "Density times share" else "Density",
      caption = if (!is.null(fit$model$by) && !"intercepts" %in% fit$model$equal) {
        "No intercepts are shared, so each is on a scale of its own."
      }
    ) +
    theme_saltus()
}

mirt_plot_profiles <- function(fit, chosen) {
  model <- fit$model
  items <- names(model$types)
  lines <- mirt_over_cells(fit, 0.25, function(cell, nodes) {
    p <- nodes$weights %*% mirt_cell_curves(model, cell, nodes$theta, nodes$effects)$p
    share <- drop(mirt_expected_scores(model, p)) / vapply(model$steps, max, 0)
    data.frame(item = factor(items, items[chosen]), mean = share)[chosen, ]
  })
  shares <- format_percent(lines$share[!duplicated(lines$line)])
  if (nlevels(lines$line) > 1) levels(lines$line) <- paste0(levels(lines$line), " (", shares, ")")
  ggplot2::ggplot(lines, ggplot2::aes(.data$item, .data$mean, group = .data$line)) +
    mirt_line_layers(lines, mirt_cell_title(fit)) +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$line, shape = .data$line), show.legend = nlevels(lines$line) > 1
    ) +
    ggplot2::scale_y_continuous(limits = c(0, 1)) +
    ggplot2::labs(x = NULL, y = "Mean score, as a share of the maximum") +
    theme_saltus() +
    name_axis("x", length(chosen), angle = if (has_long_names(items, 60 / length(chosen))) 90)
}
