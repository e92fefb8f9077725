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

# Text is set left and numbers right. Columns of whole numbers get no decimals; `digits` is one
# number, or a vector named by column whose unnamed first entry is the default.
print_table <- function(table, heading = NULL, digits = 3) {
  writeLines(c("", heading))
  columns <- Map(function(x, name) {
    places <- if (name %in% names(digits)) digits[[name]] else digits[[1]]
    text <- if (name == "p.value") format_p(x) else format_column(x, places)
    format(c(name, text), justify = if (is.numeric(x)) "right" else "left")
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

format_column <- function(x, digits) {
  if (!is.numeric(x)) {
    return(ifelse(is.na(x), "", as.character(x)))
  }
  format_number(x, if (all(x == round(x), na.rm = TRUE)) 0 else digits)
}

format_number <- function(x, digits = 2) {
  ifelse(is.na(x), "", sprintf("%.*f", as.integer(digits), round(x, digits) + 0))
}

format_count <- function(x) format(round(x, 1), big.mark = ",", scientific = FALSE, trim = TRUE)

format_percent <- function(x, digits = 0) paste0(format_number(100 * x, digits), "%")

format_p <- function(p) ifelse(!is.na(p) & p < 0.001, "<0.001", format_number(p, 3))

# "a, b, c and 21 more".
format_names <- function(x, most = 30) {
  rest <- length(x) - most
  paste0(toString(utils::head(x, most)), if (rest > 0) sprintf(" and %d more", rest))
}

# The "Persons" fact.
format_persons <- function(responses) {
  left_out <- responses$n_rows - length(responses$rows)
  missing <- sum(responses$weights * rowMeans(is.na(responses$codes))) / sum(responses$weights)
  notes <- c(
    if (left_out > 0) cli::pluralize("{left_out} row{?s} left out"),
    if (missing > 0) paste(format_percent(missing, 1), "of answers missing")
  )
  aside <- if (length(notes) > 0) paste0(" (", toString(notes), ")")
  paste0(format_count(sum(responses$weights)), aside)
}

# The "Items" fact: the items listed by type.
format_items <- function(items, types, dropped = character()) {
  by_type <- split(items, factor(rep_len(types, length(items)), unique(types)))
  listed <- vapply(by_type, format_names, "")
  lists <- sprintf("%d %s (%s)", lengths(by_type), names(by_type), listed)
  paste(c(lists, if (length(dropped)) paste("left out:", format_names(dropped))), collapse = "; ")
}
