# Tied values of continuous items. A normal class gains without limit by narrowing onto one value,
# so ties can pass for classes.

# How many persons each row counts for. Sampling weights make no ties.
tie_weights <- function(responses) {
  if (is.null(responses$survey)) responses$weights else 1
}

# The distinct `values` of `y`, in order, and the `counts` of the persons who have each.
tied_values <- function(y, weights = 1) {
  seen <- !is.na(y)
  # Means of the same answers can differ in their last bits.
  y <- signif(y[seen], 13)
  sorted <- order(y, method = "radix")
  last <- c(diff(y[sorted]) > 0, TRUE)[seq_along(y)]
  totals <- cumsum(rep_len(weights, length(seen))[seen][sorted])
  list(values = y[sorted][last], counts = diff(c(0, totals[last])))
}

# The usual gap between the commonest values, which hold four fifths of the persons; or 0 if those
# are seldom tied.
rounding_step <- function(ties) {
  ranked <- order(-ties$counts)
  held <- cumsum(ties$counts[ranked])
  common <- max(2, match(TRUE, held >= 0.8 * sum(ties$counts)))
  if (length(ranked) < 2 || ties$counts[ranked[ceiling(common / 2)]] < 3) {
    return(0)
  }
  stats::median(diff(ties$values[sort(ranked[seq_len(common)])]))
}

# By value: its share of the persons if it is a heap, or else 0. A heap has five or more persons,
# and is thrice as common as the values next to it.
heap_shares <- function(ties) {
  beside <- pmax(c(0, utils::head(ties$counts, -1)), c(ties$counts[-1], 0))
  proportions(ties$counts) * (ties$counts >= pmax(5, 3 * beside))
}

# Whether heaps are large enough to draw classes of their own even with equal variances. A floor or
# a ceiling needs fewer persons for that. Ratings among which some were imputed are nearly all
# heaps.
has_large_heap <- function(ties) {
  shares <- heap_shares(ties) * (ties$counts >= 10)
  top <- which.max(ties$counts)
  any(shares[top] >= ifelse(top %in% c(1, length(shares)), 0.1, 0.35), sum(shares) >= 0.75)
}

# Whether there are from two to `most` different values, and twice as many persons.
has_few_values <- function(ties, most) {
  length(ties$values) %in% 2:most && sum(ties$counts) >= 2 * length(ties$values)
}

# For fitLPA(), which takes as ordinal the items that are far from continuous. It gives the `type`
# of each of the `items`, the `table` with the ordinal ones as categories, and the `cuts` of those
# whose values were grouped. None is cut unless `cut`.
order_tied_items <- function(table, items, sample, cut) {
  columns <- read_columns(table, items, "item")
  weights <- read_weights(table, sample$weights, blank_rows(columns))
  numbers <- lapply(columns, function(x) numbers_of(x) %||% if (is.ordered(x)) as.integer(x))
  numbers <- Filter(function(x) length(x) > 0 && !any(is.infinite(x)), numbers)
  ties <- lapply(numbers, function(x) tied_values(replace(x, weights == 0, NA), weights))
  few <- names(Filter(function(own) has_few_values(own, 7), ties))
  heaped <- if (cut) setdiff(names(Filter(has_large_heap, ties)), few)
  heaped <- Filter(function(name) is.numeric(columns[[name]]), heaped)
  # The reader of categories takes only whole numbers that lie close together.
  odd <- Filter(function(name) {
    values <- ties[[name]]$values
    !is.factor(columns[[name]]) && any(values != round(values), diff(values) > 3)
  }, few)
  screen_columns(read_columns(table, c(odd, heaped), "indicator"), "indicator", weights > 0)
  for (name in odd) table[[name]] <- ordered(numbers[[name]])
  cuts <- lapply(rlang::set_names(as.character(heaped)), function(name) {
    structure(quantile_cuts(ties[[name]]), known = known_values(numbers[[name]]))
  })
  for (name in heaped) table[[name]] <- cut_at(numbers[[name]], cuts[[name]])
  if (length(c(few, heaped)) > 0) {
    warn_saltus(c(
      "Some items are taken as ordinal, since a normal model would turn their values into classes.",
      `*` = if (length(few) > 0) "{.val {few}} {?has/have} at most seven different values.",
      `*` = if (length(heaped) > 0) {
        "{.val {heaped}} {?has/have} many persons on one value, and {?is/are} cut at quantiles."
      },
      i = "In {.fn fitLCA}, {.arg type} sets the type of each item."
    ), "ordinal")
  }
  list(
    table = table, type = ifelse(items %in% c(few, heaped), "ordinal", "continuous"), cuts = cuts
  )
}

