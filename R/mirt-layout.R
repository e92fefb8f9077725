# The one description of an IRT model. Its groups or classes are its cells. Matrices are items by
# traits unless stated.
#   types, kinds, categories  by item; `kinds` numbers the curves of src/mirt/items.h
#   steps                  by item: what its categories score
#   owner                  by intercept: its item
#   pattern, index         which slopes are free, and which share a parameter
#   independent            how many leading traits are uncorrelated with all others
#   by, labels, reference  "group", "class" or NULL; the names of the cells; the reference cell
#   equal, free            what the cells share, and by item whether it is exempt
#   seen                   items x cells: whether anybody answered
#   testlet                by item: its testlet's number or 0, with `testlets`, their names
#   density, shape, centre what src/mirt/population.h needs
#   slope_limit, guess_prior  the penalties
#   slots                  the parameter table of one cell; see composite_slots()
#   map                    values x cells: each one's `term`, parameter `index` and `held` value;
#                          and the `conventions` of R/mirt-scale.R
#   terms                  a row for each term that is a value, with where it is `at`
#   constraints            see read_constraints()
#   kernel                 see R/kernel-irt.R

mirt_model <- function(responses, types, theory, design, testlet, settings, classes = 1) {
  covariates <- design$covariates
  model <- c(
    theory[c("pattern", "general", "independent")], mirt_item_fields(responses, types, theory),
    settings[c("slope_limit", "guess_prior")],
    list(
      density = design$density, equal = design$equal, recipes = design$recipes,
      origins = design$origins, column = design[["column"]]
    ),
    list(
      exploratory = isTRUE(theory$exploratory), paired = theory$paired, kernel = "general",
      index = mirt_number_slopes(theory$pattern, mirt_is_rasch(types)),
      fixed_scale = theory$fixed_scale, pseudo = 1e-3, rough = FALSE, reference = 1L,
      by = if (classes > 1) "class" else if (length(design$labels) > 0) "group",
      labels = design$labels %||% as.character(seq_len(classes)),
      free = names(types) %in% composite_free_items(design$free, responses),
      testlet = if (is.null(testlet)) {
        integer(length(types))
      } else {
        match(testlet, levels(testlet), 0)
      },
      testlets = levels(testlet), centre = colMeans(covariates$v)
    )
  )
  if (classes == 1) model$recipes$covariates <- NULL
  model$shape <- list(
    traits = ncol(theory$pattern), points = design$density == "points", classes = classes,
    bent = design$density %in% names(mirt_bends), testlets = nlevels(testlet),
    shifts = ncol(covariates$v), logits = if (classes > 1) ncol(covariates$w) else 0L
  )
  groups <- covariates$group
  model$seen <- if (identical(model$by, "group") && anyNA(responses$codes)) {
    t(rowsum(1L - is.na(responses$codes), groups)) > 0
  } else {
    matrix(TRUE, length(types), length(model$labels))
  }
  model$slots <- composite_slots(model, responses$coding, covariates)
  composite_constrain(model, settings$fixed, settings$tied)
}

# What a model has beyond one normal population and one curve for each item, as users ask for it.
mirt_extensions <- function(model) {
  c(
    if (!is.null(model$by)) c(group = "group", class = "classes")[[model$by]],
    if (model$shape$shifts > 0) "traitCovariates",
    if (model$density != "normal") sprintf("density = \"%s\"", model$density),
    if (model$shape$testlets > 0) "testlet",
    sprintf("itemType = \"%s\"", intersect(c("nominal", "nested", "product"), model$types))
  )
}

mirt_is_basic <- function(model) length(mirt_extensions(model)) == 0

# Whether it is basic, and each trait has its mean fixed at 0 and its SD at 1.
mirt_is_standard <- function(model) {
  kind <- model$slots$kind
  scale <- kind %in% c("mu", "sd")
  mirt_is_basic(model) &&
    all(model$map$index[scale] == 0 & model$map$held[scale] == (kind[scale] == "sd"))
}

# By density: the term that describes its shape, and how far its bend may go. Past these a skewness
# is over 6, and a flat trait has two clear modes.
mirt_bends <- list(
  skewed = list(term = "skew", most = 1), symmetric = list(term = "kurtosis", most = 1.25)
)

# Classes that are points either have a place on each trait, or a level on each item.
composite_is_placed <- function(model) model$shape$points && !composite_is_placeless(model)
composite_is_placeless <- function(model) model$shape$points && "steps" %in% model$equal

composite_free_items <- function(free, responses) {
  if (length(free) > 0) {
    items <- new_table(rlang::rep_named(mirt_given_items(responses), list(NULL)), 0L)
    select_columns(items, free, "free")
  }
}

