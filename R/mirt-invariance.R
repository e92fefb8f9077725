#' Test whether groups share a measurement model
#'
#' Fits three nested models and tests each against the one before: *configural*, where the groups
#' share nothing; *metric*, where they share the slopes; and *scalar*, where they share the
#' intercepts too, so that their means can be compared. Items that the fit has `free` stay free,
#' which tests partial invariance. Under a survey design the tests are Rao and Scott's. Otherwise,
#' if a group of an IRT fit has under 200 persons, the p-values have a Bartlett correction: the
#' factor `bartlett` is the statistic's mean per degree of freedom in up to 40 simulated data sets.
#'
#' For latent classes the three are *configural*; *items*, where the groups share those; and
#' *sizes*, where they share the class sizes and any transitions too.
#'
#' @param fit A fit from [fitMIRT()], without classes or constraints, and with one trait or a `Q`.
#'   Or one with groups from [fitLCA()], [fitLPA()] or [fitLTA()].
#' @param group For an IRT fit without groups, or to use others: a value for each row of its data,
#'   or the name of a column. Persons without a group are left out.
#' @param ... Not used.
#' @param data Where to find that column; by default the data in the fit's call.
#' @inheritParams saltus-arguments
#' @return A list with the three `fits`. `tidy()` has each `model`, its
#'   `npar`, `logLik`, `AIC` and `BIC`, and the `statistic`, `df` and `p.value` of its test.
#' @seealso [testDIF()] finds the items that differ.
#' @references Meredith (1993). Measurement invariance, factor analysis and factorial invariance.
#'   *Psychometrika*, 58, 525-543.
#' @examples
#' fit <- fitMIRT(fciSim[1:1000, 1:10], group = rep(c("first", "second"), 500))
#' testInvariance(fit)
#' @export
testInvariance <- function(fit, group = NULL, ..., data = NULL,
                           threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  if (inherits(fit, "lca_fit")) {
    check_unused(
      c(group = !is.null(group), data = !is.null(data)), "here: give the groups to fitLCA()"
    )
    return(mixture_invariance(open_result(fit), threads))
  }
  fit <- mirt_open(fit)
  run <- new_run(fit$seed, threads, "Testing invariance")
  study <- mirt_group_study(fit, group, data, parent.frame())
  levels <- list(scalar = mirt_sharable, metric = "slopes", configural = character())
  fits <- list()
  solution <- NULL
  for (name in names(levels)) {
    equal <- levels[[name]]
    solution <- mirt_share(study, equal, study$model$free & length(equal) > 0, solution, run)
    call <- rlang::call_modify(
      fit$call, equal = equal, group = match.call()$group %||% fit$call$group
    )
    if (length(equal) == 0) call$free <- NULL
    fits[[name]] <- mirt_new_fit(solution, study$responses, study$covariates, call, fit$seed)
    fits[[name]]$problems <- mirt_problems(fits[[name]])
  }
  tests <- invariance_tests(fits)
  sizes <- rowsum(study$responses$weights, study$covariates$group)
  if (is.null(study$responses$survey) && min(sizes) < 200) {
    tests$table <- mirt_bartlett(tests$table, fits$scalar, study, fit$seed, threads)
  }
  structure(c(tests, formatVersion = format_version), class = "saltus_invariance")
}

# In small groups the likelihood ratios are too large by a factor, which is estimated by their mean
# in data from the `scalar` fit. Referring the test to F allows for the error of that mean.
mirt_bartlett <- function(table, scalar, study, seed, threads) {
  tested <- which(!is.na(table$p.value))
  if (length(tested) == 0) {
    return(table)
  }
  df <- table$df[tested]
  models <- list(
    mirt_sharing_model(study, character(), study$model$free & FALSE),
    mirt_sharing_model(study, "slopes", study$model$free), scalar$model
  )
  ratios <- do.call(cbind, run_replicates(min(max(ceiling(300 / min(df)), 2), 40), function(i) {
    sample <- draw_sample(scalar)
    covariates <- mirt_subset_covariates(study$covariates, sample$persons)
    patterns <- composite_patterns(sample, covariates, scalar$model)
    solutions <- Reduce(function(model, from) mirt_climb(model, from, patterns, new_run()),
      models, scalar, right = TRUE, accumulate = TRUE
    )
    vapply(tested, function(k) likelihood_ratio(solutions[[k]], solutions[[k - 1]]), 0)
  }, seed, threads, "Correcting for small groups")$results)
  table$bartlett <- replace(rep(NA_real_, 3), tested, pmax(rowMeans(ratios) / df, 1))
  table$p.value[tested] <- stats::pf(
    (table$statistic / table$bartlett)[tested] / df, df, df * ncol(ratios), lower.tail = FALSE
  )
  table
}

