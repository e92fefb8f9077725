# The items of a model, and what the standard kernel adds to the description in R/mirt-layout.R:
#   folded      see mirt_folded()
#   precision   of the normal penalty on each slope
#   grid        whether one or two traits may be integrated on a grid
# and what mirt_identify() did about unidentified slopes.

mirt_limits <- list(
  traits = 40, items = 1000, parameters = 5000, margins = 5100, classes = 12
)

mirt_type_labels <- c(
  rasch = "Rasch", `2pl` = "2PL", `3pl` = "3PL", graded = "graded",
  gpcm = "generalised partial credit", pcm = "partial credit", nominal = "nominal",
  nested = "nested logit", product = "product"
)

mirt_settings <- function(unidentified = "constrain", slope_limit = 6, guess_prior = c(1, 1),
                          grid = TRUE) {
  list(
    unidentified = unidentified, slope_limit = slope_limit, guess_prior = guess_prior, grid = grid
  )
}

# The names of the item columns as the user gave them, with those left out for being constant.
mirt_given_items <- function(responses) responses$given %||% names(responses$coding)

# One value for each item in the fit, from one for all, one per item in order, or a named vector.
mirt_by_item <- function(x, responses, arg, otherwise) {
  given <- mirt_given_items(responses)
  if (is.null(names(x))) {
    if (!length(x) %in% c(1, length(given))) {
      abort_saltus(c(
        "{.arg {arg}} has {length(x)} values but {.arg data} has {length(given)} items.",
        i = "Give one value per item, or name the values by item."
      ))
    }
    x <- stats::setNames(rep_len(x, length(given)), given)
  }
  names(x) <- respell(names(x), responses$columns %||% given)
  if (anyDuplicated(names(x))) {
    abort_saltus("{.arg {arg}} names {.val {unique(names(x)[duplicated(names(x))])}} twice.")
  }
  unknown <- setdiff(names(x), responses$columns %||% given)
  if (length(unknown) > 0) {
    abort_saltus("{.arg {arg}} names {.val {unknown}}, which {.arg data} does not have.")
  }
  items <- names(responses$coding)
  stats::setNames(ifelse(items %in% names(x), x[items], otherwise), items)
}

mirt_asked_types <- function(item_type, responses) {
  types <- check_choice(item_type, c("auto", names(mirt_type_labels)), TRUE, "itemType")
  mirt_by_item(stats::setNames(types, names(item_type)), responses, "itemType", "auto")
}

# The type of each item, given its categories.
mirt_item_types <- function(item_type, responses) {
  types <- mirt_asked_types(item_type, responses)
  check_binary_items(
    responses, "For ordered answers use the item type \"graded\" or \"gpcm\".",
    names(types)[types %in% c("2pl", "3pl", "product")]
  )
  binary <- category_counts(responses$coding) == 2
  unkeyed <- types == "nested" & !binary & !names(types) %in% responses$options
  if (any(unkeyed)) {
    abort_saltus(
      "Nested items need a {.arg key}, and there is none for {.val {names(which(unkeyed))}}."
    )
  }
  two <- c(
    auto = "2pl", graded = "2pl", gpcm = "2pl", pcm = "rasch", nominal = "2pl", nested = "2pl"
  )
  more <- c(auto = "graded", rasch = "pcm")
  resolved <- ifelse(binary, two[types], more[types])
  stats::setNames(ifelse(is.na(resolved), types, resolved), names(types))
}

# A product of one trait is 2PL.
mirt_product_types <- function(types, pattern) {
  single <- types == "product" & rowSums(pattern) == 1
  if (any(single) && all(single[types == "product"])) {
    abort_saltus("Product items need a {.arg Q} that puts some of them on two or more traits.")
  }
  replace(types, single, "2pl")
}

mirt_is_rasch <- function(types) types %in% c("rasch", "pcm")

mirt_exploratory_theory <- function(types, factors) {
  pattern <- matrix(TRUE, length(types), factors)
  dimnames(pattern) <- list(names(types), paste0("F", seq_len(factors)))
  if (factors == 1) {
    return(mirt_theory(pattern, FALSE, NULL))
  }
  list(pattern = pattern, general = NULL, independent = factors, exploratory = TRUE)
}

# A basic model for the standard kernel.
mirt_constrained_model <- function(responses, types, theory, settings = mirt_settings()) {
  model <- mirt_model(responses, types, theory, mirt_one_population(), NULL, settings)
  mirt_standard_model(model, responses, settings)
}

mirt_exploratory_model <- function(responses, types, factors, settings = mirt_settings()) {
  mirt_constrained_model(responses, types, mirt_exploratory_theory(types, factors), settings)
}

mirt_one_population <- function() {
  list(density = "normal", equal = character(), covariates = mirt_covariates(0))
}

