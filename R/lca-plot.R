#' Plot latent classes
#'
#' * `"profile"` draws a line for each class across the items: the probability of the second of two
#'   answers, or the mean of an ordinal answer on a scale from 0 (lowest) to 1 (highest), with its
#'   interval. More than five classes get a panel each. Continuous items show their means, in the
#'   sample's SDs if their scales differ, and counts their rates.
#' * `"probabilities"` draws the probability of every answer in each class. It is the default when
#'   an item has more than two unordered categories.
#' * `"covariate"` draws each class's probability against one covariate, with a confidence band.
#'   Other covariates are held at their median or their commonest level. It is the plot of a
#'   three-step fit.
#'
#' Fits with [lca-extensions] have `"profile"`; `"sizes"`, by group or class of clusters; and over
#' waves `"flows"`, where each move is a band as wide as its share of the persons. Their profile
#' gives an item with over two answers its own panel, and by default stops at 12 such panels or
#' 40 items.
#'
#' @param x The result of [fitLCA()] or [fitThreeStep()].
#' @param type The plot to draw.
#' @param covariate The name of the covariate; by default the first.
#' @param conf.level The coverage of the intervals.
#' @param items The names or positions of the items to draw; all by default, or the first 25 for
#'   `"probabilities"`.
#' @param criteria For a set of fits, the columns of `glance(x)` to draw.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' plot(fit)
#' plot(fitThreeStep(fit, ~age, earthSim))
#' @export
plot.lca_fit <- function(x, type = NULL, covariate = NULL, conf.level = 0.95, items = NULL, ...) {
  model <- x$model
  # Categorical items that are the same for everybody have one table of probabilities each.
  tables <- length(x$probabilities) == nrow(model$items) &&
    all(vapply(x$probabilities, is.matrix, TRUE)) && model$waves == 1
  choices <- c(
    if (model$waves > 1) "flows", if (tables && !all(lca_has_profile(x))) "probabilities",
    if (!is.null(model$coding)) "profile", if (tables) "probabilities",
    if (model$tops > 1 || model$groups > 1) "sizes",
    if (max(model$waves, model$tops, size_groups(model)) == 1) "covariate"
  )
  type <- type %||% if (is.null(covariate)) choices[1] else "covariate"
  type <- check_choice(type, unique(choices), arg = "type")
  check_unused(c(
    covariate = !is.null(covariate) && type != "covariate",
    items = !is.null(items) && !type %in% c("profile", "probabilities"),
    conf.level = !missing(conf.level) && type == "probabilities"
  ), "on this type of plot")
  labelled <- function() {
    table <- lca_tidy(x, conf.level)
    replace(table, "class", list(lca_class_labels(x)[table$class]))
  }
  plot <- switch(type,
    profile = if (tables) {
      lca_profile_plot(x, plotted_items(x, items), conf.level)
    } else {
      mixture_profile_plot(x, labelled(), items, conf.level)
    },
    probabilities = lca_probability_plot(x, plotted_items(x, items, 25)),
    sizes = mixture_sizes_plot(x, labelled(), conf.level),
    flows = mixture_flow_plot(x, lca_tidy(x)),
    covariate = lca_class_covariate_plot(x, covariate, conf.level)
  )
  if (type %in% c("probabilities", "flows")) plot else lca_caption_withheld(plot, x)
}

lca_class_covariate_plot <- function(fit, covariate, level) {
  model <- fit$model
  scales <- model$scales$w
  map <- lca_logit_contrasts(fit, model$intercept + length(scales$scale))
  used <- seq_len(ncol(map))
  design <- list(
    table = new_table(as.list(fit$personColumns[model$covariate_columns]), nrow(fit$persons$w)),
    rows = seq_len(nrow(fit$persons$w)), recipe = model$recipes$w
  )
  code <- function(grid) {
    cbind(if (model$intercept) 1, standardise_design(apply_design(design$recipe, grid), scales))
  }
  vcov <- if (fit$identified && !is.null(fit$vcov) && length(map) > 0) {
    map_covariance(map, fit$parameterVcov$vcov[used, used, drop = FALSE]) * overlap_widening(fit)^2
  }
  df <- min(term_df(fit)[fit$terms$kind == "gamma"], Inf)
  lca_covariate_plot(fit, drop(map %*% fit$x[used]), vcov, df, covariate, level, design, code)
}

#' @rdname plot.lca_fit
#' @export
plot.lca_three_step <- function(x, type = "covariate", covariate = NULL, conf.level = 0.95, ...) {
  check_choice(type, "covariate")
  lca_covariate_plot(x, x$logits, x$logitVcov, min(term_df(x)), covariate, conf.level)
}

#' @rdname plot.lca_fit
#' @export
plot.lca_fit_set <- function(x, criteria = c("AIC", "BIC", "AIC3", "CAIC", "SABIC"), ...) {
  plot.saltus_fit_set(x, criteria)
}

