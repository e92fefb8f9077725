# The kernel for independent categorical items: accelerated EM and Newton steps, in src/lca. Known
# groups enter it as covariates of the class. Its own parameters, theta, are x[at] + offset.

em_kernel <- function() {
  list(
    prepare = em_prepare, maximise = em_maximise, obstacle = lca_identification,
    weaken = function(problem, bayes) replace(problem, c("bayes", "last"), list(bayes, new.env())),
    profiles = function(problem, x) {
      # This is the scale of the general kernel's profiles.
      probabilities <- 2 * em_point(problem, x)$probabilities
      array(probabilities, c(dim(probabilities), problem$model$groups, 1))
    },
    sizes = function(problem, x) {
      grouped <- problem$model$sizes_by_group
      sizes <- if (grouped) em_sizes(problem, x) else em_point(problem, x)$sizes
      array(sizes, c(problem$classes, length(sizes) / problem$classes, 1))
    },
    posterior = function(problem, x) {
      point <- em_point(problem, x)
      list(classes = point$posterior, member = point$pattern, weights = point$weights)
    },
    derivatives = em_derivatives, terms = em_terms, residuals = em_residuals, draw = em_draw,
    table_gradient = function(problem, x, shares) {
      run <- new_run(1L, 1L, "Step-1 uncertainty")
      gradient <- call_core(lca_table_gradient_cpp(problem, em_theta(problem, x), shares, run))
      gradient[order(problem$at), , drop = FALSE]
    }
  )
}

em_prepare <- function(model, responses, persons) {
  ordinal <- model$items$type == "ordinal"
  problem <- lca_problem(
    list(codes = responses$codes, weights = responses$weights, coding = model$coding),
    list(
      classes = model$classes, ordinal = ordinal, bayes = model$bayes,
      constraints = if (is_classical(model)) model$constraints
    ),
    em_design(model, persons)
  )
  others <- model$classes - 1
  logits <- c(t(matrix(seq_len(others * ncol(problem$design)), others)))
  offsets <- Map(function(shares, ordinal) {
    offset <- log(shares[-1] / shares[1])
    if (ordinal) c(offset, numeric(others)) else rep(offset, model$classes)
  }, model$shares, ordinal)
  offset <- c(0 * logits, unlist(offsets))
  at <- replace(seq_along(offset), seq_along(logits), logits)
  c(problem, list(at = at, offset = offset, last = new.env()))
}

# The groups whose class sizes differ.
size_groups <- function(model) if (model$sizes_by_group) model$groups else 1L

# The `distinct` rows of the class logits' design and each person's `row`, or NULL for a constant.
em_design <- function(model, persons) {
  groups <- size_groups(model)
  if (groups > 1 || ncol(persons$w) > 0) {
    group <- pmin(persons$group, groups)
    rows <- distinct_rows(cbind(if (groups > 1) group, persons$w))
    intercepts <- if (model$intercept) diag(groups)[group[rows$first], , drop = FALSE]
    list(row = rows$id, distinct = cbind(intercepts, persons$w[rows$first, , drop = FALSE]))
  }
}

em_theta <- function(problem, x) x[problem$at] + problem$offset

em_maximise <- function(problem, run, plan, also, start, se) {
  if (!is.null(start) && !is_classical(problem$model)) {
    also <- c(also, list(mixture_start(problem, start)))
    start <- NULL
  }
  found <- lca_estimate(problem, plan$starts, plan$most_starts,
    given = lapply(also, em_theta, problem = problem), se = se, start = start,
    by_size = plan$starts > 0, run = run
  )
  x <- (found$parameters - problem$offset)[order(problem$at)]
  list2env(list(x = x, point = found), problem$last)
  c(found[c("logLik", "npar", "starts")], list(x = x, climbed = found$converged))
}

# lca_point() at `x`. The last one is kept, since a fit asks for it several times.
em_point <- function(problem, x, derivatives = FALSE) {
  last <- problem$last
  if (!identical(last$x, x) || (derivatives && is.null(last$point$derivatives))) {
    list2env(list(x = x, point = lca_point(problem, em_theta(problem, x), derivatives)), last)
  }
  last$point
}

em_derivatives <- function(problem, x, run) {
  back <- order(problem$at)
  free <- if (is.null(problem$constraints)) back else TRUE
  own <- function() em_point(problem, x, TRUE)$derivatives
  list(
    information = function() own()$information[free, free, drop = FALSE],
    scores = function() {
      check_room(nrow(problem$codes), length(x))
      scores <- call_core(lca_scores_cpp(problem, em_theta(problem, x)))
      scores[em_point(problem, x)$pattern, free, drop = FALSE]
    },
    tangent = if (!is.null(problem$constraints)) function() own()$tangent[back, , drop = FALSE]
  )
}

# Rows of a `design` x classes.
em_class_prior <- function(problem, x, design = problem$design) {
  logits <- seq_len((problem$classes - 1) * ncol(design))
  lca_class_probabilities(design, em_theta(problem, x)[logits])
}

