# From a model and its persons to the `problem` that src/mixture/model.h describes. A model has
#   classes, waves, groups   counts, and the groups' `labels`
#   items                    a row for each: its `name`, `type`, `centre` and `scale`, and whether
#                            it differs `by_group` and `by_wave`
#   coding, shares           by item: its categories, and how often each is given
#   pairs, effects           direct effects: two items' numbers; or an item's and a column of `v`
#   by_class                 whether those of two items differ between classes
#   variances, covariances   of continuous items
#   sizes_by_group, stationary, interaction, forbidden (to x from x step), bayes
#   counts                   each wave's number of classes, where the items are "given" densities
#   tops                     the number of classes of clusters
#   intercept, reference     whether the class logits have one, and the class that they are against
#   nodes                    those of a random intercept, or NULL
# Its persons have `group` and `cluster` numbers, and the standardised covariates `w` of their
# classes, `u` of their cluster's class, and `v` of direct effects.

# Collects coordinates, laws and the entries of X.
mixture_builder <- function() {
  own <- list2env(list(size = 0L, law = 0L, eta = 0L, laws = list(), entries = list(), x = list()))
  # An array of new coordinates, with 0 where it is not `free`. Its last two dimensions are those of
  # groups and waves, and coordinates that differ only in those share their `key`.
  own$take <- function(name, dims, free = TRUE, start = 0, spread = 1, person = NA, column = NA) {
    free <- array(free, dims)
    index <- array(own$size + cumsum(free), dims) * free
    keys <- paste(name, seq_len(prod(utils::head(dims, -2))))
    fields <- list(key = keys, start = start, spread = spread, person = person, column = column)
    own$x[[length(own$x) + 1]] <- lapply(fields, function(x) rep_len(x, length(free))[free])
    own$size <- own$size + sum(free)
    index
  }
  # Laws with the `width` of the first of `dims`. It gives their first `law` and entry, from 0, and
  # each entry's indices.
  own$add <- function(type, size, dims, offset = 0, prior = 0) {
    count <- prod(dims[-1])
    total <- prod(dims)
    own$laws[[length(own$laws) + 1]] <- list(
      types = rep(type, count), sizes = rep(size, count), offset = rep_len(offset, total),
      firsts = own$eta + dims[[1]] * (seq_len(count) - 1L), prior = rep_len(prior, total)
    )
    before <- cumprod(c(1, dims))[seq_along(dims)]
    at <- Map(function(size, each) rep_len(rep(seq_len(size), each = each), total), dims, before)
    place <- list(law = own$law, entry = own$eta, dims = dims)
    own$law <- own$law + count
    own$eta <- own$eta + total
    list(place = place, at = at)
  }
  own$put <- function(laws, coordinates, slopes = 1) {
    used <- which(coordinates > 0 & slopes != 0)
    own$entries[[length(own$entries) + 1]] <- list(
      laws$place$entry + used, coordinates[used], rep_len(slopes, length(coordinates))[used]
    )
  }
  own
}

# The entries of an array at these indices. A dimension of length 1 is shared by all.
pick <- function(array, ...) {
  indices <- list(...)
  strides <- cumprod(c(1, dim(array)))
  at <- 1 + 0 * indices[[1]]
  for (d in which(dim(array) > 1)) at <- at + strides[d] * (indices[[d]] - 1)
  c(array)[at]
}

# Numbers the distinct rows of a matrix: each row's `id`, and the `first` row of each.
distinct_rows <- function(x) {
  id <- if (ncol(x) == 0) rep(1L, nrow(x)) else lca_row_ids(x)
  list(id = id, first = which(!duplicated(id)))
}