lca_class_labels <- function(fit) {
  labels <- sprintf(
    "%s (%s)", class_labels(seq_len(fit$classes), fit$classNames), format_percent(fit$sizes)
  )
  factor(labels, labels)
}

# Items x classes, in a column: the limits of each profile, which is linear in the probabilities.
lca_profile_limits <- function(fit, level) {
  steps <- lapply(
    fit$responses$coding, function(item) category_steps(item) / max(category_steps(item))
  )
  rows <- which(fit$terms$kind == "p")
  item <- match(fit$terms$item[rows], names(steps))
  profiles <- split(rows, item + length(steps) * fit$terms$class[rows])
  variances <- mapply(function(cells, steps) {
    if (is.null(fit$vcov) || all(is.na(fit$vcov[cells, cells]))) {
      return(NA_real_)
    }
    sum(fit$vcov[cells, cells] * outer(steps, steps), na.rm = TRUE)
  }, profiles, steps, USE.NAMES = FALSE)
  ends <- vapply(profiles, max, 0L)
  errors <- sqrt(ifelse(variances > 0, variances, NA_real_)) * overlap_widening(fit)
  table <- test_table(c(lca_profiles(fit)), errors, level, term_df(fit)[ends])
  wilson_limits(table, seq_along(ends))
}

lca_profile_plot <- function(fit, chosen, level) {
  profiles <- lca_profiles(fit)[chosen, , drop = FALSE]
  rows <- c(outer(chosen, length(fit$probabilities) * (seq_len(fit$classes) - 1), `+`))
  table <- data.frame(
    item = factor(rownames(profiles), rownames(profiles)), value = c(profiles),
    class = rep(lca_class_labels(fit), each = nrow(profiles)),
    lca_profile_limits(fit, level)[rows, c("conf.low", "conf.high")]
  )
  dodge <- ggplot2::position_dodge(if (fit$classes > 5) 0 else 0.25)
  answers <- unique(lapply(fit$probabilities[chosen], colnames))
  label <- if (any(lengths(answers) > 2)) {
    "Mean answer (0 = first, 1 = last)"
  } else if (length(answers) == 1) {
    sprintf("Probability of answering \"%s\"", answers[[1]][2])
  } else {
    "Probability of the second answer"
  }
  # Long names are set down the side.
  upright <- has_long_names(table$item)
  layout <- if (upright) {
    list(
      ggplot2::coord_flip(ylim = 0:1), ggplot2::scale_x_discrete(limits = rev),
      ggplot2::theme(axis.text.y = ggplot2::element_text(size = 0.85 * name_size(length(chosen))))
    )
  } else {
    list(ggplot2::coord_cartesian(ylim = 0:1), name_axis("x", length(chosen), angle = 90))
  }
  panels <- if (fit$classes > 5) {
    list(
      ggplot2::facet_wrap("class",
        ncol = if (upright) fit$classes else 2,
        labeller = ggplot2::label_wrap_gen(if (upright) 5 else 20)
      ),
      ggplot2::scale_y_continuous(breaks = 0:1),
      ggplot2::theme(legend.position = "none", strip.text = ggplot2::element_text(size = 7))
    )
  }
  ggplot2::ggplot(table, ggplot2::aes(.data$item, .data$value, colour = .data$class)) +
    ggplot2::geom_line(
      ggplot2::aes(group = .data$class, linetype = .data$class), position = dodge
    ) +
    ggplot2::geom_linerange(ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high),
      position = dodge, na.rm = TRUE, show.legend = FALSE
    ) +
    ggplot2::geom_point(
      ggplot2::aes(shape = .data$class), size = if (is.null(panels)) 2 else 1, position = dodge
    ) +
    group_scales("Class") +
    ggplot2::labs(
      x = NULL, y = label,
      caption = if (!is.null(fit$vcov)) paste(format_percent(level), "intervals")
    ) +
    theme_saltus() +
    layout +
    panels
}

# Each item has a panel. Unless all have the same answers it has its own axis too, since other items
# may use its labels in another order.
lca_probability_plot <- function(fit, chosen) {
  cells <- lca_cells(fit$responses$coding[chosen])
  shared <- length(unique(lapply(fit$probabilities[chosen], colnames))) == 1
  cell <- if (shared) match(cells$category, cells$category) else seq_along(cells$item)
  table <- data.frame(
    item = factor(cells$item, unique(cells$item)), cell = factor(cell),
    value = c(t(do.call(cbind, fit$probabilities[chosen]))),
    class = rep(lca_class_labels(fit), each = length(cells$item))
  )
  dodge <- ggplot2::position_dodge(0.75)
  ggplot2::ggplot(table, ggplot2::aes(.data$cell, .data$value, colour = .data$class)) +
    ggplot2::geom_linerange(ggplot2::aes(ymin = 0, ymax = .data$value),
      position = dodge, show.legend = FALSE
    ) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$class), position = dodge) +
    name_panels("item", levels(table$item), scales = if (shared) "fixed" else "free_x") +
    ggplot2::scale_x_discrete(
      labels = stats::setNames(wrap_names(cells$category[unique(cell)], 16), levels(table$cell)),
      guide = ggplot2::guide_axis(angle = if (has_long_names(cells$category, 3)) 90)
    ) +
    ggplot2::scale_y_continuous(n.breaks = 3) +
    group_scales("Class") +
    ggplot2::labs(x = NULL, y = "Probability of the answer") +
    caption_omitted(length(chosen), length(fit$probabilities), "items") +
    theme_saltus()
}

