# Reading the persons and the model of fitLCA(), fitLPA() and fitLTA(). `options` holds the
# arguments that shape the model.

mixture_read_wave <- function(table, sample, items, type, options, reverse) {
  chosen <- !is.null(items)
  items <- select_items(table, items, c(options$columns, sample$columns))
  if (any(items %in% options$columns)) {
    abort_saltus(
      "{.val {intersect(items, options$columns)}} cannot be both an item and a covariate or group."
    )
  }
  types <- lca_settled_types(type, items, table[items])
  mixture_read(
    table, sample, matrix(items, dimnames = list(items, NULL)), types, options, reverse, chosen
  )
}

# The `model` but for its classes, the `responses`, and the `persons`. `columns` is items x waves.
mixture_read <- function(table, sample, columns, types, options, reverse, chosen = TRUE) {
  names <- rownames(columns)
  direct <- mixture_read_direct(options$direct, names, table)
  specs <- list(w = options$covariates, u = options$clusterCovariates, v = direct$covariates)
  specs <- specs[lengths(lapply(specs, design_columns)) > 0]
  args <- c(w = "covariates", u = "clusterCovariates", v = "direct")
  group <- if (!is.null(options$group)) read_group(table, options$group)
  cluster <- if (options$tops > 1) read_units(table, options$cluster, "cluster")
  complete <- !is.na(group %||% 1) & !is.na(cluster %||% 1)
  for (name in names(specs)) {
    complete <- complete & !is.na(rowSums(build_design(specs[[name]], table, args[[name]])$x))
  }
  if (is.character(reverse)) {
    whole <- reverse %in% setdiff(names, columns)
    reverse <- union(reverse[!whole], columns[reverse[whole], ])
  }
  by_column <- stats::setNames(rep(unname(types), ncol(columns)), columns)
  responses <- as_responses(table, c(columns), sample,
    directed = names(which(by_column == "ordinal")), keep = complete, reverse = reverse,
    min_items = 1 + all(types %in% c("nominal", "ordinal")),
    numeric = structure(by_column[by_column %in% c("continuous", "count")], chosen = chosen),
    sets = c(row(columns))
  )
  lacking <- c("covariate", "group", "cluster")[lengths(list(specs, group, cluster)) > 0]
  warn_lost_rows(table, c(columns), complete, paste(lacking, collapse = " or "))
  kept <- unname(columns[, 1] %in% names(responses$coding))
  if (!is.null(group)) group <- check_groups(factor(group[responses$rows]))
  designs <- Map(build_design, specs, list(table), args[names(specs)], list(responses$rows))
  model <- c(mixture_item_fields(responses, names[kept], types[kept]), list(
    waves = ncol(columns), columns = columns[kept, , drop = FALSE],
    groups = max(nlevels(group), 1L), labels = levels(group),
    recipes = lapply(designs, `[[`, "recipe"),
    group_column = if (!is.null(column_name(options$group))) {
      select_columns(table, options$group, "group")
    },
    cluster_column = if (options$tops > 1) column_name(options$cluster),
    scales = Map(mixture_scales, designs, list(responses), args[names(specs)]),
    intercept = is.null(designs$w) || any(designs$w$assign == 0), reference = 1L,
    covariate_labels = designs$w$labels, covariate_columns = names(designs$w$table)
  ), options[c(
    "tops", "variances", "covariances", "by_class", "stationary", "interaction", "bayes", "nodes"
  )])
  model[c("pairs", "effects")] <- mixture_direct_fields(direct, model, designs$v)
  persons <- mixture_persons(
    model, lapply(designs, `[[`, "x"), responses$rows, group, cluster[responses$rows]
  )
  mixture_check_clusters(persons, options$tops)
  columns <- c(
    if (!is.null(group)) stats::setNames(list(group), model$group_column %||% "group"),
    if (!is.null(cluster)) {
      stats::setNames(list(persons$cluster), model$cluster_column %||% "cluster")
    },
    unlist(
      lapply(unname(designs), function(own) lapply(own$table, `[`, responses$rows)),
      recursive = FALSE
    )
  )
  list(
    model = mixture_share(model, options), responses = responses, persons = persons,
    person_columns = columns[!duplicated(names(columns))], structures = options$structures
  )
}

# The model with what its groups and waves share: `equal`, `waves_equal`, and the `free` items.
mixture_share <- function(model, options) {
  free <- if (length(options$free) > 0) {
    select_columns(
      new_table(rlang::rep_named(model$items$name, list(NULL)), 0L), options$free, "free"
    )
  }
  model$items$free <- model$items$name %in% free
  model$items$by_group <- model$groups > 1 & (model$items$free | !"items" %in% options$equal)
  model$items$by_wave <- model$waves > 1 & (model$items$free | !isTRUE(options$waves_equal))
  model$sizes_by_group <- model$groups > 1 && !"sizes" %in% options$equal
  model
}

