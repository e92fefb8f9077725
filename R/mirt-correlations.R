#' Correlations of items or of trait scores, and their network
#'
#' `itemCorrelations()` gives the Pearson correlations of the items' category numbers, each from the
#' persons who answered both items. With `partial = TRUE` the total score is first regressed out of
#' every item, which leaves what pairs share beyond overall ability. A person with missing answers
#' counts the item's mean for each in the total.
#'
#' `scoreCorrelations()` gives the correlations of a fit's EAP scores. They are not those of the
#' traits: scores on uncorrelated traits correlate when the traits share items.
#'
#' @inheritParams saltus-arguments
#' @inheritParams fitMIRT
#' @param partial Whether to hold the total score constant.
#' @param fit A fit from [fitMIRT()] with two or more traits.
#' @param x The result of either function.
#' @param threshold Only correlations larger than this in size are drawn. The default is 0.3 for
#'   items, 0.1 for partial correlations and 0.15 for scores.
#' @param groups A label for each item or trait, such as its block, to colour it by: a vector in
#'   their order or named, with `NA` for none.
#' @param ... Not used.
#' @return A correlation matrix of class `mirt_correlations`. `tidy()` gives a row for each pair,
#'   with `item1`, `item2` and `estimate`. `plot()` draws a network and needs igraph: lines are
#'   solid for positive and dashed for negative correlations, and thicker for larger ones.
#' @examples
#' partial <- itemCorrelations(fciSim, partial = TRUE)
#' partial
#' @examplesIf requireNamespace("igraph", quietly = TRUE)
#' plot(partial, groups = fciPrinciples$items$block)
#' @export
itemCorrelations <- function(data, partial = FALSE, ..., items = NULL, weights = NULL, key = NULL) {
  check_dots_empty(...)
  responses <- mirt_responses(data, items, weights, key)
  y <- responses$codes
  if (check_flag(partial)) y <- mirt_remove_total(y, responses$weights)
  mirt_new_correlations(mirt_pearson(y, responses$weights), if (partial) "partial" else "items")
}

#' @rdname itemCorrelations
#' @export
scoreCorrelations <- function(fit) {
  check_class(fit, "mirt_fit", "a fit from fitMIRT()")
  if (ncol(fit$slopes) < 2) abort_saltus("{.arg fit} has one trait, and correlations need two.")
  scores <- mirt_scores(fit, fit$responses$codes)$score
  # The scores of a trait with next to no slopes are integration noise.
  scores[, apply(abs(scores), 2, max) < 0.05] <- 0
  mirt_new_correlations(mirt_pearson(scores, fit$responses$weights), "scores")
}

mirt_new_correlations <- function(x, kind) {
  structure(x, kind = kind, class = c("mirt_correlations", "matrix", "array"))
}

# Weighted correlations from the rows complete on each pair; NA where either is constant there.
mirt_pearson <- function(y, weights) {
  seen <- !is.na(y)
  y[!seen] <- 0
  if (all(seen)) {
    n <- sum(weights)
    means <- matrix(colSums(weights * y) / n, ncol(y), ncol(y))
    squares <- colSums(weights * y^2) / n
  } else {
    n <- crossprod(seen * weights, seen)
    means <- crossprod(y * weights, seen) / n
    squares <- crossprod(y^2 * weights, seen) / n
  }
  variances <- squares - means^2
  variances[!(variances > 1e-12 * squares + 1e-20)] <- NA
  r <- (crossprod(y * sqrt(weights)) / n - means * t(means)) / sqrt(variances * t(variances))
  diag(r) <- 1
  r
}

mirt_remove_total <- function(y, weights) {
  means <- colSums(y * weights, na.rm = TRUE) / colSums((!is.na(y)) * weights)
  total <- cbind(1, rowSums(sweep(y, 2, means), na.rm = TRUE))
  for (j in seq_len(ncol(y))) {
    seen <- !is.na(y[, j])
    y[seen, j] <- stats::lm.wfit(total[seen, , drop = FALSE], y[seen, j], weights[seen])$residuals
  }
  y
}

mirt_correlation_kinds <- data.frame(
  title = c(
    "Correlations of the items", "Correlations of the items, given the total score",
    "Correlations of the trait scores"
  ),
  threshold = c(0.3, 0.1, 0.15), row.names = c("items", "partial", "scores")
)

#' @export
tidy.mirt_correlations <- function(x, ...) {
  pairs <- mirt_free_pairs(ncol(x), 0)
  data.frame(item1 = colnames(x)[pairs[, 1]], item2 = colnames(x)[pairs[, 2]], estimate = x[pairs])
}