# As mirt_identify(), for exploratory factors.
mirt_identify_factors <- function(model, responses) {
  types <- model$types
  factors <- ncol(model$pattern)
  if (any(mirt_is_rasch(types))) {
    abort_saltus(c(
      "Rasch items share their slopes, so they cannot have {factors} exploratory factors.",
      i = "Say which items measure which trait with {.arg Q}."
    ))
  }
  loadings <- function(factors) length(types) * factors - choose(factors, 2)
  pairs <- choose(length(types), 2)
  # Ordered items carry some information beyond their pairs, and one factor more is often tried.
  most <- max(1, sum(loadings(seq_along(types)) <= pairs))
  ordered <- all(model$categories > 2) && length(types) > 3
  if (factors > most + ordered) {
    abort_saltus(c(
      "{length(types)} items identify at most {most} factor{?s}, and {.arg factors} is {factors}.",
      i = "Use fewer factors, or constrain the slopes with {.arg Q}."
    ), "identification")
  }
  check_linked(mirt_overlap(responses), names(types))
  c(model, list(
    written = loadings(factors), rank = loadings(factors), unidentified = !model$pattern,
    shrunk = !model$pattern
  ))
}

mirt_item_fields <- function(responses, types, theory) {
  kinds <- c(
    rasch = 0L, `2pl` = 0L, `3pl` = 1L, graded = 2L, gpcm = 3L, pcm = 3L, nominal = 4L, nested = 5L,
    product = 6L
  )[types]
  categories <- category_counts(responses$coding)
  predictors <- ifelse(kinds == 6, rowSums(theory$pattern), categories - (kinds != 1))
  steps <- Map(function(item, name, kind) {
    options <- seq_along(item$labels)
    if (name %in% responses$options) {
      (options == 1) + 0
    } else {
      if (kind == 4) options - 1 else category_steps(item)
    }
  }, responses$coding, names(types), kinds)
  list(
    types = types, kinds = unname(kinds), categories = categories,
    owner = rep(seq_along(types), predictors), steps = steps
  )
}

mirt_standard_model <- function(model, responses, settings) {
  model <- if (model$exploratory) {
    mirt_identify_factors(model, responses)
  } else {
    mirt_identify(model, mirt_is_rasch(model$types), settings$unidentified, mirt_overlap(responses))
  }
  if (length(c(model$dropped, model$paired)) > 0) {
    model <- mirt_tabulate(model, responses, model$constraints)
  }
  model[c("kernel", "grid", "pseudo", "folded", "precision")] <-
    list("standard", settings$grid, 0, mirt_folded(model), model$shrunk / 2)
  intercepts <- length(model$owner)
  size <- max(model$index) + intercepts + choose(ncol(model$pattern) - model$independent, 2)
  check_limit(size, mirt_limits$parameters, "parameters", "data")
  check_room(nrow(responses$codes), length(model$types) + ncol(model$pattern), size)
  tangents <- if (!is.null(model$constraints)) mirt_tangents(model)
  if (!is.null(model$constraints)) {
    # The means and SDs are none of this kernel's values.
    binding <- rowSums(model$constraints$rows != 0) > 0
    model$constraints$rows <- model$constraints$rows[binding, , drop = FALSE]
    model$constraints$targets <- model$constraints$targets[binding]
  }
  free <- intercepts - sum(vapply(tangents, function(x) nrow(x) - ncol(x), 0L))
  replace(model, c("npar", "npar_written"), list(model$rank + free, model$written + free))
}

# The parameter table of a basic model whose traits have changed.
mirt_tabulate <- function(model, responses, constraints) {
  model$shape$traits <- ncol(model$pattern)
  model$slots <- composite_slots(model, responses$coding, mirt_covariates(0))
  composite_constrain(model, constraints$fixed, constraints$tied)
}

# The model with the correlations of exploratory factors as terms only if they are `oblique`.
mirt_list_correlations <- function(model, oblique) {
  correlations <- model$slots$kind == "cor"
  if (model$exploratory && any(model$slots$present[correlations] != oblique)) {
    model$slots$present[correlations] <- oblique
    model[c("map", "terms")] <- composite_constrain(model)[c("map", "terms")]
  }
  model
}

# Which intercepts are guessing probabilities.
mirt_is_guess <- function(model) model$types[model$owner] == "3pl" & duplicated(model$owner)

# The first slope of each tied pair is its parameter's size, so the parameter's sign is the
# product's.
mirt_folded <- function(theory) {
  pattern <- theory$pattern
  pattern & apply(pattern, 2, cumsum) == 1 & colnames(pattern)[col(pattern)] %in% theory$paired
}

# Items by items: whether anybody answered both. NULL if every pair was answered.
mirt_overlap <- function(responses) {
  if (anyNA(responses$codes)) {
    together <- pair_sums(responses$codes, rep(1, nrow(responses$codes)))$n > 0
    if (!all(together)) together
  }
}
