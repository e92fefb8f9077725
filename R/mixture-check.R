# checkFit() for a model that has no table of answer patterns to check.
lca_direct_check <- function(fit) {
  model <- fit$model
  if (is.null(model$coding) || !is.null(model$nodes)) {
    abort_saltus(c(
      "{.fn checkFit} takes neither a random intercept nor transitions between separate fits.",
      i = "Check the fit of each wave."
    ), "unsupported")
  }
  items <- model$items
  check_limit(nrow(items), 100, "items", "fit")
  pairs <- which(lower.tri(diag(nrow(items))), arr.ind = TRUE)[, 2:1, drop = FALSE]
  structure(
    list(
      title = mixture_title(fit), nobs = fit$nobs, direct = lca_direct_tests(fit, pairs),
      types = stats::setNames(items$type, items$name), formatVersion = format_version
    ),
    class = "lca_direct_check"
  )
}

#' @export
tidy.lca_direct_check <- function(x, type = c("direct", "pairs"), ...) {
  check_choice(type, c("direct", "pairs"))
  x$direct
}

#' @export
glance.lca_direct_check <- function(x, ...) {
  p <- stats::na.omit(x$direct$p.adjusted)
  data.frame(
    nobs = x$nobs, tests = length(p), found = sum(p < direct_level),
    p.value = if (length(p) > 0) min(p) else NA_real_
  )
}

#' @export
print.lca_direct_check <- function(x, ...) {
  print_title(paste("Fit check:", tolower(x$title)), c(Persons = format_count(x$nobs)))
  tests <- x$direct[order(x$direct$p.value, -x$direct$statistic, na.last = NA), ]
  if (nrow(tests) > 0) {
    print_table(utils::head(tests, 10), "Largest score tests for direct effects", c(2, df = 0))
  }
  print_note(lca_direct_advice(x$direct, x$types) %||% "The model leaves no direct effect to test.")
  invisible(x)
}

#' @export
plot.lca_direct_check <- function(x, type = "pairs", ...) {
  pairs <- tidy(x, type)
  pairs <- pairs[!is.na(pairs$p.value), ]
  if (nrow(pairs) == 0) abort_saltus("The model leaves no direct effect to test.")
  names <- unique(c(names(x$types), pairs$item2))
  plot_pairs(pairs, names, pairs$statistic / pairs$df, "Score statistic / df",
    least = 4, digits = 1, signed = FALSE, flagged = pairs$p.adjusted < direct_level,
    flag = "an adjusted p under 0.01"
  )
}
