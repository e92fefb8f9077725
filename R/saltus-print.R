# What a Saltus fit says about itself, in words and tables.

saltus_overview <- function(fit, level) {
  problems <- saltus_problems(fit)
  list(
    title = saltus_title(fit$model), facts = saltus_facts(fit), stages = saltus_stages(fit),
    estimates = tidy(fit, level), kinds = layout_kinds(saltus_layout(fit$model)), level = level,
    verdict = c(if (fit$converged) saltus_convergence(fit), problems)
  )
}

saltus_title <- function(model) {
  stages <- if (model$classes == 1) "no stages" else paste(model$classes, "stages")
  dimensions <- cli::pluralize("{nlevels(model$items$dimension)} dimension{?s}")
  paste0("Saltus model: ", stages, ", ", dimensions)
}

saltus_facts <- function(fit) {
  model <- fit$model
  binary <- if (model$itemType == "2pl") "2PL" else "Rasch"
  types <- ifelse(model$steps > 1, "partial-credit", binary)
  list_terms <- function(design) if (!is.null(design)) toString(names(design$centre))
  c(
    Persons = format_persons(fit$responses),
    Items = format_items(model$items$item, types, fit$responses$dropped),
    Difficulties = describe_difficulties(model),
    `Class covariates` = list_terms(model$covariates$class),
    `Trait covariates` = list_terms(model$covariates$trait),
    Method = paste0(
      if (fit$method == "ml") {
        "maximum likelihood"
      } else {
        cli::pluralize("Bayesian, {model$prior$type} prior, {fit$control$chains} chain{?s} of ",
                       "{format_count(fit$control$draws)} draws")
      },
      if (model$integration == "ep") "; traits integrated by expectation propagation"
    ),
    if (fit$method == "ml") {
      c(likelihood_facts(fit), Starts = format_starts(fit$startsAtBest, fit$control$starts))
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

# The rank of each class among the stages, from 1 for the lowest.
stage_ranks <- function(model) {
  if (model$reference == "highest") rev(seq_len(model$classes)) else seq_len(model$classes)
}

stage_names <- function(model) {
  ranks <- stage_ranks(model)
  names <- if (model$classes == 2) {
    c("lower stage", "higher stage")
  } else {
    c("lowest stage", sprintf("stage %d", seq_len(model$classes)[-c(1, model$classes)]),
      "highest stage")
  }
  if (model$classes == 1) "only class" else names[ranks]
}

saltus_stages <- function(fit) {
  model <- fit$model
  layout <- saltus_layout(model)
  shares <- coef(fit)[layout$pi$term]
  vapply(seq_along(shares), function(g) {
    own <- layout$tau[layout$tau$g == g, ]
    tau <- tapply(coef(fit)[own$term], own$h, mean)
    gaps <- sprintf("item group %s is %.1f logits %s", names(tau), abs(tau),
                    ifelse(tau < 0, "harder", "easier"))
    paste0(
      sprintf("Class %d is %s%s (%s of persons)", g,
              if (startsWith(stage_names(model)[g], "stage")) "" else "the ",
              stage_names(model)[g], format_percent(shares[g])),
      if (g > 1) paste0(": at equal traits, ", paste(gaps, collapse = " and "), " than in class 1"),
      "."
    )
  }, "")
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
        "The classes are not separated: the data give no clear sign of this many stages, so do not",
        "interpret them. Compare with fewer item groups or with classes = 1."
      )
    },
    if (!fit$converged && fit$method == "ml") {
      "The search did not converge. Try more starts, a simpler model or method = \"bayes\"."
    },
    if (!fit$converged && fit$method == "bayes") {
      paste0(
        "The chains have not converged: ",
        paste(sampling_faults(fit$diagnostics, fit$sampler), collapse = "; "),
        ". Raise draws and warmup, or simplify the model."
      )
    },
    if (length(fit$boundary) > 0) {
      paste0(
        "On the boundary, and so without a standard error: ",
        toString(sprintf("%s = %s", fit$boundary, round(coef(fit)[fit$boundary], 2))),
        ". A correlation of 1 means that two traits act as one in that class, and an SD of 0 that",
        " its members do not differ."
      )
    },
    if (length(fit$unidentified) > 0) {
      paste0(
        "The likelihood has no finite peak in ", format_names(fit$unidentified, 8),
        ", so these have no standard error. A Bayesian fit keeps them finite."
      )
    }
  ))
}

print_saltus_overview <- function(x, items) {
  print_title(x$title, x$facts)
  print_note(x$stages)
  sections <- list(
    `Stages` = c("tau", "pi"), `Traits` = c("mu", "sd", "cor"), `Covariates` = c("gamma", "delta"),
    `Design factors` = if (items) c("b", "sd_item"), `Items` = if (items) c("beta", "step", "a")
  )
  shown <- x$estimates[setdiff(names(x$estimates), c(if (!items) "rhat", "ess_bulk", "ess_tail"))]
  # One column for the smaller of the two sizes keeps the tables within 80 characters.
  if ("rhat" %in% names(shown)) shown$ess <- pmin(x$estimates$ess_bulk, x$estimates$ess_tail)
  digits <- c(2, rhat = 3, ess = 0)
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
