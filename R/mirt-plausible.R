#' Plausible values
#'
#' Draws each person's traits from their posterior, given their answers, group and covariates.
#' Analyses of plausible values are right for the population, where those of point scores are not:
#' EAPs vary too little and WLEs too much.
#'
#' Put every variable that the analysis will use among the fit's `traitCovariates`, or its effect
#' is drawn towards 0. Analyse each set on its own, and never their average. `poolAnalyses()` then
#' combines the results by Rubin's rules: the variance is \eqn{W + (1 + 1 / M) B}, for \eqn{M} sets
#' with a mean variance \eqn{W} and estimates that vary by \eqn{B}.
#'
#' Each set starts with a fresh draw of the parameters from their sampling distribution, which
#' follows any survey design. The traits are then drawn by an independence sampler from their mode.
#'
#' @param fit A fit from [fitMIRT()].
#' @param n The number of sets.
#' @inheritParams predict.mirt_fit
#' @param parameters `"fixed"` holds the parameters at their estimates.
#' @param analyses A list with one result per set, each of which has `coef()` and `vcov()`.
#' @param conf.level The coverage of the intervals.
#' @return `plausibleValues()` gives a list of `n` matrices, with a row for each input row and a
#'   column for each trait. `poolAnalyses()` gives a data frame of each `term`, its `estimate`,
#'   `std.error`, `statistic`, `p.value` and interval, its `df`, and the share of its variance that
#'   is due to `measurement`.
#' @references Mislevy (1991). Randomization-based inference about latent variables from complex
#'   samples. *Psychometrika*, 56, 177-196.
#' @examples
#' pupils <- fciSim[1:1000, ]
#' pupils$pretest <- rowSums(pupils[21:30])
#' fit <- fitMIRT(pupils, items = 1:20, traitCovariates = ~pretest)
#' values <- plausibleValues(fit, 5, seed = 1)
#' poolAnalyses(lapply(values, function(set) lm(set[, "F1"] ~ pupils$pretest)))
#' @export
plausibleValues <- function(fit, n = 10, newdata = NULL, ..., parameters = c("drawn", "fixed"),
                            group = NULL, na = NULL, seed = NULL,
                            threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  fit <- mirt_open(fit)
  n <- check_count(n, max = 1e4)
  persons <- mirt_persons(fit, newdata, na, group)
  check_room(persons$responses$n_rows, n * ncol(fit$slopes) / 4, advice = "Use a smaller `n`.")
  drawn <- check_choice(parameters, c("drawn", "fixed")) == "drawn"
  redraw <- if (drawn) mirt_parameter_sampler(fit, threads) else function() fit
  guard_memory(with_seed(seed, lapply(seq_len(n), function(set) {
    traits <- mirt_draw_traits(redraw(), persons$responses$codes, persons$covariates, threads)
    expand_rows(structure(traits, dimnames = list(NULL, colnames(fit$slopes))), persons$responses)
  })))
}

# A function that gives the fit with parameters drawn from their normal approximation. A draw that
# is out of bounds is halved until it is not.
mirt_parameter_sampler <- function(fit, threads) {
  spread <- mirt_spread(fit, threads = threads)
  axes <- eigen(spread$vcov, symmetric = TRUE)
  root <- axes$vectors * rep(sqrt(pmax(axes$values, 0)), each = length(axes$values))
  function() {
    move <- drop((spread$lift %||% spread$jacobian) %*% (root %*% stats::rnorm(ncol(root))))
    for (share in c(2^-(0:10), 0)) {
      moved <- mirt_move_within_bounds(fit, share * replace(move, is.na(move), 0))
      if (!is.null(moved)) break
    }
    moved %||% fit
  }
}

# Guessing, SDs and the order of steps are mended. NULL if the correlations are impossible.
mirt_move_within_bounds <- function(fit, move) {
  model <- fit$model
  mend <- function(intercepts) {
    guess <- mirt_is_guess(model)
    intercepts[guess] <- pmin(pmax(intercepts[guess], 1e-6), 0.9)
    graded <- model$kinds[model$owner] == 2
    intercepts[order(model$owner, -graded * intercepts)] - 1e-9 * graded * seq_along(graded)
  }
  if (inherits(fit, "mirt_composite")) {
    values <- composite_move(fit, move)
    kind <- model$slots$kind
    values[kind %in% c("d", "g"), ] <- apply(values[kind %in% c("d", "g"), , drop = FALSE], 2, mend)
    values[kind == "sd", ] <- abs(values[kind == "sd", ])
    fit$estimate$values <- values
  } else {
    parts <- mirt_parts_from(unname(coef(fit)) + move, fit)
    fit[names(parts)] <- replace(parts, "intercepts", list(mend(parts$intercepts)))
  }
  if (!inherits(try(mirt_cells(fit), silent = TRUE), "try-error")) fit
}

mirt_draw_traits <- function(fit, codes, covariates, threads) {
  cell_of <- covariates$group
  if (identical(fit$model$by, "class")) {
    run <- new_run(threads = threads)
    cell_of <- draw_categories(mirt_posterior_means(fit, codes, covariates, run)$classes)
  }
  mirt_by_cell(fit, cell_of, function(cell, rows) {
    v <- covariates$v[rows, , drop = FALSE]
    task <- mirt_scoring_task(fit$model, cell, codes[rows, , drop = FALSE], v)
    run <- new_run(threads = threads)
    z <- call_core(mirt_draw_persons_cpp(task$persons, fit$model, task$cell, run))
    list(mirt_cell_traits(cell, z[, seq_along(cell$mean), drop = FALSE]))
  })[[1]]
}

#' @rdname plausibleValues
#' @export
poolAnalyses <- function(analyses, conf.level = 0.95) {
  if (!rlang::is_bare_list(analyses) || length(analyses) < 2) {
    abort_argument("analyses", "a list of two or more results, one for each set", analyses)
  }
  read <- function(method) {
    rlang::try_fetch(lapply(analyses, method), error = function(error) {
      abort_saltus("Each of {.arg analyses} must have {.fn coef} and {.fn vcov}, as {.fn lm} has.")
    })
  }
  estimates <- read(stats::coef)
  variances <- read(function(x) diag(as.matrix(stats::vcov(x))))
  if (length(unique(lapply(estimates, names))) > 1 ||
        any(lengths(variances) != lengths(estimates))) {
    abort_saltus(
      "The results in {.arg analyses} must all have the same terms, each with a variance."
    )
  }
  sets <- length(analyses)
  estimates <- do.call(cbind, estimates)
  between <- (1 + 1 / sets) * apply(estimates, 1, stats::var)
  total <- rowMeans(do.call(cbind, variances)) + between
  share <- between / total
  # Barnard and Rubin's degrees of freedom, which stay under those of one analysis.
  complete <- c(if (is.list(analyses[[1]])) analyses[[1]]$df.residual, Inf)[1]
  observed <- complete * (1 - 2 / (complete + 3)) * (1 - share)
  df <- 1 / (share^2 / (sets - 1) + 1 / observed)
  data.frame(
    term = rownames(estimates) %||% as.character(seq_along(df)),
    test_table(rowMeans(estimates), sqrt(total), conf.level, df), df = df, measurement = share,
    row.names = NULL
  )
}
