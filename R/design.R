# Model matrices from users' columns: person covariates and item design factors.

# The columns that a one-sided formula or a vector of names refers to.
design_columns <- function(spec) if (inherits(spec, "formula")) all.vars(spec) else spec

# Main effects of the named columns. It is built as a call, so names are never parsed.
main_effects <- function(columns) {
  sum <- Reduce(function(left, right) call("+", left, right), lapply(columns, as.name)) %||% 1
  stats::as.formula(call("~", sum), env = baseenv())
}

# A formula without its left side, which may say what is predicted but not bring another column.
right_side <- function(formula, table, arg) {
  left <- setdiff(intersect(all.vars(rlang::f_lhs(formula)), names(table)), "class")
  if (length(left) > 0) {
    abort_saltus(c(
      "{.arg {arg}} has {.val {left}} on its left side, where it would play no part.",
      i = "Give a one-sided formula, such as {.code ~ age}. For an outcome use {.fn fitDistal}."
    ))
  }
  rlang::new_formula(NULL, rlang::f_rhs(formula), environment(formula))
}

# An environment with the functions that `call` finds in `env`. A fit keeps this one, and so neither
# loses a local function nor saves everything beside it.
functions_called <- function(call, env) {
  names <- setdiff(all.names(call), c(all.vars(call), "::", ":::"))
  found <- mget(names, env %||% baseenv(), "function", list(NULL), inherits = TRUE)
  inherited <- mget(names, baseenv(), "function", list(NULL))
  list2env(found[!mapply(identical, found, inherited)], parent = baseenv())
}

# `spec` is a formula or column names. The result has
#   x       rows of `table` x terms, with NA in rows that lack a covariate
#   assign  the term of each column of x (0 for the intercept), and `labels`, the terms' names
#   recipe  what apply_design() needs to code and screen new rows
#   table   the plain columns that the formula uses
# Factor levels that do not occur in `rows` are dropped.
build_design <- function(spec, table, arg, rows = seq_len(nrow(table)),
                         contrast = "contr.treatment", table_arg = "data") {
  if (is.character(spec)) spec <- main_effects(spec)
  check_class(spec, "formula", "a formula or column names", arg)
  spec <- right_side(spec, table, arg)
  frame <- design_frame(spec, table, arg, table_arg, seq_len(nrow(table)) %in% rows)
  terms <- attr(frame, "terms")
  if (!is.null(attr(terms, "offset"))) {
    abort_saltus("{.arg {arg}} has an {.fn offset}, which these models do not take.")
  }
  environment(terms) <- functions_called(attr(terms, "predvars"), environment(spec))
  check_several_rows(table, table_arg)
  used <- frame[rows, , drop = FALSE]
  empty <- names(used)[blank_columns(used)]
  if (length(empty) > 0) {
    abort_saltus("{.arg {arg}} uses {.val {empty}}, which {?is/are} missing in every row.")
  }
  used <- used[rowSums(is.na(used)) == 0, , drop = FALSE]
  constant <- names(used)[vapply(used, function(x) NROW(unique(x)) < 2, TRUE)]
  if (length(constant) > 0) {
    abort_saltus(c(
      "{.arg {arg}} uses {.val {constant}}, which {?does/do} not vary over the complete rows.",
      i = "Leave {cli::qty(constant)}{?it/them} out."
    ))
  }
  levels <- lapply(Filter(Negate(is.numeric), used), function(x) levels(factor(x)))
  check_design_size(levels, frame, arg)
  known <- lapply(Filter(is.numeric, attr(frame, "columns")), function(x) known_values(x[rows]))
  recipe <- list(
    terms = terms, levels = levels, contrast = contrast, known = known, na = attr(table, "na_codes")
  )
  x <- design_matrix(frame, recipe)
  list(
    x = x[, , drop = FALSE], assign = attr(x, "assign"),
    labels = unquote_names(attr(terms, "term.labels")), recipe = recipe,
    table = attr(frame, "columns")
  )
}

