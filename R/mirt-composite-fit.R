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
#' See [testInvariance()] and [testDIF()].
#'
#' @section Linking a new form:
#' With an earlier fit as `fixed`, the items that the two share keep that fit's types, categories
#' and parameters. The new persons' `mu[1,trait]` and `sd[1,trait]` are then estimated, so they and
#' the new items are on the old scale.
#'
#' @section Latent regression:
#' `traitCovariates` shift the traits: \eqn{\theta = \delta'v + e}, with terms `delta[trait,term]`.
#' There is no intercept and \eqn{e} has SD 1, so `delta` is in residual SDs: the reference's if
#' there are groups or classes. In a linked fit it is in the units of the old scale. For Rasch
#' items, multiply it by their slope to get logits. Persons who lack a covariate are left out.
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

# The arguments that make a model composite, as users write them.
composite_options <- function(design, types, testlet, fixed) {
  c(
    design$used, if (!is.null(testlet)) "testlet",
    sprintf("itemType = \"%s\"", intersect(c("nominal", "nested", "product"), types)),
    if (inherits(fixed, "saltus_model")) "fixed = <a fit>"
  )
}

# The theory, checked for what the grid can do.
composite_theory <- function(theory, types, correlated, design, testlet, settings, options) {
  others <- c(
    `factors = <2 or more>` = any(theory$factors > 1), `engine = "sampling"` = !settings$grid,
    `unidentified = "shrink"` = settings$unidentified == "shrink"
  )
  if (any(others)) mirt_refuse_together(c(options[1], names(which(others))[1]))
  if (!is.null(theory$factors)) {
    one <- matrix(TRUE, length(types), 1, dimnames = list(names(types), "F1"))
    theory <- mirt_theory(one, FALSE, NULL)
  }
  traits <- ncol(theory$pattern)
  needs_traits <- c(Q = traits > 1, itemType = any(types %in% c("3pl", "product")))
  if (design$density != "points") {
    composite_check_traits(traits, options)
  } else if (identical(design$equal, "steps") && any(needs_traits)) {
    mirt_refuse_together(c("equal = \"steps\"", names(which(needs_traits))[1]))
  }
  if (any(types == "product")) {
    theory[c("general", "independent")] <- list(NULL, if (isFALSE(correlated)) traits else 0)
  }
  theory
}

# Groups and anchors can be integrated by sampling. All else needs the grid.
composite_check_traits <- function(traits, options) {
  most <- ifelse(
    options == "testlet", 2, ifelse(options %in% c("group", "fixed = <a fit>"), Inf, 3)
  )
  if (traits > min(most)) {
    abort_saltus(c(
      "{.code {options[which.min(most)]}} takes at most {min(most)} traits, and {.arg Q} has
       {traits}.",
      i = "Fit the traits in sets, with {.arg items}."
    ), c("unsupported", "limit"))
  }
}

# Items with several rows of slopes carry more than their pairs do, so they are not judged here.
composite_check_identified <- function(model, responses) {
  plain <- all(model$kinds < 4) && is.null(model$constraints) && !model$shape$points
  if (plain && (model$shape$traits > 1 || length(model$types) < 3)) {
    index <- mirt_number_slopes(model$pattern, mirt_is_rasch(model$types))
    loose <- colSums(mirt_rank(index, model$independent, mirt_overlap(responses))$loose) > 0
    if (any(loose)) {
      abort_saltus(c(
        "The slopes on {.val {colnames(index)[loose]}} are not identified.",
        i = "Give each trait three items, or use {.arg tied}. See {.fn checkIdentification}."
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
  if (identical(model$by, "group") && any(mirt_sharable %in% model$equal) &&
        is.null(model$anchored)) {
    composite_check_linked(model)
  }
}

# Every group with a mean or an SD of its own must reach the reference through shared items.
composite_check_linked <- function(model) {
  for (k in seq_len(model$shape$traits)) {
    seen <- model$seen[model$pattern[, k] & !model$free, , drop = FALSE]
    linked <- seq_along(model$labels) == model$reference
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

# One fit, or a set with one for each number of classes. `plain` gives the fit of one class where
# nothing else makes it composite.
composite_fit_all <- function(responses, types, theory, design, testlet, settings, search, call,
                              plain) {
  build <- function(classes, types, settings) {
    composite_model(responses, types, theory, design, testlet, settings, classes)
  }
  models <- lapply(design$classes, build, types, settings)
  for (model in models) composite_check_identified(model, responses)
  mirt_check_keying(responses, models[[1]])
  rival <- NULL
  if (max(design$classes) > 1 && design$density == "normal" && any(mirt_is_rasch(types))) {
    model <- build(1, mirt_free_slopes(types), settings[c("slope_limit", "guess_prior")])
    patterns <- composite_patterns(responses, design$covariates, model)
    rival <- composite_new_fit(
      composite_estimate(patterns, model, search$run), responses, design$covariates, mark = FALSE
    )
    rival <- likelihood_glance(rival)
  }
  fits <- Map(function(model, classes) {
    if (length(models) > 1) call$classes <- as.numeric(classes)
    if (classes == 1) call[c("covariates", if (is.null(design$group)) c("equal", "free"))] <- NULL
    if (classes == 1 && !is.null(plain)) {
      return(plain(call))
    }
    patterns <- composite_patterns(responses, design$covariates, model)
    solution <- composite_estimate(
      patterns, model, search$run, search$starts, most_starts = search$most, wanted = search$start
    )
    fit <- composite_new_fit(solution, responses, design$covariates, call, search$run$seed)
    fit$personColumns <- design$person_columns
    if (classes > 1) fit$rival <- rival
    fit$problems <- composite_problems(fit)
    warn_of_problems(fit$problems, if (length(models) > 1) sprintf("With %d classes:", classes))
    fit
  }, models, design$classes)
  if (length(fits) == 1) {
    return(fits[[1]])
  }
  new_fit_set(stats::setNames(fits, design$classes), "classes", "mirt_class_set")
}

mirt_free_slopes <- function(types) {
  replace(types, mirt_is_rasch(types), c(rasch = "2pl", pcm = "gpcm")[types[mirt_is_rasch(types)]])
}

# Without `mark` it does not look for unbounded terms, which can cost the information matrix.
composite_new_fit <- function(solution, responses, covariates, call = NULL, seed = 1L,
                              mark = TRUE) {
  fit <- new_fit(c(solution, list(
    call = call, nobs = count_persons(responses), responses = responses, covariates = covariates,
    seed = seed, rotation = "none"
  )), c("mirt_composite", "mirt_fit"))
  fit <- composite_present(fit)
  if (mark) fit <- composite_mark_unbounded(fit)
  if (!is.null(responses$survey)) fit$scaling <- mirt_spread(fit)$scaling
  fit
}

# Adds the terms, and the reference cell's slopes, loadings and correlations.
composite_present <- function(fit) {
  fit$coefficients <- hold_fixed(composite_terms(fit), fit$model$constraints)
  cell <- composite_cell(fit$model, fit$estimate$values[, fit$model$reference])
  # Without a trait the slopes only carry the testlets' effects.
  fit$slopes <- mirt_item_slopes(fit$model, cell$slopes) * mirt_has_traits(fit)
  fit$cor <- cell$cor
  shared <- rowsum(rowSums(cell$testlets^2), mirt_row_items(fit$model))
  lengths <- sqrt(mirt_slope_lengths(fit)^2 + drop(shared))
  scale <- mirt_loading_scale(fit$model, lengths, cell$intercepts)
  fit$loadings <- structure(fit$slopes / scale, class = "loadings")
  fit$communality <- (lengths / scale)^2
  fit
}
