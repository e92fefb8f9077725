# Fixed, tied and starting values in the general kernel. A term that can be held is linear in the
# parameters, or in the values of the conditional distributions; see src/mixture/report.h.

# The `model` with the user's `fixed` and `tied`, and the `start` for its search. Transitions that
# are fixed at 0 leave the model, and with them their parameters.
lca_constrain <- function(model, responses, persons, given) {
  fixed <- given$fixed
  if (rlang::is_bare_list(fixed) && all(lengths(fixed) == 1)) fixed <- unlist(fixed)
  if (model$waves > 1) {
    moves <- grepl("^trans *\\[[^,]*,[^,]*,[^,]*$", rlang::names2(fixed))
    zero <- if (is.numeric(fixed)) moves & fixed %in% 0 else FALSE
    model$forbidden <- mixture_forbidden(if (any(zero)) fixed[zero], model)
    if (any(zero)) fixed <- fixed[!zero]
  }
  terms <- once(function() {
    if (!is_classical(model)) {
      return(mixture_term_table(lca_prepare(model, responses, persons, general_kernel())))
    }
    problem <- lca_prepare(model, responses, persons, em_kernel())
    em_term_table(problem, list(model = model, order = lca_own_order(model)))
  })
  constraints <- read_constraints(fixed, given$tied, terms(), "lca_fit")
  start <- read_start(given$start, terms(), "lca_fit")
  if (!is.null(constraints)) {
    # A fit renames its constraints when its classes are renumbered, and the kernel's stay.
    constraints$stated <- c(constraints[c("fixed", "tied")], list(reference = model$reference))
    if (!is_classical(model)) constraints[c("rows", "targets")] <- NULL
    model$constraints <- constraints
  }
  list(model = model, start = start)
}

# What read_constraints() takes, in the kernel's own order of classes. The attribute "terms" has the
# terms' indices. Forbidden transitions are left out.
mixture_term_table <- function(problem, model = problem$model) {
  solution <- list(model = model, order = lca_own_order(model))
  arbitrary <- problem$x$start + cos(seq_len(problem$size)^2) / 2
  found <- mixture_terms(problem, solution, cbind(arbitrary))
  open <- found$table$kind != "trans" | found$values > 0
  terms <- vctrs::vec_slice(found$table, c(open))
  table <- lca_term_table(terms, nrow(terms), seq_len(nrow(terms)))
  # Terms that agree at an arbitrary point are equal in the model.
  alike <- paste(terms$kind, terms[["item"]], signif(found$values[open], 12))
  table$shared <- replace(alike, is_unique(alike), NA)
  mixed <- model$tops > 1
  table$refusal <- unname(c(
    size = "it follows from the first sizes and the transitions",
    pi = if (mixed) "it is an average over the classes of clusters",
    piWithin = if (!is.null(model$scales$u)) "it is an average over the clusters' covariates",
    trans = if (mixed || !is.null(model$scales$w)) {
      "it is an average over covariates or classes of clusters, so it can only be 0"
    }
  )[terms$kind])
  table$at[!is.na(table$refusal)] <- list(NA)
  structure(table, terms = terms)
}

# The `problem` with the `constraints` that the core reads, from the `stated` fixed and tied terms.
# A simpler model, as a start or for a test of identification, keeps those that it has.
mixture_constrain <- function(problem, stated = problem$model$constraints$stated) {
  if (is.null(stated)) {
    return(problem)
  }
  model <- replace(problem$model, "reference", stated$reference %||% problem$model$reference)
  table <- mixture_term_table(problem, model)
  own <- table$term[is.na(table$refusal)]
  fixed <- stated$fixed[names(stated$fixed) %in% own]
  tied <- Filter(function(set) length(set) > 1, lapply(stated$tied, intersect, own))
  found <- new_constraints(fixed, tied, table)
  used <- which(colSums(found$rows != 0) > 0)
  if (length(used) == 0) {
    return(replace(problem, "constraints", list(NULL)))
  }
  rows <- found$rows[, used, drop = FALSE]
  readings <- mixture_readings(problem, model, vctrs::vec_slice(attr(table, "terms"), used))
  # SDs are held through their squares, and rates through their logs.
  term <- ifelse(rowSums(rows) == 1, used[max.col(rows, "first")], NA_integer_)
  is <- function(kind) table$kind[term] %in% kind
  targets <- found$targets
  targets[is("sd")] <- fixed[table$term[term[is("sd")]]]^2
  targets[is("rate")] <- log(pmax(fixed[table$term[term[is("rate")]]], 1e-10))
  targets <- targets - drop(rows %*% vapply(readings, `[[`, 0, "centre"))
  rows <- t(t(rows) * vapply(readings, `[[`, 0, "scale"))
  units <- apply(abs(rows), 1, max)
  problem$constraints <- list(rows = rows / units, targets = targets / units, readings = readings)
  problem
}

