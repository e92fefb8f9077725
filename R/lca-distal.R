#' Compare an outcome between classes
#'
#' Estimates the mean of a numeric outcome, or the proportions of a categorical one, in each class
#' of a finished fit, and corrects for errors of assignment. The outcome does not shape the classes.
#'
#' BCH takes weighted means, with the weights \eqn{a D^{-1}} of [fitThreeStep()]. It assumes nothing
#' about the outcome's distribution, but can give a proportion outside 0 to 1, with a warning. ML
#' fits a mixture in which a numeric outcome is normal within each class, unless it has two values.
#' It is more precise when that holds, and biased when it does not. So where normality is rejected
#' at 1% and ML departs from BCH, there is a warning, `notNormal` is `TRUE`, and the p-values are
#' `NA`.
#'
#' A proportion that is small by chance also has a small standard error. With `se = "corrected"`,
#' tests of proportions therefore add two thirds of any gap between their variance and the one that
#' equal proportions would give. A corrected proportion's interval spans Wilson's and Wald's.
#'
#' Both corrections take step 1's classes for the true ones. Where a few hundred persons leave a
#' small class poorly defined, its estimate stays biased towards those of the others. With three or
#' more classes, corrected errors then give an interval that is up to 38% wider than they imply.
#'
#' With covariates, BCH fits a weighted regression on class and covariates: linear for a mean, and a
#' multinomial logit for proportions. Each class's estimate is its prediction averaged over all the
#' persons, so the classes are compared on the same covariates. ML takes no covariates.
#'
#' @inheritParams fitThreeStep
#' @param formula The outcome, as `score ~ 1`, `~ score` or a column name; with covariates to adjust
#'   for, as `score ~ age + sex`; or several, as `cbind(score, passed) ~ age` or column names.
#' @param interaction Whether each class has slopes of its own.
#' @param data The outcome, in the same rows as the data of `fit`. Persons who lack it are left out.
#' @param type In `fitDistal()`, `"auto"` gives means for numbers and proportions for anything else,
#'   of which there may be 30 categories. In `tidy()`, the table to give.
#' @param variances Whether ML gives each class its own variance.
#' @param ... Must be empty in `fitDistal()`; not used by the methods.
#' @param x The result of `fitDistal()`.
#' @param conf.level The coverage of the intervals.
#' @return A list of class `lca_distal`:
#' * `coefficients` and `vcov`: the terms `mean[<class>]` or `p[<category>,<class>]`, and any
#'   `slope[<covariate>,<class>,<category>]`, with the indices that apply.
#' * `sd`: for a numeric outcome without covariates, its SD in each class.
#' * `test`: the Wald test that all classes are alike. Under a design it is an F test, whose
#'   denominator has `df.residual` degrees of freedom.
#' * `pairwise`: the same test for each pair of classes, with Holm's adjustment in `p.adjusted`, and
#'   for means their difference.
#' * `nobs`, `nobsStepOne`, `converged`, `errors`, `outcome`, `categories` and the settings.
#'
#' `tidy()` gives the estimates, or with `type = "tests"`, `"pairwise"` or `"slopes"` those tables.
#' `glance()` has the overall test, and `plot()` draws the estimates with their intervals.
#'
#' Several outcomes give a list of class `lca_distal_set` with the same methods. It has each one's
#' result in `outcomes`, from the persons who have that outcome, their joint `vcov`, and their
#' `tests` with Holm's adjustment.
#' @inherit fitLCA references
#' @order 1
#' @examples
#' study2 <- matterSim[matterSim$study == 2, ]
#' fit <- fitLCA(study2, classes = 3, items = 1:7, starts = 10, seed = 1)
#' fitDistal(fit, FR ~ 1, study2)
#' fitDistal(fit, sex ~ 1, study2, correction = "ML")
#' @export
fitDistal <- function(fit, formula, data, assignment = c("proportional", "modal"),
                      correction = c("BCH", "ML", "none"),
                      se = c("corrected", "sandwich", "hessian"),
                      cluster = NULL, ..., type = c("auto", "continuous", "categorical"),
                      variances = c("unequal", "equal"), na = NULL, interaction = FALSE) {
  check_dots_empty(...)
  assignment <- check_choice(assignment, c("proportional", "modal"))
  correction <- check_choice(correction, c("BCH", "ML", "none"))
  se <- lca_check_se(se, fit, cluster)
  equal <- check_choice(variances, c("unequal", "equal")) == "equal"
  check_unused(c(variances = equal && correction != "ML"), "without the ML correction")
  settings <- list(
    correction = correction, se = se, equal = equal, type = type,
    interaction = check_flag(interaction),
    call = match.call()
  )
  guard_memory({
    step <- lca_join(fit, data, cluster, na)
    sides <- lca_distal_sides(formula, step$table, !is.na(step$person))
    check_unused(c(interaction = interaction && is.null(sides$covariates)), "without covariates")
    if (!is.null(sides$covariates) && correction == "ML") {
      abort_saltus("Covariates need {.code correction = \"BCH\"}: ML takes none.", "unsupported")
    }
    if (se == "hessian" && (!is.null(sides$covariates) || length(sides$outcomes) > 1)) {
      abort_saltus("{.code se = \"hessian\"} takes one outcome and no covariates.", "unsupported")
    }
    two <- lca_step_two(step, assignment, se == "corrected" && correction != "none")
    fits <- Map(
      lca_distal_fit, sides$outcomes, names(sides$outcomes),
      MoreArgs = list(sides$covariates, step, two, settings)
    )
    if (length(fits) == 1) {
      replace(fits[[1]], "influence", NULL)
    } else {
      lca_distal_set(fits, step, two, settings$call)
    }
  })
}