# For each value: its `kind`, `item` and `trait`; the indices `inside` its term; whether the model
# has it at all; the `label` of its column in a table of items; and the `unit` of its coordinate.
composite_slots <- function(model, coding, covariates) {
  traits <- colnames(model$pattern)
  size <- length(traits)
  block <- function(kind, inside, present = TRUE, item = NA, trait = NA, label = "", unit = 1) {
    columns <- list(
      kind = kind, inside = as.character(inside), present = present, item = as.integer(item),
      trait = as.integer(trait), label = label, unit = unit
    )
    lapply(columns, function(x) unname(rep_len(x, length(inside))))
  }
  units <- function(x) 1 / ifelse(apply(x, 2, stats::sd) > 0, apply(x, 2, stats::sd), 1)
  join <- function(a, b, sep = ",") ifelse(b == "", a, paste(a, b, sep = sep))
  part <- composite_predictor_labels(model, coding)
  product <- model$types[model$owner] == "product"
  first <- !duplicated(mirt_predictor_rows(model))
  row <- rep(which(first), each = size)
  item <- model$owner[row]
  trait <- rep_len(seq_len(size), length(row))
  option <- ifelse(model$kinds[item] %in% 4:5, part[row], "")
  pairs <- mirt_free_pairs(size, 0)
  letter <- ifelse(mirt_is_guess(model), "g", "d")
  step <- replace(part, part == "" & letter == "d" & any(model$kinds %in% 2:3), "1")
  shifts <- rep(colnames(covariates$v), each = size)
  logits <- if (model$shape$logits > 0) colnames(covariates$w) %||% ""
  blocks <- list(
    block("a", join(paste(names(model$types)[item], traits[trait], sep = ","), option),
      model$pattern[cbind(item, trait)] & (!product[row] | part[row] == traits[trait]), item, trait,
      join(if (size > 1) paste0("a.", traits[trait]) else rep("a", length(row)), option, ".")
    ),
    block(letter, join(names(model$types)[model$owner], part), item = model$owner,
      label = ifelse(model$kinds[model$owner] < 4, paste0(letter, step), join(letter, part, "."))
    ),
    block("mu", traits, trait = seq_len(size)), block("sd", traits, trait = seq_len(size)),
    block("cor", paste(traits[pairs[, 1]], traits[pairs[, 2]], sep = ","),
      (pairs[, 1] > model$independent | model$exploratory) & !model$shape$points
    ),
    block("bend", traits, model$shape$bent,
      trait = seq_len(size), unit = mirt_bends[[model$density]]$most %||% 1
    ),
    block("sd_testlet", model$testlets),
    block("delta", paste(traits, shifts, sep = ",", recycle0 = TRUE),
      trait = seq_len(size), unit = rep(units(covariates$v), each = size)
    ),
    block("gamma", logits, unit = if (!is.null(logits)) units(covariates$w) else 1),
    block("shift", if ("steps" %in% model$equal) names(model$types), composite_shifted(model),
      item = seq_along(model$types), label = "shift"
    )
  )
  new_table(do.call(Map, c(c, blocks)))
}

# What tells each intercept from the item's others: a step, an option or a trait.
composite_predictor_labels <- function(model, coding) {
  unlist(lapply(seq_along(coding), function(j) {
    options <- coding[[j]]$labels
    switch(model$types[[j]],
      nominal = options[-1],
      nested = c("", options[-(1:2)]),
      product = colnames(model$pattern)[model$pattern[j, ]],
      `3pl` = c("", ""),
      if ((coding[[j]]$size %||% length(options)) > 2) mirt_places(coding[[j]])[-1] else ""
    )
  }))
}

# By item: whether the cells share its intercepts but for one shift each.
composite_shifted <- function(model) "steps" %in% model$equal & model$kinds %in% 2:3 & !model$free

# Which values the cells share.
composite_shared <- function(model) {
  slots <- model$slots
  rasch <- slots$kind == "a" & mirt_is_rasch(model$types)[slots$item]
  what <- c(a = "slopes", d = "intercepts", g = "intercepts", delta = "slopes")[slots$kind]
  length(model$labels) == 1 | (slots$kind == "d" & composite_shifted(model)[slots$item]) |
    (slots$kind == "sd_testlet" & model$shape$points) |
    (what %in% model$equal & (rasch | is.na(slots$item) | !model$free[slots$item]))
}

# Values x cells: which the model has as parameters, before the traits' scale is set.
composite_estimated <- function(model, shared) {
  slots <- model$slots
  others <- seq_along(model$labels) != model$reference
  estimated <- matrix(slots$present, nrow(slots), length(others))
  own <- !is.na(slots$item) & !shared
  estimated[own, ] <- estimated[own, , drop = FALSE] & model$seen[slots$item[own], , drop = FALSE]
  estimated[slots$kind %in% c("gamma", "shift"), !others] <- FALSE
  estimated[slots$kind == "sd" & model$shape$points, ] <- FALSE
  estimated[slots$kind %in% c("a", "mu") & composite_is_placeless(model), ] <- FALSE
  estimated
}

composite_term_names <- function(model, shared) {
  slots <- model$slots
  cell <- rep(model$labels, each = nrow(slots))
  leading <- rep_len(slots$kind %in% c("mu", "sd", "gamma"), length(cell))
  inside <- rep_len(slots$inside, length(cell))
  inside[leading] <- paste0(cell[leading], ",", inside[leading])
  inside[!leading & !shared] <- paste0(inside, ",", cell)[!leading & !shared]
  matrix(term_names(slots$kind, inside), nrow(slots))
}

