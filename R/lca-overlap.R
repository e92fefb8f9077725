# How far the information at the estimate can be trusted where classes overlap.
#
# Where a class is hard to tell from the others, its parameters also fit noise, which makes the
# classes look further apart than they are. The information is taken at that estimate, so it is too
# large, and other maxima come close. The limits below were set by simulation, and the slow
# tier of the tests checks them.

# The `index` is the largest, over the classes, of the parameters per person times the odds of noise
# in membership. It is 0 for classes that are certain, and falls as 1 / persons. `withheld` says
# that no widening gives intervals and tests their level.
lca_overlap <- function(fit) {
  if (fit$classes == 1 || is.null(fit$model$coding)) {
    return(NULL)
  }
  waves <- fit$model$waves
  posterior <- if (waves > 1) do.call(rbind, fit$posterior) else fit$posterior
  weights <- rep(fit$responses$weights, waves)
  index <- max(0, overlap_indices(posterior, weights, fit$npar / (fit$nobs * waves)), na.rm = TRUE)
  # Varying variances let a class narrow onto chance clumps, which hides its overlap.
  if (fit$model$variances == "varying" && any(fit$model$items$type == "continuous")) {
    index <- 2 * index
  }
  maxima <- fit$starts$maxima$value
  rivalled <- isTRUE(maxima[1] - maxima[2] < 10)
  list(index = index, withheld = index > if (rivalled) 0.05 else 0.15)
}

# The index of each class. `load` is the parameters per person.
overlap_indices <- function(posterior, weights, load) {
  shares <- drop(crossprod(weights, posterior)) / sum(weights)
  squares <- drop(crossprod(weights, posterior^2)) / sum(weights)
  # The variance of membership that the answers leave, over that which they explain.
  noise <- pmax(shares - squares, 0) / pmax(squares - shares^2, 1e-300)
  noise * load / (ncol(posterior) * shares)
}

# By class, what the intervals of step 3 are widened by. A poorly defined class that lies among
# two or more others takes in their persons, which step 3 cannot correct.
overlap_step_widening <- function(step) {
  if (ncol(step$probabilities) > 2) {
    load <- length(step$estimate) / count_persons(step$responses)
    indices <- overlap_indices(step$probabilities, step$responses$weights, load)
    1 + 1.7 * sqrt(pmin(pmax(indices - 0.015, 0), 0.05))
  }
}

lca_is_withheld <- function(fit) isTRUE(fit[["overlap"]]$withheld)

# What standard errors are multiplied by in intervals and tests, or NA if there are to be none. It
# is 1 for a fit without `overlap`. The errors of `sizes` fall shortest.
overlap_widening <- function(fit, sizes = FALSE) {
  index <- if (lca_is_withheld(fit)) NA_real_ else fit[["overlap"]]$index %||% 0
  1 + max(index - 0.02, 0) * ifelse(sizes, 2.5, 1.2)
}

# Why a fit that has standard errors has no intervals, or NULL.
lca_withheld_note <- function(fit) {
  if (lca_is_withheld(fit) && fit$identified && !is.null(fit$vcov)) {
    paste(
      "No intervals or p-values are given, since the standard errors are too small where classes",
      "overlap this much for the sample's size:",
      if (fit$model$tops > 1) "use fewer classes." else "use bootstrapFit(), or fewer classes."
    )
  }
}

# Says why a printed z is not the estimate over its standard error.
lca_widened_note <- function(fit) {
  widening <- overlap_widening(fit)
  if (isTRUE(widening >= 1.005) && !is.null(fit$vcov)) {
    sprintf("As the classes overlap, tests take the standard errors times %.2f.", widening)
  }
}

# Why the larger fit of a comparison gets no test, or NULL.
overlap_obstacle <- function(larger) {
  if (lca_is_withheld(larger)) {
    paste(
      "The chi-square test fails where classes overlap this much for the sample's size: use",
      "bootstrapLRT()."
    )
  }
}

# Says why a p-value is not that of the statistic beside it.
overlap_ratio_note <- function(larger) {
  factor <- overlap_widening(larger)^2
  if (factor >= 1.005) {
    sprintf("As the classes overlap, the p-value is that of the statistic over %.2f.", factor)
  }
}

# A plot of a fit without intervals names none on its axis, and says why.
lca_caption_withheld <- function(plot, fit) {
  if (is.null(lca_withheld_note(fit))) {
    return(plot)
  }
  kept <- grep("% intervals$", plot$labels$caption, value = TRUE, invert = TRUE)
  why <- "No intervals: the classes overlap too much for the sample's size."
  plot + ggplot2::labs(
    y = sub(" \\([^(]*% interval\\)$", "", plot$labels$y),
    caption = paste(c(kept, why), collapse = "\n")
  )
}
