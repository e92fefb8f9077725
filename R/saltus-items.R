# The item table of a Saltus model: reading it, matching it to the data, and its design.

# A data frame with `item` (NA where Q names none), `dimension`, `group` and Q's other columns.
# `items` are the data's, if there are data. A 0/1 matrix is kept in the column `.loadings`.
read_item_table <- function(Q, itemGroup = NULL, items = NULL) {
  roles <- c("dimension", "group", "testlet")
  sheet <- read_item_sheet(Q, "Q", items, roles)
  table <- sheet$table
  role <- match(loose_name(names(table)), roles)
  names(table)[!is.na(role)] <- roles[role[!is.na(role)]]
  names <- sheet$names %||% rep(NA_character_, nrow(table))
  for (name in names(table)) check_not_mistyped(table[[name]], name)
  table[] <- lapply(table, as_covariate)
  if (!"dimension" %in% names(table)) {
    pattern <- read_loadings(table[setdiff(names(table), c(sheet$numbering, roles))], names)
    table <- c(list(dimension = loading_labels(pattern)), table[intersect(roles, names(table))])
    if (any(rowSums(pattern) > 1)) table$.loadings <- pattern
  }
  table <- new_table(c(list(item = names), table), length(names))
  check_item_names(table$item)
  if (!is.null(itemGroup)) table$group <- align_item_groups(itemGroup, table)
  if (is.null(table[["group"]])) table$group <- NA
  table
}

# The Q of the basic model.
basic_item_table <- function(itemGroup) {
  if (!is.atomic(itemGroup) || length(itemGroup) < 2) {
    abort_argument("itemGroup", "a vector with one group per item", itemGroup)
  }
  Q <- new_table(list(dimension = rep("trait", length(itemGroup)), group = unname(itemGroup)))
  Q$item <- names(itemGroup)
  Q
}

# The usual 0/1 item x dimension matrix. A blank cell is 0.
read_loadings <- function(table, names) {
  if (ncol(table) == 0 || !all(vapply(table, function(x) all(x %in% c(0:1, NA)), TRUE))) {
    abort_saltus(c(
      "{.arg Q} has no {.field dimension} column, and is not a 0/1 item by dimension matrix.",
      i = "Give it the columns {.field item}, {.field dimension} and {.field group}.",
      i = if (ncol(table) > 0) "Its other columns are {.val {names(table)}}."
    ))
  }
  pattern <- !is.na(table) & as.matrix(table) == 1
  odd <- ifelse(is.na(names), seq_along(names), names)[rowSums(pattern) == 0]
  if (length(odd) > 0) {
    abort_saltus("{.arg Q} must put each item on a dimension, and does not for {.val {odd}}.")
  }
  structure(pattern, dimnames = list(NULL, names(table)))
}

# Each item's dimensions as a factor, in which single dimensions come first.
loading_labels <- function(pattern) {
  labels <- apply(pattern, 1, function(on) paste(colnames(pattern)[on], collapse = " + "))
  factor(labels, union(colnames(pattern), labels))
}

# Items x dimensions, logical.
item_loadings <- function(table) {
  dimensions <- levels(table$dimension)
  table[[".loadings"]] %||%
    structure(
      outer(as.character(table$dimension), dimensions, "=="), dimnames = list(NULL, dimensions)
    )
}

check_item_names <- function(names) {
  blank <- is.na(trim_text(names))
  if (any(blank) && !all(blank)) {
    abort_saltus(c(
      "{.arg Q} has no item name in row {which(blank)[1]}.",
      i = "Name every item. For an item called NA, read the file with {.code na.strings = \"\"}."
    ))
  }
  repeated <- unique(names[duplicated(names) & !blank])
  if (length(repeated) > 0) {
    abort_saltus(c(
      "{.arg Q} has more than one row for {.val {repeated}}.",
      i = "Give each item one row. For items on several dimensions, make {.arg Q} a 0/1 matrix."
    ))
  }
}

