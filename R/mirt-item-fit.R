#' Check each item of an IRT fit
#'
#' Three checks: whether an item's curve follows the answers (S-X2), whether its answers are more or
#' less erratic than the model expects (infit and outfit), and whether pairs of items have more in
#' common than their traits (Q3).
#'
#' @section S-X2:
#' The counts of each answer among persons with one sum score are compared with those that the model
#' expects. The lowest and highest sums are left out. A sum with one person joins the next; a sum
#' where all answers but the commonest are expected less than once joins its smaller neighbour; and
#' then so does each answer that is expected less than once. The degrees of freedom are the free
#' cells less the item's own parameters, among which a shared Rasch slope is not counted.
#'
#' Each group and booklet has its own table, and the tables add up. A person who skipped items is
#' judged by their own items and sum, and counted with the sum that is the same share of the
#' maximum. With very many different sets of skipped items, the commonest are used. Under a survey
#' design the counts are effective ones, and unequal weights raise the least expected count.
#'
#' @section Infit, outfit and Q3:
#' With residuals \eqn{r} of variance \eqn{W} (see [residuals.mirt_fit()]), outfit is the mean of
#' \eqn{r^2 / W} and infit is \eqn{\sum r^2 / \sum W}. Neither is centred on 1, and their spread
#' depends on the sample, so fixed cut-offs mislead. Their limits come from `reps` data sets that
#' are simulated from the fit and fitted again. They are 95% prediction intervals on the log scale
#' for an item with the loading and the mean that this one has, and reach at least 1% each way.
#'
#' Q3 is the correlation of two items' residuals. Estimating the traits makes it negative, and more
#' so for steep items, so each pair is centred on its mean in those data sets; with `reps = 0`, on
#' the mean of all pairs. A pair is flagged when that, weighed by its number of persons, passes what
#' the largest pair reaches in 95% of them.
#'
#' @param fit A fit from [fitMIRT()].
#' @param reps The number of simulated data sets: 0 for no limits, or at least 10.
#' @inheritParams predict.mirt_fit
#' @param x The result of `checkItems()`.
#' @param type What to return or draw: the `"items"`, with their infit and outfit; the `"pairs"`; or
#'   the `"sums"`, whose plot shows the observed against the fitted curves.
#' @param items The items whose curves are drawn; by default the 12 with the smallest p-values.
#' @return A list of class `mirt_item_check`. `tidy()` gives each `item` with `SX2`, `df`,
#'   `p.value`, `p.adjusted` (Benjamini and Hochberg), and `infit` and `outfit` with their limits
#'   `.low` and `.high`. Its `"pairs"` have `n`, `Q3`, that as `centred`, and whether
#'   they are `flagged`. Its `"sums"` are the tables before any merging.
#' @references Orlando and Thissen (2000). Likelihood-based item-fit indices for dichotomous item
#'   response theory models. *Applied Psychological Measurement*, 24, 50-64.
#' @examples
#' check <- checkItems(fitMIRT(fciSim[1:500, 1:12]), reps = 20, seed = 1)
#' check
#' plot(check)
#' @export
checkItems <- function(fit, reps = 40, method = NULL, ..., seed = NULL,
                       threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  fit <- mirt_open(fit)
  if (check_count(reps, 0, 1e4) %in% 1:9) abort_argument("reps", "0, or at least 10", reps)
  method <- mirt_check_method(method, fit)
  effect <- residual_design_effect(fit)
  run <- new_run(fit$seed, threads, "Checking items")
  guard_memory({
    tables <- mirt_sum_tables(fit, fit$responses$weights / effect, run)
    own <- mirt_residual_statistics(fit, method, threads)
  })
  items <- data.frame(item = names(fit$model$types), mirt_sum_tests(fit, tables))
  items$p.adjusted <- stats::p.adjust(items$p.value, "BH")
  n <- attr(own$Q3, "n")
  at <- which(upper.tri(n) & n >= min(20, max(n)) & !is.na(own$Q3), arr.ind = TRUE)
  limits <- mirt_residual_limits(fit, method, reps, effect, at, seed %||% fit$seed, threads)
  for (name in c("infit", "outfit")) {
    items[paste0(name, c("", ".low", ".high"))] <- cbind(own[[name]], limits[[name]])
  }
  pairs <- data.frame(
    item1 = items$item[at[, 1]], item2 = items$item[at[, 2]], n = n[at], Q3 = own$Q3[at]
  )
  pairs$centred <- pairs$Q3 - (limits$Q3 %||% mean(pairs$Q3))
  pairs$flagged <- pairs$centred * sqrt(pairs$n / effect) > limits$largest[2]
  structure(
    list(
      items = items, pairs = pairs, sums = mirt_long_sum_tables(fit, tables), method = method,
      booklets = length(tables), reps = limits$reps, persons = fit$nobs, designEffect = effect,
      formatVersion = format_version
    ),
    class = "mirt_item_check"
  )
}

