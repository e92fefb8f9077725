#' @rdname mirt-methods
#' @export
print.mirt_fit <- function(x, cutoff = 0.3, ...) {
  cutoff <- check_number(cutoff, 0)
  mirt_print_facts(x)
  if (mirt_is_standard(x$model)) {
    mirt_print_structure(x, mirt_variance_table(x), cutoff)
  } else {
    mirt_print_population(x, tidy(x))
    mirt_print_items(x)
  }
  mirt_print_notes(x)
  invisible(x)
}

#' @export
print.summary.mirt_fit <- function(x, cutoff = 0.3, ...) {
  cutoff <- check_number(cutoff, 0)
  mirt_print_facts(x$fit)
  estimates <- x$estimates[c("term", "estimate", "std.error", "conf.low", "conf.high")]
  if (!all(x$estimates$identified)) {
    estimates$note <- ifelse(x$estimates$identified, "", "not identified")
  }
  if (mirt_is_standard(x$fit$model)) {
    mirt_print_structure(x$fit, x$traits, cutoff)
  } else {
    mirt_print_population(x$fit, estimates)
    if (!is.null(x$traits)) {
      print_table(x$traits[c("trait", "reliability")], "Reliability of the EAP scores", 2)
    }
    estimates <- estimates[mirt_is_item_term(x$fit), ]
  }
  source <- c(observed = "observed information", outer = "outer product of scores")[[x$information]]
  if (!is.null(x$fit$scaling)) source <- "survey design"
  mirt_print_estimates(x$fit, estimates, paste("Estimates, with errors from the", source))
  mirt_print_guessing_note(estimates)
  mirt_print_notes(x$fit)
  invisible(x)
}

mirt_is_item_term <- function(fit) mirt_term_kinds(fit) %in% c("a", "d", "g", "shift")

mirt_print_population <- function(fit, estimates) {
  others <- estimates[!mirt_is_item_term(fit), 1:5]
  if (nrow(others) > 0) mirt_print_estimates(fit, others, "The population, with 95% intervals")
}

mirt_print_estimates <- function(fit, estimates, heading) {
  print_table(estimates, heading)
  if (anyNA(estimates$std.error[!estimates$term %in% names(fit$model$constraints$fixed)])) {
    print_note("A term with no standard error is on a boundary, or the data do not determine it.")
  }
}

mirt_print_guessing_note <- function(estimates) {
  if (any(is.na(estimates$conf.low) & !is.na(estimates$std.error))) {
    print_note(paste(
      "An item whose guessing has ended at 0 has errors that take it for known, and no intervals.",
      "Make it a 2PL item, or give guessPrior."
    ))
  }
}

mirt_print_facts <- function(fit) {
  model <- fit$model
  shape <- c(
    normal = "", skewed = ", skewed", symmetric = ", symmetric, with free tails",
    points = ", with each class at one place"
  )
  traits <- paste0(mirt_describe_traits(fit), shape[[model$density]])
  if (composite_is_placeless(model)) traits <- "none; each class has its own level on each item"
  print_title("Item response model", c(
    person_facts(fit$responses), Items = mirt_describe_items(fit), Traits = traits,
    composite_cell_facts(fit),
    Testlets = if (length(model$testlets) > 0) format_names(model$testlets, 12),
    if (is.null(model$anchored)) {
      constraint_facts(model$constraints)
    } else {
      composite_anchor_facts(model)
    },
    likelihood_facts(fit, mirt_describe_error(fit), if (isTRUE(model$npar_written > fit$npar)) {
      sprintf(" identified, of %d written", as.integer(model$npar_written))
    }),
    Starts = if (fit$starts$tried > 1) format_starts(fit$starts)
  ))
}

# The loadings, difficulties and correlations of standard normal traits.
mirt_print_structure <- function(fit, traits, cutoff) {
  model <- fit$model
  rasch <- mirt_is_rasch(model$types)
  if (!all(rasch)) mirt_print_loadings(fit, if (model$exploratory) cutoff else 0)
  if (any(rasch)) mirt_print_difficulties(fit, rasch)
  if (all(rasch)) traits <- cbind(traits[1], slope = mirt_rasch_slopes(fit), traits[-1])
  if (any(model$types == "3pl")) mirt_print_guessing(fit)
  print_table(traits, paste("Variance explained:", format_percent(sum(traits$share)), "in all"), 2)
  if (ncol(fit$cor) - mirt_uncorrelated(fit) > 1) {
    cor <- replace(fit$cor, TRUE, ifelse(is.na(fit$cor), "NA", format_number(fit$cor)))
    print_matrix(replace(cor, upper.tri(cor), ""), "trait", "Correlations of the traits")
  }
}