# One outcome, with the `influence` of each person and of the errors of assignment on its terms.
lca_distal_fit <- function(column, name, covariates, step, two, settings) {
  correction <- settings$correction
  complete <- !is.na(column)
  if (!is.null(covariates)) {
    complete <- complete & !is.na(rowSums(build_design(covariates, step$table, "formula")$x))
  }
  sample <- lca_sample(step, complete)
  outcome <- lca_outcome(column[sample$rows], name, settings$type)
  design <- if (!is.null(covariates)) build_design(covariates, step$table, "formula", sample$rows)
  terms <- if (!is.null(design)) names(mixture_scales(design, sample, "formula")$scale)
  size <- ncol(outcome$y) * ncol(step$probabilities) * (1 + length(terms))
  check_room(length(sample$rows), size, size, "Use fewer categories or persons.")
  assigned <- lca_assignment(two, sample, correction)
  x <- if (!is.null(design)) design$x[sample$rows, terms, drop = FALSE]
  pieces <- if (!is.null(design)) {
    lca_distal_adjusted(assigned, outcome, x, settings$interaction)
  } else if (correction == "ML") {
    lca_distal_ml(assigned, outcome, settings$equal)
  } else {
    lca_distal_weighted(assigned, outcome)
  }
  vcov <- map_covariance(pieces$jacobian, lca_step_vcov(pieces, sample, two, settings$se))
  if (settings$se == "hessian" && correction != "ML") vcov <- pieces$naive
  own <- seq_along(pieces$means)
  df_of <- lca_step_df(pieces, sample, pieces$jacobian)
  each <- diag(nrow(vcov))
  map <- pieces$jacobian %*% coordinate_spread(pieces)$vcov
  scores <- pieces$scores %*% t(map)
  shortfall <- if (settings$se == "corrected" && !is.null(outcome$categories)) {
    lca_proportion_shortfall(assigned, outcome$y, x, pieces$means, scores[, own], sample$origin)
  }
  tests <- lca_distal_tests(pieces$means, vcov[own, own], outcome$categories, function(contrasts) {
    df_of(contrasts %*% each[own, , drop = FALSE])
  }, shortfall)
  warn_few_clusters(tests$test$df, sample$df)
  not_normal <- correction == "ML" &&
    lca_bent_by_outcome(assigned, outcome, pieces$means, vcov, sample)
  if (not_normal) {
    warn_saltus("{lca_not_normal_text(name)}", "normality")
    tests$test$p.value <- tests$pairwise$p.value <- tests$pairwise$p.adjusted <- NA_real_
  }
  new_fit(c(
    lca_step_fields(step, sample, settings$se), tests,
    lca_distal_estimates(pieces$means, pieces$slopes, vcov, outcome),
    list(
      call = settings$call, outcome = name, categories = outcome$categories,
      adjusted = design$labels, termDf = df_by_row(each, df_of), notNormal = not_normal,
      widened = correction != "none",
      widening = if (settings$se == "corrected") overlap_step_widening(step),
      assignment = two$assignment, correction = correction, converged = pieces$converged,
      errors = two$errors, sd = pieces[["sd"]], influence = list(
        rows = sample$rows, scores = scores,
        sensitivity = if (!is.null(two$vcov)) map %*% pieces$sensitivity
      )
    )
  ), "lca_distal")
}

