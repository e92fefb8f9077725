# CPU time on one thread beside an earlier release, which is installed in the library that
# SALTUS_BASELINE names. The target is a ratio of at most 1.1. Arguments pick jobs by pattern.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

inputs <- withr::with_seed(1, {
  earth <- fitLCA(earthSim, 3, items = 1:9, seed = 1)
  three <- data.frame(dimension = rep(1:3, each = 8), group = rep(1:2, 12))
  slopes <- matrix(runif(600, 0, 0.3), 200) + 1.2 * diag(3)[rep_len(1:3, 200), ]
  list(
    many = simulate(earth, n = 1e5), three = three, dimensions = simulateSaltus(500, three),
    taxon = simulateIndicators(n = 1e4, indicators = 6),
    long = matrix(rbinom(4e5, 1, plogis(matrix(rnorm(6000), 2000) %*% t(slopes))), 2000)
  )
})

jobs <- alist(
  `Saltus, default call` = fitSaltusMD(drvSim, drvItems),
  `Saltus, maximum likelihood` = fitSaltusMD(drvSim, drvItems, method = "ml"),
  `Saltus, three dimensions` = fitSaltusMD(dimensions, three),
  `Saltus, fit check` = checkFit(fitSaltusMD(drvSim, drvItems, method = "ml")),
  `Saltus, recovery` = recoverParameters(fitSaltusMD(drvSim, drvItems), 4),
  `Classes, 502 x 9` = fitLCA(earthSim, 3, items = 1:9),
  `Classes, 100,000 x 9` = fitLCA(many, 3, starts = 10),
  `Classes, three steps` = compareThreeStep(fitLCA(earthSim, 3, items = 1:9), ~age, earthSim),
  `Classes, bootstrap` = bootstrapFit(fitLCA(earthSim, 3, items = 1:9), 100),
  `Taxometrics, 10,000 x 6` = fitTaxometrics(taxon, "group"),
  `IRT, 1 factor` = fitMIRT(fciSim),
  `IRT, 2 factors` = fitMIRT(fciSim, 2),
  `IRT, 3 factors` = fitMIRT(fciSim, 3),
  `IRT, 9 factors` = fitMIRT(fciSim, 9),
  `IRT, 1 factor with errors` = tidy(fitMIRT(fciSim)),
  `IRT, 2 factors with errors` = tidy(fitMIRT(fciSim, 2)),
  `IRT, 3 factors with errors` = tidy(fitMIRT(fciSim, 3)),
  `IRT, 200 items and 2 factors` = fitMIRT(long, 2),
  `IRT, 200 items and 2 factors with errors` = tidy(fitMIRT(long, 2)),
  `IRT, fit check` = checkFit(fitMIRT(fciSim))
)

# The two releases take turns, each in a process of its own, and each seed counts its quickest turn.
libraries <- list(c(Sys.getenv("SALTUS_BASELINE"), .libPaths()), .libPaths())
sessions <- lapply(libraries, function(path) {
  session <- callr::r_session$new(callr::r_session_options(libpath = path))
  session$run(function(inputs) {
    library(saltus)
    options(saltus.threads = 1, warn = -1)
    list2env(inputs, globalenv())
    NULL
  }, list(inputs))
  session
})
time_job <- function(session, job, seed) {
  session$run(function(job, seed) {
    # The last IRT errors are remembered, so these take their place.
    vcov(fitMIRT(fciSim[1:200, 1:4]))
    withr::with_seed(seed, sum(system.time(eval(job, globalenv()))[1:2]))
  }, list(job, seed))
}

for (name in grep(paste(commandArgs(TRUE), collapse = "|"), names(jobs), value = TRUE)) {
  turn <- function(seed) vapply(sessions, time_job, 0, jobs[[name]], seed)
  seconds <- turn(0)
  if (seconds[1] < 10) {
    seconds <- rowMeans(vapply(1:3, function(seed) {
      do.call(pmin, replicate(if (seconds[1] < 1) 3 else 1, turn(seed), simplify = FALSE))
    }, seconds))
  }
  report(
    sprintf("%s: %.3f s over %.3f s", name, seconds[2], seconds[1]), seconds[2] / seconds[1],
    at_most = 1.1
  )
}
