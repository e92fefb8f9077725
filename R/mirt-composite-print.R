# What a composite fit says of itself.

# Sentences on what is wrong with a fit, named by the kind of warning.
composite_problems <- function(fit) {
  model <- fit$model
  cells <- mirt_cells(fit)
  say <- function(found, text) if (length(found) > 0) sprintf(text, format_names(unique(found), 12))
  fit$heywood <- names(model$types)[rowSums(composite_steep_items(model, cells)) > 0]
  c(
    mirt_problems(fit),
    rare = say(composite_rare_answers(fit), paste(
      "Too few persons gave these answers for their parameters to be trusted, and a weak prior",
      "keeps them finite: %s. Merge or drop them."
    )),
    weak = say(composite_weak_products(fit), paste(
      "The parts of these product items are weakly identified, with standard errors over 1: %s.",
      "More persons, and items that measure each trait alone, would help."
    )),
    classes = composite_class_problem(fit)
  )
}

# Options that under 10 persons chose, and categories that a group with an intercept for them never
# used.
composite_rare_answers <- function(fit) {
  model <- fit$model
  responses <- fit$responses
  grouped <- identical(model$by, "group")
  apart <- grouped & (model$free | !"intercepts" %in% model$equal)
  weights <- if (is.null(responses$survey)) responses$weights else 1 + 0 * responses$weights
  unlist(lapply(which(apart | model$kinds %in% 4:5), function(j) {
    group <- if (apart[j]) fit$covariates$group else 1L
    size <- model$categories[j]
    codes <- responses$codes[, j] + size * (group - 1L)
    counts <- mirt_counts(list(codes = cbind(codes), weights = weights), size * max(group))
    counts <- matrix(counts[[1]], size)
    rare <- counts < (if (model$kinds[j] %in% 4:5) 10 else 0.5) & colSums(counts)[col(counts)] > 0
    if (!any(rare)) {
      return(NULL)
    }
    where <- if (apart[j]) paste(" in", model$labels[col(counts)[rare]]) else ""
    labels <- responses$coding[[j]]$labels[row(counts)[rare]]
    sprintf("%s = %s%s (%s)", names(model$types)[j], labels, where, format_count(counts[rare]))
  }))
}

# A distractor's choosers lead by the model's mean of the item's trait, and by more than the error
# of a difference of means.
composite_doubtful_keys <- function(fit) {
  model <- fit$model
  keyed <- which(mirt_keyed(model))
  if (length(keyed) == 0) {
    return(NULL)
  }
  groups <- split(seq_along(fit$covariates$group), fit$covariates$group)
  sums <- Reduce(`+`, lapply(groups, function(persons) {
    nodes <- mirt_nodes(fit, persons, keyed, 0.3)
    item <- rep(keyed, model$categories[keyed])
    theta <- tcrossprod(nodes$theta, model$pattern / rowSums(model$pattern))[, item, drop = FALSE]
    counts <- nodes$p * nodes$weights * sum(fit$responses$weights[persons])
    cbind(colSums(counts), colSums(counts * theta))
  }))
  item <- rep(keyed, model$categories[keyed])
  key <- match(item, item)
  n <- sums[, 1] * colMeans(!is.na(fit$responses$codes))[item]
  means <- sums[, 2] / sums[, 1]
  doubtful <- n >= 10 & means - means[key] > sqrt(1 / n + 1 / n[key])
  labels <- unlist(lapply(fit$responses$coding[keyed], `[[`, "labels"))
  sprintf("%s (%s over %s)", names(model$types)[item], labels, labels[key])[doubtful]
}

composite_weak_products <- function(fit) {
  model <- fit$model
  if (any(model$types == "product")) {
    item <- model$slots$item[model$terms$slot]
    errors <- std_errors(vcov(fit))[seq_along(item)]
    free <- !model$terms$term %in% names(model$constraints$fixed)
    weak <- model$types[item] %in% "product" & free & (is.na(errors) | errors > 1)
    names(model$types)[sort(item[weak])]
  }
}

