# Maximum-likelihood estimates of a Saltus model, their errors, and comparisons between fits.

# The core's blocks, and the terms, at each column of coordinates.
blocks_at <- function(model, persons, x) {
  call_core(saltus_constrain_cpp(saltus_core_model(model, sum(persons$weights)), cbind(x)))
}

terms_at <- function(model, persons, x) {
  saltus_terms(model, permute_classes(blocks_at(model, persons, x), core_classes(model)), persons)
}

# Errors come from the observed information by the delta method. A term at the edge of its range,
# one that the likelihood leaves flat, or one that the weak prior holds, has none.
saltus_ml <- function(model, persons, mode, parts, spread, run) {
  estimate <- hold_fixed(terms_at(model, persons, mode$x)[1, ], model$constraints)
  stages <- likelihood_stages(model, estimate, map_covariance(parts$jacobian, spread$vcov))
  vcov <- term_covariance(parts$jacobian, spread)
  given <- c(model$unseen, names(model$constraints$fixed))
  boundary <- setdiff(boundary_terms(model, estimate), given)
  flat <- names(estimate)[is.na(diag(vcov))]
  penalised <- saltus_penalised_terms(model, persons, mode$x, parts, vcov, run)
  npar <- as.integer(likelihood_summary(model, persons, mode)[2])
  list(
    coefficients = estimate, vcov = blank_terms(vcov, c(boundary, flat, penalised, given)),
    logLik = mode$log_likelihood, logLik.se = mode$error, sdLimits = "variance",
    npar = npar, overlap = saltus_overlap(model, persons, estimate, npar),
    converged = mode$converged, boundary = boundary, stages = stages,
    unidentified = setdiff(flat, c(boundary, given)),
    penalised = setdiff(penalised, c(boundary, given, flat))
  )
}

# As lca_overlap(), where there are under 100 persons for each parameter.
saltus_overlap <- function(model, persons, estimate, npar) {
  load <- npar / sum(persons$weights)
  if (model$classes > 1 && load > 0.01) {
    posterior <- describe_persons(model, saltus_blocks(model, t(estimate)), persons)$probability
    index <- max(0, overlap_indices(posterior, persons$weights, load), na.rm = TRUE)
    list(index = min(index, 0.5), withheld = FALSE)
  }
}

unused_scores <- function(model, persons) {
  lapply(which(model$steps > 1), function(i) setdiff(seq_len(model$steps[i]), persons$codes[, i]))
}

boundary_terms <- function(model, estimate) {
  layout <- saltus_layout(model)
  vanished <- estimate[layout$sd$term] < 0.01
  undefined <- vanished[layout$cor$first] | vanished[layout$cor$second]
  c(
    layout$sd$term[vanished], layout$cor$term[abs(estimate[layout$cor$term]) > 0.9999 | undefined],
    layout$sd_testlet$term[estimate[layout$sd_testlet$term] < 0.01]
  )
}

# Normal intervals, formed on the log, Fisher or logit scale where a term is bounded. An SD's lower
# limit is that of its variance, in which the likelihood is quadratic near 0. A fit without
# `sdLimits` keeps the limits that it was saved with.
saltus_wald_table <- function(fit, level) {
  kinds <- layout_kinds(saltus_layout(fit$model))
  widening <- overlap_widening(fit, kinds %in% c("pi", "mu"))
  table <- wald_table(coef(fit), std_errors(vcov(fit)), level, term_df(fit), widening)
  fisher <- list(linkfun = atanh, linkinv = tanh, mu.eta = function(z) 1 / cosh(z)^2)
  links <- list(sd = stats::make.link("log"), cor = fisher, pi = stats::make.link("logit"))
  links$sd_testlet <- links$sd
  sds <- kinds %in% c("sd", "sd_testlet")
  lowest <- sqrt(pmax(table$estimate * (2 * table$conf.low - table$estimate), 0))[sds]
  for (kind in names(links)) {
    rows <- which(kinds == kind & !is.na(table$std.error))
    if (length(rows) == 0) next
    link <- links[[kind]]
    centre <- link$linkfun(table$estimate[rows])
    margin <- (table$conf.high - table$estimate)[rows] / link$mu.eta(centre)
    table$conf.low[rows] <- link$linkinv(centre - margin)
    table$conf.high[rows] <- link$linkinv(centre + margin)
  }
  if (identical(fit$sdLimits, "variance")) table$conf.low[sds] <- lowest
  table
}