# Continuous items are standardised over all waves. A count's `centre` is its mean.
mixture_item_fields <- function(responses, names, types) {
  count <- length(names)
  waves <- ncol(responses$codes) / count
  weights <- rep(responses$weights, waves)
  unweighted <- all(weights == 1)
  summaries <- lapply(seq_len(count), function(j) {
    y <- responses$codes[, j + count * (seq_len(waves) - 1)]
    dim(y) <- NULL
    own <- list(centre = 0, scale = 1, step = 0, heap = 0, commonest = 0, ties = "")
    categorical <- types[j] %in% c("nominal", "ordinal")
    if (categorical && unweighted) {
      counts <- tabulate(y + 1L)
      return(c(own, list(shares = counts / sum(counts))))
    }
    seen <- !is.na(y)
    if (categorical) {
      return(c(own, list(shares = proportions(as.vector(rowsum(weights[seen], y[seen]))))))
    }
    own$centre <- stats::weighted.mean(y[seen], weights[seen])
    own$scale <- sqrt(stats::weighted.mean((y[seen] - own$centre)^2, weights[seen]))
    if (types[j] == "count") own else utils::modifyList(own, tie_fields(y, tie_weights(responses)))
  })
  part <- function(name) lapply(summaries, `[[`, name)
  fields <- rlang::set_names(c("centre", "scale", "step", "heap", "commonest", "ties"))
  list(
    items = new_table(c(
      list(name = names, type = unname(types)), lapply(fields, function(name) unlist(part(name)))
    )),
    coding = stats::setNames(responses$coding[seq_len(count)], names), shares = part("shares")
  )
}

# How the columns of a design, but for its intercept, are standardised: less their `centre`, over
# their `scale`, and times a `basis` that makes them orthonormal. So units and origins cannot affect
# a search. A direct effect belongs to one column, and those are kept apart.
mixture_scales <- function(design, responses, arg) {
  x <- design$x[responses$rows, design$assign > 0, drop = FALSE]
  if (ncol(x) == 0) abort_saltus("{.arg {arg}} has no terms.")
  check_limit(ncol(x), 100, "terms", arg)
  if (arg != "covariates" && all(design$assign > 0)) {
    abort_saltus("{.arg {arg}} needs its intercept. Leave out the {.code 0 +} or {.code - 1}.")
  }
  shares <- proportions(responses$weights)
  centre <- colSums(x * shares) * any(design$assign == 0)
  x <- t(t(x) - centre) * sqrt(shares)
  scale <- sqrt(colSums(x^2))
  check_full_rank(x, arg)
  basis <- diag(ncol(x))
  if (arg != "direct") basis <- backsolve(qr.R(qr(t(t(x) / scale))), basis)
  list(centre = centre, scale = scale, basis = basis)
}

# The same for the `transform` of lca_design(), which takes any intercept for one more column.
whole_design_scales <- function(transform) {
  ones <- stats::setNames(rep(1, nrow(transform)), rownames(transform))
  list(centre = 0 * ones, scale = ones, basis = unname(transform))
}

standardise_design <- function(x, scales) {
  x <- t(x[, names(scales$scale), drop = FALSE])
  crossprod((x - scales$centre) / scales$scale, scales$basis)
}

# `x` has the model matrices, by the names of the persons' covariates.
mixture_persons <- function(model, x, rows, group = NULL, cluster = NULL) {
  standardised <- lapply(c(w = "w", u = "u", v = "v"), function(name) {
    scales <- model$scales[[name]]
    if (is.null(scales)) {
      return(matrix(0, length(rows), 0))
    }
    unname(standardise_design(x[[name]][rows, , drop = FALSE], scales))
  })
  c(list(group = as.integer(group %||% rep(1L, length(rows))), cluster = cluster), standardised)
}

mixture_check_clusters <- function(persons, tops) {
  clusters <- length(unique(persons$cluster))
  if (tops > 1 && clusters < 3 * tops) {
    abort_saltus("{.arg cluster} has {clusters} value{?s}, too few for {tops} classes of clusters.")
  }
  if (ncol(persons$u) > 0 &&
        nrow(vctrs::vec_unique(cbind(persons$cluster, persons$u))) > clusters) {
    abort_saltus(c(
      "{.arg clusterCovariates} vary within a cluster.",
      i = "Put what describes persons in {.arg covariates}."
    ))
  }
}

# The `pairs` of names, each with an item first, and the `covariates` among them.
mixture_read_direct <- function(direct, items, table) {
  if (is.character(direct)) direct <- list(direct)
  pairs <- lapply(direct, function(pair) {
    if (!is.character(pair) || length(unique(pair)) != 2 || length(pair) != 2 || anyNA(pair)) {
      abort_argument("direct", "a list of pairs of names", pair)
    }
    pair <- respell(pair, c(items, names(table)))
    if (!any(pair %in% items)) {
      abort_saltus("{.arg direct} joins {.val {pair}}, and neither is an item.")
    }
    pair[order(match(pair, items))]
  })
  list(pairs = unique(pairs), covariates = setdiff(unlist(pairs), items))
}