composite_class_problem <- function(fit) {
  model <- fit$model
  if (model$shape$classes == 1) {
    return(NULL)
  }
  persons <- fit$nobs * coef(fit)[term_names("pi", model$labels)]
  gaps <- if (composite_is_placed(model)) {
    stats::dist(t(fit$estimate$values[model$slots$kind == "mu", , drop = FALSE]))
  }
  if (min(persons) < 10) {
    sprintf(
      "Class %d holds only about %s persons, so there may be too many classes.", which.min(persons),
      format_count(min(persons))
    )
  } else if (any(gaps < 0.02)) {
    "Two classes lie at the same place, so their shares are not identified. Use fewer classes."
  }
}

#' @export
print.mirt_composite <- function(x, ...) {
  composite_print(x, tidy(x))
  if (length(x$model$types) > 40) {
    print_note("itemTable() gives the items' parameters.")
  } else {
    table <- itemTable(x)
    table <- table[!endsWith(names(table), ".se") & names(table) != "type"]
    print_table(table, composite_item_heading(x$model, names(table)), 2)
  }
  composite_print_notes(x)
  invisible(x)
}

composite_item_heading <- function(model, columns) {
  letters <- c(a = "slopes (a)", b = "difficulties (b)", d = "intercepts (d)", g = "guessing (g)")
  paste0(
    "Items: ", toString(letters[names(letters) %in% substr(columns, 1, 1)]),
    if (any(model$kinds == 4)) {
      if (any(mirt_keyed(model))) {
        "; each option against the key"
      } else {
        "; each option against the first"
      }
    } else if (any(model$kinds == 5)) {
      "; each distractor against the first"
    }
  )
}

#' @export
summary.mirt_composite <- function(object, conf.level = 0.95, ...) {
  structure(
    list(
      fit = object, estimates = tidy(object, conf.level = conf.level, ...),
      traits = if (mirt_has_traits(object)) {
        data.frame(trait = colnames(object$slopes), reliability = unname(mirt_reliability(object)))
      }
    ),
    class = "summary.mirt_composite"
  )
}

#' @export
print.summary.mirt_composite <- function(x, ...) {
  composite_print(x$fit, x$estimates)
  if (!is.null(x$traits)) print_table(x$traits, "Reliability of the EAP scores", 2)
  items <- composite_term_kinds(x$fit$model) %in% c("a", "d", "g", "shift")
  source <- if (is.null(x$fit$scaling)) "observed information" else "survey design"
  print_table(x$estimates[items, 1:5], paste("Items, with errors from the", source))
  mirt_print_guessing_note(x$estimates)
  composite_print_notes(x$fit)
  invisible(x)
}

composite_print <- function(fit, estimates) {
  model <- fit$model
  shape <- c(
    normal = "", skewed = ", skewed", symmetric = ", symmetric, with free tails",
    points = ", with each class at one place"
  )
  traits <- paste0(mirt_describe_traits(fit), shape[[model$density]])
  if (composite_is_placeless(model)) traits <- "none; each class has its own level on each item"
  print_title("Item response model", c(
    person_facts(fit$responses), Items = mirt_describe_items(fit),
    Traits = traits, composite_cell_facts(fit),
    Testlets = if (length(model$testlets) > 0) format_names(model$testlets, 12),
    if (is.null(model$anchored)) {
      constraint_facts(model$constraints)
    } else {
      composite_anchor_facts(model)
    },
    likelihood_facts(fit, mirt_describe_error(fit)),
    Starts = if (fit$starts$tried > 1) format_starts(fit$starts)
  ))
  others <- !composite_term_kinds(model) %in% c("a", "d", "g", "shift")
  if (any(others)) {
    print_table(estimates[others, 1:5], "The population, with 95% intervals")
    if (anyNA(estimates$std.error[others & !estimates$term %in% names(model$constraints$fixed)])) {
      print_note("A term with no standard error is on a boundary, or the data do not determine it.")
    }
  }
}

