#' Check which slopes a pattern identifies
#'
#' Answers tell about slopes through the correlations between items. This function counts how many
#' independent ways the standardised loadings and trait correlations of a pattern can move those
#' correlations, and names the parameters that can be traded against others with no effect. It needs
#' no data, and [fitMIRT()] runs it before every constrained fit.
#'
#' An uncorrelated trait with one item is not identified. With two items only the product of its
#' slopes is. Such slopes are informed by nothing but the exact shape of the logistic curve.
#'
#' @inheritParams fitMIRT
#' @param ... Not used.
#' @return A list of class `mirt_identification`:
#'   * `identified`: whether every parameter is.
#'   * `parameters` and `rank`: how many slopes and correlations are written, and how many count.
#'     Intercepts are in neither figure.
#'   * `slopes`: a data frame with `item`, `trait` and `identified`, which `tidy()` also gives.
#'   * `traits`: a data frame with each `trait`, its number of `items`, and `identified`.
#'   * `correlations`: a data frame with each free correlation's `term`, and `identified`.
#' @examples
#' checkIdentification(list(speed = c("a", "b"), power = c("c", "d", "e", "f")), general = TRUE)
#' @export
checkIdentification <- function(Q, general = FALSE, correlated = NULL, ...) {
  check_dots_empty(...)
  theory <- mirt_theory(mirt_as_pattern(Q), general, correlated)
  pattern <- theory$pattern
  found <- mirt_rank(mirt_number_slopes(pattern), theory$independent)
  cells <- which(pattern, arr.ind = TRUE)
  structure(
    list(
      identified = found$rank == found$parameters, parameters = found$parameters, rank = found$rank,
      slopes = data.frame(
        item = rownames(pattern)[cells[, 1]], trait = colnames(pattern)[cells[, 2]],
        identified = !found$loose[cells]
      ),
      traits = data.frame(
        trait = colnames(pattern), items = colSums(pattern),
        identified = colSums(found$loose) == 0, row.names = NULL
      ),
      correlations = data.frame(
        term = mirt_correlation_terms(colnames(pattern), theory$independent),
        identified = !found$loose_correlations
      )
    ),
    class = "mirt_identification"
  )
}

# A logical pattern with its `general` trait, if any, and the number of leading traits that are
# `independent` of all others. A trait of Q's own that has every item is the general one.
mirt_theory <- function(Q, general, correlated) {
  pattern <- matrix(Q != 0, nrow(Q), dimnames = dimnames(Q))
  pattern <- pattern[, colSums(pattern) > 0, drop = FALSE]
  if (check_flag(general) && !any(colSums(!pattern) == 0)) {
    pattern <- cbind(TRUE, pattern)
    colnames(pattern)[1] <- rev(make.unique(c(colnames(pattern)[-1], "G")))[1]
  }
  check_limit(ncol(pattern), mirt_limits$traits, "traits", "Q")
  check_limit(sum(pattern), mirt_limits$parameters, "slopes", "Q")
  full <- utils::head(which(colSums(!pattern) == 0), 1)
  correlated <- check_flag(correlated %||% (length(full) == 0), "correlated")
  list(
    pattern = pattern[, union(if (correlated) full, seq_len(ncol(pattern))), drop = FALSE],
    general = names(full), independent = if (correlated) length(full) else ncol(pattern)
  )
}

# Each slope's parameter number, or 0. Within a trait, the slopes marked `tied` share one.
mirt_number_slopes <- function(pattern, tied = FALSE) {
  label <- ifelse(pattern & tied, -col(pattern), seq_along(pattern))[pattern]
  replace(pattern * 0L, pattern, match(label, unique(label)))
}

# The pairs of traits whose correlation is free, in the engine's order.
mirt_free_pairs <- function(traits, independent) {
  cells <- diag(traits)
  which(upper.tri(cells) & row(cells) > independent, arr.ind = TRUE)
}

mirt_correlation_terms <- function(traits, independent) {
  pairs <- mirt_free_pairs(length(traits), independent)
  term_names("cor", traits[pairs[, 1]], traits[pairs[, 2]])
}