#' @export
print.mirt_correlations <- function(x, ...) {
  kind <- mirt_correlation_kinds[attr(x, "kind"), ]
  pairs <- tidy(x)
  print_title(kind$title, c(Pairs = sprintf(
    "%s, of which %d pass %s in size", format_count(nrow(pairs)),
    sum(abs(pairs$estimate) > kind$threshold, na.rm = TRUE), kind$threshold
  )))
  names(pairs) <- c("between", "and", "correlation")
  print_table(utils::head(pairs[order(-abs(pairs$correlation)), ], 10), "The largest", 2)
  invisible(x)
}

#' @rdname itemCorrelations
#' @export
plot.mirt_correlations <- function(x, threshold = NULL, groups = NULL, ...) {
  check_dots_empty(...)
  need_package("igraph", "to lay out a network")
  kind <- mirt_correlation_kinds[attr(x, "kind"), ]
  threshold <- check_number(threshold %||% kind$threshold, 0, 1, arg = "threshold")
  pairs <- which(abs(unclass(x)) > threshold & upper.tri(x), arr.ind = TRUE)
  nodes <- data.frame(mirt_network_layout(ncol(x), pairs, x[pairs]), label = colnames(x))
  nodes$group <- mirt_node_groups(groups, colnames(x))
  edges <- data.frame(
    nodes[pairs[, 1], c("x", "y")],
    xend = nodes$x[pairs[, 2]], yend = nodes$y[pairs[, 2]], size = abs(x[pairs]),
    sign = factor(ifelse(x[pairs] > 0, "positive", "negative"), c("positive", "negative"))
  )
  ggplot2::ggplot(nodes, ggplot2::aes(.data$x, .data$y)) +
    mirt_network_edges(edges) +
    ggplot2::geom_point(shape = 21, size = 9, fill = "white", colour = "grey30") +
    ggplot2::geom_point(ggplot2::aes(fill = .data$group), nodes[!is.na(nodes$group), ],
      shape = 21, size = 9, alpha = 0.45
    ) +
    ggplot2::geom_text(ggplot2::aes(label = .data$label), size = 2.8) +
    ggplot2::scale_fill_manual(NULL, values = rep_len(group_colours[-3], ncol(x))) +
    ggplot2::guides(fill = ggplot2::guide_legend(override.aes = list(size = 4))) +
    ggplot2::ggtitle(kind$title, paste("Lines join pairs that pass", threshold, "in size")) +
    ggplot2::theme_void(base_size = 11) +
    ggplot2::theme(
      plot.margin = ggplot2::margin(6, 6, 6, 6),
      plot.background = ggplot2::element_rect(fill = "white", colour = NA)
    )
}

mirt_network_edges <- function(edges) {
  if (nrow(edges) == 0) {
    return(NULL)
  }
  list(
    ggplot2::geom_segment(ggplot2::aes(
      xend = .data$xend, yend = .data$yend, linewidth = .data$size, colour = .data$sign,
      linetype = .data$sign
    ), edges),
    ggplot2::scale_linewidth("Size", range = c(0.2, 1.8)),
    ggplot2::scale_colour_manual("Sign",
      values = c(positive = group_colours[1], negative = group_colours[5])
    ),
    ggplot2::scale_linetype_manual("Sign", values = c(positive = "solid", negative = "32"))
  )
}

# Linked nodes are placed by Kamada and Kawai's method, so that strong positive links are short.
# Nodes with no link stand in rows below.
mirt_network_layout <- function(count, pairs, values) {
  linked <- sort(unique(c(pairs)))
  alone <- setdiff(seq_len(count), linked)
  xy <- matrix(0, count, 2, dimnames = list(NULL, c("x", "y")))
  place <- seq_along(alone) - 1
  xy[alone, ] <- cbind(place %% 14 / 13, -0.14 - 0.11 * (place %/% 14))
  if (length(linked) > 0) {
    graph <- igraph::make_graph(match(t(pairs), linked), n = length(linked), directed = FALSE)
    distances <- igraph::distances(graph, weights = ifelse(values > 0, pmax(1.3 - values, 1), 2))
    distances[!is.finite(distances)] <- max(distances[is.finite(distances)], 1.5)
    complete <- igraph::graph_from_adjacency_matrix(distances, "upper", weighted = TRUE)
    placed <- with_seed(1, igraph::layout_with_kk(complete))
    xy[linked, ] <- apply(placed, 2, function(x) (x - min(x)) / max(diff(range(x)), 1e-6))
  }
  xy
}

mirt_node_groups <- function(groups, labels) {
  if (is.null(names(groups)) && !length(groups) %in% c(0, length(labels))) {
    abort_argument("groups", sprintf("%d labels, or labels named by node", length(labels)), groups)
  }
  groups <- as.character(if (is.null(names(groups))) groups %||% NA else groups[labels])
  factor(rep_len(groups, length(labels)), unique(groups))
}
