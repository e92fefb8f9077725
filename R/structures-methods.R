#' Show a comparison of structures
#'
#' `print()` gives the verdict and its reasons, the best model of each kind, and the calibration.
#' `summary()` lists every candidate. [compareStructures()] describes `tidy()` and `glance()`.
#'
#' @param x,object The result of [compareStructures()].
#' @param type `"evidence"` draws the three best models of each kind, and `"all"` every candidate.
#'   `"calibration"` sets the observed lead over each rival among the leads in simulated samples.
#' @param ... Not used.
#' @return `summary()` gives the result, which then prints in full, and `plot()` a ggplot.
#' @name structures-methods
NULL

#' @export
tidy.saltus_structures <- function(x, ...) x$table

#' @export
glance.saltus_structures <- function(x, ...) {
  counts <- x$calibration
  data.frame(
    verdict = x$verdict, probability = x$probability, leaning = x$leaning,
    best = finalist_rows(x)[x$leaning, "model"], lead = x$lead, needed = x$needed,
    misfit = x$misfit, ccfi = x$taxometrics$ccfi,
    power = if (is.null(counts)) NA_real_ else sum(diag(counts)) / sum(counts),
    nobs = x$nobs, converged = x$converged
  )
}

# Named by kind, the leaning kind first and then its nearest rival.
finalist_rows <- function(x) {
  rows <- x$table[x$table$finalist, ]
  rows$probability <- unname(x$probabilities[rows$kind])
  rownames(rows) <- rows$kind
  rows[order(rows$kind != x$leaning, -rows$probability, rows$behind), ]
}

#' @rdname structures-methods
#' @export
summary.saltus_structures <- function(object, ...) {
  structure(object, class = union("summary.saltus_structures", class(object)))
}

#' @export
print.summary.saltus_structures <- function(x, ...) {
  print.saltus_structures(x)
  table <- x$table[order(x$table$behind), c("behind", "npar", "kind", "model")]
  withr::with_options(list(width = 200), print_table(table, "All candidates", digits = 1))
  invisible(x)
}

#' @rdname structures-methods
#' @export
print.saltus_structures <- function(x, ...) {
  items <- names(x$responses$coding)
  types <- c(ordinal = "ordered", nominal = "nominal", continuous = "continuous, cut in six")
  binary <- category_counts(x$responses$coding) == 2
  print_title("Kinds or continua?", c(
    person_facts(x$responses),
    Items = format_items(items, ifelse(binary, "binary", types[x$types[items]]), x$responses),
    `Design effect` = format_design_effect(x$scaling), Verdict = format_verdict(x)
  ))
  print_note(c(explain_verdict(x), explain_misfit(x), explain_penalty(x), explain_convergence(x)))
  rows <- finalist_rows(x)
  rows$probability <- format_probability(rows$probability)
  scores <- if (x$folds > 0) c("deltaLogScore", "std.error")
  print_table(
    rows[c("kind", "probability", "behind", "npar", scores)],
    "The best model of each kind, and how far it is behind in BIC units", 1
  )
  cat("\n")
  print_facts(stats::setNames(rows$model, rows$kind))
  print_found(x$groups)
  if (!is.null(x$calibration)) {
    print_table(
      data.frame(truth = structure_kinds, x$calibration),
      "Calibration: the verdicts on samples simulated from these three models"
    )
  }
  print_note(c(
    if (x$weighed < x$nobs) {
      sprintf(
        "The candidates raced on %s persons. The best of each kind was then fitted to all, and its
         evidence counts as that of %1$s, so that no slight misfit decides.",
        format_count(x$weighed)
      )
    },
    explain_taxometrics(x$taxometrics)
  ))
  invisible(x)
}

# The rule's rates were measured on some hundreds of data sets, which cannot vouch for more digits.
format_probability <- function(p) {
  text <- replace(format_number(p), which(p > 0.99), "over 0.99")
  replace(text, which(p < 0.01), "under 0.01")
}

