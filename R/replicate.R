#' Running replications in parallel
#'
#' Every bootstrap, recovery study and calibration runs its replications through
#' [future.apply::future_lapply()], so the plan that you set decides where they run. The package
#' never sets a plan. One `seed` gives one result under every plan.
#'
#' With the default sequential plan each replication uses `threads` threads. With more than one
#' worker each uses one. A replication that fails is counted and reported, and the others stand.
#'
#' Progress shows in interactive use. In a script, set `options(saltus.progress = TRUE)`.
#'
#' @section Several cores:
#' ```r
#' future::plan(future::multisession, workers = 4)
#' recoverParameters(fit, reps = 100, seed = 1)
#' ```
#'
#' @section A Slurm cluster:
#' Install saltus and future.batchtools where the compute nodes can load them. Each worker is one
#' job that takes an equal share of the replications.
#' ```r
#' future::plan(future.batchtools::batchtools_slurm, workers = 20)
#' bootstrapFit(fit, reps = 2000, seed = 1)
#' ```
#' The help of future.batchtools explains job templates and resources.
#'
#' @name saltus-parallel
NULL

# Calls replicate(i) for i in 1..reps. Each call has R's random stream to itself, and finds its
# thread count in the option saltus.threads, so fitting functions need neither `seed` nor `threads`.
# Returns `results` of the calls that worked, their numbers in `index`, and the count `failed`.
run_replicates <- function(reps, replicate, seed, threads, label) {
  reps <- check_count(reps, max = 1e6)
  threads <- check_count(threads, max = 1024)
  seed <- resolve_seed(seed)
  settings <- list(
    saltus.threads = if (future::nbrOfWorkers() > 1) 1L else threads, saltus.progress = FALSE,
    saltus.simd = getOption("saltus.simd"), saltus.memory = getOption("saltus.memory")
  )
  work <- function() {
    step <- progressr::progressor(reps, message = label)
    with_seed(seed, future.apply::future_lapply(
      seq_len(reps), attempt_replicate, replicate, settings, step,
      future.seed = TRUE, future.globals = FALSE, future.packages = "saltus"
    ))
  }
  outcomes <- if (shows_progress()) progressr::with_progress(work(), enable = TRUE) else work()
  failed <- vapply(outcomes, inherits, TRUE, "failed_replicate")
  if (any(failed)) {
    report <- if (all(failed)) abort_saltus else warn_saltus
    report(c(
      "{sum(failed)} of {reps} replications failed.",
      i = "The first said: {outcomes[failed][[1]]$message}"
    ), "replicates")
  }
  list(results = outcomes[!failed], index = which(!failed), failed = sum(failed))
}

attempt_replicate <- function(i, replicate, settings, step) {
  withr::local_options(settings)
  on.exit(step(), add = TRUE)
  tryCatch(
    suppressWarnings(replicate(i), classes = "saltus_warning"),
    error = function(error) {
      structure(list(message = conditionMessage(error)), class = "failed_replicate")
    }
  )
}

# The "Replications" fact.
format_replications <- function(used, failed) {
  paste0(format_count(used), if (failed > 0) sprintf(" (%d more failed)", failed))
}
