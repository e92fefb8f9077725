# The three forms of an IRT fit's terms: slopes and intercepts ("ad"), slopes and difficulties
# ("ab"), and loadings and thresholds ("standardised"). The last two are functions of the first.

mirt_check_form <- function(form, fit) {
  if (identical(form, "standardized")) form <- "standardised"
  form <- check_choice(form, c("ad", "ab", "standardised"), arg = "form")
  if (form == "ab") mirt_check_has_traits(fit, "difficulties")
  if (form == "standardised" && !mirt_is_basic(fit$model)) {
    abort_saltus(c(
      "{.code form = \"standardised\"} is for one normal population with one curve per item.",
      i = "Use {.val ad} or {.val ab}, or {.fn loadings} for the reference group or class."
    ), "unsupported")
  }
  form
}

mirt_form_names <- function(fit, form) {
  terms <- names(fit$coefficients)
  if (form == "ab") {
    located <- which(mirt_located(fit$model)[fit$model$terms$slot])
    terms[located] <- sub("^d", "b", terms[located])
  }
  if (form == "standardised") terms <- sub("^d\\[", "threshold[", sub("^a\\[", "loading[", terms))
  terms
}

# A function from the values of the terms in the form "ad" to those in another.
mirt_reformer <- function(fit, form) {
  model <- fit$model
  term <- match(model$map$term, model$terms$term)
  convert <- if (form == "ab") mirt_difficulties(model) else mirt_standardiser(model)
  products <- which(mirt_term_kinds(fit) == "product")
  tied <- matrix(match(mirt_pair_cells(model), which(model$pattern)), 2)
  function(terms) {
    values <- replace(model$map$held, !is.na(term), terms[term[!is.na(term)]])
    terms[seq_along(model$terms$at)] <- convert(values)[model$terms$at]
    replace(terms, products, terms[tied[1, ]] * terms[tied[2, ]])
  }
}

# By value: whether it has a difficulty. It has none if it is no intercept, if it is an option's, or
# if the cells share it and not its slope.
mirt_located <- function(model) {
  steps <- model$slots$kind %in% c("d", "g")
  kinds <- model$kinds[model$owner]
  shared <- composite_shared(model)
  slope <- (mirt_predictor_rows(model) - 1) * model$shape$traits + 1
  located <- !mirt_is_guess(model) & kinds != 4 & (kinds != 5 | !duplicated(model$owner)) &
    (!shared[steps] | shared[slope])
  replace(steps, steps, located)
}

# By intercept: the value that is its slope on the general trait, or its only slope; or else NA.
mirt_dividing_slots <- function(model) {
  traits <- model$shape$traits
  present <- matrix(model$slots$present[model$slots$kind == "a"], ncol = traits, byrow = TRUE)
  trait <- ifelse(rowSums(present) == 1, max.col(present, "first"), NA)
  if (length(model$general) > 0) trait[] <- match(model$general, colnames(model$pattern))
  rows <- mirt_predictor_rows(model)
  (rows - 1) * traits + trait[rows]
}

# A function that turns the intercepts among the values into difficulties b = -d / a. For a
# partial-credit item d is the step from the intercept before.
mirt_difficulties <- function(model) {
  slopes <- model$slots$kind == "a"
  steps <- model$slots$kind %in% c("d", "g")
  located <- mirt_located(model)
  divisor <- mirt_dividing_slots(model)
  later <- which(model$kinds[model$owner] == 3 & duplicated(model$owner))
  several <- mirt_predictor_rows(model)[is.na(divisor)]
  function(values) {
    scale <- values[divisor, , drop = FALSE]
    if (length(several) > 0) {
      a <- matrix(values[slopes, ], model$shape$traits)
      cor <- mirt_correlation_matrix(model, values[, model$reference])
      lengths <- mirt_slope_lengths(list(slopes = t(a), cor = cor))
      scale[is.na(divisor), ] <- matrix(lengths, ncol = ncol(values))[several, ]
    }
    d <- values[steps, , drop = FALSE]
    d[later, ] <- d[later, ] - d[later - 1, ]
    values[located, ] <- (-d / replace(scale, scale == 0, NA))[located[steps], ]
    values
  }
}

# A function that turns the slopes and intercepts of a basic model into loadings and thresholds.
mirt_standardiser <- function(model) {
  kind <- model$slots$kind
  steps <- kind %in% c("d", "g")
  rates <- mirt_intercept_rates(model)
  function(values) {
    slopes <- matrix(values[kind == "a"], model$shape$traits)
    intercepts <- values[steps] + rates * colSums(slopes * values[kind == "mu"])[model$owner]
    slopes <- t(slopes * values[kind == "sd"])
    lengths <- mirt_slope_lengths(
      list(slopes = slopes, cor = mirt_correlation_matrix(model, values))
    )
    scale <- mirt_loading_scale(model, lengths, intercepts)
    thresholds <- -intercepts / scale[model$owner]
    for (j in which(model$kinds == 3)) {
      thresholds[model$owner == j] <- mirt_as_normal(model, j, lengths[j], intercepts)$thresholds
    }
    replace(values, kind %in% c("a", "d"), c(t(slopes / scale), thresholds[kind[steps] == "d"]))
  }
}