# An ID among the covariates would ask for a column per person, and interactions multiply columns.
check_design_size <- function(levels, frame, arg) {
  sizes <- lengths(levels)
  if (any(sizes > 1000)) {
    abort_saltus(c(
      "{.arg {arg}} uses {.val {names(which.max(sizes))}}, which has {max(sizes)} different values,
       like an ID or free text.",
      i = "Leave it out, or make it a number."
    ), "limit")
  }
  widths <- replace(vapply(frame, NCOL, 0), names(sizes), sizes)
  uses <- attr(attr(frame, "terms"), "factors")
  columns <- if (length(uses) > 0) sum(apply(widths^(uses > 0), 2, prod)) else 1
  check_room(nrow(frame), columns, advice = "Use fewer terms, or factors with fewer levels.")
}

# Columns that a fit keeps, or that were made from those, are not screened again.
apply_design <- function(recipe, table, arg = "newdata") {
  names(table) <- respell(names(table), all.vars(recipe$terms))
  frame <- design_frame(recipe$terms, table, "formula", arg, known = recipe$known)
  for (name in names(frame)) {
    known <- recipe$levels[[name]]
    x <- frame[[name]]
    unseen <- if (!is.null(known) || !is.numeric(x)) x[!is.na(x) & is.na(match_level(x, known))]
    if (length(unseen) > 0) {
      abort_saltus(c(
        "{.arg {arg}} has {.val {as.character(unseen[1])}} in {.val {name}}, which the fit never
         saw.",
        i = if (is.null(known)) "Use numbers." else "Use {.or {.val {known}}}."
      ))
    }
  }
  design_matrix(frame, recipe)[, , drop = FALSE]
}

# The model frame, with the plain `columns` behind it as an attribute.
design_frame <- function(formula, table, arg, table_arg, counted = TRUE, known = list()) {
  names <- all.vars(formula)
  if (length(names) > 0) select_columns(table, names, arg, table_arg)
  columns <- read_columns(table, names, "covariate")
  if (inherits(table, "saltus_table")) screen_columns(columns, "covariate", counted, known = known)
  columns[] <- lapply(columns, as_covariate)
  frame <- rlang::try_fetch(
    stats::model.frame(formula, columns, na.action = stats::na.pass),
    error = function(error) {
      abort_saltus("{.arg {arg}} could not be evaluated: {conditionMessage(error)}")
    }
  )
  infinite <- names(frame)[vapply(frame, function(x) any(is.infinite(x)), TRUE)]
  if (length(infinite) > 0) {
    abort_saltus("{.val {infinite}} in {.arg {arg}} {?is/are} infinite in some rows. Use NA there.")
  }
  structure(frame, columns = columns)
}

# A labelled column is a factor when every one of its values has a label.
as_covariate <- function(x) {
  labels <- sort(attr(x, "labels"))
  if (length(labels) > 0 && all(is.na(x) | x %in% labels)) {
    factor(x, labels, names(labels))
  } else {
    structure(x, labels = NULL, from_text = NULL, sorted = NULL, no_codes = NULL)
  }
}

match_level <- function(x, known) {
  seen <- unique(x)
  match(text_key(seen), text_key(known))[match(x, seen)]
}

design_matrix <- function(frame, recipe) {
  for (name in names(recipe$levels)) {
    known <- recipe$levels[[name]]
    frame[[name]] <- factor(known[match_level(frame[[name]], known)], known)
  }
  contrasts <- lapply(recipe$levels, function(known) {
    coding <- getExportedValue("stats", recipe$contrast)(known)
    colnames(coding) <- colnames(coding) %||% known[-length(known)]
    coding
  })
  x <- stats::model.matrix(recipe$terms, frame, if (length(contrasts) > 0) contrasts)
  dimnames(x) <- list(NULL, unquote_names(colnames(x)))
  x
}

unquote_names <- function(x) gsub("`", "", x, fixed = TRUE)

# Refuses a model matrix with columns that the others determine.
check_full_rank <- function(x, arg) {
  parts <- qr(x)
  if (parts$rank < ncol(x)) {
    abort_saltus(c(
      "{.arg {arg}} is collinear: {.val {colnames(x)[parts$pivot[(parts$rank + 1):ncol(x)]]}}
       follow{?s/} from the other terms.",
      i = "Leave out one of the columns that say the same thing."
    ))
  }
}

# An argument that is a formula or column names, checked against `table`.
covariate_spec <- function(spec, table, arg) {
  if (!is.null(spec) && !is.character(spec)) {
    spec <- right_side(check_class(spec, "formula", "a formula or column names", arg), table, arg)
  }
  if (length(design_columns(spec)) > 0) select_columns(table, design_columns(spec), arg)
  spec
}
