# A pattern says which items measure which traits: a 0/1 matrix, items by traits. Its attribute
# "parents" may name, for each trait, the trait that it derives from.

mirt_new_pattern <- function(x, parents = NULL) {
  pattern <- matrix(as.integer(x != 0), nrow(x), dimnames = dimnames(x))
  structure(pattern[, colSums(pattern) > 0, drop = FALSE],
    parents = parents, class = c("mirt_pattern", "matrix", "array")
  )
}

# Reads `Q`. `items` names the rows of a matrix that has no row names, and the positions in a list.
mirt_as_pattern <- function(Q, items = NULL) {
  if (is.list(Q) && inherits(Q[["Q"]], "mirt_pattern")) Q <- Q[["Q"]]
  pattern <- if (is.data.frame(Q) || is.matrix(Q)) {
    mirt_read_table(Q, items)
  } else if (is.list(Q) && length(Q) > 0 && rlang::is_named(Q)) {
    mirt_read_list(Q, items)
  } else {
    abort_argument("Q", "a 0/1 item by trait matrix, or a named list of items per trait", Q)
  }
  for (names in dimnames(pattern)) {
    if (anyDuplicated(names) || anyNA(names)) {
      abort_saltus("{.arg Q} has {.val {unique(names[duplicated(names) | is.na(names)])}} as a
                    missing or repeated name. Give each item and each trait its own name.")
    }
  }
  if (!any(pattern != 0)) abort_saltus("{.arg Q} puts no item on any trait.")
  mirt_new_pattern(pattern, attr(Q, "parents"))
}

mirt_read_table <- function(Q, items) {
  if (is.data.frame(Q)) {
    Q <- as.data.frame(Q)
    filled <- !is.na(Q) & Q != ""
    Q <- Q[rowSums(filled) > 0, colSums(filled) > 0, drop = FALSE]
    if (ncol(Q) > 0 && is.numeric(Q[[1]]) && holds_row_names(Q)) Q <- Q[-1]
    label <- which(tolower(names(Q)) == "item" | !vapply(Q, mirt_is_flag_column, TRUE))[1]
    rows <- if (!is.na(label)) as.character(Q[[label]])
    Q <- as.matrix(Q[setdiff(seq_along(Q), label)])
    if (!is.na(label)) rownames(Q) <- rows
  }
  if (!mirt_is_flag_column(Q) || length(Q) == 0 || !all(Q %in% 0:1)) {
    abort_saltus(c(
      "{.arg Q} must hold only 0 and 1, but has {describe_value(Q[!Q %in% 0:1][1])}.",
      i = "Put 1 where an item measures a trait, and 0 elsewhere."
    ))
  }
  if (is.null(rownames(Q))) {
    if (!is.null(items) && nrow(Q) != length(items)) {
      abort_saltus(c(
        "{.arg Q} has {nrow(Q)} row{?s} but {.arg data} has {length(items)} items.",
        i = "Give {.arg Q} one row per item."
      ))
    }
    rownames(Q) <- items %||% seq_len(nrow(Q))
  }
  traits <- colnames(Q) %||% character(ncol(Q))
  colnames(Q) <- ifelse(traits %in% "", paste0("F", seq_along(traits)), traits)
  unclass(Q)
}

mirt_is_flag_column <- function(x) is.numeric(x) || is.logical(x)

mirt_read_list <- function(Q, items) {
  members <- lapply(Q, function(x) {
    if (is.numeric(x) && length(x) > 0 && !is.null(items)) {
      x <- items[check_count(x, max = length(items), several = TRUE, arg = "Q")]
    }
    if (!is.null(x) && !is.atomic(x)) abort_argument("Q", "a list of item names or positions", x)
    as.character(x)
  })
  rows <- unique(unlist(members))
  matrix(unlist(lapply(members, function(x) rows %in% x)), length(rows), length(Q),
    dimnames = list(rows, names(Q))
  )
}

#' Edit a theory of which items measure which traits
#'
#' Each function takes a pattern and returns a new one, so that a rival theory is one line.
#'
#' * `keepItems()` keeps the given items, in the given order.
#' * `dropTraits()` removes traits.
#' * `mergeTraits()` moves the items of `traits` to the trait `into`, which may be new.
#' * `replaceTrait()` moves the items of one trait to every trait in `by`.
#' * `foldTraits()` merges each of `traits` into the trait that it derives from.
#'
#' A trait left with no items disappears.
#'
#' @param Q A 0/1 matrix or data frame of items by traits, a named list of the items of each trait,
#'   or [fciPrinciples].
#' @param items Item names.
#' @param traits,trait Trait names.
#' @param into,by The traits that take over the items.
#' @param parents What each trait derives from, as a character vector named by trait. The pattern of
#'   [fciPrinciples] carries its own, and edits keep it.
#' @param ... For `dropTraits()` and `mergeTraits()`, more trait names.
#' @return A 0/1 matrix of items by traits, of class `mirt_pattern`, for the argument `Q` of
#'   [fitMIRT()].
#' @seealso [checkIdentification()], [compareTheories()]
#' @examples
#' model1 <- keepItems(fciPrinciples, names(fciModel3Sim))
#' model2 <- foldTraits(model1, paste0("LM", 1:11))
#' model3 <- dropTraits(model2, "RS1")
#' model3
#' mergeTraits(model3, "DF3", into = "L2")
#' replaceTrait(model3, "L1", by = c("L2", "DF2"))
#' @name mirt-patterns
NULL

#' @rdname mirt-patterns
#' @export
keepItems <- function(Q, items) {
  Q <- mirt_as_pattern(Q)
  mirt_check_names(items, rownames(Q), "items")
  mirt_new_pattern(Q[unique(items), , drop = FALSE], attr(Q, "parents"))
}

#' @rdname mirt-patterns
#' @export
dropTraits <- function(Q, traits, ...) {
  Q <- mirt_as_pattern(Q)
  mirt_move_items(Q, mirt_check_traits(Q, mirt_more_traits(traits, ...), "traits"), character())
}

#' @rdname mirt-patterns
#' @export
mergeTraits <- function(Q, traits, ..., into = traits[1]) {
  Q <- mirt_as_pattern(Q)
  merged <- mirt_check_traits(Q, mirt_more_traits(traits, ...), "traits")
  if (!rlang::is_string(into) || into == "") abort_argument("into", "one trait name", into)
  if (all(merged == into)) {
    abort_saltus("There is nothing to merge {.val {into}} with. Name another, or give {.arg into}.")
  }
  mirt_move_items(Q, merged, into)
}

#' @rdname mirt-patterns
#' @export
replaceTrait <- function(Q, trait, by) {
  Q <- mirt_as_pattern(Q)
  if (!rlang::is_string(trait)) abort_argument("trait", "one trait name", trait)
  if (!is.character(by) || length(by) == 0 || any(by %in% c(NA, ""))) {
    abort_argument("by", "trait names", by)
  }
  mirt_move_items(Q, mirt_check_traits(Q, trait, "trait"), unique(by))
}

#' @rdname mirt-patterns
#' @export
foldTraits <- function(Q, traits, parents = NULL) {
  Q <- mirt_as_pattern(Q)
  parents <- parents %||% attr(Q, "parents")
  if (!is.character(parents) || !rlang::is_named(parents)) {
    abort_argument("parents", "a named vector, such as c(child = \"parent\")", parents)
  }
  attr(Q, "parents") <- parents
  for (trait in mirt_check_traits(Q, traits, "traits")) {
    line <- trait
    while (line[1] %in% traits && !anyDuplicated(line)) line <- c(unname(parents[line[1]]), line)
    if (line[1] %in% c(NA, "") || anyDuplicated(line)) {
      abort_saltus("{.val {line[2]}} derives from no other trait, so it cannot be folded.")
    }
    Q <- mirt_move_items(Q, trait, line[1])
  }
  Q
}

mirt_more_traits <- function(traits, ...) {
  named <- setdiff(names(list(...)), "")
  if (length(named) > 0) abort_saltus("Unknown argument{?s}: {.arg {named}}.")
  c(traits, ...)
}

# A trait of the theory that has lost all its items may still be named.
mirt_check_traits <- function(Q, traits, arg) {
  mirt_check_names(traits, union(colnames(Q), names(attr(Q, "parents"))), arg)
}

mirt_check_names <- function(x, known, arg) {
  if (!is.character(x) || length(x) == 0) abort_argument(arg, "one or more names", x)
  if (!all(x %in% known)) {
    abort_saltus(c(
      "{.arg {arg}} names {.val {setdiff(x, known)}}, which {.arg Q} does not have.",
      i = "It has {.val {known}}."
    ))
  }
  x
}

# Takes the items off the traits `from` and puts them on each of the traits `to`.
mirt_move_items <- function(Q, from, to) {
  added <- setdiff(to, colnames(Q))
  pattern <- cbind(unclass(Q), matrix(0L, nrow(Q), length(added), dimnames = list(NULL, added)))
  leaving <- colnames(pattern) %in% from
  moved <- rowSums(pattern[, leaving, drop = FALSE]) > 0
  pattern[, leaving] <- 0L
  pattern[moved, to] <- 1L
  mirt_new_pattern(pattern, attr(Q, "parents"))
}

#' @export
print.mirt_pattern <- function(x, ...) {
  members <- vapply(seq_len(ncol(x)), function(k) toString(rownames(x)[x[, k] != 0]), "")
  print_title(
    cli::pluralize("Pattern of {nrow(x)} item{?s} on {ncol(x)} trait{?s}"),
    stats::setNames(members, colnames(x))
  )
  invisible(x)
}
