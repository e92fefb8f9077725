# Every fit names its estimates by terms, and every family describes its terms in one table.

# Terms such as a[item,trait], from a name and vectors of indices.
term_names <- function(name, ...) {
  indices <- list(...)
  indices <- indices[!vapply(indices, is.null, TRUE)]
  paste0(name, "[", do.call(paste, c(indices, sep = ",", recycle0 = TRUE)), "]", recycle0 = TRUE)
}

# A row for each term of coef(fit).
term_table <- function(fit) UseMethod("term_table")

# The rows of one `kind` of term.
#   at, weight  the term, or the logit of a probability, is this sum of the values that the family's
#               core reports (see src/model/chart.h); lists where it takes several
#   item        the item that it belongs to
#   range       a row name of `term_ranges`
#   block       terms with one block sum to 1
#   shared      terms with one such label are equal in the model itself
#   absent      its value in a model that lacks it, if that is a special case
#   refusal     why it cannot be fixed or tied
term_rows <- function(term, kind, at = NA, weight = 1, item = NA, range = "real", block = NA,
                      shared = NA, absent = NA, refusal = NA) {
  columns <- list(
    term = as.character(term), kind = kind, at = as.list(at), weight = as.list(weight),
    item = as.character(item), range = range, block = as.character(block),
    shared = as.character(shared), absent = as.numeric(absent), refusal = as.character(refusal)
  )
  new_table(lapply(columns, function(x) unname(rep_len(x, length(term)))))
}

# `values` counts what the core reports.
new_term_table <- function(values, ...) structure(vctrs::vec_rbind(...), values = values)

# The rows of a matrix as the `weight` of terms.
row_list <- function(x) lapply(seq_len(NROW(x)), function(i) x[i, ])

# The core comes no nearer to a limit than `margin`.
term_ranges <- rbind(
  real = c(lower = -Inf, upper = Inf, margin = 0), probability = c(0, 1, 1e-10),
  guess = c(0, 0.99, 1e-5), sd = c(0, Inf, 1e-4), cor = c(-1, 1, 1e-3)
)

# The rows of `table` that `terms` name. Spaces do not matter.
match_terms <- function(terms, table, arg) {
  squeeze <- function(x) gsub("[[:space:]]", "", x)
  found <- match(terms, table$term)
  found[is.na(found)] <- match(squeeze(terms), squeeze(table$term))[is.na(found)]
  unknown <- terms[is.na(found)][1]
  if (!is.na(unknown)) {
    abort_saltus(c(
      "{.arg {arg}} names {.val {unknown}}, which is not a term of this model.",
      i = "The nearest is {.val {nearest_name(unknown, table$term)}}. {.fn tidy} lists a
           fit's terms."
    ))
  }
  found
}

nearest_name <- function(x, names) names[which.min(utils::adist(x, names, ignore.case = TRUE))]

#' A table of the items
#'
#' Gives each item's parameters in their usual form, with their standard errors.
#'
#' @param fit A fit from [fitMIRT()], [fitSaltusMD()] or [fitLCA()].
#' @param ... For an IRT fit, `form` (see [mirt-methods]). By default it is `"ab"` for one trait and
#'   `"ad"` for more.
#' @return A data frame with a row for each `item`. Each parameter has a column, followed by one
#'   with `.se` added to its name. A parameter that an item lacks is `NA`.
#'   * IRT: the item's `type`, its slope `a` (`a.<trait>` with several traits), its difficulty `b`
#'     or intercept `d` (`b1`, `b2` and so on for ordered answers), and any guessing `g`.
#'   * Saltus: its `dimension` and `group`, its `difficulty` in the reference class, and any
#'     discrimination `a` and steps `step1`, `step2` and so on.
#'   * Latent classes: the probability of each answer in each class, as `<class>.<answer>`. If all
#'     items have two answers, the column `answer` names the second, and only it is given.
#' @examples
#' itemTable(fitMIRT(fciSim[1:500, 1:6]))
#' @export
itemTable <- function(fit, ...) {
  item_table(open_result(fit), ...)
}

item_table <- function(fit, ...) UseMethod("item_table")

#' @export
item_table.default <- function(fit, ...) {
  abort_argument("fit", "one IRT, Saltus or latent class fit", fit)
}

# Adds to `items` the `estimates`, of which each has its `item` and its `column`.
spread_by_item <- function(items, estimates, item, column) {
  for (name in unique(column[!is.na(item)])) {
    own <- which(column == name)[match(items$item, item[column == name])]
    items[paste0(name, c("", ".se"))] <- estimates[own, c("estimate", "std.error")]
  }
  structure(items, row.names = .set_row_names(nrow(items)))
}
