# `fits` is named by size; `by` is "classes" or "factors". `class` comes before the shared class,
# so that a family can add methods of its own. A set whose fits differ in more than size also has
# `keys`: a table of each fit's size and covariance structure.
new_fit_set <- function(fits, by, class = NULL) {
  structure(fits, by = by, formatVersion = format_version, class = c(class, "saltus_fit_set"))
}

#' Sets of fits
#'
#' A vector for `classes` or `factors` gives a list of fits named by size: `fits[["3"]]` is the one
#' with three.
#'
#' @param x A set of fits.
#' @param criteria The columns of `glance(x)` to draw. Saltus fits show their `lead` over the models
#'   without stages (see [checkStages()]), which serves Bayesian ones too.
#' @param ... Passed to the method for each fit.
#' @return `glance()` gives a data frame with a row for each fit, `tidy()` their stacked estimates,
#'   and `plot()` a ggplot of the criteria against the size, with the minimum of each information
#'   criterion ringed. A fit with estimates that have no finite maximum is never named or ringed as
#'   the best, and `glance()` then has a column `unbounded`. That leaves aside answers that a class
#'   never gives, and Heywood cases where every fit has some.
#' @name saltus-sets
NULL

# A table of criteria also says which fits are `unbounded`, if any is.
stack_fits <- function(fits, method, ...) {
  keys <- attr(fits, "keys") %||%
    stats::setNames(data.frame(as.integer(names(fits))), attr(fits, "by"))
  tables <- lapply(seq_along(fits), function(at) {
    table <- method(fits[[at]], ...)
    cbind(keys[at, , drop = FALSE], table[setdiff(names(table), names(keys))], row.names = NULL)
  })
  table <- do.call(rbind, tables)
  bounded <- may_win(c(fits))
  if (!all(bounded) && "converged" %in% names(table)) table$unbounded <- !bounded
  table
}

# How the rows of such a table are called in a sentence.
set_labels <- function(table) {
  if (is.null(table[["variances"]])) {
    return(table[[1]])
  }
  paste0("\"", table[[1]], " ", table$variances, " ", table$covariances, "\"")
}

# The values of a criterion, with NA for the fits that may not win.
eligible_values <- function(table, criterion) {
  replace(table[[criterion]], table[["unbounded"]], NA)
}

# "AIC is lowest at 4 and BIC at 3."
format_lowest <- function(table, criteria = c("AIC", "BIC")) {
  labels <- set_labels(table)
  passed <- labels[table[["unbounded"]]]
  if (length(passed) == length(labels)) {
    return("Every fit has estimates without a finite maximum, so the criteria choose none.")
  }
  best <- vapply(criteria, function(name) which.min(eligible_values(table, name)), 0L)
  parts <- paste(criteria, replace(rep("at", length(criteria)), 1, "is lowest at"), labels[best])
  lowest <- paste0(toString(utils::head(parts, -1)), " and ", utils::tail(parts, 1), ".")
  if (length(passed) == 0) {
    return(lowest)
  }
  paste0(
    "Fits with estimates that have no finite maximum are passed over, however low their criteria: ",
    toString(passed), ". Among the others, ", lowest
  )
}

#' @rdname saltus-sets
#' @export
glance.saltus_fit_set <- function(x, ...) stack_fits(x, glance, ...)

#' @rdname saltus-sets
#' @export
tidy.saltus_fit_set <- function(x, ...) stack_fits(x, tidy, ...)

#' @export
`[[.saltus_fit_set` <- function(x, i) {
  if (is.character(i) && !i %in% names(x)) {
    abort_saltus("The set has no fit with {i} {attr(x, 'by')}. It has {.val {names(x)}}.")
  }
  NextMethod()
}

# This lets update() refit the whole set.
#' @importFrom stats getCall
#' @export
getCall.saltus_fit_set <- function(x, ...) {
  call <- x[[1]]$call
  call[[attr(x, "by")]] <- as.numeric(names(x))
  call
}

