# Simulated answers and slow, obvious versions of the engine's sums.

simulate_items <- function(n, slopes, intercepts, type, cor = diag(ncol(slopes)), seed = 1) {
  withr::local_seed(seed)
  theta <- matrix(rnorm(n * ncol(slopes)), n) %*% chol(cor)
  type <- rep_len(type, nrow(slopes))
  columns <- lapply(seq_len(nrow(slopes)), function(j) {
    p <- slow_probabilities(type[j], drop(theta %*% slopes[j, ]), intercepts[[j]])
    rowSums(runif(n) > t(apply(p, 1, cumsum))[, -ncol(p), drop = FALSE])
  })
  as.data.frame(stats::setNames(columns, paste0("i", seq_along(columns))))
}

# Category probabilities (values of u by categories), straight from the definitions.
slow_probabilities <- function(type, u, d) {
  if (type == "3pl") {
    right <- d[2] + (1 - d[2]) * plogis(u + d[1])
    return(cbind(1 - right, right))
  }
  if (type %in% c("gpcm", "pcm")) {
    odds <- exp(outer(u, seq(0, length(d))) + rep(c(0, d), each = length(u)))
    return(odds / rowSums(odds))
  }
  above <- cbind(1, plogis(outer(u, d, `+`)), 0)
  above[, -ncol(above), drop = FALSE] - above[, -1, drop = FALSE]
}

# Simulated answers to `items` items of one type, split evenly over correlated traits.
typed_data <- function(type, n = 1500, items = 12, traits = 2, seed = 1) {
  sizes <- if (type %in% c("rasch", "pcm")) 1.3 else seq(1, 2.2, length.out = items)
  slopes <- simple_pattern(items, traits) * sizes
  shifts <- rep_len(c(-0.8, 0.4, -0.3, 0.9, 0), items)
  intercepts <- lapply(shifts, function(shift) {
    switch(type,
      `3pl` = c(shift - 0.7, 0.18),
      graded = shift + c(1.6, 0.1, -1.4),
      gpcm = ,
      pcm = shift * 1:3 + c(0.9, 1, -0.2),
      shift
    )
  })
  simulate_items(n, slopes, intercepts, type, 0.4 + diag(0.6, traits), seed)
}

# Simulated pupils, with their `school` and `theta` as attributes. With several schools, those hold a
# fifth of the trait's variance, and each moves each item by a logit whose SD is `item_sd`.
school_data <- function(n, items, categories = 2, schools = 1, item_sd = 0, shift = 0, slope = 1,
                        seed = NULL) {
  if (!is.null(seed)) withr::local_seed(seed)
  school <- rep_len(seq_len(schools), n)
  between <- 0.2 * (schools > 1)
  theta <- shift + rnorm(schools, 0, sqrt(between))[school] + rnorm(n, 0, sqrt(1 - between))
  slopes <- slope * rep_len(c(0.9, 1.6, 1.2, 2, 1, 1.4), items)
  easiness <- seq(-1.5, 1.5, length.out = items)[order((seq_len(items) * 5) %% 7)]
  cuts <- if (categories == 2) 0 else seq(-2, 2, length.out = categories - 1)
  answers <- vapply(seq_len(items), function(j) {
    own <- easiness[j] / (1 + (categories > 2)) + rnorm(schools, 0, item_sd)[school]
    findInterval(slopes[j] * theta + own + rlogis(n), cuts)
  }, integer(n))
  structure(as.data.frame(answers), school = school, theta = theta)
}

simple_pattern <- function(items, traits) {
  pattern <- diag(traits)[rep_len(seq_len(traits), items), , drop = FALSE]
  dimnames(pattern) <- list(paste0("i", seq_len(items)), LETTERS[seq_len(traits)])
  pattern
}

# Each row's likelihood at the nodes `theta` (nodes by traits) of the fit's reported traits.
slow_node_likelihoods <- function(fit, codes, theta) {
  intercepts <- split(unname(fit$intercepts), fit$model$owner)
  likelihood <- matrix(1, nrow(codes), nrow(theta))
  for (j in seq_len(ncol(codes))) {
    p <- slow_probabilities(fit$model$types[j], drop(theta %*% fit$slopes[j, ]), intercepts[[j]])
    seen <- !is.na(codes[, j])
    likelihood[seen, ] <- likelihood[seen, ] * t(p)[codes[seen, j] + 1, ]
  }
  likelihood
}

# Each row's log-likelihood and posterior moments, on a product grid.
slow_posterior <- function(fit, codes = fit$responses$codes, step = 0.25) {
  nodes <- as.matrix(expand.grid(rep(list(seq(-6, 6, by = step)), ncol(fit$slopes))))
  prior <- exp(-rowSums(nodes^2) / 2)
  theta <- nodes %*% chol(fit$cor)
  joint <- sweep(slow_node_likelihoods(fit, codes, theta), 2, prior / sum(prior), `*`)
  total <- rowSums(joint)
  mean <- joint %*% theta / total
  list(log_likelihood = log(total), mean = mean, sd = sqrt(joint %*% theta^2 / total - mean^2))
}

# Twelve items of all six types, with a tenth of the answers missing.
mixed_types <- rep(c("rasch", "2pl", "3pl", "graded", "gpcm", "pcm"), each = 2)
mixed_data <- function(n = 400) {
  data <- lapply(1:12, function(j) typed_data(mixed_types[j], n)[[j]])
  withr::local_seed(5)
  data <- lapply(data, function(x) replace(x, runif(n) < 0.1, NA))
  as.data.frame(stats::setNames(data, paste0("i", 1:12)))
}

quiet_fit <- function(..., seed = 1) {
  suppressWarnings(fitMIRT(..., seed = seed), classes = "saltus_warning")
}

# The ten theories of the FCI paper's Table 5.
fci_theories <- function() {
  m1 <- keepItems(fciPrinciples, names(fciModel3Sim))
  m2 <- foldTraits(m1, paste0("LM", 1:11))
  m3 <- dropTraits(m2, "RS1")
  list(
    m1, m2, m3, mergeTraits(m3, "DF3", into = "L2"), mergeTraits(m3, "L1", into = "L2"),
    foldTraits(m3, c("C3", "C4")), dropTraits(m3, "F2"), dropTraits(m3, "F5"), dropTraits(m3, "F6"),
    replaceTrait(m3, "L1", by = c("L2", "DF2"))
  )
}
