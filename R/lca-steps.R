# Steps 1 and 2, and the standard errors, as fitThreeStep() and fitDistal() share them.

# All that the later steps know of a measurement model:
#   responses  fit$responses
#   estimate   the unconstrained parameters, and `vcov`, their covariance
#   posterior  function(parameters): persons x classes, for the persons in `responses`
# and optionally
#   table_gradient  function(shares): parameters x K^2, the gradient of
#                   crossprod(weights * posterior, shares); by default it is found numerically
#   sizes           function(parameters): the classes' shares, which fitTransitions() needs
#   by_pattern      TRUE if persons with equal answers have equal posteriors
step_one <- function(fit) UseMethod("step_one")

#' @export
step_one.default <- function(fit) abort_argument("fit", "one fit with classes", fit)

#' @export
step_one.lca_fit <- function(fit) {
  model <- fit$model
  if (!is.null(model$scales$w)) {
    abort_saltus(c(
      "{.arg fit} already has covariates of the class, and step 1 must use the items alone.",
      i = "Fit it without {.arg covariates}."
    ), c("unsupported", "input"))
  }
  if (!fit$identified) {
    abort_saltus("{.arg fit} is not identified, so its classes are arbitrary. Use fewer classes.")
  }
  # Assignment may depend on nothing but the class.
  tainted <- model$items$by_group | seq_len(nrow(model$items)) %in% vapply(model$effects, `[`, 0, 1)
  refused <- c(
    `has several waves` = model$waves > 1, `has classes of clusters` = model$tops > 1,
    `has no item that is the same for all groups and covariates` = all(tainted)
  )
  if (any(refused)) {
    abort_saltus("{.arg fit} {names(which(refused))[1]}, so it cannot be step 1.", "unsupported")
  }
  responses <- fit$responses
  if (any(tainted)) fit$responses$codes[, tainted] <- NA
  problem <- lca_problem_of(fit)
  shown <- fit$order$classes[, 1, 1]
  # Groups x classes.
  sizes <- function(x) t(matrix(problem$kernel$sizes(problem, x)[shown, , 1], model$classes))
  shares <- lca_group_shares(problem)
  by_pattern <- !is.null(problem$kernel$table_gradient) && !model$sizes_by_group
  list(
    responses = responses, estimate = fit$x, vcov = fit$parameterVcov$vcov,
    sizes = function(x) drop(shares %*% sizes(x)),
    posterior = function(x) {
      posterior <- lca_posteriors(problem, fit, x)$classes[[1]]
      if (!model$sizes_by_group) {
        return(posterior)
      }
      own <- sizes(x)
      proportions(posterior * t(drop(shares %*% own) / t(own))[fit$persons$group, ], 1)
    },
    by_pattern = by_pattern,
    table_gradient = if (by_pattern) {
      function(shares) {
        columns <- outer(shown, model$classes * (seq_along(shown) - 1), `+`)
        problem$kernel$table_gradient(problem, fit$x, shares)[, columns, drop = FALSE]
      }
    }
  )
}

# Step 1 with its posterior, joined to `data`. `person` is each row's person in step 1, if any.
lca_join <- function(fit, data, cluster, na) {
  step <- step_one(open_result(fit))
  step$probabilities <- unname(step$posterior(step$estimate))
  if (ncol(step$probabilities) < 2) abort_saltus("{.arg fit} has one class, and two are needed.")
  step$table <- as_table(data, na = na)
  step$person <- lca_match_persons(step, step$table)
  step$classNames <- fit$classNames
  step$profiles <- class_profiles(list(step))[[1]]
  step$cluster <- read_units(step$table, cluster, "cluster")
  survey <- step$responses$survey
  own <- !is.null(attr(step$table, "survey")) && is.null(survey)
  if (own) abort_saltus("{.arg data} is a survey design, so {.arg fit} must be fitted to it too.")
  if (!is.null(cluster) && !is.null(survey$text)) {
    rows <- which(!is.na(step$person))
    units <- survey$unit[step$responses$rows[step$person[rows]]]
    if (length(units) == 0 || any(step$cluster[rows] != step$cluster[rows][match(units, units)]) ||
          anyDuplicated(step$cluster[rows][!duplicated(units)])) {
      abort_saltus(
        "{.arg fit} has a survey design, which step 3 follows. Leave out {.arg cluster}."
      )
    }
    step$cluster <- NULL
  }
  step
}

