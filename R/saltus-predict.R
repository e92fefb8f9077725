#' Class probabilities and trait scores from a Saltus fit
#'
#' For a Bayesian fit the results average over up to 500 draws, so they carry the uncertainty of the
#' parameters. A trait score is the posterior mean of the trait, over the classes.
#'
#' @param object A fit from [fitSaltusMD()] or [fitSaltus()].
#' @param newdata Other persons' answers and covariates, matched by column name. By default the
#'   persons of the fit.
#' @param type `"prob"` for class probabilities, `"class"` for the most likely class, or `"score"`
#'   for trait scores.
#' @param se Whether to return the scores' posterior SDs as well.
#' @param ... Not used.
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @return A person by class matrix, a vector of class numbers, or a person by dimension matrix,
#'   with one row per input row. Rows without answers or with a missing covariate are `NA`. With
#'   `se = TRUE`, a list of the matrices `score` and `se`.
#' @examples
#' fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
#' table(predict(fit, type = "class"))
#' predict(fit, drvSim[1:3, ], type = "score", se = TRUE)
#' @export
predict.saltus_fit <- function(object, newdata = NULL, type = c("prob", "class", "score"),
                               se = FALSE, ..., na = NULL) {
  type <- check_choice(type, c("prob", "class", "score"))
  if (check_flag(se) && type != "score") {
    abort_saltus("{.code se = TRUE} applies only to {.code type = \"score\"}.")
  }
  responses <- object$responses
  persons <- fitted_persons(object)
  if (!is.null(newdata)) {
    table <- as_new_table(newdata, names(responses$coding), na, responses$na)
    responses <- match_responses(table, responses$coding)
    persons <- saltus_persons(
      object$model, responses$codes, responses$weights, table, responses$rows
    )
    complete <- !is.na(rowSums(persons$class_design) + rowSums(persons$trait_design))
    responses <- subset_responses(responses, complete)
    persons <- subset_persons(persons, complete)
  }
  if (type == "score") {
    scores <- lapply(saltus_scores(object, persons)[c("score", "se")], expand_rows, responses)
    return(if (se) scores else scores$score)
  }
  probability <- expand_rows(saltus_class_posterior(object, persons), responses)
  class_prediction(probability, type, object$classNames)
}

# By person, averaged over the draws in `blocks`: see CellPosterior in src/saltus/scores.h.
describe_persons <- function(model, blocks, persons, traits = FALSE) {
  if (nrow(persons$codes) == 0) {
    moments <- matrix(0, 0, model$classes * count_dimensions(model))
    return(list(probability = matrix(0, 0, model$classes), first = moments, second = moments))
  }
  run <- new_run(1, label = "Scoring")
  cells <- call_saltus(saltus_describe_cpp, model, persons, blocks, traits, run)
  lapply(cells[c("probability", "first", "second")], function(x) x[cells$cell, , drop = FALSE])
}

saltus_class_posterior <- function(fit, persons, terms = term_draws(fit, 500)) {
  describe_persons(fit$model, saltus_blocks(fit$model, terms), persons)$probability
}

saltus_scores <- function(fit, persons, draws = 500) {
  blocks <- saltus_blocks(fit$model, term_draws(fit, draws))
  moments <- describe_persons(fit$model, blocks, persons, traits = TRUE)
  dimensions <- dimension_names(fit$model)
  over_classes <- kronecker(rep(1, fit$model$classes), diag(length(dimensions)))
  colnames(over_classes) <- dimensions
  score <- moments$first %*% over_classes
  list(
    score = score, se = sqrt(pmax(moments$second %*% over_classes - score^2, 0)),
    probability = moments$probability
  )
}

# A function of a person's number that gives their log-likelihood at each row of `terms`.
person_log_likelihood <- function(model, terms, persons, threads = getOption("saltus.threads", 2)) {
  blocks <- saltus_blocks(model, terms)
  run <- new_run(1, threads, "Computing likelihoods")
  cells <- call_saltus(saltus_sizes_cpp, model, persons, run)$cells
  check_room(cells, nrow(blocks$tau), advice = "Refit with fewer draws.")
  cells <- call_saltus(saltus_cell_logs_cpp, model, persons, blocks, run)
  item_of_step <- rep(seq_along(model$steps), model$steps)
  steps <- sequence(model$steps)
  function(person) {
    passed <- t(persons$codes[person, item_of_step, drop = FALSE]) >= steps
    drop(cells$logs[, cells$cell[person]] - blocks$difficulty %*% (!is.na(passed) & passed))
  }
}
