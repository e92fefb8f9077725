#' Fit a Saltus model of developmental stages
#'
#' `fitSaltusMD()` fits the multidimensional Saltus model, a confirmatory mixture item response
#' model in which each class is a stage that has mastered some groups of items and not others.
#' `fitSaltus()` fits the basic model: one dimension, and a free difficulty for each item.
#'
#' @section The model:
#' A person is in class \eqn{g} with probability \eqn{\pi_g}, and has traits
#' \eqn{\theta \sim N(\mu_g, \Sigma_g)}. For item \eqn{i} of dimension \eqn{k} and item group
#' \eqn{h},
#' \deqn{\mathrm{logit}\, P(y_i = 1) = \theta_k - \beta_i + \tau_{ghk},}{
#'   logit P(y_i = 1) = theta_k - beta_i + tau_ghk,}
#' where \eqn{\beta_i} is free, or follows the design factors: \eqn{\beta_i = x_i'b}, plus a normal
#' item error if `itemError` is on. \eqn{\mu} is 0 for class 1, and \eqn{\tau} is 0 for class 1 and
#' for item group 1. So \eqn{\tau_{ghk}} is how much easier group \eqn{h} is for class \eqn{g} than
#' for class 1, beyond the difference in traits. Classes are numbered by their expected proportion
#' correct on item groups 2 and up. Two that nearly tie in this keep their numbers in all draws.
#' [checkStages()] says whether they behave like stages, and beat the models that have none.
#'
#' [saltus-variants] describes stage theories, testlets, guessing, items on several dimensions,
#' covariates, partial credit, discriminations and maximum likelihood.
#'
#' @section Terms:
#' `tau[class,group,dimension]`, `mu[class,dimension]`, `sd[class,dimension]`,
#' `cor[class,dimension,dimension]`, `pi[class]`, `b[design term]`, `sd_item`, `beta[item]` and
#' `sd_testlet[testlet]`. With one dimension its index is left out.
#'
#' @section Limits:
#' 1,000 items, 10 item groups, 30 classes, 8 dimensions, 40 combinations of them, and 50 covariate
#' columns. See also [saltus-data].
#'
#' @inheritParams saltus-arguments
#' @param Q The item table, with one row per item and the columns
#'   * `item`, matched to the names of `data`. Row names also serve; with neither, the rows follow
#'     the columns of `data`.
#'   * `dimension`.
#'   * `group`: 1 for the items mastered first, 2 for the next, and so on.
#'   * `testlet`, if some items share a passage or a stem.
#'   * any design factors. A factor's first level is its reference; text is sorted.
#'
#'   Or a 0/1 item by dimension matrix, with `itemGroup` or with the columns `group` and `testlet`
#'   beside it. Blank cells in it count as 0.
#' @param design A formula in the columns of `Q`. `NULL` takes the main effects of the design
#'   factors, or frees every difficulty when there are none, as `~ 0 + item` does. A text column
#'   with a different value for every item is a label, not a design factor.
#' @param itemGroup The item groups as a vector, named by item or in the order of the items.
#' @param classes The number of classes; by default, that of the item groups. One class needs no
#'   groups. A vector gives a [set of fits][saltus-sets].
#' @param itemType `"rasch"`, `"2pl"` for item discriminations, or `"pcm"` for partial credit.
#' @param itemError Whether difficulties scatter around their design. `NULL` means yes for a
#'   Bayesian fit whose design does not already free every item.
#' @param covariates,traitCovariates Formulas in, or names of, columns of `data` that predict the
#'   class, and that shift the traits.
#' @param method `"bayes"` samples the posterior by Hamiltonian Monte Carlo. `"ml"` maximises the
#'   marginal likelihood.
#' @param prior A prior from [saltusPrior()].
#' @param reference Whether class 1 is the `"highest"` or the `"lowest"` class.
#' @param chains,draws,warmup The number of chains, and of kept and warm-up iterations in each.
#'   Unless `draws` is given, chains that have not converged run on: up to 16,000 draws each, ten
#'   million values in all, or an amount of work that takes one core about a minute.
#' @param ... For `fitSaltus()`, passed to `fitSaltusMD()`. Otherwise not used.
#' @param acceptance The acceptance rate to which the step size is tuned. `NULL` tries 0.87, and
#'   samples again at 0.96 and then 0.99 while there are divergences.
#' @param starts,maxStarts The number of random starts in the search for the modes, and the total to
#'   which more are added while few reach the best; see [saltus-search].
#' @param integration How the traits are integrated out; see [saltus-variants].
#' @param covariance Whether the traits' covariance matrix is `"varying"` over the classes or
#'   `"equal"` in all.
#' @param guessing The known chance of guessing a binary item: one number for all, one for each row
#'   of `Q`, or numbers named by item.
#' @param rivals Whether to fit the models without stages. The classes are only called stages if
#'   they beat those; see [checkStages()].
#' @return A list of class `saltus_fit`, with
#'   * `coefficients` and `vcov`: posterior means and covariances, or their likelihood equivalents;
#'   * `nobs`, `method`, `converged`, and `separated`, which is `FALSE` when the data show no clear
#'     classes;
#'   * `starts`, what the search found (see [saltus-search]), and `stages` and `rivals`, which
#'     [checkStages()] reads;
#'   * for a Bayesian fit, `draws` (iteration by chain by term), `diagnostics` (R-hat and effective
#'     sample sizes by term), `sampler` (by mode and chain: step size, acceptance, leapfrog steps,
#'     divergences, depth-limited iterations, and the share of the draws that the mode's chains
#'     give), `modeShares`, each draw's mode in `modeOf` (see [pickMode()]), and `swapped`, the
#'     share of the draws in which classes have changed places;
#'   * for maximum likelihood, `logLik` with its integration error `logLik.se`, `npar`,
#'     `startsAtBest`, `sdLimits` (the scale of an SD's lower limit), `boundary`, the terms at the
#'     edge of their range, and `penalised`, those that a weak prior keeps finite (see
#'     [saltus-variants]);
#'   * under a survey design, `scaling`, the mean design effect;
#'   * `model`, `control`, `responses`, `covariateData`, `call` and `formatVersion`, from which the
#'     methods work.
#' @references Jeon, Draney, Wilson and Sun. Investigation of adolescents' developmental stages in
#'   deductive reasoning: An application of a specialized confirmatory mixture IRT approach.
#'   *Behavior Research Methods*. \doi{10.3758/s13428-019-01221-5}
#'
#'   Hoffman and Gelman (2014). The No-U-Turn sampler: Adaptively setting path lengths in
#'   Hamiltonian Monte Carlo. *Journal of Machine Learning Research*, 15, 1593-1623.
#' @seealso [summary.saltus_fit()], [predict.saltus_fit()], [plot.saltus_fit()],
#'   [checkStages()], [checkFit.saltus_fit()], [checkPrior()], [relabelClasses()],
#'   [itemTable()], `vignette("drv")` and `vignette("timss")`.
#' @examples
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' fit
#'
#' basic <- fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1)
#' head(tidy(basic))
#' @export
fitSaltusMD <- function(data, Q, design = NULL, itemGroup = NULL, classes = NULL,
                        itemType = "rasch", itemError = NULL, covariates = NULL,
                        traitCovariates = NULL, method = c("bayes", "ml"), prior = saltusPrior(),
                        reference = c("highest", "lowest"), chains = 4, draws = 1000, ...,
                        items = NULL, weights = NULL, warmup = 200, acceptance = NULL, starts = 10,
                        integration = c("auto", "grid", "ep"), seed = NULL,
                        threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                        maxStarts = 100 * starts,
                        weightType = c("auto", "frequency", "sampling"), cluster = NULL,
                        strata = NULL, fixed = NULL, tied = NULL, start = NULL,
                        covariance = c("varying", "equal"), guessing = 0, rivals = TRUE) {
  check_dots_empty(...)
  if (missing(data) || missing(Q)) {
    abort_saltus("Give both {.arg data}, the answers, and {.arg Q}, the table of items.")
  }
  call <- match.call()
  method <- check_choice(method, c("bayes", "ml"))
  itemType <- check_choice(itemType, c("rasch", "2pl", "pcm"))
  integration <- check_choice(integration, c("auto", "grid", "ep"))
  if (!is.null(classes)) {
    classes <- sort(check_count(classes, max = most_stages, several = TRUE))
  }
  control <- saltus_control(chains, draws, warmup, acceptance, starts, maxStarts)
  control[c("run_on", "rivals")] <- list(!"draws" %in% names(call), check_flag(rivals))
  check_unused(method == "ml" & c(prior = !missing(prior)), "on a maximum-likelihood fit")
  sampling <- intersect(names(call), c("chains", "draws", "warmup", "acceptance"))
  if (method == "ml" && length(sampling) > 0) {
    warn_saltus("{.arg {sampling}} ha{?s/ve} no effect on a maximum-likelihood fit.", "unused")
  }
  if (!is.null(covariates) && identical(classes, 1L)) {
    abort_saltus("{.arg covariates} predict the class, so leave them out when there is only one.")
  }
  guard_memory({
    table <- as_table(data, na = na)
    person_specs <- list(covariates = covariates, traitCovariates = traitCovariates)
    sample <- read_sample(table, weights, weightType, cluster, strata)
    listed <- read_item_table(Q, itemGroup, names(table))
    used <- design_items(table, items, listed$item)
    responses <- saltus_responses(table, used, sample, person_specs, itemType, reverse)
    item_table <- match_item_table(listed, responses$columns, !is.null(items), responses$dropped)
    in_order <- if (anyNA(listed$item)) item_table$item else respell(listed$item, item_table$item)
    item_table <- finish_item_table(item_table[!item_table$item %in% responses$dropped, ], classes)
    if (itemType != "2pl") check_keying(responses, paste(item_table$dimension, item_table$group))
    design <- item_design(item_table, design)
    steps <- category_counts(responses$coding) - 1L
    model <- new_saltus_model(item_table, steps, design,
      itemError = resolve_item_error(itemError, design, method), itemType = itemType,
      reference = check_choice(reference, c("highest", "lowest")),
      prior = if (method == "bayes") prior,
      covariates = list(
        class = person_design(covariates, table, "covariates", responses),
        trait = person_design(traitCovariates, table, "traitCovariates", responses)
      ),
      covariance = check_choice(covariance, c("varying", "equal")),
      guessing = read_guessing(guessing, item_table$item, steps, in_order)
    )
    covariate_data <- person_covariates(table, covariate_columns(model), responses$rows)
    persons <- saltus_persons(model, responses$codes, responses$weights, covariate_data)
    model$integration <- choose_integration(model, persons, integration)
    models <- lapply(classes %||% model$classes, function(size) {
      sized_model(model, size, responses$codes, fixed, tied)
    })
    seed <- resolve_seed(seed)
    rival_fits <- fit_rivals(model, persons, rivals, new_run(seed, threads, "Fitting the rivals"))
    fits <- lapply(models, function(model) {
      search <- c(control, list(start = read_start(start, saltus_term_table(model), "saltus_fit")))
      own <- saltus_persons(model, responses$codes, responses$weights, covariate_data)
      estimate <- estimate_saltus(model, own, search, seed, threads, responses, rivals = rival_fits)
      if (length(classes) > 1) call$classes <- as.numeric(model$classes)
      new_fit(c(estimate, list(
        nobs = count_persons(responses), method = method, model = model, control = control,
        responses = responses, covariateData = covariate_data, call = call
      )), "saltus_fit")
    })
    warn_saltus_fits(fits)
    if (length(fits) == 1) fits[[1]] else new_saltus_set(fits)
  })
}

