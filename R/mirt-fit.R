#' Fit a multidimensional item response model
#'
#' Fits exploratory or constrained models with 1 to 40 traits to binary, ordered and multiple-choice
#' items, by marginal maximum likelihood. Every log-likelihood comes with its integration error.
#' Groups, classes, covariates, testlets and the last three item types are explained in
#' [mirt-composite].
#'
#' @section Model:
#' The traits \eqn{\theta} have mean 0 and variance 1, unless constraints set their scale. With
#' \eqn{u = a'\theta} for an item's slopes \eqn{a}, and \eqn{F} the logistic function:
#'
#' | `itemType` | answer probabilities |
#' |---|---|
#' | `"2pl"` | \eqn{P(y = 1) = F(u + d)} |
#' | `"3pl"` | \eqn{P(y = 1) = g + (1 - g) F(u + d)} |
#' | `"graded"` | \eqn{P(y \ge k) = F(u + d_k)} |
#' | `"gpcm"` | \eqn{P(y = k) \propto \exp(k u + d_k)} for each score that occurs; \eqn{d_0 = 0} |
#' | `"rasch"`, `"pcm"` | as `"2pl"` or `"gpcm"`, with one slope shared by a trait's items |
#' | `"nominal"`, `"nested"` | a curve for each option |
#' | `"product"` | one factor for each trait, so that no trait makes up for another |
#'
#' A shared Rasch slope is the SD that the trait would have if the slopes were 1. Missing answers
#' are skipped, which is right if they are missing at random.
#'
#' Thresholds are numbered by the declared scale, whether or not somebody gave every answer:
#' `d[item,k]` lies below the category that is `k` places above the lowest. The scale is a factor's
#' levels. For whole numbers it is the range of the widest item that holds the item's own, and codes
#' up to 15 count from 1 unless they start lower. Where no item shows an end of the scale, use
#' ordered factors. A threshold in `fixed` keeps its category even if nobody chose it.
#'
#' @section The traits' scale:
#' A trait's mean `mu[1,trait]` and SD `sd[1,trait]` are estimated whenever the constraints on the
#' items identify them. A fixed intercept frees the mean, and a fixed slope other than 0 frees the
#' SD, so known item parameters put new persons on their scale. Where the items of two traits are
#' tied, as over two occasions, the first trait keeps mean 0 and SD 1 and the second's are
#' estimated. To hold a mean or an SD, name it in `fixed`: `c("mu[1,F1]" = 0, "sd[1,F1]" = 1)`.
#' Fixing or tying one never frees another. With groups or classes, the first index is the group or
#' class.
#'
#' @section Integration:
#' One or two traits are integrated on a grid whose spacing follows the slopes, to about seven
#' digits. With more, expectation propagation fits a normal distribution to each person's posterior,
#' and importance sampling at randomly shifted lattice points corrects it. Points are added until
#' the standard error of the log-likelihood is under 0.3, or \eqn{0.3 \sqrt{N / 5000}} beyond 5,000
#' persons. Nothing needs tuning.
#'
#' @section Unidentified slopes:
#' A pattern is checked by [checkIdentification()] before it is fitted. With `"constrain"`, a trait
#' with one item is dropped and the two slopes of a two-item trait are tied in size, with whichever
#' signs fit better; a warning says so. With `"shrink"` the pattern is fitted as written, with a
#' normal penalty of variance 2 on all slopes but the general trait's. That penalty also holds any
#' slope that constraining leaves unidentified. Either way `npar`, AIC and BIC count only what is
#' identified, the log-likelihood is reported without penalties, and tests compare maxima without
#' this one.
#'
#' A tied pair has a term `product[trait]`, which is what the data determine. The intervals of its
#' two slopes follow from that of the product, and so can hold 0. The correlation of two traits of
#' which nobody answered both is `NA`.
#'
#' @section Estimates that run off:
#' An item whose overall slope passes `slopeLimit` is a Heywood case. A penalty holds it back, so
#' its slopes and intercepts get no standard errors. They are then doubled. If the log-likelihood
#' falls by less than 1.92, the data set no limit to them, and they are listed in `unbounded`.
#' Otherwise the item is only very steep, and a higher `slopeLimit` gives its estimates and errors.
#' A fit that gains by unbounded terms is not called the best of a set or of rival theories. See
#' [mirt-composite] for groups and classes.
#'
#' @section Highly correlated traits:
#' An optimiser run that ends at a nearly singular correlation matrix is made again from smaller
#' correlations, until two runs agree. A warning says that two traits may be one if they correlate
#' over 0.95 and a Wald test does not reject a correlation of 1.
#'
#' @section Resampling:
#' [bootstrapFit()] and [recoverParameters()] start each replication from the estimate.
#' Each trait is then given the fit's sign; exploratory loadings are turned
#' onto the fit's, rotated again and matched to its factors. In [bootstrapLRT()] the larger model
#' gets as many starts as it had on the data, and one from the smaller model.
#'
#' @section Limits:
#' 40 traits, 1,000 items and 5,000 parameters.
#'
#' @inheritParams saltus-arguments
#' @param factors The number of exploratory factors. A vector gives a set of fits (see
#'   [mirt-sets]).
#' @param Q Which items measure which traits: a 0/1 matrix or data frame of items by traits, or a
#'   named list of the items of each trait. Rows are matched to items by their names or a column
#'   `item`, and otherwise by position. Blank cells count as 0 in a table that has no 0.
#'   See [mirt-patterns] for editing it.
#' @param general Whether to add a trait `G` that every item measures. A trait of `Q` that has every
#'   item is already a general trait.
#' @param correlated Whether the traits of `Q` correlate. By default they do unless there is a
#'   general trait, which itself never correlates with the others.
#' @param itemType One of the types above, one for each item, or a vector named by item. `"auto"` is
#'   `"2pl"` for two categories and `"graded"` for more.
#' @param key The right answer to each item, for data that hold the chosen options: a vector, in the
#'   items' order or named; a table of one row; or a table of two columns, the item and its answer,
#'   with a row for every item. An item with `NA` is left as it is. One whose right answer nobody
#'   gave is left out with a warning. Nominal and nested items keep their options. A warning names
#'   each item on which those who chose another option do clearly better on the other items. Score
#'   an item with two right answers beforehand, and give it `NA`.
#' @param rotation For exploratory factors. Orthogonal: `"varimax"`, `"quartimax"`, `"geominT"`,
#'   `"bifactor"`, or `"none"` for principal axes. Oblique: `"oblimin"`, `"quartimin"`, `"geomin"`,
#'   `"bifactorQ"`, `"promax"`. All but the last come from GPArotation, without Kaiser
#'   normalisation.
#' @param unidentified What to do with slopes that `Q` does not identify; see below.
#' @param ... Not used.
#' @param starts The number of starts. By default one trait has 1 (3 with guessing), several
#'   traits have from 2 in large data sets to 8 in small ones, and classes up to 8 each. Where the
#'   default is over 1, the fit has not converged until two starts reach the best value.
#'   With classes, 0 runs from `start` alone. See [saltus-search].
#' @param maxStarts While one start alone has reached the best value, more are added, up to this
#'   total; by default five times `starts`.
#' @param slopeLimit An item whose overall slope passes this is a Heywood case. It is named, and
#'   held back by a penalty of half the squared excess. An option's slope has three times the limit.
#' @param guessPrior The two shapes of a beta prior on the guessing probabilities. `c(1, 1)` is
#'   maximum likelihood; `c(5, 17)` suits five options and steadies small samples.
#' @param engine `"sampling"` uses importance sampling for one or two traits too, as a check.
#' @param group Each person's group: a column or a vector. The first level is the reference.
#' @param classes The number of latent classes. A vector gives a set of fits.
#' @param equal What groups or classes share, of `"slopes"`, `"intercepts"` and `"steps"`, or
#'   `character()` for nothing. By default groups share the first two, and classes nothing.
#' @param free The names or positions of the items that are exempt from `equal`.
#' @param traitCovariates,covariates Formulas or column names: what shifts the traits, and what
#'   predicts the class.
#' @param testlet Each item's testlet, in order or named by item, with `NA` for none; or a list of
#'   the items of each.
#' @param density The shape of the traits: `"normal"`, `"skewed"`, `"symmetric"` for flat or
#'   heavy-tailed, or `"points"` for classes without spread.
#' @return A list of class `mirt_fit`, or a set of them. It holds:
#'   * `slopes` (items by traits), `intercepts`, `cor` (the traits' correlations), and all of them
#'     as the named vector `coefficients`.
#'   * `loadings`, which are \eqn{a / \sqrt{1.702^2 + a' \Phi a}}, and each item's `communality`.
#'     A partial-credit item has the loading of the graded item that it resembles: its polyserial
#'     correlation with the traits.
#'   * `logLik`, its integration error `logLik.se`, `npar`, `nobs` and `converged`, and under a
#'     survey design `scaling`.
#'   * `heywood`: the items past `slopeLimit`; and `unbounded`: the terms to which the data set no
#'     limit, or `NULL`.
#'   * `problems`: its warnings.
#'   * `starts`: what the search found; see [saltus-search].
#'   * `rotation`, and `basis`, which takes unrotated scores to the reported ones.
#'
#'   With groups or classes, `slopes`, `intercepts`, `loadings` and `cor` are the reference's. The
#'   loadings are those of standardised traits.
#'
#'   Terms are `a[item,trait]`, `d[item]` or `d[item,k]`, `g[item]` and `cor[trait,trait]`. See
#'   [mirt-methods], [predict.mirt_fit()], [plot.mirt_fit()], [checkFit.mirt_fit()],
#'   [anova.mirt_fit()], [itemTable()], [checkItems()] and [traitReliability()].
#' @references Stewart et al. (2018). Multidimensional item response theory and the Force Concept
#'   Inventory.
#' @examples
#' fit <- fitMIRT(fciSim[1:1000, ], factors = 3, seed = 1)
#' fit
#'
#' Q <- list(third = c("Q4", "Q15", "Q28"), paths = c("Q12", "Q14", "Q21"))
#' fitMIRT(fciModel3Sim[1:1000, ], Q = Q, items = unlist(Q), seed = 1)
#' @export
fitMIRT <- function(data, factors = 1, Q = NULL, general = FALSE, correlated = NULL,
                    itemType = "auto", key = NULL, rotation = "varimax",
                    unidentified = c("constrain", "shrink"), weights = NULL, ..., items = NULL,
                    starts = NULL, slopeLimit = 6, guessPrior = c(1, 1),
                    engine = c("auto", "sampling"), seed = NULL,
                    threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                    maxStarts = NULL, weightType = c("auto", "frequency", "sampling"),
                    cluster = NULL, strata = NULL, fixed = NULL, tied = NULL, start = NULL,
                    group = NULL, classes = 1, equal = NULL, free = NULL, traitCovariates = NULL,
                    covariates = NULL, testlet = NULL,
                    density = c("normal", "skewed", "symmetric", "points")) {
  check_dots_empty(...)
  settings <- mirt_check_settings(unidentified, slopeLimit, guessPrior, engine)
  settings[c("fixed", "tied")] <- list(fixed, tied)
  alone <- !is.null(start) && isTRUE(all(classes > 1))
  if (!is.null(starts)) starts <- check_count(starts, 1 - alone, 1000)
  if (!is.null(maxStarts)) maxStarts <- check_count(maxStarts, starts %||% 1, 1e4)
  chosen <- !missing(rotation)
  rotation <- check_choice(rotation, mirt_rotations)
  if (is.null(Q)) rotation <- mirt_check_rotation(rotation, chosen, general, correlated)
  check_unused(c(rotation = !is.null(Q) && chosen && rotation != "none"), "on the traits of a Q")
  check_unused(c(unidentified = is.null(Q) && settings$unidentified == "shrink"), "without a Q")
  call <- match.call()
  guard_memory({
    table <- as_table(data, na = na)
    sample <- read_sample(table, weights, weightType, cluster, strata)
    design <- mirt_read_design(
      table, group, classes, equal, free, traitCovariates, covariates, density
    )
    items <- design_items(table, items, if (!isTRUE(general)) items_of_q(Q, table))
    complete <- mirt_complete_rows(design, table)
    responses <- mirt_responses(table, items, sample, key,
      reverse = reverse, exclude = design$columns, keep = complete, item_type = itemType
    )
    warn_lost_rows(table, responses$given, complete, "covariate or group")
    by_cell <- !is.null(group) || max(design$classes) > 1
    responses <- mirt_declare_scales(responses, table, itemType, fixed, by_cell)
    read <- list(responses = responses, item_type = itemType)
    if (inherits(fixed, "saltus_model")) read <- mirt_anchor_responses(responses, itemType, fixed)
    responses <- read$responses
    types <- mirt_item_types(read$item_type, responses)
    check_unused(c(guessPrior = any(guessPrior != 1) && !"3pl" %in% types), "without 3PL items")
    theories <- mirt_read_theories(
      responses, types, Q, general, correlated, if (!missing(factors)) factors
    )
    if (is.null(Q)) mirt_check_bifactor(rotation, max(as.integer(names(theories))))
    testlet <- mirt_read_testlets(testlet, responses)
    design <- mirt_settle_design(design, table, responses$rows)
    models <- unlist(recursive = FALSE, lapply(design$classes, function(classes) {
      lapply(theories, mirt_specify, responses, types, design, testlet, settings, classes)
    }))
    search <- list(
      run = new_run(seed, threads, "Fitting"), starts = starts, most = maxStarts, start = start
    )
    rival <- mirt_fit_rival(models[[length(models)]], responses, design, testlet, search$run)
    mirt_fit_all(models, responses, design, settings, search, rotation, call, rival)
  })
}

