#' Profiles, direct effects, groups and classrooms
#'
#' The options of [fitLCA()] and [fitLTA()] that go beyond independent categorical items in one
#' population. They combine with each other, and with missing answers, covariates and survey
#' designs, except as listed under Limits.
#'
#' @section Continuous and count items:
#' A `"continuous"` item is normal in each class, with terms `mean[item,class]`, `sd[item,class]`
#' and any `cov[item,item,class]`. A `"count"` is Poisson, with `rate[item,class]`. `"auto"` chooses
#' neither. Skew, correlation within classes and overdispersion are all absorbed by extra classes.
#'
#' Varying variances make the likelihood unbounded. The prior therefore takes an item's log
#' variances (given the other items, where they covary) as normal about their mean over the classes,
#' with the information of `bayesConstant` persons. It does not depend on how far apart the classes
#' are, so it hardly moves clear classes: on `iris` the log-likelihood is within 0.05 of its
#' maximum.
#'
#' A class can also gain by narrowing onto tied values. A start fails if a class's SD is under half
#' the step between an item's rounded values, or if its variance is under 1/50 of another class's
#' and one tied value could make up a third of it. If nine starts in ten fail, the prior on
#' those items gets as many persons as share the commonest value, and a warning names them. If every
#' start still fails, a set leaves that fit out. An item with at most four values is refused as
#' continuous. A warning also names a class of under five persons, a small class with under 1/30 of
#' another's variance, and an item with a floor or a ceiling. `bayesConstant = 0` gives plain
#' maximum likelihood, where only a variance of 0 fails.
#'
#' Means have t intervals and SDs chi-square ones, for the number of persons that the SD's standard
#' error implies.
#'
#' @section Overlapping classes:
#' Where classes of any kind of item overlap in a small sample, the estimate overstates how far
#' apart they are, and standard errors are too small. `fit$overlap$index` measures this. For each
#' class, the variance of membership that the answers leave is divided by that which they explain,
#' and multiplied by the parameters per class over the persons in the class. The index is the
#' largest of these, and twice that with varying variances.
#'
#' * Up to 0.02, nothing changes.
#' * Above it, intervals and tests take the standard errors times 1 + 1.2 (index - 0.02), with 2.5
#'   in place of 1.2 for sizes and transitions. `anova()` takes its p-value from the statistic over
#'   the square of the larger fit's factor. `std.error` and `vcov()` are never changed.
#' * Above 0.15, or above 0.05 if another maximum is within 10 of the best, there are no intervals
#'   or p-values. Use [bootstrapFit()] and [bootstrapLRT()].
#'
#' These constants were set by simulation, with 150 to 500 persons and 6 to 12 items.
#' `tidy(fit, intervals = "wald")` gives the intervals without any allowance for overlap.
#'
#' @section Terms without a limit:
#' Where a covariate rules out a class, a move or an answer, its log-odds has no finite maximum. The
#' default prior holds it. The fit lists it in `penalised` and names it in a warning, and it has no
#' standard error; `anova()` still tests it. With `bayesConstant = 0` it is listed in `unbounded`,
#' and the fit is not named as the best of a set. Probabilities and rates near 0 are ordinary
#' estimates, with score intervals.
#'
#' @section Direct effects:
#' `direct = list(c("a", "b"))` lets two items depend on each other within classes. For categorical
#' items `direct[a,b]` is a log odds ratio, with the categories added where there are several, and
#' `p` is still each item's own probability. Two continuous items get a covariance. The effect is
#' one for all classes, unless `directByClass`. A person who lacks one of the two keeps the other.
#'
#' `c("a", "x")` lets the covariate `x` shift an item's logits, mean or log rate, equally in all
#' classes. The item's terms are then averages over the persons. Put `x` in `covariates` too if it
#' may predict the class. [checkFit.lca_fit()] finds such effects.
#'
#' @section Groups:
#' By default groups share their `"items"` and differ in their class sizes. `equal` may add
#' `"sizes"`, or be `character()`, and `free` exempts items. A term that differs has the group as
#' its last index. Where nothing is shared, each group's classes are matched with the first group's
#' by their answers. Groups always share the slopes of `covariates`; if they share nothing else, the
#' search starts from the fit with equal items alone, so that the classes stay matched. The
#' likelihood is conditional on the group. See [testInvariance()].
#'
#' @section Classes of clusters:
#' With `clusterClasses`, each `cluster` is in a class of its own, which sets the class sizes of its
#' persons (Vermunt, 2003). `piCluster[m]` is the share of persons whose cluster is in class m, and
#' `piWithin[class,m]` their class sizes. `covariates` of either level predict the persons' class,
#' and `clusterCovariates` the cluster's (`gammaCluster`). Choose `classes` by BIC, and
#' `clusterClasses` by `BICClusters` in `glance()`, which counts clusters. `predict(type =
#' "cluster")` gives each row's cluster's probabilities.
#'
#' @section Limits:
#' 1,500 parameters. Classes of clusters take no sampling weights, strata, random intercept or
#' [bootstrapFit()]. `direct` joins no count with another item, and no continuous with a categorical
#' one. Where nothing is shared, groups take no classes of clusters or `directByClass`.
#'
#' `fixed`, `tied` and `start` (see [saltus-constraints]) take every term but these averages:
#' * `size`, which follows from the first sizes and the transitions;
#' * `pi` with classes of clusters, and `piWithin` with `clusterCovariates`;
#' * `trans` with covariates or classes of clusters, except that it can be fixed at 0.
#'
#' [testInvariance()] takes no fit with fixed or tied terms, other than forbidden transitions.
#'
#' [fitThreeStep()] and [fitDistal()] take fits of one wave, without covariates or classes of
#' clusters. Items that differ by group, or on which a covariate acts, are left out of their
#' assignment. [compareThreeStep()] has no one-step row for a model with groups.
#'
#' @references Vermunt (2003). Multilevel latent class models. *Sociological Methodology*, 33,
#'   213-239.
#' @examples
#' fitLCA(earthSim, 2, items = 1:5, group = "sex", starts = 10, seed = 1)
#' fitLCA(earthSim, 2, items = 1:5, cluster = "classroom", clusterClasses = 2, starts = 10, seed =
#' 1)
#' @name lca-extensions
NULL

