# The families' estimators behind one interface. A solution has its `model`, `logLik`, `npar` and
# `converged`, and with classes its `starts`.
#   build(form, course)                  the model, or NULL if it is not identified or too large
#   search(model, course, from, starts)  a solution or NULL, with a start from the neighbour `from`
#   refit(solution, persons)             the log-likelihood of other persons, after a climb from it
#   rows(solution, persons)              each person's log-likelihood
#   draw(solution, n)                    the codes of new persons
#   arguments(form, course, solution)    the public fitter's name and arguments, with `start`
form_engine <- function(form, course) {
  if (form$family != "mirt") {
    return(switch(form$family, lca = lca_engine, saltus = saltus_engine))
  }
  plain <- form$classes == 1 && form$density == "normal" && form$testlets == "" &&
    count_traits(form, course) > 1 && !any(course$nominal)
  if (plain) traits_engine else composite_engine
}

lca_engine <- list(
  build = function(form, course) {
    model <- list(
      classes = form$classes, bayes = 1, reference = 1,
      ordinal = unname(form$link == "partial" & !course$nominal)
    )
    if (is.null(lca_identification(lca_problem(course$responses, model)))) model
  },
  search = function(model, course, from, starts) {
    given <- if (identical(from$model, model)) list(from$parameters)
    problem <- lca_problem(course$responses, model)
    found <- lca_estimate(problem, 3L * starts, 6L * starts, as.list(given))
    c(found, list(model = model, coding = course$responses$coding))
  },
  refit = function(solution, persons) {
    lca_estimate(lca_problem(persons, solution$model), 0L, given = list(solution$parameters))$logLik
  },
  rows = function(solution, persons) {
    lca_row_loglik(solution$problem, solution$parameters, persons$codes)
  },
  draw = function(solution, n) {
    classes <- sample.int(length(solution$sizes), n, TRUE, solution$sizes)
    lca_draw_codes(lca_by_item(solution$probabilities, solution$coding), classes)
  },
  arguments = function(form, course, solution) {
    types <- ifelse(solution$model$ordinal, "ordinal", "nominal")
    cells <- lca_cells(course$responses$coding)
    class <- c(col(solution$probabilities))
    start <- stats::setNames(c(solution$sizes, solution$probabilities), c(
      term_names("pi", seq_len(form$classes)), term_names("p", cells$item, cells$category, class)
    ))
    list("fitLCA", classes = form$classes, type = by_item_or_one(types, course), start = start)
  }
)

by_item_or_one <- function(values, course) {
  if (length(unique(values)) == 1) values[[1]] else stats::setNames(values, names(course$binary))
}