# The `outcomes` as named columns, and a formula of any `covariates`. The class is always a term, so
# `score ~ class` means `score ~ 1`.
lca_distal_sides <- function(formula, table, counted) {
  if (is.character(formula) && length(formula) > 0) {
    formula <- rlang::new_formula(
      rlang::call2("cbind", !!!rlang::syms(unname(formula))), 1, baseenv()
    )
  }
  check_class(formula, "formula", "a formula such as `score ~ 1`")
  side <- function(x) rlang::new_formula(NULL, x, environment(formula))
  right <- rlang::f_rhs(formula)
  left <- rlang::f_lhs(formula) %||% right
  adjusted <- length(formula) == 3 && !identical(right, 1) && !identical(right, quote(class))
  if (adjusted && "class" %in% setdiff(all.vars(right), names(table))) {
    abort_saltus(c(
      "{.arg formula} needs no {.code class}: give the covariates alone.",
      i = "For slopes that differ between classes, use {.code interaction = TRUE}."
    ))
  }
  each <- if (rlang::is_call(left, "cbind")) unname(as.list(left)[-1]) else list(left)
  outcomes <- do.call(c, lapply(lapply(each, side), lca_outcome_column, table, counted))
  both_sides <- adjusted && any(all.vars(right) %in% c(".", all.vars(left)))
  if (anyDuplicated(names(outcomes)) || both_sides) {
    abort_saltus("{.arg formula} uses an outcome twice. Name each outcome and each covariate once.")
  }
  list(outcomes = outcomes, covariates = if (adjusted) side(right))
}

lca_outcome_column <- function(formula, table, counted) {
  frame <- design_frame(formula, table, "formula", "data", counted)
  if (ncol(frame) != 1 || NCOL(frame[[1]]) != 1 || !is.null(stats::model.offset(frame))) {
    abort_saltus(
      "{.arg formula} must name one outcome, as in {.code score ~ 1}, or several in {.fn cbind}."
    )
  }
  stats::setNames(as.list(frame), unquote_names(names(frame)))
}

# `y` is persons x 1 for a mean, and an indicator of each of the `categories` for proportions.
lca_outcome <- function(x, name, type) {
  type <- check_choice(type, c("auto", "continuous", "categorical"))
  if (length(unique(x)) < 2) abort_saltus("The outcome {.val {name}} does not vary.")
  if (type == "continuous" && is.factor(x)) {
    abort_saltus("The outcome {.val {name}} has no mean, because it does not hold numbers.")
  }
  if (type == "continuous" || (type == "auto" && is.numeric(x))) {
    return(list(name = name, y = cbind(as.numeric(x))))
  }
  x <- factor(x)
  check_limit(nlevels(x), 30, "categories", "formula")
  list(name = name, y = diag(nlevels(x))[x, ], categories = levels(x))
}

# Both estimators give what lca_step_vcov() needs, `means` (columns of y x classes), and their
# `jacobian` in the parameters.
lca_distal_weighted <- function(assigned, outcome) {
  pieces <- call_core(lca_means_cpp(assigned, outcome$y))
  totals <- diag(pieces$information)
  lca_class_totals(totals[seq(1, length(totals), ncol(outcome$y))], outcome$name)
  variances <- diag(pieces$spread)
  c(pieces, list(
    means = matrix(pieces$estimate, ncol(outcome$y)), jacobian = diag(length(totals)),
    naive = pieces$spread / totals,
    sd = if (ncol(outcome$y) == 1) sqrt(replace(variances, variances < 0, NA))
  ))
}

lca_class_totals <- function(totals, name) {
  if (any(totals < 1e-6 * sum(totals))) {
    abort_saltus("Class {which.min(totals)} is empty among the persons who have {.val {name}}.")
  }
  totals
}

