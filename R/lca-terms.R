# The terms of a latent class model: sizes, then probabilities by class and cell, then slopes.

lca_terms <- function(coding, classes, contrasts) {
  cells <- lca_cells(coding)
  c(
    term_names("pi", classes),
    term_names("p", cells$item, cells$category, rep(classes, each = length(cells$item))),
    rownames(contrasts)
  )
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

# The core reports the logits of the sizes and probabilities, and then its class logits.
lca_term_table <- function(coding, model, covariates) {
  classes <- seq_len(model$classes)
  item <- rep(lca_cells(coding)$item, model$classes)
  terms <- lca_terms(coding, classes, NULL)
  new_term_table(
    length(terms) + (model$classes - 1) * NROW(covariates$transform %||% 1),
    term_rows(terms[classes], "pi", classes, range = "probability", block = "pi"),
    term_rows(terms[-classes], "p", seq_along(terms)[-classes],
      item = item, range = "probability",
      block = paste(rep(classes, each = length(item) / model$classes), item)
    ),
    lca_slope_rows(lca_slope_contrasts(model, covariates), length(terms))
  )
}

lca_slope_rows <- function(contrasts, before = 0) {
  at <- list(before + seq_len(NCOL(contrasts)))
  term_rows(rownames(contrasts), "gamma", at, row_list(contrasts), absent = 0)
}

#' @export
term_table.lca_fit <- function(fit) lca_term_table(fit$responses$coding, fit$model, fit$covariates)

lca_values <- function(point, contrasts) {
  slopes <- if (!is.null(contrasts)) contrasts %*% point$parameters[seq_len(ncol(contrasts))]
  c(point$sizes, point$probabilities, slopes)
}

# The `coefficients` at a result of lca_estimate() and, if that has derivatives, their `vcov`, the
# parameters' own `parameterVcov`, and any `scaling`.
lca_summarise <- function(estimate, responses, model, covariates) {
  contrasts <- lca_slope_contrasts(model, covariates)
  terms <- lca_terms(responses$coding, seq_len(model$classes), contrasts)
  values <- stats::setNames(lca_values(estimate, contrasts), terms)
  summary <- list(coefficients = hold_fixed(values, model$constraints), vcov = NULL)
  if (is.null(estimate$derivatives)) {
    return(summary)
  }
  spread <- lca_spread(estimate, responses)
  vcov <- term_covariance(lca_jacobian(estimate$derivatives, contrasts), spread)
  dimnames(vcov) <- list(terms, terms)
  summary$vcov <- blank_terms(vcov, names(model$constraints$fixed))
  c(summary, list(parameterVcov = spread[c("vcov", "flat")], scaling = spread$scaling))
}

# Terms x parameters.
lca_jacobian <- function(derivatives, contrasts) {
  slopes <- matrix(0, NROW(contrasts), ncol(derivatives$jacobian))
  if (!is.null(contrasts)) slopes[, seq_len(ncol(contrasts))] <- contrasts
  rbind(derivatives$jacobian, slopes)
}

lca_linear_parts <- function(estimate) {
  list(information = estimate$derivatives$information, scores = function() {
    check_room(length(estimate$pattern), length(estimate$parameters))
    scores <- call_core(lca_scores_cpp(estimate$problem, estimate$parameters))
    scores[estimate$pattern, , drop = FALSE]
  })
}

# coordinate_spread() for all the parameters, of which constraints leave only some free.
lca_spread <- function(estimate, responses, ...) {
  spread <- coordinate_spread(lca_linear_parts(estimate), responses, ...)
  tangent <- estimate$derivatives$tangent
  if (nrow(tangent) > 0) {
    spread[c("vcov", "flat")] <- list(map_covariance(tangent, spread$vcov), tangent %*% spread$flat)
  }
  spread
}

#' @export
linearise.lca_fit <- function(fit, ...) {
  estimate <- lca_point(lca_problem_of(fit), fit$parameters, derivatives = TRUE)
  jacobian <- lca_jacobian(estimate$derivatives, lca_slope_contrasts(fit$model, fit$covariates))
  tangent <- estimate$derivatives$tangent
  if (nrow(tangent) > 0) jacobian <- product(jacobian, tangent)
  c(lca_linear_parts(estimate), list(jacobian = jacobian))
}

#' @export
item_table.lca_fit <- function(fit, ...) {
  table <- tidy(fit)
  items <- new_table(list(item = names(fit$responses$coding)))
  column <- fit$classNames[table$class] %||% paste0("class", table$class)
  if (any(category_counts(fit$responses$coding) > 2)) {
    return(spread_by_item(items, table, table$item, paste(column, table$category, sep = ".")))
  }
  items$answer <- vapply(fit$responses$coding, function(item) item$labels[2], "", USE.NAMES = FALSE)
  second <- table$category == items$answer[match(table$item, items$item)]
  spread_by_item(items, table, ifelse(second, table$item, NA), column)
}

#' @export
reorder_classes.lca_fit <- function(fit, order) {
  model <- fit$model
  number <- match(seq_along(order), order)
  slopes <- rownames(fit$covariates$transform)
  renamed <- stats::setNames(c(
    lca_terms(fit$responses$coding, number, NULL),
    term_names("gamma", rep(number[-model$reference], each = length(slopes)), slopes)
  ), names(fit$coefficients))
  parameters <- call_core(lca_reorder_cpp(lca_problem_of(fit), fit$parameters, order - 1L))
  if (!is.null(fit$covariates)) model$reference <- number[model$reference]
  if (!is.null(model$constraints)) {
    own <- rename_constraints(model$constraints, renamed)
    table <- lca_term_table(fit$responses$coding, model, fit$covariates)
    model$constraints <- new_constraints(own$fixed, own$tied, table)
  }
  point <- lca_point(
    lca_problem(fit$responses, model, fit$covariates), parameters, !is.null(fit$vcov)
  )
  estimate <- c(point, fit[c("npar", "converged", "starts")])
  lca_new_fit(estimate, fit$responses, model, fit$covariates, fit$call)
}
