# The print layout of every family: a title, "Name: value" facts, then headed tables and notes.

print_title <- function(title, facts = NULL) {
  cat(title, "\n", sep = "")
  print_facts(facts)
}

print_facts <- function(facts) {
  labels <- format(paste0(names(facts), ": "))
  for (i in seq_along(facts)) {
    indent <- strrep(" ", nchar(labels[i], "width"))
    writeLines(strwrap(facts[[i]], getOption("width"), initial = labels[i], prefix = indent))
  }
}

print_note <- function(text) {
  if (length(text) > 0) writeLines(c("", strwrap(text, getOption("width"))))
}

# Text is set left and numbers right. `digits` is one number, or a vector named by column whose
# unnamed first entry is the default. Columns of whole numbers get no decimals unless named there.
print_table <- function(table, heading = NULL, digits = 3) {
  writeLines(c("", heading))
  columns <- Map(function(x, name) {
    text <- if (is.numeric(x) && name %in% names(digits)) {
      format_number(x, digits[[name]])
    } else if (name %in% c("p.value", "p.adjusted")) {
      format_p(x)
    } else {
      format_column(x, digits[[1]])
    }
    numeric <- is.numeric(x) || name %in% names(digits)
    format(c(name, text), justify = if (numeric) "right" else "left")
  }, table, names(table))
  # A table wider than the console continues below, with its first column repeated.
  widths <- vapply(columns, function(x) nchar(x[1], "width") + 2L, 0L)
  page <- integer(length(widths))
  for (j in seq_along(widths)[-1]) {
    before <- widths[1] + sum(widths[-1][page[-1] == page[j - 1] & seq_along(page)[-1] < j])
    page[j] <- page[j - 1] + (j > 2 && before + widths[j] > getOption("width") + 1)
  }
  for (p in unique(page)) {
    lines <- do.call(paste, c(unname(columns[union(1, which(page == p))]), sep = "  "))
    writeLines(c(if (p > 0) "", trimws(paste0(" ", lines), "right")))
  }
}

# A matrix to two decimals, with its row names in a first column headed `label`.
print_matrix <- function(x, label, heading) {
  columns <- c(list(rownames(x)), asplit(unname(x), 2))
  table <- new_table(stats::setNames(lapply(columns, c), c(label, colnames(x))))
  print_table(table, heading, stats::setNames(rep(2, ncol(x)), colnames(x)))
}

format_column <- function(x, digits) {
  if (!is.numeric(x)) {
    return(ifelse(is.na(x), "", as.character(x)))
  }
  format_number(x, if (all(x == round(x), na.rm = TRUE)) 0 else digits)
}

format_number <- function(x, digits = 2) {
  ifelse(is.na(x), "", sprintf("%.*f", as.integer(digits), round(x, digits) + 0))
}

format_count <- function(x) {
  format(round(x, 1), big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE)
}

format_percent <- function(x, digits = 0) paste0(format_number(100 * x, digits), "%")

format_p <- function(p) ifelse(!is.na(p) & p < 0.001, "<0.001", format_number(p, 3))

# "12.30 on 4 df, p = 0.015".
format_test <- function(statistic, df, p) {
  p <- if (isTRUE(p < 0.001)) "< 0.001" else paste("=", format_p(p))
  sprintf("%.2f on %s df, p %s", statistic, format_count(df), p)
}

# The facts of every likelihood fit. The asides follow the figures that they qualify.
likelihood_facts <- function(fit, likelihood_aside = NULL, parameters_aside = NULL) {
  c(
    `Log-likelihood` = paste0(format_number(fit$logLik), likelihood_aside),
    Parameters = paste0(format_count(fit$npar), parameters_aside),
    `AIC, BIC` = paste0(
      toString(format_number(c(stats::AIC(fit), stats::BIC(fit)), 1)),
      if (!is.null(fit$scaling)) sprintf(" (for a mean design effect of %.2f)", fit$scaling)
    )
  )
}

# "a, b, c and 21 more".
format_names <- function(x, most = 30) {
  rest <- length(x) - most
  paste0(toString(utils::head(x, most)), if (rest > 0) sprintf(" and %d more", rest))
}

# The "Items" fact: the items listed by type, and those of `responses` that were reversed or
# dropped.
format_items <- function(items, types, responses) {
  by_type <- split(items, factor(rep_len(types, length(items)), unique(types)))
  listed <- vapply(by_type, format_names, "")
  lists <- sprintf("%d %s (%s)", lengths(by_type), names(by_type), listed)
  asides <- Filter(length, list(reversed = responses$reversed, `left out` = responses$dropped))
  paste(c(lists, sprintf("%s: %s", names(asides), lapply(asides, format_names))), collapse = "; ")
}
