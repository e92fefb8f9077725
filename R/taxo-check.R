#' Do the indicators suit a taxometric analysis?
#'
#' Describes the indicators and holds them against the usual requirements: at least 300 cases, two
#' indicators, 50 cases in each group, a base rate from 0.1 to 0.9, a validity of at least 1.25 and
#' four ordered categories for every indicator, and no within-group correlation above 0.3.
#'
#' The requirements are guides: a strong showing on some can make up for a near miss on another.
#' Groups made from `baseRate` are split on the indicators themselves, which flatters both the
#' validities and the within-group correlations.
#'
#' @inheritParams fitTaxometrics
#' @inheritSection fitTaxometrics Sampling
#' @param x,object The result of `checkIndicators()`.
#' @param ... Not used.
#' @return A data frame of class `taxo_check` with a row per `indicator`:
#' * `n`, `nTaxon`, `nComplement`: the numbers of cases;
#' * `categories`, `mean`, `sd`, `skew`, `kurtosis`: its distribution (a normal one has kurtosis 0);
#' * `d`: its validity, the taxon's mean minus the complement's in pooled SDs;
#' * `rTaxon`, `rComplement`: its highest correlation with another indicator in each group;
#' * `reversed`: whether it clearly runs against the others.
#'
#' Without `group` or `baseRate` the columns about groups are `NA`. `tidy()` gives the plain data
#' frame. `summary()` gives a row per `criterion` with the `value` found, the value `wanted`,
#' whether it is `met`, and the `indicators` at fault. `glance()` has `nobs`, `indicators`,
#' `baseRate`, and `suitable`, which says whether every criterion is met. The attribute
#' `"correlations"` holds the matrices `all`, `taxon` and `complement`. `plot()` returns a ggplot
#'   of each indicator's validity and within-group correlation against their limits.
#' @family taxometrics
#' @examples
#' scores <- simulateIndicators("categorical", d = 1.3, categories = 5, seed = 1)
#' checkIndicators(scores, "group")
#' @export
checkIndicators <- function(data, group = NULL, baseRate = NULL, items = NULL, weights = NULL,
                            reverse = NULL, na = NULL, weightType = "auto") {
  baseRate <- taxo_check_one_grouping(group, baseRate)
  indicators <- taxo_read(data, items, weights, group, reverse, na, weightType)
  taxo_check_cases(indicators, least = 4)
  taxon <- if (is.null(baseRate)) indicators$taxon else taxo_classify_rows(indicators, baseRate)
  if (!is.null(taxon)) {
    arg <- if (is.null(group)) "baseRate" else "group"
    taxo_check_group_sizes(taxon, indicators$weights, arg, least = 2)
  }
  taxo_suitability(indicators, taxon)
}

taxo_suitability <- function(indicators, taxon) {
  scaling <- taxo_scaling(indicators)
  z <- taxo_z_scores(indicators)
  weights <- indicators$weights
  n <- sum(weights)
  high <- taxo_group_moments(z, weights * taxon)
  low <- taxo_group_moments(z, weights * !(taxon %||% logical()))
  moment <- function(x, power) colSums(x * weights) / n / ((n - 1) / n)^(power / 2)
  columns <- list(
    indicator = colnames(z), n = n, nTaxon = high$n, nComplement = low$n,
    categories = taxo_category_counts(indicators), mean = scaling$centre, sd = scaling$scale,
    skew = sqrt(n * (n - 1)) / (n - 2) * moment(z^2 * z, 3),
    kurtosis = (n - 1) / ((n - 2) * (n - 3)) * ((n + 1) * (moment((z^2)^2, 4) - 3) + 6),
    d = (high$means - low$means) / sqrt((high$squares + low$squares) / (n - 2)),
    rTaxon = high$highest, rComplement = low$highest,
    reversed = taxo_direction(indicators)$reversed
  )
  structure(new_table(lapply(columns, rep_len, ncol(z))),
    class = c("taxo_check", "data.frame"), facts = taxo_data_facts(indicators),
    correlations = list(
      all = taxo_correlations(z, weights), taxon = high$correlations, complement = low$correlations
    )
  )
}

# Of the cases with a weight; all NA without a group. A column that is constant among them has no
# correlations.
taxo_group_moments <- function(z, weights) {
  if (length(weights) == 0) {
    return(list(n = NA_real_, means = NA_real_, squares = NA_real_, highest = NA_real_))
  }
  means <- colSums(z * weights) / sum(weights)
  products <- crossprod(t(t(z) - means) * sqrt(weights))
  roots <- sqrt(replace(diag(products), diag(products) < 1e-16, NA))
  correlations <- products / (roots %o% roots)
  others <- correlations
  diag(others) <- NA
  list(
    n = sum(weights), means = means, squares = diag(products), correlations = correlations,
    highest = apply(others, 2, taxo_highest)
  )
}

taxo_highest <- function(x) if (all(is.na(x))) NA_real_ else max(x, na.rm = TRUE)