mirt_residual_statistics <- function(fit, method, threads = getOption("saltus.threads", 2)) {
  found <- mirt_residuals(fit, method, threads)
  weights <- fit$responses$weights
  total <- function(x) colSums(weights * x, na.rm = TRUE)
  squares <- found$residuals^2
  list(
    infit = total(squares) / total(found$spread),
    outfit = total(squares / pmax(found$spread, 1e-12)) / total(!is.na(squares)),
    Q3 = pairwise_correlations(found$residuals, weights)
  )
}

# The mean `Q3` of the `pairs`, and prediction intervals for `infit`, `outfit`, and the `largest`
# centred Q3 times the root of its persons.
mirt_residual_limits <- function(fit, method, reps, effect, pairs, seed, threads) {
  if (reps == 0) {
    none <- matrix(NA_real_, length(fit$model$types), 2)
    return(list(infit = none, outfit = none, largest = none[1, ], reps = 0L))
  }
  refit <- refitter(fit, "estimates")
  n <- if (effect != 1) max(50, round(fit$nobs / effect))
  summarise <- function(fit) {
    means <- colSums(fit$responses$weights * fit$responses$codes, TRUE) /
      colSums(fit$responses$weights * !is.na(fit$responses$codes))
    cbind(fit$communality, means)
  }
  runs <- run_replicates(reps, function(i) {
    found <- refit(draw_sample(fit, n))$fit
    own <- mirt_residual_statistics(found, method)
    list(
      items = cbind(own$infit, own$outfit, summarise(found)), Q3 = own$Q3[pairs],
      n = attr(own$Q3, "n")[pairs]
    )
  }, seed, threads, "Simulating limits")$results
  items <- simplify2array(lapply(runs, `[[`, "items"))
  centre <- summarise(fit)
  limits <- lapply(c(infit = 1, outfit = 2), function(k) {
    t(vapply(seq_len(nrow(centre)), function(j) {
      mirt_prediction_limits(items[j, k, ], t(items[j, 3:4, ] - centre[j, ]), 0.975)
    }, numeric(2)))
  })
  q3 <- rowMeans(do.call(cbind, lapply(runs, `[[`, "Q3")), na.rm = TRUE)
  # Each of these data sets is part of that mean, and the real one is not.
  largest <- sqrt((length(runs) + 1) / (length(runs) - 1)) *
    vapply(runs, function(run) max((run$Q3 - q3) * sqrt(run$n), 1e-6, na.rm = TRUE), 0)
  c(
    limits,
    list(Q3 = q3, largest = mirt_prediction_limits(largest, NULL, 0.95), reps = length(runs))
  )
}

