# The laws of the indicators. Items that depend on one another within a class form a block.

# The core's number for the law of each type of item.
mixture_law_types <- c(nominal = 0L, ordinal = 0L, count = 1L, continuous = 2L, given = 3L)

# A list of the items of each block.
mixture_blocks <- function(model) {
  block <- seq_len(nrow(model$items))
  joined <- model$items$type == "given" |
    (model$items$type == "continuous" & model$covariances != "zero")
  block[joined] <- which(joined)[1]
  for (pair in model$pairs) block[block %in% block[pair]] <- min(block[pair])
  unname(split(seq_along(block), block))
}

# `y` has a row for each wave of each member. A context is a distinct combination of all on which
# the block's laws depend, and a case one of a context and a kind of answer.
mixture_block <- function(builder, model, items, y, members) {
  type <- mixture_law_types[[model$items$type[items[1]]]]
  if (type == mixture_law_types[["given"]]) {
    # The core reads whole packs of classes.
    y <- cbind(replace(y, is.na(y), 0), matrix(0, nrow(y), -ncol(y) %% 4))
    return(list(
      type = type, numbers = ncol(y), laws = integer(), kinds = integer(), parts = list(),
      stride = 0L, y = t(y), seen = integer(nrow(y))
    ))
  }
  by_row <- function(x) rep(x, each = model$waves)
  own <- function(by, index) if (any(model$items[[by]][items])) index
  used <- unlist(lapply(model$effects, function(effect) if (effect[1] %in% items) effect[2]))
  keys <- cbind(
    matrix(0, nrow(y), 0), own("by_group", by_row(members$group)),
    own("by_wave", seq_len(model$waves)),
    members$v[by_row(seq_along(members$group)), used, drop = FALSE]
  )
  rows <- distinct_rows(keys)
  member <- (rows$first - 1) %/% model$waves + 1
  contexts <- list(
    group = own("by_group", members$group[member]) %||% rep(1L, length(member)),
    wave = own("by_wave", (rows$first - 1) %% model$waves + 1) %||% rep(1L, length(member)),
    v = members$v[member, , drop = FALSE],
    weight = if (length(member) == 1) 1 else as.vector(rowsum(by_row(members$weights), rows$id))
  )
  laws <- list(mixture_table_laws, mixture_count_laws, mixture_normal_laws)[[type + 1]](
    builder, model, items, contexts
  )
  cases <- mixture_cases(model, items, y, rows$id)
  if (type == 2) y <- (t(y) - model$items$centre[items]) / model$items$scale[items]
  c(laws, cases[c("kinds", "parts", "seen")], list(
    type = type, numbers = if (type > 0) length(items) else 0L, items = items,
    contexts = contexts[names(contexts) != "v"], stride = model$classes * length(member),
    laws = laws$place$law + model$classes * (cases$context - 1L),
    y = if (type > 0) matrix(replace(y, is.na(y), 0) + 0, length(items))
  ))
}

mixture_cases <- function(model, items, y, context) {
  categorical <- model$items$type[items[1]] %in% c("nominal", "ordinal")
  kinds <- distinct_rows(if (categorical) y else is.na(y[, colSums(is.na(y)) > 0, drop = FALSE]))
  outcomes <- if (categorical) t(mixture_outcomes(model, items))
  parts <- lapply(kinds$first, function(row) {
    if (categorical) {
      which(colSums(outcomes != y[row, ] + 1, TRUE) == 0) - 1L
    } else {
      which(!is.na(y[row, ])) - 1L
    }
  })
  blank <- rowSums(!is.na(y[kinds$first, , drop = FALSE])) == 0
  key <- replace((context - 1) * length(parts) + kinds$id, blank[kinds$id], NA)
  distinct <- unique(key[!is.na(key)])
  list(
    parts = parts, kinds = (distinct - 1) %% length(parts) + 1, seen = match(key, distinct, 0L),
    context = (distinct - 1) %/% length(parts) + 1
  )
}

# The joint answers x the items, as categories from 1.
mixture_outcomes <- function(model, items) {
  sizes <- lengths(model$shares[items])
  arrayInd(seq_len(prod(sizes)), sizes)
}

mixture_law_dims <- function(model, width, contexts) {
  c(o = width, k = model$classes, c = length(contexts$weight), r = max(length(model$nodes), 1))
}

# Coordinates of `items` with the leading dimensions `dims`, by group and by wave where they differ.
mixture_take <- function(builder, model, name, items, dims, ...) {
  differs <- function(by, count) if (any(model$items[[by]][items])) count else 1
  sets <- c(differs("by_group", model$groups), differs("by_wave", model$waves))
  builder$take(paste(name, toString(items)), c(dims, sets), ...)
}

# Adds what moves item j beside its class: covariates, and a random intercept. `basis` is the laws'
# outcomes x the item's own directions. It gives the coordinates of each.
mixture_put_shifts <- function(builder, model, laws, j, basis, contexts) {
  at <- laws$at
  put <- function(name, values, start, common) {
    index <- if (common) {
      builder$take(paste(name, j), c(ncol(basis), 1, 1), start = start, spread = 0)
    } else {
      mixture_take(builder, model, name, j, ncol(basis), spread = 0)
    }
    for (d in seq_len(ncol(basis))) {
      builder$put(
        laws, pick(index, 0 * at$o + d, contexts$group[at$c], contexts$wave[at$c]),
        basis[at$o, d] * values
      )
    }
    index
  }
  columns <- unlist(lapply(model$effects, function(effect) if (effect[1] == j) effect[2]))
  shifts <- lapply(columns, function(column) {
    list(
      item = j, column = column,
      index = put(paste("direct", column), contexts$v[at$c, column], 0, TRUE)
    )
  })
  if (!is.null(model$nodes)) {
    shifts <- c(shifts, list(list(item = j, index = put("loading", model$nodes[at$r], 0.5, TRUE))))
  }
  shifts
}

