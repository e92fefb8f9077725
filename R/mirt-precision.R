#' How precisely a test measures
#'
#' `traitReliability()` sums up the precision of each trait's scores, `traitInformation()` shows it
#' along the trait, and `scoreTable()` turns sum scores into trait scores.
#'
#' @section Reliability:
#' * `reliability` is the variance of the EAP scores, over that variance plus their mean squared
#'   error.
#' * `omega` is the share of the variance of the sum of a trait's items that all traits and testlets
#'   explain, and `omegaH` the share that this trait alone explains. For a general trait that is
#'   omega hierarchical. An exploratory factor's items are those that load most on it.
#' * `ECV` is the trait's part of the variance that traits and testlets explain in all the items.
#'
#' The last three come from the standardised loadings of the reference group or class, with items
#' turned to point one way. They describe the continuous responses behind the answers, so the sum of
#' a few binary items is less reliable than its omega. They are `NA` with options or product items.
#'
#' @param fit A fit from [fitMIRT()].
#' @param theta Up to 10,000 places on each trait. The other traits are at 0, and so are testlet
#'   effects, which makes the information of a testlet an upper bound.
#' @param by Whether to give the information of the `"test"` or of each `"item"`.
#' @param items The names or positions of the items to count, such as those of one booklet; by
#'   default all.
#' @inheritParams saltus-arguments
#' @return `traitReliability()` gives each trait's `reliability` as a named vector, whose printout
#'   and `tidy()` add the other figures.
#'
#'   `traitInformation()` gives a data frame of `trait`, `theta`, `information` and the `std.error`
#'   that it implies, with the `item`, `group` or `class` where those differ.
#'
#'   `scoreTable()` gives a data frame of each `sum` from 0, its EAP `score` and `std.error`, and
#'   the `share` of persons expected to get it. Where answers are not numbered from 0, `raw` is the
#'   sum of their own numbers, after any `reverse`. Each `group` and `trait` has its own rows.
#' @references Rodriguez, Reise and Haviland (2016). Evaluating bifactor models: Calculating and
#'   interpreting statistical indices. *Psychological Methods*, 21, 137-150.
#' @examples
#' fit <- fitMIRT(fciSim[1:1000, 1:10])
#' traitReliability(fit)
#' traitInformation(fit, -1:1)
#' scoreTable(fit)
#' @export
traitReliability <- function(fit, threads = getOption("saltus.threads", 2)) {
  fit <- mirt_check_has_traits(mirt_open(fit), "reliability")
  structure(mirt_reliability(fit, threads), omegas = mirt_omegas(fit), class = "mirt_reliability")
}

mirt_open <- function(fit) open_result(check_class(fit, "mirt_fit", "one fit from fitMIRT()"))

mirt_has_traits <- function(fit) !composite_is_placeless(fit$model)

# Returns the fit. `what` is the thing that needs a trait.
mirt_check_has_traits <- function(fit, what) {
  if (!mirt_has_traits(fit)) {
    abort_saltus(c(
      "These classes have their own level on each item and no trait, so there can be no {what}.",
      i = "{.code predict(fit, type = \"prob\")} gives each person's class probabilities.",
      i = "To place the classes on a trait, refit without {.code equal = \"steps\"}."
    ), "unsupported")
  }
  fit
}

mirt_reliability <- function(fit, threads = getOption("saltus.threads", 2)) {
  scores <- mirt_scores(fit, threads = threads)
  shares <- fit$responses$weights / fit$nobs
  variance <- colSums(shares * scores$score^2) - colSums(shares * scores$score)^2
  variance / (variance + colSums(shares * scores$se^2))
}

mirt_omegas <- function(fit) {
  model <- fit$model
  traits <- seq_len(ncol(fit$slopes))
  if (any(model$kinds > 3)) {
    return(matrix(NA_real_, length(traits), 3))
  }
  loadings <- unclass(fit$loadings)
  testlets <- mirt_cells(fit)[[model$reference]]$testlets
  testlets <- testlets * sqrt(rowSums(loadings^2) / pmax(rowSums(fit$slopes^2), 1e-12))
  structure <- loadings %*% mirt_known_cor(fit)
  common <- tcrossprod(structure, loadings) + tcrossprod(testlets)
  general <- match(model$general, colnames(loadings))
  members <- model$pattern
  if (model$exploratory) {
    general <- if (startsWith(fit$rotation, "bifactor")) 1
    main <- max.col(replace(abs(loadings), col(loadings) %in% general, -1), "first")
    members <- col(members) == main | col(members) %in% general
  }
  t(vapply(traits, function(k) {
    signs <- members[, k] * ifelse(structure[, c(general, k)[1]] < 0, -1, 1)
    explained <- sum(signs * common %*% signs)
    total <- explained + sum((1 - diag(common))[members[, k]])
    without_nan(c(
      c(explained, sum(signs * structure[, k])^2) / total,
      sum(loadings[, k] * structure[, k]) / sum(diag(common))
    ))
  }, numeric(3)))
}

#' @export
tidy.mirt_reliability <- function(x, ...) {
  omegas <- attr(x, "omegas")
  data.frame(
    trait = names(x), reliability = as.vector(x), omega = omegas[, 1], omegaH = omegas[, 2],
    ECV = omegas[, 3]
  )
}

#' @export
as.data.frame.mirt_reliability <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  list(...)
  tidy(x)
}