# Each of the `terms`, or its logit, log or square, is `centre` plus `scale` times a reading.
mixture_readings <- function(problem, model, terms) {
  linear <- if (any(terms$kind %in% mixture_logit_kinds)) {
    x <- rbind(0, diag(problem$size))
    order <- lca_own_order(model)
    join_term_rows(c(
      unlist(lapply(problem$blocks, mixture_direct_rows, model, order, x), recursive = FALSE),
      mixture_slope_rows(problem$membership, model, order, x)
    ))
  }
  lapply(vctrs::vec_chop(terms), function(term) {
    if (term$kind %in% mixture_logit_kinds) {
      slopes <- linear$values[match(term$term, linear$table$term), ]
      scale <- max(abs(slopes), 1e-300)
      return(new_reading(which(slopes != 0), slopes[slopes != 0] / scale, scale = scale))
    }
    term$group <- max(match(term[["group"]], model$labels), 1, na.rm = TRUE)
    read <- if (term$kind %in% c("p", "mean", "sd", "cov", "rate")) item_reading else share_reading
    reading <- read(problem, model, term)
    replace(reading, "at", list(reading$at + problem$size))
  })
}

new_reading <- function(at, weights, link = "identity", centre = 0, scale = 1) {
  list(
    at = at - 1, weights = weights, link = match(link, c("identity", "logit", "log")) - 1,
    centre = centre, scale = scale
  )
}

share_reading <- function(problem, model, term) {
  laws <- problem$membership
  pooled <- term$kind %in% c("piCluster", "piWithin")
  cells <- lapply(laws$cells, `[`, pooled | laws$cells$group == term$group)
  top <- term[["clusterClass"]]
  at <- switch(term$kind,
    piCluster = entry_at(laws$top$place, top, cells$top),
    piWithin = entry_at(laws$first$place, term$class, top, cells$row),
    pi = entry_at(laws$first$place, term$class, 1, cells$row),
    trans = entry_at(laws$steps$place, term$class, term$from, 1, cells$row, term$step)
  )
  new_reading(at, proportions(cells$weight), "logit")
}

item_reading <- function(problem, model, term) {
  j <- match(c(term$item, if (term$kind == "cov") term$second), model$items$name)
  block <- Find(function(block) j[1] %in% block$items, problem$blocks)
  own <- match(j, block$items)
  entries <- switch(term$kind,
    p = which(
      mixture_outcomes(model, block$items)[, own] == match(term$category, model$coding[[j]]$labels)
    ),
    mean = own,
    rate = 1,
    length(block$items) + choose(max(own), 2) + min(own)
  )
  contexts <- block$contexts
  wave <- max(term[["wave"]], 1, na.rm = TRUE)
  at <- index_grid(
    entry = entries, context = which(contexts$group == term$group & contexts$wave == wave),
    node = seq_len(block$place$dims[["r"]])
  )
  weights <- contexts$weight[at$context] * stats::dnorm(model$nodes %||% 0)[at$node]
  scale <- model$items$scale[j]
  new_reading(
    entry_at(block$place, at$entry, term$class, at$context, at$node),
    weights = length(entries) * proportions(weights),
    link = switch(term$kind, p = "logit", rate = "log", "identity"),
    centre = if (term$kind == "mean") model$items$centre[j] else 0,
    scale = switch(term$kind, mean = scale, sd = scale^2, cov = prod(scale), 1)
  )
}

# Where the entries with these indices are among all distributions' values. A dimension of length
# 1 is shared by all.
entry_at <- function(place, ...) {
  strides <- cumprod(c(1, place$dims))[seq_along(place$dims)]
  indices <- do.call(cbind, Map(pmin, list(...), place$dims))
  place$entry + 1 + drop((indices - 1) %*% strides)
}

mixture_approach <- function(problem, x) call_core(mixture_approach_cpp(problem, x))

# From the parameters that constraints leave free to `x`, or NULL without constraints.
mixture_tangent <- function(problem, x) {
  if (!is.null(problem$constraints)) call_core(mixture_tangent_cpp(problem, x))
}

# Takes derivatives in `x` to the parameters that are left free.
along_tangent <- function(x, tangent) if (is.null(tangent)) x else product(x, tangent)

# The parameters that meet a `start` from read_start().
mixture_start <- function(problem, start) {
  own <- mixture_problem(problem$model, problem$responses, problem$persons)
  x <- with_seed(1, mixture_starts(own, problem$model, problem$responses, 1))
  mixture_approach(mixture_constrain(c(own, problem["model"]), start), drop(x))
}
