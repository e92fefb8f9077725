#' Relate classes to covariates in three steps
#'
#' Takes the classes of a finished fit (step 1), assigns persons to them (step 2), and fits a
#' multinomial logit of class on covariates (step 3). Errors of assignment pull the slopes towards
#' zero, and the ML and BCH corrections undo that.
#'
#' @section Estimators:
#' Let \eqn{a_{is}} be person \eqn{i}'s share in class \eqn{s}, \eqn{D_{ts}} the probability of
#' being assigned to \eqn{s} when in \eqn{t}, and \eqn{P_{it}} the logit model. Step 3 maximises
#' * \eqn{\sum a_{it} \log P_{it}} without a correction;
#' * \eqn{\sum a_{is} \log (P D)_{is}} for ML;
#' * \eqn{\sum (a D^{-1})_{it} \log P_{it}} for BCH.
#'
#' \eqn{D} comes from all persons of step 1, with the fit's weights. Persons who lack a covariate
#' are left out of step 3 alone.
#'
#' Where the covariates rule out a class, no maximum is finite. BCH then stops with an error. The
#' other estimators warn, and give the estimates under a Bayes constant of 1.
#'
#' The corrections take step 1's classes for the true ones. Where a few hundred persons leave a
#' small class poorly defined, some of the bias towards zero remains; tests of no effect keep their
#' level.
#'
#' @section Standard errors:
#' `"corrected"` adds the first-order effect of the uncertainty in step 1 to the sandwich. A poorly
#' defined class among three or more also draws its slopes towards 0, so their intervals then reach
#' up to 38% further on the side away from 0.
#' `"sandwich"` treats \eqn{D} as known, and with modal ML and `direct = "keep"` is Mplus's R3STEP.
#' `"hessian"` is there for comparison with other programs: it is too small for BCH and too large
#' for proportional assignment.
#'
#' If `fit` has sampling weights, clusters or strata, all three steps follow them (see
#' [saltus-surveys]). Otherwise `cluster` can be given here, for step 3 alone. Either way the scores
#' are summed within clusters, and tests and intervals use t and F distributions. With up to 100
#' clusters each has its own degrees of freedom, which are fewer where a few clusters carry the
#' estimate, as they do for a covariate of the school.
#'
#' @section Direct effects:
#' The corrections assume that covariates act on the answers only through the class. Otherwise a
#' slope appears where there is none. So each item gets a score test against the covariates, at 1%
#' over all items, and the printout names those that fail. Persons are then assigned by the other
#' items, if that leaves two thirds of the items, none of those fails, and a slope moves by more
#' than its standard error. The test needs a correction, and a [fitLCA()] model of independent items
#' in one group with up to 500 parameters, and uses up to 20,000 persons.
#' [compareThreeStep()] and [fitDistal()] keep every item.
#'
#' @section Limits:
#' 100 covariate columns, and 500 slopes over all classes but one.
#'
#' @param fit A fit with classes and without covariates, from [fitLCA()], [fitLPA()],
#'   [fitSaltusMD()] or [fitMIRT()].
#' @param formula A one-sided formula of covariates, which may have factors and interactions.
#' @param data The covariates, in the same rows as the data of `fit`.
#' @param assignment `"proportional"` shares each person among the classes by their posterior
#'   probabilities, and `"modal"` puts them in the likeliest.
#' @param correction The correction for errors of assignment.
#' @param coding With `"effect"`, as in Latent GOLD, each term's slopes sum to zero over the
#'   classes, and are not log odds ratios. With `"reference"` they are those of each class against
#'   class `reference`.
#' @param se The kind of standard error.
#' @param cluster Groups of dependent persons, such as classrooms: a vector or a column name.
#' @param ... Must be empty.
#' @inheritParams saltus-arguments
#' @param reference The reference class. Giving it selects reference coding.
#' @param contrasts How factors are coded: against their first level, or against the mean of their
#'   levels.
#' @param direct `"keep"` assigns persons by every item, as other programs do.
#' @return A list of class `lca_three_step`:
#' * `coefficients` and `vcov`: the terms `gamma[<class>,<term>]`.
#' * `tests`: a Wald test of each term of the formula, over all classes and given all other terms.
#' * `direct`: the items `found` to have direct effects, and those `left` out for it.
#' * `errors`: the matrix \eqn{D}.
#' * `logLik`: the log-likelihood of the assigned classes, weighted by the shares under proportional
#'   assignment. BCH maximises no likelihood, and so has none, nor an AIC or BIC.
#' * Also `npar`, `nobs`, `nobsStepOne` and `converged`.
#' * The settings, and fields that the methods use: `logits`, `logitVcov`, `covariates` and `df`.
#' @inherit fitLCA references
#' @seealso [lca-three-step-methods], [compareThreeStep()], [fitDistal()]
#' @references Vermunt (2010). Latent class modeling with covariates: Two improved three-step
#'   approaches. *Political Analysis*, 18, 450-469.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' fitThreeStep(fit, ~ age + sex, earthSim, cluster = "classroom")
#' @export
fitThreeStep <- function(fit, formula, data, assignment = c("proportional", "modal"),
                         correction = c("ML", "BCH", "none"), coding = c("effect", "reference"),
                         se = c("corrected", "sandwich", "hessian"), cluster = NULL, ...,
                         reference = NULL, contrasts = c("treatment", "sum"), na = NULL,
                         fixed = NULL, tied = NULL, direct = c("auto", "keep")) {
  check_dots_empty(...)
  assignment <- check_choice(assignment, c("proportional", "modal"))
  correction <- check_choice(correction, c("ML", "BCH", "none"))
  guard_memory({
    setup <- lca_regression_setup(fit, formula, data, coding, se, cluster, reference, contrasts, na)
    terms <- new_term_table(ncol(setup$contrasts), lca_slope_rows(setup$contrasts))
    if (inherits(fixed, "saltus_model")) abort_argument("fixed", "numbers named by term", fixed)
    setup$constraints <- read_constraints(fixed, tied, terms)
    call <- match.call()
    result <- lca_without_direct_effects(open_result(fit), setup, function(setup) {
      two <- lca_step_two(setup$step, assignment, setup$se == "corrected" && correction != "none")
      lca_step_three(setup, two, correction, call)
    }, check_choice(direct, c("auto", "keep")) == "auto")
    warn_few_clusters(result$tests$df, result$df)
    result
  })
}