most_stages <- 30

sized_model <- function(model, classes, codes, fixed, tied) {
  model$classes <- classes
  if (classes == 1) model$covariates$class <- NULL
  size <- sum(model$steps + has_slopes(model)) + class_terms(model)
  check_room(0, 0, size, "Use fewer items, categories or classes.")
  model$unseen <- unseen_correlations(model, codes)
  model$constraints <- read_constraints(fixed, tied, saltus_term_table(model), "saltus_fit")
  model
}

warn_saltus_fits <- function(fits) {
  for (fit in fits) {
    problems <- saltus_problems(fit)
    if (length(fits) > 1) problems <- sprintf("For classes = %d: %s", fit$model$classes, problems)
    for (problem in problems) warn_saltus("{problem}")
  }
}

#' @rdname fitSaltusMD
#' @export
fitSaltus <- function(data, itemGroup, ...) {
  if (missing(data) || missing(itemGroup)) {
    abort_saltus("Give both {.arg data}, the answers, and {.arg itemGroup}, each item's group.")
  }
  Q <- basic_item_table(itemGroup)
  # The user gave no Q, so this error must speak of the argument that Q was made from.
  fit <- rlang::try_fetch(fitSaltusMD(data, Q, ...), saltus_error_item_count = function(error) {
    abort_saltus(c(
      "{.arg itemGroup} has {length(itemGroup)} value{?s} but {.arg data} has {error$items} items.",
      i = "Give one group per item, or name the item columns with {.code items =}."
    ))
  })
  call <- match.call()
  if (!inherits(fit, "saltus_fit_set")) {
    return(replace(fit, "call", list(call)))
  }
  new_saltus_set(lapply(fit, function(one) {
    replace(one, "call", list(replace(call, "classes", as.numeric(one$model$classes))))
  }))
}

