#' Kinds or continua? Compare latent classes, traits and their mixture
#'
#' Fits three kinds of model to the same items, puts them on one scale, and gives one verdict.
#'
#' @section The candidates:
#' * **Categorical:** latent classes, with nominal or ordinal items, and ordered classes, which lie
#'   on one line and share the items' slopes.
#' * **Dimensional:** exploratory item response models with normal traits, and models with one or
#'   two traits that may be skewed, since skew alone produces false classes. Their skewness is at
#'   most 2. With two skewed traits, each item measures the one on which it loads more.
#' * **Mixed:** classes that shift each item's difficulty, with a Rasch or 2PL trait
#'   inside each; a Saltus model; and the Saltus model of `Q` or `itemGroup`, when one is given.
#'
#' So that no kind wins by thrift alone, each has forms with few parameters. Ordered classes and
#' skewed traits come in Rasch forms. The items are also split in two by their rotated principal
#' components, and the halves become two traits, two slopes of ordered classes, or the item groups
#' of the Saltus model. Each sort of model grows until its BIC rises.
#' Items with more than two categories are graded in the normal-trait models, and follow
#' adjacent-category logits in the others.
#'
#' @section The verdict:
#' The kind of the model with the lowest BIC wins if it passes three tests. Otherwise the verdict is
#' `"ambiguous"`.
#' 1. Its BIC is at least 4 below that of every model of another kind.
#' 2. No model of another kind predicts held-out persons better than every model of its kind by more
#'    than two standard errors of the cross-validated log score.
#' 3. No model of another kind was stopped by `classes` or `factors` while gaining enough BIC in one
#'    step to catch up in the next.
#'
#' The comparison is among these candidates only. It does not show that the winner fits well; fit it
#' with its own family's function and use [checkFit()].
#'
#' @section Taxometrics:
#' The CCFI is reported beside the verdict and does not enter it. The items are dealt into three or
#' four sums, and [checkIndicators()] judges these at the base rate of the two-class model. Where
#' they fail, the result says why and has no CCFI.
#'
#' @section Calibration:
#' `reps` data sets of the same size, with the same missing answers, are simulated from the best
#' model of each kind. Those three models are refitted to each, and the same rule is applied.
#' The table shows how often it finds the kind that the data came from.
#'
#' @section Survey designs:
#' With sampling weights, clusters or strata (see [saltus-surveys]) the mean design effect of the
#' model with one normal trait multiplies every BIC penalty, and the lead of 4. Folds hold out whole
#' clusters, the log scores are weighted, and the calibration simulates samples of the effective
#' size. With sampling weights there is no CCFI.
#'
#' @section Limits:
#' 5 to 100 items with ordered answers, 50 to 1,000,000 persons, 12 classes and 10 traits.
#' If any candidate cannot be fitted, the call stops without a verdict.
#'
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @param Q,itemGroup An item table, or each item's group, as for [fitSaltusMD()] and [fitSaltus()].
#' @param classes,factors The most classes and traits to try.
#' @param folds The number of cross-validation folds.
#' @param reps The number of calibration data sets for each kind; 0 skips the calibration. See
#'   [saltus-parallel] for running them in parallel.
#' @return A list of class `saltus_structures`, with `print()` and `plot()` methods and the fields
#'   `verdict`, `table`, `scores` (each person's cross-validated log score under each model),
#'   `taxometrics` and `calibration` (counts of verdicts by true kind).
#'
#'   `tidy()` gives a row for each candidate: its `model`, `kind`, `npar`, `logLik`, `BIC` and
#'   cross-validated `logScore`; `deltaBIC` and `deltaLogScore`, its differences from the model with
#'   the lowest BIC; `std.error`, that of `deltaLogScore`; and `lastGain`, the fall in BIC on
#'   reaching a model that was the largest allowed. `glance()` gives the `verdict`, the `best`
#'   model, its BIC `lead` over the other kinds, the `ccfi`, and `power`, the share of calibration
#'   data sets that got the right verdict.
#' @seealso `vignette("structures")`
#' @examples
#' answers <- drvSim[1:300, 1:12]
#' compareStructures(answers, factors = 2, reps = 0, seed = 1)
#' @export
compareStructures <- function(data, items = NULL, ..., Q = NULL, itemGroup = NULL, classes = 8,
                              factors = 6, folds = 5, reps = 10, weights = NULL, seed = NULL,
                              threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                              weightType = c("auto", "frequency", "sampling"), cluster = NULL,
                              strata = NULL) {
  check_dots_empty(...)
  classes <- max(check_count(classes, max = 12, several = TRUE), 2)
  factors <- max(check_count(factors, max = 10, several = TRUE))
  folds <- check_count(folds, 2, 20)
  reps <- check_count(reps, 0, 1e5)
  guard_memory({
    data <- as_table(data, na = na)
    weights <- read_sample(data, weights, weightType, cluster, strata)
    given <- as_responses(data, items, weights, min_items = 5, reverse = reverse)
    responses <- one_row_per_person(given, folds)
    columns <- select_items(data, items, named_column(weights, data))
    stages <- structure_stages(Q, itemGroup, responses, columns)
    series <- candidate_series(responses, classes, factors, stages)
    seed <- resolve_seed(seed)
    if (!is.null(responses$survey)) {
      one_trait <- mirt_quick_fit(responses, seed = seed, threads = threads)
      responses$effect <- mirt_new_fit(one_trait, responses, "none", NULL, seed)$scaling
    }

    fitted <- fit_all_series(series, responses, folds, seed, threads)
    table <- structure_table(fitted$candidates, fitted$scores, responses)
    judgement <- judge_structures(table, fitted$scores, responses)
    finalists <- fitted$candidates[best_of_each_kind(table)]
    new_fit(c(judgement, list(
      table = table, scores = fitted$scores, folds = folds, scaling = responses$effect,
      taxometrics = structure_taxometrics(responses, fitted$candidates, seed, threads),
      calibration = if (reps > 0) {
        calibrate_structures(finalists, responses, folds, reps, seed, threads)
      },
      nobs = nrow(responses$codes), converged = all(table$converged[best_of_each_kind(table)]),
      responses = given, call = match.call()
    )), "saltus_structures")
  })
}

