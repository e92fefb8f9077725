#' The search for the best solution
#'
#' The likelihood of a model with classes, or with several traits, can have several maxima. Every
#' family searches for the highest in the same way.
#'
#' The optimiser runs from `starts` random starts. The search stops once three of them, and a tenth
#' of all, have reached the best value; IRT fits, whose runs are slow, ask for two, and Saltus fits
#' with several maxima first try \eqn{(K - 2)^{2.5}} batches for \eqn{K} classes, and about
#' \eqn{K^2 / 4} batches of moves from the best. Otherwise it adds batches (single starts in IRT),
#' up to `maxStarts`. With three or more classes, batches of split-and-merge moves take turns with
#' the random ones: each takes a good solution, gives up one class, and splits another in two.
#'
#' A best value that was found only once is never called converged. One that recurred is very
#' likely, but not certain, to be the highest.
#'
#' A fit's field `starts` has the counts `tried`, `best` and `failed`; each start's final objective
#' in `values`; and `maxima`, a data frame of the distinct `value`s and the `starts` that reached
#' each. The objective is the log-likelihood plus any log prior, to the accuracy of the search.
#' A Saltus run that trails far behind is given up, and counts towards no maximum.
#'
#' @references Ueda, Nakano, Ghahramani and Hinton (2000). SMEM algorithm for mixture models.
#'   *Neural Computation*, 12, 2109-2128.
#' @name saltus-search
NULL

search_plan <- function(starts, most_starts = 5 * starts) {
  list(starts = starts, most_starts = most_starts)
}

# A fit's `starts`.
search_summary <- function(peaks) {
  list(
    tried = length(peaks$values), best = peaks$hits[1], failed = sum(is.na(peaks$values)),
    values = peaks$values, maxima = new_table(list(value = peaks$maxima, starts = peaks$hits))
  )
}

single_start <- function(value) search_summary(list(values = value, maxima = value, hits = 1L))

# A best value that was found once may not be the best, unless the model has `one_peak` only.
best_recurred <- function(starts, one_peak = FALSE) one_peak || starts$best > 1

# Why a likelihood fit has not converged.
search_problem <- function(starts, advice) {
  if (starts$best == 1 && starts$tried > 1) {
    paste(
      "The search did not converge: only one of", starts$tried,
      "starts reached the best value, so a",
      "better one may exist. Raise starts."
    )
  } else {
    paste("The search did not converge.", advice)
  }
}

# The "Starts" fact.
format_starts <- function(starts) {
  behind <- starts$maxima$value[1] - starts$maxima$value[-1]
  paste0(
    starts$best, " of ", starts$tried, " reached the best value",
    if (starts$failed > 0) sprintf(" (%d failed)", starts$failed),
    if (length(behind) > 0) {
      paste0("; other maxima are lower by ", format_names(format_number(behind, 1), 3))
    }
  )
}

# Replications count only where the optimiser got there.
check_converged <- function(converged) {
  if (!converged) abort_saltus("The refit did not converge.", "numerical")
}
