# The seed, threads and progress bar of one call, as the C++ core reads them (see src/bind.h).
# The bar needs a `label`, and closes when the calling function returns.
new_run <- function(seed = NULL, threads = getOption("saltus.threads", 2), label = NULL,
                    env = parent.frame()) {
  threads <- check_count(threads, max = 1024)
  bar <- if (!is.null(label) && shows_progress()) {
    cli::cli_progress_bar(label, total = 1000, auto_terminate = FALSE, .envir = env)
  }
  # TBB is not safe after a fork, and complains of more threads than cores.
  cores <- if (threads == 1 || parallelly::isForkedChild()) {
    1L
  } else {
    RcppParallel::defaultNumThreads()
  }
  list(
    seed = resolve_seed(seed),
    threads = min(threads, cores),
    simd = !isFALSE(getOption("saltus.simd")),
    progress = function(fraction) {
      if (!is.null(bar)) cli::cli_progress_update(id = bar, set = floor(999 * fraction))
    }
  )
}

shows_progress <- function() isTRUE(getOption("saltus.progress", interactive()))

resolve_seed <- function(seed) {
  if (is.null(seed)) {
    sample.int(.Machine$integer.max, 1)
  } else {
    check_count(seed, min = -.Machine$integer.max)
  }
}

# Evaluates R code that draws random numbers. A given seed leaves R's stream as it was.
with_seed <- function(seed, code) {
  if (is.null(seed)) {
    return(code)
  }
  withr::with_seed(resolve_seed(seed), code,
    .rng_kind = "Mersenne-Twister", .rng_normal_kind = "Inversion", .rng_sample_kind = "Rejection"
  )
}
