# What compareStructures() reads: the answers, and the structure that the user gives the items.

# By item: "ordinal", "nominal" or "continuous". "auto" takes all for continuous if none has few
# enough values to be an item, and otherwise those for nominal whose answers are in no order.
structure_types <- function(type, table, items) {
  types <- lca_item_types(type, items)
  if (any(types == "count")) abort_argument("type", "\"continuous\" for counts", "count")
  columns <- read_columns(table, items, "item")
  auto <- types == "auto"
  many <- function(x) is.numeric(x) && length(distinct_values(x)) > 15
  if (all(vapply(columns[auto], many, TRUE))) types[auto] <- "continuous"
  unordered <- function(x) {
    is.factor(x) && !is.ordered(x) && nlevels(droplevels(x)) > 2 &&
      is.null(category_order(x, levels(droplevels(x))))
  }
  types[types == "auto" & vapply(columns, unordered, TRUE)] <- "nominal"
  stats::setNames(replace(types, types == "auto", "ordinal"), items)
}

# The `responses`, the items' `types`, and what public_fit() needs to read the same answers. Where
# all items are `continuous`, that has their values.
structure_input <- function(table, items, sample, type, reverse, call) {
  given <- select_items(table, items, sample$columns)
  check_limit(length(given), 300, "items", "data")
  check_room(nrow(table), length(given))
  types <- structure_types(type, table, given)
  cut <- given[types == "continuous"]
  continuous <- NULL
  if (length(cut) > 0) {
    found <- cut_columns(table, cut, sample, 6, !is.null(items))
    if (length(cut) == length(given)) continuous <- do.call(cbind, found$values)
    table[cut] <- found$groups
    shared <- as.list(call)[intersect(names(call), c("weights", "na"))]
    call$data <- as.call(c(as.name("cutIndicators"), call$data, list(items = cut), shared))
  }
  responses <- as_responses(
    table, given, sample, directed = given[types != "nominal"], min_items = 4, reverse = reverse
  )
  check_linked(mirt_overlap(responses), names(responses$coding))
  responses <- c(responses, list(given = given, columns = names(table)))
  list(
    responses = mirt_declare_scales(responses, table, ifelse(types == "nominal", types, "auto")),
    types = types, continuous = continuous, table = table, sample = sample, call = call
  )
}

# The `sets` of items and the `testlets`. A set is a logical matrix of items by its parts.
structure_design <- function(Q, itemGroup, testlet, responses) {
  items <- names(responses$coding)
  design <- list(sets = list(), testlets = list())
  design$testlets$given <- mirt_read_testlets(testlet, responses)
  if (rlang::is_bare_list(Q) || inherits(Q, "mirt_pattern")) {
    Q <- unclass(mirt_match_pattern(Q, responses, FALSE))
  }
  if (!is.null(Q) || !is.null(itemGroup)) {
    table <- if (is.null(Q)) {
      read_item_table(basic_item_table(itemGroup))
    } else {
      read_item_table(Q, itemGroup, responses$given)
    }
    table <- match_item_table(table, responses$given, subset = TRUE, dropped = responses$dropped)
    table <- table[match(items, table$item), ]
    if (!all(is.na(table$group))) design$sets$groups <- item_set(item_group_numbers(table))
    table <- finish_item_table(table, 1)
    check_unused(c(testlet = !is.null(testlet) && !is.null(table$testlet)), "beside those of Q")
    design$testlets$given <- design$testlets$given %||% table$testlet
    if (nlevels(table$dimension) > 1) design$sets$dimensions <- item_loadings(table)
  }
  if (length(design$sets) == 2) {
    both <- independent_traits(cross_loadings(design$sets$dimensions, design$sets$groups))
    if (ncol(both) <= 8 && min(colSums(both)) > 1) design$sets$both <- both
  }
  design$sets <- lapply(design$sets, `rownames<-`, items)
  design$testlets <- lapply(design$testlets, stats::setNames, items)
  design
}

item_set <- function(parts) {
  numbers <- seq_len(max(parts))
  structure(outer(parts, numbers, `==`), dimnames = list(names(parts), numbers))
}

# The persons one to a row, and sorted like the items, so that neither the order of rows and columns
# nor a frequency table changes the race.
sorted_persons <- function(responses) {
  check_limit(sum(responses$weights), 1e6, "persons", "data")
  counted <- !identical(responses$weightType, "sampling")
  if (counted && any(responses$weights != round(responses$weights))) {
    abort_saltus("Simulated samples copy the persons, so frequencies must be whole numbers.")
  }
  if (sum(responses$weights) < 50) {
    abort_saltus(c(
      "{.arg data} has {sum(responses$weights)} persons, too few to tell kinds from continua.",
      i = "At least 50 are needed, and several hundred are advised."
    ))
  }
  check_room(sum(responses$weights), 2 * length(responses$coding) + 20)
  responses$coding <- responses$coding[sort_text(names(responses$coding))]
  responses$codes <- responses$codes[, names(responses$coding)]
  sorted <- do.call(order, unname(as.data.frame(cbind(responses$codes, responses$weights))))
  if (!counted) {
    return(subset_responses(responses, sorted))
  }
  responses <- subset_responses(responses, rep(sorted, responses$weights[sorted]))
  responses$weights[] <- 1
  responses
}

# The most persons whose evidence counts in full: as many as give 100,000 answers, or 2,000.
most_weighed <- function(responses) {
  max(2000, round(1e5 / mean(rowSums(!is.na(responses$codes)))))
}

# What a race is run on. `responses` come from sorted_persons(), and `settings` has the `design`,
# the items' `types`, the mean design `effect`, and the most `classes` and `factors`. The result is
# `linked` if some items have several ordered categories, and so need a link.
new_course <- function(responses, settings) {
  persons <- nrow(responses$codes)
  if (persons > most_weighed(responses)) {
    responses <- subset_responses(responses, sort(sample.int(persons, most_weighed(responses))))
  }
  responses$weights <- responses$weights / mean(responses$weights)
  responses$survey <- NULL
  items <- names(responses$coding)
  counts <- category_counts(responses$coding)
  nominal <- settings$types[items] == "nominal"
  course <- c(settings[c("classes", "factors", "effect")], list(
    responses = responses, persons = nrow(responses$codes), binary = counts == 2 & !nominal,
    nominal = nominal, linked = any(counts > 2 & !nominal),
    sets = lapply(settings$design$sets, function(set) set[items, , drop = FALSE]),
    testlets = lapply(settings$design$testlets, function(testlet) droplevels(testlet[items]))
  ))
  course$scores <- category_scores_for(responses, course$nominal)
  course$pairs <- pair_correlations(responses, course$scores)
  ease <- colMeans(responses$codes, na.rm = TRUE) / (counts - 1)
  course$sets <- c(course$sets, find_item_sets(course$pairs$r, ease, course$factors))
  if (length(course$testlets) == 0) {
    course$testlets$testlets1 <- find_testlets(course$pairs$r, course$pairs$n / course$effect)
  }
  course
}
