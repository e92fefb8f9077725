# Draws of an IRT fit's parameters, for plausible values.

# A function that gives two fits: one with parameters drawn from their normal approximation, and its
# mirror image about the estimates. A draw that is out of bounds is halved until it is not.
mirt_parameter_sampler <- function(fit, threads) {
  spread <- mirt_spread(fit, threads = threads)
  axes <- eigen(spread$vcov, symmetric = TRUE)
  root <- axes$vectors * rep(sqrt(pmax(axes$values, 0)), each = length(axes$values))
  # Terms that run off have no sampling distribution, so the others are drawn given them.
  held <- spread$jacobian[names(coef(fit)) %in% fit$unbounded, , drop = FALSE]
  held <- qr(t(replace(held, is.na(held), 0) %*% root))
  function() {
    steps <- root %*% qr.resid(held, stats::rnorm(ncol(root)))
    move <- drop((spread$lift %||% spread$jacobian) %*% steps)
    lapply(c(1, -1), function(sign) {
      for (share in sign * c(2^-(0:10), 0)) {
        moved <- mirt_move_within_bounds(fit, share * replace(move, is.na(move), 0))
        if (!is.null(moved)) break
      }
      moved %||% fit
    })
  }
}

# NULL if the correlations are impossible.
mirt_move_within_bounds <- function(fit, move) {
  fit <- irt_kernel(fit$model)$move(fit, move)
  if (!inherits(try(mirt_cells(fit), silent = TRUE), "try-error")) fit
}

# Keeps guessing within its range, and the thresholds of graded items in order.
mirt_mend_intercepts <- function(intercepts, model) {
  guess <- mirt_is_guess(model)
  intercepts[guess] <- pmin(pmax(intercepts[guess], 1e-6), 0.9)
  graded <- model$kinds[model$owner] == 2
  intercepts[order(model$owner, -graded * intercepts)] - 1e-9 * graded * seq_along(graded)
}

mirt_move_terms <- function(fit, move) {
  parts <- mirt_parts_from(unname(coef(fit)) + move, fit)
  parts$intercepts <- mirt_mend_intercepts(parts$intercepts, fit$model)
  replace(fit, names(parts), parts)
}

# As composite_move(), but along a straight line in the predictors d + a m of a person with the mean
# covariates, whose traits have the mean m. A straight line in d would depend on their origin.
composite_move_centred <- function(fit, move) {
  model <- fit$model
  kind <- model$slots$kind
  values <- composite_move(fit, move)
  change <- values - fit$estimate$values
  for (k in if (model$shape$shifts > 0) seq_along(model$labels)) {
    of <- function(what) matrix(change[kind == what, k], model$shape$traits)
    mean <- of("delta") %*% model$centre + change[kind == "mu", model$reference]
    values[kind %in% c("d", "g"), k] <- values[kind %in% c("d", "g"), k] -
      mirt_intercept_rates(model) * crossprod(of("a"), mean)[mirt_predictor_rows(model)]
  }
  steps <- kind %in% c("d", "g")
  values[steps, ] <- apply(values[steps, , drop = FALSE], 2, mirt_mend_intercepts, model)
  values[kind == "sd", ] <- abs(values[kind == "sd", ])
  fit$estimate$values <- values
  fit
}

# A fit sets its scale by the persons, whose mean is 0 and SD 1 by convention. Their sampling error
# therefore shows as a common move of all the drawn items, and an analysis of the traits would count
# it a second time. This gives a function of a pair of drawn fits, and of traits from the first and
# their cells, that takes those to the scale of the estimated items. The link is Haebara's: the
# origins and units at which the estimated curves are nearest to the drawn ones.
mirt_scale_keeper <- function(fit) {
  numbers <- mirt_conventions(fit)
  count <- max(unlist(numbers))
  if (count == 0) {
    return(function(drawn, theta, cell_of) theta)
  }
  relink <- function(link, theta, cell_of) {
    own <- lapply(numbers, function(number) c(0, link)[number[cell_of, , drop = FALSE] + 1])
    theta + own$origin + own$unit * theta
  }
  points <- mirt_link_points(fit)
  curves <- function(fit, link = numeric(count)) {
    theta <- relink(link, points$theta, points$cell_of)
    mirt_by_cell(fit, points$cell_of, function(cell, rows) {
      list(mirt_cell_curves(fit$model, cell, theta[rows, , drop = FALSE])$p)
    })[[1]][points$weights > 0]
  }
  root <- sqrt(points$weights[points$weights > 0] / pmax(curves(fit), 0.01))
  rates <- qr(root * mirt_differences(numeric(count), 1e-5, function(link) curves(fit, link)))
  find_link <- function(drawn) {
    target <- curves(drawn)
    link <- numeric(count)
    for (pass in 1:3) {
      step <- qr.coef(rates, root * (target - curves(fit, link)))
      link <- link + replace(step, is.na(step), 0)
      # Items that hardly measure a trait cannot set its unit.
      link[numbers$unit] <- pmin(pmax(link[numbers$unit], -0.5), 0.5)
    }
    link
  }
  units <- numbers$unit[points$cell_of, , drop = FALSE]
  centres <- vapply(0:count, function(number) mean(points$theta[units == number]), 0)
  function(drawn, theta, cell_of) {
    links <- lapply(drawn, find_link)
    theta <- relink(links[[1]], theta, cell_of)
    # Noisy curves are flatter on average, which would shrink the traits by 4% at 150 persons. That
    # part of the unit is the same for a draw and its mirror image.
    excess <- c(0, (links[[1]] + links[[2]]) / 2 / (1 + links[[1]]))
    at <- numbers$unit[cell_of, , drop = FALSE] + 1
    theta - excess[at] * (theta - replace(centres, is.na(centres), 0)[at])
  }
}

# The `origin` and the `unit` of each cell and trait: the number of the convention that sets it, or
# 0 if anchors do.
mirt_conventions <- function(fit) {
  follows <- fit$model$map$conventions
  sets <- list(origin = t(follows$mu), unit = -t(follows$sd))
  distinct <- setdiff(unlist(sets), 0)
  lapply(sets, function(set) matrix(match(set, distinct, 0), nrow(set)))
}

# Simulated persons of every cell: their `theta`, `cell_of`, and `weights` by category, which are 0
# for the items that they were not asked.
mirt_link_points <- function(fit) {
  covariates <- mirt_fit_covariates(fit)
  shares <- fit$responses$weights * mirt_cell_priors(fit, covariates)
  size <- max(30, 300 %/% ncol(shares))
  cell_of <- rep(which(colSums(shares) > 0), each = size)
  drawn <- mirt_by_cell(fit, cell_of, function(cell, rows) {
    persons <- sample.int(nrow(shares), size, TRUE, shares[, cell_of[rows[1]]])
    z <- matrix(stats::rnorm(size * length(cell$mean)), size)
    list(
      theta = mirt_cell_traits(cell, z, covariates$v[persons, , drop = FALSE]),
      asked = !is.na(fit$responses$codes[persons, mirt_category_items(fit$model), drop = FALSE])
    )
  })
  list(theta = drawn$theta, cell_of = cell_of, weights = colSums(shares)[cell_of] * drawn$asked)
}
