# Telling a table of counts from persons whose sampling weights happen to be whole numbers.

are_whole <- function(weights) all(abs(weights - round(weights)) <= 1e-8 * weights)

# Whether `weights` plainly count the persons behind the rows of `table`. The rules are in
# ?saltus-surveys.
is_count_table <- function(table, weights) {
  if (is.null(weights)) {
    return(FALSE)
  }
  one <- column_or_vector(table, weights, "weights")
  counts <- read_columns(one, names(one), "weight")[[1]]
  known <- !is.na(counts)
  if (!is.numeric(counts) || !any(known) || !isTRUE(are_whole(counts[known]))) {
    return(FALSE)
  }
  counts <- round(counts[known])
  own <- named_column(weights, table)
  if (all(counts <= 1) || any(grepl("^(freq|freqs|frequenc(y|ies)|counts?)$", loose_name(own)))) {
    return(TRUE)
  }
  columns <- as.list(table)[!names(table) %in% own]
  columns <- Filter(function(x) is.atomic(x) && is.null(dim(x)), columns)
  codes <- lapply(columns, function(x) vctrs::vec_group_id(unclass(x)[known]))
  mostly_single <- vctrs::vec_count(counts)$key[1] == 1
  if (mostly_single && ("n" %in% loose_name(own) || mean(counts[counts > 0]) <= 1.1)) {
    return(length(codes) > 0 && !vctrs::vec_duplicate_any(new_table(codes)))
  }
  # Columns with many values, such as IDs and measurements, would make any rows differ.
  rows_were_merged(codes[vapply(codes, max, 0) <= min(20, length(counts) / 2)])
}

# Whether no two rows are alike, although they lie so close together that some persons would be.
# Persons agree on every column at least as often as they differ on one by a given value.
rows_were_merged <- function(codes) {
  codes <- codes[vapply(codes, max, 0) > 1]
  if (length(codes) == 0 || vctrs::vec_duplicate_any(new_table(codes))) {
    return(FALSE)
  }
  # A row's key is a sum of whole numbers, so that one column can be taken out of it exactly.
  factors <- with_seed(1, floor(stats::runif(length(codes)) * 2^48 / length(codes)))
  key <- Reduce(`+`, Map(`*`, codes, factors))
  neighbours <- mapply(function(code, factor) {
    sum(choose(vctrs::vec_count(key - code * factor, "none")$count, 2)) / (max(code) - 1)
  }, codes, factors)
  mean(neighbours) >= min(3, length(key) / 6)
}