#' Fit a latent profile model
#'
#' Finds classes of persons from continuous items; see [lca-extensions] for the model and its prior.
#' Missing values are skipped.
#'
#' @section Items that are not continuous:
#' A normal model turns the common values of an item into classes, and BIC then chooses too many. So
#' two kinds of item are taken as ordinal, and named in a warning:
#' * An item with at most seven different values.
#' * An item with heaps, which are values thrice as common as their neighbours. That is, its
#'   commonest value is a heap with 35% of the persons, or with 10% as a floor or a ceiling; or its
#'   heaps hold 75% together. It is cut at quantiles, and [predict()] cuts new data in the same
#'   places. It stays continuous with `covariances`, since an ordinal item has none, and with
#'   `bayesConstant = 0`.
#'
#' If no item is left continuous, the result is that of [fitLCA()] for ordinal items, and
#' `variances` plays no part. `fitLCA(type = "continuous")` keeps the normal model for all items.
#' With `bayesConstant = 0` that is the model of Mplus and tidyLPA.
#'
#' @inheritParams fitLCA
#' @param ... Passed to [fitLCA()], such as `items`, `covariates`, `group` and `seed`.
#' @return As [fitLCA()]. Several `variances` or `covariances` give a [set][saltus-sets] with names
#'   such as `"3 varying zero"`. `fits[["varying zero"]]` is the set of one structure, which
#'   [compareClasses()] takes.
#' @examples
#' fit <- fitLPA(iris[1:4], 3, variances = "varying", starts = 10, seed = 1)
#' fit
#' plot(fit)
#' fitLPA(iris[1:4], 1:3, variances = c("equal", "varying"), starts = 10, seed = 1)
#' @export
fitLPA <- function(data, classes, variances = "equal", covariances = "zero", ...) {
  if (missing(classes)) lca_abort_classes()
  check_unused(c(type = "type" %in% ...names()), "in fitLPA(). For mixed items use fitLCA()")
  fits <- fitLCA(
    data, classes, ..., type = structure("continuous", unless_tied = TRUE), variances = variances,
    covariances = covariances
  )
  call <- match.call()
  if (!inherits(fits, "saltus_fit_set")) {
    return(replace(fits, "call", list(call)))
  }
  fits[] <- lapply(fits, function(fit) {
    own <- c("classes", if (inherits(fits, "lca_structure_set")) c("variances", "covariances"))
    replace(fit, "call", list(replace(call, own, as.list(fit$call)[own])))
  })
  fits
}

