#' Pool the analyses of plausible values or imputed data
#'
#' Combines one analysis of each set by Rubin's rules. The variance is \eqn{W + (1 + 1 / M) B}, for
#' \eqn{M} sets with a mean variance \eqn{W} and estimates that vary by \eqn{B}.
#'
#' @section Degrees of freedom:
#' They are Barnard and Rubin's, and stay under those that one analysis of complete data has:
#'
#' | Analysis | Complete-data df |
#' |---|---|
#' | `lm()`, `glm()`, `survey::svyglm()` | the residual df |
#' | a fit of this package | those of its survey design, if it has one |
#' | `lme4::lmer()`, `glmer()` | for a term that is constant or random by group, about the groups' |
#' | `nlme::lme()` | those of its own tests |
#' | `survey::svymean()`, `svyby()` and the like | not kept in the result, so give `df` |
#'
#' Without `df`, the last kind gets estimates and standard errors, but no test or interval.
#'
#' @section Classes and factors:
#' Every fit numbers its own classes, so they are first matched with those of the first analysis:
#' by their answers, or failing that by their names or order from [relabelClasses()]. That includes
#' the results of [fitThreeStep()] and [fitDistal()]. Exploratory factors are matched by their
#' loadings. Analyses whose classes are not alike are refused, since their average describes none.
#'
#' @param analyses A list with one result per set, each of which has `coef()` and `vcov()` or is a
#'   mixed model; or what `with()` gives for the imputations of mice.
#' @param conf.level The coverage of the intervals.
#' @param ... Must be empty.
#' @param df The degrees of freedom of an analysis of complete data: one number, one for each term,
#'   or a survey design. By default they are taken from the results.
#' @return A data frame of each `term`, its `estimate`, `std.error`, `statistic`, `p.value` and
#'   interval, its `df`, and the share of its variance that is due to `measurement` or imputation.
#' @references Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation.
#'   *Biometrika*, 86, 948-955.
#' @examples
#' values <- plausibleValues(fitMIRT(fciSim[1:500, 1:12]), 5, seed = 1)
#' poolAnalyses(lapply(values, function(set) lm(set[, "F1"] ~ 1)))
#' @export
poolAnalyses <- function(analyses, conf.level = 0.95, ..., df = NULL) {
  check_dots_empty(...)
  if (inherits(analyses, "mira")) analyses <- analyses$analyses
  if (!rlang::is_bare_list(analyses) || length(analyses) < 2) {
    abort_argument("analyses", "a list of two or more results, one for each set", analyses)
  }
  if (length(unique(lapply(analyses, class))) > 1) {
    abort_saltus("The results in {.arg analyses} must all be of one kind.")
  }
  parts <- if (inherits(analyses[[1]], "saltus_model")) {
    analyses <- lapply(analyses, open_result)
    c(list(pool_terms(analyses[[1]])), lapply(analyses[-1], matched_terms, analyses[[1]]))
  } else {
    lapply(analyses, pool_terms)
  }
  terms <- lapply(parts, function(part) names(part$estimate) %||% seq_along(part$estimate))
  if (length(unique(terms)) > 1) {
    odd <- setdiff(unlist(terms), Reduce(intersect, terms))
    abort_saltus(c(
      "The results in {.arg analyses} must all have the same terms, in the same order.",
      i = if (length(odd) > 0) "Some lack {.val {odd}}."
    ))
  }
  columns <- function(f) unname(do.call(cbind, lapply(parts, f)))
  estimates <- columns(function(part) part$estimate)
  sets <- length(parts)
  between <- (1 + 1 / sets) * apply(estimates, 1, stats::var)
  total <- rowMeans(columns(function(part) part$variance)) + between
  share <- without_nan(between / total)
  complete <- pool_complete_df(df, apply(columns(function(part) part$df), 1, min))
  observed <- complete * (1 - 2 / (complete + 3)) * (1 - share)
  df <- without_nan(1 / (share^2 / (sets - 1) + 1 / observed))
  df[which(df <= 0)] <- NA
  data.frame(
    term = as.character(terms[[1]]), test_table(rowMeans(estimates), sqrt(total), conf.level, df),
    df = df, measurement = share, row.names = NULL
  )
}

