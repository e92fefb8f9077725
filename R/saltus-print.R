# What a Saltus fit says about itself, in words and tables.

saltus_overview <- function(fit, level) {
  problems <- saltus_problems(fit)
  stages <- checkStages(fit)
  list(
    title = saltus_title(fit$model, stages), facts = saltus_facts(fit), stages = stages,
    estimates = tidy(fit, level), kinds = layout_kinds(saltus_layout(fit$model)), level = level,
    verdict = c(if (fit$converged) saltus_convergence(fit), problems)
  )
}

saltus_title <- function(model, stages) {
  noun <- if (are_stages(stages)) "stages" else "classes"
  classes <- if (model$classes == 1) "no stages" else paste(model$classes, noun)
  dimensions <- cli::pluralize("{count_dimensions(model)} dimension{?s}")
  paste0("Saltus model: ", classes, ", ", dimensions)
}

saltus_facts <- function(fit) {
  model <- fit$model
  binary <- if (model$itemType == "2pl") "2PL" else "Rasch"
  types <- ifelse(model$steps > 1, "partial-credit", binary)
  list_terms <- function(design) if (!is.null(design)) toString(names(design$centre))
  c(
    person_facts(fit$responses),
    Items = format_items(model$items$item, types, fit$responses),
    Difficulties = describe_difficulties(model),
    Testlets = if (!is.null(model$items[["testlet"]])) format_names(levels(model$items$testlet), 6),
    Guessing = if (any(model$guessing > 0)) {
      paste(unique(signif(range(model$guessing[model$guessing > 0]), 3)), collapse = " to ") |>
        paste("on", cli::pluralize("{sum(model$guessing > 0)} item{?s}"))
    },
    Covariance = if (model$covariance == "equal" && model$classes > 1) "equal in all classes",
    `Class covariates` = list_terms(model$covariates$class),
    `Trait covariates` = list_terms(model$covariates$trait),
    class_facts(fit$classNames), constraint_facts(model$constraints),
    Reference = if (base_class(model) > 1) {
      sprintf("mu and tau compare with class %d", base_class(model))
    },
    Method = paste0(
      if (fit$method == "ml") {
        "maximum likelihood"
      } else {
        cli::pluralize("Bayesian, {model$prior$type} prior, {ncol(fit$draws)} chain{?s} of ",
                       "{format_count(nrow(fit$draws))} draws")
      },
      if (model$integration == "ep") "; traits integrated by expectation propagation",
      if (fit$method == "bayes" && !is.null(fit$scaling)) "; draws rescaled to the design"
    ),
    Mode = if (!is.null(fit$picked)) {
      sprintf(
        "%d alone, which holds %s of the posterior", fit$picked$mode,
        format_percent(fit$picked$share)
      )
    },
    if (fit$method == "ml") {
      error <- if (isTRUE(fit$logLik.se > 0)) mirt_describe_error(fit)
      c(likelihood_facts(fit, error), Starts = format_starts(fit$starts))
    }
  )
}

describe_difficulties <- function(model) {
  if (is.null(model$design)) {
    return("free for each item, so no random item error")
  }
  factors <- if (length(model$design$labels) > 0) toString(model$design$labels) else "one mean"
  error <- if (model$itemError) "with random item error" else "with no random item error"
  paste0("from ", factors, ", ", error, if (is.null(model$prior)) " (ML fits have none)")
}

saltus_convergence <- function(fit) {
  if (fit$method == "ml") {
    return("The search converged.")
  }
  overall <- glance(fit)
  sprintf(
    "The chains converged: largest R-hat %.3f, smallest ESS %s bulk and %s tail, no divergences.",
    overall$rhat, format_count(round(overall$ess_bulk)), format_count(round(overall$ess_tail))
  )
}