# For a new `y` whose predictors `x` are 0, from a regression of its logarithm.
mirt_prediction_limits <- function(y, x, level) {
  x <- cbind(rep(1, length(y)), x)
  used <- is.finite(log(y) + rowSums(x))
  if (sum(used) < 8) {
    return(c(NA_real_, NA_real_))
  }
  found <- stats::lm.fit(x[used, , drop = FALSE], log(y[used]))
  leverage <- chol2inv(found$qr$qr, found$rank)[1, 1]
  spread <- sqrt(sum(found$residuals^2) / found$df.residual * (1 + leverage))
  exp(found$coefficients[[1]] + c(-1, 1) * max(stats::qt(level, found$df.residual) * spread, 0.01))
}

#' @rdname checkItems
#' @export
tidy.mirt_item_check <- function(x, type = c("items", "pairs", "sums"), ...) {
  x[[check_choice(type, c("items", "pairs", "sums"))]]
}

#' @export
glance.mirt_item_check <- function(x, ...) {
  data.frame(
    nobs = x$persons, items = nrow(x$items),
    misfitting = sum(x$items$p.adjusted < 0.05, na.rm = TRUE),
    dependentPairs = sum(x$pairs$flagged), reps = x$reps
  )
}

# -1, 0 or 1 for each item: under, within or over its limits.
mirt_outside <- function(items, name) {
  (items[[name]] > items[[paste0(name, ".high")]]) - (items[[name]] < items[[paste0(name, ".low")]])
}

# Each value with its limits in brackets, and a star if it is outside them.
mirt_format_limited <- function(items, name) {
  shown <- lapply(items[paste0(name, c("", ".low", ".high"))], format_number, 2)
  limits <- sprintf(" (%s-%s)", shown[[2]], shown[[3]])
  paste0(
    shown[[1]], ifelse(is.na(items[[paste0(name, ".low")]]), "", limits),
    ifelse(mirt_outside(items, name) %in% c(-1, 1), "*", "")
  )
}

#' @export
print.mirt_item_check <- function(x, ...) {
  items <- x$items
  print_title("Item fit", c(
    Persons = format_count(x$persons), `Design effect` = format_design_effect(x$designEffect),
    Tables = if (x$booklets > 1) sprintf("%d, one for each booklet or group", x$booklets),
    Residuals = paste("at the", x$method),
    Limits = if (x$reps > 0) sprintf("95%%, from %d simulated data sets", x$reps)
  ))
  table <- items[c("item", "SX2", "df", "p.value", "p.adjusted")]
  for (name in c("infit", "outfit")) {
    table[[name]] <- items[[name]]
    if (x$reps > 0) table[[name]] <- mirt_format_limited(items, name)
  }
  long <- nrow(table) > 40
  print_table(
    if (long) utils::head(table[order(table$p.value), ], 20) else table,
    if (long) "The 20 items with the smallest p-values; tidy() gives all", c(2, SX2 = 1)
  )
  worst <- x$pairs[order(-x$pairs$centred * sqrt(x$pairs$n)), ]
  shown <- utils::head(worst, min(max(sum(worst$flagged, na.rm = TRUE), 3), 10))
  print_table(shown[c("item1", "item2", "Q3", "centred", if (x$reps > 0) "flagged")],
    "Pairs whose residuals correlate most", 2
  )
  misfitting <- items$item[which(items$p.adjusted < 0.05)]
  print_note(c(
    if (length(misfitting) > 0) {
      sprintf(
        "By S-X2, adjusted for the number of tests, these items misfit: %s.",
        format_names(misfitting)
      )
    } else if (!all(is.na(items$df))) {
      "By S-X2, adjusted for the number of tests, no item misfits."
    },
    if (anyNA(items$df)) "An item with no S-X2 has too few different sums or persons for a test.",
    if (x$reps > 0) {
      c(
        "Judge infit and outfit by their limits, in brackets, and not by 1. A * marks a value
         outside them, as about one in 20 is when all items fit. Above its limits an item is more
         erratic than the model expects, and below them more predictable.",
        if (any(worst$flagged, na.rm = TRUE)) {
          cli::pluralize(
            "{sum(worst$flagged, na.rm = TRUE)} pair{?s} {?has/have} more in common than the model
             explains."
          )
        } else {
          "No pair has more in common than the model explains."
        }
      )
    }
  ))
  invisible(x)
}

