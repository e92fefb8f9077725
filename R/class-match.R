# Which classes of separate fits are the same class. Each fit numbers its classes by size, and sizes
# change with the wave or the imputation, so the numbers alone say nothing. A link has the `order`,
# for each class of the first fit that of the second, and its `basis`. It is NULL if unknown.

link_by_labels <- function(fits, classes) {
  names <- lapply(fits, `[[`, "classNames")
  if (!is.null(names[[1]]) && setequal(names[[1]], names[[2]])) {
    list(order = match(names[[1]], names[[2]]), basis = "their names")
  } else if (isTRUE(fits[[1]]$reordered) && isTRUE(fits[[2]]$reordered)) {
    list(order = seq_len(classes), basis = "the order from relabelClasses()")
  }
}

link_by_profiles <- function(profiles) {
  if (is.null(profiles[[1]]) || !identical(dim(profiles[[1]]), dim(profiles[[2]]))) {
    return(NULL)
  }
  order <- nearest_classes(profiles[[1]], profiles[[2]])
  if (classes_differ_alike(profiles[[1]], profiles[[2]][, order, drop = FALSE])) {
    list(order = order, basis = "their answers to the same items")
  }
}

# Whether every two classes differ in about the same direction in both sets of profiles. A change
# that all classes share, as when everyone improves, has no effect on this.
classes_differ_alike <- function(first, second) {
  pairs <- lca_pairs(ncol(first))
  gaps <- lapply(list(first, second), function(x) {
    x[, pairs$class, drop = FALSE] - x[, pairs$versus, drop = FALSE]
  })
  cosines <- colSums(gaps[[1]] * gaps[[2]]) / sqrt(colSums(gaps[[1]]^2) * colSums(gaps[[2]]^2))
  isTRUE(all(cosines > 0.5))
}

# For one fit or two, features x classes: what the classes answer to the items that the fits share.
# Each of `steps` needs only its `responses` and `probabilities`, so the families may differ.
class_profiles <- function(steps) {
  names <- lapply(steps, function(step) names(step$responses$coding))
  places <- same_items(names[[1]], names[[length(names)]])[, seq_along(steps), drop = FALSE]
  parts <- Filter(length, lapply(asplit(places, 1), function(at) {
    item <- Map(function(step, j) step$responses$coding[[j]], steps, at)
    codes <- Map(function(step, j) step$responses$codes[, j], steps, at)
    numbers <- lengths(lapply(item, `[[`, "number")) > 0
    if (all(numbers)) {
      Map(number_profile, codes, steps, stats::sd(unlist(codes), na.rm = TRUE))
    } else if (!any(numbers)) {
      keys <- lapply(item, `[[`, "keys")
      all_keys <- Reduce(union, keys[order(-lengths(keys))])
      Map(function(y, own, step) {
        class_means(outer(match(own, all_keys)[y + 1], seq_along(all_keys)[-1], `>=`), step)
      }, codes, keys, steps)
    }
  }))
  if (length(parts) > 0) {
    lapply(seq_along(steps), function(t) do.call(rbind, lapply(parts, `[[`, t)))
  }
}

# The classes' means and SDs, in a unit that gives the item the weight of a binary one.
number_profile <- function(y, step, scale) {
  y <- (y - mean(y, na.rm = TRUE)) / (2 * scale)
  moments <- class_means(cbind(y, y^2), step)
  rbind(moments[1, ], sqrt(pmax(moments[2, ] - moments[1, ]^2, 0)))
}

class_means <- function(y, step) {
  seen <- !is.na(y[, 1])
  shares <- (step$probabilities * step$responses$weights)[seen, , drop = FALSE] + 1e-100
  crossprod(y[seen, , drop = FALSE], proportions(shares, 2))
}

# The places of the items that two waves share, a pair to a row. Names agree as they stand, or but
# for one word or number that marks the wave: q1_pre is q1_post, and t1_q1 is t2_q1. A number alone
# names no item, so a1 is not b1.
same_items <- function(first, second) {
  found <- match(first, second)
  if (all(is.na(found))) {
    stems <- list(name_stems(first), name_stems(second))
    tries <- lapply(stems[[1]], function(own) lapply(stems[[2]], function(other) match(own, other)))
    tries <- unlist(tries, recursive = FALSE)
    best <- tries[[which.max(vapply(tries, function(x) sum(!is.na(x)), 0))]]
    if (sum(!is.na(best)) >= 2 / 3 * min(length(first), length(second))) found <- best
  }
  cbind(seq_along(first), found)[!is.na(found), , drop = FALSE]
}

# The words and numbers of the names, joined: whole, and without each one that all the names have in
# the same place from their start or their end.
name_stems <- function(names) {
  parts <- regmatches(names, gregexpr("[[:alpha:]]+|[[:digit:]]+", names))
  places <- seq_len(min(lengths(parts)))
  at <- c(
    lapply(places, rep, length(parts)), lapply(places, function(place) lengths(parts) + 1 - place)
  )
  constant <- Filter(function(at) length(unique(Map(`[`, parts, at))) == 1, at)
  shortened <- lapply(constant, function(at) Map(`[`, parts, -at))
  stems <- lapply(shortened, vapply, paste, "", collapse = " ")
  named <- Filter(function(x) all(grepl("[[:alpha:]]", x)) && !anyDuplicated(x), stems)
  c(list(vapply(parts, paste, "", collapse = " ")), named)
}
