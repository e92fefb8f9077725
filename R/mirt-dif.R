#' Find the items that work differently between groups
#'
#' Tests each item for differential item functioning (DIF): a different curve in different groups,
#' beyond their difference in the trait. Each test is a likelihood ratio between a model where the
#' groups share the item and the anchors, and one where they share the other anchors alone.
#'
#' @section Anchors:
#' A difference in means cannot be told from the same DIF in every item, so every test assumes that
#' some items, the anchors, are clean. Using all other items flags many clean ones. By default each
#' group is fitted with its own items, and the scales are then linked in the way that makes the most
#' items agree: the link minimises the items' Wald statistics, each capped at its 5% critical value.
#' A link that two items support beats any that one does. The items that agree well under it
#' (p > 0.3) are the anchors, and each is tested against the rest of them. That assumes that the
#' clean items are the largest set to agree. Anchors that you give are not tested.
#'
#' @section Effect:
#' `effect` is the item's expected score in the other group less that in the reference group, at the
#' same trait, averaged over the other group's persons. A positive effect favours that group. With
#' several groups it is the largest. `unsigned` averages the size of that difference, so it also
#' shows curves that cross.
#'
#' @param fit A fit from [fitMIRT()], without classes or constraints, and with one trait or a `Q`.
#'   For groups in a latent class model, see [testInvariance()].
#' @inheritParams testInvariance
#' @param anchors The names or positions of the items that are known to be clean.
#' @param adjust How to allow for the number of tests: a method of [stats::p.adjust()].
#' @param x The result of `testDIF()`.
#' @param type `"effects"` draws every item's effect, and `"curves"` the expected scores by group.
#' @param items The items whose curves are drawn; by default up to 12 that are flagged.
#' @return A list of class `mirt_dif` with the `anchors`, and the `fit` in which the groups share
#'   only those. `tidy()` gives each tested `item`, its `statistic`, `df`, `p.value`, `p.adjusted`,
#'   `effect`, `unsigned`, the `group` that has that effect, and whether it is an `anchor`. Under a
#'   survey design the test is Rao and Scott's: the likelihood ratio is divided by its `scaling`,
#'   and `statistic / df` is referred to F with `df` and `df.residual` degrees of freedom.
#' @examples
#' answers <- fciSim[1:1000, 1:10]
#' second <- rep(c(FALSE, TRUE), 500)
#' answers$Q3[second][1:150] <- 0
#' dif <- testDIF(fitMIRT(answers), second)
#' dif
#' plot(dif)
#' @export
testDIF <- function(fit, group = NULL, anchors = NULL, ..., data = NULL, adjust = "BH",
                    threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  fit <- mirt_open(fit)
  adjust <- check_choice(adjust, stats::p.adjust.methods)
  run <- new_run(fit$seed, threads, NULL)
  study <- mirt_group_study(fit, group, data, parent.frame())
  items <- names(study$model$types)
  common <- rowSums(study$model$seen) > 1
  scalar <- mirt_share(study, mirt_sharable, logical(length(items)), NULL, run)
  chosen <- is.null(anchors)
  anchored <- if (chosen) {
    mirt_choose_anchors(study, scalar, run)
  } else {
    items %in% select_columns(new_table(fit$responses$coding, 0L), anchors, "anchors", "fit")
  }
  mirt_check_anchors(study$model, anchored & common, chosen)
  base <- mirt_share(study, mirt_sharable, !anchored, scalar, run)
  tested <- which(common & (chosen | !anchored))
  effects <- if (!is.null(study$responses$survey)) mirt_dif_design_effects(study, base, run)
  tests <- lapply(tested, function(j) {
    other <- mirt_share(study, mirt_sharable, xor(!anchored, seq_along(items) == j), base, run)
    pair <- if (anchored[j]) list(base, other) else list(other, base)
    df <- pair[[2]]$npar - pair[[1]]$npar
    own <- if (is.null(effects)) list(effects = 1, df = Inf) else effects(j)
    test <- scaled_ratio_test(
      likelihood_ratio(pair[[1]], pair[[2]]), rep_len(own$effects, df), own$df
    )
    c(
      test, mirt_dif_effect(study, pair[[2]], j),
      list(converged = other$converged && base$converged)
    )
  })
  mirt_new_dif(
    tests, items[tested], items[anchored & common], chosen, adjust, study, base, fit$seed
  )
}

