# Speed, memory and accuracy of the latent class estimators.
#   Rscript inst/bench/lca.R [small] [large] [growth] [memory] [coverage]
# The sections small and large need poLCA and poLCAParallel.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

# Answers from 1 to `categories`. Each class's probabilities are Dirichlet with parameter 2.
simulate_items <- function(n, items, categories, classes) {
  set.seed(1)
  class <- sample.int(classes, n, replace = TRUE, prob = classes + seq_len(classes))
  as.data.frame(lapply(stats::setNames(nm = paste0("y", seq_len(items))), function(item) {
    weights <- matrix(stats::rgamma(classes * categories, 2), classes)
    answers <- integer(n)
    for (t in seq_len(classes)) {
      answers[class == t] <- sample.int(categories, sum(class == t), TRUE, weights[t, ])
    }
    answers
  }))
}

fit_ours <- function(data, classes, starts) {
  fitLCA(data, classes,
    starts = starts, maxStarts = starts, bayesConstant = 0, seed = 1, threads = 1
  )$logLik
}

fit_peer <- function(peer, data, classes, starts, ...) {
  items <- as.call(lapply(c("cbind", names(data)), as.name))
  set.seed(1)
  formula <- stats::as.formula(call("~", items, 1))
  peer(formula, data, classes, nrep = starts, verbose = FALSE, ...)$llik
}

# The CPU seconds of one call of f(), and its value. Short calls are timed in batches.
timed <- function(f, times = 1, batch = 1) {
  last <- new.env()
  cpu <- measure(function() for (i in seq_len(batch)) last$value <- f(), times)$cpu
  list(cpu = cpu / batch, logLik = last$value)
}

compare <- function(name, ours, peer, target) {
  report(paste(name, "CPU seconds"), peer$cpu)
  report("  fitLCA() CPU seconds", ours$cpu)
  report("  times as fast", peer$cpu / ours$cpu, at_least = target)
  gain <- round(ours$logLik - peer$logLik, 4)
  report("  log-likelihood above the peer's", gain, at_least = -0.001)
}

small <- function() {
  data <- simulate_items(500, 9, 4, 3)
  ours <- timed(function() fit_ours(data, 3, 50), 5, 20)
  parallel <- timed(function() fit_peer(poLCAParallel::poLCA, data, 3, 50, n.thread = 1), 5)
  compare("500 x 9, 50 starts: poLCAParallel", ours, parallel, 25)
  serial <- timed(function() fit_peer(poLCA::poLCA, data, 3, 50), 3)
  compare("500 x 9, 50 starts: poLCA", ours, serial, 20)
}

# Standard errors are left out of the peers' time but not out of ours. poLCA's table of patterns
# takes quadratic time, so it gets fewer persons.
large <- function() {
  data <- simulate_items(1e5, 20, 4, 5)
  parallel <- timed(function() {
    fit_peer(poLCAParallel::poLCA, data, 5, 10, n.thread = 1, calc.se = FALSE, calc.chisq = FALSE)
  })
  ours <- timed(function() fit_ours(data, 5, 10), 3)
  compare("100,000 x 20, 10 starts: poLCAParallel", ours, parallel, 25)
  data <- data[1:5000, ]
  serial <- timed(function() fit_peer(poLCA::poLCA, data, 5, 10, calc.se = FALSE))
  compare("5,000 x 20, 10 starts: poLCA", timed(function() fit_ours(data, 5, 10), 3), serial, 20)
}

growth <- function() {
  data <- simulate_items(1e6, 20, 4, 5)
  sizes <- c(1e4, 1e5, 1e6)
  seconds <- vapply(sizes, function(n) {
    own <- data[seq_len(n), ]
    timed(function() fit_ours(own, 5, 10))$cpu
  }, 0)
  labels <- format(sizes, big.mark = ",", scientific = FALSE, trim = TRUE)
  for (i in seq_along(sizes)) report(paste(labels[i], "x 20, 10 starts: CPU seconds"), seconds[i])
  report("  exponent of growth in persons", log10(seconds[3] / seconds[2]), at_most = 1.15)
}

memory <- function() {
  file <- tempfile(fileext = ".rds")
  on.exit(unlink(file))
  saveRDS(simulate_items(1e6, 20, 4, 5), file, compress = FALSE)
  peak <- peak_memory(function(file) saltus::fitLCA(readRDS(file), 5, seed = 1), file)
  report("1,000,000 x 20, defaults: peak MB of the whole R process", peak, at_most = 1000)
}

# Three classes and six binary items, with an entropy R-squared near 0.65.
coverage_truth <- c(-0.3, 0.7, -0.6, -0.7)

coverage_sample <- function(n) {
  x <- stats::rnorm(n)
  gumbel <- -log(stats::rexp(3 * n))
  class <- max.col(cbind(0, cbind(1, x) %*% matrix(coverage_truth, 2)) + gumbel)
  profiles <- rbind(rep(0.8, 6), rep(c(0.8, 0.2), each = 3), rep(0.2, 6))
  data <- data.frame(matrix(stats::rbinom(6 * n, 1, profiles[class, ]), n), x = x)
  fit <- fitLCA(data, 3, items = 1:6, starts = 10, threads = 1)
  found <- vapply(fit$probabilities, function(p) p[, 2], numeric(3))
  order <- as.integer(clue::solve_LSAP(as.matrix(stats::dist(rbind(profiles, found)))[1:3, 4:6]))
  comparison <- compareThreeStep(fit, ~x, data, reference = order[1], threads = 1)
  table <- tidy(comparison)
  table$truth <- coverage_truth[2 * (match(table$class, order) - 2) + 1 + (table$term == "x")]
  cbind(table, entropy = fit$separation$entropyR2)
}

coverage <- function() {
  set.seed(1)
  runs <- do.call(rbind, replicate(1000, coverage_sample(500), simplify = FALSE))
  report("1,000 samples of 500: mean entropy R-squared", mean(runs$entropy))
  for (own in split(runs, paste(runs$assignment, runs$correction))) {
    corrected <- own$correction[1] != "none"
    failed <- sum(is.na(own$estimate)) / 4
    own <- own[!is.na(own$estimate), ]
    slopes <- own[own$term == "x", ]
    bias <- tapply(slopes$estimate / slopes$truth - 1, slopes$truth, mean)
    covered <- tapply(own$conf.low < own$truth & own$truth < own$conf.high, own$truth, mean)
    cat(own$assignment[1], " ", own$correction[1], " (", failed, " without a solution)\n", sep = "")
    limits <- if (corrected) c(7, 91) else c(Inf, -Inf)
    report("  largest bias of a slope, %", 100 * max(abs(bias)), at_most = limits[1])
    report("  lowest coverage of a term, %", 100 * min(covered), at_least = limits[2])
  }
}

run_sections(list(
  small = small, large = large, growth = growth, memory = memory,
  coverage = coverage
))
