# Speed, memory and accuracy of the IRT engine.
#   Rscript inst/bench/mirt.R [tam] [mirt2] [mirt3] [mirt9] [growth] [memory] [accuracy]
# The first four sections need TAM or mirt, in this R or in the one that SALTUS_PEER_RSCRIPT names.
# Each mirt section takes minutes. The data come from the folder that SALTUS_REFERENCE names.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

nine_factors <- function() read_reference("mirt", "sim_efa9.csv")

fit_ours <- function(data, ..., seed = 1, threads = 1) {
  suppressWarnings(fitMIRT(data, ..., seed = seed, threads = threads), classes = "saltus_warning")
}

versus <- function(package, fit, factors, target) {
  data <- nine_factors()
  ours <- fit_ours(data, factors)
  cpu <- measure(function() fit_ours(data, factors), 5)$cpu
  peer <- time_peer(package, fit, data, factors)
  report(sprintf("%s CPU seconds, factors = %d", package, factors), peer$cpu)
  report("  fitMIRT() CPU seconds", cpu)
  report("  times as fast", peer$cpu / cpu, at_least = target)
  report("  log-likelihood above the one that the peer reports", ours$logLik - peer$value)
  peer$cpu
}

fit_tam <- function(data, factors) TAM::tam.mml.2pl(data, verbose = FALSE)$deviance / -2

fit_mirt <- function(data, factors) {
  fit <- mirt::mirt(data, factors, method = if (factors > 3) "MHRM" else "EM", verbose = FALSE)
  mirt::extract.mirt(fit, "logLik")
}

# The FCI paper's bootstrap, against the time of one three-factor mirt fit.
bootstrap_model3 <- function(budget) {
  force(budget)
  data <- read_reference("mirt", "sim_model3.csv")
  Q <- dropTraits(foldTraits(keepItems(fciPrinciples, names(data)), paste0("LM", 1:11)), "RS1")
  fit <- fit_ours(data, Q = Q, general = TRUE)
  last <- new.env()
  cpu <- measure(function() last$result <- bootstrapFit(fit, 200, seed = 1, threads = 1))$cpu
  errors <- tidy(fit)
  ratios <- (tidy(last$result)$std.error / errors$std.error)[errors$identified]
  report("200 bootstrap replications of model 3: CPU seconds", cpu)
  report("  share of the mirt fit's time", cpu / budget, at_most = 0.1)
  report("  failed replications", last$result$failed)
  report("  median of bootstrap SD / standard error", median(ratios, na.rm = TRUE), 0.75, 1.25)
  report("  median distance of that ratio from 1", median(abs(ratios - 1), TRUE), at_most = 0.25)
}

# Binary answers to six items on each of ten correlated traits.
ten_traits <- function(n) {
  set.seed(1)
  theta <- matrix(stats::rnorm(n * 10), n) %*% chol(0.3 + diag(0.7, 10))
  slopes <- stats::runif(60, 1, 2)
  intercepts <- stats::rnorm(60)
  as.data.frame(lapply(stats::setNames(1:60, paste0("i", 1:60)), function(j) {
    as.integer(slopes[j] * theta[, j %% 10 + 1] + intercepts[j] > stats::rlogis(n))
  }))
}

growth <- function() {
  sizes <- c(5000, 15000, 45000)
  cpu <- vapply(sizes, function(n) {
    data <- ten_traits(n)
    measure(function() fit_ours(data, 10))$cpu
  }, 0)
  Map(report, sprintf("%d x 60, 10 factors: CPU seconds", sizes), cpu)
  report("  power of N that time grows by", coef(lm(log(cpu) ~ log(sizes)))[[2]], at_most = 1.1)
}

memory <- function() {
  peak <- peak_memory(function(simulate) fitMIRT(simulate(1e5), 10, seed = 1)$logLik, ten_traits)
  report("100,000 x 60, 10 factors: peak MB of the whole R process", peak, at_most = 1024)
}

accuracy <- function() {
  data <- nine_factors()
  best <- c(`3` = -59791.6, `5` = -58922.1, `9` = -58565.8)
  for (factors in names(best)) {
    gaps <- vapply(1:8, function(seed) fit_ours(data, as.integer(factors), seed = seed)$logLik, 0)
    label <- sprintf("%s factors, 8 seeds: largest distance from the best known", factors)
    report(label, max(abs(gaps - best[[factors]])), at_most = 1)
  }
  last <- new.env()
  report("factors = 1:10: CPU seconds", measure(function() last$fits <- fit_ours(data, 1:10))$cpu)
  report("  smallest gain in log-likelihood", min(diff(glance(last$fits)$logLik)), at_least = 0)
  report("  largest integration error", max(glance(last$fits)$logLik.se), at_most = 0.3)
}

run_sections(list(
  tam = function() versus("TAM", fit_tam, 1, 3),
  mirt2 = function() versus("mirt", fit_mirt, 2, 500),
  mirt3 = function() bootstrap_model3(versus("mirt", fit_mirt, 3, 200)),
  mirt9 = function() versus("mirt", fit_mirt, 9, 200),
  growth = growth, memory = memory, accuracy = accuracy
))