# `itemGroup` is a column of Q, a vector named by item, or a vector in the order of Q's rows.
align_item_groups <- function(itemGroup, table) {
  if (rlang::is_string(itemGroup)) {
    return(table[[select_columns(table, itemGroup, "itemGroup", "Q")]])
  }
  if (length(itemGroup) != nrow(table)) {
    abort_saltus(c(
      "{.arg itemGroup} has {length(itemGroup)} value{?s} but there are {nrow(table)} items.",
      i = "Give one group per item."
    ))
  }
  if (!is.null(names(itemGroup)) && !anyNA(table$item)) {
    itemGroup <- itemGroup[match_item_names(table$item, names(itemGroup), "itemGroup")]
  }
  plain_column(unname(itemGroup), "itemGroup", text_na = TRUE)
}

# The table's rows for the data's item `columns`, in their order. `subset` says that the user picked
# the columns, so that the table may have more. A column that was `dropped` needs no row.
match_item_table <- function(table, columns, subset, dropped = character()) {
  used <- setdiff(columns, dropped)
  if (!anyNA(table$item)) {
    columns <- columns[columns %in% used | columns %in% respell(table$item, columns)]
  } else {
    if (nrow(table) == length(used) && all(columns[seq_along(used)] == used)) columns <- used
    if (nrow(table) != length(columns)) {
      abort_saltus(c(
        "{.arg Q} has {nrow(table)} row{?s} but {.arg data} has {length(columns)} item{?s}.",
        i = "Give {.arg Q} one row per item, or name the item columns with {.code items =}.",
        i = if (nrow(table) < length(columns)) stopped_early
      ), "item_count", items = length(columns))
    }
    table$item <- columns
  }
  rows <- match_item_names(columns, table$item, "Q")
  unused <- table$item[-rows]
  if (length(unused) > 0 && !subset) {
    abort_saltus(c(
      "{.arg Q} lists {.val {unused}}, which {.arg data} does not have.",
      i = "Remove {cli::qty(unused)}{?that row/those rows}, or name the items with {.code items =}."
    ))
  }
  table <- table[rows, , drop = FALSE]
  table$item <- columns
  table
}

# Checks dimensions, groups and testlets. One class needs no groups, and without them all are 1.
finish_item_table <- function(table, classes) {
  check_item_column(table, "dimension")
  table$dimension <- factor(table$dimension, ordered = FALSE)
  check_limit(nrow(table), 1000, "items", "Q")
  if (!is.null(table[[".loadings"]])) {
    table$.loadings <- table$.loadings[, colSums(table$.loadings) > 0, drop = FALSE]
  }
  check_loadings(item_loadings(table), table$item)
  table$group <- if (length(classes) > 0 && all(classes == 1)) {
    tryCatch(item_group_numbers(table), saltus_error = function(error) 1L)
  } else {
    item_group_numbers(table)
  }
  if (any(classes > 1) || length(classes) == 0) check_anchors(table)
  table$testlet <- read_testlets(table)
  rownames(table) <- NULL
  table[union(c("item", "dimension", "group"), names(table))]
}

check_loadings <- function(loadings, items) {
  check_limit(ncol(loadings), 8, "dimensions", "Q")
  check_limit(nrow(unique(loadings)), most_forms, "combinations of dimensions", "Q")
  lone <- loadings[, colSums(loadings) < 2, drop = FALSE]
  if (ncol(lone) > 0) {
    abort_saltus(c(
      "In {.arg Q}, {.val {items[rowSums(lone) > 0]}} {?is/are} alone on {?its/their} dimension,
       {.val {colnames(lone)}}.",
      i = "Check the spelling, and give each dimension at least two items."
    ))
  }
  if (length(redundant_dimensions(loadings)) > 0) {
    abort_saltus(c(
      "In {.arg Q}, the items cannot tell {.val {redundant_dimensions(loadings)}} from a
       combination of the other dimensions.",
      i = "Give {cli::qty(length(redundant_dimensions(loadings)))}{?it/each} some items of its own,
           or merge dimensions. For a general trait beside specific ones, use {.fn fitMIRT}."
    ))
  }
}

# The dimensions whose columns follow from those before them.
redundant_dimensions <- function(loadings) {
  parts <- qr(1 * loadings)
  colnames(loadings)[parts$pivot[seq_along(parts$pivot) > parts$rank]]
}

