#' @rdname fitDistal
#' @export
tidy.lca_distal <- function(x, conf.level = 0.95,
                            type = c("estimates", "tests", "pairwise", "slopes"), ...) {
  type <- check_choice(type, c("estimates", "tests", "pairwise", "slopes"))
  if (type %in% c("tests", "pairwise")) {
    pairwise <- lca_with_pair_names(x$pairwise, x$classNames)
    return(if (type == "tests") cbind(term = x$outcome, x$test) else pairwise)
  }
  df <- term_df(x)
  table <- cbind(
    term = names(x$coefficients), test_table(x$coefficients, std_errors(x$vcov), conf.level, df)
  )
  table <- with_df(table, df)
  table <- table[startsWith(table$term, "slope[") == (type == "slopes"), ]
  if (type == "slopes") {
    return(data.frame(table, row.names = NULL))
  }
  table <- cbind(
    table["term"], class = rep(seq_len(x$classes), each = nrow(table) / x$classes),
    table[c("estimate", "std.error", "conf.low", "conf.high")]
  )
  margin <- (table$conf.high - table$estimate) * (x[["widening"]][table$class] %||% 1)
  table[c("conf.low", "conf.high")] <- table$estimate + cbind(-margin, margin)
  table <- with_class_names(table, x$classNames)
  if (is.null(x$categories)) {
    replace(table, "sd", list(x[["sd"]]))
  } else {
    cbind(lca_proportion_limits(table, isTRUE(x$widened)), category = x$categories)
  }
}

# Wilson's interval leans towards one half, as suits binomial error. The error of a corrected
# proportion does not shrink near 0 and 1, so its interval is `widened` to hold Wald's too.
lca_proportion_limits <- function(table, widened) {
  limits <- wilson_limits(table, seq_len(nrow(table)))
  inside <- widened & table$estimate > 0 & table$estimate < 1
  limits$conf.low[inside] <- pmax(pmin(limits$conf.low, table$conf.low), 0)[inside]
  limits$conf.high[inside] <- pmin(pmax(limits$conf.high, table$conf.high), 1)[inside]
  limits
}

#' @export
glance.lca_distal <- function(x, ...) {
  data.frame(x[c("classes", "assignment", "correction", "se", "nobs")], x$test, x["converged"])
}

#' @export
summary.lca_distal <- function(object, ...) object

#' @export
print.lca_distal <- function(x, ...) {
  print_title(paste("Outcome by class:", x$outcome), c(
    lca_step_facts(x), `Adjusted for` = if (!is.null(x$adjusted)) toString(x$adjusted),
    `Wald test` = if (!is.na(x$test$p.value)) {
      format_test(x$test$statistic, x$test$df, x$test$p.value)
    },
    `Denominator df` = if (!anyNA(x$test$df.residual %||% NA)) format_number(x$test$df.residual, 1)
  ))
  table <- lca_show_classes(tidy(x), x$classNames)
  digits <- lca_digits(table)
  first <- intersect(c("class", "category"), names(table))
  print_table(
    table[c(first, setdiff(names(table), c(first, "term")))],
    if (is.null(x$categories)) "Means" else "Proportions", digits
  )
  if (!is.null(x$adjusted)) {
    lca_print_step_tests(
      tidy(x, type = "slopes"),
      if (is.null(x$categories)) "Slopes" else "Slopes, as log-odds against the first category"
    )
  }
  if (x$classes > 2) {
    pairwise <- lca_show_classes(x$pairwise, x$classNames)
    # A difference between means has a t test, whose degrees of freedom are the denominator's.
    if (is.null(x$categories) && !is.null(pairwise$df.residual)) {
      pairwise[c("statistic", "df")] <- NULL
    }
    print_table(pairwise, "Pairs of classes, with Holm's adjustment", c(digits, df.residual = 1))
  }
  print_note(c(
    if (x$correction == "none") "Without a correction the differences are biased towards zero.",
    if (isTRUE(x$notNormal)) lca_not_normal_text(x$outcome),
    if (!x$converged) "The fit did not converge.", too_few_clusters(x$test$df, x$df)
  ))
  invisible(x)
}

#' @rdname fitDistal
#' @export
plot.lca_distal <- function(x, conf.level = 0.95, ...) {
  table <- tidy(x, conf.level)
  table$class <- factor(table$class, labels = class_labels(seq_len(x$classes), x$classNames))
  means <- is.null(x$categories)
  table$at <- if (means) table$class else factor(table$category, x$categories)
  lca_interval_plot(table) +
    ggplot2::labs(
      x = if (means) "Class" else x$outcome,
      y = paste0(
        if (means) paste("Mean of", x$outcome) else "Proportion of the class",
        " (", format_percent(conf.level), " interval)"
      )
    ) +
    (if (means) ggplot2::theme(legend.position = "none"))
}
