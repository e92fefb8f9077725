# How totals over a sample vary, and how to resample it. A `survey` has
#   unit    each input row's sampling unit, numbered from 1 to `units`; NULL for weights alone
#   strata  each unit's stratum, or NULL
#   object  a design of the survey package, and `row`, each input row's place in it; or NULL
#   lonely  that package's rule for a stratum with one unit
#   df      the design's degrees of freedom, and `text`, its description
#   few     whether each estimate has its own degrees of freedom (R/sample-df.R)

# `rows` are those of the persons in the fit.
new_survey <- function(sample, rows, n_rows) {
  if (!is.null(sample$object)) {
    return(object_survey(sample$object, rows))
  }
  if (is.null(sample$cluster %||% sample$strata)) {
    return(list(df = Inf))
  }
  for (arg in c("cluster", "strata")) {
    if (anyNA(sample[[arg]][rows])) {
      abort_saltus(c(
        "{.arg {arg}} is missing in row {rows[is.na(sample[[arg]][rows])][1]}.",
        i = "Give every person a value, or leave the row out."
      ))
    }
  }
  survey <- unit_survey(sample$cluster, sample$strata, rows, n_rows)
  if (is.null(sample$strata)) {
    return(survey)
  }
  need_package("survey", "for strata")
  lonely <- which(tabulate(survey$strata) == 1)
  if (length(lonely) > 0 && getOption("survey.lonely.psu", "fail") == "fail") {
    abort_saltus(c(
      "{cli::qty(length(lonely))}{?Stratum/Strata}
       {.val {as.character(sample$labels[match(lonely, sample$strata)])}} {?has/have} only one
       cluster, so the variance within {?it/them} is unknown.",
      i = "Merge such a stratum with a similar one, or choose a rule, as in
           {.code options(survey.lonely.psu = \"adjust\")}."
    ))
  }
  units <- data.frame(strata = survey$strata, weight = 1)
  object <- survey::svydesign(~1, strata = units["strata"], weights = units["weight"], data = units)
  c(survey, list(object = object, row = survey$unit, lonely = getOption("survey.lonely.psu")))
}

# Clusters within strata. Without clusters each row is a unit.
unit_survey <- function(cluster, strata, rows, n_rows) {
  pairs <- cbind(cluster %||% seq_len(n_rows), strata %||% 1L)
  known <- !is.na(rowSums(pairs))
  unit <- replace(rep(NA, n_rows), known, vctrs::vec_group_id(pairs[known, , drop = FALSE]))
  used <- c(length(unique(unit[rows])), length(unique(pairs[rows, 2])))
  if (used[1] <= used[2]) {
    abort_saltus(if (is.null(strata)) {
      "{.arg cluster} has one value, and at least two are needed."
    } else {
      "Each stratum has only one cluster. Check that {.arg cluster} and {.arg strata} differ."
    })
  }
  counts <- paste(format_count(used), c("clusters", if (used[2] > 1) "strata" else "stratum"))
  list(
    unit = unit, units = max(unit[known]), strata = pairs[known, 2][!duplicated(unit[known])],
    df = used[1] - used[2], few = !is.null(cluster) && used[1] <= few_clusters,
    text = paste(counts[c(!is.null(cluster), !is.null(strata))], collapse = " in ")
  )
}

object_survey <- function(object, rows) {
  n_rows <- nrow(object$variables)
  survey <- if (inherits(object, "svyrep.design")) {
    replicates <- format_count(ncol(object$repweights))
    list(df = survey::degf(object), text = paste(replicates, "replicate weights"))
  } else {
    cluster <- read_ids(object$cluster[[1]], "data")
    strata <- if (isTRUE(object$has.strata)) read_ids(object$strata[[1]], "data")
    own <- unit_survey(if (anyDuplicated(cluster)) cluster, strata, rows, n_rows)
    if (nzchar(own$text)) own else replace(own, "text", "persons drawn one by one")
  }
  survey[c("object", "row", "lonely")] <-
    list(object, seq_len(n_rows), getOption("survey.lonely.psu"))
  trial <- list(survey = survey, rows = rows, weights = rep(1, length(rows)))
  tryCatch(total_variance(cbind(trial$weights), trial), error = function(error) {
    abort_saltus(c(
      "The survey design in {.arg data} gives no variance: {conditionMessage(error)}.",
      i = "For a stratum with one cluster, merge it with a similar one, or choose a rule, as in
           {.code options(survey.lonely.psu = \"adjust\")}."
    ))
  })
  survey
}

# This also loads the methods that a design needs, which a saved fit does not bring.
survey_weights <- function(object) {
  need_package("survey", "for this survey design")
  as.numeric(unlist(stats::weights(object, "sampling")))
}

sum_within <- function(x, group, groups) {
  totals <- matrix(0, groups, ncol(x))
  totals[sort(unique(group)), ] <- rowsum(x, group)
  totals
}

# The covariance of the weighted totals of the columns of `x`, which has a row for each person of
# `responses`, and totals near 0.
total_variance <- function(x, responses) {
  survey <- responses$survey
  if (is.null(survey)) {
    return(gram(x * sqrt(responses$weights)))
  }
  x <- x * responses$weights
  dimnames(x) <- NULL
  if (!is.null(survey$object)) {
    withr::local_options(survey.lonely.psu = survey$lonely)
    weights <- survey_weights(survey$object)
    totals <- sum_within(x, survey$row[responses$rows], length(weights)) / pmax(weights, 1e-300)
    return(matrix(stats::vcov(survey::svytotal(totals, survey$object)), ncol(x)))
  }
  if (is.null(survey$unit)) {
    return(gram(x))
  }
  totals <- sum_within(x, survey$unit[responses$rows], survey$units)
  gram(sweep(totals, 2, colMeans(totals))) * survey$units / (survey$units - 1)
}

# A function that gives new weights for the persons of `responses`, which vary as a new sample's do.
weight_resampler <- function(responses) {
  survey <- responses$survey
  weights <- responses$weights
  if (is.null(survey)) {
    return(function() as.numeric(stats::rmultinom(1, round(sum(weights)), weights)))
  }
  if (inherits(survey$object, "svyrep.design")) {
    return(replicate_resampler(survey$object, responses$rows, weights))
  }
  unit <- survey$unit[responses$rows] %||% seq_along(weights)
  strata <- survey$strata %||% rep(1L, length(weights))
  # Rao and Wu's bootstrap draws n - 1 of a stratum's n units.
  draw <- function(units) {
    n <- length(units)
    if (n == 1) 1 else tabulate(sample.int(n, n - 1, replace = TRUE), n) * n / (n - 1)
  }
  function() weights * stats::ave(as.numeric(strata), strata, FUN = draw)[unit]
}

# The variance that this resampling of units gives to the weighted totals of the columns of `x`.
resampling_variance <- function(x, responses) {
  survey <- responses$survey
  totals <- sum_within(x * responses$weights, survey$unit[responses$rows], survey$units)
  stratum <- vctrs::vec_group_id(survey$strata)
  n <- tabulate(stratum)[stratum]
  centred <- totals - rowsum(totals, stratum)[stratum, , drop = FALSE] / n
  colSums(centred^2 * n / pmax(n - 1, 1))
}

# The variance is the sum over the columns of `moves` of their squared effects. One column, scaled
# up, has that variance, and so has their sum with random signs. The first suits half-samples and
# bootstraps, and the second jackknives. Moves that could make a weight negative are cut down, and
# the attribute "gain" says by how much their effects must be scaled up again.
replicate_resampler <- function(object, rows, weights) {
  own <- survey_weights(object)
  ratios <- as.matrix(stats::weights(object, "analysis")) / own
  moves <- t(t(ratios[rows, , drop = FALSE] - 1) * sqrt(object$scale * object$rscales))
  count <- ncol(moves)
  reach <- c(singly = -min(moves) * sqrt(count), summed = max(rowSums(abs(moves))))
  gain <- max(1, min(reach))
  structure(gain = gain, function() {
    mix <- if (which.min(reach) == 1) {
      sqrt(count) * (sample.int(count) == 1)
    } else {
      sample(c(-1, 1), count, TRUE)
    }
    weights * pmax(1 + drop(moves %*% mix) / gain, 0)
  })
}

# The mean design effect of the products of pairs of items, beyond what the fit's parameters absorb.
residual_design_effect <- function(fit) {
  responses <- fit$responses
  if (is.null(responses$survey)) {
    return(1)
  }
  root <- sqrt(responses$weights)
  y <- replace(responses$codes, is.na(responses$codes), 0)
  seen <- !is.na(responses$codes)
  together <- gram(seen + 0)
  pairs <- which(
    upper.tri(together) & together >= min(10, max(together[upper.tri(together)])), TRUE
  )
  pairs <- pairs[spread_rows(nrow(pairs), 300), , drop = FALSE]
  both <- seen[, pairs[, 1], drop = FALSE] & seen[, pairs[, 2], drop = FALSE]
  products <- y[, pairs[, 1], drop = FALSE] * y[, pairs[, 2], drop = FALSE]
  products <- products - t(t(both) * colSums(products * root^2) / colSums(both * root^2))
  rest <- qr.resid(qr(linearise(fit)$scores() * root), products * root)
  # A model that leaves nothing over has nothing to check.
  if (sum(rest^2) <= 1e-8 * sum((products * root)^2)) {
    return(1)
  }
  effect <- sum(diag(total_variance(rest / root, responses))) / sum(rest^2)
  if (isTRUE(responses$survey$few)) max(effect, kish_pair_effect(responses)) else effect
}

# A few clusters give too small and too noisy a variance for the products of items. Kish's formula
# needs only the weights and an intraclass correlation. That of a product is about rho^2, where rho
# is that of what the other items leave unexplained of an item.
kish_pair_effect <- function(responses) {
  weights <- responses$weights
  copies <- weights^identical(responses$weightType, "frequency")
  y <- scale(responses$codes)
  y <- replace(y, is.na(y), 0)
  unit <- vctrs::vec_group_id(responses$survey$unit[responses$rows])
  sizes <- drop(rowsum(copies, unit))
  # The regressions are within clusters, or they would fit the few clusters' means.
  inside <- (y - (rowsum(y * copies, unit) / sizes)[unit, , drop = FALSE]) * sqrt(copies)
  y <- scale(product(y, solve(gram(inside) / sum(sizes) + diag(0.05, ncol(y)))))
  y <- replace(y, is.na(y), 0)
  n <- sum(sizes)
  explained <- sum(rowsum(y * copies, unit)^2 / sizes)
  between <- (explained - sum(colSums(y * copies)^2) / n) / (length(sizes) - 1)
  within <- (sum(y^2 * copies) - explained) / max(n - length(sizes), 1)
  size <- (n - sum(sizes^2) / n) / (length(sizes) - 1)
  rho <- max((between - within) / (between + (size - 1) * within), 0, na.rm = TRUE)
  alone <- sum(weights^2 / copies)
  (alone + rho^2 * (sum(rowsum(weights, unit)^2) - alone)) / sum(weights)
}

# The "Design effect" fact of a check.
format_design_effect <- function(effect) {
  if (!is.null(effect) && effect != 1) paste0(format_number(effect), ", which the tests allow for")
}
