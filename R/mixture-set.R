# Sets of fits that differ in their covariance structure, and perhaps in their number of classes.

# fit_one(model, call) for each of the `models` with each number of `classes`.
mixture_each_structure <- function(models, classes, call, fit_one) {
  keys <- c("classes", "variances", "covariances")
  models <- unlist(recursive = FALSE, lapply(models, function(model) {
    lapply(classes, function(k) c(model, list(classes = k)))
  }))
  names(models) <- vapply(models, function(model) paste(model[keys], collapse = " "), "")
  fits <- lca_fit_those_that_hold(models, function(model) {
    fit_one(model, replace(call, keys, c(as.numeric(model$classes), model[keys[-1]])))
  })
  structure(
    new_fit_set(fits, "classes", c("lca_structure_set", "lca_fit_set")),
    keys = do.call(rbind, lapply(unname(fits), function(fit) data.frame(fit$model[keys])))
  )
}

#' @export
`[[.lca_structure_set` <- function(x, i) {
  if (!is.character(i) || i %in% names(x)) {
    return(.subset2(x, i))
  }
  own <- structure_names(x) == i
  if (!any(own)) {
    abort_saltus(c(
      "The set has no fit {.val {i}}.",
      i = "Its fits are {.val {names(x)}}. A name without its number gives that structure's set."
    ))
  }
  fits <- stats::setNames(.subset(x, own), attr(x, "keys")$classes[own])
  new_fit_set(fits, "classes", "lca_fit_set")
}

#' @export
getCall.lca_structure_set <- function(x, ...) {
  keys <- attr(x, "keys")
  structures <- lapply(unique(keys[-1]), function(own) if (all(own == own[1])) own[1] else own)
  replace(x[[1]]$call, names(keys), c(list(as.numeric(unique(keys$classes))), structures))
}

#' @export
anova.lca_structure_set <- function(object, ...) {
  keys <- attr(object, "keys")
  anova_table(c(object)[order(keys$classes, glance(object)$npar)], lca_untestable)
}

#' @export
print.lca_structure_set <- function(x, ...) {
  table <- glance(x)
  facts <- lca_data_facts(x[[1]])
  print_title(
    "Latent class models by covariance structure and number of classes",
    facts[names(facts) != "Spread"]
  )
  print_table(
    cbind(
      table[c(names(attr(x, "keys")), "npar", "logLik", "AIC", "BIC")],
      entropy = table$relativeEntropy, smallest = table$smallestClass
    ),
    digits = c(1, entropy = 2, smallest = 3)
  )
  print_note(lca_set_notes(x, table, c("AIC", "BIC")))
  invisible(x)
}

#' @export
plot.lca_structure_set <- function(x, criteria = "BIC", ...) {
  table <- glance(x)
  criteria <- unique(check_choice(criteria, names(Filter(is.numeric, table)), several = TRUE))
  structure <- paste0(table$variances, ", ", table$covariances)
  long <- do.call(rbind, lapply(criteria, function(name) {
    lowest <- if (name %in% lca_criteria) which.min(eligible_values(table, name))
    data.frame(
      classes = table$classes, structure = factor(structure, unique(structure)),
      value = table[[name]], lowest = seq_along(structure) %in% lowest,
      panel = paste0(name, if (length(lowest) > 0) ", lowest ringed")
    )
  }))
  long <- stats::na.omit(long)
  ggplot2::ggplot(long, ggplot2::aes(.data$classes, .data$value, colour = .data$structure)) +
    (if (anyDuplicated(structure)) ggplot2::geom_line(ggplot2::aes(linetype = .data$structure))) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$structure), size = 2) +
    ggplot2::geom_point(data = long[long$lowest, ], shape = 1, size = 5, show.legend = FALSE) +
    ggplot2::facet_wrap("panel", scales = "free_y") +
    ggplot2::scale_x_continuous(breaks = table$classes) +
    group_scales("Variances, covariances") +
    ggplot2::labs(x = "Number of classes", y = NULL) +
    theme_saltus()
}