# Persons who are alike are merged, and all are sorted, so that their order cannot matter.
mixture_members <- function(model, responses, persons) {
  keys <- c(
    list(persons$cluster, persons$group),
    lapply(seq_len(ncol(responses$codes)), function(j) responses$codes[, j]),
    unlist(lapply(unname(persons[c("w", "u", "v")]), asplit, 2), recursive = FALSE)
  )
  keys <- lapply(Filter(length, keys), c)
  sorted <- do.call(order, keys)
  sorted <- sorted[responses$weights[sorted] > 0]
  id <- seq_along(sorted)
  if (!any(model$items$type %in% c("continuous", "given"))) {
    id <- as.vector(
      vctrs::vec_group_id(
        vctrs::new_data_frame(lapply(rlang::set_names(keys, seq_along(keys)), `[`, sorted))
      )
    )
  }
  first <- sorted[!duplicated(id)]
  weights <- responses$weights[sorted]
  c(mixture_subset(persons, first), list(
    first = first, of_person = replace(rep(NA_integer_, length(responses$weights)), sorted, id),
    weights = if (length(first) < length(id)) as.vector(rowsum(weights, id)) else weights
  ))
}

mixture_subset <- function(persons, rows) {
  lapply(persons, function(x) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows])
}

mixture_problem <- function(model, responses, persons) {
  members <- mixture_members(model, responses, persons)
  count <- length(members$first)
  builder <- mixture_builder()
  membership <- mixture_membership(builder, model, members)
  blocks <- lapply(mixture_blocks(model), function(items) {
    columns <- outer(nrow(model$items) * (seq_len(model$waves) - 1), items, `+`)
    y <- responses$codes[members$first, c(columns), drop = FALSE]
    y <- matrix(
      if (model$waves > 1) aperm(array(y, c(count, dim(columns))), c(2, 1, 3)) else y,
      ncol = length(items)
    )
    mixture_block(builder, model, items, y, members)
  })
  before <- cumsum(c(0L, vapply(blocks, function(block) length(block$laws), 0L)))
  seen <- do.call(
    rbind,
    Map(function(block, add) block$seen + add * (block$seen > 0), blocks, before[seq_along(blocks)])
  )
  numbers <- do.call(rbind, lapply(blocks, `[[`, "y"))
  unit <- if (model$tops > 1) match(members$cluster, unique(members$cluster)) else seq_len(count)
  c(mixture_finish(builder), list(
    classes = model$classes, waves = model$waves, tops = max(model$tops, length(model$nodes)),
    nodes = !is.null(model$nodes),
    blocks = lapply(blocks, function(block) block[!names(block) %in% c("y", "seen")]),
    numbers = numbers %||% numeric(), seen = seen, moves = membership$moves,
    copies = if (model$tops > 1) members$weights else rep(1, count),
    unit_starts = c(which(!duplicated(unit)) - 1L, count),
    top_laws = membership$top_laws[!duplicated(unit)],
    weights = if (model$tops > 1) rep(1, max(unit)) else members$weights,
    membership = membership[!names(membership) %in% c("moves", "top_laws")],
    member = members$of_person, unit = unit, group = members$group
  ))
}

mixture_finish <- function(builder) {
  join <- function(parts) do.call(Map, c(c, parts))
  entries <- if (length(builder$entries) > 0) join(builder$entries) else list(0L, 0L, 0)
  sorted <- order(entries[[1]], method = "radix")
  c(join(builder$laws), list(
    size = builder$size, starts = c(0L, cumsum(tabulate(entries[[1]], builder$eta))),
    columns = entries[[2]][sorted] - 1L, slopes = entries[[3]][sorted], x = join(builder$x)
  ))
}

