#' Fixed, tied and starting values
#'
#' [fitSaltusMD()], [fitLCA()], [fitLPA()], [fitLTA()] and [fitMIRT()] take `fixed`, `tied` and
#' `start`, and [fitThreeStep()] the first two. They name terms as `coef()` does.
#'
#' * `fixed = c("a[Q1,F1]" = 1)` holds a term at a value. It then has no standard error. An earlier
#'   fit holds all the terms of the items that the two share (anchoring). An IRT fit estimates
#'   each mean and SD of its traits that the constraints identify (see [fitMIRT()]). Saltus class 1
#'   keeps mean 0.
#' * `tied = list(c("a[Q1,F1]", "a[Q2,F1]"))` makes the terms of each set equal. They must be of one
#'   kind.
#' * `start` is an earlier fit, or named values. It adds a start to the random ones.
#'
#' Each constraint that binds lowers `npar` by one, unless it frees a trait's mean or SD.
#' `anova()` tests a fit against one whose
#' constraints it meets, unless it holds a term at the edge of its range. The checks of
#' identification count constraints too, so fixing a slope can identify an IRT trait. A Bayesian fit
#' conditions its prior on them.
#'
#' Latent classes are ordered by size, and IRT traits point the way of most of their items, except
#' where that would break a constraint. Saltus classes keep the order of `reference` if a maximum
#' with that order exists.
#' Under constraints on `tau`, which state a stage theory, that maximum must also be the highest.
#'
#' Rotated terms cannot be constrained; give a `Q` instead. Nor can Saltus class shares that
#' covariates predict, or design effects with item error. [lca-extensions] lists the averages of
#' class models that cannot.
#'
#' @examples
#' answers <- fciSim[1:1000, 1:8]
#' free <- fitMIRT(answers)
#' equal <- fitMIRT(answers,
#'   tied = list(c("a[Q1,F1]", "a[Q2,F1]")), fixed = c("d[Q3]" = 1, "mu[1,F1]" = 0)
#' )
#' anova(equal, free)
#' @name saltus-constraints
NULL

# NULL, or a list with the `fixed` values (those that follow from others included), the `tied` sets,
# and the `rows` and `targets` that the core reads. `table` is only evaluated if it is needed.
read_constraints <- function(fixed, tied, table, family) {
  if (length(fixed) + length(tied) == 0) {
    return(NULL)
  }
  if (inherits(fixed, "saltus_model")) fixed <- anchor_values(fixed, table, family)
  fixed <- read_term_values(fixed, table, "fixed")
  tied <- read_ties(tied, table)
  refused <- table[table$term %in% c(names(fixed), unlist(tied)) & !is.na(table$refusal), ]
  if (nrow(refused) > 0) {
    abort_saltus("{.val {refused$term[1]}} cannot be fixed or tied: {refused$refusal[1]}.")
  }
  new_constraints(implied_values(fixed, tied, table), tied, table)
}

new_constraints <- function(fixed, tied, table) {
  at <- match(names(fixed), table$term)
  block <- table$block[at]
  # The largest probability of a whole block follows from the others.
  whole <- !is.na(block) & !block %in% table$block[-at]
  largest <- order(-fixed)[!duplicated(block[order(-fixed)])]
  stated <- !(whole & seq_along(at) %in% largest)
  range <- term_ranges[table$range[at], , drop = FALSE]
  targets <- pmin(
    pmax(fixed, range[, 1] + range[, 3] * (fixed == 0 | is.na(block))), range[, 2] - range[, 3]
  )
  targets[!is.na(block)] <- stats::qlogis(pmax(targets[!is.na(block)], 1e-30))
  pairs <- tied_pairs(tied)
  list(
    fixed = fixed, tied = tied, targets = c(unname(targets[stated]), numeric(nrow(pairs))),
    rows = rbind(
      value_rows(names(fixed)[stated], table),
      value_rows(pairs[, 1], table) - value_rows(pairs[, 2], table)
    )
  )
}

tied_pairs <- function(tied) {
  do.call(rbind, c(list(matrix("", 0, 2)), lapply(tied, function(set) cbind(set[1], set[-1]))))
}

# Terms x the core's values.
value_rows <- function(terms, table) {
  rows <- matrix(0, length(terms), attr(table, "values"))
  at <- match(terms, table$term)
  for (i in seq_along(at)) rows[i, table$at[[at[i]]]] <- table$weight[[at[i]]]
  rows
}

read_term_values <- function(values, table, arg) {
  if (length(values) == 0) {
    return(stats::setNames(numeric(), character()))
  }
  if (is.list(values) && all(lengths(values) == 1)) values <- unlist(values)
  if (!all_between(values, -Inf, Inf) || !rlang::is_named(values)) {
    abort_argument(arg, "numbers that are named by their terms, or an earlier fit", values)
  }
  at <- match_terms(names(values), table, arg)
  range <- term_ranges[table$range[at], , drop = FALSE]
  bad <- which(values < range[, 1] | values > range[, 2])[1]
  if (!is.na(bad)) {
    abort_saltus(
      "{.arg {arg}} gives {values[[bad]]} for {.val {table$term[at[bad]]}}, which must lie between
       {range[bad, 1]} and {range[bad, 2]}."
    )
  }
  if (anyDuplicated(at)) {
    abort_saltus("{.arg {arg}} names {.val {table$term[at[anyDuplicated(at)]]}} more than once.")
  }
  stats::setNames(as.numeric(values), table$term[at])
}

