#' Groups, classes, covariates, testlets and distractors in IRT
#'
#' The options of [fitMIRT()] that go beyond one normal population and one curve per item. They
#' combine with each other, and with missing answers, constraints and survey designs, except as
#' listed under Limits.
#'
#' @section Groups:
#' The first `group` is the reference, with mean 0 and SD 1. Another group's mean `mu[group,trait]`
#' is estimated if it shares intercepts with the others, and its `sd[group,trait]` if it shares
#' slopes. `equal` says what is shared, and `free` which items are exempt; guessing goes with the
#' intercepts. A term that differs has the group as its last index, as in `d[Q1,male]`. Each group
#' has its own correlations. With `"steps"` in place of `"intercepts"`, an ordered item keeps the
#' spacing of its thresholds and moves them all by one `shift[item,group]` in \eqn{a'\theta}.
#' The means are then estimated only if some shifts are fixed, as `fixed = c("shift[Q1,male]" = 0)`
#' does for an anchor item. See [testInvariance()] and [testDIF()].
#'
#' @section Linking a new form:
#' With an earlier fit as `fixed`, the items that the two share keep that fit's types, categories
#' and parameters. The new persons' `mu[1,trait]` and `sd[1,trait]` are then estimated, so they and
#' the new items are on the old scale. Parameters given as values do the same. Value labels count
#' before the numbers behind them, and `reverse` names the items that the new file codes the other
#' way round. An item that the earlier fit reversed stays reversed.
#'
#' @section Latent regression:
#' `traitCovariates` shift the traits: \eqn{\theta = \delta'v + e}, with terms `delta[trait,term]`.
#' There is no intercept and \eqn{e} has SD 1, so `delta` is in residual SDs: the reference's if
#' there are groups or classes. In a linked fit it is in the units of the old scale. For Rasch
#' items, multiply it by their slope to get logits. Persons who lack a covariate are left out.
#' A covariate is refused if no item links persons who differ in it.
#' Scores and [plausibleValues()] are conditional on the covariates. A covariate that is never near
#' 0, such as a year, is measured from a round value near its mean, which the printout gives; that
#' holds for the covariates of classes too.
#'
#' @section Distractors:
#' `"nominal"` items have \eqn{P(k) \propto \exp(a_k'\theta + d_k)}, with terms
#' `a[item,trait,option]` and `d[item,option]`. The key is the option fixed at 0, or without a key
#' the first. `"nested"` items are 2PL for the key, with the usual terms, and nominal among the
#' wrong options, of which the first is fixed at 0. A key is called doubtful when those who chose
#' another option are abler than those who chose the key, by more than one standard error.
#'
#' @section Non-compensatory items:
#' A `"product"` item needs every one of its traits: \eqn{P = \prod_m F(a_m \theta_m + d_m)}, with
#' terms `a[item,trait]` and `d[item,trait]`. An item that `Q` puts on one trait is 2PL. Without
#' such items for each trait, and with highly correlated traits, the parts are hard to tell apart.
#' The fit names as weakly identified each item with a standard error over 1.
#'
#' @section Testlets:
#' The items of a testlet share a normal effect that adds to their trait, and `sd_testlet[testlet]`
#' is its SD. An SD of 0 is a boundary, so test testlets with [bootstrapLRT()].
#'
#' @section Classes and shapes:
#' With `classes`, each class has a normal trait and by default its own items, which gives the mixed
#' Rasch and mixed 2PL models. Classes are ordered by size, with shares `pi[class]`; `covariates`
#' predict them through `gamma[class,term]`. Traits are comparable across classes only through
#' `equal`. Unequal slopes make false Rasch classes, so a mixed Rasch fit also fits the one-class
#' 2PL and prints it. [fitThreeStep()], [fitDistal()] and [relabelClasses()] work on classes.
#'
#' `density = "points"` puts each class at one place `mu[class,trait]` on each trait. The places
#' have mean 0 and variance 1 over the persons, and the classes rise in their sum. With
#' `equal = "steps"` there is no trait, and each class has its own level on each item: latent
#' classes as in [fitLCA()], but with graded items or testlets, whose SDs are then in logits. Such a
#' fit has no scores, reliability or information, and the verbs that would give them refuse it.
#'
#' `density = "skewed"` gives each trait a shifted log-normal shape, in either direction, and
#' `skew[trait]` is its skewness. `"symmetric"` gives it one of Johnson's (1949) symmetric curves,
#' which run from nearly uniform to heavy-tailed, and `kurtosis[trait]` is its excess kurtosis.
#'
#' @section Estimates that run off:
#' In each group or class, each category of each item gets a thousandth of a person more. That keeps
#' the arithmetic finite, and moves no ordinary estimate by a noticeable amount. The log-likelihood
#' is reported without it. Options that fewer than 10 persons chose, and categories that a group
#' never used, are named in a warning.
#'
#' These terms are listed in the fit's `unbounded`, named in a warning, and given no standard error:
#' * those of an item that a group or class always, or never, gets right, and the mean and SD of
#'   a group or class that does so on every item;
#' * a mean, SD or testlet SD over 3 whose reciprocal may be 0, by its 95% interval, as when the
#'   reference has next to no spread; and a mean or SD over 3 that a likelihood-ratio test at 5%
#'   allows to be ten times as large;
#' * the coefficient of a covariate that separates the answers or the classes;
#' * slopes and SDs that make an item a Heywood case, unless doubling them lowers the log-likelihood
#'   by 1.92 or more;
#' * in a fit with any of the first three, other terms whose standard error passes 5 logits.
#'
#' @section Limits:
#' Several traits need a `Q`. Groups, anchors and points take any number, and beyond two the first
#' two are integrated by sampling; testlets take two, and the other options three. 100 groups; 12
#' classes. Groups do not combine with classes; skewed or symmetric traits with classes or
#' covariates; or points with groups or `traitCovariates`. `Q` must identify every slope.
#'
#' @references Bock (1972). Estimating item parameters and latent ability when responses are scored
#'   in two or more nominal categories. *Psychometrika*, 37, 29-51.
#'
#'   Johnson (1949). Systems of frequency curves generated by methods of translation. *Biometrika*,
#'   36, 149-176.
#'
#'   Rost (1990). Rasch models in latent classes: An integration of two approaches to item analysis.
#'   *Applied Psychological Measurement*, 14, 271-282.
#' @examples
#' answers <- fciSim[1:1000, 1:10]
#' answers$half <- rep(c("first", "second"), each = 500)
#' fitMIRT(answers, group = "half")
#' tidy(fitMIRT(answers, traitCovariates = ~half))[21, ]
#' fitMIRT(answers, items = 1:10, classes = 3, density = "points", seed = 1)
#' @name mirt-composite
NULL

