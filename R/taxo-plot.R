#' Plot a taxometric analysis
#'
#' @param x The result of [fitTaxometrics()] or [profileCCFI()].
#' @param type `"curves"` draws the data's curve for each procedure over the comparison data of each
#'   structure, whose band spans one SD either side of their mean. `"profile"`, the default for a
#'   profile, draws the CCFI against the supposed base rate, with the ambiguous band shaded and,
#'   for categorical data, a line at the estimated base rate.
#' @param ... Not used.
#' @return A ggplot.
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("dimensional", seed = 1)
#' plot(fitTaxometrics(scores, "group", seed = 1))
#' @export
plot.taxo_fit <- function(x, type = NULL, ...) {
  types <- c("curves", "profile")
  type <- check_choice(type %||% types[1 + !is.null(x$profile)], types)
  if (type == "curves") {
    return(taxo_plot_comparison(x))
  }
  if (is.null(x$profile)) {
    abort_saltus(c("This fit has no profile.", i = "Make one with {.fn profileCCFI}."))
  }
  taxo_plot_profile(x)
}

taxo_axes <- rbind(
  mambac = c(x = "Cases below the cut", y = "Mean difference"),
  maxcov = c("Input (z-score)", "Covariance"), maxeig = c("Input (z-score)", "Eigenvalue"),
  lmode = c("Factor score", "Density"), maxslope = c("Input (z-score)", "Slope")
)

taxo_plot_comparison <- function(fit) {
  structures <- c("categorical", "dimensional")
  own <- fit$curves[fit$curves$source == "data", ]
  own <- rbind(own, own)
  bands <- fit$curves[fit$curves$source != "data", ]
  # The CCFI matches these curves point by point, so they share the data's x.
  bands$x <- ifelse(bands$procedure == "lmode", bands$x, own$x)
  bands$low <- ifelse(bands$procedure == "lmode", pmax(bands$y - bands$sd, 0), bands$y - bands$sd)
  bands$high <- bands$y + bands$sd
  procedures <- fit$estimates$procedure
  panels <- taxo_panel(rep(procedures, each = 2), structures)
  own$panel <- bands$panel <- factor(taxo_panel(bands$procedure, bands$source), panels)
  # Each panel also spans its neighbour's band, which gives a row one scale.
  mirrored <- bands
  mirrored$panel <- factor(taxo_panel(bands$procedure, rev(bands$source)), panels)
  band <- ggplot2::aes(ymin = .data$low, ymax = .data$high, fill = "Comparison data, mean and 1 SD")
  ggplot2::ggplot(bands, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_blank(ggplot2::aes(ymin = .data$low, ymax = .data$high), mirrored) +
    ggplot2::geom_ribbon(band, alpha = 0.45) +
    ggplot2::geom_path(colour = group_colours[1], linewidth = 0.3) +
    ggplot2::geom_path(ggplot2::aes(colour = "Data"), own, linewidth = 0.8) +
    ggplot2::facet_wrap("panel", ncol = 2, scales = "free") +
    ggplot2::scale_y_continuous(n.breaks = if (length(procedures) > 3) 3 else 4) +
    ggplot2::scale_colour_manual(NULL, values = "black") +
    ggplot2::scale_fill_manual(NULL, values = group_colours[4]) +
    ggplot2::labs(subtitle = taxo_headline(fit), x = NULL, y = NULL) +
    theme_saltus()
}

# The axes differ from row to row, so each panel's heading names its own.
taxo_panel <- function(procedure, structure) {
  sprintf(
    "%s: %s comparison\n%s by %s", taxo_procedures[procedure], structure,
    taxo_axes[procedure, "y"], tolower(taxo_axes[procedure, "x"])
  )
}

taxo_headline <- function(fit) paste("Verdict:", taxo_describe_verdict(fit))

taxo_plot_profile <- function(fit) {
  labels <- c(mean = "Mean", taxo_procedures[fit$estimates$procedure])
  profile <- fit$profile
  profile$procedure <- factor(labels[profile$procedure], labels)
  band <- fit$job$settings$ambiguous
  ggplot2::ggplot(profile, ggplot2::aes(
    .data$baseRate, .data$ccfi,
    colour = .data$procedure, shape = .data$procedure, linetype = .data$procedure
  )) +
    ggplot2::annotate("rect",
      xmin = -Inf, xmax = Inf, ymin = band[1], ymax = band[2], fill = "grey50", alpha = 0.2
    ) +
    (if (fit$verdict == "categorical") ggplot2::geom_vline(xintercept = fit$baseRate)) +
    ggplot2::geom_point(size = 1.2) +
    ggplot2::geom_line(ggplot2::aes(y = .data$smoothed)) +
    ggplot2::geom_line(ggplot2::aes(y = .data$smoothed), profile[profile$procedure == "Mean", ],
      linewidth = 1.1, show.legend = FALSE
    ) +
    ggplot2::coord_cartesian(xlim = 0:1, ylim = 0:1) +
    group_scales(NULL) +
    ggplot2::labs(subtitle = taxo_headline(fit), x = "Supposed base rate", y = "CCFI") +
    theme_saltus()
}

#' @rdname taxometricCurves
#' @export
plot.taxo_curves <- function(x, type = NULL, ...) {
  types <- c("single", "overlay")
  procedure <- x$procedure[1]
  labels <- ifelse(x$input == "all", "All indicators", paste(x$output, "along", x$input))
  x$panel <- factor(labels, unique(labels))
  crowded <- length(unique(x$curve)) > if (has_long_names(labels, 60)) 2 else 12
  type <- check_choice(type %||% types[1 + crowded], types)
  layers <- if (type == "single") {
    list(
      ggplot2::geom_path(colour = group_colours[1]),
      name_panels("panel", levels(x$panel)), ggplot2::scale_x_continuous(n.breaks = 4),
      ggplot2::theme(panel.spacing.x = ggplot2::unit(1, "lines"))
    )
  } else {
    mean <- stats::aggregate(x[c("x", "y")], x["point"], mean)
    list(
      ggplot2::geom_path(ggplot2::aes(group = .data$curve), colour = group_colours[4], alpha = 0.5),
      ggplot2::geom_path(data = mean, linewidth = 1)
    )
  }
  ggplot2::ggplot(x, ggplot2::aes(.data$x, .data$y)) +
    theme_saltus() +
    layers +
    ggplot2::labs(
      subtitle = taxo_procedures[[procedure]], x = taxo_axes[procedure, "x"],
      y = taxo_axes[procedure, "y"]
    )
}
