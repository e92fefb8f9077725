# Accuracy and speed of compareStructures(). See docs/benchmarks.md.
#   Rscript inst/bench/structures.R [accuracy] [real] [speed] [growth]
# The section speed needs SALTUS_BASELINE, a library that holds release 0.2.0.
library(saltus)
for (file in c("common.R", "structures-data.R")) {
  source(system.file("bench", file, package = "saltus"))
}

judge_case <- function(seed) {
  case <- structure_case(seed)
  result <- compareStructures(case$data, itemGroup = case$itemGroup, seed = seed, threads = 1)
  grouped <- !is.null(case$itemGroup)
  data.frame(seed, case[c("kind", "type", "outside")], grouped, glance(result))
}

# Data sets up to 2,630 shaped the rule and its candidates, so it is judged on later ones.
accuracy <- function() {
  study <- do.call(rbind, parallel::mclapply(3000 + 1:630, judge_case, mc.cores = 2))
  outcome <- ifelse(study$verdict == study$kind, "right", "wrong")
  study$outcome <- replace(outcome, study$verdict == "ambiguous", "ambiguous")
  for (by in list(c("kind", "type"), "kind", c("kind", "outside"), "grouped")) {
    print(table(do.call(paste, study[by]), study$outcome))
  }
  report("right verdicts, %", 100 * mean(study$outcome == "right"), at_least = 85)
  for (own in split(study, study$kind)) {
    report(paste(own$kind[1], "truths: wrong, %"), 100 * mean(own$outcome == "wrong"), at_most = 2)
  }
  leant_rightly <- study$leaning == study$kind
  bands <- cut(study$probability, c(0, 0.7, 0.85, 0.95, 0.99, 1))
  print(cbind(
    sets = table(bands), probability = tapply(study$probability, bands, mean),
    right = tapply(leant_rightly, bands, mean)
  ))
  near <- leant_rightly[as.integer(bands) == 3]
  report("right at a probability of 0.85 to 0.95, %", 100 * mean(near), 85, 95)
  print(tapply(study$misfit > 0.04, list(`said to fit badly; outside` = study$outside), mean))
  invisible(study)
}

real <- function() {
  balance <- balanceScale
  drv <- read_reference("saltus", "drv.csv")
  Q <- read_reference("saltus", "drv_items.csv", na.strings = "")
  timss <- read_reference("saltus", "timss11.csv")
  jobs <- alist(
    DRV = compareStructures(drv),
    `DRV with Q` = compareStructures(drv, Q = Q),
    balance = compareStructures(balance),
    `balance with groups` = compareStructures(
      balance, itemGroup = match(sub("[0-9]", "", names(balance)), c("W", "CW", "D", "CD", "CB"))
    ),
    TDRI = compareStructures(tdri, itemGroup = rep(1:7, each = 8)),
    TIMSS = compareStructures(
      timss, grep("^M", names(timss)), weights = "weight", cluster = "school"
    ),
    FCI = compareStructures(read_reference("mirt", "sphere_fci_scored.csv")),
    SAT12 = compareStructures(read_reference("mirt", "data_sat12.csv")),
    LSAT7 = compareStructures(read_reference("mirt", "data_lsat7.csv")),
    Science = compareStructures(read_reference("mirt", "data_science.csv")),
    neuroticism = compareStructures(psych::bfi[16:20]),
    election = compareStructures(read_reference("lca", "election.csv")[1:12]),
    carcinoma = compareStructures(read_reference("lca", "carcinoma.csv")),
    values = compareStructures(read_reference("lca", "values.csv")),
    cheating = compareStructures(read_reference("lca", "cheating.csv")[1:4]),
    penguins = compareStructures(read_reference("taxometrics", "penguins_gentoo.csv")[1:4])
  )
  withr::local_options(saltus.threads = 1)
  for (name in names(jobs)) {
    seconds <- system.time(result <- withr::with_seed(1, eval(jobs[[name]])))[["user.self"]]
    found <- unlist(format(glance(result)[1:7], digits = 2))
    cat(name, round(seconds, 1), found, result$reasons, "\n", sep = " | ")
  }
}

speed <- function() {
  time <- function(data) system.time(saltus::compareStructures(data, seed = 1))[["elapsed"]]
  environment(time) <- globalenv()
  drv <- read_reference("saltus", "drv.csv")
  ours <- callr::r(time, list(drv))
  before <- callr::r(time, list(drv), libpath = c(Sys.getenv("SALTUS_BASELINE"), .libPaths()))
  report("real DRV answers, two threads: elapsed seconds", ours)
  report("  times as fast as 0.2.0", before / ours, at_least = 4)
}

growth <- function() {
  fit <- fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1)
  sizes <- c(1e3, 1e4, 1e5)
  seconds <- vapply(sizes, function(n) {
    data <- simulate(fit, n = n, seed = 1)
    measure(function() compareStructures(data, items = 1:24, seed = 1, threads = 1))$cpu
  }, 0)
  Map(report, sprintf("%d x 24: CPU seconds", sizes), seconds)
  report("  largest factor for ten times the persons", max(seconds[-1] / seconds[-3]), at_most = 10)
}

run_sections(list(accuracy = accuracy, real = real, speed = speed, growth = growth))
