# Model matrices from users' columns: person covariates and item design factors.

# The columns that a one-sided formula or a vector of names refers to.
design_columns <- function(spec) if (inherits(spec, "formula")) all.vars(spec) else spec

# Main effects of the named columns. It is built as a call, so names are never parsed.
main_effects <- function(columns) {
  sum <- Reduce(function(left, right) call("+", left, right), lapply(columns, as.name)) %||% 1
  stats::as.formula(call("~", sum), env = baseenv())
}

# `spec` is a formula, whose left side is ignored, or column names. The result has
#   x       rows of `table` x terms, with NA in rows that lack a covariate
#   assign  the term of each column of x (0 for the intercept), and `labels`, the terms' names
#   recipe  what apply_design() needs to code new rows
# Factor levels that do not occur in `rows` are dropped.
build_design <- function(spec, table, arg, rows = seq_len(nrow(table)),
                         contrast = "contr.treatment", table_arg = "data") {
  if (is.character(spec)) spec <- main_effects(spec)
  check_class(spec, "formula", "a formula or column names", arg)
  spec <- rlang::new_formula(NULL, rlang::f_rhs(spec), environment(spec))
  frame <- design_frame(spec, table, arg, table_arg)
  terms <- attr(frame, "terms")
  # A formula's environment would otherwise be saved with the fit.
  environment(terms) <- globalenv()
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
  recipe <- list(terms = terms, levels = levels, contrast = contrast)
  x <- design_matrix(frame, recipe)
  list(
    x = x[, , drop = FALSE], assign = attr(x, "assign"),
    labels = unquote_names(attr(terms, "term.labels")), recipe = recipe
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
  check_memory(24 * nrow(frame) * columns, "Use fewer terms, or factors with fewer levels.")
}

apply_design <- function(recipe, table, arg = "newdata") {
  names(table) <- respell(names(table), all.vars(recipe$terms))
  frame <- design_frame(recipe$terms, table, "formula", arg)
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

design_frame <- function(formula, table, arg, table_arg) {
  names <- all.vars(formula)
  if (length(names) > 0) select_columns(table, names, arg, table_arg)
  columns <- new_table(Map(clean_covariate, table[names], names), nrow(table))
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
  frame
}

# A labelled column is a factor when every one of its values has a label.
clean_covariate <- function(x, name) {
  x <- plain_column(x, name)
  check_not_mistyped(x, name)
  labels <- sort(attr(x, "labels"))
  if (length(labels) > 0 && all(is.na(x) | x %in% labels)) {
    factor(x, labels, names(labels))
  } else {
    structure(x, labels = NULL, from_text = NULL)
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
