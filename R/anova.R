# Likelihoods compare only within a family, and on the same answers.
check_comparable <- function(fits) {
  fingerprint <- function(fit) {
    responses <- fit$responses
    totals <- colSums((responses$codes + 1) * responses$weights, na.rm = TRUE)
    c(fit$nobs, totals[order(names(totals))])
  }
  family <- function(fit) rev(class(fit))[2]
  sampling <- function(fit) {
    survey <- fit$responses$survey
    if (!is.null(survey)) list(survey[c("df", "text", "unit")], fit$responses[c("rows", "weights")])
  }
  for (fit in fits) {
    if (!inherits(fit, "saltus_model") || is.null(fit[["logLik"]]) || is.null(fit$responses)) {
      abort_saltus(c(
        "Only maximum-likelihood fits can be compared this way, not {describe_value(fit)}.",
        i = "For a Saltus model use {.code method = \"ml\"}, or compare with {.fn loo::loo}."
      ))
    }
    if (family(fit) != family(fits[[1]])) {
      abort_saltus("The fits must be of one family, not {family(fits[[1]])} and {family(fit)}.")
    }
    if (!isTRUE(all.equal(fingerprint(fit), fingerprint(fits[[1]])))) {
      abort_saltus(c(
        "The fits use different persons or items, so their likelihoods do not compare.",
        i = "Fit every model to the same rows and columns."
      ))
    }
    if (!isTRUE(all.equal(sampling(fit), sampling(fits[[1]])))) {
      abort_saltus("The fits must have the same survey design, with their rows in the same order.")
    }
  }
}

# The fits given to an anova() method, named as they were typed and ordered by size.
# `call` is the method's sys.call() or match.call().
anova_fits <- function(fits, call) {
  if (length(fits) < 2) abort_saltus("{.fn anova} needs two or more fits to compare.")
  fits <- lapply(fits, open_result)
  check_comparable(fits)
  typed <- as.list(call)[seq_along(fits) + 1]
  names(fits) <- vapply(seq_along(fits), function(i) {
    if (is.language(typed[[i]])) rlang::as_label(typed[[i]]) else paste("model", i)
  }, "")
  fits[order(vapply(fits, function(fit) as.numeric(fit$npar), 0))]
}

likelihood_ratio <- function(smaller, larger) 2 * (larger[["logLik"]] - smaller[["logLik"]])

relation_notes <- c(
  apart = "Models that are not nested get no chi-square test. Compare them by AIC or BIC.",
  boundary = paste(
    "A term at the edge of its range, such as no guessing, is a boundary, where the chi-square",
    "reference fails. Use bootstrapLRT()."
  )
)

# Why the larger fit gets no test, if it gains by terms that run off.
runaway_note <- function(smaller, larger) {
  gained <- setdiff(runaway_terms(larger), runaway_terms(smaller))
  if (length(gained) > 0 && !may_win(list(smaller, larger))[2]) {
    paste0(
      "The data set no limit to ", format_names(gained, 4), " in the larger model. It has no ",
      "maximum, so it gets no chi-square test, and its criteria are no reason to prefer it."
    )
  }
}

# Compares each fit with the one before it. obstacle(smaller, larger) returns NULL where the
# models, their constraints aside, allow a chi-square test, and otherwise a sentence on why not.
# Without `by_term` it judges the constraints too.
anova_table <- function(fits, obstacle, by_term = TRUE) {
  table <- do.call(rbind, lapply(unname(fits), likelihood_glance))
  rows <- Map(function(smaller, larger) {
    relation <- if (by_term) constraint_relation(smaller, larger) else "nested"
    reason <- obstacle(smaller, larger) %||% if (relation != "nested") relation_notes[[relation]]
    reason <- reason %||% runaway_note(smaller, larger) %||% overlap_obstacle(larger)
    ratio_test(smaller, larger, reason)
  }, unname(fits[-length(fits)]), fits[-1])
  surveyed <- !is.null(fits[[1]]$responses$survey)
  columns <- c("statistic", "df", if (surveyed) "df.residual", "p.value", if (surveyed) "scaling")
  tests <- lapply(rlang::set_names(columns), function(name) c(NA, vapply(rows, `[[`, 0, name)))
  structure(cbind(model = names(fits), table[c("npar", "logLik", "AIC", "BIC")], tests),
    notes = unique(unlist(lapply(rows, `[[`, "notes"))), class = c("saltus_anova", "data.frame")
  )
}

