#' Weights and survey designs
#'
#' [fitSaltusMD()], [fitLCA()], [fitMIRT()] and [compareStructures()] take sampling weights,
#' clusters and strata. Their `data` may instead be a design from `survey::svydesign()` or
#' `survey::svrepdesign()`, with `items`, or with a `Q` or `waves` that names the items.
#' [fitThreeStep()] and [fitDistal()] take the design from their fit.
#'
#' @section Frequencies or sampling weights:
#' A frequency says how many persons gave a row's answers. A sampling weight says how many people
#' one person represents, and its scale does not matter. `weightType = "auto"` takes fractions, and
#' any weights beside `cluster` or `strata`, as sampling weights. It takes whole numbers as
#' frequencies only where `data` is plainly a table of counts:
#' * their column is called `freq`, `frequency` or `count`;
#' * no row repeats another, although among persons some would; or
#' * no row repeats another, the commonest count is 1, and the column is called `n` or has a mean of
#'   at most 1.1.
#'
#' Weights of 0 and 1 pick rows. For other whole numbers the call asks for `weightType`, and the
#' printout says what the weights were taken for.
#'
#' Under sampling weights `nobs` counts the persons with a positive weight, and the log-likelihood
#' uses weights that sum to that count.
#'
#' @section Standard errors:
#' The covariance is \eqn{H^{-1} B H^{-1}}, where \eqn{H} is the weighted information and \eqn{B}
#' the variance of the total of the persons' scores. With weights alone \eqn{B} is the sum of the
#' weighted scores' outer products. Clusters are taken as drawn with replacement within their
#' strata, and one that has lost all its persons still counts. Cluster numbers may start again in
#' each stratum. Strata and design objects get \eqn{B} from the survey package, so they need it, and
#' a stratum with one cluster is refused unless its option `survey.lonely.psu` gives a rule.
#' Replicate weights are applied to the scores, with no refitting.
#'
#' @section Few clusters:
#' Intervals and tests use t and F distributions. Their degrees of freedom are at most the clusters
#' less the strata, and a joint test of more terms than that is not given. A joint test of \eqn{k}
#' terms on \eqn{d} degrees of freedom refers \eqn{(d - k + 1) W / (k d)} to
#' \eqn{F(k, d - k + 1)}.
#'
#' With up to 100 clusters each estimate has its own degrees of freedom. They are fewer where a few
#' clusters carry it, as with clusters of unequal size or a covariate of clusters. They also allow
#' for the sandwich being too small there, so that the standard errors can stay those that other
#' survey software gives. Use the intervals, and not the estimate plus or minus two standard errors.
#'
#' A Bayesian fit samples the weighted likelihood. Its draws are then stretched about their mean to
#' the design's covariance, and widened as t intervals are. It has no leave-one-out
#' cross-validation.
#'
#' @section Comparing and checking models:
#' A fit's `scaling` is its mean design effect, \eqn{\mathrm{tr}(H^{-1} B)} over the number of
#' parameters. The information criteria count each parameter that many times.
#'
#' * `anova()` gives the second-order Rao-Scott test, from the design effects of the tested
#'   parameters alone. `statistic / df` is referred to F on `df` and `df.residual`.
#' * [bootstrapFit()] resamples clusters within strata, or draws on the replicate weights. It
#'   follows a design's finite-population correction and calibration.
#' * [checkFit()] allows for the mean design effect of what the model leaves unexplained in the
#'   pairs of items.
#' * [bootstrapLRT()] simulates independent persons, and divides the observed statistic by the
#'   smaller fit's `scaling`. This is an approximation.
#' * [recoverParameters()] and `simulate()` draw simple random samples from the fitted population.
#'
#' @references Binder (1983). On the variances of asymptotically normal estimators from complex
#'   surveys. *International Statistical Review*, 51, 279-292.
#'
#'   Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with
#'   multi-stage samples. *Survey Methodology*, 28, 169-181.
#'
#'   Korn and Graubard (1990). Simultaneous testing of regression coefficients with complex survey
#'   data: Use of Bonferroni t statistics. *The American Statistician*, 44, 270-276.
#'
#'   Lumley and Scott (2014). Tests for regression models fitted to survey data. *Australian and New
#'   Zealand Journal of Statistics*, 56, 1-14.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, cluster = "classroom", starts = 10, seed = 1)
#' head(tidy(fit), 3)
#' @name saltus-surveys
NULL