# A row for each class in each group, with its size and, if asked, its gradient in theta's logits.
em_sizes <- function(problem, x, gradient = FALSE) {
  prior <- em_class_prior(problem, x)
  groups <- size_groups(problem$model)
  weights <- if (nrow(prior) > 1) sum_within(cbind(problem$weights), problem$rows, nrow(prior))
  weights <- c(weights %||% 1) * if (groups > 1) problem$design[, seq_len(groups)] else 1
  weights <- proportions(cbind(weights), 2)
  by_class <- lapply(seq_len(problem$classes), function(k) {
    slopes <- if (gradient && problem$classes > 1) {
      own <- t((seq_len(problem$classes) == k) - t(prior))
      row_products(problem$design, own[, -1, drop = FALSE])
    }
    crossprod(weights * prior[, k], cbind(rep(1, nrow(prior)), slopes))
  })
  do.call(rbind, by_class)[order(rep(seq_len(groups), problem$classes)), , drop = FALSE]
}

em_terms <- function(problem, solution, x, jacobian, table) {
  point <- em_point(problem, x, jacobian)
  logits <- seq_len((problem$classes - 1) * ncol(problem$design))
  values <- cbind(c(point$sizes, point$probabilities, em_theta(problem, x)[logits]))
  widen <- function(x, columns) cbind(x, matrix(0, nrow(x), columns - ncol(x)))
  if (jacobian) {
    slopes <- rbind(point$derivatives$jacobian, widen(diag(length(logits)), length(x)))
    values <- cbind(values, slopes)
  }
  if (problem$model$sizes_by_group) {
    sizes <- widen(em_sizes(problem, x, jacobian), ncol(values))
    values <- rbind(sizes, values[-seq_len(problem$classes), , drop = FALSE])
  }
  found <- em_term_rows(problem, solution, values, table)
  list(
    table = found$table, values = found$values[, 1],
    jacobian = if (jacobian) found$values[, 1 + order(problem$at), drop = FALSE]
  )
}

# The terms are linear in what the core reports: the sizes, the probabilities and the class logits.
# `reported` has a column for each set of those.
em_term_rows <- function(problem, solution, reported, table = TRUE) {
  model <- solution$model
  classes <- model$classes
  groups <- size_groups(model)
  shown <- solution$order$classes[, 1, 1]
  count <- sum(problem$categories)
  class <- rep(seq_len(classes), groups)
  group <- rep(seq_len(groups), each = classes)
  cell <- rep(seq_len(count), classes)
  owner <- rep(seq_len(classes), each = count)
  if (!is_classical(model)) {
    sorted <- order(rep(seq_along(problem$categories), problem$categories)[cell])
    cell <- cell[sorted]
    owner <- owner[sorted]
  }
  rows <- c(
    shown[class] + classes * (group - 1), classes * groups + count * (shown[owner] - 1) + cell
  )
  shares <- list(values = reported[rows, , drop = FALSE])
  if (table) {
    cells <- lapply(lca_cells(model$coding), `[`, cell)
    labels <- if (groups > 1) model$labels[group]
    shares$table <- new_table(Filter(length, list(
      term = c(term_names("pi", class, labels), term_names("p", cells$item, cells$category, owner)),
      kind = rep(c("pi", "p"), c(length(class), length(cell))), class = c(class, owner),
      group = labels[seq_along(rows)], item = c(NA[class], cells$item),
      category = c(NA[class], cells$category)
    )))
  }
  if (is.null(model$scales$w) || classes == 1) {
    return(shares)
  }
  columns <- ncol(problem$design)
  index <- rbind(0, t(matrix(length(rows) + seq_len((classes - 1) * columns), columns)))
  intercept <- seq_len(columns) <= groups * model$intercept
  logits <- list(first = list(intercepts = index[, intercept], slopes = index[, !intercept]))
  slopes <- mixture_slope_rows(logits, model, solution$order, rbind(0, reported))
  join_term_rows(c(list(shares), slopes))
}

# The table that read_constraints() takes, for a `solution` that need have no estimate yet.
em_term_table <- function(problem, solution) {
  count <- problem$classes * (1 + sum(problem$categories)) +
    (problem$classes - 1) * ncol(problem$design)
  found <- em_term_rows(problem, solution, diag(count))
  at <- lapply(row_list(found$values), function(row) which(row != 0))
  lca_term_table(found$table, count, at, Map(`[`, row_list(found$values), at))
}

em_residuals <- function(problem, x, scores) {
  point <- em_point(problem, x)
  coding <- problem$model$coding
  bases <- Map(lca_basis, coding, problem$ordinal & scores)
  y <- do.call(cbind, Map(
    function(basis, j) basis[problem$codes[, j] + 1, , drop = FALSE], bases, seq_along(bases)
  ))
  means <- do.call(cbind, Map(`%*%`, lca_by_item(point$probabilities, coding), bases))
  residuals <- lapply(seq_len(problem$classes), function(k) {
    replace(y - rep(means[k, ], each = nrow(y)), is.na(y), 0)
  })
  list(
    item = rep(seq_along(bases), vapply(bases, ncol, 0L)), block = seq_along(bases),
    waves = list(list(posterior = lca_posterior(point), residuals = residuals))
  )
}

em_draw <- function(fit, persons) {
  problem <- lca_problem_of(fit)
  prior <- em_class_prior(problem, fit$x)[, fit$order$classes[, 1, 1], drop = FALSE]
  rows <- if (length(problem$rows) > 0) problem$rows[persons] else rep(1L, length(persons))
  classes <- draw_categories(prior, rows)
  list(codes = lca_draw_codes(fit$probabilities, classes), classes = classes)
}
