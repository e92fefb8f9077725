# Which of the traits' means and SDs are estimated.
#
# The answers have the same distribution if a trait's origin or unit is changed in some group or
# class, and the items' parameters change to match. Each item parameter that is fixed, or equal to
# another, forbids some of those changes, which gives linear equations in them. For each change that
# is still allowed, one mean is fixed at 0 or one SD at 1 by convention: the reference's before any
# other, an earlier trait's before a later one's, and a general trait's last. Constraints on the
# means and SDs themselves are hypotheses, and so take no part.

# For `mu` and for `sd`, traits x cells: the position of the one whose convention sets its scale, or
# 0 if anchors do. It is estimated unless that position is its own. `id` numbers the values, alike
# where they are equal; it is 0 for those that are fixed, at `held`, and NA for those that are
# absent.
mirt_scale_conventions <- function(model, id, held) {
  slots <- model$slots
  unseen <- !model$seen[slots$item, , drop = FALSE]
  id[which(unseen | (slots$kind == "a" & id == 0 & held == 0))] <- NA
  slopes <- which(!is.na(id) & slots$kind == "a")
  node <- slots$trait[row(id)[slopes]] + model$shape$traits * (col(id)[slopes] - 1)
  partner <- node[match(id[slopes], id[slopes])] * (id[slopes] != 0)
  links <- vctrs::vec_unique(cbind(node, partner)[node != partner, , drop = FALSE])
  nodes <- seq_len(model$shape$traits * ncol(id))
  units <- outer(links[, 1], nodes, `==`) - outer(links[, 2], nodes, `==`)
  if (nrow(units) > 0) units[, mirt_weak_traits(model, id, held)] <- 0
  equations <- list(mu = mirt_origin_equations(model, id, held, slopes), sd = units)
  lapply(equations, mirt_solve_conventions, model)
}

mirt_solve_conventions <- function(equations, model) {
  follows <- matrix(seq_len(ncol(equations)), model$shape$traits)
  if (any(equations != 0)) {
    traits <- order(colnames(model$pattern) %in% model$general)
    last_first <- rev(c(follows[traits, model$reference], follows[traits, -model$reference]))
    solved <- qr(equations[, last_first, drop = FALSE])
    estimated <- seq_len(solved$rank)
    sorted <- last_first[solved$pivot]
    moves <- backsolve(solved$qr, solved$qr[estimated, , drop = FALSE], solved$rank)
    moved <- cbind(abs(moves[, -estimated, drop = FALSE]) > 1e-7, TRUE)
    follows[sorted[estimated]] <- c(sorted[-estimated], 0L)[max.col(moved, "first")]
  }
  follows
}

# The reference's traits that have so few items that a fixed slope is needed to identify the others,
# and cannot identify the SD too.
mirt_weak_traits <- function(model, id, held) {
  if (is.null(model$constraints) || any(model$kinds > 3)) {
    return(integer())
  }
  slopes <- matrix(id[model$slots$kind == "a", model$reference], nrow(model$pattern), byrow = TRUE)
  index <- mirt_number_slopes(model$pattern & !is.na(slopes), mirt_is_rasch(model$types))
  loose <- if (any(index > 0)) mirt_rank(index, model$independent)$loose else index > 0
  which(colSums(loose & slopes != 0) > 0) + model$shape$traits * (model$reference - 1)
}

# Constraints x (traits x cells): how a change of origin would break each constraint on the
# intercepts and shifts. `slopes` are the positions of the slopes that are not 0.
mirt_origin_equations <- function(model, id, held, slopes) {
  slots <- model$slots
  traits <- model$shape$traits
  at <- which(!is.na(id) & slots$kind %in% c("d", "shift"))
  rows <- match(slots$item, mirt_row_items(model))
  rows[slots$kind %in% c("d", "g")] <- mirt_predictor_rows(model)
  slot <- row(id)[at]
  shift <- slots$kind[slot] == "shift"
  # The intercepts of an item with shifts are those of the reference.
  cell <- ifelse(composite_shifted(model)[slots$item[slot]] & !shift, model$reference, col(id)[at])
  own <- cbind(rows[slot], cell, shift)
  first <- match(id[at], id[at])
  links <- cbind(own, own[first, , drop = FALSE] * (id[at] != 0))
  links <- vctrs::vec_unique(links[first != seq_along(at) | id[at] == 0, , drop = FALSE])
  if (nrow(links) == 0) {
    return(matrix(0, 0, traits * ncol(id)))
  }
  # With one trait and no constraints, only an item's own slope appears in its equations.
  a <- 1 + 0 * held
  if (traits > 1 || !is.null(model$constraints)) {
    sets <- seq_len(max(rows, na.rm = TRUE))
    sets[rows[slot]] <- rows[slot][joined_sets(rows[slot], ifelse(id[at] == 0, -at, id[at]))]
    a <- mirt_generic_slopes(model, id, held, slopes, sets)
  }
  change <- function(link) {
    moves <- matrix(0, nrow(link), traits * ncol(id))
    used <- which(link[, 1] > 0)
    reference <- rep(model$reference, length(used))
    for (k in seq_len(traits)) {
      slope <- a[cbind(k + traits * (link[used, 1] - 1), link[used, 2])]
      moves[cbind(used, k + traits * (reference - 1))] <- -slope * link[used, 3]
      moves[cbind(used, k + traits * (link[used, 2] - 1))] <- slope
    }
    moves
  }
  change(links[, 1:3, drop = FALSE]) - change(links[, 4:6, drop = FALSE])
}