# Rows are matched by position. Any items in `table` confirm the match, and where they refute it
# they may repair it. Without items, row names do the same.
lca_match_persons <- function(step, table) {
  responses <- step$responses
  table <- as_new_table(table, names(responses$coding), inherited = responses$na)
  shared <- intersect(names(responses$coding), names(table))
  same_size <- nrow(table) == responses$n_rows
  person <- match(seq_len(responses$n_rows), responses$rows)
  if (same_size && length(shared) == 0) {
    return(person[lca_match_row_names(attr(table, "row_names"), responses)])
  }
  if (same_size && all(vapply(shared, lca_answers_agree, TRUE, table, responses))) {
    return(person)
  }
  given <- tryCatch(match_responses(table, responses$coding), saltus_error = function(error) NULL)
  if (!is.null(given) && isTRUE(step$by_pattern) && all(responses$weights == 1) &&
        is.null(responses$survey)) {
    pattern <- lca_row_ids(rbind(responses$codes, given$codes))
    own <- seq_along(responses$rows)
    if (all(tabulate(pattern[-own], max(pattern)) <= tabulate(pattern[own], max(pattern)))) {
      return(unname(expand_rows(match(pattern[-own], pattern[own]), given)))
    }
  }
  lca_abort_rows(if (same_size) {
    "The answers in `data` differ from those that `fit` was fitted to, row by row."
  } else {
    sprintf("`data` has %d rows but `fit` was fitted to %d.", nrow(table), responses$n_rows)
  })
}

lca_abort_rows <- function(found, advice = "To leave persons out, set their values to NA.") {
  abort_saltus(c("{found}", i = "Give the same rows in the same order. {advice}"))
}

# Whether each answer to `item` in `table` always goes with one category of the fit. That holds
# however the item was recoded since. Beside answers that the fit knows, others are passed over.
lca_answers_agree <- function(item, table, responses) {
  x <- read_columns(table, item, "item")[[1]][responses$rows]
  code <- responses$codes[, item]
  if (!is.null(responses$coding[[item]]$number)) {
    agreement <- if (is.numeric(x)) {
      suppressWarnings(stats::cor(x, code, "pairwise.complete.obs", "spearman"))
    }
    return(!isTRUE(abs(agreement %||% 1) < 0.99))
  }
  known <- !is.na(match_categories(x, responses$coding[[item]]))
  used <- !is.na(code) & if (any(known)) known else !is.na(x)
  all(code[used] == code[used][match(x[used], x[used])])
}

# Which row of the fit's data each row is.
lca_match_row_names <- function(names, responses) {
  own <- responses$row_names
  found <- match(names, own %||% seq_len(responses$n_rows))
  if (is.null(names) || anyNA(found) || anyDuplicated(found) || !is.unsorted(found)) {
    return(seq_len(responses$n_rows))
  }
  if (is.null(own)) {
    lca_abort_rows(
      "The row names of `data` show that its rows were reordered, and it has no item to check by.",
      "If they are in the order of the fit, remove the row names."
    )
  }
  found
}

# The `rows` of the data that step 3 uses, with their `person` and `weights`. `origin` is how they
# were sampled, as total_variance() reads it.
lca_sample <- function(step, complete) {
  rows <- which(!is.na(step$person) & complete)
  if (length(rows) < 2) abort_saltus("Fewer than two persons have answers and a complete row.")
  person <- step$person[rows]
  origin <- subset_responses(step$responses, person)
  origin <- origin[intersect(c("rows", "weights", "weightType", "survey"), names(origin))]
  if (!is.null(step$cluster)) {
    cluster <- replace(step$cluster, -rows, NA)
    origin$survey <- new_survey(list(cluster = cluster), rows, length(cluster))
    origin$rows <- rows
  } else if (isTRUE(origin$survey$few)) {
    # A cluster in which nobody has a complete row gives no degree of freedom.
    units <- unique(origin$survey$unit[origin$rows])
    origin$survey$df <- length(units) - length(unique(origin$survey$strata[units]))
    if (origin$survey$df < 1) abort_saltus("Too few clusters have persons with a complete row.")
  }
  list(
    rows = rows, n_rows = length(step$person), person = person, weights = origin$weights,
    origin = origin, df = design_df(origin)
  )
}