mixture_basis <- function(model, j) lca_basis(model$coding[[j]], model$items$type[j] == "ordinal")

mixture_table_laws <- function(builder, model, items, contexts) {
  outcomes <- mixture_outcomes(model, items)
  dims <- mixture_law_dims(model, nrow(outcomes), contexts)
  shares <- Reduce(
    `*`, lapply(seq_along(items), function(i) model$shares[[items[i]]][outcomes[, i]])
  )
  laws <- builder$add(
    0L, nrow(outcomes), dims, log(shares), max(model$bayes, 1e-6) * shares / prod(dims[-1])
  )
  at <- laws$at
  group <- contexts$group[at$c]
  wave <- contexts$wave[at$c]
  bases <- lapply(
    seq_along(items), function(i) mixture_basis(model, items[i])[outcomes[, i], , drop = FALSE]
  )
  shifts <- lapply(seq_along(items), function(i) {
    j <- items[i]
    size <- length(model$shares[[j]])
    y <- outcomes[at$o, i]
    ordinal <- model$items$type[j] == "ordinal"
    logits <- mixture_take(
      builder, model, "logit", j, c(size, if (ordinal) 1 else model$classes), seq_len(size) > 1,
      spread = 1.5 * !ordinal
    )
    builder$put(laws, pick(logits, y, at$k, group, wave))
    if (ordinal) {
      slopes <- mixture_take(
        builder, model, "beta", j, model$classes, seq_len(model$classes) > 1,
        spread = 3 / max(bases[[i]])
      )
      builder$put(laws, pick(slopes, at$k, group, wave), bases[[i]][at$o])
    }
    mixture_put_shifts(builder, model, laws, j, bases[[i]], contexts)
  })
  links <- lapply(Filter(function(pair) pair[1] %in% items, model$pairs), function(pair) {
    two <- bases[match(pair, items)]
    index <- builder$take(
      paste("link", toString(pair)),
      c(ncol(two[[1]]), ncol(two[[2]]), if (model$by_class) model$classes else 1, 1, 1), spread = 0
    )
    for (a in seq_len(ncol(two[[1]]))) {
      for (b in seq_len(ncol(two[[2]]))) {
        builder$put(
          laws, pick(index, 0 * at$o + a, b, at$k, 1, 1), two[[1]][at$o, a] * two[[2]][at$o, b]
        )
      }
    }
    list(pair = pair, index = index)
  })
  list(place = laws$place, shifts = unlist(shifts, recursive = FALSE), links = links)
}

mixture_count_laws <- function(builder, model, j, contexts) {
  dims <- mixture_law_dims(model, 1, contexts)
  laws <- builder$add(1L, 1L, dims, log(model$items$centre[j]), max(model$bayes, 1e-6) / prod(dims))
  rates <- mixture_take(
    builder, model, "rate", j, model$classes, spread = 0, person = seq_len(model$classes),
    column = j
  )
  builder$put(laws, pick(rates, laws$at$k, contexts$group[laws$at$c], contexts$wave[laws$at$c]))
  list(
    place = laws$place, shifts = mixture_put_shifts(builder, model, laws, j, matrix(1), contexts)
  )
}

mixture_normal_laws <- function(builder, model, items, contexts) {
  size <- length(items)
  cells <- which(upper.tri(diag(size), TRUE), arr.ind = TRUE)
  dims <- mixture_law_dims(model, size + nrow(cells), contexts)
  rules <- apply(cells, 1, function(cell) mixture_covariance_rule(model, items[cell]))
  persons <- model$bayes + (model$items[["held"]][items] %||% numeric(size))
  persons <- any(rules == "varying") * persons / prod(dims[c("c", "r")])
  laws <- builder$add(2L, size, dims, prior = c(persons, numeric(nrow(cells))))
  at <- laws$at
  put <- function(index, entry) {
    builder$put(
      laws, pick(index, at$k, contexts$group[at$c], contexts$wave[at$c]) * (at$o == entry)
    )
  }
  shifts <- lapply(seq_len(size), function(i) {
    put(
      mixture_take(
        builder, model, "mean", items[i], model$classes, spread = 0,
        person = seq_len(model$classes), column = items[i]
      ),
      i
    )
    mixture_put_shifts(builder, model, laws, items[i], cbind(seq_len(dims[[1]]) == i), contexts)
  })
  for (cell in seq_len(nrow(cells))) {
    pair <- items[cells[cell, ]]
    if (rules[cell] == "zero") next
    classes <- if (rules[cell] == "varying") model$classes else 1
    put(
      mixture_take(
        builder, model, "cov", pair, classes, start = 0.7 * (pair[1] == pair[2]), spread = 0
      ),
      size + cell
    )
  }
  c(mixture_variance_limits(model, items), list(
    place = laws$place, shifts = unlist(shifts, recursive = FALSE), first_law = laws$place$law,
    law_count = prod(dims[-1])
  ))
}

mixture_covariance_rule <- function(model, pair) {
  if (pair[1] == pair[2]) {
    return(model$variances)
  }
  direct <- any(vapply(model$pairs, setequal, TRUE, pair))
  if (direct && model$by_class) {
    "varying"
  } else if (direct && model$covariances == "zero") {
    "equal"
  } else {
    model$covariances
  }
}