# Estimates and intervals by `class`, against the factor `at`.
lca_interval_plot <- function(table) {
  dodge <- ggplot2::position_dodge(0.4)
  ggplot2::ggplot(table, ggplot2::aes(.data$at, .data$estimate, colour = .data$class)) +
    ggplot2::geom_linerange(
      ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high),
      position = dodge, na.rm = TRUE
    ) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$class), size = 2.5, position = dodge) +
    ggplot2::scale_x_discrete(labels = function(x) wrap_names(x, 70 / length(x))) +
    group_scales("Class") +
    theme_saltus()
}

# code(grid) gives the columns that the `logits` multiply, for a table of covariates.
lca_covariate_plot <- function(fit, logits, vcov, df, covariate, level, design = fit$covariates,
                               code = function(grid) lca_new_design(design, grid)) {
  names <- names(design$table)
  if (length(names) == 0 || length(logits) == 0) {
    abort_saltus("This plot needs a fit with covariates and at least two classes.")
  }
  covariate <- check_choice(covariate %||% names[1], names, arg = "covariate")
  grid <- lca_covariate_grid(design, covariate)
  table <- lca_probability_table(code(grid), logits, vcov, df, level)
  table$at <- if (nrow(grid) > 2) grid[[covariate]] else factor(grid[[covariate]])
  levels(table$class) <- class_labels(seq_len(fit$classes), fit$classNames)
  plot <- if (is.numeric(table$at)) {
    ggplot2::ggplot(table, ggplot2::aes(.data$at, .data$estimate)) +
      ggplot2::geom_ribbon(
        ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high, fill = .data$class),
        data = table[!is.na(table$conf.low), ], alpha = 0.18
      ) +
      ggplot2::geom_line(
        ggplot2::aes(colour = .data$class, linetype = .data$class),
        linewidth = 0.8
      ) +
      group_scales("Class") +
      theme_saltus()
  } else {
    lca_interval_plot(table)
  }
  held <- vapply(grid[1, setdiff(names, covariate), drop = FALSE], format, "", digits = 3)
  plot + ggplot2::coord_cartesian(ylim = 0:1) + ggplot2::labs(
    x = covariate, y = paste0("Class probability (", format_percent(level), " interval)"),
    caption = if (length(held) > 0) {
      wrap_names(paste("At", toString(paste(names(held), "=", held))), 90)
    }
  )
}

# One covariate over its range, and the others at a typical value that occurs.
lca_covariate_grid <- function(design, covariate) {
  used <- design$table[design$rows, , drop = FALSE]
  values <- sort(unique(used[[covariate]]))
  # A term such as factor(grade) is defined at the observed values alone.
  if (is.numeric(values) && length(values) > 2 &&
        all(names(design$recipe$levels) %in% names(used))) {
    values <- seq(min(values), max(values), length.out = 101)
  }
  typical <- lapply(used, function(x) {
    if (is.numeric(x)) sort(x)[ceiling(length(x) / 2)] else x[which.max(tabulate(match(x, x)))]
  })
  grid <- lapply(typical, rep, length(values))
  new_table(replace(grid, covariate, list(values)))
}

# The class probabilities at the rows of `z`, with delta-method intervals on the logit scale.
lca_probability_table <- function(z, logits, vcov, df, level) {
  p <- lca_class_probabilities(z, logits)
  others <- rep(seq_len(ncol(p))[-1], each = ncol(z))
  errors <- vapply(seq_len(ncol(p)), function(t) {
    gradient <- p[, t] * (rep(others == t, each = nrow(z)) - p[, others, drop = FALSE]) * c(z)
    if (is.null(vcov)) rep(NA_real_, nrow(z)) else sqrt(rowSums(gradient %*% vcov * gradient))
  }, numeric(nrow(z)))
  inside <- pmin(pmax(c(p), 1e-12), 1 - 1e-12)
  logit <- test_table(stats::qlogis(inside), c(errors) / (inside * (1 - inside)), level, df)
  data.frame(
    class = factor(col(p)), estimate = c(p), std.error = c(errors),
    lapply(logit[c("conf.low", "conf.high")], stats::plogis)
  )
}
