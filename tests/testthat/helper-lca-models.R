lca_polca_data <- function(name) {
  testthat::skip_if_not_installed("poLCA")
  env <- new.env()
  utils::data(list = name, package = "poLCA", envir = env)
  env[[name]]
}

lca_cheating_fit <- function(...) {
  fitLCA(lca_polca_data("cheating"), 2, items = 1:4, starts = 10, seed = 1, ...)
}

lca_earth_fit <- function(data = earthSim, classes = 3, ...) {
  fitLCA(data, classes, items = paste0("item", 1:9), starts = 6, seed = 1, ...)
}

# Six binary items, three classes that depend on x, and an outcome with means 0, 1 and 2.
lca_known_slopes <- c(-0.3, 0.7, -0.6, -0.7)
lca_known_profiles <- rbind(rep(0.8, 6), rep(c(0.8, 0.2), each = 3), rep(0.2, 6))

lca_known_sample <- function(n) {
  x <- rnorm(n)
  class <- max.col(cbind(0, cbind(1, x) %*% matrix(lca_known_slopes, 2)) - log(rexp(3 * n)))
  answers <- matrix(rbinom(6 * n, 1, lca_known_profiles[class, ]), n)
  data.frame(answers, x = x, y = rnorm(n, class - 1))
}

# The class of `fit` that stands for each true class.
lca_known_order <- function(fit) {
  found <- vapply(fit$probabilities, function(p) p[, 2], numeric(3))
  as.integer(clue::solve_LSAP(as.matrix(dist(rbind(lca_known_profiles, found)))[1:3, 4:6]))
}

# Mixed items with missing answers, weights and covariates.
lca_mixed_data <- function() {
  withr::with_seed(1, {
    data <- earthSim[c(1:5, 10:11)]
    data$item1 <- factor(pmax(as.integer(data$item1), 3), labels = c("b", "a", "c"))
    data$item2 <- data$item2 > 3
    for (j in 1:5) data[sample(502, 40), j] <- NA
    cbind(data, count = sample(3, 502, replace = TRUE))
  })
}

# The model written out slowly: each person's log-likelihood and posterior, and the log prior.
lca_slow_model <- function(problem, theta) {
  k <- problem$classes
  take <- function(n) {
    taken <- theta[seq_len(n)]
    theta <<- theta[seq_along(theta) > n]
    taken
  }
  log_softmax <- function(x) x - log(rowSums(exp(x)))
  z <- problem$design
  by_row <- log_softmax(cbind(0, z %*% matrix(take((k - 1) * ncol(z)), ncol(z))))
  rows <- if (length(problem$rows) > 0) problem$rows else rep(1, nrow(problem$codes))
  joint <- by_row[rows, , drop = FALSE]
  prior <- problem$bayes / k * sum(by_row) / nrow(z)
  for (j in seq_along(problem$categories)) {
    m <- problem$categories[[j]]
    logits <- if (problem$ordinal[j]) {
      matrix(c(0, take(m - 1)), k, m, byrow = TRUE) + outer(c(0, take(k - 1)), seq_len(m) - 1)
    } else {
      cbind(0, matrix(take(k * (m - 1)), k, byrow = TRUE))
    }
    log_p <- t(log_softmax(logits))
    y <- problem$codes[, j] + 1
    seen <- !is.na(y)
    joint[seen, ] <- joint[seen, ] + log_p[y[seen], ]
    shares <- rowsum(problem$weights[seen], y[seen])[, 1] / sum(problem$weights[seen])
    prior <- prior + problem$bayes / k * sum(shares * log_p)
  }
  top <- apply(joint, 1, max)
  log_likelihood <- top + log(rowSums(exp(joint - top)))
  list(
    log_likelihood = log_likelihood, posterior = exp(joint - log_likelihood),
    objective = sum(problem$weights * log_likelihood) + prior
  )
}

# A measurement model of another family, which gives step_one() its required fields alone.
lca_foreign_fit <- function(step) {
  registerS3method("step_one", "foreign_fit", function(fit) fit$step, asNamespace("saltus"))
  structure(list(step = step[c("responses", "estimate", "vcov", "posterior")]), class = "foreign_fit")
}