# The model, if the general kernel can fit it. Groups and anchors can be integrated by sampling, and
# all else needs the grid.
composite_prepare <- function(model, responses, settings, covariates) {
  options <- c(mirt_extensions(model), "fixed")
  traits <- model$shape$traits
  others <- c(
    `factors = <2 or more>` = model$exploratory, `engine = "sampling"` = !settings$grid,
    `unidentified = "shrink"` = settings$unidentified == "shrink"
  )
  if (any(others) && mirt_is_basic(model)) {
    abort_saltus(c(
      "{.code {names(which(others))[1]}} cannot be combined with constraints that give the traits
       their own means or SDs.", i = mirt_standard_advice
    ), "unsupported")
  }
  if (any(others)) mirt_refuse_together(c(options[1], names(which(others))[1]))
  needs_traits <- c(Q = traits > 1, itemType = any(model$types %in% c("3pl", "product")))
  if (composite_is_placeless(model) && any(needs_traits)) {
    mirt_refuse_together(c("equal = \"steps\"", names(which(needs_traits))[1]))
  }
  most <- ifelse(options == "testlet", 2, ifelse(options %in% c("group", "fixed"), Inf, 3))
  if (traits > min(most) && !model$shape$points) {
    abort_saltus(c(
      "{.code {options[which.min(most)]}} takes at most {min(most)} traits, and {.arg Q} has
       {traits}.",
      i = "Fit the traits in sets, with {.arg items}."
    ), c("unsupported", "limit"))
  }
  composite_check_identified(model, responses)
  if (model$shape$shifts > 0 && anyNA(responses$codes)) {
    mirt_check_covariates_linked(model, responses, covariates$v)
  }
  model
}

mirt_standard_advice <- "To keep a trait standard, add its {.code mu[1,trait]} as 0 and its
  {.code sd[1,trait]} as 1 to {.arg fixed}."

