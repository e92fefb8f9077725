# The models without stages that a Saltus fit must beat. Both sides are fitted by maximum likelihood
# with a free difficulty for each item, so that neither wins through the item design or the prior.

with_free_items <- function(model) {
  model[c("design", "prior")] <- list(NULL)
  model$itemError <- FALSE
  kinds <- setdiff(names(saltus_layout(model)), c("b", "beta", "step", "a"))
  model$constraints <- saltus_kept_constraints(model, kinds)
  model
}

# By name. Traits for the item groups alone would lose to stages wherever the dimensions differ, so
# one rival keeps those too.
rival_models <- function(model) {
  model$constraints <- model$order <- model$ranks <- NULL
  model$classes <- 1L
  single <- with_free_items(model)
  rivals <- list(`one class` = single)
  if (count_groups(model) == 1) {
    return(rivals)
  }
  with_traits <- function(loadings) replace(single, "loadings", list(loadings))
  by_group <- group_sets(model) > 0
  colnames(by_group) <- seq_len(ncol(by_group))
  if (model$itemType != "2pl") {
    rivals$`one class with a slope per item group` <- replace(single, "itemType", "grouped")
  }
  rivals$`one class with a trait per item group` <- with_traits(by_group)
  if (count_dimensions(model) > 1) {
    crossed <- independent_traits(cross_loadings(model$loadings, by_group))
    if (ncol(crossed) <= 10) {
      rivals$`one class with a trait per dimension and item group` <- with_traits(crossed)
    } else {
      rivals$`one class with the dimensions and a trait per item group` <-
        with_traits(independent_traits(cbind(model$loadings, by_group[, -1])))
    }
  }
  rivals
}

cross_loadings <- function(dimensions, groups) {
  do.call(cbind, lapply(asplit(groups, 2), function(own) dimensions & c(own)))
}

independent_traits <- function(loadings) {
  colnames(loadings) <- seq_len(ncol(loadings))
  loadings[, !colnames(loadings) %in% redundant_dimensions(loadings), drop = FALSE]
}

# A row for each rival, or without `all` for plain one class alone. What predicts the class in
# `model` shifts the traits in a rival. One with too many traits to integrate has no log-likelihood.
fit_rivals <- function(model, persons, all, run) {
  moved <- if (all) persons$class_design[, -1, drop = FALSE]
  persons$trait_design <- independent_traits(cbind(persons$trait_design, moved))
  persons$class_design <- persons$class_design[, 1, drop = FALSE]
  columns <- rep(1, ncol(persons$trait_design))
  model$covariates <- list(trait = list(centre = 0 * columns, scale = columns))
  rivals <- utils::head(rival_models(model), if (all) Inf else 1)
  values <- vapply(rivals, function(rival) {
    if (count_dimensions(rival) > 3 && count_forms(rival) > most_forms) {
      return(c(NA, NA, NA))
    }
    alike <- identical(rival$loadings, model$loadings) && rival$itemType == model$itemType
    if (!alike || length(moved) > 0) rival$integration <- choose_integration(rival, persons)
    likelihood_summary(rival, persons, find_saltus_mode(rival, persons, rough_search(1), run))
  }, c(0, 0, 0))
  values <- unname(values)
  new_table(list(
    model = names(rivals), logLik = values[1, ], npar = values[2, ], logLik.se = values[3, ]
  ))
}

rough_search <- function(starts) list(starts = starts, polish = FALSE)

# The log-likelihood, the number of parameters and the integration error. A score that nobody has
# leaves its steps no finite value, and costs no parameter; nor does a correlation that nobody
# shows.
likelihood_summary <- function(model, persons, mode) {
  unseen <- unseen_correlations(model, persons$codes)
  idle <- length(unseen) / (if (model$covariance == "equal") model$classes else 1) +
    sum(lengths(unused_scores(model, persons)))
  c(mode$log_likelihood, length(mode$x) - idle, mode$error)
}