#' Compare maximum-likelihood Saltus fits
#'
#' Lists the fits by size with their information criteria. A chi-square p-value is given only where
#' it is valid: between fits with the same stages, dimensions and testlets, of which one restricts
#' the other's item design, covariances, covariates or terms, or with one class its discriminations.
#' To test a further stage or dimension, or the discriminations of several classes, use
#' [bootstrapLRT()].
#'
#' @param object,... Fits from [fitSaltusMD()] or [fitSaltus()] with `method = "ml"`.
#' @return A data frame with a row for each fit. Where a log-likelihood was found by sampling, the
#'   column `logLik.se` gives its integration error.
#' @examples
#' rasch <- fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1)
#' equal <- update(rasch, covariance = "equal")
#' anova(equal, rasch)
#'
#' single <- update(rasch, classes = 1)
#' bootstrapLRT(single, rasch, reps = 19, seed = 1)
#' @export
anova.saltus_fit <- function(object, ...) {
  fits <- anova_fits(list(object, ...), match.call())
  table <- anova_table(fits, saltus_obstacle)
  errors <- unname(vapply(fits, function(fit) fit$logLik.se %||% NA_real_, 0))
  if (any(errors > 0, na.rm = TRUE)) {
    table <- structure(cbind(table[1:3], logLik.se = errors, table[-(1:3)]),
      notes = c(attr(table, "notes"), integration_note), class = class(table)
    )
  }
  table
}

integration_note <- "logLik.se is the integration error."

saltus_obstacle <- function(smaller, larger) {
  order <- match(smaller$model$items$item, larger$model$items$item)
  structure_of <- function(model, rows) {
    sets <- list(model$loadings[rows, , drop = FALSE], testlet_numbers(model)[rows])
    c(
      model$classes, lapply(sets, vctrs::vec_group_id),
      model$items$group[rows] * (model$classes > 1)
    )
  }
  if (!identical(
    structure_of(smaller$model, seq_along(order)), structure_of(larger$model, order)
  )) {
    return(paste(
      "Where stages, dimensions or testlets differ the chi-square reference does not hold, so no",
      "p-value is given. Use bootstrapLRT()."
    ))
  }
  nested <- items_nested(smaller$model, larger$model, order) &&
    covariates_nested(fitted_persons(smaller), fitted_persons(larger))
  if (!nested) {
    relation_notes[["apart"]]
  } else if (larger$model$classes > 1 && has_slopes(larger$model) > has_slopes(smaller$model)) {
    paste(
      "With several classes the chi-square test of equal discriminations rejects too often, so no",
      "p-value is given. Use bootstrapLRT()."
    )
  }
}

spans <- function(outer, inner) qr(cbind(outer, inner))$rank == qr(outer)$rank

# `order` gives each of the `inner` model's items in the `outer`.
items_nested <- function(inner, outer, order) {
  item_matrix <- function(model) model$design$x %||% diag(length(order))
  all(
    spans(item_matrix(outer)[order, , drop = FALSE], item_matrix(inner)),
    inner$itemType != "2pl" | outer$itemType == "2pl",
    inner$covariance == "equal" | outer$covariance == "varying",
    inner$guessing == outer$guessing[order]
  )
}

covariates_nested <- function(inner, outer) {
  nrow(inner$codes) == nrow(outer$codes) && spans(outer$class_design, inner$class_design) &&
    spans(cbind(1, outer$trait_design), inner$trait_design)
}
