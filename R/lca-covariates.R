# The multinomial logit of class on covariates, as the one-step and three-step models share it.

# build_design() for the persons in `rows`, who all have their covariates. The core works with
# orthonormal columns, so units and origins cannot affect it. To the design are added
#   transform  the matrix that makes x orthonormal, and so maps slopes back to x
#   distinct   the distinct rows of x %*% transform, and `row`, each person's among them
#   table      the covariates' columns, for all rows of the data, and `rows`
lca_design <- function(spec, table, arg, rows, weights, contrast = "contr.treatment") {
  design <- build_design(spec, table, arg, rows, contrast)
  x <- design$x[rows, , drop = FALSE]
  if (ncol(x) == 0) abort_saltus("{.arg {arg}} has no terms. Use {.code ~ 1} for an intercept.")
  check_limit(ncol(x), 100, "terms", arg)
  scaled <- x * sqrt(weights / sum(weights))
  check_full_rank(scaled, arg)
  transform <- backsolve(qr.R(qr(scaled)), diag(ncol(x)))
  rownames(transform) <- colnames(x)
  row <- lca_row_ids(x)
  c(design[c("assign", "labels", "recipe", "table")], list(
    transform = transform, distinct = x[!duplicated(row), , drop = FALSE] %*% transform, row = row,
    rows = rows, row_names = attr(table, "row_names")
  ))
}

# Numbers the distinct rows of a matrix in order of appearance.
lca_row_ids <- function(x) as.vector(vctrs::vec_group_id(x))

# Maps the core's class logits to slopes of the users' terms: against class `reference`, or for
# `reference = NULL` against the mean of the classes.
lca_contrasts <- function(classes, transform, reference) {
  shown <- setdiff(seq_len(classes), reference)
  origin <- if (is.null(reference)) rep(1 / classes, classes) else diag(classes)[reference, ]
  by_class <- sweep(diag(classes), 2, origin)[shown, -1, drop = FALSE]
  contrasts <- kronecker(by_class, transform)
  terms <- rownames(transform)
  rownames(contrasts) <- term_names("gamma", rep(shown, each = length(terms)), terms)
  contrasts
}

# From the leading parameters of a class model with one set of class logits over these many
# `columns`, to the logits that lca_class_probabilities() takes, in the order of the shown classes.
lca_logit_contrasts <- function(solution, columns) {
  shown <- solution$order$classes[, 1, 1]
  by_class <- diag(length(shown))[shown, -1, drop = FALSE]
  by_class <- t(t(by_class[-1, , drop = FALSE]) - by_class[1, ])
  kronecker(diag(columns), by_class)[order(rep(seq_along(shown[-1]), columns)), , drop = FALSE]
}

# Persons x classes, for orthonormal covariates `z` and the core's class logits.
lca_class_probabilities <- function(z, logits) {
  softmax_rows(cbind(0, z %*% matrix(logits, ncol(z))))
}

lca_new_design <- function(covariates, table) {
  apply_design(covariates$recipe, table) %*% covariates$transform
}