#' @export
summary.saltus_fit_set <- function(object, ...) glance(object, ...)

#' @export
nobs.saltus_fit_set <- function(object, ...) nobs(object[[1]])

# Tests of each number of classes against the one before need a single structure.
check_one_structure <- function(fits) {
  if (!is.null(attr(fits, "keys"))) {
    abort_saltus(c(
      "This set has several covariance structures, and its classes can be tested in one at a time.",
      i = "Pick one as in {.code fits[[\"{structure_names(fits)[1]}\"]]}."
    ))
  }
}

# By fit, as in "varying zero".
structure_names <- function(fits) do.call(paste, attr(fits, "keys")[-1])

abort_pick_one <- function(object, ...) {
  abort_saltus(c(
    "{.arg object} is a set of fits, and this needs one.",
    i = "Pick one as in {.code fits[[\"{names(object)[1]}\"]]}, or compare them with {.fn glance}."
  ))
}

#' @export
coef.saltus_fit_set <- function(object, ...) abort_pick_one(object, ...)

#' @export
logLik.saltus_fit_set <- function(object, ...) abort_pick_one(object, ...)

#' @export
predict.saltus_fit_set <- function(object, ...) abort_pick_one(object, ...)

#' @export
print.saltus_fit_set <- function(x, ...) {
  table <- glance(x)
  print_title(paste("Fits by number of", attr(x, "by")), person_facts(x[[1]]$responses))
  print_table(table[setdiff(names(table), "nobs")])
  print_note(format_lowest(table))
  invisible(x)
}

#' @rdname saltus-sets
#' @export
plot.saltus_fit_set <- function(x, criteria = c("AIC", "BIC"), ...) {
  plot_criteria(glance(x, ...), criteria, attr(x, "by"))
}

plot_criteria <- function(table, criteria, by) {
  criteria <- unique(check_choice(criteria, names(Filter(is.numeric, table)), several = TRUE))
  long <- stats::na.omit(data.frame(
    size = table[[1]], utils::stack(table[criteria]), passed = table[["unbounded"]] %||% FALSE
  ))
  # Information criteria share one scale, and any other column has a panel of its own.
  penalised <- long$ind %in% c("AIC", "BIC", "AIC3", "CAIC", "SABIC")
  panel <- ifelse(penalised, "Criteria, lowest ringed", sub("^p[.].*", "p-value", long$ind))
  titles <- c(
    relativeEntropy = "Relative entropy", smallestClass = "Share of the smallest class",
    lead = "Lead over the best rival"
  )
  long$line <- unname(c(`p-value` = 0.05, lead = 0)[panel])
  panel <- ifelse(panel %in% names(titles), titles[panel], panel)
  long$panel <- factor(panel, unique(panel))
  least <- stats::ave(replace(long$values, long$passed, Inf), as.integer(long$ind), FUN = min)
  repeated <- long$ind[duplicated(long$ind)]
  lowest <- long[penalised & long$values == least, ]
  passed <- table[[1]][table[["unbounded"]]]
  caption <- if (length(passed) > 0) {
    paste("Passed over, since estimates have no finite maximum:", toString(passed))
  }
  ggplot2::ggplot(long, ggplot2::aes(.data$size, .data$values, colour = .data$ind)) +
    ggplot2::geom_line(ggplot2::aes(linetype = .data$ind), long[long$ind %in% repeated, ]) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$ind), size = 2) +
    ggplot2::geom_point(data = lowest, shape = 1, size = 5, show.legend = FALSE) +
    ggplot2::geom_hline(
      ggplot2::aes(yintercept = .data$line), long[!is.na(long$line), ], colour = "grey40"
    ) +
    ggplot2::facet_wrap("panel", scales = "free_y") +
    ggplot2::scale_x_continuous(breaks = table[[1]]) +
    group_scales(NULL) +
    ggplot2::labs(x = paste("Number of", by), y = NULL, caption = caption) +
    theme_saltus()
}
