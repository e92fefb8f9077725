# The race of compareStructures(). A runner is a candidate that has been fitted: its `form`, `model`
# (a label), `kind`, `solution` and `criterion`, which is BIC plus the cost of what was found in the
# data. One that grew until `classes` or `factors` stopped it has the `lastGain` of that step.

# The `course`, with the sets found on the way; all `runners`; and the `finalists` by kind.
run_race <- function(course, step = function(label) NULL) {
  race <- new.env(parent = emptyenv())
  race$course <- course
  race$runners <- race$gains <- list()
  race$step <- step
  race$slope_gain <- 0
  trait <- follow_lineage(race, new_lineage(new_form(), "link"))
  if (!any(course$nominal)) {
    slopes <- trait$solution$estimate$values[trait$solution$model$slots$kind == "a"]
    levels <- split_in_two(stats::setNames(slopes, names(course$binary)))
    race$course$sets$foundSlopes <- item_set(levels)
    equal <- enter(race, change_form(trait$form, slopes = "equal"), trait)
    race$slope_gain <- 2 * (trait$solution$logLik - equal$solution$logLik) / course$effect
  }
  for (lineage in first_lineages(race$course, trait$form)) follow_lineage(race, lineage)
  # Then the leader is challenged, and the best of each kind refined, until nothing changes.
  for (round in 1:4) {
    before <- lapply(structure_kinds, function(kind) best_runner(race$runners, kind)$model)
    leader <- best_runner(race$runners)
    for (lineage in rival_lineages(leader$form, race$course)) follow_lineage(race, lineage, leader)
    for (kind in structure_kinds) {
      if (round == 1) seek_testlets(race, best_runner(race$runners, kind))
      form <- best_runner(race$runners, kind)$form
      if (!is.null(form)) follow_lineage(race, new_lineage(form, moves_of(form)))
    }
    after <- lapply(structure_kinds, function(kind) best_runner(race$runners, kind)$model)
    if (identical(before, after)) break
  }
  finalists <- lapply(stats::setNames(nm = structure_kinds), function(kind) {
    best <- best_runner(race$runners, kind)
    if (is.null(best)) abort_saltus("These items identify no {kind} model, so there is no verdict.")
    close <- best$criterion < min(criteria(race$runners)) + 100
    if (best$form$classes > 1 && close) enter(race, best$form, best, thorough = TRUE) else best
  })
  list(course = race$course, runners = race$runners, finalists = finalists)
}

runner_gaps <- function(runner, course) {
  correlation_gaps(course, form_engine(runner$form, course)$draw(runner$solution, 5000))
}

# What a runner leaves of the items' correlations may show testlets that the first search missed.
seek_testlets <- function(race, runner) {
  course <- race$course
  if (is.null(runner) || runner$form$factors > 1 || "given" %in% names(course$testlets)) {
    return(NULL)
  }
  own <- course$testlets[[runner$form$testlets]]
  found <- more_testlets(runner_gaps(runner, course), own, log(course$persons))
  if (!is.null(found) && !any(vapply(course$testlets, identical, TRUE, found))) {
    name <- paste0("testlets", length(course$testlets) + 1)
    race$course$testlets[[name]] <- found
    form <- form_with_testlets(runner$form, name)
    follow_lineage(race, new_lineage(form, if (form$classes > 1) "fewer"), runner)
  }
}

criteria <- function(runners) vapply(runners, `[[`, 0, "criterion")

best_runner <- function(runners, kinds = structure_kinds) {
  own <- Filter(function(runner) isTRUE(runner$kind %in% kinds), runners)
  if (length(own) > 0) own[[which.min(criteria(own))]]
}

# The runner of `form`, which is fitted from the runner `from` unless it has been. NULL if the form
# has no model.
enter <- function(race, form, from = NULL, thorough = FALSE) {
  course <- race$course
  label <- form_label(form, course)
  if (!thorough && label %in% c(names(race$runners), race$void)) {
    return(race$runners[[label]])
  }
  engine <- form_engine(form, course)
  none <- function(error) NULL
  model <- rlang::try_fetch(engine$build(form, course),
    saltus_error_memory = rlang::cnd_signal, saltus_error_identification = none,
    saltus_error_limit = none
  )
  if (is.null(model)) {
    return(NULL)
  }
  race$step(label)
  starts <- as.integer(if (thorough) 2 + form$classes else 2)
  solution <- rlang::try_fetch(
    engine$search(model, course, from$solution, starts),
    saltus_error_memory = rlang::cnd_signal, error = function(error) abort_unfitted(label, error)
  )
  if (is.null(solution) || solution$npar >= prod(category_counts(course$responses$coding))) {
    race$void <- c(race$void, label)
    return(race$runners[[label]])
  }
  race$runners[[label]] <- list(
    form = form, model = label, kind = form_kind(form), solution = solution,
    lastGain = race$runners[[label]]$lastGain %||% 0, searchCost = search_cost(form, course),
    criterion = search_cost(form, course) + log(course$persons) * solution$npar -
      2 * solution$logLik / course$effect
  )
}

# A verdict must not depend on which models could be fitted.
abort_unfitted <- function(label, error) {
  abort_saltus(c(
    "There is no verdict, because {.val {label}} could not be fitted.",
    i = "{conditionMessage(error)}"
  ), "numerical")
}

# Makes each move in turn, and keeps it if it lowers the criterion. Gives the last runner.
follow_lineage <- function(race, lineage, from = NULL) {
  current <- if (!is.null(lineage)) enter(race, lineage$form, from)
  for (move in if (!is.null(current)) lineage$moves) {
    gain <- Inf
    while (is_hopeful(race, current, move, gain)) {
      forms <- next_forms(current$form, move, race$course)
      best <- best_runner(lapply(forms, enter, race = race, from = current))
      if (is.null(best)) break
      gain <- current$criterion - best$criterion
      added <- isTRUE(current$form[[move]] %in% c("", "none"))
      if (added) race$gains[[move]] <- max(race$gains[[move]], gain)
      if (gain <= 0) break
      current <- best
      capped <- move %in% c("classes", "factors") && best$form[[move]] == race$course[[move]]
      if (capped) race$runners[[best$model]]$lastGain <- gain
      if (!move %in% growing_moves) break
    }
  }
  current
}

# Whether a move may bring `current` to the front. `gain` is what it has just brought. Growth brings
# less at each step, and guessing, testlets and free slopes about as much as they have brought other
# forms.
is_hopeful <- function(race, current, move, gain) {
  price <- log(race$course$persons)
  reach <- 50 + price * length(race$course$binary)
  behind <- current$criterion - min(criteria(race$runners))
  shown <- race$gains[[move]] %||% Inf
  switch(move,
    classes = ,
    factors = ,
    found = behind < 4 * gain + reach || current$form$family == "lca",
    guessing = shown > 0 && behind < shown + reach,
    testlets = shown > -2 * price && behind < 2 * shown + reach,
    slopes = behind < reach + race$slope_gain * (current$form$slopes == "equal"),
    differ = behind < 30 && current$form$classes == 2 && current$form$testlets == "",
    behind < reach
  )
}