# The fields that all results of step 3 have.
lca_step_fields <- function(step, sample, se) {
  list(
    classes = ncol(step$probabilities), classNames = step$classNames, se = se, df = sample$df,
    nobs = count_persons(sample$origin), nobsStepOne = count_persons(step$responses),
    sampling = design_facts(sample$origin), classProfiles = step$profiles
  )
}

# Step 2: each person's `shares` in the classes, and `errors`, where errors[t, s] is the probability
# of being assigned to s when in t.
lca_assign <- function(posterior, weights, assignment) {
  shares <- if (assignment == "modal") {
    diag(ncol(posterior))[max.col(posterior, "first"), , drop = FALSE]
  } else {
    posterior
  }
  table <- crossprod(posterior * weights, shares)
  totals <- rowSums(table)
  list(assignment = assignment, shares = shares, totals = totals, errors = table / totals)
}

# Step 2 over all persons of step 1, with `vcov`, the covariance of vec(errors), if `uncertain`.
lca_step_two <- function(step, assignment, uncertain) {
  two <- lca_assign(step$probabilities, step$responses$weights, assignment)
  if (!all(two$totals > 1e-8 * sum(two$totals))) {
    abort_saltus("Class {which.min(two$totals)} of {.arg fit} is empty. Use fewer classes.")
  }
  if (uncertain) two$vcov <- lca_errors_vcov(step, two)
  two
}

lca_errors_vcov <- function(step, two) {
  classes <- length(two$totals)
  if (all(diag(two$errors) > 1 - 1e-9)) {
    return(matrix(0, classes^2, classes^2))
  }
  if (is.null(step$vcov) || anyNA(step$vcov)) {
    abort_saltus(c(
      "{.arg fit} has no standard errors, so its uncertainty cannot be carried forward.",
      i = "Refit it with standard errors, or use {.code se = \"sandwich\"}."
    ))
  }
  gradient <- t(if (is.null(step$table_gradient)) {
    lca_numeric_table_gradient(step, two$shares)
  } else {
    step$table_gradient(two$shares)
  })
  true_class <- rep(seq_len(classes), classes)
  of_totals <- rowsum(gradient, true_class)[true_class, , drop = FALSE]
  map_covariance((gradient - c(two$errors) * of_totals) / two$totals[true_class], step$vcov)
}

# Central differences, with steps that are small beside each parameter's standard error.
lca_numeric_table_gradient <- function(step, shares) {
  weighted <- shares * step$responses$weights
  widths <- pmin(1e-4, 1e-3 * sqrt(pmax(diag(step$vcov), 0)))
  t(vapply(seq_along(widths), function(j) {
    if (widths[j] == 0) {
      return(numeric(ncol(shares)^2))
    }
    at <- function(shift) step$posterior(replace(step$estimate, j, step$estimate[j] + shift))
    c(crossprod(at(widths[j]) - at(-widths[j]), weighted)) / (2 * widths[j])
  }, numeric(ncol(shares)^2)))
}

# The assignment of the persons in `sample`, as the core reads it.
lca_assignment <- function(two, sample, correction) {
  if (correction != "none" && rcond(two$errors) < 1e-8) {
    unused <- as.character(which(colSums(two$shares) == 0))
    abort_saltus(c(
      if (length(unused) > 0) "Nobody is assigned to class{?es} {unused}.",
      "The classes are too poorly separated to correct for errors of assignment.",
      i = "Use {if (two$assignment == 'modal') 'proportional assignment or ' else ''}fewer classes."
    ), "separation")
  }
  list(
    shares = two$shares[sample$person, , drop = FALSE], weights = sample$weights,
    errors = two$errors, inverse = if (correction == "BCH") solve(two$errors) else two$errors,
    correction = correction
  )
}

