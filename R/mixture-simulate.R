mixture_draw <- function(fit, persons) {
  model <- fit$model
  if (is.null(model$coding)) {
    abort_saltus("Transitions between separate fits cannot be simulated.", "unsupported")
  }
  count <- length(persons)
  # Each new person is a member of their own, with every answer seen, so that each has its laws.
  own <- mixture_subset(fit$persons, persons)
  blank <- list(codes = matrix(0, count, ncol(fit$responses$codes)), weights = rep(1, count))
  problem <- mixture_problem(model, blank, own)
  values <- drop(mixture_laws(problem, fit$x))
  laws <- function(number, width) {
    matrix(values[outer(problem$firsts[number + 1], seq_len(width), `+`)], ncol = width)
  }
  unit <- problem$unit[problem$member]
  if (model$tops == 1) unit <- seq_len(count)
  top_laws <- problem$top_laws[problem$unit[problem$member]][match(seq_len(max(unit)), unit)]
  top <- draw_categories(laws(top_laws, problem$tops))[unit] - 1
  codes <- blank$codes
  class <- 1
  for (t in seq_len(model$waves)) {
    level <- if (problem$nodes) 0 else top * if (t == 1) 1 else model$classes
    class <- draw_categories(
      laws(problem$moves[t, problem$member] + level + class - 1, model$classes)
    )
    if (t == 1) first <- class
    case <- problem$seen[, (problem$member - 1) * model$waves + t, drop = FALSE]
    all <- unlist(lapply(problem$blocks, `[[`, "laws"))
    for (b in seq_along(problem$blocks)) {
      block <- problem$blocks[[b]]
      number <- all[case[b, ]] + class - 1 + problem$nodes * top * block$stride
      codes[, (t - 1) * nrow(model$items) + block$items] <- mixture_draw_block(
        block, model, laws, number
      )
    }
  }
  shown <- apply(fit$order$classes[, , 1, drop = FALSE], 2, order)
  list(codes = codes, classes = matrix(shown, model$classes)[cbind(first, own$group)])
}

# laws(number, width) gives the values of the laws with these numbers.
mixture_draw_block <- function(block, model, laws, number) {
  items <- block$items
  width <- block$place$dims[["o"]]
  if (block$type == 0) {
    return(mixture_outcomes(model, items)[draw_categories(laws(number, width)), ] - 1)
  }
  if (block$type == 1) {
    return(stats::rpois(length(number), laws(number, 1)))
  }
  y <- matrix(stats::rnorm(length(number) * length(items)), ncol = length(items))
  values <- laws(number, width)
  alike <- vctrs::vec_group_id(values[, -seq_along(items), drop = FALSE])
  for (rows in split(seq_along(number), alike)) {
    covariance <- replace(
      diag(length(items)), upper.tri(diag(length(items)), TRUE), values[rows[1], -seq_along(items)]
    )
    y[rows, ] <- y[rows, , drop = FALSE] %*% chol(covariance)
  }
  t(t(y + values[, seq_along(items)]) * model$items$scale[items] + model$items$centre[items])
}
