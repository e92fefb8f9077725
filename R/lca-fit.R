#' Latent class analysis
#'
#' Sorts persons into classes within which their answers are independent. Items may be nominal,
#' ordinal, continuous or counts in any mix, and answers may be missing. [lca-extensions] describes
#' the last two, direct effects, groups and classes of clusters.
#'
#' @section Model:
#' A person's likelihood is \eqn{\sum_t \pi_t \prod_j p_{jt}(y_j)}, over the items answered.
#' * A nominal item has free probabilities in each class.
#' * An ordinal item follows the adjacent-category logit
#'   \eqn{\log p_{jt}(m) / p_{jt}(1) = \alpha_{jm} + \beta_{jt} s_m}, where \eqn{s_m} counts the
#'   steps of the scale from the lowest answer to answer \eqn{m}, unused ones included.
#' * With `covariates`, \eqn{\pi_t} is a multinomial logit in them (the one-step model), and persons
#'   who lack a covariate are left out. To keep covariates from shaping the classes, fit without
#'   them and use [fitThreeStep()].
#'
#' A Bayes constant \eqn{a} adds \eqn{a} imaginary persons, spread evenly over the classes, who
#' answer in the sample's proportions. This keeps probabilities off 0 and 1. The log-likelihood and
#' the criteria are reported without this prior.
#'
#' @section Estimation:
#' Accelerated EM runs from every start, and Newton steps finish the best. Standard errors come from
#' the observed information. A probability on the boundary is held fixed, and has the standard error
#' `NA`. A model that is not identified gives a warning and no standard errors.
#'
#' @section Limits:
#' 30 classes, 50 categories in an item and 100 covariate columns. Only memory limits the number of
#' items; see [saltus-data].
#'
#' @inheritParams saltus-arguments
#' @param classes The number of classes, up to 30. A vector gives a [set of fits][saltus-sets].
#' @param type `"auto"` makes ordered factors ordinal and other items nominal. Give one value for
#'   all items, one for each item, or values named by item, such as `c(q3 = "ordinal")`. The other
#'   types are `"continuous"` and `"count"`.
#' @param covariates A one-sided formula or column names that predict the class.
#' @param starts The number of random starts.
#' @param bayesConstant The strength of the prior; 0 gives plain maximum likelihood.
#' @param ... Must be empty.
#' @param maxStarts While few starts have reached the best value, more are added, up to this total.
#'   See [saltus-search].
#' @param reference The class that the slopes of `covariates` compare with.
#' @param se Whether to compute standard errors. By default they are computed for up to 1,500
#'   parameters, since their cost is cubic in that number. A survey design always needs them.
#' @param direct Pairs of names, as in `list(c("a", "b"))`: two items that depend on each other
#'   within classes, or an item and a covariate that acts on it.
#' @param directByClass Whether the dependence of two items differs between classes.
#' @param group Known groups: a column name, or a value for each row.
#' @param equal What the groups share, of `"items"` and `"sizes"`; or `character()`.
#' @param free The items that differ between the groups all the same.
#' @param clusterClasses The number of classes into which each `cluster` may fall, up to 20.
#' @param clusterCovariates A formula or column names that predict a cluster's class.
#' @param variances,covariances Those of continuous items within classes: `"equal"` in all classes
#'   or `"varying"`, and for `covariances` also `"zero"`. Several give a set of fits. Vectors of the
#'   same length are paired, as in tidyLPA, and others are crossed.
#' @return A list of class `lca_fit`, with classes in order of decreasing size:
#' * `sizes`: the class shares.
#' * `probabilities`: for each item, a matrix of classes by categories. An item that differs by
#'   group or wave has those as further dimensions, and other types of item are in `tidy()` alone.
#' * `coefficients` and `vcov`: the terms `pi[<class>]`, `p[<item>,<category>,<class>]` and, with
#'   covariates, `gamma[<class>,<term>]`.
#' * `logLik`, `npar`, `nobs`, `converged` and `identified`, and under a survey design `scaling`.
#' * `penalised` or `unbounded`: any slopes to which the data set no limit; see [lca-extensions].
#' * `starts`: what the search found; see [saltus-search].
#' * `separation`: `entropyR2`, `relativeEntropy` and `classificationError`.
#' * `classes`, `call`, and fields that the methods use: `responses`, `persons`, `model`, `terms`,
#'   `x`, `parameterVcov` and `posterior`.
#' @references Stamovlasis et al. (2018). Illustration of step-wise latent class modeling with
#'   covariates and taxometric analysis in research probing children's mental models in learning
#'   sciences. *Frontiers in Psychology*.
#' @seealso [lca-methods], [plot.lca_fit()], [checkFit.lca_fit()], [lca-resampling],
#'   [fitThreeStep()], [fitDistal()], [relabelClasses()], [itemTable()]
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, seed = 1)
#' fit
#' fitLCA(earthSim, classes = 1:4, items = 1:9, starts = 10, seed = 1)
#' @export
fitLCA <- function(data, classes, items = NULL, type = "auto",
                   covariates = NULL, weights = NULL, starts = 50, bayesConstant = 1, ...,
                   maxStarts = 5 * starts, reference = 1, se = NULL, seed = NULL,
                   threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                   weightType = c("auto", "frequency", "sampling"), cluster = NULL, strata = NULL,
                   fixed = NULL, tied = NULL, start = NULL, direct = NULL, directByClass = FALSE,
                   group = NULL, equal = "items", free = NULL, clusterClasses = 1,
                   clusterCovariates = NULL, variances = "equal", covariances = "zero") {
  check_dots_empty(...)
  check_unused(c(reference = is.null(covariates) && !isTRUE(reference == 1)), "without covariates")
  check_unused(
    c(equal = !missing(equal), free = !is.null(free)) & is.null(group), "without a group"
  )
  if (missing(classes)) lca_abort_classes()
  search <- lca_search_settings(classes, starts, maxStarts, bayesConstant, se, threads)
  call <- match.call()
  guard_memory({
    table <- as_table(data, na = na)
    options <- mixture_options(
      table, direct, directByClass, group, equal, free, covariates, cluster, clusterClasses,
      clusterCovariates, variances, covariances, search$bayes
    )
    sample <- mixture_sample(table, options, weights, weightType, strata)
    tied_items <- NULL
    if (isTRUE(attr(type, "unless_tied"))) {
      tied_items <- order_tied_items(
        table, select_items(table, items, c(options$columns, sample$columns)), sample,
        cut = all(options$structures$covariances == "zero") && search$bayes > 0
      )
      table <- tied_items$table
      type <- tied_items$type
      if (all(type == "ordinal")) options <- mixture_without_variances(options)
    }
    input <- mixture_read_wave(table, sample, items, type, options, reverse)
    input$responses <- with_cuts(input$responses, tied_items$cuts)
    classes <- search$classes
    most <- max(classes[1], classes[classes > 1][1], na.rm = TRUE)
    input$model$reference <- check_count(reference, max = most)
    mixture_fit_all(input, search, seed, list(fixed = fixed, tied = tied, start = start), call)
  })
}