# Arithmetic sees the reliabilities alone.
#' @export
Ops.mirt_reliability <- function(e1, e2) {
  plain <- function(x) if (inherits(x, "mirt_reliability")) c(unclass(x)) else x
  if (missing(e2)) get(.Generic)(plain(e1)) else get(.Generic)(plain(e1), plain(e2)) # nolint
}

#' @export
Math.mirt_reliability <- function(x, ...) get(.Generic)(c(unclass(x)), ...) # nolint

#' @export
print.mirt_reliability <- function(x, ...) {
  print_title("Reliability")
  print_table(Filter(function(column) !all(is.na(column)), tidy(x)), digits = 2)
  print_note(paste(
    "reliability is that of the EAP scores.", if (!all(is.na(attr(x, "omegas")))) {
      "omega and omegaH are those of the sum of the continuous responses behind a trait's items."
    }
  ))
  invisible(x)
}

#' @rdname traitReliability
#' @export
traitInformation <- function(fit, theta = seq(-4, 4, by = 0.1), by = c("test", "item"),
                             items = NULL) {
  fit <- mirt_check_has_traits(mirt_open(fit), "information about one")
  if (!all_between(theta, -50, 50)) abort_argument("theta", "places on the trait", theta)
  check_limit(length(theta), 10000, "places", "theta")
  by_item <- check_choice(by, c("test", "item")) == "item"
  model <- fit$model
  items <- plotted_items(fit, items)
  item <- mirt_row_items(model)
  pairs <- do.call(
    rbind, lapply(split(seq_along(item), item), function(r) cbind(r, rep(r, each = length(r))))
  )
  cells <- mirt_distinct_cells(fit, items)
  mirt_stack(fit, cells, function(cell) {
    do.call(rbind, lapply(seq_along(cell$mean), function(k) {
      curves <- mirt_cell_curves(model, cell, outer(theta, seq_along(cell$mean) == k))
      slopes <- cell$slopes[pairs[, 1], k] * cell$slopes[pairs[, 2], k]
      own <- t(rowsum(t(curves$information) * slopes, item[pairs[, 1]]))
      used <- items[model$pattern[items, k]]
      table <- data.frame(
        trait = colnames(fit$slopes)[k], theta, information = rowSums(own[, used, drop = FALSE])
      )
      if (by_item) {
        table <- table[rep(seq_along(theta), length(used)), ]
        table <- data.frame(item = rep(names(model$types)[used], each = length(theta)), table)
        table$information <- c(own[, used])
      }
      data.frame(table, std.error = 1 / sqrt(table$information), row.names = NULL)
    }))
  })
}

# The cells, named by their labels; or the reference's alone if they share all of the `items`.
mirt_distinct_cells <- function(fit, items) {
  cells <- stats::setNames(mirt_cells(fit), mirt_cell_labels(fit))
  own <- lapply(
    cells, function(cell) mirt_cell_items(cell, fit$model, items)[c("slopes", "intercepts")]
  )
  if (length(unique(own)) == 1) unname(cells[fit$model$reference]) else cells
}

mirt_cell_labels <- function(fit) {
  if (identical(fit$model$by, "class")) {
    class_labels(seq_along(fit$model$labels), fit$classNames)
  } else if (!is.null(fit$model$by)) {
    fit$model$labels
  }
}

# The tables f(x) of the parts `x`, with their names as a first column `group` or `class`.
mirt_stack <- function(fit, x, f) {
  tables <- lapply(unname(x), f)
  table <- do.call(rbind, tables)
  if (is.null(names(x))) {
    return(table)
  }
  label <- factor(rep(names(x), vapply(tables, nrow, 0L)), names(x))
  cbind(stats::setNames(data.frame(label), fit$model$by), table)
}

# The persons of each group, named if there are groups.
mirt_group_persons <- function(fit) {
  group <- mirt_fit_covariates(fit)$group
  persons <- unname(split(seq_along(group), group))
  if (identical(fit$model$by, "group")) stats::setNames(persons, fit$model$labels) else persons
}

#' @rdname traitReliability
#' @export
scoreTable <- function(fit, items = NULL) {
  fit <- mirt_check_has_traits(mirt_open(fit), "scores")
  items <- sort(plotted_items(fit, items))
  model <- mirt_some_items(fit$model, items)
  scores <- lapply(fit$responses$coding[items], `[[`, "scores")
  lowest <- unique(
    unlist(Map(function(own, steps) list(unique(own - steps)), scores, model$steps), FALSE)
  )
  numbered <- all(lengths(lowest) == 1) && any(unlist(lowest) != 0) && all(model$kinds < 4) &&
    all(vapply(fit$responses$coding[items], function(item) is.numeric(item$values), TRUE))
  mirt_stack(fit, mirt_group_persons(fit), function(persons) {
    nodes <- mirt_nodes(fit, persons, items)
    joint <- nodes$weights * call_core(mirt_sum_probabilities_cpp(model, nodes$p))
    share <- colSums(joint)
    score <- crossprod(joint, nodes$theta) / share
    table <- data.frame(
      trait = colnames(fit$slopes)[col(score)], sum = c(row(score)) - 1L,
      raw = c(row(score)) - 1 + sum(unlist(lapply(scores, utils::head, 1))), score = c(score),
      std.error = sqrt(pmax(c(crossprod(joint, nodes$theta^2) / share - score^2), 0)), share
    )
    table <- table[share > 1e-140, c(ncol(score) > 1, TRUE, numbered, TRUE, TRUE, TRUE)]
    structure(table, row.names = .set_row_names(nrow(table)))
  })
}
