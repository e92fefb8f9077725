#' Plot a taxometric analysis
#'
#' @param x The result of [fitTaxometrics()] or [profileCCFI()].
#' @param type `"curves"` draws the data's curve for each procedure over the comparison data of
#'   both structures, whose bands span one SD either side of their means. `"profile"`, the default
#'   for a profile, draws the CCFI against the supposed base rate, with the ambiguous band shaded
#'   and, for categorical data, a line at the estimated base rate.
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
  procedures <- fit$estimates$procedure
  curves <- fit$curves
  # The axes differ from panel to panel, so each one's strip stands as its y title.
  titles <- paste0(taxo_procedures[procedures], "\n", taxo_axes[procedures, "y"])
  curves$panel <- factor(curves$procedure, procedures, titles)
  own <- curves[curves$source == "data", ]
  bands <- curves[curves$source != "data", ]
  # The CCFI matches these curves point by point, so they share the data's x.
  bands$x <- ifelse(bands$procedure == "lmode", bands$x, own$x)
  bands$low <- ifelse(bands$procedure == "lmode", pmax(bands$y - bands$sd, 0), bands$y - bands$sd)
  inputs <- split(taxo_procedures[procedures], taxo_axes[procedures, "x"])[
    unique(taxo_axes[procedures, "x"])
  ]
  inputs <- paste0(vapply(inputs, toString, ""), ": ", tolower(names(inputs)))
  ggplot2::ggplot(bands, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = .data$low, ymax = .data$y + .data$sd, fill = .data$source), alpha = 0.3
    ) +
    ggplot2::geom_path(ggplot2::aes(colour = .data$source, linetype = .data$source)) +
    ggplot2::geom_path(data = own, linewidth = 0.9) +
    ggplot2::facet_wrap("panel",
      ncol = if (length(procedures) > 4) 3 else 2, scales = "free", strip.position = "left"
    ) +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    group_scales("The data (black) and comparison data, \u00b1 1 SD:") +
    ggplot2::labs(
      subtitle = taxo_headline(fit), y = NULL,
      x = wrap_names(paste(inputs, collapse = "; "), 72)
    ) +
    theme_saltus() +
    ggplot2::theme(
      strip.placement = "outside", strip.background = ggplot2::element_blank(),
      strip.text = ggplot2::element_text(size = 10), axis.title.x = ggplot2::element_text(size = 10)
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
