#' Compare item response models
#'
#' Orders fits by their number of parameters and compares each with the one before. A chi-square
#' test is given only where the smaller model is nested in the larger and they differ in identified
#' parameters. Fits with shrunk slopes are tested in their constrained form, without that penalty,
#' so their statistic need not be twice the difference of the `logLik` shown.
#'
#' The test is conservative where a trait is split in two, or where an uncorrelated trait with at
#' most three items or with Rasch items is added. Where any other trait or an exploratory factor is
#' added it would reject too often, and where guessing is added the smaller model lies on a
#' boundary. These get no p-value: use [bootstrapLRT()] or BIC.
#'
#' A model cannot fit worse than one nested in it. If it seems to, it is fitted again from the
#' smaller model's estimate, and the table uses the better result.
#'
#' @param object,... Two or more fits from [fitMIRT()] to the same answers.
#' @return A data frame of class `saltus_anova` with `model`, `npar`, `logLik`, `logLik.se`, `AIC`,
#'   `BIC`, `statistic`, `df` and `p.value`. Its attribute `"refitted"` lists any improved fits.
#' @seealso [compareTheories()]
#' @examples
#' answers <- fciSim[1:1000, 1:10]
#' rasch <- fitMIRT(answers, itemType = "rasch")
#' twoPL <- fitMIRT(answers)
#' anova(rasch, twoPL)
#' @export
anova.mirt_fit <- function(object, ...) mirt_anova(anova_fits(list(object, ...), sys.call()))

mirt_anova <- function(fits) {
  repaired <- mirt_repair(fits)
  fits <- repaired$fits
  table <- anova_table(fits, function(smaller, larger) {
    relation <- mirt_relation(smaller, larger)
    if (!relation %in% c("nested", "edge")) c(relation_notes, mirt_relation_notes)[[relation]]
  }, by_term = FALSE)
  relations <- unlist(Map(mirt_relation, fits[-length(fits)], fits[-1]))
  table$statistic[-1][relations == "apart"] <- NA
  errors <- vapply(fits, function(fit) fit$logLik.se, 0)
  noise <- which(mirt_within_error(diff(table$logLik), errors[-1], errors[-length(errors)])) + 1
  notes <- c(
    attr(table, "notes"), if ("edge" %in% relations) mirt_relation_notes[["edge"]],
    sprintf("%s differs from the row above by no more than integration error.", names(fits)[noise]),
    sprintf("%s was fitted again, because a model nested in it fitted better.", repaired$refitted)
  )
  columns <- as.data.frame(table)
  structure(cbind(columns[1:3], logLik.se = unname(errors), columns[-(1:3)]),
    notes = notes, refitted = fits[repaired$refitted], class = class(table)
  )
}

mirt_relation_notes <- c(
  classes = "The chi-square reference fails for the number of classes. Use BIC or bootstrapLRT().",
  same = "Models that differ in no identified parameter get no test.",
  trait = "The chi-square reference fails where a trait is added. Use BIC or bootstrapLRT().",
  edge = paste(
    "Where a trait is split, or a small one added, the p-value is approximate and errs on the",
    "large side; see bootstrapLRT()."
  )
)

# By trait: whether it is uncorrelated, and has at most three items or one shared slope. Its slopes
# then stand for as many covariances of items, so the chi-square test of adding it is conservative.
mirt_small_traits <- function(model) {
  traits <- seq_len(ncol(model$pattern))
  slopes <- vapply(traits, function(k) length(unique(model$index[model$pattern[, k], k])), 0L)
  !model$exploratory & mirt_is_basic(model) &
    (traits <= model$independent | length(traits) - model$independent == 1) &
    (colSums(model$pattern) <= 3 | slopes == 1)
}

# Whether a difference of two log-likelihoods is under twice its integration error.
mirt_within_error <- function(difference, first, second) {
  abs(difference) < 2 * sqrt(first^2 + second^2)
}

# Fits again each model that one nested in it beats, from the smallest up.
mirt_repair <- function(fits, threads = getOption("saltus.threads", 2)) {
  refitted <- logical(length(fits))
  plain <- which(vapply(fits, function(fit) fit$model$kernel == "standard", TRUE))
  for (i in intersect(order(vapply(fits, function(fit) as.numeric(fit$npar), 0)), plain)) {
    for (other in fits[setdiff(plain, i)]) {
      fit <- fits[[i]]
      if (other$npar > fit$npar || other$logLik < fit$logLik + 1e-3) next
      if (!mirt_is_within(other, fit)) next
      run <- new_run(fit$seed, threads, "Fitting again")
      better <- mirt_outdo(fit, other, mirt_fitting_patterns(fit$responses), run)
      if (better$logLik == fit$logLik) next
      fits[[i]] <- mirt_new_fit(better, fit$responses, NULL, fit$call, fit$seed, fit$rotation)
      refitted[i] <- refitted[i] || better$logLik > fit$logLik + 2 * fit$logLik.se
    }
  }
  list(fits = fits, refitted = names(fits)[refitted])
}

