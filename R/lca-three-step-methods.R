#' Methods for three-step fits
#'
#' @param x,object The result of [fitThreeStep()].
#' @param conf.level The coverage of the intervals.
#' @param type For `tidy()`, the table to give. For `predict()`, `"prob"` or `"class"`.
#' @param newdata Covariates to predict from; by default those of the fit.
#' @param ... In `tidy()`, `exponentiate = TRUE` gives odds ratios against the reference class, or
#'   under effect coding against class 1. modelsummary gets their logs, under any coding.
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @return
#' * `tidy()`: the slopes by `class` and `term`, with tests, intervals and their `coding`. Under
#'   reference coding they are log odds ratios of `class` against the class `versus`.
#'   `type = "tests"` gives a Wald test of each term, as does `anova()`.
#'   `type = "oddsRatios"` gives, for every pair of classes, the factor by which one unit
#'   of a term multiplies the odds of `class` against `versus`; its `std.error` is that of the log
#'   odds ratio. Named classes add the columns `className` and `versusName`. Under a design,
#'   slopes have their `df`, and the F tests of terms their denominator's, `df.residual`.
#' * `glance()`: one row with the settings and the maximised objective.
#' * `summary()`: all three tables and the errors of assignment.
#' * `predict()`: class probabilities given the covariates alone, or the likeliest class.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' byAge <- fitThreeStep(fit, ~age, earthSim)
#' tidy(byAge, type = "oddsRatios")
#' predict(byAge, data.frame(age = c(6, 9, 12)))
#' @name lca-three-step-methods
NULL

#' @rdname lca-three-step-methods
#' @export
tidy.lca_three_step <- function(x, conf.level = 0.95,
                                type = c("coefficients", "tests", "oddsRatios"), ...) {
  check_dots_empty(..., .allowed = c(tidy_extras, "exponentiate"))
  switch(check_choice(type, c("coefficients", "tests", "oddsRatios")),
    coefficients = if (isTRUE(list(...)$exponentiate)) {
      lca_exponentiate(lca_log_odds_ratios(x, x$reference %||% 1, conf.level))
    } else if ("coef_rename" %in% ...names()) {
      # modelsummary gives that argument, and exponentiates whatever it gets.
      lca_log_odds_ratios(x, x$reference %||% 1, conf.level)
    } else {
      coding <- if (is.null(x$reference)) "effect" else "reference"
      cbind(lca_own_slopes(x, conf.level), coding = coding)
    },
    tests = x$tests,
    oddsRatios = lca_odds_ratios(x, conf.level)
  )
}

# `x` gives the classes, terms and coding, and the degrees of freedom if `df` is NULL.
lca_slope_table <- function(x, estimate, vcov, level, df) {
  terms <- rownames(x$covariates$transform)
  classes <- setdiff(seq_len(x$classes), x$reference)
  table <- cbind(
    class = rep(classes, each = length(terms)), term = terms,
    test_table(estimate, std_errors(vcov), level, df %||% x$df)
  )
  # Persons of other classes draw a slope towards 0, so its interval is widened away from 0.
  widening <- x[["widening"]] %||% rep(1, x$classes)
  reach <- (table$conf.high - table$estimate) *
    pmax(widening[table$class], max(widening[x$reference %||% TRUE]))
  table$conf.low <- ifelse(table$estimate < 0, table$estimate - reach, table$conf.low)
  table$conf.high <- ifelse(table$estimate > 0, table$estimate + reach, table$conf.high)
  table <- with_df(table, df %||% x$df)
  table$versus <- x$reference
  lca_with_pair_names(table, x$classNames)
}

lca_own_slopes <- function(x, level = 0.95) {
  lca_slope_table(x, x$coefficients, x$vcov, level, x$termDf)
}

# Under `contrasts = "sum"` a level is compared with the mean of the levels, and its term says so.
lca_name_coding <- function(table, effect_coded) {
  rows <- which(rep(as.logical(effect_coded), length.out = nrow(table)))
  table$term[rows] <- paste(table$term[rows], "(effect-coded)")
  table
}

lca_exponentiate <- function(table) {
  ratios <- c("estimate", "conf.low", "conf.high")
  replace(table, ratios, exp(table[ratios]))
}