structure_kinds <- c("categorical", "dimensional", "mixed")

# Sorted, so that neither the order of rows and columns nor a frequency table changes the result.
one_row_per_person <- function(responses, folds) {
  check_limit(length(responses$coding), 100, "items", "data")
  check_limit(sum(responses$weights), 1e6, "persons", "data")
  counted <- !identical(responses$weightType, "sampling")
  if (counted && any(responses$weights != round(responses$weights))) {
    abort_saltus("Cross-validation holds persons out, so frequencies must be whole numbers.")
  }
  if (length(unique(responses$survey$unit[responses$rows])) %in% seq_len(folds - 1)) {
    abort_saltus("There are too few clusters for {folds} folds, since each is held out whole.")
  }
  if (sum(responses$weights) < 50) {
    abort_saltus(c(
      "{.arg data} has {sum(responses$weights)} persons, too few to tell kinds from continua.",
      i = "At least 50 are needed, and several hundred are advised."
    ))
  }
  check_room(
    sum(responses$weights), (1 + folds / 5) * length(responses$coding) + 20,
    advice = "Use fewer persons or folds."
  )
  responses$coding <- responses$coding[sort_text(names(responses$coding))]
  responses$codes <- responses$codes[, names(responses$coding)]
  sorted <- do.call(order, unname(as.data.frame(cbind(responses$codes, responses$weights))))
  if (!counted) {
    return(subset_responses(responses, sorted))
  }
  responses <- subset_responses(responses, rep(sorted, responses$weights[sorted]))
  responses$weights[] <- 1
  responses
}

# The item table of the Saltus candidate, or NULL.
structure_stages <- function(Q, itemGroup, responses, columns) {
  if (is.null(Q) && is.null(itemGroup)) {
    return(NULL)
  }
  table <- if (is.null(Q)) {
    read_item_table(basic_item_table(itemGroup))
  } else {
    read_item_table(Q, itemGroup, columns)
  }
  table <- match_item_table(table, columns, subset = TRUE, dropped = responses$dropped)
  finish_item_table(table[match(names(responses$coding), table$item), ], NULL)
}