# The fit's `model` with groups that share every item, and its `responses`, `covariates` and
# `patterns`.
mirt_group_study <- function(fit, group, data, env) {
  model <- fit$model
  refused <- c(
    `exploratory factors` = model$exploratory, classes = identical(model$by, "class"),
    `fixed or tied terms` = !is.null(model$constraints)
  )
  if (any(refused)) {
    abort_saltus(
      "Groups cannot be compared in a fit with {names(which(refused))[1]}.", "unsupported"
    )
  }
  responses <- fit$responses
  covariates <- mirt_fit_covariates(fit)
  labels <- model$labels
  if (!is.null(group)) {
    group <- mirt_fit_groups(fit, group, data, env)
    responses <- subset_responses(responses, !is.na(group))
    covariates$group <- as.integer(group)
    covariates <- mirt_subset_covariates(covariates, !is.na(group))
    labels <- levels(group)
  } else if (!identical(model$by, "group")) {
    abort_saltus(
      "{.arg fit} has no groups, so give {.arg group}: a column, or a value for each row."
    )
  }
  design <- list(
    density = model$density, equal = mirt_sharable, recipes = model$recipes,
    origins = model$origins,
    labels = labels, covariates = covariates, free = names(model$types)[model$free]
  )
  testlet <- if (length(model$testlets) > 0) {
    factor(model$testlet, seq_along(model$testlets), model$testlets)
  }
  model <- mirt_model(
    responses, model$types, model, design, testlet, model[c("slope_limit", "guess_prior")]
  )
  composite_check_identified(model, responses)
  list(
    model = model, responses = responses, covariates = covariates,
    patterns = composite_patterns(responses, covariates, model)
  )
}

# A factor over the fit's persons.
mirt_fit_groups <- function(fit, group, data, env) {
  rows <- fit$responses$n_rows
  table <- new_table(list(), rows)
  group <- column_name(group) %||% group
  if (rlang::is_string(group) && group %in% names(fit$personColumns) && is.null(data)) {
    return(check_groups(factor(fit$personColumns[[group]])))
  }
  if (rlang::is_string(group)) {
    data <- data %||% tryCatch(eval(fit$call$data, env), error = function(error) NULL)
    if (is.null(data) || is.function(data)) {
      abort_saltus(
        "The data of {.arg fit} are not at hand. Give {.arg data}, or {.arg group} as a vector."
      )
    }
    table <- as_new_table(data, names(fit$responses$coding), inherited = fit$responses$na)
    mirt_check_same_rows(fit, table)
  }
  check_groups(factor(read_group(table, group)[fit$responses$rows]))
}

# The data may have been sorted or cut since the fit.
mirt_check_same_rows <- function(fit, table) {
  responses <- fit$responses
  coding <- responses[["key"]]$coding %||% responses$coding
  same <- nrow(table) == responses$n_rows
  if (same && all(names(coding) %in% names(table))) {
    codes <- code_matrix(read_columns(table, names(coding), "item"), coding)
    codes <- mirt_score(codes[responses$rows, , drop = FALSE], responses[["key"]])
    same <- identical(c(codes), c(responses$codes))
  }
  if (!same) {
    abort_saltus(c(
      "The rows of {.arg data} are not those that {.arg fit} was fitted to.",
      i = "Give the data as they were, or fit again with {.arg group}."
    ))
  }
}

# The study's model, sharing what is `equal` but for the `free` items.
mirt_sharing_model <- function(study, equal, free) {
  model <- study$model
  model[c("equal", "free")] <- list(equal, free)
  model <- composite_constrain(model)
  check_limit(model$npar, mirt_limits$parameters, "parameters", "group")
  model
}

# Its solution, climbing `from` another if there is one.
mirt_share <- function(study, equal, free, from, run) {
  model <- mirt_sharing_model(study, equal, free)
  if (is.null(from)) {
    return(mirt_estimate(study$patterns, model, run))
  }
  mirt_climb(model, from, study$patterns, run)
}

mirt_climb <- function(model, from, patterns, run) {
  start <- list(
    model = model, estimate = list(values = composite_refer(from$estimate$values, model))
  )
  composite_polish(start, patterns, run)
}

#' @export
tidy.saltus_invariance <- function(x, ...) x$table

#' @export
print.saltus_invariance <- function(x, ...) {
  fit <- x$fits$scalar
  print_title("Measurement invariance", c(
    person_facts(fit$responses), composite_cell_facts(fit)["Groups"],
    `Free items` = if (any(fit$model$free)) format_names(names(fit$model$types)[fit$model$free])
  ))
  digits <- c(1, statistic = 2, scaling = 2, bartlett = 2)
  print_table(x$table, "Each model against the one above", digits)
  rejected <- x$table$p.value[2:3] < 0.05
  untested <- is.na(rejected) & x$table$df[2:3] > 0
  lowest <- x$table$model[which.min(round(x$table$BIC, 2))]
  unsettled <- names(x$fits)[!vapply(x$fits, `[[`, TRUE, "converged")]
  print_note(c(
    if (isTRUE(rejected[1])) {
      "At the 5% level the groups' slopes differ, so the trait may not mean the same in each."
    },
    if (isTRUE(rejected[2])) {
      "At the 5% level their intercepts differ, which can bias a comparison of their means."
    },
    if (any(rejected, na.rm = TRUE)) {
      "testDIF() finds the items, and says by how much."
    } else if (!all(is.na(rejected))) {
      sprintf(
        "At the 5%% level there is no evidence that the %s differ between the groups.",
        if (any(untested)) c("slopes", "intercepts")[!untested] else "items"
      )
    },
    if (is_bounded(x$fits[[lowest]])) sprintf("BIC prefers the %s model.", lowest),
    if (!is.null(x$table$bartlett)) {
      "With a group of under 200 persons, chance makes a statistic too large by the factor bartlett,
       which comes from simulation. The p-values allow for it."
    },
    if (x$table$df[2] == 0) {
      "Rasch items have one slope, so the metric model is the configural one."
    },
    if (length(unsettled) > 0) sprintf("Did not converge: %s.", toString(unsettled)), x$notes
  ))
  invisible(x)
}
