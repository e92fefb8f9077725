#' @rdname compareThreeStep
#' @export
tidy.lca_comparison <- function(x, conf.level = 0.95, ...) {
  do.call(rbind, lapply(x$rows, function(row) {
    cbind(
      assignment = row$assignment, correction = row$correction,
      lca_slope_table(x, row$coefficients, row$vcov, conf.level, row$termDf)
    )
  }))
}

#' @export
glance.lca_comparison <- function(x, ...) {
  converged <- vapply(x$rows, function(row) row$converged, TRUE)
  data.frame(x[c("classes", "se", "nobs")], estimators = length(x$rows), converged = all(converged))
}

# The rows of tidy() to show, with the estimators' names as a factor in `method`.
lca_comparison_rows <- function(x, classes, terms, level = 0.95) {
  table <- tidy(x, level)
  all_terms <- rownames(x$covariates$transform)
  slopes <- if (any(x$covariates$assign > 0)) all_terms[x$covariates$assign > 0] else all_terms
  terms <- check_choice(terms %||% slopes, all_terms, several = TRUE, arg = "terms")
  classes <- classes %||% if (x$classes == 2 && is.null(x$reference)) 1 else table$class
  if (!all(classes %in% table$class)) {
    abort_argument("classes", paste("among", toString(unique(table$class))), classes)
  }
  names <- sub(" none", "", paste(table$assignment, table$correction))
  names <- paste0(toupper(substr(names, 1, 1)), substring(names, 2))
  table$method <- factor(names, unique(names))
  table$term <- factor(table$term, unique(terms))
  table[table$class %in% classes & !is.na(table$term), ]
}

#' @rdname compareThreeStep
#' @export
print.lca_comparison <- function(x, classes = NULL, terms = NULL, ...) {
  table <- lca_comparison_rows(x, classes, terms)
  print_title("Estimators of the regression of class on covariates", c(
    lca_step_facts(x),
    Slopes = sub("^L", "l", lca_coding_text(x$reference, x$classNames))
  ))
  table$label <- class_labels(table$class, x$classNames)
  if (nlevels(table$term) == 1) {
    lca_print_panel(table, paste("class", table$label), paste("Slope of", levels(table$term)))
  } else {
    for (own in split(table, table$class)) {
      lca_print_panel(own, as.character(own$term), paste("Class", own$label[1]))
    }
  }
  print_note(if (x$se == "corrected") "Step-1 uncertainty enters the rows with a correction alone.")
  invisible(x)
}

# A row for each estimator, and the estimate, standard error and z for each value of `by`.
lca_print_panel <- function(table, by, heading) {
  columns <- lapply(unique(by), function(name) {
    own <- table[by == name, c("estimate", "std.error", "statistic")]
    stats::setNames(as.list(own), c(name, "s.e.", if (is.null(table[["df"]])) "z" else "t"))
  })
  panel <- new_table(c(list(estimator = levels(table$method)), unlist(columns, recursive = FALSE)))
  print_table(panel, heading, lca_digits(table))
}

#' @rdname compareThreeStep
#' @export
plot.lca_comparison <- function(x, classes = NULL, terms = NULL, conf.level = 0.95, ...) {
  table <- lca_comparison_rows(x, classes, terms, conf.level)
  kind <- ifelse(table$assignment == "one-step", "one step", table$correction)
  table$kind <- factor(sub("none", "uncorrected", kind), c("ML", "uncorrected", "one step", "BCH"))
  table$class <- factor(
    table$class, unique(table$class),
    paste("Class", class_labels(unique(table$class), x$classNames))
  )
  facets <- if (nlevels(table$term) == 1) term ~ class else class ~ term
  ggplot2::ggplot(table, ggplot2::aes(.data$estimate, .data$method, colour = .data$kind)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey40") +
    ggplot2::geom_linerange(
      ggplot2::aes(xmin = .data$conf.low, xmax = .data$conf.high),
      na.rm = TRUE
    ) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$kind), size = 2.5, na.rm = TRUE) +
    ggplot2::facet_grid(facets, scales = "free_x", labeller = ggplot2::label_wrap_gen(20)) +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    group_scales(NULL) +
    ggplot2::labs(x = paste0("Slope (", format_percent(conf.level), " interval)"), y = NULL) +
    theme_saltus() +
    ggplot2::theme(legend.position = "none", panel.spacing.x = ggplot2::unit(1, "lines"))
}
