# The arguments of fitMIRT() that say who the persons are: groups, classes and covariates.

# Checks the arguments against one another. `columns` are those of `table` that they take up.
mirt_read_design <- function(table, group, classes, equal, free, traitCovariates, covariates,
                             density) {
  classes <- sort(check_count(classes, max = mirt_limits$classes, several = TRUE))
  density <- check_choice(density, c("normal", "skewed", "symmetric", "points"))
  given <- c(
    !is.null(group), max(classes) > 1, !is.null(traitCovariates), density %in% names(mirt_bends),
    density == "points"
  )
  shape <- sprintf("density = \"%s\"", density)
  names(given) <- c("group", "classes", "traitCovariates", shape, shape)
  for (pair in list(1:2, c(4, 2), c(4, 3), c(5, 1), c(5, 3))) {
    if (all(given[pair])) mirt_refuse_together(names(given)[pair])
  }
  if (density == "points" && min(classes) == 1) {
    abort_saltus("{.code density = \"points\"} needs two or more {.arg classes}.")
  }
  sharing <- c(equal = !is.null(equal), free = !is.null(free))
  check_unused(sharing & !any(given[1:2]), "without groups or classes")
  check_unused(
    sharing & density == "points" & c(!identical(equal, "steps"), TRUE),
    "on points, which share every item, or with `equal = \"steps\"` only its steps"
  )
  check_unused(c(covariates = !is.null(covariates) && !given[["classes"]]), "without classes")
  equal <- equal %||% if (given[["group"]] || density == "points") mirt_sharable
  if (length(equal) > 0) {
    equal <- unique(check_choice(equal, c(mirt_sharable, "steps"), TRUE, "equal"))
  }
  if ("intercepts" %in% equal) equal <- setdiff(equal, "steps")
  check_unused(c(free = length(free) > 0 && length(equal) == 0), "where nothing is equal")
  specs <- Filter(Negate(is.null), list(traitCovariates = traitCovariates, covariates = covariates))
  specs <- Map(covariate_spec, specs, list(table), names(specs))
  list(
    classes = classes, density = density, equal = as.character(equal), free = free, specs = specs,
    group = if (given[["group"]]) read_group(table, group), used = names(which(given)),
    column = if (!is.null(column_name(group))) select_columns(table, group, "group"),
    columns = c(
      if (given[["group"]]) named_column(group, table), unlist(lapply(specs, design_columns))
    )
  )
}

mirt_sharable <- c("slopes", "intercepts")

mirt_refuse_together <- function(options) {
  abort_saltus(c(
    "{.code {options[1]}} cannot be combined with {.code {options[2]}}.",
    i = "Fit one at a time. {.code ?\"mirt-composite\"} lists what combines."
  ), "unsupported")
}

# Which rows have their group and all their covariates.
mirt_complete_rows <- function(design, table) {
  complete <- if (is.null(design$group)) TRUE else !is.na(design$group)
  for (arg in names(design$specs)) {
    complete <- complete & !is.na(rowSums(build_design(design$specs[[arg]], table, arg)$x))
  }
  complete
}

# Adds the `recipes` of the covariates, the groups' `labels`, and the `covariates` of the persons in
# `rows`: their `group` numbers, `v`, which shifts the traits, and `w`, which predicts the class.
mirt_settle_design <- function(design, table, rows) {
  group <- if (!is.null(design$group)) check_groups(factor(design$group[rows]))
  built <- Map(build_design, design$specs, list(table), names(design$specs), list(rows))
  x <- lapply(built, function(own) own$x[rows, , drop = FALSE])
  design$origins <- Filter(length, Map(mirt_origins, x, names(x)))
  x <- mirt_from_origins(x, design$origins)
  design$covariates <- mirt_covariates(length(rows), group, x$traitCovariates, x[["covariates"]])
  for (arg in names(x)) {
    check_limit(ncol(x[[arg]]), 100, "terms", arg)
    if (ncol(x[[arg]]) == (arg == "traitCovariates" && 0 %in% built[[arg]]$assign)) {
      abort_saltus("{.arg {arg}} has no terms.")
    }
  }
  if (!is.null(x[["covariates"]])) check_full_rank(x[["covariates"]], "covariates")
  if (!is.null(x$traitCovariates)) {
    levels <- outer(design$covariates$group, seq_len(max(nlevels(group), 1)), `==`) + 0
    check_full_rank(cbind(levels, design$covariates$v), "traitCovariates")
  }
  design[c("recipes", "labels")] <- list(lapply(built, `[[`, "recipe"), levels(group))
  columns <- c(
    if (!is.null(group)) stats::setNames(list(group), design[["column"]] %||% "group"),
    unlist(lapply(unname(built), function(own) lapply(own$table, `[`, rows)), recursive = FALSE)
  )
  c(design, list(person_columns = columns[!duplicated(names(columns))]))
}

