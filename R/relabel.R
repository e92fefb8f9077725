#' Reorder and name the classes of a fit
#'
#' Changes the numbers of the classes, and gives them names, in all later output: terms, printouts,
#' plots, predictions and step 3. The model stays as it is, so the class that others are compared
#' with stays the same class under its new number. [update()] fits anew, with the usual order.
#'
#' @param fit A fit from [fitLCA()] or [fitSaltusMD()], or one with classes from [fitMIRT()].
#' @param order The present numbers, or names, of the classes in their new order: `c(3, 1, 2)` makes
#'   class 3 the first. By default the order stays.
#' @param names A name for each class, in the new order. By default any present names stay.
#' @return The fit, with the names in `classNames`. Terms keep to numbers, and `tidy()` adds the
#'   column `className`. `predict()` names its columns by class, and with `type = "class"` gives a
#'   factor. `reordered` is `TRUE` once an `order` was given, and [fitTransitions()] then keeps it.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' named <- relabelClasses(fit, c(3, 1, 2), c("naive", "intermediate", "scientific"))
#' table(predict(named, type = "class"))
#' @export
relabelClasses <- function(fit, order = NULL, names = NULL) {
  if (!inherits(fit, "mirt_fit") || !identical(fit$model$by, "class")) {
    check_class(fit, c("lca_fit", "saltus_fit"), "one fit with classes")
  }
  fit <- open_result(fit)
  classes <- seq_len(fit$model$shape$classes %||% fit$model$classes)
  found <- match(order %||% classes, if (is.character(order)) fit$classNames else classes)
  if (!identical(sort(found, na.last = TRUE), classes)) {
    abort_argument("order", sprintf("each of the %d classes once", length(classes)), order)
  }
  if (is.factor(names)) names <- as.character(names)
  if (!is.null(names) && !is_label_set(names, length(classes))) {
    abort_argument("names", sprintf("%d different names", length(classes)), names)
  }
  names <- unname(names) %||% fit$classNames[found]
  if (is.unsorted(found)) fit <- reorder_classes(fit, found)
  fit$classNames <- names
  if (!is.null(order)) fit$reordered <- TRUE
  fit
}

# For each column of `wanted`, the column of `own` that goes with it, by least squares over all.
nearest_classes <- function(wanted, own) {
  distances <- outer(colSums(wanted^2), colSums(own^2), `+`) - 2 * crossprod(wanted, own)
  as.integer(clue::solve_LSAP(pmax(distances, 0)))
}

is_label_set <- function(x, size) {
  is.character(x) && length(x) == size && !anyNA(x) && all(nzchar(x)) && !anyDuplicated(x)
}

# The fit in which class k is what class order[k] was.
reorder_classes <- function(fit, order) UseMethod("reorder_classes")

# `renamed` gives each term's new name, and is named by the old.
rename_constraints <- function(constraints, renamed) {
  if (!is.null(constraints)) {
    names(constraints$fixed) <- renamed[names(constraints$fixed)]
    constraints$tied <- lapply(constraints$tied, function(set) unname(renamed[set]))
  }
  constraints
}

# What classes are called in tables and legends: "2", or "2 intermediate".
class_labels <- function(classes, names) trimws(paste(classes, names[classes]))

class_facts <- function(names) {
  c(Classes = if (!is.null(names)) toString(paste(seq_along(names), "=", names)))
}

with_class_names <- function(table, names, classes = table$class) {
  if (!is.null(names)) table$className <- names[classes]
  table
}

# What predict() gives for persons x classes probabilities.
class_prediction <- function(probabilities, type, names) {
  if (type == "prob") {
    colnames(probabilities) <- names %||% seq_len(ncol(probabilities))
    return(probabilities)
  }
  modal <- stats::setNames(max.col(probabilities, "first"), rownames(probabilities))
  if (is.null(names)) modal else factor(modal, seq_along(names), names)
}