# A list with the theory of `Q`, or without one a theory for each number of exploratory `factors`.
mirt_read_theories <- function(responses, types, Q, general, correlated, factors) {
  if (is.null(Q)) {
    factors <- sort(check_count(factors %||% 1, several = TRUE, arg = "factors"))
    check_limit(max(factors), mirt_limits$traits, "traits", "factors")
    return(lapply(stats::setNames(factors, factors), mirt_exploratory_theory, types = types))
  }
  pattern <- mirt_match_pattern(Q, responses, general)
  theory <- mirt_theory(pattern, general, correlated)
  if (!is.null(factors)) mirt_check_factors(factors, c(ncol(pattern), ncol(theory$pattern)))
  if (any(types == "product")) {
    independent <- if (isFALSE(correlated)) ncol(theory$pattern) else 0
    theory[c("general", "independent")] <- list(NULL, independent)
  }
  list(theory)
}

# One fit, or a set with one for each number of factors or classes. A model with more factors also
# starts from the one before, so that the likelihood never falls.
mirt_fit_all <- function(models, responses, design, settings, search, rotation, call, rival) {
  mirt_check_keying(responses, models[[1]])
  varied <- if (length(design$classes) > 1) "classes" else "factors"
  sizes <- if (varied == "classes") design$classes else vapply(models, \(x) x$shape$traits, 0L)
  fits <- list()
  solution <- NULL
  for (model in models) {
    kernel <- irt_kernel(model)
    patterns <- kernel$patterns(responses, design$covariates, model)
    smaller <- if (model$exploratory) solution
    also <- if (!is.null(smaller)) Filter(length, list(kernel$embed(smaller, model)))
    solution <- mirt_estimate(
      patterns, model, search$run, search$starts, as.list(also), search$most, search$start
    )
    if (length(also) > 0) solution <- mirt_outdo(solution, smaller, patterns, search$run)
    own <- call
    size <- sizes[length(fits) + 1]
    if (length(models) > 1) own[[varied]] <- as.numeric(size)
    if (model$shape$classes == 1) own$covariates <- NULL
    if (is.null(model$by)) own[c("equal", "free")] <- NULL
    fit <- mirt_new_fit(solution, responses, design$covariates, own, search$run$seed, rotation)
    if (!mirt_is_basic(model)) fit$personColumns <- design$person_columns
    if (model$shape$classes > 1) fit$rival <- rival
    fit$problems <- mirt_problems(fit)
    noun <- if (size %in% 1) c(classes = "class", factors = "factor")[[varied]] else varied
    mirt_warn(fit, settings, if (length(models) > 1) sprintf("With %d %s:", size, noun))
    fits <- c(fits, list(fit))
  }
  if (length(fits) == 1) {
    return(fits[[1]])
  }
  names(fits) <- sizes
  if (varied == "classes") {
    new_fit_set(fits, "classes", "mirt_class_set")
  } else {
    mirt_new_set(fits, search$run)
  }
}

