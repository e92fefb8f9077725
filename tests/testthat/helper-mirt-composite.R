# Composite IRT models: simulated data, and their likelihood straight from the terms of coef().

# Two groups and a covariate, with four binary items, two graded ones and two with four options.
composite_data <- function(n = 600, seed = 1) {
  withr::local_seed(seed)
  group <- rep_len(c("a", "b"), n)
  x <- rnorm(n, 2)
  theta <- rnorm(n) + 0.4 * (x - 2) + 0.5 * (group == "b")
  other <- 0.5 * theta + rnorm(n, 0, 0.8)
  passage <- rnorm(n)
  draw <- function(p) {
    rowSums(runif(n) > t(apply(p / rowSums(p), 1, cumsum))[, -ncol(p), drop = FALSE])
  }
  items <- list(
    b1 = plogis(1.4 * (theta + passage)), b2 = plogis(1.2 * (theta + passage) - 0.6),
    b3 = plogis(1.5 * theta + 0.7), b4 = plogis(1.5 * other), b5 = plogis(1.6 * other - 0.5),
    b6 = plogis(1.8 * other + 0.4), b7 = plogis(1.5 * theta + 1) * plogis(1.5 * other + 1)
  )
  items <- lapply(items, function(p) draw(cbind(1 - p, p)))
  for (name in c("g1", "g2")) {
    items[[name]] <- draw(slow_probabilities("graded", 1.5 * theta, c(1, -1)))
  }
  for (name in c("o1", "o2")) {
    items[[name]] <- LETTERS[1 + draw(exp(outer(theta, c(-1, 1, 0, -0.5))))]
  }
  items <- lapply(items, function(y) replace(y, runif(n) < 0.05, NA))
  data.frame(items, group, x)
}

# A function that gives a term of `cell`, the shared one if the cell has none, or `otherwise`.
term_reader <- function(terms, cell) {
  function(name, ..., otherwise = 0) {
    names <- paste0(
      name, "[", c(paste(..., cell, sep = ","), paste(cell, ..., sep = ","), paste(..., sep = ",")),
      "]"
    )
    c(terms[intersect(names, names(terms))], otherwise)[[1]]
  }
}

# Nodes x categories, with the categories in the fit's order.
slow_item <- function(fit, item, term, theta) {
  traits <- colnames(fit$slopes)
  labels <- fit$responses$coding[[item]]$labels
  unit <- as.numeric(fit$model$density == "points" && "steps" %in% fit$model$equal)
  u <- function(...) {
    drop(theta %*% vapply(traits, function(trait) term("a", item, trait, ..., otherwise = unit), 0))
  }
  options <- function(labels) {
    odds <- cbind(1, sapply(labels[-1], function(k) exp(u(k) + term("d", item, k))))
    odds / rowSums(odds)
  }
  type <- fit$model$types[[item]]
  if (type == "nominal") {
    return(options(labels))
  }
  if (type == "nested") {
    right <- plogis(u() + term("d", item))
    return(cbind(right, (1 - right) * options(labels[-1])))
  }
  if (type == "product") {
    parts <- sapply(
      1:2, function(k) term("a", item, traits[k]) * theta[, k] + term("d", item, traits[k])
    )
    right <- plogis(parts[, 1]) * plogis(parts[, 2])
    return(cbind(1 - right, right))
  }
  d <- if (length(labels) > 2) {
    sapply(seq_along(labels[-1]), function(k) term("d", item, k))
  } else {
    term("d", item)
  }
  slow_probabilities(type, u() + term("shift", item), c(d, if (type == "3pl") term("g", item)))
}

# Johnson's symmetric curve with this excess kurtosis, at z.
slow_symmetric <- function(z, kurtosis) {
  curve <- if (kurtosis > 0) sinh else tanh
  moment <- function(c, power) {
    integrate(function(z) curve(c * z)^power * dnorm(z), -15, 15, rel.tol = 1e-13)$value
  }
  c <- uniroot(function(c) moment(c, 4) / moment(c, 2)^2 - 3 - kurtosis, c(0.01, 1.2), tol = 1e-13)
  curve(c$root * z) / sqrt(moment(c$root, 2))
}

