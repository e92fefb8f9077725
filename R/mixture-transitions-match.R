# Which classes are the same in the waves of fitTransitions(). See R/class-match.R.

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
  if (steps[[1]]$classes == steps[[2]]$classes) {
    link_by_labels(fits, steps[[1]]$classes) %||% link_by_profiles(class_profiles(steps))
  }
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

transition_match_note <- function(fit) {
  if (!isTRUE(fit[["matched"]])) {
    paste(
      "A wave that is not matched keeps the class numbers of its own fit.",
      if (length(unique(fit$model$counts)) == 1) "relabelClasses() can make them correspond."
    )
  }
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