# A column that is never near 0, such as a year, is measured from a round value near its mean. The
# intercepts would otherwise describe persons far outside the data, with errors to match.
mirt_origins <- function(x, arg) {
  means <- colMeans(x)
  sds <- apply(x, 2, stats::sd)
  far <- sds > 0 & abs(means) > 3 * sds &
    apply(x, 2, function(column) all(column > 0) || all(column < 0))
  if (any(far) && (arg == "traitCovariates" || any(sds == 0))) {
    round(means[far], -floor(log10(sds[far])))
  }
}

mirt_from_origins <- function(x, origins) {
  for (arg in intersect(names(origins), names(x))) {
    far <- names(origins[[arg]])
    x[[arg]][, far] <- x[[arg]][, far] - rep(origins[[arg]], each = nrow(x[[arg]]))
  }
  x
}

mirt_covariates <- function(n, group = NULL, v = NULL, w = NULL) {
  v <- v %||% matrix(0, n, 0)
  list(
    group = if (is.null(group)) rep(1L, n) else as.integer(group),
    v = v[, colnames(v) != "(Intercept)", drop = FALSE], w = w %||% matrix(1, n, 1)
  )
}

mirt_subset_covariates <- function(covariates, persons) {
  lapply(covariates, function(x) if (is.matrix(x)) x[persons, , drop = FALSE] else x[persons])
}

# Those of the rows of `table`, for a fitted `model`. What a row lacks is NA.
mirt_new_covariates <- function(model, table, group) {
  check_unused(c(group = !is.null(group) && !identical(model$by, "group")), "without groups")
  if (identical(model$by, "group")) {
    group <- match_groups(table, group %||% model$column, model$labels)
  }
  x <- mirt_from_origins(lapply(model$recipes, apply_design, table), model$origins)
  mirt_covariates(nrow(table), group, x$traitCovariates, x[["covariates"]])
}

# Each item's testlet as a factor, with NA for an item that is alone. NULL if there are none.
mirt_read_testlets <- function(testlet, responses) {
  if (is.null(testlet)) {
    return(NULL)
  }
  if (rlang::is_bare_list(testlet) && !all(lengths(testlet) == 1)) {
    sets <- ifelse(rlang::names2(testlet) == "", seq_along(testlet), rlang::names2(testlet))
    members <- unlist(testlet, use.names = FALSE)
    if (is.numeric(members)) members <- mirt_given_items(responses)[members]
    testlet <- stats::setNames(rep(sets, lengths(testlet)), members)
  }
  testlet <- unlist(testlet)
  if (!is.atomic(testlet)) abort_argument("testlet", "a testlet for each item", testlet)
  labels <- stats::setNames(trim_text(as.character(testlet)), names(testlet))
  labels <- mirt_by_item(labels, responses, "testlet", NA)
  labels[labels %in% "" | !names_testlet(labels) | !labels %in% labels[duplicated(labels)]] <- NA
  if (all(is.na(labels)) || all(labels %in% labels[1])) {
    abort_saltus(c(
      "{.arg testlet} puts {if (all(is.na(labels))) 'no two' else 'all the'} items together.",
      i = "Give the items of each passage one label, and NA to the items that stand alone."
    ))
  }
  factor(labels, unique(labels[!is.na(labels)]))
}