# Shared slopes cannot turn an item round, and guessing lifts only the higher answer.
mirt_check_keying <- function(responses, model) {
  traits <- vctrs::vec_group_id(model$pattern)
  if (any(model$types %in% c("rasch", "pcm", "3pl"))) {
    free <- !model$types %in% c("rasch", "pcm", "3pl")
    check_keying(responses, traits, "Items of type 2pl or graded may point either way.", free)
  }
}

mirt_check_settings <- function(unidentified, slope_limit, guess_prior, engine) {
  if (!all_between(guess_prior, 1, 1e6) || length(guess_prior) != 2) {
    abort_argument("guessPrior", "two numbers of at least 1", guess_prior)
  }
  mirt_settings(
    check_choice(unidentified, c("constrain", "shrink")),
    check_number(slope_limit, 1, 30, arg = "slopeLimit"), as.numeric(guess_prior),
    check_choice(engine, c("auto", "sampling")) == "auto"
  )
}

# In an exploratory fit the rotation decides whether the factors correlate.
mirt_check_rotation <- function(rotation, given, general, correlated) {
  if (check_flag(general)) {
    abort_saltus(c(
      "{.code general = TRUE} adds a trait to those of {.arg Q}, and there is no {.arg Q}.",
      i = "For an exploratory general factor use {.code rotation = \"bifactor\"}."
    ))
  }
  if (!is.null(correlated) && check_flag(correlated) && !given) rotation <- "oblimin"
  if (!is.null(correlated) && correlated != mirt_is_oblique(rotation)) {
    abort_saltus("The rotation {.val {rotation}} contradicts {.code correlated = {correlated}}.")
  }
  rotation
}

mirt_check_factors <- function(factors, traits) {
  if (!check_count(factors) %in% c(1, traits)) {
    abort_saltus(c(
      "{.arg factors} is {factors} but {.arg Q} has {traits[1]} trait{?s}.",
      i = "{.arg factors} is for exploratory fits: give it or {.arg Q}, not both."
    ))
  }
}

# Without `mark` it does not look for unbounded terms, which can cost the information matrix.
mirt_new_fit <- function(solution, responses, covariates = NULL, call = NULL, seed = 1L,
                         rotation = "none", mark = TRUE) {
  model <- solution$model
  kernel <- irt_kernel(model)
  if (!model$exploratory || mirt_lacks_groups(rotation, ncol(model$pattern))) rotation <- "none"
  fit <- kernel$present(new_fit(c(solution, list(
    call = call, nobs = count_persons(responses), responses = responses, seed = seed,
    covariates = if (model$kernel == "general") covariates, rotation = rotation
  )), "mirt_fit"))
  if (mark) {
    fit$heywood <- mirt_heywood_cases(fit)
    fit <- kernel$mark_unbounded(fit)
  }
  if (!is.null(responses$survey)) fit$scaling <- mirt_spread(fit)$scaling
  fit
}
