# What a fit says of its groups, classes, covariates, anchors and options.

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

mirt_print_items <- function(fit) {
  if (length(fit$model$types) > 40) {
    return(print_note("itemTable() gives the items' parameters."))
  }
  table <- itemTable(fit)
  table <- table[!endsWith(names(table), ".se") & names(table) != "type"]
  print_table(table, composite_item_heading(fit$model, names(table)), 2)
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

mirt_print_notes <- function(fit) {
  model <- fit$model
  origins <- unlist(unname(model$origins))
  estimated <- function(kind) any(model$map$index[model$slots$kind == kind, ] > 0)
  linked <- !model$shape$points && any(mirt_is_linked(model, "mu"), mirt_is_linked(model, "sd"))
  moved <- !all(is.na(model$map$term[model$slots$kind %in% c("mu", "sd"), model$reference]))
  print_note(c(
    mirt_identification_notes(model),
    if (linked && is.null(model$anchored) && !mirt_is_standard(model)) {
      "The constraints on the items identify the means and SDs that are estimated here. Any that is
       not listed is 0 or 1. To hold one at a value, name it in fixed."
    },
    if (!is.null(model$by) && !model$shape$points && !linked && !moved) {
      if (any(model$map$conventions$mu != seq_along(model$map$conventions$mu))) {
        sprintf(
          "The reference, %s %s, has mean 0 and SD 1.", model$by, model$labels[model$reference]
        )
      } else {
        sprintf("No intercepts are shared, so the traits' means do not compare across %s.",
          mirt_cell_nouns[[model$by]]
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
    composite_rival_note(fit), unname(fit$problems %||% mirt_problems(fit))
  ))
}

composite_delta_unit <- function(model) {
  if (!is.null(model$anchored)) {
    "the units of the earlier fit's scale"
  } else if (!all(is.na(model$map$term[model$slots$kind == "sd", model$reference]))) {
    "the units that the constraints set"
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
glance.mirt_class_set <- function(x, ...) stack_fits(x, mirt_glance)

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