#' Compare rival theories of a test
#'
#' Fits one constrained model for each pattern, and compares each with the theory that it was edited
#' from. As in [anova.mirt_fit()], only nested models get a chi-square test, and a model that one
#' nested in it beats is fitted again.
#'
#' Two kinds of difference are marked, because they cannot decide between theories: those under
#' twice their integration error, and those that involve no identified parameter. So are nested
#' theories for which the chi-square reference fails, and which get no p-value.
#'
#' @inheritParams saltus-arguments
#' @param theories A named list of patterns, each as for the argument `Q` of [fitMIRT()].
#' @param against The names or positions of the theories to compare with: one for all, or one for
#'   each with `NA` for none. By default the one with the lowest BIC among those with no
#'   `unbounded` terms.
#' @param ... Passed to [fitMIRT()], such as `general = TRUE`.
#' @return A list of class `mirt_theories` with the `fits` and a `table`, which `tidy()` gives. It
#'   has each `model`, its `npar` identified and `written` parameters, `logLik`, `logLik.se`, `AIC`
#'   and `BIC`; and for the comparison `against` another, the `statistic` (twice the larger model's
#'   gain), `df`, `p.value`, the flags `nested`, `withinError` and `noIdentifiedParameter`, and the
#'   model that AIC finds `better`, which is `NA` where integration error could reverse the choice
#'   or that model has `unbounded` terms.
#'   `plot()` draws each theory's distance from the best by AIC and by BIC.
#' @seealso [mirt-patterns], and `vignette("fci", package = "saltus")`.
#' @examples
#' full <- list(third = c("Q4", "Q15", "Q28"), paths = c("Q12", "Q14", "Q21"))
#' theories <- list(full = full, merged = mergeTraits(full, c("third", "paths")))
#' compareTheories(fciModel3Sim[unlist(full)], theories, seed = 1)
#' @export
compareTheories <- function(data, theories, against = NULL, ..., seed = NULL,
                            threads = getOption("saltus.threads", 2)) {
  if (!rlang::is_bare_list(theories) || length(theories) < 2) {
    abort_argument("theories", "a list of two or more patterns", theories)
  }
  labels <- rlang::names2(theories)
  names(theories) <- make.unique(replace(labels, labels == "", which(labels == "")))
  if (!is.null(against)) against <- mirt_match_theories(against, names(theories))
  seed <- resolve_seed(seed)
  call <- match.call()
  call[[1]] <- quote(fitMIRT)
  # Rival theories often have these faults, and each fit's own printout names them.
  printed <- c("identification", "heywood", "correlation", "unbounded")
  fits <- Map(function(Q, i) {
    fit <- suppressWarnings(
      fitMIRT(data, Q = Q, ..., seed = seed, threads = threads),
      classes = paste0("saltus_warning_", c(printed, if (i > 1) "items"))
    )
    fit$call <- rlang::call_modify(call, theories = rlang::zap(), against = rlang::zap(), Q = Q)
    fit
  }, theories, seq_along(theories))
  repaired <- mirt_repair(fits, threads)
  fits <- repaired$fits
  warn_of_problems(c(unbounded = mirt_unbounded_theories(fits)))
  best <- order(!may_win(fits), vapply(fits, stats::BIC, 0))[1]
  against <- against %||% rep(best, length(fits))
  against[which(against == seq_along(fits))] <- NA
  rows <- Map(
    mirt_theory_row, seq_along(fits), against, list(fits), list(lapply(fits, tested_form))
  )
  structure(
    list(
      fits = fits, table = do.call(rbind, rows), refitted = repaired$refitted,
      formatVersion = format_version
    ),
    class = "mirt_theories"
  )
}

mirt_unbounded_theories <- function(fits) {
  fits <- fits[!may_win(fits)]
  if (length(fits) > 0) {
    terms <- vapply(fits, function(fit) format_names(fit$unbounded, 4), "")
    sprintf(
      "These theories have terms to which the data set no limit, and are never called better: %s.",
      paste0(names(fits), " (", terms, ")", collapse = "; ")
    )
  }
}

mirt_match_theories <- function(against, names) {
  found <- match(against, if (is.character(against)) names else seq_along(names))
  if (!length(found) %in% c(1, length(names)) || any(is.na(found) & !is.na(against))) {
    abort_argument("against", "one name or position in `theories`, or one for each", against)
  }
  rep_len(found, length(names))
}