# What the arguments say of who was observed. as_responses() takes this in place of plain weights.
#   weights, type    as the user gave them, except that a plain table of counts has its type
#   columns          the columns of `table` that are taken up
#   cluster, strata  each row's number, or NULL; `labels` names the strata
#   object           a design of the survey package, or NULL
read_sample <- function(table, weights = NULL, weightType = "auto", cluster = NULL, strata = NULL) {
  if (inherits(weights, "saltus_sample")) {
    return(weights)
  }
  type <- check_choice(weightType, c("auto", "frequency", "sampling"))
  given <- Filter(Negate(is.null), list(weights = weights, cluster = cluster, strata = strata))
  object <- attr(table, "survey")
  sample <- if (is.null(object)) {
    check_unused(c(weightType = type != "auto" && is.null(weights)), "without weights")
    labels <- if (!is.null(strata)) column_or_vector(table, strata, "strata")[[1]]
    if (type == "auto" && length(given) == 1 && is_count_table(table, weights)) type <- "frequency"
    list(
      weights = weights, type = type, columns = unlist(lapply(given, named_column, table)),
      cluster = read_units(table, cluster, "cluster"), strata = read_units(table, strata, "strata"),
      labels = labels
    )
  } else {
    if (length(given) > 0 || type == "frequency") {
      abort_saltus(
        "{.arg data} is a survey design, so leave out {.arg {c(names(given), 'weightType')[1]}}."
      )
    }
    survey_sample(object)
  }
  structure(sample, class = "saltus_sample")
}

read_units <- function(table, x, arg) {
  if (!is.null(x)) number_ids(read_argument(table, x, arg, "id"))
}

is_survey_design <- function(x) inherits(x, c("survey.design", "svyrep.design"))

survey_sample <- function(object) {
  weights <- survey_weights(object)
  object$variables <- object$variables[0]
  list(weights = weights, type = "sampling", object = object)
}

# One number for each row. A row that is `blank` may lack its weight.
read_weights <- function(table, weights, blank = FALSE) {
  if (is.null(weights)) {
    return(rep(1, nrow(table)))
  }
  weights <- read_argument(table, weights, "weights", "weight", !blank)
  if (!is.numeric(weights)) abort_argument("weights", "numbers", weights)
  weights[blank] <- 0
  row <- which(!is.finite(weights) | weights < 0)[1]
  if (!is.na(row)) {
    abort_saltus(c(
      "{.arg weights} is {weights[row]} in row {row}.",
      i = "Weights cannot be negative or missing: give every row a number of at least 0. A weight
           of 0 leaves the row out."
    ))
  }
  as.numeric(weights)
}

# Adds to `responses` its `weightType`, and its `survey` (see R/sample-variance.R) unless the
# persons are a simple random sample.
with_sample <- function(responses, sample) {
  clustered <- !is.null(sample$cluster %||% sample$strata %||% sample$object)
  if (!is.null(sample$weights)) {
    responses$weightType <- resolve_weight_type(sample$type, clustered, responses$weights)
  }
  weighted <- identical(responses$weightType, "sampling")
  if (weighted) responses$weights <- responses$weights / mean(responses$weights)
  check_limit(sum(responses$weights), 1e9, "persons", "weights")
  if (identical(responses$weightType, "frequency") && clustered && is.null(sample$cluster)) {
    abort_saltus("With {.arg strata}, frequency weights need {.arg cluster} too.")
  }
  if (weighted || clustered) {
    responses$survey <- new_survey(sample, responses$rows, responses$n_rows)
  }
  responses
}

resolve_weight_type <- function(type, clustered, weights) {
  if (type != "auto") {
    return(type)
  }
  if (clustered || !are_whole(weights)) {
    return("sampling")
  }
  abort_saltus(c(
    "{.arg weights} could be frequencies or sampling weights: they are whole numbers, and the rows
     are not plainly a table of counts.",
    i = "Set {.code weightType = \"frequency\"} if they count persons who answered, or
         {.code weightType = \"sampling\"} if each row is one person."
  ), "weights")
}

count_persons <- function(responses) {
  sampling <- identical(responses$weightType, "sampling")
  as.numeric(if (sampling) length(responses$weights) else sum(responses$weights))
}

# The facts that say who was observed.
person_facts <- function(responses) {
  left_out <- responses$n_rows - length(responses$rows)
  missing <- sum(responses$weights * rowMeans(is.na(responses$codes))) / sum(responses$weights)
  notes <- c(
    if (left_out > 0) cli::pluralize("{left_out} row{?s} left out"),
    if (missing > 0) paste(format_percent(missing, 1), "of answers missing")
  )
  aside <- if (length(notes) > 0) paste0(" (", toString(notes), ")")
  c(Persons = paste0(format_count(count_persons(responses)), aside), design_facts(responses))
}

design_facts <- function(responses) {
  kinds <- c(frequency = "frequencies", sampling = "sampling weights, scaled to a mean of 1")
  survey <- responses$survey
  c(
    Weights = unname(kinds[responses$weightType]),
    Design = if (!is.null(survey$text)) {
      limit <- if (isTRUE(survey$few)) "at most "
      paste0(survey$text, "; t on ", limit, format_count(survey$df), " df")
    }
  )
}