format_verdict <- function(x) {
  if (is.na(x$probability)) {
    return(paste(x$verdict, "(saved without a probability; run it again for one)"))
  }
  paste0(
    x$verdict, if (x$verdict == "ambiguous") paste(", leaning", x$leaning),
    " (probability ", format_probability(x$probability), ")"
  )
}

explain_verdict <- function(x) {
  kinds <- finalist_rows(x)$kind
  meaning <- c(
    categorical = "Classes describe these data best: people differ in kind.",
    dimensional = "Traits describe these data best: people differ in degree.",
    mixed = "Classes with a trait inside do best: people differ both in kind and in degree.",
    ambiguous = "These data do not settle whether people differ in kind or in degree."
  )
  of_two <- function(text) sprintf(text, kinds[1], kinds[2])
  reasons <- c(
    close = of_two("The best %s and %s models fit about equally well."),
    split = of_two("BIC and AIC disagree on whether the %s or the %s models fit better."),
    mimicry = of_two("The best %s model leads, but also in samples from the best %s model."),
    unlike = of_two(
      "The best %s model leads the best %s one, but by far less than in its own samples, so it is
       unlikely to be what made these data."
    ),
    stopped = sprintf(
      "A model larger than \"%s\" might catch up: raise classes or factors.", c(x$stopped, "")[1]
    ),
    unbounded = sprintf(
      "The best %s model leads only with terms to which the data set no limit: %s.", x$leaning,
      format_names(runaway_traits(x$fits[[x$leaning]]), 6)
    ),
    slight = "BIC on all persons favours another kind, but by too little for each person to tell it
              from a slight misfit."
  )
  overruled <- if (x$verdict != "ambiguous" && x$lead < 0) {
    "BIC favours another kind, but the other evidence outweighs it."
  }
  paste(c(meaning[[x$verdict]], overruled, reasons[x$reasons], explain_needed(x)), collapse = " ")
}

explain_needed <- function(x) {
  if (x$verdict != "ambiguous" || is.na(x$needed)) {
    return(NULL)
  }
  if (is.finite(x$needed)) {
    sprintf("If either model is true, about %s persons would settle it.", format_count(x$needed))
  } else {
    "More persons are unlikely to settle it. That takes more items, or a better model."
  }
}

explain_misfit <- function(x) {
  if (isTRUE(x$misfit > most_misfit)) {
    sprintf(
      "Even the best model fits badly: it misses the items' correlations by %.2f beyond chance. Run
       checkFit() on the fit in $fits$%s.", x$misfit, x$leaning
    )
  }
}

explain_penalty <- function(x) {
  fit <- x$fits[[x$leaning]]
  held <- setdiff(c(fit[["penalised"]], fit[["unbounded"]]), runaway_traits(fit))
  if (length(held) > 0) {
    sprintf(
      "In the best %s model a weak prior keeps some terms finite, so do not interpret their values:
       %s.", x$leaning, format_names(held, 6)
    )
  }
}

explain_convergence <- function(x) {
  if (!x$converged) {
    sprintf(
      "The search for the best %s model did not converge, so it may fit better still. Run update()
       on it for a full search.", x$leaning
    )
  }
}

print_found <- function(groups) {
  if (is.null(groups)) {
    return(NULL)
  }
  cat("\nFound in the data\n")
  sets <- names(groups)[-1]
  labels <- sub("groups(.*)", "\\1 groups", sub("testlets", "Testlet set ", sets))
  labels[sets == "level"] <- "Slope levels"
  print_facts(stats::setNames(vapply(groups[sets], function(part) {
    paste(vapply(split(groups$item, part), format_names, "", 12), collapse = " | ")
  }, ""), labels))
}

explain_taxometrics <- function(result) {
  if (is.na(result$ccfi)) {
    return(paste0("No CCFI, because the data do not suit taxometrics (", result$reason, ")."))
  }
  sprintf(
    "Taxometrics on %d indicators gives a CCFI of %.2f (standard error %.2f), which is %s.",
    result$indicators, result$ccfi, result$std.error, result$verdict
  )
}
