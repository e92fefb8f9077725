# Speed, growth and memory of the taxometric functions. From the package root:
#   Rscript inst/bench/taxo.R [defaults] [appendix] [profile] [growth] [memory]
# The first three sections need RTaxometrics and take minutes each, nearly all of it there.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

# CPU seconds of one call of a function of RTaxometrics, whose printing and plotting are discarded.
# SALTUS_PEER_SECONDS stops it early, which makes its time and the ratio lower bounds.
peer_seconds <- function(name, ...) {
  withr::local_dir(tempdir())
  withr::defer(grDevices::graphics.off())
  peer <- getExportedValue("RTaxometrics", name)
  measure(function() {
    setTimeLimit(cpu = as.numeric(Sys.getenv("SALTUS_PEER_SECONDS", "Inf")))
    on.exit(setTimeLimit())
    tryCatch(utils::capture.output(peer(...)), error = function(error) {
      if (!grepl("CPU time limit", conditionMessage(error))) stop(error)
      cat("RTaxometrics was stopped before it finished.\n")
    })
  })$cpu
}

# Short calls are timed in batches, to get past the clock's resolution.
our_seconds <- function(f, batch = 5) {
  f()
  measure(function() for (i in seq_len(batch)) f(), times = 5)$cpu / batch
}

race <- function(label, ours, theirs, at_least) {
  report(paste0(label, ": saltus, CPU s"), ours)
  report(paste0(label, ": RTaxometrics, CPU s"), theirs)
  report(paste0(label, ": times as fast"), theirs / ours, at_least = at_least)
}

scores <- simulateIndicators("categorical", seed = 1)

bench_defaults <- function() {
  ours <- our_seconds(function() fitTaxometrics(scores, "group", seed = 1, threads = 1), 20)
  race("600 x 4, defaults", ours, peer_seconds("RunTaxometrics", as.matrix(scores), seed = 1), 500)
}

# The call in Appendix A of Stamovlasis et al. (2018). RTaxometrics drops the MAXSLOPE that it asks
# for when there are more than two indicators, so ours leaves it out too.
bench_appendix <- function() {
  items <- data.frame(lapply(saltus::earthSim[1:500, 1:9], as.integer))
  items$group <- classifyCases(items, 0.5)
  ours <- our_seconds(function() {
    fitTaxometrics(items, "group",
      mambacInput = "sum", cuts = 25, endCases = 25, maxeigInput = "sum", windows = 30, reps = 10,
      seed = 1, threads = 1
    )
  })
  theirs <- peer_seconds("RunTaxometrics", as.matrix(items),
    seed = 1, reps = 10, assign.MAMBAC = 2, n.cuts = 25, n.end = 25, assign.MAXEIG = 3,
    windows = 30, MAXSLOPE = TRUE
  )
  race("500 x 9 ordinal, Appendix A", ours, theirs, 700)
}

bench_profile <- function() {
  ours <- our_seconds(function() profileCCFI(scores[1:4], seed = 1, threads = 1), 1)
  theirs <- peer_seconds("RunCCFIProfile", as.matrix(scores[1:4]), seed = 1)
  race("600 x 4, profile", ours, theirs, 300)
}

bench_growth <- function() {
  sizes <- c(1e3, 1e4, 1e5)
  seconds <- vapply(sizes, function(n) {
    data <- simulateIndicators(n = n, indicators = 10, tune = FALSE, seed = 1)
    measure(function() fitTaxometrics(data, "group", threads = 1), if (n < 1e5) 5 else 1)$cpu
  }, 0)
  for (i in seq_along(sizes)) report(sprintf("%d x 10: CPU s", sizes[i]), seconds[i])
  cost <- seconds / (sizes * log(sizes))
  report("Time over N log N, 100,000 against 1,000 cases", cost[3] / cost[1], at_most = 1)
}

bench_memory <- function() {
  peak <- peak_memory(function() {
    data <- simulateIndicators(n = 1e5, indicators = 10, tune = FALSE, seed = 1)
    fitTaxometrics(data, "group")
  })
  report("100,000 x 10: peak MB of the R process", peak, at_most = 500)
}

run_sections(list(
  defaults = bench_defaults, appendix = bench_appendix, profile = bench_profile,
  growth = bench_growth, memory = bench_memory
))