# One result's `estimate`, with its `variance` and `df`.
pool_terms <- function(x) {
  found <- rlang::try_fetch(
    list(
      estimate = if (inherits(x, c("merMod", "lme"))) nlme::fixef(x) else stats::coef(x),
      vcov = as.matrix(stats::vcov(x))
    ),
    error = function(error) {
      abort_saltus(c(
        "Each of {.arg analyses} must have {.fn coef} and {.fn vcov}, as {.fn lm} has.",
        x = "{conditionMessage(error)}"
      ))
    }
  )
  estimate <- found$estimate
  labels <- rownames(found$vcov)
  if (inherits(x, "polr")) estimate <- c(estimate, x$zeta)
  if (is.matrix(estimate) && length(estimate) == nrow(found$vcov)) {
    estimate <- stats::setNames(c(if (inherits(x, "multinom")) t(estimate) else estimate), labels)
  }
  at <- seq_len(nrow(found$vcov))
  if (length(at) != length(estimate)) at <- match(names(estimate), labels)
  if (!is.numeric(estimate) || length(at) != length(estimate) || anyNA(at)) {
    abort_saltus(
      "For class {.cls {class(x)[1]}}, {.fn coef} gives no numbers that go with {.fn vcov}."
    )
  }
  list(
    estimate = estimate, variance = diag(found$vcov)[at], df = rep_len(complete_df(x), length(at))
  )
}

# The `df` that the user gave, or the analyses' `own`.
pool_complete_df <- function(df, own) {
  if (is_survey_design(df)) {
    need_package("survey", "for this survey design")
    df <- survey::degf(df)
  }
  if (!is.null(df)) {
    if (!is.numeric(df) || !length(df) %in% c(1, length(own)) || !isTRUE(all(df > 0))) {
      abort_argument("df", "a positive number, one for each term, or a survey design", df)
    }
    return(df)
  }
  if (all(is.na(own))) {
    warn_saltus(c(
      "Tests and intervals need the design's degrees of freedom, which these results do not keep.",
      i = "Give the design, or its {.fn survey::degf}, as {.arg df}."
    ), "clusters")
  }
  own
}

pool_survey_classes <- c("svystat", "svrepstat", "svyby", "svyratio", "newsvyquantile", "svyciprop")

complete_df <- function(x) {
  if (inherits(x, "merMod")) {
    mixed_model_df(x)
  } else if (inherits(x, "lme")) {
    # nlme gives the intercept the df of the persons.
    groups <- min(x$dims$ngrps[seq_len(x$dims$Q)])
    pmin(x$fixDF$X, ifelse(names(x$fixDF$X) == "(Intercept)", groups - 1, Inf))
  } else if (inherits(x, pool_survey_classes)) {
    NA_real_
  } else if (inherits(x, "lca_distal_set")) {
    unlist(lapply(x$outcomes, function(own) rep_len(complete_df(own), length(coef(own)))))
  } else if (inherits(x, c("lca_three_step", "lca_distal"))) {
    x$df
  } else if (inherits(x, "saltus_model")) {
    term_df(x)
  } else {
    residual <- tryCatch(stats::df.residual(x), error = function(error) NULL)
    c(if (is.list(x)) x[["degf.resid"]], residual, Inf)[1]
  }
}

# A term that a grouping's random effects could absorb is estimated from the groups, and has their
# number less the terms that they estimate for each random effect. In a balanced design that is
# exact.
mixed_model_df <- function(fit) {
  x <- lme4::getME(fit, "X")
  df <- rep(stats::df.residual(fit), ncol(x))
  factors <- lme4::getME(fit, "flist")
  for (k in seq_along(factors)) {
    group <- factors[[k]]
    own <- attr(factors, "assign") == k
    # The transposed design has a row for each group and effect, so its sums by effect are plain.
    z <- do.call(cbind, lapply(
      lme4::getME(fit, "Ztlist")[rep(own, lengths(lme4::getME(fit, "cnms")))],
      function(block) as.vector(rep(1, nrow(block)) %*% block)
    ))
    left <- Reduce(`+`, lapply(split(seq_along(group), group, drop = TRUE), function(rows) {
      colSums(qr.resid(qr(z[rows, , drop = FALSE]), x[rows, , drop = FALSE])^2)
    }))
    absorbed <- left < 0.01 * colSums(scale(x, scale = FALSE)^2) + 1e-8
    df[absorbed] <- pmin(df[absorbed], max(nlevels(group) - ceiling(sum(absorbed) / ncol(z)), 1))
  }
  df
}
