#' The modes of a Saltus posterior
#'
#' With several classes, more than one solution may fit the data. A Bayesian fit finds these modes,
#' weighs them, and mixes its draws in their shares. Its estimates then average over solutions, so
#' the printout lists the modes, `plot(fit, type = "modes")` draws them, and `pickMode()` keeps the
#' draws of one.
#'
#' Each mode that the [search][saltus-search] finds, and that may hold 0.05% of the posterior by
#' Laplace's method, gets a pilot chain; there are at most six. Modes whose pilots agree are merged.
#' Each of the others has its own chains, which keep to the points whose classes are most like its
#' own, and bridge sampling gives its share. A mode that neither the search nor a chain finds cannot
#' be weighed.
#'
#' Within a mode the classes keep their labels by all that tells them apart: their shares, their
#' SDs, and their proportions correct on each item group and dimension. The classes of the heaviest
#' mode are numbered by rank, and those of another mode take the numbers of the ones they are most
#' like.
#'
#' @param fit A Bayesian fit from [fitSaltusMD()] or [fitSaltus()].
#' @param mode The number of a mode; 1 has the largest share.
#' @return The fit with that mode's draws alone. It describes the posterior given that the mode is
#'   the right one, so report its share with it.
#' @references Meng and Wong (1996). Simulating ratios of normalizing constants via a simple
#'   identity: A theoretical exploration. *Statistica Sinica*, 6, 831-860.
#' @examples
#' # Three kinds of person for two classes: either of two kinds can have a class to itself
#' set.seed(1)
#' groups <- rep(1:3, each = 6)
#' levels <- rbind(c(1, 2, 2), c(1, 2, -2))[rep(1:2, c(60, 70)), groups]
#' half <- matrix(rbinom(length(levels), 1, plogis(levels + rnorm(130, 0, 0.4))), 130)
#' answers <- rbind(half, half[, c(1:6, 13:18, 7:12)])
#' fit <- suppressWarnings(fitSaltus(answers, groups, classes = 2, seed = 1))
#' checkStages(fit)
#' checkStages(pickMode(fit, 1))
#' @export
pickMode <- function(fit, mode = 1) {
  check_bayesian(fit, "among which to pick")
  fit <- open_result(fit)
  mode <- check_count(mode, max = max(fit$modeOf))
  chains <- ncol(fit$modeOf)
  rows <- which(fit$modeOf == mode)
  if (length(rows) < 10 * chains) {
    abort_saltus(c(
      "Mode {mode} has only {length(rows)} draw{?s}.",
      i = "Pick a heavier one, or raise {.arg draws}."
    ))
  }
  rows <- rows[seq_len(length(rows) %/% chains * chains)]
  terms <- term_draws(fit)[rows, , drop = FALSE]
  fit$picked <- fit$picked %||% list(mode = mode, share = mean(fit$modeOf == mode))
  fit[c("modeShares", "modeErrors", "modesMissed")] <- list(1, 0, 0)
  fit$modeOf <- matrix(1L, length(rows) / chains, chains)
  fit <- summarise_terms(fit, fit$model, terms, algebra_run())
  fit <- check_labels(fit, fit$model, fitted_persons(fit), algebra_run())
  fit$converged <- fit$converged && !found_once(fit)
  fit$separated <- fit$separated && classes_differ(fit$model, fit, sum(fit$responses$weights))
  fit
}

# Whether the estimates blend solutions.
blends_modes <- function(fit) !is.null(fit$modeOf) && mean(fit$modeOf == 1) < 0.9

# Whether a fit stands for more than one solution, or for one that may well not be the best.
has_several_modes <- function(fit) {
  if (is.null(fit$draws)) {
    return(found_once(fit))
  }
  (found_once(fit) && nrow(fit$starts$maxima) > 1) || blends_modes(fit) || is_part(fit) ||
    fit$modesMissed > 0.1 || chains_disagree(fit)
}

found_once <- function(fit) {
  !is.null(fit$starts) && !best_recurred(fit$starts, fit$model$classes == 1)
}

# Whether pickMode() has left out much of the posterior.
is_part <- function(fit) isTRUE(fit$picked$share < 0.9)

chains_disagree <- function(fit) {
  isTRUE(worst_diagnostics(fit$diagnostics)$rhat > 1.3) && nrow(fit$draws) >= 200 &&
    ncol(fit$draws) > 1
}

# For each of the heaviest modes: its `share`, the class `sizes`, and their proportions correct
# (`estimate`). NULL if one will do.
describe_modes <- function(fit) {
  if (!blends_modes(fit)) {
    return(NULL)
  }
  shares <- tabulate(fit$modeOf) / length(fit$modeOf)
  terms <- term_draws(fit)
  lapply(seq_len(min(max(sum(shares >= 0.05), 2), 6)), function(mode) {
    own <- terms[fit$modeOf == mode, , drop = FALSE]
    some <- own[spread_rows(nrow(own), 100), , drop = FALSE]
    list(
      share = shares[mode],
      sizes = unname(colMeans(own[, saltus_layout(fit$model)$pi$term, drop = FALSE])),
      estimate = matrix(colMeans(expected_shares(fit$model, some)), fit$model$classes)
    )
  })
}

print_modes <- function(modes) {
  rows <- lapply(seq_along(modes), function(m) {
    mode <- modes[[m]]
    first <- function(x) c(x, rep("", length(mode$sizes) - 1))
    data.frame(
      mode = first(sprintf("%d (%s)", m, format_percent(mode$share))),
      class = seq_along(mode$sizes), share = mode$sizes, group_columns(mode$estimate),
      check.names = FALSE
    )
  })
  shown <- utils::head(rows, 3)
  print_table(do.call(rbind, shown), "The same in each of the heaviest modes of the posterior", 2)
  rest <- 1 - sum(vapply(modes[seq_along(shown)], `[[`, 0, "share"))
  print_note(if (rest >= 0.005) sprintf("Other modes hold %s.", format_percent(rest)))
}

plot_saltus_modes <- function(fit) {
  check_bayesian(fit, "in which to find modes", "x")
  modes <- describe_modes(fit) %||% list(list(
    share = mean(fit$modeOf == 1), estimate = matrix(fit$stages$estimate, fit$model$classes)
  ))
  labels <- sprintf(
    "Mode %d: %s of the posterior", seq_along(modes),
    format_percent(vapply(modes, `[[`, 0, "share"))
  )
  table <- do.call(rbind, Map(function(mode, label) {
    data.frame(
      mode = factor(label, labels), class = c(row(mode$estimate)), group = c(col(mode$estimate)),
      estimate = c(mode$estimate)
    )
  }, modes, labels))
  classes <- seq_len(fit$model$classes)
  table$class <- factor(table$class, classes, class_labels(classes, fit$classNames))
  plot_by_group(table) + ggplot2::facet_wrap("mode") + ggplot2::coord_cartesian(ylim = 0:1) +
    ggplot2::labs(y = "Proportion correct")
}