# The rank of the map from loadings L and correlations Phi to L Phi L' at the pairs of items that
# were answered `together` (see mirt_overlap()), and which parameters are `loose`: they have weight
# in its null space. The rank is the same at almost all values. What `constraints` settle counts
# too.
mirt_rank <- function(index, independent, together = NULL, constraints = NULL) {
  free <- index > 0
  pairs <- mirt_free_pairs(ncol(index), independent)
  size <- max(index) + nrow(pairs)
  loose <- logical(size)
  rank <- size
  if (any(rowSums(free) > 1) || any(colSums(free) < 3) || !is.null(together %||% constraints)) {
    terms <- c(mirt_slope_names(free), mirt_correlation_terms(colnames(index), independent))
    numbers <- stats::setNames(c(index[free], max(index) + seq_len(nrow(pairs))), terms)
    zero <- numbers[terms %in% names(which(constraints$fixed == 0))]
    jacobian <- with_seed(1, mirt_random_jacobian(index, pairs, together, zero))
    span <- column_span(rbind(jacobian, mirt_constraint_rows(constraints, numbers)))
    rank <- span$rank
    loose <- rowSums(span$null^2) > 1e-10
  }
  list(
    parameters = size, rank = rank, loose = replace(free, free, loose[index[free]]),
    loose_correlations = loose[max(index) + seq_len(nrow(pairs))]
  )
}

# Each row of the Jacobian is that of u'(L Phi L')v, for random u and v that meet only in pairs that
# were answered. That takes far fewer rows than one for each pair of items. The parameters numbered
# in `zero` are 0.
mirt_random_jacobian <- function(index, pairs, together, zero) {
  cells <- which(index > 0, arr.ind = TRUE)
  items <- nrow(index)
  values <- replace(
    c(stats::runif(max(index), 0.3, 1), stats::runif(nrow(pairs), 0.1, 0.5)), zero, 0
  )
  loadings <- replace(index * 0, cells, values[index[cells]])
  phi <- diag(ncol(index))
  phi[pairs] <- phi[pairs[, 2:1, drop = FALSE]] <- values[-seq_len(max(index))]
  if (is.null(together)) {
    in_u <- matrix(stats::runif(items * (max(index) + nrow(pairs) + 40)) < 0.5, items)
    in_v <- !in_u
  } else {
    anchors <- rep(seq_len(items), rowSums(index > 0) + 1 + ceiling(2 * nrow(pairs) / items))
    in_u <- diag(items)[, anchors] > 0
    in_v <- together[, anchors] & !in_u
  }
  u <- in_u * stats::rnorm(length(in_u))
  v <- in_v * stats::rnorm(length(in_v))
  one_way <- function(u, v) {
    along <- crossprod(loadings, v)
    by_slope <- u[cells[, 1], , drop = FALSE] * (phi %*% along)[cells[, 2], , drop = FALSE]
    by_pair <- crossprod(loadings, u)[pairs[, 1], , drop = FALSE] *
      along[pairs[, 2], , drop = FALSE]
    rbind(rowsum(by_slope, index[cells]), by_pair)
  }
  t(one_way(u, v) + one_way(v, u))
}

# Decides what to do about a theory's unidentified slopes. `rasch` marks the items that share their
# slopes. Returns the theory with its `index`, the slopes `shrunk`, the traits `dropped` and
# `paired`, its `rank`, and the correlations that are `unseen`, which no answers inform.
mirt_identify <- function(theory, rasch, unidentified, together = NULL) {
  theory$index <- mirt_number_slopes(theory$pattern, rasch)
  rank_of <- function(theory) {
    mirt_rank(theory$index, theory$independent, together, theory$constraints)
  }
  found <- rank_of(theory)
  theory[c("written", "rank", "dropped", "paired")] <-
    list(found$parameters, found$rank, character(), character())
  if (found$rank == 0) {
    abort_saltus(c(
      "No two items that somebody answered share a trait in {.arg Q}, so no slope can be
       estimated.",
      i = "Put at least two items on one trait."
    ), "identification")
  }
  theory$unidentified <- found$loose
  if (unidentified == "constrain") {
    for (trait in colnames(found$loose)[colSums(found$loose) > 0]) {
      theory <- mirt_constrain_trait(theory, trait, rasch, rank_of)
    }
  }
  loose <- if (any(found$loose)) rank_of(theory)$loose else found$loose
  specific <- !colnames(theory$pattern)[col(theory$pattern)] %in% theory$general
  theory$shrunk <- loose | (theory$pattern & specific & unidentified == "shrink" & any(loose))
  if (!is.null(together)) {
    linked <- crossprod(theory$pattern, together %*% theory$pattern) > 0
    terms <- mirt_correlation_terms(colnames(theory$pattern), theory$independent)
    unseen <- terms[!linked[mirt_free_pairs(ncol(linked), theory$independent)]]
    theory$unseen <- setdiff(
      unseen, c(names(theory$constraints$fixed), unlist(theory$constraints$tied))
    )
  }
  theory
}

