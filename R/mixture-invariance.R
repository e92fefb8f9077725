# testInvariance() for classes: each model starts from the one that shares more.
mixture_invariance <- function(fit, threads) {
  if (!isTRUE(fit$model$groups > 1)) {
    abort_saltus("{.arg fit} has no groups. Fit it again with {.arg group}.")
  }
  if (!is.null(fit$model$constraints)) {
    abort_saltus(c(
      "{.arg fit} has fixed or tied terms, and each level of invariance has other terms.",
      i = "Fit each model with its own constraints, and compare them with {.fn anova}."
    ), "unsupported")
  }
  input <- list(
    responses = fit$responses, persons = fit$persons, person_columns = fit$personColumns
  )
  run <- new_run(1L, threads, "Testing invariance")
  levels <- list(configural = character(), items = "items", sizes = c("items", "sizes"))
  fits <- lapply(levels, function(equal) {
    model <- fit$model
    model$items$by_group <- model$items$free | !"items" %in% equal
    model$sizes_by_group <- !"sizes" %in% equal
    mixture_check_options(model, fit$responses)
    solution <- mixture_search_holding(model, fit$responses, fit$persons, run, model$starts)
    call <- replace(fit$call, if (model$waves > 1) "groupEqual" else "equal", list(equal))
    lca_new_fit(solution, input, call, !is.null(fit$vcov), run)
  })
  structure(
    c(invariance_tests(rev(fits)), formatVersion = format_version), class = "lca_invariance"
  )
}

#' @export
tidy.lca_invariance <- function(x, ...) x$table

#' @export
print.lca_invariance <- function(x, ...) {
  fit <- x$fits$items
  model <- fit$model
  print_title("Measurement invariance of latent classes", c(
    person_facts(fit$responses),
    Groups = format_groups(model$labels, fit$persons$group, fit$responses$weights),
    `Free items` = if (any(model$items$free)) format_names(model$items$name[model$items$free])
  ))
  print_table(x$table, "Each model against the one above", c(1, statistic = 2, scaling = 2))
  rejected <- x$table$p.value[2:3] < 0.05
  unsound <- names(x$fits)[!vapply(x$fits, function(fit) fit$converged && fit$identified, TRUE)]
  print_note(c(
    if (isTRUE(rejected[1])) {
      paste(
        "At the 5% level the items differ between the groups, so a class may not mean the same in",
        "each. `free` exempts items."
      )
    } else if (!anyNA(rejected)) {
      paste(
        "At the 5% level there is no evidence that the items differ between the groups,",
        if (rejected[2]) "but their class sizes do." else "or their class sizes."
      )
    },
    sprintf("BIC prefers the model \"%s\".", x$table$model[which.min(x$table$BIC)]),
    if (length(unsound) > 0) sprintf("Not converged or not identified: %s.", toString(unsound)),
    x$notes
  ))
  invisible(x)
}
