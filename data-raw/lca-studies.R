# Simulates one study of Stamovlasis et al. (2018) from its published figures. Sourced by
# earthSim.R and matterSim.R.

softmax_rows <- function(x) {
  x <- exp(x - do.call(pmax, as.data.frame(x)))
  x / rowSums(x)
}

draw_rows <- function(probabilities) {
  k <- ncol(probabilities)
  below <- probabilities %*% upper.tri(diag(k), diag = TRUE)
  1 + rowSums(runif(nrow(below)) > below[, -k, drop = FALSE])
}

# Each person's class probabilities, with intercepts that give the published class shares.
class_probabilities <- function(covariates, slopes, shares) {
  intercepts <- log(shares)
  for (i in 1:200) {
    prior <- softmax_rows(sweep(covariates %*% slopes, 2, intercepts, "+"))
    intercepts <- intercepts + log(shares / colMeans(prior))
  }
  prior
}

# Adjacent-category items, as classes x categories matrices. A class at `level` answers around
# `centre + level * gain` standard deviations from the middle of the scale.
item_probabilities <- function(items, level, separation) {
  lapply(seq_len(nrow(items)), function(j) {
    m <- items$categories[j]
    position <- (seq_len(m) - (m + 1) / 2) / (m / 4.5)
    mean <- items$centre[j] + separation * items$gain[j] * level
    softmax_rows(outer(mean, position) - rep(position^2 / 2, each = length(level)))
  })
}

draw_sample <- function(prior, probabilities) {
  class <- draw_rows(prior)
  answers <- vapply(probabilities, function(p) draw_rows(p[class, ]), numeric(length(class)))
  terms <- lapply(seq_along(probabilities), function(j) t(log(probabilities[[j]]))[answers[, j], ])
  list(class = class, answers = answers, log_density = Reduce(`+`, terms))
}

entropy_r2 <- function(sample, shares) {
  posterior <- softmax_rows(sweep(sample$log_density, 2, log(shares), "+"))
  1 - mean(rowSums(posterior * log(posterior))) / sum(shares * log(shares))
}

# Of 1,000 samples, keeps the one that lies nearest the published entropy, shares and slopes.
simulate_study <- function(covariates, slopes, shares, entropy, items, level) {
  prior <- class_probabilities(covariates, slopes, shares)
  many <- prior[rep(seq_len(nrow(prior)), 40), ]
  separation <- uniroot(function(separation) {
    probabilities <- item_probabilities(items, level, separation)
    withr::with_seed(1, entropy_r2(draw_sample(many, probabilities), shares)) - entropy
  }, c(0.3, 4), tol = 1e-3)$root
  probabilities <- item_probabilities(items, level, separation)
  samples <- replicate(1000, draw_sample(prior, probabilities), simplify = FALSE)
  design <- qr.Q(qr(cbind(1, covariates)))
  distance <- vapply(samples, function(sample) {
    scores <- crossprod(design, softmax_rows(log(prior) + sample$log_density) - prior)
    sum(t(scores^2) / (shares * (1 - shares))) + ((entropy_r2(sample, shares) - entropy) / 0.02)^2
  }, 0)
  best <- samples[[which.min(distance)]]
  answers <- lapply(seq_len(nrow(items)), function(j) as.integer(best$answers[, j]))
  list(class = best$class, answers = setNames(answers, paste0("item", seq_along(answers))))
}
