# How often the mean CCFI finds the true structure, and how near the base rate comes. Each analysis
# is given the true base rate but not the true groups. From the package root:
#   Rscript inst/bench/taxo-accuracy.R [independent] [correlated]
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))

# Half of the data sets have each structure, and a third each shape. `within` is the range of the
# correlations inside the groups; dimensional data match the correlations of categorical ones.
draw_design <- function(sets, within) {
  data.frame(
    structure = rep_len(c("categorical", "dimensional"), sets),
    shape = rep_len(c("normal", "skewed", "four-point"), sets),
    n = sample(300:1000, sets, replace = TRUE), indicators = sample(3:8, sets, replace = TRUE),
    baseRate = stats::runif(sets, 0.1, 0.5), d = stats::runif(sets, 1.25, 2),
    within = stats::runif(sets, within[1], within[2]),
    g = stats::runif(sets, 0.15, 0.55)
  )
}

analyse <- function(row) {
  data <- simulateIndicators(row$structure, row$n, row$indicators, row$baseRate, row$d, row$within,
    g = if (row$shape == "skewed") row$g else 0,
    categories = if (row$shape == "four-point") 4, tune = FALSE
  )
  data$group <- NULL
  fit <- fitTaxometrics(data, baseRate = row$baseRate, threads = 1)
  errors <- abs(c(fit$estimates$baseRate, fit$baseRate) - row$baseRate)
  names(errors) <- c(fit$estimates$procedure, "overall")
  data.frame(ccfi = fit$ccfi, verdict = fit$verdict, t(errors))
}

study <- function(sets, within, least_right = -Inf, most_error = Inf) {
  set.seed(1)
  design <- draw_design(sets, within)
  runs <- cbind(design, do.call(rbind, lapply(split(design, seq_len(sets)), analyse)))
  right <- 100 * ((runs$ccfi > 0.5) == (runs$structure == "categorical"))
  report("Data sets", sets)
  report("Mean CCFI on the right side of 0.5, %", mean(right), at_least = least_right)
  for (by in c("structure", "shape")) {
    for (level in unique(runs[[by]])) report(paste0("  ", level), mean(right[runs[[by]] == level]))
  }
  ambiguous <- runs$verdict == "ambiguous"
  report("Ambiguous verdicts, %", 100 * mean(ambiguous))
  report("Wrong verdicts, %", 100 * mean(!ambiguous & runs$verdict != runs$structure))
  taxa <- runs[runs$structure == "categorical", ]
  report("Mean absolute base-rate error", mean(taxa$overall), at_most = most_error)
  for (level in unique(taxa$shape)) {
    report(paste0("  ", level), mean(taxa$overall[taxa$shape == level]))
  }
  for (procedure in c("mambac", "maxeig", "lmode")) {
    report(paste0("  ", procedure, " alone"), mean(taxa[[procedure]], na.rm = TRUE))
  }
  report("L-Mode without two modes, % of categorical sets", 100 * mean(is.na(taxa$lmode)))
}

run_sections(list(
  independent = function() study(2400, c(0, 0), least_right = 96, most_error = 0.04),
  correlated = function() study(1200, c(0, 0.3))
))