# Persons x nodes, for one cell: the likelihood times the prior.
slow_cell <- function(fit, term, step) {
  traits <- colnames(fit$slopes)
  codes <- fit$responses$codes
  axis <- if (fit$model$shape$points) c(-1, 1) else seq(-8, 8, by = step)
  z <- as.matrix(expand.grid(rep(list(axis), length(traits))))
  sd <- vapply(traits, function(trait) term("sd", trait, otherwise = !fit$model$shape$points), 0)
  cor <- if (length(traits) == 2) term("cor", traits[1], traits[2]) else 1
  root <- t(chol(cor + diag(1 - cor, length(traits)))) * sd
  x <- z
  skewness <- term("skew", traits[1])
  if (skewness != 0) {
    k <- uniroot(
      function(k) (exp(k^2) + 2) * sqrt(expm1(k^2)) - abs(skewness), 0:1, tol = 1e-13
    )$root
    x <- sign(skewness) * (exp(k * z - k^2 / 2) - 1) / sqrt(expm1(k^2))
  }
  if (term("kurtosis", traits[1]) != 0) x <- slow_symmetric(z, term("kurtosis", traits[1]))
  theta <- t(root %*% t(x) + vapply(traits, function(trait) term("mu", trait), 0))
  v <- fit$covariates$v
  means <- matrix(0, nrow(codes), length(traits))
  for (name in colnames(v)) {
    means <- means + outer(
      v[, name], solve(root, vapply(traits, function(k) term("delta", k, name), 0))
    )
  }
  joint <- exp(means %*% t(z) - outer(rowSums(means^2), rowSums(z^2), `+`) / 2)
  joint <- joint / rowSums(joint)
  answers <- function(items, theta) {
    Reduce(`*`, lapply(items, function(item) {
      p <- t(slow_item(fit, item, term, theta))[codes[, item] + 1, , drop = FALSE]
      replace(p, is.na(p), 1)
    }), 1)
  }
  joint <- joint * answers(colnames(codes)[fit$model$testlet == 0], theta)
  for (k in seq_along(fit$model$testlets)) {
    effects <- seq(-6, 6, by = 0.5)
    joint <- joint * Reduce(`+`, lapply(effects, function(u) {
      moved <- theta + u * term("sd_testlet", fit$model$testlets[k])
      0.5 * dnorm(u) * answers(colnames(codes)[fit$model$testlet == k], moved)
    }))
  }
  structure(joint, theta = theta)
}

# Each person's log-likelihood, with their posterior means and class probabilities as attributes.
slow_composite <- function(fit, terms = coef(fit), step = 0.4) {
  labels <- fit$model$labels
  w <- fit$covariates$w
  readers <- lapply(
    labels,
    function(label) {
      term_reader(terms, if (is.null(fit$model$by) && is.null(fit$model$anchored)) "-" else label)
    }
  )
  priors <- sapply(seq_along(labels), function(k) {
    if (!identical(fit$model$by, "class")) {
      fit$covariates$group == k
    } else if (is.null(colnames(w))) {
      rep(terms[[paste0("pi[", k, "]")]], nrow(w))
    } else {
      exp(w %*% vapply(colnames(w), function(name) readers[[k]]("gamma", name), 0))
    }
  })
  joints <- lapply(
    seq_along(labels),
    function(k) slow_cell(fit, readers[[k]], step) * priors[, k] / rowSums(priors)
  )
  classes <- sapply(joints, rowSums)
  means <- Reduce(`+`, lapply(joints, function(joint) joint %*% attr(joint, "theta")))
  structure(
    log(rowSums(classes)), means = means / rowSums(classes), classes = classes / rowSums(classes)
  )
}

# One fit for each way of being composite.
composite_fits <- local({
  fits <- NULL
  function() {
    data <- composite_data()
    fit <- function(items, ...) quiet_fit(data, items = items, ...)
    one <- c("b1", "b2", "b3", "g1", "g2")
    binary <- paste0("b", 1:7)
    two <- list(A = c("b1", "b2", "b3", "b7"), B = c("b4", "b5", "b6", "b7"))
    key <- c(o1 = "B", o2 = "B")
    if (is.null(fits)) {
      fits <<- list(
        groups = fit(one, group = "group", free = "b3", traitCovariates = ~x),
        steps = fit(one, group = "group", equal = c("slopes", "steps"), itemType = c(g1 = "gpcm")),
        options = fit(
          c(one, "o1", "o2"), group = "group", key = key,
          itemType = c(o1 = "nominal", o2 = "nested")
        ),
        product = fit(binary, Q = two, itemType = "product", traitCovariates = ~x),
        testlet = fit(
          one, testlet = list(passage = c("b1", "b2")), group = "group", itemType = "pcm"
        ),
        guessing = fit(
          one, itemType = c(b3 = "3pl"), fixed = c("g[b3]" = 0.1), traitCovariates = ~group
        ),
        mixture = fit(c(binary, "g1"), classes = 2, itemType = "pcm", covariates = ~x, starts = 4),
        linked = fit(
          c(binary, "g1"), classes = 2, equal = c("slopes", "intercepts"), free = c("b1", "b2"),
          starts = 4
        ),
        points = fit(one, classes = 3, density = "points"),
        skewed = fit(one, density = "skewed"),
        symmetric = fit(one, density = "symmetric"),
        placed = fit(
          c(binary, "g1", "g2"), Q = list(A = c("b1", "b2", "b3", "b7", "g1", "g2"), B = two$B[-4]),
          classes = 3, density = "points", testlet = list(passage = c("b1", "b2"))
        ),
        levels = fit(
          c(one, "b4"), classes = 2, density = "points", equal = "steps",
          testlet = list(passage = c("b1", "b2"))
        ),
        anchored = fit(
          one, fixed = quiet_fit(composite_data(seed = 2), items = c("b3", "g1", "b4"))
        )
      )
    }
    fits
  }
})
