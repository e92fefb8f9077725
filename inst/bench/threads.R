# How much faster two threads run each long job than one. Both cores must be idle.
#   Rscript inst/bench/threads.R [saltus] [lca] [taxometrics] [irt] [studies]
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

# `call` is evaluated with `seed = 1` and each number of threads in turn.
speed_up <- function(label, call, times = 3) {
  call <- rlang::enquo(call)
  run <- function(threads) {
    own <- rlang::call_modify(rlang::get_expr(call), seed = 1, threads = threads)
    measure(function() suppressWarnings(eval(own, rlang::get_env(call))))$elapsed
  }
  elapsed <- apply(replicate(times, c(run(1), run(2))), 1, stats::median)
  label <- sprintf("%s (%.2g s on one)", label, elapsed[1])
  report(label, elapsed[1] / elapsed[2], at_least = 1.7)
}

stages <- function() {
  speed_up("Saltus, default call", fitSaltusMD(drvSim, drvItems), 7)
  items <- data.frame(dimension = rep(1:3, each = 8), group = 1:2)
  data <- simulateSaltus(500, items, sd = 1, cor = 0.7, seed = 1)
  speed_up("Saltus, 3 dimensions", fitSaltusMD(data, items))
}

lca <- function() {
  data <- simulate(fitLCA(fciSim, 5, seed = 1), n = 1e5, seed = 1)
  speed_up("LCA, 100,000 x 30, 5 classes", fitLCA(data, 5))
}

taxometrics <- function() {
  data <- simulateIndicators(n = 1e4, indicators = 10, tune = FALSE, seed = 1)
  speed_up("Taxometrics, 10,000 x 10", fitTaxometrics(data, "group"))
  speed_up("CCFI profile, 1,000 x 4", profileCCFI(data[1:1000, 1:4]))
}

irt <- function() {
  for (factors in c(2, 3, 9)) speed_up(paste("IRT,", factors, "factors"), fitMIRT(fciSim, factors))
  data <- simulate(fitMIRT(fciSim, 5, seed = 1), n = 5e4, seed = 1)
  speed_up("IRT, 50,000 x 30, 5 factors", fitMIRT(data, 5))
}

studies <- function() {
  stages <- fitSaltusMD(drvSim, drvItems, seed = 1)
  speed_up("Saltus recovery study", recoverParameters(stages, 20))
  traits <- fitMIRT(fciSim, 3, seed = 1)
  speed_up("IRT bootstrap", bootstrapFit(traits, 20))
  classes <- fitLCA(drvSim, 3:4, seed = 1)
  speed_up("LCA bootstrap LRT", bootstrapLRT(classes[["3"]], classes[["4"]], 200))
}

run_sections(c(saltus = stages, mget(c("lca", "taxometrics", "irt", "studies"))))
