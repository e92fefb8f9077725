#' Do the classes of a Saltus fit behave like stages?
#'
#' Gives each class's expected proportion correct on each item group, and says whether the classes
#' follow the order of the theory and beat the models without stages. They are called stages only if
#' they do both, are separated (see [summary.saltus_fit()]), and stand for one solution.
#'
#' @section Order:
#' Classes are ranked by their expected proportion correct on item groups 2 and up, taken together.
#' They are `ordered` if no class is clearly worse than a lower one on any of those groups. Clearly
#' means by a one-sided test at 2.5%, shared among all the comparisons. Item group 1 is not judged,
#' since every stage has mastered it, but the printout says if a higher class does worse on it.
#'
#' For partial-credit items the proportion is that of the points. With `traitCovariates` it is for
#' persons at their mean.
#'
#' @section Rivals:
#' Classes also appear where there are none: when the hard items are steeper than the easy ones, or
#' measure something else. So a fit is compared by BIC with
#' * one class;
#' * one class with a slope per item group, unless every item has its own;
#' * one class with a trait per item group;
#' * with several dimensions, one class with a trait per dimension and item group. Past ten such
#'   traits it keeps the dimensions instead, and adds a trait per later item group.
#'
#' Where the model loses, but wins with one dimension or with equal covariances, that simpler model
#' stands in for it and gives the `lead`; the printout says so.
#'
#' Both sides are fitted by maximum likelihood with a free difficulty for each item, so that
#' neither wins through its prior or design. The Saltus model starts from the fit's own modes.
#' Rivals keep the fit's item type, guessing and testlets, and their traits are shifted by all its
#' covariates. Constraints on the classes stay in the Saltus model, which therefore gains from a
#' stage theory that is true. Under a survey design BIC counts the fit's mean design effect.
#'
#' A lead shows that these rivals do worse, not that no other could do better: see
#' [compareStructures()]. Nor does a rival's win show that there are no stages, if the stages are
#' close or the persons few.
#'
#' @param fit A fit from [fitSaltusMD()] or [fitSaltus()].
#' @param x The result of `checkStages()`.
#' @param conf.level The coverage of the intervals.
#' @param ... Not used.
#' @return A list of class `saltus_stages`, whose `rivals` has each model's `logLik`, its
#'   integration error `logLik.se`, `npar` and `BIC`.
#'   `tidy()` gives a row for each `class` and item `group`, with the proportion's
#'   `estimate`, `std.error` and interval. `glance()` gives `classes`, `ordered`, `separated`,
#'   `converged`, `nobs`, the best `rival`, the `lead` (that rival's BIC minus the Saltus model's),
#'   and whether the classes are called `stages`. `plot()` draws the proportions.
#' @examples
#' stages <- checkStages(fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1))
#' stages
#' plot(stages)
#' @export
checkStages <- function(fit) {
  fit <- open_result(check_class(fit, "saltus_fit", "one Saltus fit"))
  stages <- judge_stages(fit)
  stages$modes <- describe_modes(fit)
  stages
}

judge_stages <- function(fit) {
  classes <- fit$model$classes
  estimate <- matrix(fit$stages$estimate, classes)
  rank <- stage_ranks(fit$model, estimate)
  reversals <- stage_reversals(estimate, fit$stages$vcov, rank)
  shares <- if (classes > 1) unname(coef(fit)[saltus_layout(fit$model)$pi$term]) else 1
  points <- colSums(fit$responses$weights * !is.na(fit$responses$codes)) * fit$model$steps
  structure(
    list(
      estimate = estimate, vcov = fit$stages$vcov, draws = fit$stages$draws, rank = rank,
      shares = shares, points = outer(shares, c(rowsum(points, fit$model$items$group))),
      reversals = reversals, ordered = if (classes > 1) all(reversals$group == 1) else NA,
      rivals = fit$rivals, separated = fit$separated, converged = fit$converged,
      oneMode = !has_several_modes(fit), nobs = fit$nobs,
      widening = overlap_widening(fit, TRUE),
      df = design_df(fit$responses), classNames = fit$classNames, formatVersion = format_version
    ),
    class = "saltus_stages"
  )
}

# Ranks the classes by their `shares` of the points on the item groups after the first.
stage_ranks <- function(model, shares) {
  level <- shares[, -1, drop = FALSE] %*% rowsum(model$steps, model$items$group)[-1]
  rank(level, ties.method = "first")
}

