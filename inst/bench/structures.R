# Accuracy and cost of compareStructures(). See docs/benchmarks.md.
library(saltus)
for (file in c("common.R", "jags.R", "structures-data.R")) {
  source(system.file("bench", file, package = "saltus"))
}

# Data sets up to 1,300 shaped the rule and its candidates, so it is judged on later ones.
accuracy <- function() {
  study <- do.call(rbind, lapply(2000 + 1:300, function(seed) {
    case <- structure_case(seed)
    result <- compareStructures(case$data, reps = 0, seed = seed, threads = 1)
    data.frame(case[c("kind", "type")], verdict = result$verdict)
  }))
  print(table(study$type, study$verdict))
  right <- mean(study$verdict == study$kind)
  report("right verdicts, %", 100 * right, at_least = 85)
  wrong <- sum(study$verdict != study$kind & study$verdict != "ambiguous")
  report("wrong verdicts, %", 100 * wrong / nrow(study), at_most = 3)
}

drv <- function() {
  drv <- read_drv()
  seconds <- measure(function() print(compareStructures(drv$answers, seed = 1, threads = 1)))$cpu
  report("real DRV data: CPU seconds", seconds)
  report("  in JAGS iterations", seconds / run_jags(drv, 300)$seconds_per_iteration, at_most = 1500)
}

run_sections(list(accuracy = accuracy, drv = drv))