lca_abort_classes <- function() {
  abort_saltus("Give {.arg classes}: a number such as 3, or 1:6 to compare.")
}

lca_search_settings <- function(classes, starts, maxStarts, bayesConstant, se, threads) {
  classes <- sort(check_count(classes, max = 30, several = TRUE))
  starts <- check_count(starts, max = 1e5)
  list(
    classes = classes, bayes = check_number(bayesConstant, min = 0, max = 1e6), starts = starts,
    most_starts = check_count(maxStarts, starts, 1e6), se = if (!is.null(se)) check_flag(se),
    threads = threads
  )
}

# fit_one(classes, call) for each number of classes: one fit, or a set.
lca_each_size <- function(classes, call, fit_one) {
  if (length(classes) == 1) {
    return(fit_one(classes, call))
  }
  fits <- lca_fit_those_that_hold(stats::setNames(classes, classes), function(k) {
    fit_one(k, replace(call, "classes", as.numeric(k)))
  })
  new_fit_set(fits, "classes", "lca_fit_set")
}

# lapply() for the fits of a set, without those in which every start collapses.
lca_fit_those_that_hold <- function(models, fit_one) {
  fits <- lapply(models, function(model) tryCatch(fit_one(model), saltus_error_collapse = identity))
  failed <- vapply(fits, inherits, TRUE, "error")
  if (all(failed)) stop(fits[[1]])
  for (at in which(failed)) {
    warn_saltus(c(
      "The set leaves out the fit {.val {names(fits)[at]}}.", "{conditionMessage(fits[[at]])}"
    ), "collapse")
  }
  fits[!failed]
}

# The types, with "auto" decided by the items' `columns`.
lca_settled_types <- function(type, items, columns) {
  type <- lca_item_types(type, items)
  ifelse(type == "auto", ifelse(vapply(columns, is.ordered, TRUE), "ordinal", "nominal"), type)
}

lca_item_types <- function(type, items) {
  checked <- check_choice(type, c("auto", "nominal", "ordinal", "continuous", "count"), TRUE)
  if (is.null(names(type)) && length(type) %in% c(1, length(items))) {
    return(rep_len(checked, length(items)))
  }
  names(type) <- respell(names(type), items)
  if (is.null(names(type)) || !all(names(type) %in% items)) {
    abort_saltus(c(
      "{.arg type} must have one value, one for each of {length(items)} items, or items' names.",
      i = "The items are {.val {items}}."
    ))
  }
  replace(rep("auto", length(items)), match(names(type), items), checked)
}