# The slopes of each other class against the class `versus`.
lca_log_odds_ratios <- function(x, versus, level) {
  table <- if (isTRUE(x$reference == versus)) {
    lca_own_slopes(x, level)
  } else {
    contrasts <- lca_contrasts(x$classes, x$covariates$transform, versus)
    lca_slope_table(
      replace(x, "reference", versus), drop(contrasts %*% x$logits),
      map_covariance(contrasts, x$logitVcov), level, x$ratioDf[[versus]]
    )
  }
  lca_name_coding(table, x$effectCoded)
}

lca_odds_ratios <- function(x, level) {
  tables <- lapply(seq_len(x$classes - 1), function(versus) {
    table <- lca_log_odds_ratios(x, versus, level)
    table[table$class > versus & x$covariates$assign > 0, ]
  })
  table <- lca_exponentiate(do.call(rbind, tables))
  columns <- union(c("term", "class", "versus"), names(table))
  data.frame(table[order(match(table$term, table$term)), columns], row.names = NULL)
}

#' @rdname lca-three-step-methods
#' @export
glance.lca_three_step <- function(x, ...) {
  data.frame(x[c("classes", "assignment", "correction", "se")], likelihood_glance(x))
}

#' @rdname lca-three-step-methods
#' @export
anova.lca_three_step <- function(object, ...) {
  if (...length() > 0) {
    abort_saltus(c(
      "Three-step fits cannot be compared by their likelihoods.",
      i = "Call {.fn anova} on the larger fit alone, for a Wald test of each term."
    ))
  }
  object$tests
}

#' @rdname lca-three-step-methods
#' @export
predict.lca_three_step <- function(object, newdata = NULL, type = c("prob", "class"), ...,
                                   na = NULL) {
  design <- object$covariates
  if (is.null(newdata)) {
    person <- match(seq_len(nrow(design$table)), design$rows)
    z <- design$distinct[design$row[person], , drop = FALSE]
    row_names <- design$row_names
  } else {
    table <- as_new_table(newdata, names(design$table), na, design$recipe$na)
    z <- lca_new_design(design, table)
    row_names <- attr(table, "row_names")
  }
  probabilities <- name_rows(lca_class_probabilities(z, object$logits), row_names)
  class_prediction(probabilities, check_choice(type, c("prob", "class")), object$classNames)
}

#' @rdname lca-three-step-methods
#' @export
summary.lca_three_step <- function(object, conf.level = 0.95, ...) {
  structure(
    list(
      fit = object, coefficients = tidy(object, conf.level), tests = object$tests,
      oddsRatios = tidy(object, conf.level, "oddsRatios"), errors = object$errors
    ),
    class = "summary.lca_three_step"
  )
}

lca_coding_text <- function(reference, names) {
  paste("Log-odds of each class against", if (is.null(reference)) {
    "the mean of the classes (effect coding)"
  } else {
    paste("class", class_labels(reference, names))
  })
}

lca_print_three_step <- function(x, slopes) {
  print_title("Three-step regression of class on covariates", lca_step_facts(x))
  slopes <- lca_show_classes(slopes[names(slopes) != "versus"], x$classNames)
  lca_print_step_tests(slopes, lca_coding_text(x$reference, x$classNames))
  if (nrow(x$tests) > 0) {
    print_table(x$tests, "Wald tests over all classes", c(2, df.residual = 1))
  }
  print_note(c(
    if (x$correction == "none") "Without a correction the slopes are biased towards zero.",
    lca_direct_note(x$direct),
    if (!x$converged) "The fit did not converge.", too_few_clusters(x$tests$df, x$df),
    sprintf("The slope of %s has no finite maximum, so a Bayes constant of 1 is used.", x$unbounded)
  ))
}

#' @export
print.lca_three_step <- function(x, ...) {
  lca_print_three_step(x, lca_name_coding(lca_own_slopes(x), x$effectCoded))
  invisible(x)
}

#' @export
print.summary.lca_three_step <- function(x, ...) {
  lca_print_three_step(x$fit, x$coefficients)
  ratios <- lca_show_classes(x$oddsRatios, x$fit$classNames)
  ratios <- ratios[setdiff(names(ratios), c("std.error", "statistic", "df"))]
  if (nrow(ratios) > 0) print_table(ratios, "Odds ratios for one unit of each term")
  lca_print_errors(x$errors, x$fit$assignment, x$fit$classNames)
  invisible(x)
}
