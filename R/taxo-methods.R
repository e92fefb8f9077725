#' Methods for taxometric fits
#'
#' For the results of [fitTaxometrics()] and [profileCCFI()]. Standard errors and intervals describe
#' simulation noise only.
#'
#' `predict()` works on L-Mode's factor score. For `"prob"` and `"class"` it fits two normal
#' distributions of equal variance to the scores, mixed in the proportion of the fit's groups. These
#' two types mean something only if the structure is categorical.
#'
#' @param x,object A `taxo_fit`.
#' @param conf.level The coverage of the intervals.
#' @param newdata A table with the fit's indicators, matched by name; by default the fit's own data.
#' @param type `"prob"`, `"class"` or `"score"`.
#' @param se Whether to give the standard errors of scores too.
#' @param nsim The number of data sets.
#' @param structure `"categorical"` or `"dimensional"`; by default the one that the CCFI favours.
#' @param n The number of cases in each data set; by default as many as in the fit.
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @return
#' * `tidy()`: a row per `procedure` with `ccfi`, `std.error` and `baseRate`, and the CCFI again as
#'   `term`, `estimate`, `conf.low` and `conf.high`.
#' * `glance()`: one row with the mean `ccfi`, its `std.error`, the overall `baseRate`, `verdict`,
#'   `nobs`, the numbers of `indicators` and `samples`, and `converged`, which is always `TRUE`.
#' * `summary()`: the fit, which then also prints the RMSRs and the suitability table.
#' * `predict()`: for each row, the probabilities of the complement and the taxon, the likelier of
#'   the two (1 or 2), or the standardised score; `NA` for an incomplete row. With `se = TRUE`, a
#'   list of `score` and `se`.
#' * `simulate()`: comparison data in the coding of the original, as one data frame or a list of
#'   `nsim`. Categorical data have a last column, `group`.
#' @name taxometric-methods
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("categorical", seed = 1)
#' fit <- fitTaxometrics(scores, "group", seed = 1)
#' tidy(fit)
#' glance(fit)
#' table(predicted = predict(fit, type = "class"), true = scores$group)
#' head(simulate(fit, structure = "dimensional", seed = 1))
NULL

#' @rdname taxometric-methods
#' @export
tidy.taxo_fit <- function(x, conf.level = 0.95, ...) {
  wald <- wald_table(coef(x), x$estimates$std.error, conf.level)
  cbind(x$estimates, wald[c("term", "estimate")],
    conf.low = pmax(wald$conf.low, 0), conf.high = pmin(wald$conf.high, 1)
  )
}

#' @rdname taxometric-methods
#' @export
glance.taxo_fit <- function(x, ...) {
  data.frame(
    x[c("ccfi", "std.error", "baseRate", "verdict", "nobs")],
    indicators = length(x$loadings), samples = x$job$samples, converged = x$converged
  )
}

#' @rdname taxometric-methods
#' @export
summary.taxo_fit <- function(object, ...) structure(list(fit = object), class = "taxo_summary")

#' @export
print.taxo_fit <- function(x, ...) {
  taxo_print_result(x)
  # Without a taxon, the groups at a profile's peak are arbitrary.
  arbitrary <- !is.null(x$profile) && x$verdict != "categorical"
  criteria <- summary(if (arbitrary) taxo_suitability(x$responses, NULL) else x$suitability)
  unmet <- criteria$criterion[criteria$met %in% FALSE]
  if (length(unmet) > 0) {
    print_note(paste0("Outside the usual requirements: ", toString(unmet), ". See summary()."))
  }
  invisible(x)
}

#' @export
print.taxo_summary <- function(x, ...) {
  taxo_print_result(x$fit)
  rmsr <- data.frame(procedure = taxo_procedures[rownames(x$fit$rmsr)], x$fit$rmsr)
  print_table(rmsr, "Distance from the comparison curves (RMSR)", digits = 4)
  taxo_print_check(x$fit$suitability)
  invisible(x)
}

taxo_print_result <- function(fit) {
  is_profile <- inherits(fit, "taxo_profile")
  print_title(if (is_profile) "Taxometric analysis: CCFI profile" else "Taxometric analysis", c(
    attr(fit$suitability, "facts"),
    Taxon = taxo_describe_grouping(fit),
    Comparison = paste(format_count(fit$job$samples), "samples of each structure"),
    Verdict = sprintf("%s (mean CCFI %s)", fit$verdict, format_number(fit$ccfi, 3))
  ))
  table <- rbind(fit$estimates, c(list(procedure = NA), fit[c("ccfi", "std.error", "baseRate")]))
  table$procedure <- c(taxo_procedures[fit$estimates$procedure], "Overall")
  print_table(table, if (is_profile) "Aggregate CCFI and base rate" else "CCFI and base rate")
  band <- fit$job$settings$ambiguous
  print_note(paste0(
    "A CCFI above ", band[2], " favours categories, and one below ", band[1], " a dimension. ",
    if (fit$verdict != "ambiguous" && abs(fit$ccfi - 0.5) <= 0.1) {
      "By the cautious band of 0.4 to 0.6 this result is ambiguous. "
    },
    "Standard errors show simulation noise only.",
    if (fit$verdict != "categorical") " Base rates mean nothing unless there is a taxon."
  ))
}