lca_distal_ml <- function(assigned, outcome, equal) {
  y <- outcome$y
  values <- sort(unique(y[, 1]))
  if (ncol(y) > 1) {
    return(lca_distal_multinomial(assigned, outcome))
  }
  if (length(values) > 2) {
    return(lca_distal_normal(assigned, outcome, equal))
  }
  outcome$y <- outer(y[, 1], values, "==") + 0
  pieces <- lca_distal_multinomial(assigned, outcome)
  pieces$sd <- diff(values) * sqrt(pieces$means[1, ] * pieces$means[2, ])
  pieces$jacobian <- kronecker(diag(ncol(pieces$means)), t(values)) %*% pieces$jacobian
  pieces$means <- values %*% pieces$means
  pieces
}

# Calls the core from the uncorrected class sizes and the given start for the outcome's parameters.
lca_distal_core <- function(assigned, name, values, categories, equal, start) {
  totals <- lca_class_totals(colSums(assigned$shares * assigned$weights), name)
  start <- c(log(totals[-1] / totals[1]), start)
  run <- new_run(1L, 1L, "Step 3")
  pieces <- call_core(lca_outcome_cpp(assigned, values, categories, equal, start, run))
  logits <- pieces$estimate[seq_along(totals[-1])]
  lca_class_totals(drop(lca_class_probabilities(matrix(1), logits)), name)
  pieces
}

lca_distal_multinomial <- function(assigned, outcome) {
  y <- outcome$y
  m <- ncol(y)
  classes <- ncol(assigned$shares)
  counts <- crossprod(y, assigned$shares * assigned$weights) + mean(assigned$weights) / 2
  start <- log(counts[-1, , drop = FALSE] / rep(counts[1, ], each = m - 1))
  pieces <- lca_distal_core(assigned, outcome$name, max.col(y, "first") - 1, m, FALSE, start)
  pieces$means <- matrix(0, m, classes)
  pieces$jacobian <- matrix(0, m * classes, length(pieces$estimate))
  for (t in seq_len(classes)) {
    own <- classes - 1 + (t - 1) * (m - 1) + seq_len(m - 1)
    p <- drop(lca_class_probabilities(matrix(1), pieces$estimate[own]))
    pieces$means[, t] <- p
    pieces$jacobian[(t - 1) * m + seq_len(m), own] <- (diag(p) - tcrossprod(p))[, -1]
  }
  pieces
}

lca_distal_normal <- function(assigned, outcome, equal) {
  classes <- ncol(assigned$shares)
  centre <- stats::weighted.mean(outcome$y, assigned$weights)
  scale <- sqrt(stats::weighted.mean((outcome$y - centre)^2, assigned$weights))
  y <- (outcome$y[, 1] - centre) / scale
  weighted <- assigned$shares * assigned$weights
  start <- c(crossprod(weighted, y) / colSums(weighted), numeric(if (equal) 1 else classes))
  pieces <- lca_distal_core(assigned, outcome$name, y, 0L, equal, start)
  means <- classes - 1 + seq_len(classes)
  sd <- rep_len(exp(pieces$estimate[-seq_len(max(means))]), classes)
  if (min(sd) < 1e-4) {
    abort_saltus(c(
      "There is no finite maximum: class {which.min(sd)} collapses onto one value of
       {.val {outcome$name}}.",
      i = "Use {.code correction = \"BCH\"}, or {.code variances = \"equal\"}."
    ), "unbounded")
  }
  c(pieces, list(
    means = rbind(centre + scale * pieces$estimate[means]), sd = scale * sd,
    jacobian = scale * diag(length(pieces$estimate))[means, ]
  ))
}

# Names the estimates. A proportion on the boundary has no standard error.
lca_distal_estimates <- function(means, slopes, vcov, outcome) {
  estimate <- c(means)
  undefined <- !(diag(vcov)[seq_along(means)] > 0)
  if (is.null(outcome$categories)) {
    names(estimate) <- term_names("mean", col(means))
  } else {
    names(estimate) <- term_names("p", outcome$categories, col(means))
    undefined <- undefined | pmin(abs(estimate), abs(1 - estimate)) < 1e-7
    negative <- names(estimate)[estimate < -1e-7]
    if (length(negative) > 0) {
      warn_saltus(c(
        "BCH gives a negative proportion for {.val {negative}}.",
        i = "Use {.code correction = \"ML\"} to keep proportions between 0 and 1."
      ), "boundary")
    }
  }
  estimate <- c(estimate, slopes)
  vcov <- blank_terms(vcov, which(undefined))
  list(coefficients = estimate, vcov = structure(vcov, dimnames = rep(list(names(estimate)), 2)))
}
