#' Cut continuous indicators into ordered categories
#'
#' Replaces each indicator by the number of its quantile group. Models for ordered items then apply,
#' and no rising transformation of an indicator, such as a logarithm, can change their results.
#' [compareStructures()] does this to continuous indicators.
#'
#' @inheritParams saltus-arguments
#' @param categories The number of groups, from 2 to 15. Tied values stay together, which can leave
#'   fewer.
#' @param weights The persons' weights, which the quantiles follow: a column or a vector.
#' @return `data`, with the `items` as whole numbers from 1. A survey design stays one.
#' @examples
#' head(cutIndicators(simulateIndicators("categorical", seed = 1), items = 1:4))
#' @export
cutIndicators <- function(data, items = NULL, categories = 6, weights = NULL, na = NULL) {
  categories <- check_count(categories, 2, 15)
  table <- as_table(data, na = na)
  sample <- read_sample(table, weights)
  chosen <- select_items(table, items, sample$columns)
  cut <- cut_columns(table, chosen, sample, categories, !is.null(items))$groups
  if (is_survey_design(data)) {
    data$variables[names(cut)] <- cut
    return(data)
  }
  table <- new_table(replace(c(table), names(cut), cut))
  name_rows(table, if (!anyDuplicated(rownames(data))) attr(data, "row.names") %||% rownames(data))
}

# By column, its `values` and their `groups`. `chosen` says that the user named the columns.
cut_columns <- function(table, items, sample, categories, chosen) {
  columns <- read_columns(table, items, "indicator")
  weights <- read_weights(table, sample$weights, blank_rows(columns))
  screen_columns(columns, "indicator", weights > 0, chosen)
  values <- Map(read_numbers, columns, items, "continuous")
  list(values = values, groups = lapply(values, quantile_groups, weights, categories))
}

# Each value goes to the group that holds the middle of its persons.
quantile_groups <- function(x, weights, categories) {
  values <- sort(unique(x))
  at <- match(x, values)
  mass <- as.vector(rowsum(weights[!is.na(at)], at[!is.na(at)]))
  group <- pmin(floor(categories * (cumsum(mass) - mass / 2) / sum(mass) + 1e-9), categories - 1)
  match(group, unique(group))[at]
}
