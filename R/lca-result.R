# From a solution to the fit of a class model.

# `input` has the `responses` and `persons`. A refit has a `target` for the order of its classes,
# and takes it from its fit that the model is identified.
lca_new_fit <- function(solution, input, call, se, run, target = NULL) {
  problem <- solution$problem
  solution[c("problem", "collapsed")] <- NULL
  fit <- new_fit(c(solution, input[c("responses", "persons")], list(
    call = call, classes = solution$model$classes, nobs = count_persons(input$responses),
    personColumns = input$person_columns, order = lca_order(problem, solution, target)
  )), "lca_fit")
  if (is.null(target) && !is.null(fit$model$coding)) {
    fit$obstacle <- problem$kernel$obstacle(problem)
  }
  fit$identified <- is.null(fit$obstacle)
  # A survey design sets the degrees of freedom itself.
  fit$smallSample <- is.null(input$responses$survey) && any(fit$model$items$type == "continuous")
  if (se) {
    spread <- lca_spread(problem, fit$x, run, input$responses)
    fit[c("parameterVcov", "scaling")] <- list(spread[c("vcov", "flat")], spread$scaling)
  }
  fit <- lca_present(fit, problem)
  fit$overlap <- lca_overlap(fit)
  if (!is.null(target)) {
    return(fit)
  }
  fit$faded <- lca_faded(fit, problem, run)
  fit <- lca_mark_unbounded(fit, problem)
  # The likelihood is also flat along terms that run off, which is no fault of the model.
  if (fit$identified && is_bounded(fit) && lca_is_flat(fit)) {
    fit$obstacle <- "the likelihood of these data is flat around the estimate"
    fit$identified <- FALSE
    fit$penalised <- NULL
    fit$vcov[] <- NA
  }
  fit
}

# The kernel's derivatives, as coordinate_spread() takes them.
lca_linear_parts <- function(problem, x, run = algebra_run()) {
  parts <- problem$kernel$derivatives(problem, x, run)
  list(
    information = parts$information(), scores = parts$scores,
    tangent = if (!is.null(parts$tangent)) parts$tangent()
  )
}

# coordinate_spread() for all the parameters, of which constraints leave only some free.
lca_spread <- function(problem, x, run = algebra_run(), ...) {
  parts <- lca_linear_parts(problem, x, run)
  spread <- coordinate_spread(parts, ...)
  if (!is.null(parts$tangent)) {
    spread$vcov <- map_covariance(parts$tangent, spread$vcov)
    spread$flat <- parts$tangent %*% spread$flat
  }
  spread
}

#' @export
linearise.lca_fit <- function(fit, ...) {
  problem <- lca_problem_of(fit)
  parts <- lca_linear_parts(problem, fit$x)
  jacobian <- lca_terms(problem, fit, jacobian = TRUE)$jacobian
  if (!is.null(parts$tangent)) jacobian <- product(jacobian, parts$tangent)
  c(parts[c("information", "scores")], list(jacobian = jacobian))
}

# Adds all that depends on the order of the classes.
lca_present <- function(fit, problem) {
  model <- fit$model
  terms <- lca_terms(problem, fit, jacobian = !is.null(fit$parameterVcov))
  fit$terms <- terms$table
  fit$coefficients <- hold_fixed(terms$values, model$constraints)
  if (!is.null(fit$parameterVcov)) {
    edge <- (fit$terms$kind %in% lca_share_kinds & terms$values > 1 - 1e-6) |
      (fit$terms$kind %in% c(lca_share_kinds, "rate") & terms$values < 1e-6)
    held <- fit$terms$term %in% names(model$constraints$fixed)
    vcov <- term_covariance(terms$jacobian, fit$parameterVcov)
    dimnames(vcov) <- rep(list(fit$terms$term), 2)
    fit$vcov <- blank_terms(vcov, edge | held | !fit$identified)
  }
  found <- lca_posteriors(problem, fit)
  fit$posterior <- if (model$waves == 1) found$classes[[1]] else found$classes
  fit$clusterPosterior <- found$tops
  fit$separation <- lca_separation(Reduce(rbind, found$distinct), rep(found$weights, model$waves))
  fit$sizes <- if (is.null(model$counts)) {
    sizes <- matrix(terms$values[fit$terms$kind %in% c("pi", "size")], model$classes)
    drop(sizes %*% rep(lca_group_shares(problem), model$waves)) / model$waves
  } else {
    proportions(drop(found$weights %*% Reduce(`+`, found$distinct)))
  }
  fit$probabilities <- lca_probabilities(fit$terms, terms$values, model)
  lca_mark_unbounded(fit, problem)
}