taxo_describe_grouping <- function(fit) {
  rates <- fit$job$rates
  if (!is.null(rates)) {
    return(sprintf("%d base rates tried, from %g to %g", length(rates), min(rates), max(rates)))
  }
  size <- fit$suitability$nTaxon[1]
  sprintf(
    "%s cases (%s), %s", format_count(size), format_percent(size / fit$nobs, 1),
    if (is.null(fit$job$rate)) {
      paste("those in group", fit$responses$group_labels[2])
    } else {
      "those with the highest total score"
    }
  )
}

#' @rdname taxometric-methods
#' @export
predict.taxo_fit <- function(object, newdata = NULL, type = c("prob", "class", "score"),
                             se = FALSE, ...) {
  check_dots_empty(...)
  type <- check_choice(type, c("prob", "class", "score"))
  indicators <- object$responses
  own <- c(taxo_z_scores(indicators) %*% object$scoreWeights)
  score <- if (is.null(newdata)) {
    expand_rows(own, indicators)
  } else {
    c(taxo_z_scores(indicators, taxo_match(newdata, indicators)) %*% object$scoreWeights)
  }
  if (check_flag(se) && type != "score") abort_saltus("{.arg se} needs {.code type = \"score\"}.")
  if (type == "score") {
    error <- sqrt(sum(object$scoreWeights^2 * pmax(1 - object$loadings^2, 0)))
    score <- cbind(factor = score)
    return(if (se) list(score = score, se = score * 0 + error) else score)
  }
  line <- taxo_log_odds(own, object$group[indicators$rows] == 2, indicators$weights)
  taxon <- stats::plogis(line[1] + line[2] * score)
  if (type == "class") (taxon > 0.5) + 1L else cbind(complement = 1 - taxon, taxon = taxon)
}

# The intercept and slope of the taxon's log odds in a mixture of two normals with one variance and
# a fixed base rate, by EM from the given groups.
taxo_log_odds <- function(score, taxon, weights) {
  prior <- stats::qlogis(stats::weighted.mean(taxon, weights))
  line <- c(0, 0)
  for (step in 1:500) {
    high <- stats::weighted.mean(score, weights * taxon + 1e-12)
    low <- stats::weighted.mean(score, weights * (1 - taxon) + 1e-12)
    squares <- taxon * (score - high)^2 + (1 - taxon) * (score - low)^2
    slope <- (high - low) / max(stats::weighted.mean(squares, weights), 1e-6)
    before <- line
    line <- c(prior - slope * (high + low) / 2, slope)
    if (max(abs(line - before)) < 1e-7) break
    taxon <- stats::plogis(line[1] + line[2] * score)
  }
  line
}

# `newdata` scored as the fit's own data were.
taxo_match <- function(newdata, indicators) {
  table <- as_table(newdata, "newdata")
  names <- colnames(indicators$scores)
  absent <- setdiff(names, names(table))
  if (length(absent) > 0) {
    abort_saltus("{.arg newdata} lacks the indicator{?s} {.val {absent}}; names must match.")
  }
  columns <- Map(function(name, coding, sign) {
    if (!is.null(coding)) {
      matched <- match_responses(table, indicators$coding[name])
      return(sign * coding$scores[expand_rows(matched$codes[, 1], matched) + 1L])
    }
    x <- clean_column(table[[name]], name)
    if (is.factor(x) || any(is.infinite(x))) {
      abort_saltus("Indicator {.val {name}} of {.arg newdata} must hold finite numbers.")
    }
    sign * as.numeric(x)
  }, names, indicators$coding, indicators$signs)
  do.call(cbind, unname(columns))
}

#' @rdname taxometric-methods
#' @export
simulate.taxo_fit <- function(object, nsim = 1, seed = NULL, structure = NULL, n = NULL, ...) {
  check_dots_empty(...)
  structures <- c("categorical", "dimensional")
  structure <- check_choice(structure %||% structures[1 + (object$ccfi <= 0.5)], structures)
  n <- check_count(n %||% object$nobs, max = taxo_limits$cases, arg = "n")
  indicators <- object$responses
  row <- rep(seq_along(indicators$weights), indicators$weights)
  z <- taxo_z_scores(indicators)
  taxon <- object$group[indicators$rows][row] == 2 & structure == "categorical"
  # For each indicator, a row that holds each of its distinct values, lowest first.
  holders <- lapply(seq_len(ncol(z)), function(j) match(sort(unique(z[, j])), z[, j]))
  simulate_many(nsim, seed, function() {
    run <- new_run(NULL, 1, "Comparison data")
    drawn <- call_core(taxo_draw_cpp(z[row, ], taxon, mean(taxon), n, run))
    mixed <- sample.int(n)
    columns <- lapply(seq_len(ncol(z)), function(j) {
      taxo_decode(indicators, j, holders[[j]][drawn$ranks[mixed, j]])
    })
    names(columns) <- colnames(z)
    group <- if (structure == "categorical") list(group = (mixed <= drawn$members) + 1L)
    columns <- c(columns, group)
    new_table(stats::setNames(columns, make.unique(names(columns))))
  })
}

taxo_decode <- function(indicators, j, rows) {
  scores <- unname(indicators$scores[rows, j] * indicators$signs[[j]])
  coding <- indicators$coding[[j]]
  if (is.null(coding)) scores else coding$values[match(scores, coding$scores)]
}