# The covariance of a step-3 estimate, from its `information`, its `scores` by person, and its
# `sensitivity`, the derivative of the summed scores in vec(errors). Flat directions are held fixed.
lca_step_vcov <- function(pieces, sample, two, se) {
  bread <- coordinate_spread(pieces)$vcov
  if (se == "hessian") {
    return(bread)
  }
  meat <- total_variance(pieces$scores, sample$origin)
  if (!is.null(two$vcov)) meat <- meat + map_covariance(pieces$sensitivity, two$vcov)
  map_covariance(bread, meat)
}

# A function that gives the degrees of freedom of the rows of a matrix of contrasts, tested
# together. `map` takes the free parameters of `pieces` to the estimates that the contrasts apply
# to.
lca_step_df <- function(pieces, sample, map) {
  df_of <- contrast_df(pieces$scores, sample$origin)
  influence <- map %*% coordinate_spread(pieces)$vcov
  function(contrasts) df_of(contrasts %*% influence)
}

# Under a design, a table of t tests has their degrees of freedom after the statistic.
with_df <- function(table, df) {
  before <- seq_len(match("statistic", names(table)))
  if (all(is.finite(df))) cbind(table[before], df = df, table[-before]) else table
}

df_by_row <- function(contrasts, df_of) {
  vapply(seq_len(nrow(contrasts)), function(i) df_of(contrasts[i, , drop = FALSE]), 0)
}

# Under a design the test has a further column, the denominator's degrees of freedom. Any `added`
# covariance is that of the contrasts.
lca_wald_test <- function(contrasts, estimate, vcov, df_of, added = 0) {
  df <- df_of(contrasts)
  test <- wald_test(drop(contrasts %*% estimate), map_covariance(contrasts, vcov) + added, df)
  if (is.finite(df)) {
    test$df.residual <- if (is.na(test$p.value)) NA_real_ else df - test$df + 1
  }
  test[intersect(c("statistic", "df", "df.residual", "p.value"), names(test))]
}

lca_check_se <- function(se, fit, cluster) {
  se <- check_choice(se, c("corrected", "sandwich", "hessian"))
  if (se == "hessian" && (!is.null(cluster) || (is.list(fit) && !is.null(fit$responses$survey)))) {
    abort_saltus(
      "{.code se = \"hessian\"} ignores clusters and sampling weights. Use another {.arg se}."
    )
  }
  se
}

# Every pair of classes, the later first.
lca_pairs <- function(classes) {
  pairs <- which(lower.tri(diag(classes)), arr.ind = TRUE)
  data.frame(class = pairs[, 1], versus = pairs[, 2])
}

lca_with_pair_names <- function(table, names) {
  table <- with_class_names(table, names)
  if (!is.null(table[["versus"]])) table$versusName <- names[table$versus]
  table
}

# For printing: the columns of classes carry their names.
lca_show_classes <- function(table, names) {
  for (column in intersect(c("class", "versus"), if (!is.null(names)) names(table))) {
    table[[column]] <- class_labels(table[[column]], names)
  }
  table[setdiff(names(table), c("className", "versusName"))]
}

# Under a design the degrees of freedom take the place of the statistic, so that the table fits.
lca_print_step_tests <- function(table, heading) {
  if (is.null(table[["df"]])) {
    return(lca_print_tests(table, heading, Inf))
  }
  print_table(table[names(table) != "statistic"], heading, c(lca_digits(table), df = 1))
}

# The facts that head a step-3 printout.
lca_step_facts <- function(x) {
  se <- if (x$se == "corrected" && identical(x$correction, "none")) "sandwich" else x$se
  left_out <- x$nobsStepOne - x$nobs
  c(
    Persons = paste0(
      format_count(x$nobs),
      if (left_out > 1e-8) paste(" of the", format_count(x$nobsStepOne), "in step 1")
    ),
    Method = if (!is.null(x$assignment)) {
      paste0(x$assignment, " assignment, ", sub("none", "no", x$correction), " correction")
    },
    x$sampling, class_facts(x$classNames), constraint_facts(x$constraints),
    `Standard errors` = switch(se,
      corrected = "sandwich plus step-1 uncertainty",
      sandwich = "sandwich",
      hessian = "Hessian"
    )
  )
}
