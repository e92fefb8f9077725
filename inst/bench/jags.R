# The peer for Saltus speed: the same model in JAGS, on the real DRV answers.

read_drv <- function() {
  items <- read_reference("saltus", "drv_items.csv", na.strings = "")
  for (name in c("inference", "content")) {
    items[[name]] <- factor(items[[name]], unique(items[[name]]))
  }
  list(answers = read_reference("saltus", "drv.csv"), items = items)
}

# One chain, started near the posterior mean. Compiling and adapting are not timed.
run_jags <- function(drv, iterations) {
  design <- stats::model.matrix(~ inference + content, drv$items)
  fallacies <- rowMeans(drv$answers[drv$items$group == 2])
  data <- list(
    y = as.matrix(drv$answers), N = nrow(drv$answers), I = nrow(drv$items), K = 2, X = design,
    P = ncol(design), dimn = as.integer(factor(drv$items$dimension)), grp = drv$items$group,
    prec0 = 0.1, R = diag(2), alpha = c(1, 1)
  )
  start <- list(
    z = ifelse(fallacies > 0.35, 1, 2), mu = rbind(NA, c(1.5, 1.5)),
    tau = array(c(NA, NA, NA, -4.3), c(2, 2, 2)), .RNG.name = "base::Mersenne-Twister",
    .RNG.seed = 1
  )
  file <- file.path(Sys.getenv("SALTUS_REFERENCE"), "..", "baselines", "saltus_md.jags")
  model <- rjags::jags.model(file, data, start, n.adapt = 300, quiet = TRUE)
  terms <- c("tau", "mu", "sd", "rho", "pi", "b", "sd_eps", "beta")
  used <- system.time(draws <- rjags::coda.samples(model, terms, iterations, progress.bar = "none"))
  seconds <- used[["user.self"]] + used[["sys.self"]]
  ess <- min(suppressWarnings(apply(draws[[1]], 2, posterior::ess_bulk)), na.rm = TRUE)
  list(seconds_per_iteration = seconds / iterations, ess = ess, ess_per_second = ess / seconds)
}
