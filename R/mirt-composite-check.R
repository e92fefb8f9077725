# M2 by the general kernel. The margins and their covariance are averages over points that stand for
# the persons of each booklet of each group, and their derivatives are differences.

# As mirt_linearise() gives them.
composite_linearise <- function(fit, booklets, run) {
  pieces <- lapply(booklets, function(booklet) {
    expected <- composite_margins(fit, booklet)
    index <- fit$model$map$index[, if (fit$model$shape$classes > 1) TRUE else booklet$group]
    moving <- setdiff(cbind(index)[fit$model$slots$item %in% c(NA, booklet$items), ], 0)
    derivatives <- mirt_differences(numeric(length(moving)), 1e-7, function(by) {
      by <- replace(numeric(length(fit$model$map$units)), moving, by) * fit$model$map$units
      fit$estimate$values <- composite_move(fit, by)
      composite_margins(fit, booklet)$values
    })
    model <- mirt_some_items(fit$model, booklet$items)
    covariance <- call_core(mirt_node_covariance_cpp(model, expected$p, expected$weights, run))
    white <- mirt_whiten(booklet, covariance, expected$values, derivatives, run)
    all <- matrix(0, nrow(white), length(fit$model$map$units))
    all[, moving] <- white[, -1]
    list(residuals = white[, 1], derivatives = all)
  })
  residuals <- lapply(pieces, `[[`, "residuals")
  if (all(lengths(residuals) > 0)) {
    list(
      residuals = unlist(residuals),
      derivatives = do.call(rbind, lapply(pieces, `[[`, "derivatives"))
    )
  }
}

# A booklet's points, with the margins' `values` and the pairs' `correlations`.
composite_margins <- function(fit, booklet) {
  nodes <- mirt_nodes(fit, booklet$persons, booklet$items, booklet$spacing)
  model <- mirt_some_items(fit$model, booklet$items)
  item <- mirt_category_items(model)
  numbers <- sequence(lengths(model$steps)) - 1
  numbers <- ifelse(mirt_keyed(model)[item], pmin(numbers, 1), numbers)
  shares <- drop(nodes$weights %*% nodes$p)
  means <- drop(rowsum(shares * numbers, item))
  sds <- sqrt(drop(rowsum(shares * numbers^2, item)) - means^2)
  products <- crossprod(
    nodes$p %*% (numbers * outer(item, seq_along(means), `==`)) * sqrt(nodes$weights)
  )
  signs <- ifelse(mirt_keyed(model), -1, 1)
  c(nodes, list(
    values = c(shares[duplicated(item)], products[booklet$layout$pairs]),
    correlations = ((products - tcrossprod(means)) / tcrossprod(signs * sds))[booklet$layout$pairs]
  ))
}

composite_booklets <- function(fit, run) {
  cells <- mirt_cells(fit)
  groups <- unname(mirt_group_persons(fit))
  unlist(recursive = FALSE, Map(function(persons, group) {
    lapply(mirt_margin_booklets(fit, persons, run), function(booklet) {
      spacings <- vapply(cells, function(cell) {
        mirt_spacing(
          mirt_some_items(fit$model, booklet$items), mirt_cell_items(cell, fit$model, booklet$items)
        )
      }, 0)
      c(booklet, list(group = group, spacing = max(min(spacings), if (ncol(fit$slopes) > 1) 0.25)))
    })
  }, groups, seq_along(groups)))
}