# The likelihood-ratio test, with no p-value if there is a `reason` against it.
ratio_test <- function(smaller, larger, reason = NULL) {
  ratio <- likelihood_ratio(tested_form(smaller), tested_form(larger))
  df <- as.numeric(larger$npar - smaller$npar)
  if (is.null(reason)) warn_few_clusters(df, design_df(larger$responses))
  reason <- reason %||% too_few_clusters(df, design_df(larger$responses))
  if (!is.null(reason) || df == 0) {
    return(list(
      statistic = if (ratio >= 0) ratio else NA_real_, df = df, df.residual = NA_real_,
      p.value = NA_real_, scaling = NA_real_, notes = reason
    ))
  }
  surveyed <- !is.null(larger$responses$survey)
  tested <- list(effects = rep(1, df), df = Inf)
  if (surveyed) tested <- tested_design_effects(smaller, larger, df)
  test <- scaled_ratio_test(ratio, tested$effects, tested$df)
  test$p.value <- scaled_ratio_test(
    ratio / overlap_widening(larger)^2, tested$effects, tested$df
  )$p.value
  c(test, list(
    notes = c(
      overlap_ratio_note(larger),
      if (ratio < -2) {
        "A model fits worse than one nested in it, so its search fell short. Raise starts."
      },
      if (surveyed) {
        "Second-order Rao-Scott test: the statistic is the likelihood ratio over its scaling, and
         statistic / df is referred to F(df, df.residual)."
      }
    )
  ))
}

# Under a survey design the ratio is a sum of chi-squares times design `effects`. Satterthwaite's
# scaled chi-square has the same mean and variance.
scaled_ratio_test <- function(ratio, effects, residual_df) {
  scaling <- sum(effects^2) / sum(effects)
  df <- sum(effects) / scaling
  list(
    statistic = max(ratio, 0) / scaling, df = df, df.residual = residual_df, scaling = scaling,
    p.value = stats::pf(ratio / sum(effects), df, residual_df, lower.tail = FALSE)
  )
}

# The design effects of the `count` directions that `larger` adds. In coordinates with unit
# information, they are those in which its scores have least to do with the scores of `smaller`.
tested_design_effects <- function(smaller, larger, count) {
  white <- lapply(list(smaller, larger), function(fit) {
    parts <- linearise(fit)
    product(parts$scores(), invert_information(parts)$root)
  })
  root <- sqrt(larger$responses$weights)
  inside <- qr.coef(qr(white[[2]] * root), white[[1]] * root)
  axes <- eigen(tcrossprod(replace(inside, is.na(inside), 0)), symmetric = TRUE)$vectors
  added <- axes[, utils::tail(seq_len(ncol(axes)), count), drop = FALSE]
  found <- design_effects_along(white[[2]], added, larger$responses)
  replace(found, "effects", list(rep_len(found$effects, count)))
}

# The generalised design `effects` along orthonormal `axes` of scores that have unit information,
# and the `df` of their sum. As in Thomas and Rao (1987) the sum pools the directions' degrees of
# freedom, and here each is taken to have as few as the worst.
design_effects_along <- function(white, axes, responses) {
  spread <- eigen(total_variance(product(white, axes), responses), symmetric = TRUE)
  effects <- pmax(spread$values, 0)
  df_of <- contrast_df(white, responses)
  pooled <- sum(effects)^2 / sum(effects^2)
  df <- apply(axes %*% spread$vectors, 2, function(axis) df_of(t(axis), pooled))
  list(effects = effects, df = min(df))
}

#' @export
print.saltus_anova <- function(x, ...) {
  print_title("Model comparison: each row against the row above")
  print_table(x, digits = 2)
  print_note(attr(x, "notes"))
  invisible(x)
}
