# Score tests for direct effects. Within a class, independent items have residuals whose products
# average 0, with each other and with any covariate.

# The level over all tests of one fit. It is strict because a finding changes the model.
direct_level <- 0.01

# What is left of the answers in each class:
#   item, block  for each feature, its item's number; and for each item, that of its block
#   waves        by wave, the `posterior`, and by class the `residuals`, persons x features
# Classes are in the core's order. An ordinal item's feature is its score, or without `scores` each
# answer.
lca_residuals <- function(fit, scores = TRUE, problem = lca_problem_of(fit)) {
  problem$kernel$residuals(problem, fit$x, scores)
}

# Categories x directions: one for each answer but the first, or for an ordinal item its scores.
lca_basis <- function(coding, ordinal) {
  if (ordinal) cbind(category_steps(coding)) else diag(length(coding$labels))[, -1, drop = FALSE]
}

mixture_residuals <- function(problem, x, scores) {
  model <- problem$model
  values <- drop(mixture_laws(problem, x))
  posterior <- mixture_describe(problem, x)$classes[problem$member, , drop = FALSE]
  laws <- c(0L, unlist(lapply(problem$blocks, `[[`, "laws")))
  items <- lapply(problem$blocks, `[[`, "items")
  block <- rep(seq_along(items), lengths(items))[order(unlist(items))]
  # An item's features, and the map from its block's law to their means.
  parts <- lapply(seq_along(block), function(j) {
    own <- problem$blocks[[block[j]]]
    place <- match(j, own$items)
    if (own$type > 0) {
      return(list(map = cbind(seq_len(own$place$dims[["o"]]) == place), shift = model$items[j, ]))
    }
    basis <- lca_basis(model$coding[[j]], scores && model$items$type[j] == "ordinal")
    list(basis = basis, map = basis[mixture_outcomes(model, own$items)[, place], , drop = FALSE])
  })
  waves <- lapply(seq_len(model$waves), function(t) {
    residuals <- lapply(seq_len(model$classes), function(k) {
      do.call(cbind, Map(function(part, j) {
        y <- problem$responses$codes[, (t - 1) * length(block) + j]
        if (model$items$type[j] == "continuous") y <- (y - part$shift$centre) / part$shift$scale
        y <- if (is.null(part$basis)) cbind(y) else part$basis[y + 1, , drop = FALSE]
        case <- problem$seen[block[j], (problem$member - 1) * model$waves + t]
        first <- problem$firsts[laws[case + 1] + k]
        replace(
          y -
            matrix(values[outer(first, seq_len(nrow(part$map)), `+`)], length(first)) %*% part$map,
          is.na(y), 0
        )
      }, parts, seq_along(parts)))
    })
    list(
      posterior = posterior[, (t - 1) * model$classes + seq_len(model$classes), drop = FALSE],
      residuals = residuals
    )
  })
  list(
    item = rep(seq_along(parts), vapply(parts, function(part) ncol(part$map), 0L)), block = block,
    waves = waves
  )
}

# The sum over waves and classes of the posterior times f(residuals).
lca_expected <- function(residuals, f) {
  total <- 0
  for (wave in residuals$waves) {
    for (k in seq_along(wave$residuals)) {
      total <- total + wave$posterior[, k] * f(wave$residuals[[k]])
    }
  }
  total
}

row_products <- function(a, b) {
  a[, rep(seq_len(ncol(a)), ncol(b)), drop = FALSE] *
    b[, rep(seq_len(ncol(b)), each = ncol(a)), drop = FALSE]
}

# The fit with the answers of many persons who are drawn from it, always with the same seed. Each
# has the covariates and gaps of the fit's person in `template`. Classes of clusters are drawn in
# whole clusters.
lca_simulated_fit <- function(fit) {
  with_seed(1, {
    weights <- fit$responses$weights
    clusters <- if (fit$model$tops > 1) vctrs::vec_group_id(fit$persons$cluster)
    if (is.null(clusters)) {
      template <- lca_even_template(fit, max(4000, 10 * fit$npar))
    } else {
      once <- template_persons(weights)
      template <- rep(once, ceiling(max(1000, 5 * fit$npar) / max(clusters)))
      fit$persons$cluster <- clusters
    }
    fit$responses <- subset_responses(fit$responses, template)
    fit$responses$weights[] <- 1
    fit$persons <- mixture_subset(fit$persons, template)
    if (!is.null(clusters)) {
      copy <- (seq_along(template) - 1L) %/% length(once)
      fit$persons$cluster <- vctrs::vec_group_id(cbind(fit$persons$cluster, copy))
    }
    fit$responses$codes <- draw_sample(fit)$codes
    replace(fit, "template", list(template))
  })
}

