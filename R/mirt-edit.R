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
  items <- mirt_check_names(respell(items, rownames(Q)), rownames(Q), "items")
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