mirt_new_dif <- function(tests, items, anchors, chosen, adjust, study, base, seed) {
  column <- function(name) unlist(lapply(tests, `[[`, name))
  table <- new_table(list(
    item = items, statistic = column("statistic"), df = column("df"), p.value = column("p.value"),
    p.adjusted = stats::p.adjust(column("p.value"), adjust), effect = column("effect"),
    unsigned = column("unsigned"), group = column("group"), anchor = items %in% anchors
  ))
  if (!is.null(study$responses$survey)) {
    table <- cbind(
      table[1:3], df.residual = column("df.residual"), table[-(1:3)], scaling = column("scaling")
    )
  }
  fit <- mirt_new_fit(base, study$responses, study$covariates, NULL, seed)
  fit$problems <- mirt_problems(fit)
  structure(
    list(
      table = table, anchors = anchors, chosen = chosen, adjust = adjust, fit = fit,
      curves = stats::setNames(lapply(tests, `[[`, "curves"), items),
      unsettled = items[!column("converged")], formatVersion = format_version
    ),
    class = "mirt_dif"
  )
}

mirt_check_anchors <- function(model, anchored, chosen) {
  bare <- colnames(model$pattern)[colSums(model$pattern & anchored) < 1 + chosen]
  if (length(bare) > 0) {
    abort_saltus(c(
      "There are too few anchors on {.val {bare}}, so the groups' scales cannot be linked.",
      i = "Each trait needs an anchor that two or more groups answered."
    ), "identification")
  }
  if (!chosen && all(anchored | rowSums(model$seen) < 2)) {
    abort_saltus("{.arg anchors} leaves no item to test.")
  }
  composite_check_linked(replace(model, "free", list(!anchored)))
}

# The values that an item has to itself: not a shared Rasch slope.
mirt_own_slots <- function(model, j) {
  slots <- model$slots
  which(slots$item == j & slots$present & (slots$kind != "a" | !mirt_is_rasch(model$types[j])))
}

# Every item free, with the groups' means and SDs held at those of `values`.
mirt_unlinked_model <- function(study, values) {
  model <- mirt_sharing_model(study, character(), logical(length(study$model$types)))
  scale <- model$slots$kind %in% c("mu", "sd")
  model$map$held[scale, ] <- values[scale, ]
  model
}

# Values x (trait by trait, a mean and an SD): how the items' values move when a group's do.
mirt_link_directions <- function(model, values) {
  traits <- diag(model$shape$traits)
  changes <- c(
    lapply(asplit(traits, 2), function(k) composite_rescale(values, model, k, 1)),
    lapply(asplit(traits, 2), function(k) composite_rescale(values, model, 0, 1 + k))
  )
  vapply(changes, function(changed) rowMeans(changed - values), values[, 1])
}

# By item, whether it is an anchor. With a change `link` in the other groups' means and SDs, an
# item's Wald statistic is the quadratic c - 2 b'link + link'A link.
mirt_choose_anchors <- function(study, scalar, run) {
  forms <- mirt_wald_forms(study, scalar, run)
  part <- function(name) do.call(rbind, lapply(forms, function(form) c(form[[name]])))
  own <- lapply(c(A = "A", b = "b", c = "c", df = "df"), part)
  size <- ncol(own$b)
  caps <- stats::qchisq(0.95, own$df)
  wald <- function(link) drop(own$c - 2 * own$b %*% link + own$A %*% c(tcrossprod(link)))
  refit <- function(set, link) {
    curvature <- matrix(colSums(own$A[set, , drop = FALSE]), size)
    pull <- colSums(own$b[set, , drop = FALSE]) - curvature %*% link
    link + drop(solve(curvature + diag(1, size), pull))
  }
  best <- list(link = numeric(size), loss = Inf)
  for (j in seq_along(forms)) {
    link <- refit(j, best$link)
    for (round in 1:8) link <- refit(wald(link) < caps, link)
    # Any one item agrees with some link, so a link that no second item supports comes last.
    lone <- any(colSums(study$model$pattern & drop(wald(link) < caps)) < 2)
    loss <- sum(pmin(wald(link), caps)) + lone * sum(caps)
    if (loss < best$loss) best <- list(link = link, loss = loss)
  }
  excess <- ifelse(own$df > 0, wald(best$link) / stats::qchisq(0.7, own$df), Inf)
  fewest <- apply(study$model$pattern, 2, function(on) utils::head(which(on)[order(excess[on])], 2))
  drop(excess < 1) | seq_along(excess) %in% unlist(fewest)
}