# The fit's model in the first row, and then the `rivals`. `scaling` is the mean design effect.
compare_with_rivals <- function(model, persons, mode, rivals, run, nobs, scaling = 1) {
  free <- with_free_items(model)
  same <- is.null(model$prior) && is.null(model$design) &&
    length(free$constraints$targets) == length(model$constraints$targets)
  if (!same) {
    from <- blocks_at(model, persons, mode$modes[, seq_len(min(ncol(mode$modes), 4))])
    mode <- find_saltus_mode(free, persons, rough_search(0), run, given = from)
  }
  price <- log(nobs) * scaling
  rows <- function(name, logLik, npar, error) {
    new_table(list(
      model = name, logLik = logLik, logLik.se = error, npar = npar, BIC = price * npar - 2 * logLik
    ))
  }
  row_of <- function(name, model, mode) {
    do.call(rows, c(name, as.list(likelihood_summary(model, persons, mode))))
  }
  table <- vctrs::vec_rbind(row_of("Saltus", free, mode), do.call(rows, unname(rivals)))
  # One class is its own first rival, and the better climb serves both.
  if (model$classes == 1 && is.null(free$constraints) && table$npar[1] == table$npar[2]) {
    table[1:2, -1] <- table[which.min(table$BIC[1:2]), -1]
  }
  shortfall <- -best_rival(table)$lead
  simpler <- if (nrow(rivals) > 1 && isTRUE(shortfall >= 0)) simpler_models(free)
  for (name in names(simpler)) {
    form <- simpler[[name]]
    if (price * (class_terms(free) - class_terms(form)) <= shortfall) next
    row <- row_of(name, form, find_saltus_mode(form, persons, rough_search(4), run))
    if (row$BIC < min(table$BIC, na.rm = TRUE)) table <- vctrs::vec_rbind(table, row)
  }
  table
}

# The rivals are thrifty, and so stages must not lose only for what they spend beside tau.
simpler_models <- function(model) {
  if (model$classes == 1 || !is.null(model$constraints)) {
    return(list())
  }
  equal <- function(model) replace(model, "covariance", "equal")
  merged <- model
  merged[c("loadings", "integration")] <- list(cbind(trait = model$steps > 0), "grid")
  list(
    `Saltus with equal covariances` = equal(model), `Saltus with one dimension` = merged,
    `Saltus with one dimension and equal SDs` = equal(merged)
  )
}

# The number of free terms of the classes and their traits.
class_terms <- function(model) {
  counts <- term_counts(saltus_layout(model))
  spreads <- sum(counts[c("sd", "cor")]) / if (model$covariance == "equal") model$classes else 1
  spreads + sum(counts[c("tau", "mu", "delta")])
}

# Whether the classes gain more log-likelihood than their parameters would by chance, and than BIC
# charges for them. The chi-square reference is only a rough guide for mixtures, so it is strict.
beats_one_class <- function(comparison, scaling = 1) {
  gain <- -2 * diff(comparison$logLik[1:2]) / scaling
  gain > stats::qchisq(0.999, max(-diff(comparison$npar[1:2]), 1)) && diff(comparison$BIC[1:2]) > 0
}

# The `rival` with the lowest BIC, and the `lead` over it of the best Saltus model, whose row is
# `own`. A lead is unknown while some rival could not be fitted.
best_rival <- function(comparison) {
  if (is.null(comparison)) {
    return(list(rival = NA_character_, lead = NA_real_))
  }
  staged <- startsWith(comparison$model, "Saltus")
  best <- which.min(replace(comparison$BIC, staged, NA))
  own <- which.min(replace(comparison$BIC, !staged, NA))
  lead <- comparison$BIC[best] - comparison$BIC[own]
  if (lead > 0 && anyNA(comparison$BIC)) lead <- NA_real_
  list(rival = comparison$model[best], lead = lead, own = own)
}

rival_sentence <- function(stages) {
  best <- best_rival(stages$rivals)
  gap <- format_number(abs(best$lead), 1)
  if (is.null(stages$rivals)) {
    "The classes were not compared with models without stages, so they are not called stages. Fit
     with rivals = TRUE."
  } else if (is.na(best$lead)) {
    sprintf(
      "The classes are not called stages, because %s is too large to be fitted.",
      stages$rivals$model[is.na(stages$rivals$BIC)][1]
    )
  } else if (best$lead > 0) {
    paste0(
      sprintf(
        "The classes beat the best model without stages (%s) by %s BIC units", best$rival, gap
      ),
      if (best$own > 1) {
        sub("Saltus", ", though only in a simpler model", stages$rivals$model[best$own])
      },
      "."
    )
  } else {
    sprintf(
      "The data give no reason to call the classes stages: %s fits better, by %s BIC units.",
      best$rival, gap
    )
  }
}
