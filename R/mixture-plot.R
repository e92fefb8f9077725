# What a profile draws `at` each place of each `panel`. Items of one kind share a panel, but an item
# with over two answers has its own. A binary item shows its second answer.
mixture_profile_rows <- function(model, table) {
  labels <- lapply(model$coding, `[[`, "labels")[table$item]
  table$several <- table$kind == "p" & lengths(labels) > 2
  table$at <- ifelse(table$several, table[["category"]] %||% NA, table$item)
  first <- mapply(identical, table[["category"]] %||% NA, lapply(labels, `[`, 1))
  table <- table[table$kind != "p" | table$several | !first, ]
  means <- which(table$kind == "mean")
  spans <- model$items[match(table$item[means], model$items$name), ]
  apart <- length(means) > 0 &&
    (max(spans$scale) > 3 * min(spans$scale) || diff(range(spans$centre)) > 6 * max(spans$scale))
  limits <- c("estimate", "conf.low", "conf.high")
  if (apart) table[means, limits] <- (table[means, limits] - spans$centre) / spans$scale
  titles <- c(p = "Probability", mean = if (apart) "Mean, as a z-score" else "Mean", rate = "Rate")
  table$title <- titles[table$kind]
  panel <- ifelse(table$several, table$item, table$title)
  table$panel <- factor(panel, unique(panel))
  # Panels share an axis only if they have the same places, in the same order.
  own <- !table$several | length(unique(labels[unique(table$item[table$several])])) > 1
  place <- paste(ifelse(own, as.integer(table$panel), 0), table$at)
  table$place <- factor(place, unique(place))
  mixture_by_set(table, model)
}

mixture_profile_plot <- function(fit, table, items, level) {
  model <- fit$model
  several <- category_counts(model$coding) > 2
  sets <- nlevels(mixture_by_set(table[!is.na(table$item), ], model)$set)
  shown <- cumsum(several) <= max(1, 12 %/% sets) & seq_along(several) <= 40
  chosen <- select_columns(new_table(model$coding, 0L), items %||% which(shown), "items", "x")
  table <- table[table$kind %in% c("p", "mean", "rate") & table$item %in% chosen, ]
  table <- mixture_profile_rows(model, table[order(match(table$item, chosen)), ])
  dodge <- ggplot2::position_dodge(0.3)
  places <- lapply(split(table$place, table$panel), unique)
  joined <- (lengths(places) > 1)[table$panel]
  one <- length(unique(table$title)) == 1
  scales <- if (!one) "free" else if (length(unique(places)) > 1) "free_x" else "fixed"
  across <- max(lengths(places)) * min(4, nlevels(table$set) * length(places))
  ggplot2::ggplot(
    table, ggplot2::aes(.data$place, .data$estimate, colour = .data$class, group = .data$class)
  ) +
    (if (any(joined)) {
      ggplot2::geom_line(ggplot2::aes(linetype = .data$class), table[joined, ], position = dodge)
    }) +
    ggplot2::geom_linerange(
      ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high), position = dodge, na.rm = TRUE,
      show.legend = FALSE
    ) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$class), size = 2, position = dodge) +
    (if (!one || any(table$several)) {
      ggplot2::facet_wrap(c("panel", if (nlevels(table$set) > 1) "set"),
        scales = scales, labeller = function(x) list(do.call(paste, c(x, sep = ", ")))
      )
    } else if (nlevels(table$set) > 1) {
      name_panels("set", levels(table$set))
    }) +
    ggplot2::scale_x_discrete(labels = stats::setNames(table$at, table$place)) +
    group_scales("Class") +
    caption_omitted(length(chosen), length(model$coding), "items") +
    ggplot2::labs(
      x = NULL,
      y = paste0(if (one) table$title[1] else "Estimate", " (", format_percent(level), " interval)")
    ) +
    theme_saltus() +
    name_axis("x", across, angle = if (has_long_names(table$at, 60 / across)) 90)
}

# The rows once for each `set` of a group and a wave, if any of them differ by those.
mixture_by_set <- function(table, model) {
  own <- function(name) {
    if (!all(is.na(table[[name]]))) unique(stats::na.omit(table[[name]])) else NA
  }
  sets <- index_grid(group = own("group"), wave = own("wave"))
  labels <- trimws(
    paste(
      ifelse(is.na(sets$group), "", sets$group),
      ifelse(is.na(sets$wave), "", mixture_wave_labels(model)[sets$wave])
    )
  )
  do.call(rbind, Map(function(group, wave, label) {
    kept <- (table$group %||% NA) %in% c(group, NA) & (table$wave %||% NA) %in% c(wave, NA)
    cbind(table[kept, ], set = factor(label, labels))
  }, sets$group, sets$wave, labels))
}