mirt_wald_forms <- function(study, scalar, run) {
  model <- mirt_unlinked_model(study, scalar$estimate$values)
  start <- list(composite_loosen(scalar$estimate$values, model))
  values <- mirt_estimate(study$patterns, model, run, 0, start)$estimate$values
  information <- call_core(
    composite_derivatives_cpp(study$patterns, model, values, FALSE, run)
  )$result
  if (!is.null(study$responses$survey)) {
    effect <- mirt_new_fit(scalar, study$responses, study$covariates, mark = FALSE)$scaling
    information <- information / effect
  }
  directions <- mirt_link_directions(model, values)
  groups <- diag(length(model$labels))
  lapply(seq_along(model$types), function(j) {
    slots <- mirt_own_slots(model, j)
    index <- c(model$map$index[slots, ])
    precision <- matrix(0, length(index), length(index))
    precision[index > 0, index > 0] <- information[index, index]
    # Guessing is known too poorly to choose anchors by, and its coordinate is an angle.
    y <- c(values[slots, ]) * (model$slots$kind[slots] != "g")
    common <- kronecker(rep(1, nrow(groups)), diag(length(slots)))
    along <- precision %*% common
    precision <- precision - along %*% solve(
      crossprod(common, along) + diag(1e-8, length(slots)), t(along)
    )
    moves <- kronecker(groups[, -1, drop = FALSE], directions[slots, , drop = FALSE])
    list(
      A = crossprod(moves, precision %*% moves), b = crossprod(moves, precision %*% y),
      c = sum(y * precision %*% y), df = sum(index > 0) - length(slots)
    )
  })
}

# A function that gives design_effects_along() for item j's test: those of its scores in the other
# groups, less what its common parameters and the groups' scales absorb.
mirt_dif_design_effects <- function(study, base, run) {
  values <- base$estimate$values
  model <- mirt_unlinked_model(study, values)
  scores <- call_core(composite_derivatives_cpp(study$patterns, model, values, TRUE, run))$result
  scores <- cbind(0, scores[study$patterns$person, , drop = FALSE])
  index <- model$map$index + 1
  directions <- mirt_link_directions(model, values) * (model$slots$kind %in% c("a", "d"))
  scales <- do.call(
    cbind, lapply(seq_len(ncol(index))[-1], function(k) scores[, index[, k]] %*% directions)
  )
  root <- sqrt(study$responses$weights)
  function(j) {
    own <- lapply(
      asplit(index[mirt_own_slots(model, j), , drop = FALSE], 2), function(at) scores[, at]
    )
    tested <- do.call(cbind, own[-1]) * root
    absorbed <- orthonormal_columns(cbind(Reduce(`+`, own), scales) * root)
    rest <- svd(tested - absorbed %*% crossprod(absorbed, tested), nv = 0)
    white <- cbind(absorbed, rest$u[, rest$d > 1e-6 * rest$d[1], drop = FALSE]) / root
    axes <- diag(ncol(white))[, -seq_len(ncol(absorbed)), drop = FALSE]
    design_effects_along(white, axes, study$responses)
  }
}

# The `effect`, `unsigned` and `group` of item j in a solution where it is free, and its `curves`.
mirt_dif_effect <- function(study, solution, j) {
  model <- solution$model
  item <- mirt_some_items(model, j)
  groups <- which(model$seen[j, ])
  cells <- lapply(groups, function(k) {
    mirt_cell_items(composite_cell(model, solution$estimate$values[, k]), model, j)
  })
  expected <- function(cell, theta) {
    drop(mirt_cell_probabilities(item, cell, theta) %*% item$steps[[1]])
  }
  sizes <- mapply(function(cell, k) {
    persons <- study$covariates$group == k
    nodes <- mirt_cell_nodes(
      replace(cell, "testlets", list(cell$testlets[, 0, drop = FALSE])),
      study$covariates$v[persons, , drop = FALSE], study$responses$weights[persons], 0.25
    )
    gap <- expected(cell, nodes$theta) - expected(cells[[1]], nodes$theta)
    c(sum(nodes$weights * gap), sum(nodes$weights * abs(gap)))
  }, cells[-1], groups[-1])
  largest <- which.max(abs(sizes[1, ]))
  line <- mirt_item_line(model, cells[[1]], j)
  list(
    effect = sizes[1, largest], unsigned = sizes[2, largest],
    group = model$labels[groups[-1][largest]],
    curves = structure(
      vapply(cells, expected, line[, 1], line), dimnames = list(NULL, model$labels[groups])
    )
  )
}

