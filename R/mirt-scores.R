#' Trait scores and simulated answers
#'
#' `predict()` scores persons on the traits of an IRT fit, as the fit reports them: after a rotation
#' the scores are rotated to match. `traitReliability()` says how precise those scores are.
#' `simulate()` draws new persons from the fitted model.
#'
#' @param object,fit A fit from [fitMIRT()].
#' @param newdata Persons to score, with the fit's items as columns in any order; by default those
#'   of the fit. If the fit had a `key`, they are scored with it.
#' @param type `"score"` for trait scores, or `"expected"` for each item's expected number of steps
#'   above its lowest answer, at those scores.
#' @param method `"EAP"` is the posterior mean, with the posterior SD as its error. `"MAP"` is the
#'   posterior mode, with the error that the test's information implies there.
#' @param se Whether to return the scores' standard errors too.
#' @param nsim The number of data sets.
#' @param n The number of persons in each; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @return `predict()` gives a matrix with a row for each input row and a column for each trait or
#'   item. With `se = TRUE` it gives a list of two such matrices, `score` and `se`.
#'
#'   `traitReliability()` gives one figure per trait: the variance of the EAP scores, over that
#'   variance plus their mean squared error.
#'
#'   `simulate()` gives a data frame coded like the fit's data and with answers missing as they were
#'   there, or a list of `nsim` data frames.
#' @examples
#' fit <- fitMIRT(fciSim[1:500, ], factors = 2, seed = 1)
#' predict(fit, fciSim[501:503, ], se = TRUE)
#' traitReliability(fit)
#' simulate(fit, n = 3, seed = 1)[1:10]
#' @export
predict.mirt_fit <- function(object, newdata = NULL, type = c("score", "expected"),
                             method = c("EAP", "MAP"), se = FALSE, ...,
                             threads = getOption("saltus.threads", 2), na = NULL) {
  type <- check_choice(type, c("score", "expected"))
  modes <- check_choice(method, c("EAP", "MAP")) == "MAP"
  if (check_flag(se) && type != "score") abort_saltus("Only trait scores have standard errors.")
  responses <- object$responses
  if (!is.null(newdata)) responses <- mirt_new_responses(object, newdata, na)
  scores <- mirt_scores(object, responses$codes, modes, threads)
  if (type == "expected") {
    expected <- mirt_expected_answers(object, tcrossprod(scores$score, object$slopes))
    return(expand_rows(expected, responses))
  }
  if (se) lapply(scores, expand_rows, responses) else expand_rows(scores$score, responses)
}

mirt_scores <- function(fit, codes, modes = FALSE, threads = getOption("saltus.threads", 2)) {
  traits <- colnames(fit$slopes)
  if (nrow(codes) == 0) {
    none <- matrix(0, 0, length(traits), dimnames = list(NULL, traits))
    return(list(score = none, se = none))
  }
  patterns <- mirt_patterns(codes)
  patterns$weights[] <- 1
  result <- call_core(mirt_scores_cpp(
    patterns, fit$model, fit$estimate, fit$basis, modes, new_run(fit$seed, threads, "Scoring")
  ))
  lapply(list(score = result$means, se = sqrt(result$variances)), function(x) {
    structure(x[patterns$person, , drop = FALSE], dimnames = list(NULL, traits))
  })
}

# The expected number of steps of each item, at the values of a'theta in its column of `u`.
mirt_expected_answers <- function(fit, u) {
  for (j in seq_len(ncol(u))) {
    p <- mirt_curve(fit, j, u[, j])$p
    u[, j] <- p %*% fit$model$steps[[j]]
  }
  u
}

#' @rdname predict.mirt_fit
#' @export
traitReliability <- function(fit, threads = getOption("saltus.threads", 2)) {
  fit <- open_result(check_class(fit, "mirt_fit", "a fit from fitMIRT()"))
  scores <- mirt_scores(fit, fit$responses$codes, threads = threads)
  shares <- fit$responses$weights / fit$nobs
  variance <- colSums(shares * scores$score^2) - colSums(shares * scores$score)^2
  variance / (variance + colSums(shares * scores$se^2))
}

#' @rdname predict.mirt_fit
#' @export
simulate.mirt_fit <- function(object, nsim = 1, seed = NULL, n = NULL, ...) {
  if (!is.null(n)) n <- check_count(n)
  key <- object$responses[["key"]]
  simulate_many(nsim, seed, function() {
    codes <- draw_sample(object, n)$codes
    decode_responses(mirt_unscore(codes, key), key$coding %||% object$responses$coding)
  })
}