# Drops a trait that has one item, or that repeats a two-item trait, and ties the slopes of other
# two-item traits. A change that would lower the rank is not made.
mirt_constrain_trait <- function(theory, trait, rasch, rank_of) {
  k <- match(trait, colnames(theory$pattern))
  members <- theory$pattern[, k]
  named <- c(names(theory$constraints$fixed), unlist(theory$constraints$tied))
  if (sum(members) > 2 || any(mirt_slope_names(theory$pattern[, k, drop = FALSE]) %in% named)) {
    return(theory)
  }
  changed <- theory
  repeated <- any(colSums(theory$pattern[, theory$paired, drop = FALSE] != members) == 0)
  if (sum(members) == 1 || repeated) {
    changed$pattern <- theory$pattern[, -k, drop = FALSE]
    changed$independent <- theory$independent - (k <= theory$independent)
    changed$dropped <- c(theory$dropped, trait)
  } else {
    changed$paired <- c(theory$paired, trait)
  }
  paired <- colnames(changed$pattern)[col(changed$pattern)] %in% changed$paired
  changed$index <- mirt_number_slopes(changed$pattern, rasch | paired)
  if (rank_of(changed)$rank == theory$rank) changed else theory
}

# The slopes that are not identified, and the correlations that are unseen or have a trait with no
# other slopes.
mirt_unidentified_terms <- function(model) {
  if (!any(model$unidentified)) {
    return(model$unseen)
  }
  traits <- colnames(model$pattern)
  loose <- model$unidentified[, traits, drop = FALSE]
  unscaled <- colSums(model$pattern & !loose) == 0
  correlations <- outer(traits, traits, term_names, name = "cor")[outer(unscaled, unscaled, `|`)]
  c(model$unseen, mirt_slope_names(model$pattern)[loose[model$pattern]], correlations)
}

# Sentences on what was done about unidentified slopes.
mirt_identification_notes <- function(model) {
  say <- function(traits, text) if (length(traits) > 0) sprintf(text, toString(traits))
  traits_of <- function(slopes) if (any(slopes)) colnames(slopes)[colSums(slopes) > 0]
  loose <- traits_of(model$unidentified)
  shrunk <- traits_of(model$shrunk)
  c(
    say(loose, "Traits with slopes that are not identified: %s."),
    say(model$dropped, "Dropped, having one item or repeating a two-item trait: %s."),
    say(model$paired, "Two slopes tied in size, since only their product is identified: %s."),
    say(model$unseen, "Not identified, since nobody answered items of both traits: %s."),
    say(shrunk, "Slopes shrunk by a normal penalty of variance 2: %s."),
    if (model$exploratory && model$rank > choose(nrow(model$pattern), 2)) {
      "There are more loadings than pairs of items, so they are barely identified."
    }
  )
}

#' @export
tidy.mirt_identification <- function(x, ...) x$slopes

#' @export
glance.mirt_identification <- function(x, ...) data.frame(x[c("identified", "parameters", "rank")])

#' @export
print.mirt_identification <- function(x, ...) {
  print_title("Identification of the slopes and trait correlations", c(
    Written = x$parameters, Identified = x$rank
  ))
  if (x$identified) {
    print_note("Every parameter is identified.")
    return(invisible(x))
  }
  loose <- x$slopes[!x$slopes$identified, ]
  traits <- x$traits[!x$traits$identified, ]
  slopes <- vapply(split(loose$item, loose$trait)[traits$trait], format_names, "", 8)
  print_table(
    data.frame(traits[c("trait", "items")], `slopes of` = slopes, check.names = FALSE),
    "Not identified"
  )
  terms <- x$correlations$term[!x$correlations$identified]
  if (length(terms) > 0) print_note(paste0("Not identified either: ", format_names(terms), "."))
  invisible(x)
}

#' @rdname checkIdentification
#' @param x The result of `checkIdentification()`. `plot()` draws its pattern.
#' @export
plot.mirt_identification <- function(x, ...) {
  slopes <- x$slopes
  items <- unique(slopes$item)
  states <- c("Identified", "Not identified")
  cells <- data.frame(
    trait = factor(slopes$trait, x$traits$trait), item = factor(slopes$item, rev(items)),
    state = factor(states[2 - slopes$identified], states)
  )
  ggplot2::ggplot(cells, ggplot2::aes(.data$trait, .data$item)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$state, shape = .data$state), size = 2.5) +
    group_scales("Slope") +
    ggplot2::labs(x = NULL, y = NULL) +
    theme_saltus() +
    name_axis("x", nrow(x$traits), angle = if (nrow(x$traits) > 6) 90) +
    name_axis("y", length(items))
}