# For each categorical item, classes x answers, and then x groups and x waves where they differ.
lca_probabilities <- function(terms, values, model) {
  rows <- which(terms$kind == "p")
  rows <- split(rows, factor(terms[["item"]][rows], unique(terms[["item"]][rows])))
  if (length(rows) == 0) {
    return(NULL)
  }
  Map(function(rows, j) {
    labels <- list(
      answer = model$coding[[j]]$labels, class = seq_len(model$classes),
      group = if (length(unique(terms[["group"]][rows])) > 1) model$labels,
      wave = if (length(unique(terms[["wave"]][rows])) > 1) mixture_wave_labels(model)
    )
    labels <- labels[lengths(labels) > 0]
    aperm(array(values[rows], unname(lengths(labels)), labels), c(2, 1, seq_along(labels)[-1:-2]))
  }, rows, match(names(rows), model$items$name))
}

#' @export
reorder_classes.lca_fit <- function(fit, order) {
  if (any(fit$model$forbidden)) {
    abort_saltus("Forbidden moves fix the order of the classes. They can still be named.")
  }
  held <- c(names(fit$model$constraints$fixed), unlist(fit$model$constraints$tied))
  if (fit$model$waves > 1 && order[1] != 1 && any(grepl("^gamma(Move)?\\[", held))) {
    abort_saltus("The constraints on slopes are against class 1, so it must stay the first.")
  }
  fit$order$classes[] <- fit$order$classes[order, , ]
  lca_renumber(fit, order)
}

# Presents a fit in whose `order` class k is what class order[k] was. Constraints follow their
# classes, and so does the reference class of a single wave.
lca_renumber <- function(fit, order) {
  number <- match(seq_along(order), order)
  if (fit$model$waves == 1) fit$model$reference <- number[fit$model$reference]
  problem <- lca_problem_of(fit)
  if (!is.null(fit$model$constraints)) {
    before <- fit$terms
    classes <- intersect(c("class", "from"), names(before))
    before[classes] <- lapply(before[classes], function(class) number[class])
    after <- lca_terms(problem, fit)$table
    renamed <- after$term[vctrs::vec_match(before[names(after)[-1]], after[-1])]
    fit$model$constraints <- rename_constraints(
      fit$model$constraints, stats::setNames(renamed, before$term)
    )
  }
  lca_present(fit, problem)
}

# `structure` says whether to name the covariance structure.
lca_warn <- function(fit, structure = FALSE) {
  size <- paste0(
    fit$classes, if (fit$classes == 1) " class" else " classes",
    if (structure) paste0(" (", mixture_describe_structure(fit$model), ")")
  )
  if (!fit$identified) {
    warn_saltus(c(
      paste("The model with", size, "is not identified: {fit$obstacle}."),
      i = "Other estimates fit equally well. Use fewer classes or more items."
    ), "identification")
  }
  problems <- c(
    convergence = if (fit$identified && !fit$converged) lca_problem_text(fit),
    unbounded = lca_unbounded_problem(fit), mixture_problems(fit)
  )
  for (kind in names(problems)) {
    warn_saltus("With {size}: {problems[[kind]]}", c(kind, if (kind == "unbounded") "boundary"))
  }
}

# Entropy R-squared compares the posterior entropy with that of the class shares, and relative
# entropy with that of equal shares.
lca_separation <- function(posterior, weights) {
  if (ncol(posterior) == 1) {
    return(list(entropyR2 = NA_real_, relativeEntropy = NA_real_, classificationError = 0))
  }
  weights <- weights / sum(weights)
  p_log_p <- function(p) p * log(p + 1e-300)
  entropy <- -sum(crossprod(weights, p_log_p(posterior)))
  largest <- posterior[cbind(seq_along(weights), max.col(posterior, "first"))]
  list(
    entropyR2 = 1 + entropy / sum(p_log_p(crossprod(weights, posterior))),
    relativeEntropy = 1 - entropy / log(ncol(posterior)),
    classificationError = 1 - sum(weights * largest)
  )
}