# The laws of the classes of clusters, of the first wave, and of the moves. Each has a copy for each
# distinct row of its covariates. `cells` has the persons' weight in each combination of those.
mixture_membership <- function(builder, model, members) {
  classes <- model$classes
  groups <- size_groups(model)
  bayes <- max(model$bayes, 1e-6)
  top <- mixture_top_laws(builder, model, members$u, bayes)
  rows <- distinct_rows(cbind(if (groups > 1) members$group, members$w))
  w <- members$w[rows$first, , drop = FALSE]
  group <- members$group[rows$first]
  dims <- c(k = classes, m = model$tops, c = nrow(w))
  open <- seq_len(classes) <= (model$counts[1] %||% classes)
  first <- builder$add(0L, classes, dims, ifelse(open, 0, -1e3), open * bayes / prod(dims))
  at <- first$at
  later <- seq_len(classes) > 1 & open
  intercepts <- builder$take(
    "pi", c(classes, model$tops, groups, 1), later & model$intercept,
    spread = 0.3 + (model$tops > 1)
  )
  builder$put(first, pick(intercepts, at$k, at$m, group[at$c], 1))
  slopes <- builder$take("gamma", c(classes, ncol(w), 1, 1), later, spread = 0)
  for (p in seq_len(ncol(w))) builder$put(first, pick(slopes, at$k, p, 1, 1), w[at$c, p])
  moves <- rbind(first$place$law + (rows$id - 1L) * model$tops)
  steps <- if (model$waves > 1) mixture_move_laws(builder, model, w, group, groups, bayes)
  for (step in seq_len(model$waves - 1)) {
    set <- rows$id - 1L + nrow(w) * (min(step, steps$place$dims[["s"]]) - 1L)
    moves <- rbind(moves, steps$place$law + set * model$tops * classes)
  }
  storage.mode(moves) <- "integer"
  cells <- distinct_rows(cbind(rows$id, top$id))
  list(
    moves = moves, top_laws = as.integer(top$place$law + top$id - 1), top = top[names(top) != "id"],
    first = list(place = first$place, intercepts = intercepts, slopes = slopes), steps = steps,
    cells = list(
      row = rows$id[cells$first], top = top$id[cells$first],
      group = pmin(members$group[cells$first], groups),
      weight = as.vector(rowsum(members$weights, cells$id))
    )
  )
}

mixture_top_laws <- function(builder, model, u, bayes) {
  rows <- distinct_rows(u)
  if (!is.null(model$nodes)) {
    laws <- builder$add(
      0L, length(model$nodes), c(m = length(model$nodes), c = 1), -model$nodes^2 / 2
    )
    return(list(place = laws$place, id = rows$id))
  }
  dims <- c(m = model$tops, c = length(rows$first))
  laws <- builder$add(0L, model$tops, dims, prior = bayes / prod(dims))
  x <- cbind(1, u[rows$first, , drop = FALSE])
  slopes <- builder$take("top", c(model$tops, ncol(x), 1, 1), seq_len(model$tops) > 1, spread = 0)
  for (p in seq_len(ncol(x))) builder$put(laws, pick(slopes, laws$at$m, p, 1, 1), x[laws$at$c, p])
  list(place = laws$place, id = rows$id, slopes = slopes)
}

# The first move that is allowed from a class is its reference. Climbs start by favouring no move.
mixture_move_laws <- function(builder, model, w, group, groups, bayes) {
  classes <- model$classes
  steps <- if (model$stationary) 1 else model$waves - 1
  allowed <- !model$forbidden[, , seq_len(steps), drop = FALSE]
  counted <- array(apply(allowed, 2:3, cumsum), dim(allowed))
  spread <- function(x, middle) aperm(array(x, c(classes, classes, steps, middle)), c(1, 2, 4, 3))
  dims <- c(k = classes, from = classes, m = model$tops, c = nrow(w), s = steps)
  open <- c(spread(allowed, model$tops * nrow(w)))
  laws <- builder$add(0L, classes, dims, ifelse(open, 0, -1e3), open * bayes / prod(dims[-5]))
  at <- laws$at
  free <- allowed & counted > 1
  stay <- array(diag(classes), dim(allowed))
  stay <- stay - rep(colSums(stay * (allowed & counted == 1)), each = classes)
  intercepts <- builder$take("move", c(classes, classes, model$tops, groups, steps),
    spread(free, model$tops * groups), 1.5 * spread(stay, model$tops * groups), 0.3
  )
  builder$put(laws, pick(intercepts, at$k, at$from, at$m, group[at$c], at$s))
  reached <- matrix(apply(free, c(1, 3), any), classes)
  origins <- if (model$interaction) classes else 1
  slopes <- builder$take("moveSlope", c(classes, origins, ncol(w), 1, steps),
    if (model$interaction) {
      spread(free, ncol(w))
    } else {
      reached[, rep(seq_len(steps), each = ncol(w))]
    },
    spread = 0
  )
  for (p in seq_len(ncol(w))) builder$put(laws, pick(slopes, at$k, at$from, p, 1, at$s), w[at$c, p])
  list(place = laws$place, slopes = slopes)
}