mixture_sizes_plot <- function(fit, table, level) {
  clustered <- fit$model$tops > 1
  shares <- format_percent(table$estimate[table$kind == "piCluster"])
  table <- table[table$kind == if (clustered) "piWithin" else "pi", ]
  at <- if (clustered) {
    sprintf("%d (%s)", table$clusterClass, shares[table$clusterClass])
  } else {
    table$group %||% "All groups"
  }
  table$at <- factor(at, unique(at))
  lca_interval_plot(table) +
    ggplot2::coord_cartesian(ylim = 0:1) +
    ggplot2::labs(
      x = if (clustered) "Class of clusters" else "Group",
      y = paste0("Class size (", format_percent(level), " interval)")
    )
}

# Each wave is a stack of its classes, and each move a band as wide as its share of the persons.
mixture_flow_plot <- function(fit, table) {
  model <- fit$model
  classes <- model$classes
  labels <- class_labels(seq_len(classes), fit$classNames)
  table$set <- table$group %||% ""
  gap <- 0.03
  parts <- lapply(unique(table$set[table$kind == "pi"]), function(set) {
    own <- table[table$set %in% set, ]
    own$wave[own$kind == "pi"] <- 1
    filled <- function(rows, indices, dims) {
      replace(array(0, dims), as.matrix(own[rows, indices]), own$estimate[rows])
    }
    sizes <- filled(own$kind %in% c("pi", "size"), c("class", "wave"), c(classes, model$waves))
    moves <- filled(
      own$kind == "trans", c("class", "from", "step"), c(classes, classes, model$waves - 1)
    )
    tops <- matrix(apply(sizes + gap, 2, cumsum), classes) - sizes - gap
    along <- seq(0, 1, length.out = 25)
    bands <- lapply(seq_len(model$waves - 1), function(step) {
      flows <- t(matrix(moves[, , step], classes)) * sizes[, step]
      left <- tops[, step] + t(matrix(apply(flows, 1, cumsum), classes)) - flows
      right <- rep(tops[, step + 1], each = classes) + apply(flows, 2, cumsum) - flows
      top <- c(left) + outer(c(right - left), (1 - cos(pi * along)) / 2)
      data.frame(
        set, band = paste(step, seq_along(flows)), class = factor(labels[row(flows)], labels),
        x = step + 0.06 + 0.88 * along[col(top)], low = c(top), high = c(top) + c(flows)
      )
    })
    bars <- data.frame(
      set, x = c(col(sizes)), class = factor(labels[row(sizes)], labels), low = c(tops),
      high = c(tops + sizes)
    )
    list(bars = bars[bars$high > bars$low, ], bands = do.call(rbind, bands))
  })
  part <- function(name) do.call(rbind, lapply(parts, `[[`, name))
  bars <- part("bars")
  # Bands overlap, so the second orange and the second blue come last.
  tints <- group_tints[c(1, 2, 5, 6, 7, 4, 3)]
  ggplot2::ggplot(
    bars, ggplot2::aes(.data$x, ymin = .data$low, ymax = .data$high, fill = .data$class)
  ) +
    ggplot2::geom_ribbon(ggplot2::aes(group = .data$band), part("bands"), alpha = 0.55) +
    ggplot2::geom_rect(
      ggplot2::aes(xmin = .data$x - 0.06, xmax = .data$x + 0.06), colour = "grey20"
    ) +
    ggplot2::geom_label(
      ggplot2::aes(
        y = (.data$low + .data$high) / 2,
        label = paste0(as.integer(.data$class), ": ", format_percent(.data$high - .data$low))
      ),
      size = 2.6, fill = "white", label.padding = ggplot2::unit(1.5, "pt")
    ) +
    ggplot2::scale_fill_manual("Class", values = rep_len(tints, classes)) +
    ggplot2::scale_x_continuous(
      breaks = seq_len(model$waves), labels = mixture_wave_labels(model), expand = c(0.06, 0)
    ) +
    ggplot2::scale_y_reverse(breaks = NULL) +
    (if (length(parts) > 1) name_panels("set", unique(bars$set))) +
    ggplot2::labs(x = NULL, y = "Share of the persons") +
    theme_saltus() +
    ggplot2::theme(panel.grid.major = ggplot2::element_blank())
}