#' @rdname testDIF
#' @export
tidy.mirt_dif <- function(x, ...) x$table

#' @export
glance.mirt_dif <- function(x, ...) {
  data.frame(
    nobs = x$fit$nobs, tested = nrow(x$table), flagged = sum(x$table$p.adjusted < 0.05),
    anchors = length(x$anchors)
  )
}

mirt_dif_contrast <- function(labels) {
  names <- ifelse(
    nchar(labels) < 3 | labels %in% c("TRUE", "FALSE"), paste("group", labels), labels
  )
  sprintf(
    "of %s less that of %s", if (length(labels) == 2) names[2] else "the most different group",
    names[1]
  )
}

#' @export
print.mirt_dif <- function(x, ...) {
  model <- x$fit$model
  table <- x$table
  means <- coef(x$fit)[mirt_term_kinds(x$fit) == "mu"]
  print_title("Differential item functioning", c(
    person_facts(x$fit$responses), composite_cell_facts(x$fit)["Groups"],
    Anchors = paste0(
      format_names(x$anchors), if (x$chosen) " (chosen as the items that agree best)"
    ),
    Means = paste(
      format_names(paste(names(means), "=", format_number(means)), 6), "by these anchors"
    )
  ))
  flagged <- table$item[table$p.adjusted < 0.05]
  hidden <- c("anchor", if (length(model$labels) == 2) "group")
  shown <- table[order(table$p.value), setdiff(names(table), hidden)]
  long <- nrow(shown) > 40
  print_table(
    utils::head(shown, if (long) max(20, min(length(flagged), 40)) else 40),
    paste0("Likelihood-ratio tests, the smallest p-values first", if (long) "; tidy() gives all"),
    c(3, statistic = 2, scaling = 2, if (!is.null(table$scaling)) c(df = 1, df.residual = 1))
  )
  adjusted <- if (x$adjust == "none") "" else sprintf(", after adjustment (%s)", x$adjust)
  print_note(c(
    if (length(flagged) > 0) {
      sprintf("Flagged at the 5%% level%s: %s.", adjusted, format_names(flagged))
    } else {
      sprintf("No item is flagged at the 5%% level%s.", adjusted)
    },
    sprintf(
      "effect is the expected item score %s, at the same trait.", mirt_dif_contrast(model$labels)
    ),
    if (x$chosen && length(flagged) > 0.4 * nrow(table)) {
      "So many items differ that other anchors could give other results. Choose them by content."
    },
    if (length(x$unsettled) > 0) sprintf("Did not converge: %s.", format_names(x$unsettled)),
    unname(x$fit$problems[names(x$fit$problems) %in% c("rare", "heywood")])
  ))
  invisible(x)
}

#' @rdname testDIF
#' @export
plot.mirt_dif <- function(x, type = c("effects", "curves"), items = NULL, ...) {
  table <- x$table
  labels <- x$fit$model$labels
  if (check_choice(type, c("effects", "curves")) == "curves") {
    count <- min(12, max(sum(table$p.adjusted < 0.05), 1))
    items <- items %||% table$item[sort(order(table$p.value)[seq_len(count)])]
    items <- select_columns(new_table(x$curves, 0L), items, "items", "x")
    lines <- do.call(rbind, Map(function(curves, item) {
      data.frame(item, theta = mirt_axis, line = colnames(curves)[col(curves)], p = c(curves))
    }, x$curves[items], items))
    lines$line <- factor(lines$line, labels)
    return(mirt_plot_lines(lines, x$fit, "Group", "Expected score", nrow(table)))
  }
  check_unused(c(items = !is.null(items)), "on this plot")
  states <- c("Not flagged", "Flagged at 5%", "Anchor")
  table$state <- factor(states[ifelse(table$p.adjusted < 0.05, 2, 1 + 2 * table$anchor)], states)
  table$item <- factor(table$item, rev(table$item))
  ggplot2::ggplot(table, ggplot2::aes(.data$effect, .data$item, colour = .data$state)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey40") +
    ggplot2::geom_point(
      ggplot2::aes(shape = .data$state), size = if (nrow(table) > 40) 1.5 else 2.5
    ) +
    group_scales(NULL, states, table$state) +
    ggplot2::labs(x = paste("Expected score", mirt_dif_contrast(labels)), y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(table))
}