mirt_rasch_slopes <- function(fit) colSums(fit$slopes) / colSums(fit$model$pattern)

# The difficulties of these `items`, which is all that tells Rasch items apart.
mirt_print_difficulties <- function(fit, items) {
  model <- fit$model
  steps <- unlist(Map(function(item, count) c(mirt_places(item)[-1], 2)[seq_len(count)],
    fit$responses$coding, tabulate(model$owner)
  ))
  values <- matrix(NA_real_, length(items), max(steps))
  values[cbind(model$owner, steps)] <- coef(fit, "ab")[sum(model$pattern) + seq_along(steps)]
  values <- values[items, seq_len(max(steps[items[model$owner]])), drop = FALSE]
  colnames(values) <- if (ncol(values) == 1) "b" else paste0("b", seq_len(ncol(values)))
  table <- data.frame(item = names(model$types)[items])
  if (ncol(model$pattern) > 1) {
    table$trait <- apply(model$pattern[items, , drop = FALSE], 1, function(own) {
      toString(colnames(model$pattern)[own])
    })
  }
  heading <- "Difficulties (b), in SDs of the trait; times its slope they are logits"
  print_table(cbind(table, values[, colSums(!is.na(values)) > 0, drop = FALSE]), heading, 2)
}

mirt_print_guessing <- function(fit) {
  model <- fit$model
  values <- coef(fit, "ab")[sum(model$pattern) + seq_along(model$owner)]
  guess <- which(mirt_is_guess(model))
  table <- data.frame(item = names(model$types)[model$owner[guess]])
  if (ncol(fit$slopes) == 1) table$slope <- fit$slopes[model$owner[guess]]
  table[c("difficulty", "guessing")] <- list(values[guess - 1], values[guess])
  print_table(table, "3PL items", c(2, guessing = 2))
}

mirt_describe_items <- function(fit) {
  types <- fit$model$types
  format_items(names(types), mirt_type_labels[types], fit$responses)
}

mirt_describe_traits <- function(fit) {
  count <- ncol(fit$slopes)
  if (count == 1 || fit$model$shape$points) {
    return(format(count))
  }
  if (fit$model$exploratory) {
    rotation <- if (fit$rotation == "none") "principal axes" else paste(fit$rotation, "rotation")
    return(sprintf("%d exploratory, %s", count, rotation))
  }
  paste0(
    count, if (count - fit$model$independent > 1) " correlated" else " uncorrelated",
    if (length(fit$model$general) > 0) paste(", of which", fit$model$general, "is general")
  )
}

mirt_describe_error <- function(fit) {
  error <- if (fit$logLik.se < 0.001) "under 0.001" else format(signif(fit$logLik.se, 2))
  sprintf(" (integration error %s)", error)
}

mirt_print_loadings <- function(fit, cutoff) {
  loadings <- unclass(fit$loadings)
  if (ncol(loadings) > 8 && mean(fit$model$pattern) < 1 / 3) {
    return(mirt_print_sparse_loadings(fit))
  }
  loadings[!fit$model$pattern | abs(loadings) < cutoff] <- NA
  heading <- "Standardised loadings and communalities (h2)"
  if (cutoff > 0) heading <- paste0(heading, "; loadings under ", cutoff, " are blank")
  print_matrix(cbind(loadings, h2 = fit$communality), "item", heading)
}

mirt_print_sparse_loadings <- function(fit) {
  cells <- fit$model$pattern
  text <- paste(colnames(cells)[col(cells)], format_number(unclass(fit$loadings)))
  lists <- split(text[cells], factor(row(cells)[cells], seq_len(nrow(cells))))
  table <- data.frame(item = rownames(fit$loadings), h2 = fit$communality)
  table$loadings <- vapply(lists, toString, "")
  print_table(table, "Communalities (h2) and standardised loadings", c(h2 = 2))
}