# The lower limits of up to seven groups of values, named by the values that each holds.
quantile_cuts <- function(ties) {
  groups <- quantile_groups(ties$values, ties$counts, 7)
  # A heap that holds nearly all persons would take the others into its group.
  heap <- seq_along(groups) == which.max(ties$counts)
  first <- c(TRUE, diff(groups) > 0 | diff(heap) != 0)
  low <- ties$values[first]
  high <- ties$values[c(first[-1], TRUE)]
  text <- function(x) as.character(signif(x, 4))
  labels <- make.unique(ifelse(low == high, text(low), paste(text(low), "to", text(high))))
  stats::setNames(c(-Inf, (low[-1] + high[-length(high)]) / 2), labels)
}

cut_at <- function(x, cuts) ordered(findInterval(x, cuts), seq_along(cuts), names(cuts))

# The `responses` with the `cuts` by which new data are to be read.
with_cuts <- function(responses, cuts) {
  for (name in intersect(names(cuts), names(responses$coding))) {
    responses$coding[[name]]$cuts <- cuts[[name]]
  }
  responses
}

# What a model keeps of a continuous item's ties: the rounding `step`, the share of the largest
# `heap`, the persons on the `commonest` value, and whether the `ties` are "few" values, a large
# "heap" or neither.
tie_fields <- function(y, weights) {
  ties <- tied_values(y, weights)
  list(
    step = rounding_step(ties), heap = max(heap_shares(ties)), commonest = max(ties$counts),
    ties = if (has_few_values(ties, 4)) "few" else if (has_large_heap(ties)) "heap" else ""
  )
}

# Refuses continuous items whose values are too few for any limit on the variances to help.
mixture_check_values <- function(model) {
  few <- model$items$ties == "few"
  if (any(few) && model$bayes > 0) {
    abort_saltus(c(
      "{.val {model$items$name[few]}} cannot be continuous: with at most four different values, the
       values would become the classes.",
      i = "Give the {.arg type} {.val ordinal}. To repeat a program that fits a normal model all the
           same, give {.code bayesConstant = 0}."
    ))
  }
}

# The limits under which a start has collapsed, for standardised `items`. With an SD of half the
# step between rounded values, a normal density overstates their probabilities by under 2%.
mixture_variance_limits <- function(model, items) {
  own <- model$items[items, ]
  guarded <- model$bayes > 0 && model$classes > 1
  list(
    least_variance = pmax(guarded * pmin((own[["step"]] %||% 0) / own$scale, 1)^2 / 4, 1e-8),
    heap = rep_len(guarded * (own[["heap"]] %||% 0), length(items))
  )
}

# The items by which starts failed. `collapses` counts those starts by the core's numbers.
mixture_collapsed_items <- function(problem, collapses) {
  items <- unlist(lapply(problem$blocks, function(block) block$items[seq_len(block$numbers)]))
  items[collapses[seq_along(items)] > 0]
}

# mixture_search(). If nine starts in ten collapse, the prior on the variances of those items is
# raised, and the search repeated. It gets as many persons as share the item's commonest value. They
# gain d / 2 each when a log variance falls by d, and the prior then takes about d^2 / 4 each.
mixture_search_holding <- function(model, ...) {
  found <- tryCatch(lca_search(model, ...), saltus_error_collapse = identity)
  failed <- inherits(found, "error")
  held <- model$items[["held"]] %||% numeric(nrow(model$items))
  items <- intersect(found$collapsed, which(held == 0 & model$items[["commonest"]] > 1))
  varying <- "varying" %in% model[c("variances", "covariances")]
  if (!varying || model$bayes == 0 || length(items) == 0 ||
        !(failed || found$starts$failed > 0.9 * found$starts$tried)) {
    return(if (failed) stop(found) else found)
  }
  model$items$held <- replace(held, items, model$items$commonest[items])
  tryCatch(
    mixture_search_holding(model, ...),
    saltus_error_collapse = function(error) if (failed) stop(error) else found
  )
}

mixture_abort_collapse <- function(model, items) {
  names <- model$items$name[items]
  if (length(names) == 0) {
    abort_saltus(c(
      "With {model$classes} class{?es}, every start failed.",
      i = if (!is.null(model$constraints)) "Check that the fixed SDs and covariances are possible."
    ), "numerical")
  }
  abort_saltus(c(
    "With {model$classes} class{?es}, every start failed: a class narrowed onto a few values of
     {.or {.val {names}}}.",
    i = paste0(
      "Use fewer classes", if (model$variances == "varying") " or {.code variances = \"equal\"}",
      ", or cut such items into ordered categories."
    )
  ), c("collapse", "numerical"), collapsed = items)
}