saltus_control <- function(chains, draws, warmup, acceptance, starts, maxStarts = starts) {
  list(
    chains = check_count(chains, max = 64), draws = check_count(draws, 10, 1e6),
    warmup = check_count(warmup, 20, 1e5), starts = check_count(starts, max = 1000),
    most_starts = check_count(maxStarts, starts, 1e5),
    acceptance = if (!is.null(acceptance)) check_level(acceptance), run_on = FALSE
  )
}

# The answers of the persons whose covariates are complete. `columns` lists every item column,
# including those left out.
saltus_responses <- function(table, items, weights, person_specs, itemType, reverse) {
  person_specs <- Filter(Negate(is.null), person_specs)
  complete <- rep(TRUE, nrow(table))
  for (arg in names(person_specs)) {
    complete <- complete & !is.na(rowSums(build_design(person_specs[[arg]], table, arg)$x))
  }
  exclude <- c(unlist(lapply(person_specs, design_columns)), named_column(weights, table))
  columns <- select_items(table, items, exclude)
  responses <- as_responses(table, items, weights, exclude, keep = complete, reverse = reverse)
  if (itemType != "pcm") {
    check_binary_items(responses, "For partial credit use `itemType = \"pcm\"`.")
  }
  warn_lost_rows(table, columns, complete)
  c(fill_gaps(responses), list(columns = columns))
}

# Each step of a partial-credit item scores one point, so a score that nobody has is a category too.
fill_gaps <- function(responses) {
  for (j in which(category_counts(responses$coding) > 2)) {
    item <- responses$coding[[j]]
    steps <- category_steps(item)
    check_limit(max(steps) + 1, 50, "scores in one item", "data")
    at <- match(0:max(steps), steps)
    scores <- stats::approx(steps, item$scores, 0:max(steps))$y
    responses$coding[[j]][c("labels", "keys", "values", "scores")] <- list(
      ifelse(is.na(at), scores, item$labels[at]), item$keys[at], item$values[at], scores
    )
    responses$codes[, j] <- as.integer(steps)[responses$codes[, j] + 1L]
  }
  responses
}

person_covariates <- function(table, columns, rows) {
  plain <- read_columns(table, columns, "covariate")
  new_table(lapply(plain, function(x) as_covariate(x)[rows]), length(rows))
}
