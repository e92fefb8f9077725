# Users' names in plots. They are kept whole, however long and however many they are.

wrap_names <- function(x, width = 22) {
  vapply(strwrap(as.character(x), width, simplify = FALSE), paste, "", collapse = "\n")
}

# Whether any name takes more room than `most` letters.
has_long_names <- function(x, most = 12) any(nchar(as.character(x), "width") > most)

# Where long names have no room, their numbers stand in for them and this key goes beside.
numbered_names <- function(x) paste0(x, " (", seq_along(x), ")")

# An axis of `count` names. Its type shrinks as they grow many, and then some are skipped.
name_axis <- function(axis, count, angle = NULL) {
  guide <- list(ggplot2::guide_axis(check.overlap = count > 40, angle = angle))
  text <- list(ggplot2::element_text(size = name_size(count)))
  list(
    do.call(ggplot2::guides, stats::setNames(guide, axis)),
    do.call(ggplot2::theme, stats::setNames(text, paste0("axis.text.", axis)))
  )
}

# In points.
name_size <- function(count) min(8.8, max(250 / count, 6))

# A panel for each value of the column `by`, which holds `names`.
name_panels <- function(by, names, ...) {
  columns <- ggplot2::wrap_dims(length(names))[2]
  if (has_long_names(names, 72 / columns)) columns <- min(columns, 4)
  ggplot2::facet_wrap(by, ncol = columns, labeller = ggplot2::label_wrap_gen(80 / columns), ...)
}

# The positions of the `items` to draw; by default the first `most`.
plotted_items <- function(fit, items, most = Inf) {
  table <- new_table(fit$responses$coding, 0L)
  items <- items %||% utils::head(names(table), most)
  match(select_columns(table, items, "items", "x"), names(table))
}

caption_omitted <- function(shown, all, what) {
  if (shown < all) {
    ggplot2::labs(caption = sprintf("%d of %d %s; `%s` chooses them.", shown, all, what, what))
  }
}