#' @rdname checkItems
#' @export
plot.mirt_item_check <- function(x, type = c("sums", "items", "pairs"), items = NULL, ...) {
  type <- check_choice(type, c("sums", "items", "pairs"))
  check_unused(c(items = !is.null(items) && type != "sums"), "on this plot")
  switch(type,
    sums = mirt_plot_sums(x, items),
    items = mirt_plot_infit(x$items),
    pairs = plot_pairs(x$pairs, x$items$item, x$pairs$centred, "Centred Q3",
      least = 0.2, digits = 2, flagged = x$pairs$flagged, flag = "pairs past the simulated limit"
    )
  )
}

# Sums are pooled into up to 10 bands with about as many persons.
mirt_plot_sums <- function(check, items) {
  names <- check$items$item
  if (is.null(check$sums)) abort_saltus("No person has a sum between the lowest and the highest.")
  items <- items %||% sort(utils::head(order(check$items$p.value), 12))
  items <- select_columns(new_table(rlang::rep_named(names, list(NULL)), 0L), items, "items", "x")
  bands <- do.call(rbind, lapply(intersect(items, check$sums$item), function(item) {
    own <- check$sums[check$sums$item == item, ]
    share <- own$sum / own$maximum
    below <- cumsum(rowsum(own$observed, share)) - rowsum(own$observed, share) / 2
    band <- floor(10 * below / sum(own$observed))[match(share, sort(unique(share)))]
    score <- own$score / max(own$score)
    sums <- rowsum(
      cbind(own$observed * cbind(1, share, score), own$expected * outer(score, 1:2, `^`)), band
    )
    sums <- sums[sums[, 1] > 0, , drop = FALSE]
    means <- sums / sums[, 1]
    data.frame(
      item = factor(item, items), share = means[, 2], observed = means[, 3], fitted = means[, 4],
      margin = 1.96 * sqrt(pmax(means[, 5] - means[, 4]^2, 0) / sums[, 1])
    )
  }))
  limits <- ggplot2::aes(ymin = .data$fitted - .data$margin, ymax = .data$fitted + .data$margin)
  ggplot2::ggplot(bands, ggplot2::aes(.data$share, .data$fitted)) +
    ggplot2::geom_ribbon(limits, fill = group_tints[3]) +
    ggplot2::geom_line(colour = group_colours[1]) +
    ggplot2::geom_point(ggplot2::aes(y = .data$observed), size = 1.2) +
    name_panels("item", items) +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    ggplot2::scale_y_continuous(breaks = c(0, 0.5, 1)) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    caption_omitted(length(items), length(names), "items") +
    ggplot2::labs(
      subtitle = "Observed (points) and fitted (line, with a 95% band for the points)",
      x = "Sum score, as a share of the maximum", y = "Item score, as a share of the maximum"
    ) +
    theme_saltus()
}

mirt_plot_infit <- function(items) {
  long <- do.call(rbind, lapply(c("infit", "outfit"), function(name) {
    own <- stats::setNames(items[paste0(name, c("", ".low", ".high"))], c("value", "low", "high"))
    outside <- mirt_outside(items, name) %in% c(-1, 1)
    data.frame(
      item = factor(items$item, rev(items$item)), name, own,
      state = factor(outside, c(FALSE, TRUE), c("Within", "Outside"))
    )
  }))
  ggplot2::ggplot(long, ggplot2::aes(.data$value, .data$item)) +
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$low, xmax = .data$high),
      colour = "grey75", linewidth = min(2, 60 / nrow(items)), na.rm = TRUE
    ) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$state, shape = .data$state),
      show.legend = !anyNA(long$low)
    ) +
    ggplot2::facet_wrap("name", scales = "free_x") +
    group_scales("The simulated 95% limits (grey)") +
    ggplot2::labs(x = "Mean square", y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(items))
}