# What all estimators of one regression share.
lca_regression_setup <- function(fit, formula, data, coding, se, cluster, reference, contrasts,
                                 na) {
  se <- lca_check_se(se, fit, cluster)
  contrast <- paste0("contr.", check_choice(contrasts, c("treatment", "sum")))
  if (!is.null(reference) && identical(coding, "effect")) {
    abort_saltus("Effect coding has no reference class: drop {.arg coding} or {.arg reference}.")
  }
  if (check_choice(coding, c("effect", "reference")) == "reference") reference <- reference %||% 1
  step <- lca_join(fit, data, cluster, na)
  classes <- ncol(step$probabilities)
  if (!is.null(reference)) reference <- check_count(reference, max = classes)
  x <- build_design(formula, step$table, "formula", which(!is.na(step$person)))$x
  sample <- lca_sample(step, rowSums(is.na(x)) == 0)
  design <- lca_design(formula, step$table, "formula", sample$rows, sample$weights, contrast)
  size <- (classes - 1) * ncol(design$distinct)
  check_limit(size, 500, "slopes", "formula")
  check_room(length(sample$rows), 2 * size, size, "Use fewer terms.")
  list(
    step = step, sample = sample, design = design, classes = classes, se = se,
    reference = reference,
    effect_coded = lca_recoded(x[sample$rows, , drop = FALSE], design),
    contrasts = lca_contrasts(classes, design$transform, reference)
  )
}

# Which columns of `design` are not those of `x`, where factors are coded against their first level.
lca_recoded <- function(x, design) {
  x <- x[!duplicated(design$row), , drop = FALSE]
  own <- design$distinct %*% solve(design$transform, tol = 0)
  unname(colSums(abs(own - x)) > 1e-6 * colSums(abs(x)))
}

lca_step_three <- function(setup, two, correction, call = NULL) {
  sample <- setup$sample
  assignment <- c(lca_assignment(two, sample, correction), list(constraints = setup$constraints))
  pieces <- lca_membership(assignment, setup$design)
  vcov <- lca_step_vcov(pieces, sample, two, setup$se)
  if (!is.null(pieces$flat) && setup$se != "hessian") {
    # Scores hardly vary in a direction that the prior alone holds, so the sandwich misses it.
    vcov <- vcov + map_covariance(tcrossprod(pieces$flat), coordinate_spread(pieces)$vcov)
  }
  vcov <- map_covariance(pieces$tangent, vcov)
  df_of <- lca_step_df(pieces, sample, pieces$tangent)
  new_fit(c(lca_step_fields(setup$step, sample, setup$se), list(
    termDf = df_by_row(setup$contrasts, df_of),
    ratioDf = if (isTRUE(sample$origin$survey$few)) {
      lapply(seq_len(setup$classes - 1), function(versus) {
        df_by_row(lca_contrasts(setup$classes, setup$design$transform, versus), df_of)
      })
    },
    call = call, assignment = two$assignment, correction = correction, reference = setup$reference,
    effectCoded = setup$effect_coded,
    widening = if (setup$se == "corrected") overlap_step_widening(setup$step),
    npar = ncol(pieces$tangent), logLik = if (correction != "BCH") pieces$value,
    scaling = if (!is.null(setup$step$responses$survey)) {
      mean(diag(coordinate_spread(pieces)$vcov %*% total_variance(pieces$scores, sample$origin)))
    },
    converged = pieces$converged, unbounded = pieces$unbounded, constraints = setup$constraints,
    coefficients = hold_fixed(drop(setup$contrasts %*% pieces$estimate), setup$constraints),
    vcov = blank_terms(map_covariance(setup$contrasts, vcov), names(setup$constraints$fixed)),
    tests = lca_term_tests(pieces$estimate, vcov, setup$design, setup$classes, df_of),
    errors = two$errors, logits = pieces$estimate, logitVcov = vcov, covariates = setup$design,
    linear = c(pieces[c("information", "scores")], list(
      jacobian = setup$contrasts %*% pieces$tangent, sample = sample[c("rows", "n_rows", "weights")]
    ))
  )), "lca_three_step")
}