mirt_theory_row <- function(i, against, fits, unshrunk) {
  fit <- fits[[i]]
  row <- data.frame(
    model = names(fits)[i], npar = fit$npar, written = fit$model$npar_written %||% fit$npar,
    glance(fit)[c("logLik", "logLik.se", "AIC", "BIC")], against = names(fits)[against],
    statistic = NA_real_, df = NA_real_, p.value = NA_real_, nested = NA, withinError = NA,
    noIdentifiedParameter = NA, better = NA_character_
  )
  if (is.na(against)) {
    return(row)
  }
  pair <- fits[c(i, against)]
  pair <- pair[order(c(fit$npar, pair[[2]]$npar))]
  relation <- mirt_relation(pair[[1]], pair[[2]])
  gain <- pair[[2]]$logLik - pair[[1]]$logLik
  row$df <- pair[[2]]$npar - pair[[1]]$npar
  row$nested <- relation != "apart"
  row$noIdentifiedParameter <- relation == "same"
  row$withinError <- mirt_within_error(gain, pair[[1]]$logLik.se, pair[[2]]$logLik.se)
  if (relation %in% c("nested", "edge")) {
    test <- do.call(ratio_test, unname(unshrunk[names(pair)]))
    row[c("statistic", "p.value")] <- test[c("statistic", "p.value")]
  } else if (relation == "trait") {
    row$statistic <- max(2 * diff(vapply(unshrunk[names(pair)], `[[`, 0, "logLik")), 0)
  }
  # AIC decides unless the two criteria are themselves within integration error of each other.
  charge <- diff(vapply(pair, effective_parameters, 0))
  undecided <- mirt_within_error(gain - charge, pair[[1]]$logLik.se, pair[[2]]$logLik.se)
  better <- 1 + (gain > charge)
  if (!undecided && relation != "same" && may_win(fits)[match(names(pair)[better], names(fits))]) {
    row$better <- names(pair)[better]
  }
  row
}

#' @export
tidy.mirt_theories <- function(x, ...) x$table

#' @export
print.mirt_theories <- function(x, ...) {
  table <- x$table
  print_title("Comparison of theories", person_facts(x$fits[[1]]$responses))
  print_table(table[c("model", "written", "npar", "logLik", "logLik.se", "AIC", "BIC")],
    digits = c(1, logLik.se = 2)
  )
  untested <- table$nested & !table$noIdentifiedParameter & is.na(table$p.value)
  marks <- cbind(!table$nested, table$withinError, table$noIdentifiedParameter, untested)
  table$marks <- apply(marks, 1, function(on) toString(letters[which(on)]))
  columns <- c("model", "against", "statistic", "df", "p.value", "better", "marks")
  print_table(table[!is.na(table$against), columns], "Differences; AIC says which is better", 1)
  heywood <- Filter(length, lapply(x$fits, function(fit) fit$heywood))
  print_note(c(
    c(
      "a: not nested, so there is no test.",
      "b: the log-likelihoods are within integration error of each other.",
      "c: the models differ in no identified parameter.",
      "d: the chi-square reference fails; bootstrapLRT() gives a test."
    )[colSums(marks, na.rm = TRUE) > 0],
    "A test that merges traits, or drops a small one, errs towards large p-values.",
    if (length(heywood) > 0) {
      items <- format_names(unique(unlist(heywood)))
      sprintf("Heywood cases (%s) in: %s.", items, toString(names(heywood)))
    },
    mirt_unbounded_theories(x$fits),
    if (length(x$refitted) > 0) sprintf("Fitted again from nested ones: %s.", toString(x$refitted))
  ))
  invisible(x)
}

#' @export
plot.mirt_theories <- function(x, ...) {
  table <- x$table
  bounded <- may_win(x$fits)
  table$model[!bounded] <- paste(table$model[!bounded], "(unbounded)")
  eligible <- table[bounded | !any(bounded), ]
  long <- data.frame(
    model = factor(table$model, table$model[order(-table$BIC)]),
    criterion = rep(c("AIC", "BIC"), each = nrow(table)),
    distance = c(table$AIC - min(eligible$AIC), table$BIC - min(eligible$BIC))
  )
  ggplot2::ggplot(long, ggplot2::aes(.data$distance, .data$model, colour = .data$criterion)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey40") +
    ggplot2::geom_point(
      ggplot2::aes(shape = .data$criterion), size = 2.5, position = ggplot2::position_dodge(0.4)
    ) +
    group_scales(NULL) +
    ggplot2::labs(x = "Distance from the best theory (lower is better)", y = NULL) +
    theme_saltus() +
    name_axis("y", nrow(table))
}