# A systematic sample of `n` from the persons, sorted by their gaps and covariates, so that neither
# the order of the rows nor their merging into a table of counts changes it.
lca_even_template <- function(fit, n) {
  codes <- fit$responses$codes
  gaps <- is.na(codes[, colSums(is.na(codes)) > 0, drop = FALSE])
  sorted <- vctrs::vec_order(cbind(fit$persons$group, gaps, fit$persons$w, fit$persons$v))
  ends <- cumsum(proportions(fit$responses$weights[sorted]))
  sorted[findInterval((seq_len(n) - 0.5) / n + 1e-9, ends) + 1]
}

# A function that tests whether columns over the persons average 0, once they are cleared of the
# nuisance scores (Neyman's C-alpha test). `observed` and `simulated` each have those `scores`, the
# `sample` as total_variance() reads it, and perhaps a `unit`, whose persons count as one. The
# function takes the columns of both.
#
# A rare pair of answers that happens not to occur leaves a column's total far from 0 and its sample
# variance near 0. So the simulated persons give the regression on the scores, and the variance that
# variance_shortfall() compares the sample's with. They can miss a rare pair too, so where the
# answers are `discrete` that variance counts one more in each column.
score_tester <- function(observed, simulated = observed) {
  observed <- score_units(observed)
  simulated <- score_units(simulated)
  sample <- observed$sample
  shares <- proportions(simulated$sample$weights)
  information <- gram(simulated$scores * sqrt(shares))
  scale <- sqrt(pmax(diag(information), 1e-15))
  information <- information / outer(scale, scale)
  root <- invert_information(list(information = information, unit = 1e3))$root / scale
  scaled <- simulated$scores * sqrt(shares)
  copies <- variance_weights(sample)
  function(x, drawn = x, discrete = FALSE) {
    drawn <- simulated$gather(drawn) * sqrt(shares)
    slopes <- crossprod(root, crossprod(scaled, drawn))
    expected <- crossprod(drawn) - crossprod(slopes)
    kept <- diag(expected) > 1e-6 * colSums(drawn^2)
    diag(expected) <- diag(expected) + discrete / nrow(drawn)
    x <- (observed$gather(x) - observed$scores %*% (root %*% slopes))[, kept, drop = FALSE]
    if (ncol(x) == 0 || sum(sample$weights) < ncol(root) + ncol(x) + 10) {
      return(c(statistic = NA, df = 0, p.value = NA))
    }
    vcov <- total_variance(x, sample) + variance_shortfall(
      sum(copies) * expected[kept, kept, drop = FALSE], crossprod(x * sqrt(copies))
    )
    unlist(wald_test(drop(sample$weights %*% x), vcov, design_df(sample)))
  }
}

score_units <- function(side) {
  unit <- side[["unit"]]
  weights <- side$sample$weights
  gather <- function(x) if (is.null(unit)) x else rowsum(x * weights, unit)
  scores <- gather(side$scores)
  sample <- if (is.null(unit)) side$sample else list(weights = rep(1, nrow(scores)))
  list(gather = gather, scores = scores, sample = sample)
}

# What each person's variance counts for in that of a weighted total over independent persons.
variance_weights <- function(sample) sample$weights^if (is.null(sample$survey)) 1 else 2

# What to add to the sample's covariance of some totals: in each direction in which it is less than
# the null model `expected`, two thirds of the gap. That share leaves the statistic no skewness to
# first order, since a total with skewness g has g over its true SD, and -2g over its sample SD.
variance_shortfall <- function(expected, observed) {
  sum <- expected + observed
  if (length(sum) == 1) {
    return(2 / 3 * pmax(expected - observed, 0))
  }
  scale <- sqrt(pmax(diag(sum), 1e-300))
  axes <- eigen(sum / outer(scale, scale), symmetric = TRUE)
  used <- axes$values > 1e-10
  whiten <- t(axes$vectors[, used, drop = FALSE] / scale) / sqrt(axes$values[used])
  gap <- eigen(whiten %*% (expected - observed) %*% t(whiten), symmetric = TRUE)
  2 / 3 * tcrossprod(sum %*% crossprod(whiten, t(t(gap$vectors) * sqrt(pmax(gap$values, 0)))))
}