#' @rdname checkIndicators
#' @export
summary.taxo_check <- function(object, ...) {
  rate <- object$nTaxon[1] / object$n[1]
  within <- pmax(object$rTaxon, object$rComplement, na.rm = TRUE)
  smaller <- min(object$nTaxon[1], object$nComplement[1])
  whole <- function(value, wanted, met) list(value, wanted, met, "")
  each <- function(value, wanted, fails) {
    met <- if (is.na(value)) NA else !any(fails, na.rm = TRUE)
    list(value, wanted, met, format_names(object$indicator[which(fails)], 8))
  }
  rows <- list(
    "cases" = whole(object$n[1], "at least 300", object$n[1] >= 300),
    "indicators" = whole(nrow(object), "at least 2", nrow(object) >= 2),
    "smaller group" = whole(smaller, "at least 50", smaller >= 50),
    "base rate" = whole(rate, "0.1 to 0.9", rate >= 0.1 && rate <= 0.9),
    "lowest validity" = each(min(object$d), "at least 1.25", object$d < 1.25),
    "highest within-group correlation" = each(taxo_highest(within), "at most 0.3", within > 0.3),
    "fewest categories" = each(min(object$categories), "at least 4", object$categories < 4),
    "reversed indicators" = each(sum(object$reversed), "none", object$reversed)
  )
  column <- function(i) unlist(lapply(rows, `[[`, i), use.names = FALSE)
  new_table(list(
    criterion = names(rows), value = column(1), wanted = column(2), met = column(3),
    indicators = column(4)
  ))
}

# Too few cases or categories can mislead whatever the grouping, so those two are warnings.
taxo_warn_unsuitable <- function(check) {
  coarse <- check$indicator[check$categories < 4]
  if (check$n[1] < 300) {
    warn_saltus(
      "With {check$n[1]} cases the verdict is less sure: at least 300 are advised.", "suitability"
    )
  }
  if (length(coarse) > 0) {
    warn_saltus(c(
      "{.val {coarse}} ha{?s/ve} fewer than four values, which makes the curves unreliable.",
      i = "Add items up into indicators with {.fn sumIndicators}."
    ), "suitability")
  }
}

#' @rdname checkIndicators
#' @export
tidy.taxo_check <- function(x, ...) new_table(lapply(x, identity))

#' @rdname checkIndicators
#' @export
glance.taxo_check <- function(x, ...) {
  data.frame(
    nobs = x$n[1], indicators = nrow(x), baseRate = x$nTaxon[1] / x$n[1],
    suitable = all(summary(x)$met)
  )
}

# A part of the table no longer describes the data set, so it is a plain data frame.
#' @export
`[.taxo_check` <- function(x, ...) tidy(x)[...]

#' @rdname checkIndicators
#' @export
plot.taxo_check <- function(x, ...) {
  if (is.na(x$nTaxon[1])) {
    abort_saltus("The plot needs groups. Check again with {.arg group} or {.arg baseRate}.")
  }
  panels <- c("Validity d: at least 1.25", "Within-group r: at most 0.3")
  limits <- data.frame(panel = factor(panels, panels), value = c(1.25, 0.3))
  points <- data.frame(
    panel = rep(limits$panel, each = nrow(x)), indicator = factor(x$indicator, rev(x$indicator)),
    value = c(x$d, pmax(x$rTaxon, x$rComplement, na.rm = TRUE))
  )
  ggplot2::ggplot(points, ggplot2::aes(.data$value, .data$indicator)) +
    ggplot2::geom_vline(ggplot2::aes(xintercept = .data$value), limits, linetype = "dashed") +
    ggplot2::geom_point(colour = group_colours[1], size = 2, na.rm = TRUE) +
    ggplot2::facet_wrap("panel", scales = "free_x") +
    ggplot2::expand_limits(x = 0) +
    ggplot2::labs(x = NULL, y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(x))
}

#' @export
print.taxo_check <- function(x, ...) {
  print_title("Suitability for taxometric analysis", attr(x, "facts"))
  taxo_print_check(x)
  invisible(x)
}

taxo_print_check <- function(check) {
  table <- tidy(check)
  shown <- setdiff(names(table), c("n", "nTaxon", "nComplement", "reversed"))
  print_table(Filter(function(x) !all(is.na(x)), table[shown]), "Indicators", digits = 2)
  criteria <- summary(check)
  criteria <- criteria[!is.na(criteria$met), ]
  criteria$value <- vapply(criteria$value, format_column, "", 2)
  criteria$met <- ifelse(criteria$met, "yes", "NO")
  print_table(criteria[c("criterion", "value", "wanted", "met")], "Requirements")
  faults <- criteria[criteria$indicators != "", ]
  print_note(sprintf("Failing on %s: %s.", sub("^.*est ", "", faults$criterion), faults$indicators))
  if (is.na(table$nTaxon[1])) {
    print_note("Give `group` or `baseRate` to check validities and within-group correlations.")
  }
}
