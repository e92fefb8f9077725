#' @export
glance.lca_check <- function(x, ...) {
  data.frame(
    x[c("nobs", "L2", "df", "p.value", "p.chisq")],
    reps = length(x$replicates), failed = x$failed, statistic = x$statistic
  )
}

#' @rdname checkFit.lca_fit
#' @export
tidy.lca_check <- function(x, type = "pairs", ...) {
  if (check_choice(type, c("pairs", "direct")) == "pairs") {
    return(x$residuals)
  }
  x$direct %||% abort_saltus("This check has no score tests.")
}

#' @export
print.lca_check <- function(x, ...) {
  tested <- length(x$replicates) > 0
  print_title(cli::pluralize("Fit check: latent class model with {x$classes} class{?es}"), c(
    Persons = format_count(x$nobs),
    L2 = paste0(format_number(x$L2), if (!is.na(x$df)) paste(" on", format_count(x$df), "df")),
    `Design effect` = format_design_effect(x$designEffect),
    `Summed residuals` = if (!is.null(x$designEffect)) format_number(x$statistic),
    `Bootstrap p` = if (tested) format_simulated_p(x$p.value, length(x$replicates)),
    `Chi-square p` = if (!is.na(x$p.chisq)) format_p(x$p.chisq),
    Replications = if (tested) format_replications(length(x$replicates), x$failed)
  ))
  largest <- x$residuals[order(-x$residuals$residual), c(TRUE, TRUE, TRUE, tested)]
  largest <- utils::head(largest, 10)
  bounds <- bound_note(c(x$p.value, largest$p.value), length(x$replicates))
  if (tested) largest <- with_simulated_p(largest, length(x$replicates))
  print_table(largest, "Largest bivariate residuals", c(3, p.bootstrap = 3))
  if (length(x$replicates) >= 19) {
    p <- stats::na.omit(x$residuals$p.value)
    print_note(c(
      paste(
        if (is.null(x$designEffect)) "L2" else "The sum of the residuals",
        if (x$p.value <= 0.05) "rejects" else "does not reject", "the model at 5%."
      ),
      sprintf(
        "Pairs with p of 0.05 or less: %d of %d, where chance gives about %.1f.",
        sum(p <= 0.05), length(p), 0.05 * length(p)
      ),
      bounds
    ))
  }
  if (!is.null(x$direct)) print_note(lca_direct_advice(x$direct))
  invisible(x)
}

#' @rdname checkFit.lca_fit
#' @export
plot.lca_check <- function(x, type = "pairs", ...) {
  pairs <- tidy(x, check_choice(type, "pairs"))
  plot_pairs(pairs, unique(c(pairs$item1, pairs$item2)), pairs$residual, "Bivariate residual",
    least = 4, digits = 1, signed = FALSE,
    flagged = pairs$p.value <= 0.05, flag = "a bootstrap p of 0.05 or less"
  )
}
