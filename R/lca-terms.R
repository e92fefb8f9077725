# The terms of a class model.

lca_share_kinds <- c("pi", "size", "trans", "piCluster", "piWithin", "p")

# The terms' `table`, their named `values` at `x`, and if asked their `jacobian` in `x`.
lca_terms <- function(problem, solution, x = solution$x, jacobian = FALSE) {
  found <- problem$kernel$terms(problem, solution, x, jacobian, TRUE)
  names(found$values) <- found$table$term
  found
}

# The values alone, for a solution of the model of `fit`.
lca_values <- function(fit, problem, solution = fit, x = solution$x) {
  values <- problem$kernel$terms(problem, solution, x, FALSE, FALSE)$values
  stats::setNames(values, names(fit$coefficients))
}

# term_table() from the `terms` of a fit. `...` place them among the `values` that a core reports.
lca_term_table <- function(terms, values = 0, ...) {
  share <- terms$kind %in% lca_share_kinds
  outcome <- ifelse(terms$kind == "p", "category", "class")
  sets <- terms[setdiff(names(terms), c("term", "category", "class"))]
  sets$class <- replace(terms$class, outcome == "class", NA)
  sets$clusterClass <- if (!is.null(sets$clusterClass)) {
    replace(sets$clusterClass, terms$kind == "piCluster", NA)
  }
  new_term_table(values, term_rows(terms$term, terms$kind, ...,
    item = terms[["item"]] %||% NA, block = ifelse(share, vctrs::vec_group_id(sets), NA),
    range = ifelse(share, "probability", ifelse(terms$kind %in% c("sd", "rate"), "sd", "real")),
    absent = ifelse(terms$kind %in% c(mixture_logit_kinds, "cov"), 0, NA)
  ))
}

#' @export
term_table.lca_fit <- function(fit) lca_term_table(fit$terms)

# Binary items alone need one column for each class.
#' @export
item_table.lca_fit <- function(fit, ...) {
  table <- lca_tidy(fit)
  table <- table[table$kind %in% c("p", "mean", "sd", "rate"), ]
  items <- new_table(list(item = fit$model$items$name))
  column <- fit$classNames[table$class] %||% paste0("class", table$class)
  owner <- table$item
  if (all(lengths(fit$model$shares) == 2)) {
    items$answer <- vapply(fit$model$coding, function(item) item$labels[2], "", USE.NAMES = FALSE)
    owner[table$category != items$answer[match(owner, items$item)]] <- NA
  } else {
    column <- paste(column, ifelse(table$kind == "p", table$category, table$kind), sep = ".")
  }
  for (index in intersect(c("wave", "group"), names(table))) {
    column <- ifelse(is.na(table[[index]]), column, paste(column, table[[index]], sep = "."))
  }
  spread_by_item(items, table, owner, column)
}

# The free parameters of the classical model, each against the first class and the first category:
# a map from the logs of the fit's sizes and probabilities, and from its slopes.
lca_logit_map <- function(fit) {
  terms <- fit$terms
  unit <- function(rows) replace(diag(nrow(terms))[rows, , drop = FALSE], is.na(rows), 0)
  later <- seq_len(fit$classes)[-1]
  slopes <- unique(stats::na.omit(terms[["covariate"]]))
  at <- index_grid(term = slopes %||% "(Intercept)", class = later)
  row <- function(class) {
    own <- if (is.null(slopes)) term_names("pi", class) else term_names("gamma", class, at$term)
    match(own, terms$term)
  }
  membership <- unit(row(at$class)) - unit(row(0 * at$class + 1))
  rownames(membership) <- term_names("gamma", at$class, at$term)
  items <- Map(function(item, name, type) {
    rows <- matrix(which(terms$item == name), length(item$labels))
    logits <- unit(rows[-1, ]) - unit(rep(rows[1, ], each = nrow(rows) - 1))
    class <- rep(seq_len(fit$classes), each = nrow(rows) - 1)
    if (type == "nominal") {
      return(`rownames<-`(logits, term_names("logit", name, item$labels[-1], class)))
    }
    second <- logits[!duplicated(class), , drop = FALSE] / category_steps(item)[2]
    `rownames<-`(
      rbind(logits[class == 1, ], t(t(second[later, , drop = FALSE]) - second[1, ])),
      c(term_names("alpha", name, item$labels[-1]), term_names("beta", name, later))
    )
  }, fit$model$coding, fit$model$items$name, fit$model$items$type)
  do.call(rbind, c(list(membership), unname(items)))
}

# The item and label of every category, in the order of the core's cells.
lca_cells <- function(coding) {
  list(
    item = rep(names(coding), category_counts(coding)),
    category = unlist(lapply(coding, function(item) item$labels), use.names = FALSE)
  )
}

lca_by_item <- function(probabilities, coding) {
  last <- cumsum(category_counts(coding))
  Map(function(item, last) {
    own <- t(probabilities[last - rev(seq_along(item$labels)) + 1, , drop = FALSE])
    dimnames(own) <- list(class = seq_len(nrow(own)), answer = item$labels)
    own
  }, coding, last)
}

lca_slope_rows <- function(contrasts, before = 0) {
  at <- list(before + seq_len(NCOL(contrasts)))
  term_rows(rownames(contrasts), "gamma", at, row_list(contrasts), absent = 0)
}
