# From coordinates to terms. Everything here takes several sets of coordinates at once, as the
# columns of `x` and of their laws' `values`, so that one call also gives the terms' derivatives.

# The model's shares of persons, in the core's classes:
#   sizes   classes x groups x waves x columns
#   moves   to x from x groups x steps x columns: the probability of each move
#   tops    classes of clusters x columns, as shares of the persons; `within` has their sizes
mixture_flows <- function(problem, model, values) {
  laws <- problem$membership
  classes <- seq_len(model$classes)
  cells <- lapply(laws$cells, rep, model$tops)
  m <- rep(seq_len(model$tops), each = length(laws$cells$row))
  weights <- cells$weight * if (model$tops > 1) {
    values[laws$top$place$entry + (cells$top - 1) * model$tops + m, , drop = FALSE]
  } else {
    matrix(1, length(m), ncol(values))
  }
  set <- (cells$row - 1) * model$tops + m - 1
  state <- lapply(
    classes, function(k) weights * values[laws$first$place$entry + set * model$classes + k, ]
  )
  total <- function(x, by = cells$group) rowsum(x, by)
  groups <- max(cells$group)
  flows <- list(
    sizes = array(0, c(model$classes, groups, model$waves, ncol(values))),
    moves = array(0, c(model$classes, model$classes, groups, model$waves - 1, ncol(values))),
    tops = total(weights, m) / sum(laws$cells$weight),
    within = aperm(
      vapply(
        state, function(x) total(x, m) / total(weights, m), total(weights, m)
      ) |> array(c(model$tops, ncol(values), model$classes)),
      c(3, 1, 2)
    )
  )
  for (t in seq_len(model$waves)) {
    for (k in classes) flows$sizes[k, , t, ] <- total(state[[k]]) / total(weights)
    if (t == model$waves) break
    place <- laws$steps$place
    first <- place$entry + (set + prod(place$dims[3:4]) * (min(t, place$dims[["s"]]) - 1)) *
      model$classes^2
    after <- lapply(state, `*`, 0)
    for (from in classes) {
      held <- state[[from]] + 1e-200 * weights
      for (to in classes) {
        moved <- held * values[first + (from - 1) * model$classes + to, ]
        flows$moves[to, from, , t, ] <- total(moved) / total(held)
        after[[to]] <- after[[to]] + moved
      }
    }
    state <- after
  }
  flows
}

# A block's laws, averaged over covariates and nodes: entries x classes x groups x waves x columns.
mixture_block_means <- function(block, model, values) {
  dims <- block$place$dims
  contexts <- block$contexts
  sets <- c(max(contexts$group), max(contexts$wave))
  set <- rep(contexts$group + sets[1] * (contexts$wave - 1), dims[["r"]])
  weights <- c(outer(contexts$weight, stats::dnorm(model$nodes %||% 0)))
  weights <- weights / stats::ave(weights, set, FUN = sum)
  size <- dims[["o"]] * dims[["k"]]
  sums <- rowsum(
    values[block$place$entry + seq_len(prod(dims)), , drop = FALSE] * rep(weights, each = size),
    rep(size * (set - 1), each = size) + seq_len(size)
  )
  array(sums, c(dims[c("o", "k")], sets, ncol(values)))
}

# Standardised features x the core's classes x groups x waves, by which classes are matched.
mixture_profiles <- function(problem, x) {
  model <- problem$model
  values <- mixture_laws(problem, x)
  parts <- lapply(problem$blocks, function(block) {
    means <- mixture_block_means(block, model, values)
    if (block$type == 1) means <- sqrt(means)
    kept <- seq_len(if (block$type == 2) block$numbers else nrow(means))
    groups <- pmin(seq_len(model$groups), dim(means)[3])
    means <- means[kept, , groups, pmin(seq_len(model$waves), dim(means)[4]), 1]
    matrix(means, length(kept)) * if (block$type == 0) 2 else 1
  })
  profiles <- do.call(rbind, parts)
  array(profiles, c(nrow(profiles), model$classes, model$groups, model$waves))
}

# A part of the table of terms: a `table` of the `term`, its `kind`, and its indices; and `values`.
# `...` are the indices that the term shows, in order.
mixture_rows <- function(kind, values, ..., hidden = list()) {
  indices <- Filter(Negate(is.null), list(...))
  table <- c(
    list(term = do.call(term_names, c(kind, unname(indices))), kind = kind), indices, hidden
  )
  table <- new_table(lapply(table, rep_len, length(table$term)))
  list(table = table, values = matrix(values, nrow(table)))
}

# The indices of each entry of an array whose dimensions are these lists of labels.
index_grid <- function(...) expand.grid(..., stringsAsFactors = FALSE, KEEP.OUT.ATTRS = FALSE)

