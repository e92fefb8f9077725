# The engines for the candidates of fitMIRT(). See R/structures-engines.R.

# The arguments of fitMIRT() for a form.
mirt_form_arguments <- function(form, course) {
  items <- names(course$binary)
  guessed <- course$binary & form$guessing != "none"
  types <- ifelse(course$binary, "2pl", c(graded = "graded", partial = "gpcm")[[form$link]])
  types <- replace(replace(types, course$nominal, "nominal"), guessed, "3pl")
  rasch <- form$slopes == "equal" && all(types %in% c("2pl", "gpcm"))
  if (rasch) types[] <- if (all(course$binary)) "rasch" else "pcm"
  pattern <- mirt_form_pattern(form, course)
  equal <- if (form$classes > 1 && form$density == "normal") {
    list(trait = mirt_sharable, items = c("slopes", "steps"))[[form$differ]]
  } else if (form$classes > 1 && form$differ == "items") {
    "steps"
  }
  Filter(length, list(
    factors = setdiff(form$factors, 1),
    Q = if (form$traits != "") apply(pattern, 2, function(on) items[on], simplify = FALSE),
    itemType = by_item_or_one(types, course), tied = mirt_form_ties(form, course, pattern, rasch),
    classes = setdiff(form$classes, 1), equal = equal, density = setdiff(form$density, "normal"),
    testlet = if (form$testlets != "") c(split(items, course$testlets[[form$testlets]]))
  ))
}

# `rasch` says that the item type ties the slopes already.
mirt_form_ties <- function(form, course, pattern, rasch) {
  items <- rownames(pattern)
  classes <- seq_len(form$classes)
  slopes <- if (!rasch && form$slopes != "free") {
    part <- if (form$slopes == "equal") 1 else vctrs::vec_group_id(course$sets[[form$slopes]])
    split(mirt_slope_names(pattern), (part + length(items) * col(pattern))[pattern])
  }
  guesses <- if (form$guessing == "one") {
    own <- if (form$differ != "trait") rep(classes, each = sum(course$binary))
    list(term_names("g", items[course$binary], own))
  }
  testlets <- if (form_kind(form) == "mixed") {
    lapply(levels(course$testlets[[form$testlets]]), term_names, name = "sd_testlet", classes)
  }
  shifts <- lapply(classes[-1][form$groups != ""], function(class) {
    split(term_names("shift", items, class), max.col(course$sets[[form$groups]]))
  })
  sets <- c(slopes, guesses, testlets, unlist(shifts, recursive = FALSE))
  unname(sets[lengths(sets) > 1])
}

mirt_form_pattern <- function(form, course) {
  pattern <- course$sets[[form$traits]] %||% matrix(TRUE, length(course$binary), form$factors)
  if (form$traits != "dimensions") colnames(pattern) <- paste0("F", seq_len(ncol(pattern)))
  structure(pattern, dimnames = list(names(course$binary), colnames(pattern)))
}

mirt_form_settings <- function(arguments) c(mirt_settings(), list(tied = arguments$tied))

# Several normal traits, climbed on EP's likelihood.
traits_engine <- list(
  build = function(form, course) {
    arguments <- mirt_form_arguments(form, course)
    types <- mirt_item_types(arguments$itemType, course$responses)
    if (form$factors > 1) {
      untied <- is.null(arguments$tied)
      return(if (untied) mirt_exploratory_model(course$responses, types, form$factors))
    }
    theory <- mirt_theory(mirt_form_pattern(form, course), FALSE, NULL)
    model <- mirt_constrained_model(course$responses, types, theory, mirt_form_settings(arguments))
    if (model$npar == model$npar_written) model
  },
  search = function(model, course, from, starts) {
    patterns <- mirt_fitting_patterns(course$responses)
    near <- !is.null(from$estimate$root) && identical(from$model$pattern, model$pattern) &&
      identical(from$model$kinds, model$kinds)
    start <- if (near) {
      from$estimate[c("slopes", "intercepts", "root")]
    } else {
      mirt_starter(patterns, model, new_run())(1)
    }
    found <- mirt_polish(list(model = model, estimate = start), patterns, new_run(), "rough")
    c(found, found$estimate["converged"], list(logLik = found$estimate$value, npar = model$npar))
  },
  refit = function(solution, persons) {
    mirt_polish(solution, mirt_fitting_patterns(persons), new_run(), "rough")$estimate$value
  },
  rows = function(solution, persons) mirt_row_log_likelihood(solution, persons$codes),
  draw = function(solution, n) {
    parts <- mirt_parts(solution$estimate, solution$model, solution$estimate$root)
    mirt_draw_answers(c(solution, parts), mirt_covariates(n))$codes
  },
  arguments = function(form, course, solution) {
    start <- coef(mirt_new_fit(solution, course$responses))
    c("fitMIRT", mirt_form_arguments(form, course), list(start = start))
  }
)