item_group_numbers <- function(table) {
  advice <- "Number the item groups 1, 2, ... in the order in which they are mastered, in the
             {.field group} column of {.arg Q} or in {.arg itemGroup}."
  if (all(is.na(table$group))) abort_saltus(c("No item groups are given.", i = advice))
  check_item_column(table, "group")
  group <- table$group
  if (is.ordered(group)) {
    group <- match(group, code_item(fold_text(group), "group", TRUE, TRUE)$values)
  }
  if (is.factor(group)) group <- as_number(levels(group))[group]
  found <- sort(unique(table$group))
  if (!is.numeric(group) || !setequal(group, seq_along(found)) || length(found) < 2) {
    abort_saltus(c(
      "The item groups are {.val {as.character(found)}}, and a stage model needs 1, 2 and so on.",
      i = advice, i = "For a model without stages use {.code classes = 1}."
    ))
  }
  check_limit(length(found), 10, "item groups", "Q")
  as.integer(group)
}

check_anchors <- function(table) {
  loadings <- item_loadings(table)
  unanchored <- redundant_dimensions(loadings[table$group == 1, , drop = FALSE])
  if (length(unanchored) > 0) {
    table <- table[rowSums(loadings[, unanchored, drop = FALSE]) > 0 & table$group > 1, ]
    abort_saltus(c(
      "In {.arg Q}, dimension{?s} {.val {unanchored}} {?has/have} no item of group 1 to
       {?itself/themselves}.",
      i = "Group 1 ties the classes to one scale. Move one of {.val {table$item}} to it, or
           merge dimensions."
    ))
  }
}

# A factor, or NULL. An item that is blank, or alone in its testlet, has none.
read_testlets <- function(table) {
  if (is.null(table[["testlet"]])) {
    return(NULL)
  }
  testlet <- factor(table$testlet, ordered = FALSE)
  testlet[!names_testlet(testlet)] <- NA
  testlet <- factor(testlet, levels(testlet)[tabulate(testlet, nlevels(testlet)) > 1])
  loadings <- item_loadings(table)
  whole <- Filter(function(name) {
    length(redundant_dimensions(cbind(loadings, testlet = testlet %in% name))) > 0
  }, levels(testlet))
  if (length(whole) > 0) {
    abort_saltus(c(
      "In {.arg Q}, testlet{?s} {.val {whole}} {?holds/hold} the very items of a dimension, and
       cannot be told from it.",
      i = "Leave {.field testlet} blank for items that share no passage or stem."
    ))
  }
  if (nlevels(testlet) > 0) testlet
}

check_item_column <- function(table, column) {
  lacking <- table$item[is.na(table[[column]])]
  if (length(lacking) > 0) {
    abort_saltus(c(
      "Column {.val {column}} of {.arg Q} is missing for {.val {lacking}}.",
      i = "If NA is a level there, read the file with {.code na.strings = \"\"} (in readr,
           {.code na = \"\"}). Otherwise fill in the gaps."
    ))
  }
}

# The model matrix `x` of the difficulties with its terms, or NULL when every item is free.
item_design <- function(table, design) {
  design <- design %||% default_design_columns(table)
  if (length(design) == 0 || frees_every_item(design)) {
    return(NULL)
  }
  for (column in intersect(design_columns(design), names(table))) check_item_column(table, column)
  table$group <- factor(table$group)
  table$.loadings <- NULL
  built <- build_design(design, table, "design", table_arg = "Q")
  if (ncol(built$x) == 0) abort_saltus("{.arg design} has no terms. For one, use {.code ~ 1}.")
  check_full_rank(built$x, "design")
  built[c("x", "assign", "labels")]
}

# Every further column that varies, except labels: text or whole numbers that differ for every item.
default_design_columns <- function(table) {
  is_factor <- function(x) {
    values <- length(unique(stats::na.omit(x)))
    label <- numbers_rows(x) || (!is.numeric(x) && values == length(x))
    !label && values > 0 && values + anyNA(x) > 1
  }
  names(Filter(is_factor, table[setdiff(names(table)[-(1:3)], c("testlet", ".loadings"))]))
}

frees_every_item <- function(design) {
  inherits(design, "formula") && identical(all.vars(design), "item") &&
    identical(labels(stats::terms(design)), "item")
}
