lca_facts <- function(fit) {
  c(
    lca_data_facts(fit), class_facts(fit$classNames), constraint_facts(fit$model$constraints),
    likelihood_facts(fit),
    if (fit$classes > 1) {
      c(
        Starts = format_starts(fit$starts),
        Separation = do.call(sprintf, c(
          "entropy R2 %.3f, relative entropy %.3f, classification error %.3f",
          unname(fit$separation)
        ))
      )
    }
  )
}

lca_problem_text <- function(fit) {
  search_problem(fit$starts, "Use fewer classes, or a larger bayesConstant.")
}

lca_notes <- function(fit) {
  cells <- names(fit$coefficients)[startsWith(names(fit$coefficients), "p[")]
  cells <- setdiff(cells, names(fit$model$constraints$fixed))
  boundary <- if (!is.null(fit$vcov) && fit$identified) sum(is.na(diag(fit$vcov)[cells])) else 0
  c(
    if (!fit$identified) "The model is not identified: other estimates fit equally well.",
    if (!fit$converged) lca_problem_text(fit),
    lca_unbounded_problem(fit), lca_withheld_note(fit),
    if (is.null(fit$vcov)) "Standard errors were not computed: ask for them with se = TRUE.",
    if (boundary > 0) {
      paste("Probabilities on the boundary, which have no standard error:", boundary)
    },
    lca_count_note(fit)
  )
}

# Numbers with many values are seldom meant as unordered categories.
lca_count_note <- function(fit) {
  coding <- fit$model$coding
  nominal <- fit$model$items$type == "nominal"
  many <- vapply(coding, function(item) {
    is.numeric(item$values) && length(item$values) > 7 - 2 * (item$values[1] == 0)
  }, TRUE)
  if (any(many & nominal)) {
    sprintf(
      "These numbers are taken as unordered categories: %s. For counts or ratings, give `type`.",
      format_names(names(coding)[many & nominal], 6)
    )
  }
}

# A matrix whose columns are classes, as columns of a printed table.
lca_class_columns <- function(x, names) {
  stats::setNames(as.data.frame(unname(x)), names %||% paste("class", seq_len(ncol(x))))
}

# Items x classes: the mean position of the answers, from 0 (the first category) to 1 (the last).
lca_profiles <- function(fit) {
  steps <- lapply(fit$responses$coding, category_steps)
  do.call(rbind, Map(function(p, steps) drop(p %*% steps) / max(steps), fit$probabilities, steps))
}

# Whether each item's profile says anything: it does not for unordered answers.
lca_has_profile <- function(fit) fit$model$items$type == "ordinal" | lengths(fit$model$shares) == 2

lca_print_tests <- function(table, heading, df) {
  digits <- lca_digits(table)
  names(table)[names(table) == "statistic"] <- if (all(is.finite(df))) "t" else "z"
  print_table(table[names(table) != "className"], heading, digits)
}

# Enough decimals, from 3 to 10, to show two digits of the smallest standard error.
lca_digits <- function(table) {
  places <- min(max(3, 1 - floor(log10(table$std.error)), na.rm = TRUE), 10)
  c(places, statistic = 2, t = 2, z = 2)
}

#' @export
print.lca_fit <- function(x, ...) {
  mixture_print(x, lca_tidy(x))
  invisible(x)
}

#' @export
print.summary.lca_fit <- function(x, ...) {
  if (is.null(x[["fit"]])) print_saved_summary(x) else mixture_print(x$fit, x$estimates, x)
  invisible(x)
}

lca_print_errors <- function(errors, assignment, names) {
  print_table(
    cbind(`true class` = names %||% seq_len(nrow(errors)), lca_class_columns(errors, names)),
    paste("Probability of each", assignment, "assignment")
  )
}

#' @export
print.lca_fit_set <- function(x, ...) {
  table <- glance(x)
  print_title("Latent class models by number of classes", lca_data_facts(x[[1]]))
  columns <- c("classes", "npar", intersect("scaling", names(table)), "logLik", lca_criteria)
  print_table(table[columns], digits = c(1, scaling = 2))
  print_table(cbind(
    table[c("classes", "entropyR2", "relativeEntropy", "classificationError", "smallestClass")],
    atBest = paste0(table$startsAtBest, "/", table$starts)
  ))
  print_note(lca_set_notes(x, table))
  invisible(x)
}

lca_criteria <- c("AIC", "BIC", "AIC3", "CAIC", "SABIC")

lca_set_notes <- function(fits, table, criteria = lca_criteria) {
  faulty <- function(sound, what) {
    unit <- if (is.null(table[["variances"]])) " classes"
    if (!all(sound)) paste0(what, ": ", toString(set_labels(table)[!sound]), unit, ".")
  }
  c(
    format_lowest(table, criteria),
    faulty(table$identified, "Not identified"), faulty(table$converged, "Not converged"),
    faulty(
      lengths(lapply(fits, `[[`, "penalised")) == 0, "With terms that only the prior limits"
    ),
    faulty(
      lengths(lapply(fits, mixture_problems)) == 0, "With outliers or ties that affect a class"
    )
  )
}
