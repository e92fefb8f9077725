# Item names come from several files and typists. Whatever matches items by name does so here.

# `x`, with each name spelt as in `names` where the two differ only as readers and typists make them
# differ: in case, spaces, dots, underscores or stored accents. Names that this would confuse with
# another of their own list must match exactly.
respell <- function(x, names) {
  if (!is.character(x) || all(x %in% names) || !all(validEnc(x))) {
    return(x)
  }
  own <- loose_name(x)
  known <- loose_name(names)
  alike <- c(own[duplicated(own)], known[duplicated(known)])
  found <- match(own, known)
  changed <- !is.na(found) & !is.na(x) & !own %in% alike
  replace(x, changed, names[found[changed]])
}

loose_name <- function(x) chartr("_", ".", tolower(make.names(fold_case(trim_text(x)))))

# Where each of `items` is among the `names` that the argument `arg` lists.
match_item_names <- function(items, names, arg) {
  found <- match(items, respell(names, items))
  if (anyNA(found)) {
    abort_saltus(c(
      "{.arg {arg}} has no entry for {.val {items[is.na(found)]}}.",
      i = "It has {length(names)} item{?s}: {.val {names}}.",
      i = "Items are matched by name. If a column of {.arg data} is not an item, name the item
           columns with {.code items =}.",
      i = if (length(names) < length(items)) stopped_early
    ))
  }
  found
}