# Adds the `map`, `terms`, `constraints` and `npar`. `fixed` may be an earlier fit.
composite_constrain <- function(model, fixed = NULL, tied = NULL) {
  slots <- model$slots
  shared <- composite_shared(model)
  names <- composite_term_names(model, shared)
  if (inherits(fixed, "saltus_model")) {
    fixed <- anchor_values(fixed, list(item = composite_anchor_items(fixed, model)), "mirt_fit")
    model$anchored <- names[, 1] %in% names(fixed)
  }
  estimated <- composite_estimated(model, shared)
  # The logits of classes without covariates, and the bends of the traits' parts, are no terms.
  hidden <- slots$kind == "bend" | (slots$kind == "gamma" & is.null(model$recipes[["covariates"]]))
  id <- ifelse(slots$kind == "a" & mirt_is_rasch(model$types)[slots$item],
    nrow(slots) + slots$trait, seq_len(nrow(slots))
  ) + 2 * length(estimated) * (!shared) * col(estimated)
  id[!estimated] <- NA
  model$map <- list(
    term = replace(names, !estimated | hidden, NA), index = id,
    held = composite_resting_values(model) * (col(estimated) > 0)
  )
  named <- which(!is.na(model$map$term) & (!shared | col(id) == 1))
  # A basic model lists its slopes trait by trait.
  by_trait <- ifelse(slots$kind == "a", slots$trait * mirt_is_basic(model), Inf)
  named <- named[order(by_trait[row(id)[named]], row(id)[named])]
  model$terms <- new_table(list(term = names[named], at = named, slot = row(id)[named]))
  model$constraints <- read_constraints(fixed, tied, mirt_term_table(model), "mirt_fit")
  unconstrained <- id
  for (set in model$constraints$tied) {
    id[id %in% id[model$map$term %in% set]] <- -match(set[1], names)
  }
  at <- which(model$map$term %in% names(model$constraints$fixed))
  range <- term_ranges[composite_ranges(slots$kind[row(id)[at]]), , drop = FALSE]
  model$map$held[at] <- pmin(
    pmax(model$constraints$fixed[names[at]], range[, 1] + range[, 3]), range[, 2] - range[, 3]
  )
  id[at] <- 0
  # Fits saved in formats 1 and 5 have a `fixed_scale`, which their constraints do not free.
  model$map$conventions <- mirt_scale_conventions(
    model, if (isTRUE(model$fixed_scale)) unconstrained else id, model$map$held
  )
  model$map$index <- replace(id, is.na(id), 0)
  if (!model$shape$points) model <- mirt_fix_conventions(model)
  id <- model$map$index
  model$map$index[] <- match(id, unique(id[id != 0]), 0L)
  storage.mode(model$map$index) <- "integer"
  first <- row(id)[match(seq_len(max(model$map$index)), model$map$index)]
  links <- c(g = 1L, cor = 2L, bend = 2L, sd = 3L, sd_testlet = 3L)[slots$kind[first]]
  model$map[c("links", "units")] <- list(
    unname(replace(links, is.na(links), 0L)), slots$unit[first]
  )
  model$npar <- length(first) - 2L * model$shape$points * sum(estimated[slots$kind == "mu", 1])
  model
}

# The model's items, less those that differ between the groups or classes of an earlier `fit`.
composite_anchor_items <- function(fit, model) {
  old <- open_result(fit)$model
  differing <- if (!is.null(old$by)) old$slots$item[old$slots$present & !composite_shared(old)]
  setdiff(names(model$types), names(old$types)[differing])
}

# The values of what is not estimated. An item that a group never saw only needs a valid curve.
composite_resting_values <- function(model) {
  kind <- model$slots$kind
  values <- (kind == "sd" & !model$shape$points) + 0.1 * (kind == "g") +
    (kind == "a" & model$slots$present & composite_is_placeless(model))
  replace(values, kind == "d", -sequence(tabulate(model$owner))[!mirt_is_guess(model)])
}

composite_ranges <- function(kind) {
  range <- c(g = "guess", cor = "cor", sd = "sd", sd_testlet = "sd", pi = "probability")[kind]
  unname(replace(range, is.na(range), "real"))
}

# The terms that are functions of the values, with their kinds as names.
composite_derived_terms <- function(model) {
  cells <- if (!is.null(model$by)) rep(model$labels, each = model$shape$traits)
  kind <- mirt_bends[[model$density]]$term
  shapes <- if (model$shape$bent) term_names(kind, colnames(model$pattern), cells)
  shares <- if (model$shape$classes > 1) term_names("pi", model$labels)
  products <- term_names("product", intersect(colnames(model$pattern), model$paired))
  kinds <- c(rep(kind, length(shapes)), rep(c("pi", "product"), lengths(list(shares, products))))
  stats::setNames(c(shapes, shares, products), kinds)
}
