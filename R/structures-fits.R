# The finalists of compareStructures() as ordinary fits, and the held-out scores of their kinds.

# Calls a family's fitter on the answers of the `input`. Its warnings stay with the fit.
fit_input <- function(fitter, input, arguments, search) {
  read <- list(items = names(input$responses$coding), reverse = c(input$responses$reversed, NA))
  fit <- suppressWarnings(classes = "saltus_warning", do.call(
    fitter, c(list(data = input$table, weights = input$sample), read, arguments, search)
  ))
  given <- as.list(input$call)
  shared <- intersect(c("data", "weights", "weightType", "cluster", "strata", "na"), names(given))
  replace(fit, "call", list(as.call(c(as.name(fitter), given[shared], arguments, read))))
}

# The mean design effect of the model with one trait.
design_effect <- function(input, seed) {
  if (is.null(input$responses$survey)) {
    return(1)
  }
  types <- ifelse(input$types[names(input$responses$coding)] == "nominal", "nominal", "auto")
  fit_input("fitMIRT", input, list(itemType = types), list(seed = seed))$scaling
}

# The finalist's model, fitted to everyone. The race has searched, so the fewest starts will do.
public_fit <- function(runner, course, input, seed) {
  arguments <- form_engine(runner$form, course)$arguments(runner$form, course, runner$solution)
  starts <- if (arguments[[1]] == "fitMIRT" && runner$form$classes > 1) 0 else 1
  search <- list(start = arguments$start, starts = starts, maxStarts = starts, seed = seed)
  arguments$start <- NULL
  fit <- fit_input(arguments[[1]], input, arguments[-1], search)
  if (!fit$converged && runner$form$classes > 1) with_search(fit, runner$solution) else fit
}

# The means and SDs of a fit that have run off, as they do where the reference class's SD vanishes.
# Its other unbounded terms stand for answers that a class never gives, and a weak prior holds them.
runaway_traits <- function(fit) {
  terms <- grep("^(mu|sd|sd_testlet)\\[", runaway_terms(fit), value = TRUE)
  Filter(function(term) abs(fit$coefficients[[term]]) > 10, terms)
}

# Adds the finalists' `fits` to the race. A leader with such terms gives way to the next candidate
# of its kind that has none, if that one still leads. Those in between are dropped.
fit_finalists <- function(race, fit) {
  race$fits <- lapply(race$finalists, fit)
  kind <- best_runner(race$finalists)$kind
  if (length(runaway_traits(race$fits[[kind]])) == 0) {
    return(race)
  }
  values <- sort(criteria(race$runners))
  rival <- min(criteria(race$finalists[names(race$finalists) != kind]))
  ahead <- names(values)[values < rival]
  for (label in ahead[-1]) {
    refit <- fit(race$runners[[label]])
    if (length(runaway_traits(refit)) > 0) next
    race$finalists[[kind]] <- race$runners[[label]]
    race$fits[[kind]] <- refit
    race$runners[ahead[seq_len(match(label, ahead) - 1)]] <- NULL
    break
  }
  race
}

with_search <- function(fit, solution) {
  fit$starts <- solution$starts
  fit$converged <- solution$converged && best_recurred(solution$starts)
  if (inherits(fit, "saltus_fit")) fit$startsAtBest <- solution$starts$best
  if (inherits(fit, "mirt_fit")) fit$problems <- mirt_problems(fit)
  fit
}

# Persons x kinds: each person's log-likelihood under the finalists of a race that was run without
# that person's fold. So no start, item group or choice of model has seen it.
held_out_scores <- function(responses, settings, folds, seed, threads) {
  unit <- vctrs::vec_group_id(responses$survey$unit[responses$rows] %||% seq_along(responses$rows))
  if (max(unit) < folds) {
    abort_saltus("There are too few clusters for {folds} folds, since each is held out whole.")
  }
  fold <- with_seed(seed, sample(rep_len(seq_len(folds), max(unit))))[unit]
  runs <- run_replicates(folds, function(held) {
    race <- run_race(new_course(subset_responses(responses, fold != held), settings))
    persons <- subset_responses(responses, fold == held)
    do.call(cbind, lapply(race$finalists, function(runner) {
      form_engine(runner$form, race$course)$rows(runner$solution, persons)
    }))
  }, seed, threads, "Cross-validating")
  if (runs$failed > 0) abort_saltus("Some folds could not be fitted. Use fewer.", "numerical")
  do.call(rbind, runs$results)[order(order(fold)), ]
}

# A row for each kind: its `logScore`, and the difference from that of the `leader` with its error.
held_out_table <- function(scores, responses, leader) {
  differences <- scores - scores[, leader]
  data.frame(
    logScore = colSums(responses$weights * scores),
    deltaLogScore = colSums(responses$weights * differences),
    std.error = apply(differences, 2, function(x) {
      centred <- cbind(x - stats::weighted.mean(x, responses$weights))
      sqrt(drop(total_variance(centred, responses)))
    })
  )
}
