#' Scores and bread for the sandwich package
#'
#' These let the sandwich package compute robust and clustered covariances of the terms of `coef()`,
#' for latent class, three-step, IRT and maximum-likelihood Saltus fits. Where terms determine one
#' another, as class shares do, the scores are the shortest that give the right covariance. A term
#' that is fixed or on a boundary gets a variance of about 0. `vcovOPG()` inverts the scores, so it
#' is refused for fits that have such terms. `vcovCL()` takes its `cluster` as a vector, or as a
#' formula of columns of the call's `data`.
#'
#' The sandwich package takes each row for one person. For a frequency table, and for any design
#' that can be stated in the call, see [saltus-surveys] instead.
#'
#' @param x A fit.
#' @param ... Not used.
#' @return `estfun()` gives the weighted scores, with a row for each input row and a column for each
#'   term. Rows that were left out are 0. `bread()` gives the covariance of the terms from the
#'   information alone, times that number of rows.
#' @examplesIf requireNamespace("sandwich", quietly = TRUE)
#' fit <- fitMIRT(fciSim[1:500, 1:5])
#' sqrt(diag(sandwich::sandwich(fit)))
#' @name saltus-sandwich
NULL

#' @rdname saltus-sandwich
#' @exportS3Method sandwich::estfun saltus_model
estfun.saltus_model <- function(x, ...) {
  parts <- sandwich_parts(x)
  axes <- svd(parts$along)
  kept <- axes$d > 1e-12 * axes$d[1]
  if (sum(kept) < length(coef(x)) && !is.null(frame_of(sandwich::vcovOPG))) {
    abort_saltus(c(
      "{.fn vcovOPG} needs terms that are all free, and some of this fit's are fixed or determined
       by the others, as shares that sum to 1 are.",
      i = "Use {.fn vcov} or {.fn sandwich::sandwich}."
    ), "unsupported")
  }
  inverse <- axes$v[, kept, drop = FALSE] %*% (t(axes$u[, kept, drop = FALSE]) / axes$d[kept])
  scores <- product(parts$scores() * parts$sample$weights, product(parts$root, inverse))
  scores <- sum_within(scores, parts$sample$rows, parts$sample$n_rows)
  structure(scores, dimnames = list(NULL, names(coef(x))))
}

#' @rdname saltus-sandwich
#' @exportS3Method sandwich::bread
bread.saltus_model <- function(x, ...) {
  parts <- sandwich_parts(x)
  structure(parts$sample$n_rows * gram(t(parts$along)), dimnames = rep(list(names(coef(x))), 2))
}

sandwich_parts <- function(fit) {
  if (!is.null(fit$draws)) {
    abort_saltus(
      "{.arg x} is Bayesian. Give its call {.arg cluster}, or use {.code method = \"ml\"}."
    )
  }
  parts <- linearise(fit)
  root <- invert_information(parts)$root
  sample <- parts$sample %||% fit$responses
  list(scores = parts$scores, root = root, along = product(parts$jacobian, root), sample = sample)
}

# vcovCL() finds the variables of `cluster = ~school` by adding them to a model's formula, and
# evaluating that in the data of the call.
#' @export
formula.saltus_model <- function(x, ...) {
  caller <- frame_of(stats::expand.model.frame)
  if (is.null(caller)) {
    return(NextMethod())
  }
  rows <- call("seq_len", (x$linear$sample %||% x$responses)$n_rows)
  rlang::new_formula(rows, 1, environment(caller$extras) %||% globalenv())
}

# The frame of the function `f`, if it is running.
frame_of <- function(f) {
  running <- vapply(seq_len(sys.nframe()), function(i) identical(sys.function(i), f), TRUE)
  if (any(running)) sys.frame(max(which(running)))
}
