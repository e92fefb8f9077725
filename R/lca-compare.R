#' Compare the one-step and three-step estimators
#'
#' Estimates one regression of class on covariates in seven ways: in one step, and in three steps
#' with proportional and modal assignment, each uncorrected and with the ML and BCH corrections.
#'
#' The one-step model re-estimates the classes together with the covariates, on the persons who have
#' them, and its classes are matched with those of `fit` by their answer probabilities. Its standard
#' errors come from the observed information, or from the sandwich with `se = "sandwich"` or
#' a design. For a Saltus fit it is [fitSaltusMD()] with `covariates`, by the fit's own method,
#' and needs a formula with an intercept and at least one term.
#'
#' An estimator that has no solution gives a warning and a row of `NA`.
#'
#' @inheritParams fitThreeStep
#' @inheritParams saltus-arguments
#' @param ... Must be empty in `compareThreeStep()`; not used by the methods.
#' @param x The result of `compareThreeStep()`.
#' @param conf.level The coverage of the intervals.
#' @param classes The classes to show. By default all, or the first of two under effect coding,
#'   since the second mirrors it.
#' @param terms The terms to show; by default all but the intercept.
#' @return A list of class `lca_comparison`. Its `rows` hold each estimator's `assignment`,
#'   `correction`, `coefficients` and `vcov`. `tidy()` stacks them, with `"one-step"` as the first
#'   `assignment`, and `plot()` draws the slopes with their intervals.
#' @references Vermunt (2010). Latent class modeling with covariates: Two improved three-step
#'   approaches. *Political Analysis*, 18, 450-469.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' comparison <- compareThreeStep(fit, ~age, earthSim, seed = 1)
#' comparison
#' plot(comparison)
#' @order 1
#' @export
compareThreeStep <- function(fit, formula, data, coding = c("effect", "reference"),
                             se = c("corrected", "sandwich", "hessian"), cluster = NULL, ...,
                             reference = NULL, contrasts = c("treatment", "sum"), seed = NULL,
                             threads = getOption("saltus.threads", 2), na = NULL) {
  check_dots_empty(...)
  fit <- open_result(fit)
  setup <- lca_regression_setup(fit, formula, data, coding, se, cluster, reference, contrasts, na)
  one_step <- if (inherits(fit, "lca_fit") && fit$model$groups == 1) {
    lca_one_step_row(fit, setup, seed, threads)
  } else if (inherits(fit, "saltus_fit")) {
    lca_one_step_saltus(fit, formula, setup, seed, threads)
  }
  rows <- if (!is.null(one_step)) list(one_step)
  for (assignment in c("proportional", "modal")) {
    two <- lca_step_two(setup$step, assignment, setup$se == "corrected")
    rows <- c(rows, lapply(c("none", "ML", "BCH"), lca_three_step_row, setup, two))
  }
  # The one-step slopes rest on the same clusters as those of proportional ML.
  if (!is.null(one_step)) rows[[1]]$termDf <- rows[[3]]$termDf
  structure(
    c(lca_step_fields(setup$step, setup$sample, setup$se), list(
      rows = rows, reference = setup$reference, covariates = setup$design[c("transform", "assign")],
      formatVersion = format_version
    )),
    class = "lca_comparison"
  )
}

lca_three_step_row <- function(correction, setup, two) {
  no_solution <- function(error) {
    warn_saltus(c(
      "The {two$assignment} {correction} estimator has no solution.",
      i = "{conditionMessage(error)}"
    ))
    size <- nrow(setup$contrasts)
    list(coefficients = rep(NA_real_, size), vcov = matrix(NA_real_, size, size), converged = FALSE)
  }
  fit <- tryCatch(lca_step_three(setup, two, correction),
    saltus_error_unbounded = no_solution, saltus_error_separation = no_solution
  )
  c(
    list(assignment = two$assignment, correction = correction),
    fit[intersect(c("coefficients", "vcov", "converged", "termDf"), names(fit))]
  )
}

# The covariates are those of step 3, whose orthonormal columns hold any intercept.
lca_one_step_row <- function(fit, setup, seed, threads) {
  sample <- setup$sample
  transform <- setup$design$transform
  z <- setup$design$distinct[setup$design$row, , drop = FALSE]
  model <- replace(fit$model, "intercept", FALSE)
  model$scales$w <- whole_design_scales(transform)
  responses <- subset_responses(fit$responses, sample$person)
  persons <- replace(mixture_subset(fit$persons, sample$person), "w", list(z))
  # The general kernel places its constraints itself, when it prepares a problem.
  if (!is.null(model$constraints) && is_classical(model)) {
    stated <- list(model = model, order = fit$order)
    table <- em_term_table(lca_prepare(model, responses, persons), stated)
    model$constraints <- new_constraints(model$constraints$fixed, model$constraints$tied, table)
  }
  problem <- lca_prepare(model, responses, persons)
  intercepts <- seq_len(fit$classes - 1)
  # The means of orthonormal columns are the coefficients that give a constant.
  constant <- colSums(z * sample$weights) / sum(sample$weights)
  start <- c(outer(fit$x[intercepts], constant), fit$x[-intercepts])
  run <- new_run(seed, threads, "Latent classes")
  has_se <- !is.null(fit$vcov)
  solution <- lca_maximise(problem, run, model$starts, model$starts, list(start), se = has_se)
  solution$order <- lca_order(problem, solution, lca_target(fit))
  map <- setup$contrasts %*% lca_logit_contrasts(solution, ncol(z))
  vcov <- matrix(NA_real_, nrow(map), nrow(map))
  if (has_se) {
    spread <- lca_spread(problem, solution$x, run, sample$origin, lca_is_robust(setup))
    vcov <- term_covariance(map, spread)
  }
  slopes <- drop(map %*% solution$x[seq_len(ncol(map))])
  lca_one_step_result(slopes, vcov, solution$climbed, has_se)
}

lca_is_robust <- function(setup) setup$se == "sandwich" || !is.null(setup$sample$origin$survey)

lca_one_step_result <- function(coefficients, vcov, converged, has_se = TRUE) {
  if (!converged || (has_se && anyNA(vcov))) {
    warn_saltus("The one-step model has not converged, so do not trust its row.", "boundary")
  }
  list(
    assignment = "one-step", correction = "ML", coefficients = coefficients, vcov = vcov,
    converged = converged
  )
}