#' Fit a latent transition model
#'
#' Finds classes at each of several waves, and how persons move between them. The time grows in
#' proportion to the waves. Persons who missed a wave stay in the fit.
#'
#' `pi[class]` are the sizes at the first wave, `size[wave,class]` those at the later ones, and
#' `trans[step,from,to]` the probability of each move; with covariates all are averages over the
#' persons. Classes are in order of size over all waves. If the items differ between waves, their
#' terms have the wave as an index, and each wave's classes are matched with the first wave's by
#' their answers, so that a class keeps its number.
#'
#' Covariates predict the first class (`gamma`) and each later one (`gammaMove`), as log-odds
#' against class 1. `gammaMove[step1,to2,x]` is the slope of `x` on arriving in class 2 at the first
#' step. With `interaction`, each class of origin has its own, as in `gammaMove[step1,from3,to2,x]`.
#'
#' A random intercept is a normal trait that stays with a person and shifts every item by its
#' `loading` (Muthén and Asparouhov, 2022). Without it, stable traits pass for staying in a class.
#' With two waves it is weakly determined. Test it with [bootstrapLRT()].
#'
#' @inheritParams fitLCA
#' @param waves A list with the columns of each wave, for up to 100 waves. Waves that give their
#'   columns the same names are matched by those, and others by their order. The items take their
#'   names from the first wave: its own names if it has any, or else its columns. See [saltus-data]
#'   for `reverse` and value labels.
#' @param equal `"items"` ties the items over the waves, and `character()` frees them.
#' @param stationary Whether every step has the same transitions.
#' @param randomIntercept Whether each person has one.
#' @param interaction Whether the covariates' slopes differ by the class of origin.
#' @param groupEqual What groups share, of `"items"` and `"sizes"`, which includes the transitions.
#' @param free The items that differ between waves and between groups all the same.
#' @param fixed Values of terms; see [saltus-constraints]. A transition that is fixed at 0, as in
#'   `c("trans[1,2,1]" = 0)`, is forbidden in all groups. Classes then keep the numbers that these
#'   give them.
#' @param tied A list of sets of terms to keep equal.
#' @return A fit like that of [fitLCA()]. `predict()` gives an array of rows by classes by waves, or
#'   with `type = "class"` a matrix of rows by waves. `plot()` draws the flows between classes.
#' @references Muthén and Asparouhov (2022). Latent transition analysis with random intercepts
#'   (RI-LTA). *Psychological Methods*, 27, 1-16.
#' @seealso [fitTransitions()] links fits that were made wave by wave. [lca-extensions] explains the
#'   other options.
#' @examples
#' # Two halves of one simulated test stand in for two waves.
#' fitLTA(earthSim, 2, waves = list(1:4, 5:8), equal = character(), starts = 10, seed = 1)
#' @export
fitLTA <- function(data, classes, waves, equal = "items", stationary = FALSE, covariates = NULL,
                   randomIntercept = FALSE, ..., interaction = FALSE, type = "auto", free = NULL,
                   fixed = NULL, tied = NULL, start = NULL, direct = NULL, directByClass = FALSE,
                   group = NULL, groupEqual = "items", cluster = NULL, clusterClasses = 1,
                   clusterCovariates = NULL, variances = "equal", covariances = "zero",
                   weights = NULL, weightType = c("auto", "frequency", "sampling"), strata = NULL,
                   starts = 50, maxStarts = 5 * starts, bayesConstant = 1, se = NULL, na = NULL,
                   reverse = NULL, seed = NULL, threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  if (missing(classes)) lca_abort_classes()
  if (missing(waves)) abort_saltus("Give {.arg waves}: a list with the columns of each wave.")
  search <- lca_search_settings(classes, starts, maxStarts, bayesConstant, se, threads)
  check_unused(
    c(interaction = check_flag(interaction) && is.null(covariates)), "without covariates"
  )
  check_unused(
    c(free = !is.null(free) && length(equal) == 0 && is.null(group)), "where all items are free"
  )
  check_unused(c(groupEqual = !missing(groupEqual) && is.null(group)), "without a group")
  call <- match.call()
  guard_memory({
    table <- as_table(data, na = na)
    options <- mixture_options(
      table, direct, directByClass, group, groupEqual, free, covariates, cluster, clusterClasses,
      clusterCovariates, variances, covariances, search$bayes
    )
    options$waves_equal <- length(equal) > 0 && check_choice(equal, "items") == "items"
    options[c("stationary", "interaction")] <- list(check_flag(stationary), interaction)
    if (check_flag(randomIntercept)) options$nodes <- seq(-5.6, 5.6, length.out = 15)
    columns <- mixture_wave_columns(waves, table, options$columns)
    types <- lca_settled_types(type, rownames(columns), table[columns[, 1]])
    sample <- mixture_sample(table, options, weights, weightType, strata)
    mixture_fit_all(
      mixture_read(table, sample, columns, types, options, reverse), search, seed,
      list(fixed = fixed, tied = tied, start = start), call
    )
  })
}

