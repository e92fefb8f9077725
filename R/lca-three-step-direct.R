# Step 3 assumes that covariates act on the answers only through the class.

# The result of estimate(setup), with `direct`: the items on which the covariates act (`found`), and
# those `left` out of the assignment for it. They go one by one, and only if that ends the effects
# while two thirds of the items remain, and moves a slope by more than its standard error.
lca_without_direct_effects <- function(fit, setup, estimate, drop) {
  result <- first <- estimate(setup)
  if (!lca_can_test_direct(fit, setup, first)) {
    return(first)
  }
  find <- lca_direct_finder(fit, setup)
  first$direct <- list(found = find(setup$step, first, character()))
  found <- first$direct$found
  without <- character()
  while (length(found) > 0) {
    without <- c(without, found[1])
    if (!drop || length(without) > length(fit$responses$coding) / 3) {
      return(first)
    }
    fit$responses$codes[, without] <- NA
    own <- step_one(fit)
    setup$step[c("posterior", "table_gradient")] <- list(own$posterior, own$table_gradient)
    setup$step$probabilities <- unname(own$posterior(own$estimate))
    result <- tryCatch(estimate(setup), saltus_error = \(error) NULL, saltus_warning = \(w) NULL)
    if (is.null(result)) {
      return(first)
    }
    found <- find(setup$step, result, without)
  }
  moved <- abs(result$coefficients - first$coefficients) > std_errors(result$vcov)
  if (!any(moved & setup$design$assign > 0, na.rm = TRUE)) {
    return(first)
  }
  replace(result, "direct", list(list(found = without, left = without)))
}

lca_can_test_direct <- function(fit, setup, result) {
  model <- fit$model
  inherits(fit, "lca_fit") && all(
    lengths(list(model$pairs, model$effects, model$labels, setup$constraints)) == 0,
    model$covariances == "zero", fit$npar <= 500, length(fit$responses$coding) > 2,
    result$correction != "none", any(setup$design$assign > 0)
  )
}

# A function that gives the items that fail their test against the covariates, the worst first. It
# takes step 1, the `result` of step 3, and the items that have no part in the assignment. An effect
# that matters shows in 20,000 persons, so it tests no more, evenly spread over the sorted sample.
lca_direct_finder <- function(fit, setup) {
  sample <- setup$sample
  z <- setup$design$distinct[setup$design$row, , drop = FALSE]
  rows <- order(setup$step$probabilities[sample$person, 1], z[, ncol(z)])[spread_rows(nrow(z), 2e4)]
  z <- z[rows, , drop = FALSE]
  person <- sample$person[rows]
  origin <- sample$origin
  origin[c("rows", "weights")] <- list(origin$rows[rows], origin$weights[rows])
  fit$responses <- subset_responses(fit$responses, person)
  fit$persons <- mixture_subset(fit$persons, person)
  observed <- lca_covariate_scores(fit, z, origin)
  # The test needs simulated persons only to confirm what it finds without them.
  simulated <- once(function() {
    drawn <- lca_simulated_fit(fit)
    lca_covariate_scores(drawn, z[drawn$template, , drop = FALSE], drawn$responses["weights"])
  })
  slopes <- setup$design$assign > 0
  continuous <- names(fit$responses$coding)[fit$model$items$type == "continuous"]
  function(step, result, without) {
    sizes <- step$sizes(step$estimate)
    tested <- setdiff(names(fit$responses$coding), without)
    failing <- function(test, columns) {
      tests <- score_table(tested, "covariates", lapply(tested, function(name) {
        effects <- lapply(columns, function(side) side$effect(name, slopes))
        do.call(test, c(effects, discrete = !name %in% continuous))
      }))
      tests <- tests[order(tests$p.value, -tests$statistic), ]
      tests$item1[which(tests$p.adjusted < direct_level)]
    }
    own <- observed(step$probabilities[person, ], sizes, result$logits, without)
    if (length(failing(score_tester(own), list(own))) == 0) {
      return(character())
    }
    drawn <- simulated()(NULL, sizes, result$logits, without)
    failing(score_tester(own, drawn), list(own, drawn))
  }
}

# A function that gives what score_tester() takes, with the columns to test for the `effect` of some
# columns of `z` on an item. Without step 1's `probabilities`, the persons were drawn from step 1,
# and are weighted by the ratio of their answers' density given `z` to their density there.
lca_covariate_scores <- function(fit, z, sample) {
  # Every category has its residual, so that ordinal items' intercepts are allowed for.
  own <- lca_residuals(fit, scores = FALSE)
  residuals <- own$waves[[1]]$residuals[fit$order$classes[, 1, 1]]
  names <- names(fit$responses$coding)
  item <- names[own$item]
  continuous <- item %in% names[fit$model$items$type == "continuous"]
  function(probabilities, sizes, logits, without) {
    prior <- lca_class_probabilities(z, logits)
    drawn <- is.null(probabilities)
    if (drawn) {
      fit$responses$codes[, without] <- NA
      step <- step_one(fit)
      probabilities <- step$posterior(step$estimate)
    }
    joint <- probabilities * t(t(prior) / sizes)
    if (drawn) sample$weights <- rowSums(joint)
    posterior <- proportions(joint, 1)
    used <- !item %in% without
    shares <- lapply(seq_along(residuals), function(k) posterior[, k])
    # The scores of the slopes, and in each class of the items' means and variances.
    of_items <- Map(function(e, share) {
      squares <- e[, used & continuous, drop = FALSE]^2
      seen <- squares > 0
      weights <- share * sample$weights
      variances <- colSums(squares * weights) / colSums(seen * weights)
      share * cbind(e[, used, drop = FALSE], squares - t(t(seen) * variances))
    }, residuals, shares)
    of_slopes <- row_products(z, (posterior - prior)[, -1, drop = FALSE])
    left <- Reduce(`+`, Map(`*`, residuals, shares))
    list(
      scores = do.call(cbind, c(list(of_slopes), of_items)), sample = sample,
      effect = function(name, columns) {
        row_products(left[, item == name, drop = FALSE], z[, columns, drop = FALSE])
      }
    )
  }
}

lca_direct_note <- function(direct) {
  if (length(direct$found) > 0) {
    remedy <- if (is.null(direct$left)) {
      "fitLCA() models that with `covariates` and `direct`."
    } else {
      "Persons were therefore assigned by the other items."
    }
    sprintf(
      "The covariates seem to act directly on %s, which biases the slopes. %s",
      format_names(direct$found, 8), remedy
    )
  }
}