join_term_rows <- function(parts) {
  parts <- unname(Filter(length, parts))
  list(
    table = vctrs::list_unchop(lapply(parts, `[[`, "table")),
    values = do.call(rbind, lapply(parts, `[[`, "values"))
  )
}

mixture_terms <- function(problem, solution, x) {
  model <- solution$model
  values <- mixture_laws(problem, x)
  x <- rbind(0, x)
  blocks <- Filter(function(block) block$type < 3, problem$blocks)
  parts <- c(
    mixture_size_rows(mixture_flows(problem, model, values), model, solution$order),
    unlist(lapply(blocks, mixture_item_rows, model, solution$order, values), recursive = FALSE),
    unlist(lapply(blocks, mixture_direct_rows, model, solution$order, x), recursive = FALSE),
    mixture_slope_rows(problem$membership, model, solution$order, x)
  )
  found <- join_term_rows(parts)
  if (is.null(model$counts)) {
    return(found)
  }
  table <- found$table
  wave <- pmax(table$wave, table$step + 1, 1, na.rm = TRUE)
  real <- table$class <= model$counts[wave] & !(table$from > model$counts[table$step]) %in% TRUE
  list(table = vctrs::vec_slice(table, real), values = found$values[real, , drop = FALSE])
}

mixture_size_rows <- function(flows, model, order) {
  classes <- seq_len(model$classes)
  groups <- seq_len(dim(flows$sizes)[2])
  label <- function(group) if (length(groups) > 1) model$labels[group]
  sizes <- mixture_shown(array(flows$sizes, c(1, dim(flows$sizes))), order$classes)
  at <- index_grid(class = classes, group = groups)
  later <- index_grid(class = classes, group = groups, wave = seq_len(model$waves)[-1])
  move <- index_grid(
    class = classes, from = classes, group = groups, step = seq_len(model$waves - 1)
  )
  within <- index_grid(class = classes, top = seq_len(model$tops))
  for (step in seq_len(model$waves - 1)) {
    for (g in groups) {
      flows$moves[, , g, step, ] <-
        flows$moves[order$classes[, g, step + 1], order$classes[, g, step], g, step, ]
    }
  }
  c(
    list(mixture_rows("pi", sizes[, , , 1, ], class = at$class, group = label(at$group))),
    if (model$waves > 1) {
      list(
        mixture_rows(
          "size", sizes[, , , -1, ], wave = later$wave, class = later$class,
          group = label(later$group)
        ),
        mixture_rows(
          "trans", flows$moves, step = move$step, from = move$from, class = move$class,
          group = label(move$group)
        )
      )
    },
    if (model$tops > 1) {
      list(
        mixture_rows("piCluster", flows$tops[order$tops, ], clusterClass = seq_len(model$tops)),
        mixture_rows(
          "piWithin", flows$within[order$classes[, 1, 1], order$tops, ], class = within$class,
          clusterClass = within$top
        )
      )
    }
  )
}

mixture_item_rows <- function(block, model, order, values) {
  means <- mixture_shown(mixture_block_means(block, model, values), order$classes)
  dims <- dim(means)
  means <- matrix(means, dims[1])
  rows <- function(kind, values, item, second = NULL, category = NULL) {
    at <- index_grid(
      own = seq_len(max(length(category), 1)), class = seq_len(dims[2]), group = seq_len(dims[3]),
      wave = seq_len(dims[4])
    )
    mixture_rows(kind, values,
      item = model$items$name[item], second = if (!is.null(second)) model$items$name[second],
      category = category[at$own],
      class = at$class, wave = if (dims[4] > 1) at$wave,
      group = if (dims[3] > 1) model$labels[at$group]
    )
  }
  items <- block$items
  if (block$type == 0) {
    outcomes <- mixture_outcomes(model, items)
    return(lapply(seq_along(items), function(i) {
      rows("p", rowsum(means, outcomes[, i]), items[i], category = model$coding[[items[i]]]$labels)
    }))
  }
  if (block$type == 1) {
    return(list(rows("rate", means, items)))
  }
  scale <- model$items$scale
  cells <- which(upper.tri(diag(length(items)), TRUE), arr.ind = TRUE)
  c(
    Map(
      function(j, i) rows("mean", model$items$centre[j] + scale[j] * means[i, ], j), items,
      seq_along(items)
    ),
    lapply(order(cells[, 1] != cells[, 2]), function(cell) {
      pair <- items[cells[cell, ]]
      covariance <- prod(scale[pair]) * means[length(items) + cell, ]
      if (pair[1] == pair[2]) {
        rows("sd", sqrt(covariance), pair[1])
      } else if (mixture_covariance_rule(model, pair) != "zero") {
        rows("cov", covariance, pair[1], pair[2])
      }
    })
  )
}