# Items x waves.
mixture_wave_columns <- function(waves, table, taken) {
  if (!is.list(waves) || length(waves) < 2 || length(unique(lengths(waves))) > 1) {
    abort_argument("waves", "a list of two or more waves with as many columns each", waves)
  }
  check_limit(length(waves), 100, "waves", "waves")
  named <- Find(rlang::is_named, waves)
  columns <- lapply(waves, function(wave) {
    select_item_columns(table, wave[mixture_wave_order(names(wave), names(named))], "waves")
  })
  if (anyDuplicated(c(unlist(columns), unique(taken))) || any(lengths(columns) != lengths(waves))) {
    abort_saltus("{.arg waves} uses a column twice, or one that is also a covariate or a group.")
  }
  names <- if (rlang::is_named(waves[[1]])) names(waves[[1]]) else columns[[1]]
  matrix(unlist(columns), ncol = length(waves), dimnames = list(names, names(waves)))
}

# Where a wave with these `names` has each of the `items`. Names that are all its own, such as those
# of its columns, say nothing.
mixture_wave_order <- function(names, items) {
  at <- match(items, respell(names, items))
  if (all(is.na(at))) {
    return(TRUE)
  }
  if (anyNA(at) || anyDuplicated(at)) {
    abort_saltus(c(
      "{.arg waves} names the items {.val {items}} in one wave and {.val {names}} in another.",
      i = "Name each item once in every wave, or leave the names out to match them by their order."
    ))
  }
  at
}

