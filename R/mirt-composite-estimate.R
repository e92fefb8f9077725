# Estimation by the general kernel. A solution is a list with the `model` and its `estimate`.

# As mirt_patterns(), for persons with `covariates`. The patterns come group by group, with their
# `v` and `w`, and `sizes` counts them by group.
composite_patterns <- function(responses, covariates, model) {
  merged <- call_core(mirt_patterns_cpp(responses$codes, responses$weights))
  w <- covariates$w[, seq_len(model$shape$logits), drop = FALSE]
  keys <- cbind(covariates$group, covariates$v, w, merged$pattern)
  sorted <- do.call(order, lapply(seq_len(ncol(keys)), function(k) keys[, k]))
  sorted <- sorted[responses$weights[sorted] > 0]
  pattern <- as.vector(vctrs::vec_group_id(keys[sorted, , drop = FALSE]))
  first <- sorted[!duplicated(pattern)]
  list(
    codes = responses$codes[first, , drop = FALSE],
    weights = as.vector(rowsum(responses$weights[sorted], pattern, reorder = FALSE)),
    v = covariates$v[first, , drop = FALSE], w = w[first, , drop = FALSE],
    sizes = tabulate(covariates$group[first], length(model$labels) / model$shape$classes),
    tolerance = mirt_tolerance(sum(responses$weights)),
    person = replace(rep(NA_integer_, nrow(keys)), sorted, pattern)
  )
}

composite_maximise <- function(patterns, model, run, plan, also, wanted) {
  searched <- plan$starts > 0 || !is.null(wanted)
  start <- if (searched) composite_starter(patterns, model, run) else identity
  if (!is.null(wanted)) also <- c(also, list(composite_wanted_start(start(1), model, wanted)))
  found <- call_core(composite_search_cpp(patterns, model, start, also, plan, run))
  list(
    starts = mirt_search_summary(found), model = model, npar = model$npar,
    logLik = sum(patterns$weights * found$by_pattern), logLik.se = found$error,
    estimate = list(
      values = composite_arrange(found$values, model, patterns), converged = found$converged
    )
  )
}

# A term of an earlier fit without groups or classes starts that term in all of them. A fit with
# the same cells also lends the values that are no terms.
composite_wanted_start <- function(values, model, wanted) {
  if (inherits(wanted, "saltus_model")) {
    fit <- earlier_fit(wanted, "mirt_fit", "start")
    wanted <- stats::na.omit(coef(fit))
    if (identical(fit$model$labels, model$labels)) values <- composite_borrow(values, model, fit)
  } else {
    wanted <- read_term_values(c(wanted), mirt_term_table(model), "start")
  }
  at <- match(model$map$term, names(wanted))
  common <- match(composite_keys(model), names(wanted))
  at[is.na(at)] <- rep_len(common, length(at))[is.na(at)]
  at[model$map$index == 0] <- NA
  if (all(is.na(at))) abort_saltus("{.arg start} has no term that this model estimates.")
  composite_loosen(replace(values, !is.na(at), wanted[at[!is.na(at)]]), model)
}

composite_keys <- function(model) term_names(model$slots$kind, model$slots$inside)

# The `values` of `model`, with those that a composite `solution` with as many cells also has.
composite_borrow <- function(values, model, solution) {
  at <- match(composite_keys(model), composite_keys(solution$model))
  if (!identical(solution$model$density, model$density)) at[model$slots$kind == "bend"] <- NA
  values[!is.na(at), ] <- irt_kernel(solution$model)$values(solution)[at[!is.na(at)], ]
  values
}

# Moves values off the boundaries, where the gradient vanishes whatever the data.
composite_loosen <- function(values, model) {
  least <- c(g = 0.01, sd = 0.1, sd_testlet = 0.2)[model$slots$kind]
  values[!is.na(least), ] <- pmax(values[!is.na(least), ], least[!is.na(least)])
  correlations <- model$slots$kind == "cor"
  values[correlations, ] <- pmin(pmax(values[correlations, ], -0.98), 0.98)
  ifelse(model$map$index > 0, values, model$map$held)
}

# The class shares over the `persons`, who have `w` and `weights`.
composite_shares <- function(model, values, persons) {
  logits <- values[model$slots$kind == "gamma", , drop = FALSE]
  if (is.null(model$recipes[["covariates"]])) {
    return(drop(softmax_rows(logits)))
  }
  colSums(persons$weights * softmax_rows(persons$w %*% logits)) / sum(persons$weights)
}

# The same model with each trait turned the way of its items, classes in their order, and points
# standardised. What would break a constraint is left as it is.
composite_arrange <- function(values, model, patterns) {
  keep <- function(changed) if (composite_meets(changed, model)) changed else values
  sets <- if (length(model$equal) > 0) list(TRUE) else seq_along(model$labels)
  for (cells in sets) {
    slopes <- rowMeans(values[model$slots$kind == "a", cells, drop = FALSE])
    slopes <- mirt_item_slopes(model, matrix(slopes, ncol = model$shape$traits, byrow = TRUE))
    signs <- mirt_column_signs(slopes)
    if (any(signs < 0)) values <- keep(composite_rescale(values, model, 0, signs, cells))
  }
  if (model$shape$classes == 1) {
    return(values)
  }
  shares <- composite_shares(model, values, patterns)
  placed <- composite_is_placed(model)
  places <- values[model$slots$kind == "mu", , drop = FALSE]
  if (placed) {
    centre <- drop(places %*% shares)
    spread <- pmax(sqrt(drop((places - centre)^2 %*% shares)), 1e-6)
    values <- keep(composite_rescale(values, model, centre, spread))
    places <- (places - centre) / spread
  }
  sorted <- values[, order(if (placed) colSums(places) else -shares)]
  keep(composite_refer(sorted, model))
}