# A table of tests, with Holm's adjustment for `count` of them.
score_table <- function(first, second, tests, count = length(tests)) {
  tests <- matrix(
    as.numeric(unlist(tests)), ncol = 3, byrow = TRUE,
    dimnames = list(NULL, c("statistic", "df", "p.value"))
  )
  data.frame(
    item1 = first, item2 = second, tests, p.adjusted = stats::p.adjust(tests[, 3], "holm", count),
    row.names = NULL
  )
}

# Tests the `pairs` of items, a matrix of their numbers, and each item against each covariate.
lca_direct_tests <- function(fit, pairs) {
  names <- fit$model$items$name
  covariates <- lca_covariate_columns(fit)
  drawn <- lca_simulated_fit(fit)
  observed <- lca_direct_columns(fit, covariates)
  simulated <- lca_direct_columns(drawn, lapply(covariates, vctrs::vec_slice, drawn$template))
  test <- score_tester(observed, simulated)
  pairs <- pairs[observed$block[pairs[, 1]] != observed$block[pairs[, 2]], , drop = FALSE]
  effects <- index_grid(item = seq_along(names), covariate = as.character(names(covariates)))
  discrete <- !seq_along(names) %in% which(fit$model$items$type == "continuous")
  test_each <- function(kind, first, second, discrete) {
    Map(function(a, b, discrete) {
      test(observed[[kind]](a, b), simulated[[kind]](a, b), discrete)
    }, first, second, discrete)
  }
  score_table(
    names[c(pairs[, 1], effects$item)], c(names[pairs[, 2]], effects$covariate),
    c(
      test_each("pair", pairs[, 1], pairs[, 2], discrete[pairs[, 1]] & discrete[pairs[, 2]]),
      test_each("effect", effects$item, effects$covariate, discrete[effects$item])
    ),
    choose(length(names), 2) + nrow(effects)
  )
}

# What score_tester() takes, with the columns to test for a `pair` of items and for the `effect` of
# one of the `covariates` on an item.
lca_direct_columns <- function(fit, covariates) {
  problem <- lca_problem_of(fit)
  residuals <- lca_residuals(fit, problem = problem)
  columns <- split(seq_along(residuals$item), factor(residuals$item, seq_along(residuals$block)))
  of <- function(x, j) x[, columns[[j]], drop = FALSE]
  left <- if (length(covariates) > 0) lca_expected(residuals, identity)
  list(
    scores = problem$kernel$derivatives(problem, fit$x)$scores(),
    sample = fit$responses, unit = if (fit$model$tops > 1) fit$persons$cluster,
    block = residuals$block,
    pair = function(a, b) lca_expected(residuals, function(e) row_products(of(e, a), of(e, b))),
    effect = function(j, name) row_products(of(left, j), covariates[[name]])
  )
}

# By column of the data that predicts the class: its centred values, or a factor's indicators.
lca_covariate_columns <- function(fit) {
  lapply(fit$personColumns[fit$model$covariate_columns], function(x) {
    scale(if (is.numeric(x)) x else outer(as.character(x), unique(as.character(x))[-1], `==`) + 0)
  })
}

# The strongest direct effect that `direct` can state, as advice; or a sentence that there is none.
lca_direct_advice <- function(tests, types = character()) {
  found <- tests[which(tests$p.adjusted < direct_level), ]
  if (nrow(found) == 0) {
    return(
      if (!all(is.na(tests$p.value))) {
        "The score tests find no direct effect, at 1% over all of them."
      }
    )
  }
  kinds <- sub("ordinal", "nominal", cbind(types[found$item1], types[found$item2]))
  allowed <- is.na(kinds[, 2]) | (kinds[, 1] == kinds[, 2] & kinds[, 1] != "count")
  best <- found[order(!allowed, found$p.value, -found$statistic)[1], c("item1", "item2")]
  paste(
    cli::pluralize("The score tests find {nrow(found)} direct effect{?s}, at 1% over all of them."),
    if (any(allowed)) {
      sprintf(
        "Try another class, or add the strongest and check again: direct = list(c(%s)).",
        quote_all(unlist(best))
      )
    } else {
      "Items of these types cannot be joined, so try another class."
    }
  )
}
