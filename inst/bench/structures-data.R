# Simulated data sets of known structure, for judging compareStructures(). None of them is drawn by
# the code that fits the candidates, except the Saltus sets.

# Graded answers from persons x items of linear predictors.
graded_answers <- function(levels, categories) {
  cuts <- if (categories == 2) 0 else c(-1.3, 0, 1.3)
  noisy <- levels + rlogis(length(levels))
  matrix(findInterval(noisy, cuts), nrow(levels))
}

# Classes x items x categories.
class_profiles <- function(locations, strength, categories) {
  cuts <- c(-Inf, if (categories == 2) 0 else c(-1.3, 0, 1.3), Inf)
  below <- plogis(outer(-strength * locations$pattern - locations$offset, cuts, "+"))
  below[, , -1, drop = FALSE] - below[, , -length(cuts), drop = FALSE]
}

draw_from_classes <- function(profiles, classes) {
  apply(profiles, 2, function(item) {
    above <- item %*% upper.tri(diag(ncol(item)), diag = TRUE)
    rowSums(runif(length(classes)) > above[classes, -ncol(item), drop = FALSE])
  })
}

entropy_r2 <- function(profiles, shares) {
  answers <- draw_from_classes(profiles, sample(length(shares), 3000, TRUE, shares))
  logs <- matrix(log(shares), 3000, length(shares), byrow = TRUE)
  for (j in seq_len(ncol(answers))) logs <- logs + t(log(profiles[, j, ]))[answers[, j] + 1, ]
  posterior <- exp(logs - apply(logs, 1, max))
  posterior <- posterior / rowSums(posterior)
  1 - mean(rowSums(posterior * log(posterior + 1e-300))) / sum(shares * log(shares))
}

categorical_data <- function(n, items, categories) {
  classes <- sample(2:4, 1)
  ordered <- runif(1) < 0.5
  shares <- prop.table(runif(classes, 1, 2.5))
  # Ordered classes rise on every item, by steps that vary between items.
  pattern <- if (ordered) {
    apply(matrix(runif(classes * items, 0.4, 1.6), classes), 2, cumsum)
  } else {
    matrix(rnorm(classes * items), classes)
  }
  locations <- list(
    pattern = scale(pattern, scale = FALSE), offset = rep(runif(items, -0.8, 0.8), each = classes)
  )
  target <- runif(1, 0.65, 0.9)
  stream <- sample.int(1e6, 1)
  gap <- function(strength) {
    profiles <- class_profiles(locations, strength, categories)
    withr::with_seed(stream, entropy_r2(profiles, shares)) - target
  }
  # Two classes may be too alike for any strength to reach the target.
  if (gap(6) < 0) {
    return(categorical_data(n, items, categories))
  }
  strength <- uniroot(gap, c(0.1, 6), tol = 0.02)$root
  profiles <- class_profiles(locations, strength, categories)
  structure(draw_from_classes(profiles, sample(classes, n, TRUE, shares)),
    type = paste(classes, if (ordered) "ordered" else "unordered", "classes")
  )
}

dimensional_data <- function(n, items, categories) {
  traits <- sample(1:2, 1)
  gamma <- runif(1) < 0.5
  z <- matrix(rnorm(2 * n), n)
  correlation <- runif(1, 0, 0.6)
  z[, 2] <- correlation * z[, 1] + sqrt(1 - correlation^2) * z[, 2]
  theta <- if (gamma) (qgamma(pnorm(z), 4) - 4) / 2 else z
  centred <- sweep(theta[, rep_len(seq_len(traits), items)], 2, runif(items, -1.2, 1.2))
  structure(graded_answers(sweep(centred, 2, runif(items, 1, 2), "*"), categories),
    type = paste(traits, if (gamma) "gamma" else "normal", "trait(s)")
  )
}

mixed_data <- function(n, items, categories) {
  table <- data.frame(dimension = "trait", group = rep_len(1:2, items))
  share <- runif(1, 0.35, 0.65)
  tau <- runif(1, 3, 4.5)
  mu <- runif(1, -0.5, 1.5)
  data <- simulateSaltus(n, table,
    tau = -tau, mu = mu, sd = runif(2, 0.7, 1.2), pi = c(share, 1 - share), categories = categories,
    beta = runif(items, -1, 1) + (mu - tau * (table$group == 2)) / 2
  )
  structure(as.matrix(data), type = "Saltus")
}

# Data set number `seed`; the three kinds take turns.
structure_case <- function(seed) {
  kind <- c("categorical", "dimensional", "mixed")[seed %% 3 + 1]
  draw <- list(categorical = categorical_data, dimensional = dimensional_data, mixed = mixed_data)
  withr::with_seed(seed, {
    categories <- sample(c(2, 4), 1)
    data <- draw[[kind]](sample(400:1000, 1), sample(10:20, 1), categories)
    list(data = data, kind = kind, type = attr(data, "type"), categories = categories)
  })
}