# Draws x (set, class), from draws x terms. `sets` says, by column, which items are in each.
expected_shares <- function(model, terms, sets = group_sets(model)) {
  core <- saltus_core_model(model, 1)
  call_core(saltus_shares_cpp(core, saltus_blocks(model, terms), sets, algebra_run()))
}

group_sets <- function(model) 1 * outer(model$items$group, seq_len(count_groups(model)), "==")

# The `stages` of a Bayesian fit.
posterior_stages <- function(model, terms, ...) {
  draws <- expected_shares(model, terms[spread_rows(nrow(terms), 500), , drop = FALSE], ...)
  list(estimate = colMeans(draws), vcov = stats::cov(draws), draws = draws)
}

# The `stages` of a likelihood fit, by the delta method. `vcov` has no NA.
likelihood_stages <- function(model, estimate, vcov, ...) {
  shares <- expected_shares(model, t(estimate + cbind(0, diag(1e-6, length(estimate)))), ...)
  jacobian <- (t(shares[-1, , drop = FALSE]) - shares[1, ]) / 1e-6
  list(estimate = shares[1, ], vcov = map_covariance(jacobian, vcov))
}

# The comparisons in which the `higher` class does clearly worse on a `group` than the `lower`.
stage_reversals <- function(estimate, vcov, rank) {
  pairs <- expand.grid(
    higher = seq_along(rank), lower = seq_along(rank), group = seq_len(ncol(estimate))
  )
  pairs <- pairs[rank[pairs$higher] > rank[pairs$lower], ]
  high <- pairs$higher + (pairs$group - 1) * length(rank)
  low <- pairs$lower + (pairs$group - 1) * length(rank)
  pairs$gap <- estimate[low] - estimate[high]
  error <- sqrt(pmax(diag(vcov)[high] + diag(vcov)[low] - 2 * vcov[cbind(high, low)], 0))
  clear <- pairs$gap > pmax(stats::qnorm(1 - 0.025 / max(sum(pairs$group > 1), 1)) * error, 0.005)
  pairs <- pairs[clear, ]
  pairs[order(-pairs$gap), ]
}

# Whether the classes may be called stages.
are_stages <- function(stages) {
  isTRUE(stages$ordered) && stages$separated && stages$oneMode &&
    isTRUE(best_rival(stages$rivals)$lead > 0)
}

# What each class is called: its place among the stages, or nothing.
stage_names <- function(stages) {
  count <- length(stages$rank)
  if (!are_stages(stages)) {
    return(character(count))
  }
  names <- if (count == 2) {
    c("lower", "higher")
  } else {
    c("lowest", rep("middle", count - 2), "highest")
  }
  paste(names, "stage")[stages$rank]
}

# The classes as a factor for legends.
class_factor <- function(classes, stages) {
  names <- paste0(stage_names(stages), if (are_stages(stages)) ", ", format_percent(stages$shares))
  factor(
    classes, seq_along(names),
    sprintf("%s (%s)", class_labels(seq_along(names), stages$classNames), names)
  )
}

#' @rdname checkStages
#' @export
tidy.saltus_stages <- function(x, conf.level = 0.95, ...) {
  estimate <- stats::setNames(c(x$estimate), seq_along(x$estimate))
  errors <- sqrt(pmax(diag(x$vcov), 0))
  table <- wald_table(estimate, errors, conf.level, x$df, x[["widening"]] %||% 1)[-1]
  if (is.null(x$draws)) {
    # Near 0 and 1 the delta method can claim more than a count of each class's points would give.
    if (!is.null(x$points)) {
      counted <- sqrt(estimate * (1 - estimate) / c(x$points)) * (abs(estimate - 0.5) > 0.45)
      least <- stats::qnorm(tail_shares(conf.level)[2]) * counted
      table$conf.high <- pmax(table$conf.high, estimate + least)
    }
    table <- wilson_limits(table, seq_along(estimate))
  } else {
    table[3:4] <- t(apply(x$draws, 2, stats::quantile, tail_shares(conf.level), names = FALSE))
  }
  table <- data.frame(class = c(row(x$estimate)), group = c(col(x$estimate)), table)
  with_class_names(data.frame(table[order(table$class), ], row.names = NULL), x$classNames)
}

#' @export
glance.saltus_stages <- function(x, ...) {
  data.frame(
    classes = length(x$rank), x[c("ordered", "separated", "converged", "nobs")],
    best_rival(x$rivals)[c("rival", "lead")], stages = are_stages(x)
  )
}