#' @export
linearise.lca_three_step <- function(fit, ...) {
  if (is.null(fit$linear)) abort_saltus("{.arg x} was saved without its scores. Fit it again.")
  replace(fit$linear, "scores", list(function() fit$linear$scores))
}

# Takes the derivatives to the directions that constraints leave free.
lca_free_pieces <- function(pieces) {
  tangent <- pieces$tangent
  if (nrow(tangent) == 0) {
    return(replace(pieces, "tangent", list(diag(length(pieces$estimate)))))
  }
  if (ncol(tangent) == 0) abort_saltus("{.arg fixed} leaves nothing to estimate.")
  pieces$information <- map_covariance(t(tangent), pieces$information)
  pieces$scores <- pieces$scores %*% tangent
  pieces$sensitivity <- crossprod(tangent, pieces$sensitivity)
  pieces
}

# Fits the logit, and deals with a maximum at infinity.
lca_membership <- function(assignment, design) {
  z <- design$distinct[design$row, , drop = FALSE]
  run <- new_run(1L, 1L, "Step 3")
  maximise <- function(prior) {
    lca_free_pieces(call_core(lca_membership_cpp(assignment, z, prior, run)))
  }
  pieces <- maximise(numeric(nrow(z)))
  runaway <- lca_runaway(pieces, design, z, assignment$weights)
  if (is.null(runaway)) {
    return(pieces)
  }
  found <- "There is no finite maximum: the slope of {.val {runaway$term}} runs to infinity, as"
  if (assignment$correction == "BCH") {
    abort_saltus(c(
      paste(found, "the BCH weights of class {runaway$class} are negative for some of its values."),
      i = "Use {.code correction = \"ML\"}."
    ), "unbounded")
  }
  warn_saltus(c(
    paste(found, "some of its values rule out class {runaway$class}."),
    i = "The estimates shown use a Bayes constant of 1. That term's size rests on this prior."
  ), "boundary")
  row_weight <- rowsum(assignment$weights, design$row)[design$row]
  share <- assignment$weights / row_weight / nrow(design$distinct)
  c(maximise(share / ncol(assignment$errors)), list(unbounded = runaway$term, flat = runaway$flat))
}

# NULL for a proper maximum. Otherwise the `flat` directions, the `term` that has moved furthest
# along them, and the `class` whose probability that move has removed.
lca_runaway <- function(pieces, design, z, weights) {
  parts <- eigen(pieces$information, symmetric = TRUE)
  flat <- parts$values < 1e-8 * sum(weights)
  if (pieces$converged && !any(flat)) {
    return(NULL)
  }
  directions <- parts$vectors[, flat | parts$values == min(parts$values), drop = FALSE]
  along <- pieces$tangent %*% directions
  move <- matrix(along %*% crossprod(along, pieces$estimate), ncol(z))
  spread <- apply(z %*% solve(design$transform, tol = 0), 2, stats::sd)
  size <- rowSums(abs(design$transform %*% move)) * spread
  linear <- cbind(0, z %*% move)
  list(
    flat = directions, term = rownames(design$transform)[which.max(size)],
    class = which.min(apply(linear - rowMeans(linear), 2, min))
  )
}

lca_term_tests <- function(logits, vcov, design, classes, df_of) {
  contrasts <- lca_contrasts(classes, design$transform, 1)
  tests <- lapply(seq_along(design$labels), function(k) {
    own <- contrasts[rep(design$assign == k, classes - 1), , drop = FALSE]
    # A slope that is fixed is no part of the test.
    free <- rowSums(own %*% vcov * own) > 1e-14 * rowSums(own^2) * max(diag(vcov))
    lca_wald_test(own[free, , drop = FALSE], logits, vcov, df_of)
  })
  none <- data.frame(statistic = numeric(), df = integer(), p.value = numeric())
  cbind(term = design$labels, do.call(rbind, tests) %||% none)
}