# Sentences on what is wrong with a fit. They are raised as warnings and repeated in printouts.
saltus_problems <- function(fit) {
  as.character(c(
    if (!fit$separated) {
      paste(
        "The classes are not separated: one class does as well by BIC, or two classes hardly",
        "differ, or one is nearly empty. Do not read them as stages. Compare with fewer",
        "classes."
      )
    },
    if (!fit$converged) saltus_convergence_problem(fit),
    if (blends_modes(fit)) {
      sprintf(
        "The posterior has several modes, of which the heaviest holds %s, and the estimates %s",
        format_percent(mean(fit$modeOf == 1)),
        "average over them. To read one solution, use pickMode()."
      )
    },
    if (length(fit$model$unseen) > 0) {
      paste0(
        "Nobody answered items of both dimensions, so these are not identified: ",
        format_names(fit$model$unseen, 8), "."
      )
    },
    if (length(fit$boundary) > 0) {
      paste0(
        "On the boundary, and so without a standard error: ",
        format_names(sprintf("%s = %s", fit$boundary, round(coef(fit)[fit$boundary], 2)), 12),
        ". A correlation of 1 means that two traits act as one in that class, and an SD of 0 that",
        " its members do not differ",
        if (any(startsWith(fit$boundary, "sd_testlet"))) ", or that a testlet has no effect", "."
      )
    },
    saltus_penalised_problem(fit),
    if (isTRUE(fit$logLik.se > mirt_tolerance(fit$nobs))) {
      sprintf("The integration error is still %.2f with the most points allowed.", fit$logLik.se)
    },
    if (length(fit$unidentified) > 0) {
      paste0(
        "The likelihood has no finite peak in ", format_names(fit$unidentified, 8),
        ", so these have no standard error. A Bayesian fit keeps them finite."
      )
    }
  ))
}

saltus_convergence_problem <- function(fit) {
  if (fit$method == "ml") {
    return(search_problem(fit$starts, "Try more starts, a simpler model or method = \"bayes\"."))
  }
  faults <- paste(sampling_faults(fit), collapse = "; ")
  if (!nzchar(faults)) {
    return(search_problem(fit$starts, "Raise starts."))
  }
  paste0("The chains have not converged: ", faults, ". ", if (chains_disagree(fit)) {
    paste(
      "They sit in several modes that could not be weighed, so do not interpret the estimates.",
      "Use fewer classes."
    )
  } else if (has_swapped_labels(fit)) {
    paste0(
      "The terms of those classes are blends. ",
      if (length(fit$modeShares) > 1) "Use pickMode(), or fewer classes." else "Use fewer classes."
    )
  } else if (isTRUE(fit$control$run_on) && is.null(fit$picked)) {
    "They have run on as far as they do unasked. Set draws higher, or use fewer classes."
  } else {
    "Raise draws and warmup, or simplify the model."
  })
}

print_saltus_overview <- function(x, items) {
  print_title(x$title, x$facts)
  if (is.character(x$stages)) print_note(x$stages) else print_stages(x$stages)
  sections <- list(
    `Classes` = c("tau", "pi"), `Traits` = c("mu", "sd", "cor"), `Testlets` = "sd_testlet",
    `Covariates` = c("gamma", "delta"),
    `Design factors` = c("b", "sd_item"), `Items` = if (items) c("beta", "step", "a")
  )
  shown <- x$estimates[if (items) names(x$estimates) != "className" else 1:5]
  # Shorter headings leave room for the diagnostics within 80 characters.
  if (ncol(shown) > 5) names(shown)[4:5] <- c("low", "high")
  digits <- c(2, rhat = 3, ess_bulk = 0, ess_tail = 0)
  interval <- sprintf(" (%s%% intervals)", 100 * x$level)
  for (heading in names(sections)) {
    rows <- x$kinds %in% sections[[heading]]
    if (!any(rows)) next
    print_table(shown[rows, ], paste0(heading, interval), digits)
    interval <- ""
  }
  if (!is.null(x$meanModalProbability)) {
    print_note(sprintf(
      "A person's most likely class has a mean probability of %.2f.", x$meanModalProbability
    ))
  }
  print_note(x$verdict)
}