mixture_direct_fields <- function(direct, model, design) {
  names <- model$items$name
  lost <- setdiff(unlist(direct$pairs), c(names, direct$covariates))
  if (length(lost) > 0) abort_saltus("{.arg direct} names {.val {lost}}, which was left out.")
  both <- vapply(direct$pairs, function(pair) all(pair %in% names), TRUE)
  pairs <- lapply(direct$pairs[both], match, names)
  for (pair in pairs) {
    types <- sub("ordinal", "nominal", model$items$type[pair])
    if (types[1] != types[2] || types[1] == "count") {
      abort_saltus(c(
        "{.arg direct} cannot join the {model$items$type[pair[1]]} item {.val {names[pair[1]]}}
         with the {model$items$type[pair[2]]} item {.val {names[pair[2]]}}.",
        i = "Join two categorical items, two continuous ones, or any item and a covariate."
      ), "unsupported")
    }
  }
  for (items in mixture_blocks(replace(model, "pairs", list(pairs)))) {
    check_limit(prod(lengths(model$shares[items])), 1024, "joint answers of linked items", "direct")
  }
  effects <- lapply(direct$pairs[!both], function(pair) {
    columns <- which(design$assign[design$assign > 0] == match(pair[2], direct$covariates))
    lapply(columns, function(column) c(match(pair[1], names), column))
  })
  list(pairs, unlist(effects, recursive = FALSE))
}

# To x from x step, from `fixed`, which may hold transitions at 0.
mixture_forbidden <- function(fixed, model) {
  forbidden <- array(FALSE, c(model$classes, model$classes, model$waves - 1))
  if (length(fixed) == 0) {
    return(forbidden)
  }
  if (!is.numeric(fixed) || !isTRUE(all(fixed == 0 & startsWith(rlang::names2(fixed), "trans")))) {
    abort_saltus("In this model {.arg fixed} can only hold transitions at 0.", "unsupported")
  }
  terms <- term_names(
    "trans", slice.index(forbidden, 3), slice.index(forbidden, 2), slice.index(forbidden, 1)
  )
  forbidden[match_terms(names(fixed), list(term = terms), "fixed")] <- TRUE
  if (model$stationary) forbidden[] <- apply(forbidden, 1:2, any)
  if (any(colSums(!forbidden) == 0)) abort_saltus("{.arg fixed} leaves a class with nowhere to go.")
  forbidden
}

# Checks the arguments that fitLCA() and fitLTA() share against one another.
mixture_options <- function(table, direct, directByClass, group, equal, free, covariates, cluster,
                            clusterClasses, clusterCovariates, variances, covariances, bayes) {
  tops <- check_count(clusterClasses, max = 20)
  if (tops > 1 && is.null(cluster)) abort_saltus("{.arg clusterClasses} needs {.arg cluster}.")
  check_unused(
    c(clusterCovariates = tops == 1 && !is.null(clusterCovariates)), "without clusterClasses"
  )
  check_unused(c(directByClass = check_flag(directByClass) && is.null(direct)), "without direct")
  if (length(equal) > 0) equal <- check_choice(equal, c("items", "sizes"), TRUE, "equal")
  options <- list(
    direct = direct, by_class = directByClass, group = group, equal = equal, free = free,
    tops = tops, covariates = covariate_spec(covariates, table, "covariates"), cluster = cluster,
    clusterCovariates = covariate_spec(clusterCovariates, table, "clusterCovariates"),
    structures = mixture_structures(variances, covariances), bayes = bayes, nodes = NULL,
    stationary = FALSE, interaction = FALSE
  )
  options[c("variances", "covariances")] <- options$structures[1, ]
  options$columns <- c(
    design_columns(options$covariates), design_columns(options$clusterCovariates),
    if (!is.null(group)) named_column(group, table), if (tops > 1) named_column(cluster, table)
  )
  options
}

# A row for each covariance structure to fit. Vectors of one length are paired, as in tidyLPA, and
# others are crossed.
mixture_structures <- function(variances, covariances) {
  given <- list(
    variances = check_choice(variances, c("equal", "varying"), TRUE),
    covariances = check_choice(covariances, c("zero", "equal", "varying"), TRUE)
  )
  paired <- length(variances) == length(covariances)
  vctrs::vec_unique(if (paired) new_table(given) else index_grid(given))
}

# Ordinal items have no variances to set.
mixture_without_variances <- function(options) {
  options$variances <- options$structures$variances <- "equal"
  options$structures <- unique(options$structures)
  options
}

# Clusters with classes of their own are part of the model, and no sampling design.
mixture_sample <- function(table, options, weights, weightType, strata) {
  sample <- read_sample(table, weights, weightType, if (options$tops == 1) options$cluster, strata)
  if (options$tops > 1 && (!is.null(strata) || !is.null(attr(table, "survey")))) {
    mixture_refuse_design()
  }
  sample
}

mixture_refuse_design <- function() {
  abort_saltus(c(
    "{.arg clusterClasses} cannot be combined with sampling weights, strata or a survey design.",
    i = "Leave those out, or keep {.code clusterClasses = 1}, which takes the clusters as a design."
  ), "unsupported")
}