# `x` has a first row of zeros, for the coordinates that are held.
mixture_direct_rows <- function(block, model, order, x) {
  names <- model$items$name
  categories <- function(j, count) if (count > 1) model$coding[[j]]$labels[-1] else NA
  shown <- function(labels) if (!anyNA(labels)) labels
  shifts <- lapply(block$shifts, function(shift) {
    j <- shift$item
    values <- x[shift$index + 1, , drop = FALSE] * if (block$type == 2) model$items$scale[j] else 1
    category <- shown(categories(j, nrow(values)))
    if (is.null(shift$column)) {
      return(mixture_rows("loading", values, item = names[j], category = category))
    }
    own <- model$scales$v
    mixture_rows(
      "direct", values / own$scale[shift$column], item = names[j],
      second = names(own$scale)[shift$column], category = category
    )
  })
  c(shifts, lapply(block$links, function(link) {
    dims <- dim(link$index)
    at <- index_grid(
      a = categories(link$pair[1], dims[1]), b = categories(link$pair[2], dims[2]),
      class = seq_len(dims[3])
    )
    index <- link$index[, , if (dims[3] > 1) order$classes[, 1, 1] else 1, , ]
    mixture_rows("direct", x[index + 1, ],
      item = names[link$pair[1]], second = names[link$pair[2]], category = shown(at$a),
      secondCategory = shown(at$b),
      class = if (dims[3] > 1) at$class
    )
  }))
}

# The log-odds of the classes in `order` against the one at `reference`, for a unit of each
# covariate. `index` is classes x covariates, and says which row of `x` after the first has each
# coordinate. The result has their `values`, and `at`: the class and the term of each.
slope_contrasts <- function(x, index, order, scales, intercepts = NULL, reference = 1) {
  others <- seq_along(order)[-reference]
  against <- function(index) {
    index <- matrix(index, length(order))[order, , drop = FALSE] + 1
    x[index[others, ], , drop = FALSE] -
      x[rep(index[reference, ], each = length(others)), , drop = FALSE]
  }
  map <- scales$basis / scales$scale
  if (!is.null(intercepts)) map <- rbind(c(1, -scales$centre %*% map), cbind(0, map))
  values <- kronecker(map, diag(length(others))) %*% against(c(intercepts, index))
  at <- index_grid(
    class = others, term = c(if (!is.null(intercepts)) "(Intercept)", names(scales$scale))
  )
  list(values = values[order(at$class), , drop = FALSE], at = at[order(at$class), ])
}

# Intercepts are given where there is only one for each class.
mixture_slope_rows <- function(laws, model, order, x) {
  contrasts <- function(...) slope_contrasts(x, ...)
  scales <- model$scales
  parts <- list()
  if (length(scales$u$scale) > 0) {
    own <- contrasts(laws$top$slopes[, -1, , ], order$tops, scales$u, laws$top$slopes[, 1, , ])
    parts$top <- mixture_rows(
      "gammaCluster", own$values, clusterClass = own$at$class, covariate = own$at$term
    )
  }
  if (length(scales$w$scale) == 0 || model$classes == 1) {
    return(parts)
  }
  single <- model$intercept && length(laws$first$intercepts) == model$classes
  own <- contrasts(
    laws$first$slopes, order$classes[, 1, 1], scales$w, if (single) laws$first$intercepts,
    model$reference
  )
  parts$first <- mixture_rows("gamma", own$values, class = own$at$class, covariate = own$at$term)
  slopes <- laws$steps$slopes
  moves <- index_grid(from = seq_len(NCOL(slopes)), step = seq_len(max(dim(slopes)[5], 0)))
  c(parts, Map(function(from, step) {
    origin <- if (model$interaction) order$classes[from, 1, step] else 1
    own <- contrasts(slopes[, origin, , , step], order$classes[, 1, step + 1], scales$w)
    open <- !model$interaction | !model$forbidden[own$at$class, from, step]
    if (any(open)) {
      rows <- mixture_rows(
        "gammaMove", own$values[open, ], step = step, from = if (model$interaction) from,
        class = own$at$class[open], covariate = own$at$term[open]
      )
      # Bare numbers would read as the two classes of a move.
      rows$table$term <- term_names(
        "gammaMove", paste0("step", step), if (model$interaction) paste0("from", from),
        paste0("to", rows$table$class), rows$table$covariate
      )
      rows
    }
  }, moves$from, moves$step))
}

# Terms x coordinates, a few columns at a time where the laws are many.
mixture_jacobian <- function(problem, solution, x) {
  size <- problem$size
  runs <- split(seq_len(size), (seq_len(size) - 1) %/% max(1, 4e6 %/% length(problem$offset)))
  do.call(cbind, lapply(unname(runs), function(run) {
    values <- mixture_terms(problem, solution, x + 1e-7 * cbind(0, diag(size)[, run]))$values
    (values[, -1, drop = FALSE] - values[, 1]) / 1e-7
  }))
}
