# Which classes of separate fits are the same class. Each fit numbers its classes by size, and sizes
# change over time, so the numbers alone say nothing.

# By wave: the fit's classes in their matched `order`, and the `basis` of the match, which is
# "start" for a wave that was matched with no other before it. Numbers that the user chose come
# first, so that they stay.
transition_match <- function(fits, steps) {
  chosen <- vapply(fits, function(fit) 2 * isTRUE(fit$reordered) + !is.null(fit$classNames), 0)
  orders <- lapply(unname(steps), function(step) seq_len(step$classes))
  basis <- rep(NA_character_, length(fits))
  while (anyNA(basis)) {
    links <- index_grid(to = which(!is.na(basis)), from = which(is.na(basis)))
    link <- NULL
    for (i in order(-chosen[links$from], abs(links$from - links$to))) {
      pair <- c(links$to[i], links$from[i])
      link <- transition_link(fits[pair], steps[pair])
      if (!is.null(link)) break
    }
    if (is.null(link)) {
      basis[which.max(ifelse(is.na(basis), chosen, -1))] <- "start"
    } else {
      orders[[pair[2]]] <- link$order[orders[[pair[1]]]]
      basis[pair[2]] <- link$basis
    }
  }
  list(orders = orders, basis = basis, complete = sum(basis == "start") == 1)
}

# For each class of the first fit, the class of the second that goes with it; NULL if unknown.
transition_link <- function(fits, steps) {
  names <- lapply(fits, `[[`, "classNames")
  if (steps[[1]]$classes != steps[[2]]$classes) {
    return(NULL)
  }
  if (!is.null(names[[1]]) && setequal(names[[1]], names[[2]])) {
    return(list(order = match(names[[1]], names[[2]]), basis = "their names"))
  }
  if (isTRUE(fits[[1]]$reordered) && isTRUE(fits[[2]]$reordered)) {
    return(list(order = seq_len(steps[[1]]$classes), basis = "the order from relabelClasses()"))
  }
  profiles <- transition_profiles(steps)
  if (is.null(profiles)) {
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

# For each of two waves, features x classes: what the classes answer to the items that the waves
# share. It needs only the answers and the posterior, so the fits may be of different families.
transition_profiles <- function(steps) {
  codings <- lapply(steps, function(step) step$responses$coding)
  pairs <- same_items(names(codings[[1]]), names(codings[[2]]))
  parts <- Filter(length, Map(function(a, b) {
    item <- list(codings[[1]][[a]], codings[[2]][[b]])
    codes <- list(steps[[1]]$responses$codes[, a], steps[[2]]$responses$codes[, b])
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
  }, pairs[, 1], pairs[, 2]))
  if (length(parts) > 0) lapply(1:2, function(t) do.call(rbind, lapply(parts, `[[`, t)))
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

# The places of the items that two waves share, a pair to a row. Names agree as they stand, or once
# the text with which all of a wave's names begin or end is gone: q1_pre is q1_post.
same_items <- function(first, second) {
  found <- match(first, second)
  if (all(is.na(found))) {
    stems <- lapply(list(first, second), strip_affixes)
    found <- match(stems[[1]], stems[[2]])
    if (max(mean(!is.na(found)), mean(stems[[2]] %in% stems[[1]])) < 2 / 3) found[] <- NA
  }
  cbind(seq_along(first), found)[!is.na(found), , drop = FALSE]
}

strip_affixes <- function(names) {
  shared <- function(part) {
    sum(vapply(seq_len(min(nchar(names))), function(n) length(unique(part(n))) == 1, TRUE))
  }
  names <- substring(names, shared(function(n) substr(names, 1, n)) + 1)
  substr(names, 1, nchar(names) - shared(function(n) substring(names, nchar(names) - n + 1)))
}

# The step in which class k is what class order[k] was.
transition_reorder <- function(step, order) {
  densities <- step$densities
  step$densities <- function(parameters) densities(parameters)[, order, drop = FALSE]
  step
}

# What the printout says of the match.
transition_match_facts <- function(match, labels) {
  moved <- vapply(match$orders, is.unsorted, TRUE)
  matched <- match$basis != "start"
  basis <- paste(unique(match$basis[matched]), collapse = " and ")
  c(
    Matching = if (match$complete) {
      paste("classes have one number in all waves, by", basis)
    } else {
      paste0(
        "classes with one number need not be alike",
        if (any(matched)) sprintf("; only %s matched, by %s", toString(labels[matched]), basis)
      )
    },
    Renumbered = if (any(moved)) {
      paste(
        sprintf("%s has its fit's classes %s", labels, lapply(match$orders, toString))[moved],
        collapse = "; "
      )
    }
  )
}

transition_abort_unmatched <- function(match, labels) {
  abort_saltus(c(
    "{.arg stationary} needs to know which classes are the same in all waves, and those of
     {.val {labels[match$basis == 'start']}} cannot be matched: their items have other names or
     answers, or their classes do not answer alike.",
    i = "Give the classes of every fit the same names, or the same order, with
         {.fn relabelClasses}."
  ), "unmatched")
}