composite_meets <- function(values, model) {
  index <- model$map$index
  wanted <- ifelse(index > 0, values[match(index, index)], model$map$held)
  all(abs(values - wanted)[!composite_unseen(model)] < 2e-5)
}

# Values x cells: those of items that nobody there answered.
composite_unseen <- function(model) {
  unseen <- !model$seen[model$slots$item, , drop = FALSE]
  !is.na(unseen) & unseen & is.na(model$map$term)
}

# The `cells`' values on the scale (theta - origin) / unit, each by trait. A negative unit turns the
# trait round.
composite_rescale <- function(values, model, origin, unit, cells = TRUE) {
  slots <- model$slots
  is <- function(...) slots$kind %in% c(...)
  origin <- rep_len(origin, model$shape$traits)
  unit <- rep_len(unit, model$shape$traits)
  own <- values[, cells, drop = FALSE]
  moved <- rowsum(
    own[is("a"), , drop = FALSE] * origin, (seq_len(sum(is("a"))) - 1) %/% length(unit)
  )
  own[is("d", "g"), ] <- own[is("d", "g"), ] +
    mirt_intercept_rates(model) * moved[mirt_predictor_rows(model), ]
  own[is("mu"), ] <- own[is("mu"), ] - origin
  factor <- rep(1, nrow(slots))
  factor[is("a")] <- unit
  factor[is("mu", "delta")] <- 1 / unit
  factor[is("sd")] <- 1 / abs(unit)
  factor[is("bend")] <- if (model$density == "skewed") sign(unit) else 1
  factor[is("cor")] <- tcrossprod(sign(unit))[mirt_free_pairs(length(unit), 0)]
  members <- match(seq_along(model$testlets), model$testlet)
  factor[is("sd_testlet")] <- 1 / abs(unit[max.col(model$pattern, "first")[members]])
  values[, cells] <- own * factor
  values
}

# The same distribution of answers, with each cell's mean, SD and logit where the model holds them:
# on the reference's scale if they are estimated, and otherwise on the cell's own.
composite_refer <- function(values, model) {
  kind <- model$slots$kind
  logits <- values[kind == "gamma", , drop = FALSE]
  values[kind == "gamma", ] <- logits - logits[, model$reference]
  for (cell in if (!model$shape$points) c(model$reference, seq_along(model$labels))) {
    held <- function(what) model$map$index[kind == what, cell] == 0
    wanted <- function(what) model$map$held[kind == what, cell]
    unit <- ifelse(held("sd"), pmax(values[kind == "sd", cell], 1e-3) / pmax(wanted("sd"), 1e-3), 1)
    origin <- ifelse(held("mu"), values[kind == "mu", cell] - unit * wanted("mu"), 0)
    cells <- if (cell == model$reference) TRUE else cell
    if (any(origin != 0 | unit != 1)) {
      values <- composite_rescale(values, model, origin, unit, cells)
    }
  }
  if (any(kind == "shift")) values <- composite_part_shifts(values, model)
  values
}

# Makes each shift the gap between a cell's first intercept and the reference's.
composite_part_shifts <- function(values, model) {
  intercepts <- composite_intercepts(model, values)
  rates <- mirt_intercept_rates(model)
  gaps <- ((intercepts - intercepts[, model$reference]) / rates)[!duplicated(model$owner), ]
  values[model$slots$kind == "shift", ] <- gaps <- gaps * composite_shifted(model)
  values[model$slots$kind %in% c("d", "g"), ] <- intercepts - rates * gaps[model$owner, ]
  values
}

# The solution's model fitted to `patterns` from its estimate.
composite_polish <- function(solution, patterns, run) {
  start <- composite_loosen(solution$estimate$values, solution$model)
  mirt_estimate(patterns, solution$model, run, 0, list(start))
}

# By pattern: the log-likelihood; the `classes`' posterior probabilities; and the traits' posterior
# mean `score` and its `se`.
composite_posteriors <- function(solution, patterns, run, values = solution$estimate$values) {
  model <- solution$model
  found <- call_core(composite_posteriors_cpp(patterns, model, values, run))
  classes <- seq_len(model$shape$classes)
  traits <- model$shape$classes + seq_len(model$shape$traits)
  score <- found$posteriors[, traits, drop = FALSE]
  list(
    logs = cbind(found$by_pattern), classes = found$posteriors[, classes, drop = FALSE],
    score = score,
    se = sqrt(pmax(found$posteriors[, -c(classes, traits), drop = FALSE] - score^2, 0))
  )
}

# The same by person.
composite_persons <- function(solution, codes, covariates, run, ...) {
  patterns <- composite_patterns(
    list(codes = codes, weights = rep(1, nrow(codes))), covariates, solution$model
  )
  lapply(composite_posteriors(solution, patterns, run, ...), function(x) {
    x[patterns$person, , drop = FALSE]
  })
}