read_ties <- function(tied, table) {
  if (is.character(tied)) tied <- list(tied)
  lapply(unname(tied), function(set) {
    if (!is.character(set) || anyNA(set) || length(unique(set)) < 2) {
      abort_argument("tied", "a list of sets of two or more terms", set)
    }
    at <- unique(match_terms(set, table, "tied"))
    kinds <- table$term[at][!duplicated(table$kind[at])]
    if (length(kinds) > 1) {
      abort_saltus("{.arg tied} joins terms of different kinds: {.val {kinds}}.")
    }
    table$term[at]
  })
}

# Adds the values that follow from ties, and from probabilities summing to 1.
implied_values <- function(fixed, tied, table) {
  sets <- c(tied, split(table$term, table$shared))
  blocks <- split(table$term, table$block)
  repeat {
    before <- length(fixed)
    for (set in sets) {
      known <- fixed[intersect(set, names(fixed))]
      if (length(known) > 0 && diff(range(known)) > 1e-8) {
        abort_saltus(
          "{.val {names(known)}} are equal in this model, but fixed at different values."
        )
      }
      if (length(known) > 0) fixed[set] <- known[1]
    }
    for (set in blocks) fixed <- complete_block(fixed, set)
    if (length(fixed) == before) {
      return(fixed)
    }
  }
}

complete_block <- function(fixed, set) {
  open <- setdiff(set, names(fixed))
  left <- 1 - sum(fixed[setdiff(set, open)])
  if (left < -1e-8 || (length(open) == 0 && left > 1e-8)) {
    abort_saltus(
      "{.val {set}} must add up to 1, and {.arg fixed} makes that {signif(1 - left, 4)}."
    )
  }
  if (length(open) == 1 || left < 1e-12) fixed[open] <- max(left, 0)
  fixed
}

earlier_fit <- function(fit, family, arg) {
  open_result(check_class(fit, family, "named numbers, or one fit of the same family", arg))
}

anchor_values <- function(fit, table, family) {
  fit <- earlier_fit(fit, family, "fixed")
  own <- term_table(fit)
  shared <- !is.na(own$item) & own$item %in% table$item
  terms <- own$term[shared | (own$kind == "b" & is.na(own$refusal))]
  if (length(terms) == 0) {
    abort_saltus("The fit in {.arg fixed} has no item of this model that can be an anchor.")
  }
  coef(fit)[terms]
}

# What the core's first start should meet, or NULL.
read_start <- function(start, table, family) {
  if (is.null(start)) {
    return(NULL)
  }
  if (inherits(start, "saltus_model")) {
    start <- stats::na.omit(coef(earlier_fit(start, family, "start")))
    start <- start[names(start) %in% table$term]
    if (length(start) == 0) abort_saltus("The fit in {.arg start} has no term of this model.")
  }
  start <- read_term_values(c(start), table, "start")
  start <- start[!is.na(table$at[match(names(start), table$term)])]
  range <- term_ranges[table$range[match(names(start), table$term)], , drop = FALSE]
  new_constraints(pmin(pmax(start, range[, 1] + 1e-3), range[, 2] - 1e-3), list(), table)
}

# Gives fixed terms their exact values.
hold_fixed <- function(values, constraints) {
  replace(values, names(constraints$fixed), constraints$fixed)
}

# Whether `values`, which are named by term, meet the constraints.
meets_constraints <- function(values, constraints) {
  pairs <- tied_pairs(constraints$tied)
  misses <- c(
    values[names(constraints$fixed)] - constraints$fixed, values[pairs[, 1]] - values[pairs[, 2]]
  )
  isTRUE(all(abs(misses) < 1e-5))
}

# How the constraints of two fits bear on a test between them: "apart" if `smaller` is free to break
# those of `larger`, "boundary" if it holds a term at the edge of its range, and otherwise "nested".
constraint_relation <- function(smaller, larger) {
  own <- smaller$model$constraints$fixed
  if (length(own) == 0 && is.null(larger$model$constraints)) {
    return("nested")
  }
  table <- term_table(larger)
  values <- stats::setNames(table$absent, table$term)
  values[names(coef(smaller))] <- hold_fixed(coef(smaller), smaller$model$constraints)
  own <- own[setdiff(intersect(names(own), table$term), names(larger$model$constraints$fixed))]
  range <- term_ranges[table$range[match(names(own), table$term)], 1:2, drop = FALSE]
  if (!meets_constraints(values, larger$model$constraints)) {
    "apart"
  } else if (any(own == range)) {
    "boundary"
  } else {
    "nested"
  }
}

# The "Fixed" and "Tied" facts.
constraint_facts <- function(constraints) {
  fixed <- constraints$fixed
  sets <- vapply(constraints$tied, function(set) {
    paste(
      c(utils::head(set, 4), if (length(set) > 4) paste(length(set) - 4, "more")), collapse = " = "
    )
  }, "")
  c(
    Fixed = if (length(fixed) > 0) format_names(paste(names(fixed), "=", signif(fixed, 3)), 6),
    Tied = if (length(sets) > 0) format_names(sets, 4)
  )
}