# Every series is one task, and all use the same folds.
fit_all_series <- function(series, responses, folds, seed, threads) {
  fold <- with_seed(seed, draw_folds(responses, folds))
  fit_one <- function(i) {
    candidates <- fit_series(series[[i]], responses)
    list(candidates = candidates, scores = cross_validate(candidates, responses, fold))
  }
  runs <- run_replicates(length(series), function(i) {
    tryCatch(guard_memory(fit_one(i)), error = identity)
  }, seed, threads, "Fitting candidates")
  # A verdict must not depend on which models could be fitted.
  for (i in which(vapply(runs$results, rlang::is_condition, TRUE))) {
    error <- runs$results[[i]]
    if (inherits(error, "saltus_error_memory")) stop(error)
    abort_saltus(c(
      "There is no verdict, because the models from {.val {series[[i]][[1]]$model}} on could not be
       fitted.",
      i = "{conditionMessage(error)}"
    ), "numerical")
  }
  candidates <- unlist(lapply(runs$results, `[[`, "candidates"), recursive = FALSE)
  scores <- do.call(cbind, lapply(runs$results, `[[`, "scores"))
  colnames(scores) <- vapply(candidates, `[[`, "", "model")
  list(candidates = candidates, scores = scores)
}

structure_table <- function(candidates, scores, responses = NULL) {
  table <- do.call(rbind, lapply(candidates, function(candidate) {
    data.frame(
      candidate[c("model", "kind")], candidate$solution[c("npar", "logLik")], BIC = candidate$BIC,
      converged = candidate$solution$converged, lastGain = candidate$lastGain
    )
  }))
  weights <- responses$weights %||% 1
  differences <- scores - scores[, which.min(table$BIC)]
  data.frame(table[1:5],
    deltaBIC = table$BIC - min(table$BIC), logScore = colSums(weights * scores),
    deltaLogScore = colSums(weights * differences),
    std.error = apply(differences, 2, total_error, responses),
    table[6:7], row.names = NULL
  )
}

# The standard error of a weighted sum over persons.
total_error <- function(x, responses) {
  if (is.null(responses$survey)) {
    return(sqrt(length(x)) * stats::sd(x))
  }
  sqrt(drop(total_variance(cbind(x - stats::weighted.mean(x, responses$weights)), responses)))
}

best_of_each_kind <- function(table) {
  vapply(structure_kinds, function(kind) which.min(replace(table$BIC, table$kind != kind, Inf)), 0L)
}

# The verdict, with the BIC `lead` of the best model's kind, any model that `overrules` it in
# cross-validation, and any that was `stopped` while catching up.
judge_structures <- function(table, scores, responses = NULL) {
  own <- table$kind == table$kind[which.min(table$BIC)]
  lead <- min(table$deltaBIC[!own])
  champion <- which.max(replace(table$logScore, !own, -Inf))
  rival <- which.max(replace(table$logScore, own, -Inf))
  gains <- scores[, rival] - scores[, champion]
  overrules <- if (sum((responses$weights %||% 1) * gains) > 2 * total_error(gains, responses)) {
    table$model[rival]
  }
  stopped <- table$model[!own & table$lastGain > table$deltaBIC]
  clear <- lead >= 4 * (responses$effect %||% 1) && length(c(overrules, stopped)) == 0
  list(
    verdict = if (clear) table$kind[own][1] else "ambiguous",
    lead = lead, overrules = overrules, stopped = stopped
  )
}

# True kinds x verdicts.
calibrate_structures <- function(finalists, responses, folds, reps, seed, threads) {
  if (!is.null(responses$survey)) {
    size <- max(50, round(nrow(responses$codes) / responses$effect))
    responses <- subset_responses(
      responses, with_seed(seed, template_persons(responses$weights, size))
    )
    responses[c("weights", "survey", "effect")] <- list(rep(1, size), NULL, NULL)
  }
  truth <- rep(seq_along(finalists), reps)
  runs <- run_replicates(length(truth), function(i) {
    source <- finalists[[truth[i]]]
    codes <- candidate_engine(source)$simulate(source$solution, responses)
    responses$codes[] <- replace(codes, is.na(responses$codes), NA)
    refits <- lapply(finalists, fit_candidate, responses)
    scores <- cross_validate(refits, responses, draw_folds(responses, folds))
    judge_structures(structure_table(refits, scores), scores)$verdict
  }, seed, threads, "Calibrating")
  unclass(table(
    truth = factor(structure_kinds[truth[runs$index]], structure_kinds),
    verdict = factor(unlist(runs$results), c(structure_kinds, "ambiguous"))
  ))
}