# Items with several rows of slopes carry more than their pairs do, so they are not judged here.
composite_check_identified <- function(model, responses) {
  classes <- model$shape$classes
  check_limit(model$npar, mirt_limits$parameters, "parameters", "data")
  check_limit(classes * nrow(model$slots), 2 * mirt_limits$parameters, "values", "classes")
  check_room(
    nrow(responses$codes), length(model$types) + classes, max(model$npar, nrow(model$slots))
  )
  constrained <- !is.null(model$constraints)
  plain <- all(model$kinds < 4) && !model$shape$points && (!constrained || mirt_is_basic(model))
  if (plain && (model$shape$traits > 1 || length(model$types) < 3)) {
    found <- mirt_rank(model$index, model$independent, mirt_overlap(responses), model$constraints)
    loose <- colSums(found$loose) > 0
    if (any(loose)) {
      abort_saltus(c(
        "The slopes on {.val {colnames(model$pattern)[loose]}} are not identified.",
        i = "Give each trait three items, or use {.arg tied}. See {.fn checkIdentification}.",
        i = if (constrained) mirt_standard_advice
      ), "identification")
    }
  }
  answers <- prod(model$categories) - 1
  if (model$shape$classes > 1 && is.null(model$recipes[["covariates"]]) && model$npar > answers) {
    abort_saltus(c(
      "{length(model$types)} items identify at most {answers} parameters, and
       {model$shape$classes} classes need {model$npar}.", i = "Use fewer classes."
    ), "identification")
  }
  if (identical(model$by, "group") && any(mirt_sharable %in% model$equal)) {
    composite_check_linked(model)
  }
}

# Every group with a mean or an SD of its own must reach the reference through shared items, or
# through constraints.
composite_check_linked <- function(model) {
  for (k in seq_len(model$shape$traits)) {
    seen <- model$seen[model$pattern[, k] & !model$free, , drop = FALSE]
    follows <- model$map$conventions$mu[k, ]
    linked <- seq_along(model$labels) == model$reference |
      (!is.null(model$constraints) & follows == follows[model$reference])
    for (round in seq_along(linked)) linked <- linked | drop(crossprod(seen, seen %*% linked)) > 0
    if (nrow(seen) > 0 && !all(linked)) {
      abort_saltus(c(
        "No shared item of {.val {colnames(model$pattern)[k]}} links {.val {model$labels[!linked]}}
         with {.val {model$labels[model$reference]}}, so their scales cannot be compared.",
        i = "Fit them separately, or use {.code equal = character()}."
      ), "identification")
    }
  }
}

# For Rasch classes, the criteria of one class with free slopes.
mirt_fit_rival <- function(model, responses, design, testlet, run) {
  if (model$shape$classes > 1 && model$density == "normal" && any(mirt_is_rasch(model$types))) {
    settings <- model[c("slope_limit", "guess_prior")]
    types <- mirt_free_slopes(model$types)
    model <- mirt_model(responses, types, model, design, testlet, settings)
    solution <- mirt_estimate(composite_patterns(responses, design$covariates, model), model, run)
    likelihood_glance(mirt_new_fit(solution, responses, design$covariates, mark = FALSE))
  }
}

mirt_free_slopes <- function(types) {
  replace(types, mirt_is_rasch(types), c(rasch = "2pl", pcm = "gpcm")[types[mirt_is_rasch(types)]])
}

# Adds the terms, and the reference cell's slopes, loadings and correlations.
composite_present <- function(fit) {
  fit$coefficients <- hold_fixed(composite_terms(fit), fit$model$constraints)
  cell <- composite_cell(fit$model, fit$estimate$values[, fit$model$reference])
  # Without a trait the slopes only carry the testlets' effects.
  fit$slopes <- mirt_item_slopes(fit$model, cell$slopes) * mirt_has_traits(fit)
  fit$cor <- cell$cor
  fit$intercepts <- stats::setNames(cell$intercepts, mirt_intercept_names(fit$model))
  if (all(cell$sd > 0) && any(cell$mean != 0 | cell$sd != 1)) {
    standard <- composite_rescale(fit$estimate$values, fit$model, cell$mean, cell$sd)
    cell <- composite_cell(fit$model, standard[, fit$model$reference])
  }
  cell$slopes <- mirt_item_slopes(fit$model, cell$slopes) * mirt_has_traits(fit)
  shared <- rowsum(rowSums(cell$testlets^2), mirt_row_items(fit$model))
  lengths <- sqrt(mirt_slope_lengths(cell)^2 + drop(shared))
  mirt_add_loadings(fit, cell, lengths)
}