composite_engine <- list(
  build = function(form, course) {
    arguments <- mirt_form_arguments(form, course)
    responses <- course$responses
    types <- mirt_item_types(arguments$itemType, responses)
    design <- list(
      density = form$density, covariates = mirt_covariates(course$persons),
      equal = as.character(arguments$equal %||% if (form$density == "points") mirt_sharable)
    )
    theory <- mirt_theory(mirt_form_pattern(form, course), FALSE, NULL)
    testlet <- course$testlets[[form$testlets]]
    # A grid in three traits is too slow to race on.
    if (form$factors > 1 || (ncol(theory$pattern) > 2 && form$density != "points")) {
      return(NULL)
    }
    model <- mirt_model(
      responses, types, theory, design, testlet, mirt_form_settings(arguments), form$classes
    )
    composite_check_identified(model, responses)
    replace(model, "rough", TRUE)
  },
  search = function(model, course, from, starts) {
    patterns <- composite_patterns(course$responses, mirt_covariates(course$persons), model)
    run <- new_run()
    near <- if (identical(from$model$kernel, "general")) {
      composite_from_neighbour(composite_starter(patterns, model, run)(1), model, from)
    }
    fresh <- composite_fresh_starts(model, if (!is.null(near)) from$model, starts)
    most <- fresh * (1 + (starts > 2 && model$shape$testlets == 0))
    found <- mirt_estimate(patterns, model, run, fresh, Filter(length, list(near)), most)
    # A testlet acts through its items' slopes. Where these vanish, its SD has no finite estimate.
    if (all(found$estimate$values[model$slots$kind == "sd_testlet", ] < 10)) {
      replace(found, "converged", found$estimate$converged)
    }
  },
  refit = function(solution, persons) {
    patterns <- composite_patterns(persons, mirt_covariates(nrow(persons$codes)), solution$model)
    composite_polish(solution, patterns, new_run())$logLik
  },
  rows = function(solution, persons) {
    covariates <- mirt_covariates(nrow(persons$codes))
    drop(composite_persons(solution, persons$codes, covariates, new_run())$logs)
  },
  draw = function(solution, n) {
    mirt_draw_answers(solution, mirt_covariates(n))$codes
  },
  arguments = function(form, course, solution) {
    start <- mirt_new_fit(
      solution, course$responses, mirt_covariates(course$persons), mark = FALSE
    )
    c("fitMIRT", mirt_form_arguments(form, course), list(start = start))
  }
)

# How many random starts go with that from the model `near`. It serves alone where it has as many
# classes, or where starts are dear.
composite_fresh_starts <- function(model, near, starts) {
  shape <- model$shape
  if (is.null(near)) {
    return(if (shape$classes > 1) starts else 1)
  }
  alone <- near$shape$classes == shape$classes || (shape$testlets > 0 && !shape$points)
  if (alone && starts <= 2) 0 else starts - !shape$points
}

composite_are_neighbours <- function(a, b) {
  outline <- function(model) list(model$shape$points, model$equal, model$pattern, model$kinds == 3)
  identical(outline(a), outline(b)) &&
    (identical(a$testlet, b$testlet) || min(a$shape$testlets, b$shape$testlets) == 0)
}

# A start for `model` from a neighbour with as many classes, or one fewer. Its largest class is then
# split, along the gap between the first two of the `cold` start.
composite_from_neighbour <- function(cold, model, from) {
  added <- model$shape$classes - from$model$shape$classes
  if (!added %in% 0:1 || !composite_are_neighbours(model, from$model)) {
    return(NULL)
  }
  values <- from$estimate$values
  logits <- from$model$slots$kind == "gamma"
  halves <- c(which.max(colSums(values[logits, , drop = FALSE])), ncol(values) + 1)
  if (added == 1) {
    values[logits, halves[1]] <- values[logits, halves[1]] - log(2)
    from$estimate$values <- cbind(values, values[, halves[1]])
  }
  values <- composite_borrow(cold, model, from)
  if (added == 1) {
    apart <- model$slots$kind %in% c("mu", "shift", "d") & !composite_shared(model)
    gap <- cold[apart, 1] - cold[apart, 2]
    values[apart, halves] <- values[apart, halves] + outer(gap, c(0.3, -0.3))
  }
  composite_loosen(if (model$shape$classes > 1) composite_refer(values, model) else values, model)
}
