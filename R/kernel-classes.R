# The kernels that evaluate a class model. All of them work on the same free parameters `x`, so a
# fit does not record which one estimated it. A kernel is a list of functions:
#   prepare(model, responses, persons)   the `problem` that the others take
#   maximise(problem, run, plan, also, start, se)   the best `x` from a search_plan() and the values
#       in `also`, with its `logLik`, `npar`, `starts`, and whether the optimiser `climbed` to it
#   weaken(problem, bayes)               the problem under another Bayes constant
#   obstacle(problem)                    why the answers cannot determine `x`, or NULL
#   profiles(problem, x)                 features x classes x groups x waves, to match classes by
#   sizes(problem, x)                    classes x groups x waves
#   posterior(problem, x)                `classes`, a row for each distinct person and a column for
#       each class in each wave; the rows' `weights` and `group`; each person's row, `member`; and
#       by person the `tops`, the probabilities of the level-2 classes
#   derivatives(problem, x, run)         functions for the `information` and the persons' `scores`,
#       and under constraints for the `tangent` that takes their coordinates to `x`
#   terms(problem, solution, x, jacobian, table)   their `values` and, if asked, the other two
#   residuals(problem, x, scores)        see lca_residuals()
#   draw(fit, persons)                   see draw_answers()
# Only the terms and the draws follow the `order` in which a solution shows its classes.

choose_class_kernel <- function(model) {
  # EM holds constraints on the terms of one group only.
  by_em <- has_independent_categories(model) && (model$groups == 1 || is.null(model$constraints))
  if (by_em && !isTRUE(getOption("saltus.general_kernel"))) em_kernel() else general_kernel()
}

# The classical model lists its probabilities class by class, as its tables do, and other models
# list them item by item.
is_classical <- function(model) model$groups == 1 && has_independent_categories(model)

# Whether the items are categorical, and depend on the class alone.
has_independent_categories <- function(model) {
  all(model$items$type %in% c("nominal", "ordinal")) && !any(model$items$by_group) &&
    model$waves == 1 && model$tops == 1 && length(c(model$pairs, model$effects)) == 0
}

lca_prepare <- function(model, responses, persons, kernel = choose_class_kernel(model)) {
  c(
    kernel$prepare(model, responses, persons),
    list(kernel = kernel, model = model, responses = responses, persons = persons)
  )
}

lca_problem_of <- function(fit, ...) lca_prepare(fit$model, fit$responses, fit$persons, ...)

# Any model, by Fisher scoring and limited-memory BFGS in src/mixture.
general_kernel <- function() {
  list(
    prepare = function(model, responses, persons) {
      mixture_check_size(model, persons)
      problem <- mixture_problem(model, responses, persons)
      mixture_check_parameters(problem$size, model)
      problem
    },
    maximise = function(problem, run, plan, also, start, se) {
      if (!is.null(start)) also <- c(also, list(mixture_start(problem, start)))
      mixture_estimate(mixture_constrain(problem), run, plan, also)
    },
    weaken = mixture_weaken, obstacle = mixture_obstacle, residuals = mixture_residuals,
    draw = mixture_draw, profiles = mixture_profiles,
    sizes = function(problem, x) {
      sizes <- mixture_flows(problem, problem$model, mixture_laws(problem, x))$sizes
      array(sizes, dim(sizes)[1:3])
    },
    posterior = function(problem, x) {
      found <- mixture_describe(problem, x)
      clustered <- problem$model$tops > 1
      list(
        classes = found$classes, member = problem$member, group = problem$group,
        weights = if (clustered) problem$copies else problem$weights,
        tops = if (clustered) found$tops[problem$unit[problem$member], ]
      )
    },
    derivatives = function(problem, x, run) {
      problem <- mixture_constrain(problem)
      tangent <- mixture_tangent(problem, x)
      list(
        information = function() call_core(mixture_information_cpp(problem, x, run)),
        scores = function() along_tangent(mixture_scores(problem, x), tangent),
        tangent = if (!is.null(tangent)) function() tangent
      )
    },
    terms = function(problem, solution, x, jacobian, table) {
      found <- mixture_terms(problem, solution, cbind(x))
      rows <- seq_along(found$values)
      if (is_classical(problem$model)) {
        rows <- order(match(found$table$kind, found$table$kind), found$table$class)
      }
      list(
        table = vctrs::vec_slice(found$table, rows), values = found$values[rows],
        jacobian = if (jacobian) mixture_jacobian(problem, solution, x)[rows, , drop = FALSE]
      )
    }
  )
}