# One fit, or a set. `input` comes from mixture_read(), and `given` has the user's `fixed`, `tied`
# and `start`.
mixture_fit_all <- function(input, search, seed, given, call) {
  models <- lapply(seq_len(nrow(input$structures)), function(row) {
    model <- replace(input$model, names(input$structures), input$structures[row, ])
    mixture_check_options(model, input$responses)
    model
  })
  mixture_check_values(input$model)
  seed <- resolve_seed(seed)
  fit_one <- function(model, call) {
    model$starts <- search$starts
    given <- lca_constrain(model, input$responses, input$persons, given)
    run <- new_run(seed, search$threads, "Latent classes")
    # The cost of standard errors is cubic in the number of parameters.
    se <- if (is.null(input$responses$survey)) search$se %||% NA else TRUE
    solution <- mixture_search_holding(
      given$model, input$responses, input$persons, run, search$starts, search$most_starts,
      start = given$start, se = se
    )
    if (is.na(se)) se <- length(solution$x) <= 1500
    fit <- lca_new_fit(solution, input, call, se, run)
    lca_warn(fit, length(models) > 1)
    fit
  }
  if (length(models) > 1) {
    return(mixture_each_structure(models, search$classes, call, fit_one))
  }
  lca_each_size(search$classes, call, function(classes, call) {
    fit_one(c(models[[1]], list(classes = classes)), call)
  })
}

mixture_check_options <- function(model, responses) {
  if (model$tops > 1 && !is.null(responses$survey)) mixture_refuse_design()
  continuous <- sum(model$items$type == "continuous")
  needs <- (c(model$variances, model$covariances) != c("equal", "zero")) * 1:2
  if (any(needs > continuous)) {
    at <- which(needs > continuous)[1]
    arg <- c("{.arg variances}", "{.arg covariances}")[at]
    others <- model$items$name[model$items$type != "continuous"]
    abort_saltus(c(
      paste(arg, "has no effect without", c("continuous items.", "two continuous items.")[at]),
      i = if (length(others) > 0) "{.val {others}} {?is/are} not continuous.",
      i = "Leave it out, or give {.code type = \"continuous\"} in {.fn fitLCA}."
    ))
  }
  apart <- all(model$items$by_group) && model$sizes_by_group
  clash <- c(
    `a formula without an intercept with groups, waves or {.arg clusterClasses}` =
      !model$intercept && max(model$groups, model$waves, model$tops) > 1,
    `{.arg randomIntercept} with {.arg clusterClasses}` = !is.null(model$nodes) && model$tops > 1,
    `groups that share nothing with {.arg clusterClasses}` = apart && model$tops > 1,
    `groups or waves that share no item with {.arg directByClass}` = model$by_class &&
      (apart || all(model$items$by_wave))
  )
  if (any(clash)) {
    abort_saltus(paste0("These models cannot combine ", names(which(clash))[1], "."), "unsupported")
  }
}

mixture_check_size <- function(model, persons) {
  size <- sum(model$items$type == "continuous")
  # The laws of that many covariances take long to build, so they are counted first.
  if (model$covariances != "zero" && choose(size, 2) > 1500) {
    mixture_check_parameters(choose(size, 2), model, "over ")
  }
  rows <- length(persons$group)
  contexts <- if (ncol(persons$w) + ncol(persons$v) > 0) {
    nrow(vctrs::vec_unique(cbind(persons$w, persons$v)))
  } else {
    1
  }
  laws <- contexts * model$classes * max(model$tops, length(model$nodes)) *
    (1 + model$classes * (model$waves - 1))
  check_memory(
    60 * laws * (2 + ncol(persons$w) + ncol(persons$v)) + 40 * rows * model$waves *
      (nrow(model$items) + model$classes),
    "Use fewer persons, classes or covariates."
  )
}

mixture_check_parameters <- function(count, model, over = "") {
  if (count <= 1500) {
    return(invisible())
  }
  ways <- c(
    "fewer items"[nrow(model$items) > 1], "fewer classes"[model$classes > 1],
    "{.code covariances = \"zero\"}"[isTRUE(model$covariances != "zero")],
    "fewer groups"[model$groups > 1], "fewer waves"[model$waves > 2],
    "items that are equal over groups and waves"[any(model$items$by_group, model$items$by_wave)],
    "fewer covariates"[length(model$scales) > 0], "fewer classes of clusters"[model$tops > 1]
  )
  abort_saltus(c(
    "The model has {over}{format_count(count)} parameters, and the limit is 1,500.",
    i = paste0("Use ", paste(ways, collapse = ", or "), ".")
  ), "limit")
}