composite_anchor_facts <- function(model) {
  items <- names(model$types)[unique(sort(model$slots$item[model$anchored]))]
  c(Fixed = paste0(format_names(items, 12), ", as in an earlier fit, whose scale this one has"))
}

composite_cell_facts <- function(fit) {
  model <- fit$model
  if (is.null(model$by)) {
    return(NULL)
  }
  shared <- if (length(model$equal) == 0) "nothing" else paste(model$equal, collapse = " and ")
  if (any(model$free)) {
    shared <- paste0(shared, ", but for ", format_names(names(model$types)[model$free]))
  }
  c(
    if (model$by == "group") {
      c(Groups = format_groups(model$labels, fit$covariates$group, fit$responses$weights))
    } else {
      class_facts(fit$classNames) %||% c(Classes = length(model$labels))
    },
    Shared = if (!model$shape$points) shared
  )
}

composite_print_notes <- function(fit) {
  model <- fit$model
  origins <- unlist(unname(model$origins))
  estimated <- function(kind) any(model$map$index[model$slots$kind == kind, ] > 0)
  print_note(c(
    if (!is.null(model$by) && !model$shape$points && is.null(model$anchored)) {
      if (estimated("mu")) {
        sprintf(
          "The reference, %s %s, has mean 0 and SD 1.", model$by, model$labels[model$reference]
        )
      } else {
        sprintf("No intercepts are shared, so the traits' means do not compare across %s.",
          c(group = "groups", class = "classes")[[model$by]]
        )
      }
    },
    if (estimated("delta")) {
      sprintf(
        "delta is the change in a trait, in %s, for a unit of a covariate.",
        composite_delta_unit(model)
      )
    },
    if (length(origins) > 0) {
      sprintf(
        "Covariates that are never near 0 are measured from: %s.",
        toString(unique(paste(names(origins), "=", origins)))
      )
    },
    composite_rival_note(fit), unname(fit$problems)
  ))
}

composite_delta_unit <- function(model) {
  sds <- model$map$index[model$slots$kind == "sd", , drop = FALSE]
  if (any(sds[, model$reference] > 0)) {
    "the units of the earlier fit's scale"
  } else if (!is.null(model$by)) {
    sprintf("residual SDs of %s %s", model$by, model$labels[model$reference])
  } else {
    "residual SDs"
  }
}

composite_rival_note <- function(fit) {
  if (is.null(fit$rival)) {
    return(NULL)
  }
  lead <- fit$rival$BIC - stats::BIC(fit)
  paste(
    sprintf(
      "One class with free slopes (2PL) has log-likelihood %s, %d parameters and BIC %s.",
      format_number(fit$rival$logLik), as.integer(fit$rival$npar), format_number(fit$rival$BIC, 1)
    ),
    if (lead > 0 && length(fit$unbounded) > 0) {
      sprintf("These %d classes have a lower BIC, but unbounded terms.", length(fit$model$labels))
    } else if (lead > 0) {
      sprintf("These %d classes beat it by %s.", length(fit$model$labels), format_number(lead, 1))
    } else {
      sprintf(
        "It beats these %d classes by %s, so they may reflect no more than unequal slopes.",
        length(fit$model$labels), format_number(-lead, 1)
      )
    }
  )
}

#' @export
glance.mirt_class_set <- function(x, ...) stack_fits(x, glance.mirt_fit)

#' @export
anova.mirt_class_set <- function(object, ...) mirt_anova_by_size(object, "class", "classes")

#' @export
print.mirt_class_set <- function(x, ...) {
  table <- glance(x)
  print_title("Item response models by number of classes", c(
    person_facts(x[[1]]$responses), Items = mirt_describe_items(x[[1]])
  ))
  print_table(table[c("classes", "npar", "logLik", "AIC", "BIC", "converged")], digits = 1)
  best <- x[[order(replace(eligible_values(table, "BIC"), table$classes == 1, NA))[1]]]
  problems <- Map(function(fit, size) sprintf("At %s: %s", size, fit$problems), x, names(x))
  print_note(c(format_lowest(table), composite_rival_note(best), unlist(problems)))
  invisible(x)
}