#' @export
print.saltus_stages <- function(x, ...) {
  print_title("Stage check", c(Persons = format_count(x$nobs)))
  print_stages(x, rivals = TRUE)
  if (!x$separated) print_note("The classes are not separated.")
  if (!x$converged) print_note("The fit has not converged, so these figures may be wrong.")
  invisible(x)
}

group_columns <- function(estimate) {
  stats::setNames(lapply(asplit(estimate, 2), c), paste("group", seq_len(ncol(estimate))))
}

print_stages <- function(x, rivals = FALSE) {
  classes <- class_labels(seq_along(x$rank), x$classNames %||% stage_names(x))
  table <- c(list(class = classes, share = x$shares), group_columns(x$estimate))
  digits <- stats::setNames(rep(2, length(table) - 1), names(table)[-1])
  print_table(new_table(table), "Expected proportion correct", digits)
  if (!is.null(x$modes)) print_modes(x$modes)
  if (rivals && !is.null(x$rivals)) {
    sampled <- any(x$rivals$logLik.se > 0, na.rm = TRUE)
    print_table(
      x$rivals[sampled | names(x$rivals) != "logLik.se"],
      "By maximum likelihood, with free difficulties", c(1, logLik.se = 2)
    )
    if (sampled) print_note(integration_note)
  }
  if (length(x$rank) > 1) print_note(paste(c(order_sentence(x), rival_sentence(x)), collapse = " "))
}

order_sentence <- function(x) {
  worse <- function(rows) {
    pair <- c(rows$higher[1], rows$lower[1])
    sprintf(
      "class %d does worse than the lower class %d on item group %d (%s)", pair[1], pair[2],
      rows$group[1], paste(format_number(x$estimate[pair, rows$group[1]]), collapse = " against ")
    )
  }
  later <- x$reversals[x$reversals$group > 1, ]
  if (nrow(later) > 0) {
    paste0(
      "The classes do not follow the order of the theory, so they are not called stages: ",
      worse(later),
      if (nrow(later) > 1) sprintf(", and there are %d more such cases", nrow(later) - 1),
      "."
    )
  } else if (x$separated && x$oneMode) {
    paste0(
      "The classes follow the order of the theory on the later item groups",
      if (nrow(x$reversals) > 0) paste(", but", worse(x$reversals)), "."
    )
  }
}

#' @rdname checkStages
#' @export
plot.saltus_stages <- function(x, conf.level = 0.95, ...) {
  plot_stage_table(tidy(x, conf.level), x, conf.level)
}

plot_stage_table <- function(table, stages, level) {
  table$class <- class_factor(table$class, stages)
  best <- best_rival(stages$rivals)
  plot_by_group(table) +
    ggplot2::coord_cartesian(ylim = 0:1) +
    ggplot2::labs(
      y = paste0("Proportion correct (", format_percent(level), " interval)"),
      caption = if (!stages$converged) {
        "The fit has not converged."
      } else if (!is.null(stages$modes)) {
        "These average over several modes: see type = \"modes\"."
      } else if (isFALSE(stages$ordered)) {
        "The classes do not follow the order of the theory."
      } else if (length(stages$rank) > 1 && isTRUE(best$lead <= 0)) {
        paste0("By BIC, ", best$rival, " fits better.")
      }
    )
}

# Each `class`'s `estimate`, and any interval, against the item `group`.
plot_by_group <- function(table) {
  classes <- nlevels(table$class)
  dodge <- ggplot2::position_dodge(min(0.05 * classes, 0.4))
  ggplot2::ggplot(table, ggplot2::aes(.data$group, .data$estimate, colour = .data$class)) +
    (if (length(unique(table$group)) > 1) {
      ggplot2::geom_line(ggplot2::aes(linetype = .data$class), position = dodge, linewidth = 0.7)
    }) +
    (if (!is.null(table$conf.low)) {
      ggplot2::geom_linerange(ggplot2::aes(ymin = .data$conf.low, ymax = .data$conf.high),
        position = dodge, show.legend = FALSE, na.rm = TRUE
      )
    }) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$class), position = dodge, size = 2.2) +
    ggplot2::scale_x_continuous(
      breaks = unique(table$group), expand = ggplot2::expansion(add = 0.3)
    ) +
    group_scales("Class", levels(table$class), unique(table$class)) +
    class_legend(levels(table$class)) +
    ggplot2::labs(x = "Item group") +
    theme_saltus()
}

class_legend <- function(labels) {
  across <- max(75 %/% (max(nchar(labels, "width")) + 6), 1)
  ggplot2::guides(
    colour = ggplot2::guide_legend(nrow = ceiling(length(labels) / across), byrow = TRUE)
  )
}
