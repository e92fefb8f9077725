# The engine for the candidates of fitSaltusMD(). See R/structures-engines.R.

saltus_form_items <- function(form, course) {
  pattern <- course$sets[[form$traits]] %||% cbind(trait = rep(TRUE, length(course$binary)))
  groups <- course$sets[[form$groups]]
  table <- new_table(c(list(item = names(course$binary)), lapply(asplit(pattern, 2), as.integer)))
  table$group <- if (!is.null(groups)) max.col(groups)
  table$testlet <- unname(course$testlets[[form$testlets]])
  table
}

saltus_form_type <- function(form, course) {
  if (form$slopes == "free") "2pl" else if (all(course$binary)) "rasch" else "pcm"
}

# The Saltus model counts a score that nobody has as a category.
saltus_form_persons <- function(model, responses) {
  saltus_persons(
    model, fill_gaps(responses)$codes, responses$weights, new_table(list(), nrow(responses$codes))
  )
}

saltus_engine <- list(
  build = function(form, course) {
    if (form$slopes == "free" && !all(course$binary)) {
      return(NULL)
    }
    items <- rlang::try_fetch(
      finish_item_table(read_item_table(saltus_form_items(form, course)), form$classes),
      saltus_error_input = function(error) NULL
    )
    if (is.null(items)) {
      return(NULL)
    }
    steps <- category_counts(fill_gaps(course$responses)$coding) - 1L
    model <- new_saltus_model(items, steps,
      itemType = saltus_form_type(form, course), classes = form$classes,
      covariance = form$covariance
    )
    model$integration <- choose_integration(model, saltus_form_persons(model, course$responses))
    model
  },
  search = function(model, course, from, starts) {
    persons <- saltus_form_persons(model, course$responses)
    given <- if (identical(from$model, model)) from$blocks
    search <- rough_search(starts + 2L * min(max(model$classes - 2L, 0L), 2L))
    if (is.null(given) && identical(from$model$classes, model$classes) && !is.null(from$terms)) {
      table <- saltus_term_table(model)
      search$start <- read_start(from$terms[names(from$terms) %in% table$term], table, "saltus_fit")
    }
    mode <- find_saltus_mode(model, persons, search, new_run(), given = given)
    size <- likelihood_summary(model, persons, mode)[2]
    list(
      model = model, blocks = blocks_at(model, persons, mode$x), logLik = mode$log_likelihood,
      terms = terms_at(model, persons, mode$x)[1, ], npar = size, converged = mode$converged,
      starts = search_summary(mode$peaks), coding = course$responses$coding
    )
  },
  refit = function(solution, persons) {
    persons <- saltus_form_persons(solution$model, persons)
    find_saltus_mode(
      solution$model, persons, rough_search(0L), new_run(), given = solution$blocks
    )$log_likelihood
  },
  rows = function(solution, persons) {
    persons <- saltus_form_persons(solution$model, persons)
    c(person_log_likelihood(solution$model, t(solution$terms), persons)(seq_along(persons$weights)))
  },
  draw = function(solution, n) {
    model <- solution$model
    blank <- matrix(0L, n, length(model$steps))
    persons <- saltus_persons(model, blank, rep(1, n), new_table(list(), n))
    codes <- draw_persons(model, saltus_blocks(model, solution$terms), persons)$codes
    for (j in which(model$steps >= category_counts(solution$coding))) {
      codes[, j] <- findInterval(codes[, j], category_steps(solution$coding[[j]])) - 1L
    }
    codes
  },
  arguments = function(form, course, solution) {
    list("fitSaltusMD",
      Q = saltus_form_items(form, course), classes = form$classes,
      itemType = saltus_form_type(form, course), covariance = form$covariance, method = "ml",
      rivals = FALSE, start = solution$terms
    )
  }
)