# Values x cells: slopes that meet the constraints, and are otherwise arbitrary. But they are alike
# in all cells, and in the `sets` of rows whose intercepts are tied, since a mean that only a
# difference of such slopes identifies cannot be estimated.
mirt_generic_slopes <- function(model, id, held, at, sets) {
  slots <- model$slots
  traits <- model$shape$traits
  slot <- row(id)[at]
  ranks <- model$pattern %*% upper.tri(diag(traits), diag = TRUE)
  rank <- ranks[cbind(slots$item[slot], slots$trait[slot])]
  fixed <- id[at] == 0
  equal <- joined_sets(sets[(slot - 1) %/% traits + 1] * traits + rank, ifelse(fixed, -at, id[at]))
  known <- ifelse(fixed, held[at], held[at][fixed][match(equal, equal[fixed])])
  replace(0 * held, at, ifelse(is.na(known), 2 + sin(equal^2), known))
}

# For each element, the first of those that it is joined with by equal values of `a` or of `b`.
joined_sets <- function(a, b) {
  least <- function(x, by) sort(x)[match(by, by[order(x)])]
  sets <- match(a, a)
  repeat {
    joined <- least(least(sets, b), a)
    if (identical(joined, sets)) {
      return(sets)
    }
    sets <- joined
  }
}

# By trait: whether the constraints identify the reference's mean or SD, as `kind` says.
mirt_is_linked <- function(model, kind) {
  follows <- model$map$conventions[[kind]]
  (follows != seq_along(follows))[, model$reference]
}

# A covariate's effect is identified only if it varies among the persons who answered one item, or
# items whose intercepts are tied or fixed.
mirt_check_covariates_linked <- function(model, responses, v) {
  slots <- model$slots
  index <- model$map$index[, model$reference]
  forms <- tapply(index[slots$kind == "d"], slots$item[slots$kind == "d"], min)
  for (k in seq_len(model$shape$traits)) {
    x <- scale(v[, index[slots$kind == "delta" & slots$trait == k] > 0, drop = FALSE])
    if (ncol(x) == 0) next
    items <- split(which(model$pattern[, k]), forms[model$pattern[, k]])
    within <- Reduce(`+`, lapply(items, function(own) {
      answered <- has_answer(responses$codes[, own, drop = FALSE])
      crossprod(scale(x[answered, , drop = FALSE], scale = FALSE))
    }))
    axes <- eigen(within / nrow(x), symmetric = TRUE)
    absorbed <- rowSums(axes$vectors[, axes$values < 1e-10, drop = FALSE]^2) > 1e-6
    if (any(absorbed)) {
      abort_saltus(c(
        "No item of {.val {colnames(model$pattern)[k]}} links persons who differ in
         {.val {colnames(x)[absorbed]}}, so its effect cannot be told from the items' difficulty.",
        i = "Leave it out of {.arg traitCovariates}, or link the forms with {.arg fixed} or
             {.arg tied}."
      ), "identification")
    }
  }
}

# Fixes the means and SDs that are conventions, and any that are tied to them. They stay terms only
# if a constraint names them.
mirt_fix_conventions <- function(model) {
  map <- model$map
  conventional <- array(FALSE, dim(map$index))
  for (kind in names(map$conventions)) {
    follows <- map$conventions[[kind]]
    conventional[model$slots$kind == kind, ] <- follows == seq_along(follows)
  }
  fixed <- map$index != 0 & map$index %in% map$index[conventional]
  named <- map$term %in% c(names(model$constraints$fixed), unlist(model$constraints$tied))
  if (any(fixed & named)) {
    model$constraints$fixed[map$term[fixed & named]] <- map$held[fixed & named]
  }
  model$map$index[fixed] <- 0
  model$map$term[conventional & !named] <- NA
  model$terms <- vctrs::vec_slice(model$terms, !is.na(model$map$term[model$terms$at]))
  model
}
