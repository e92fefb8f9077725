# Installs what is missing and runs the tests. Run it from the package root:
#   Rscript tools/check.R           the tests
#   Rscript tools/check.R saltus    the files whose names match
#   Rscript tools/check.R --slow    the tests, with the long coverage and calibration studies
source("tools/install.R")
suggested <- listed_packages(".", "Suggests")
install_saltus(".", suggested[!names(suggested) %in% c("knitr", "rmarkdown")])

# The tests use both callr and forks. callr would otherwise keep the signal by which R learns that a
# fork has ended, and R would fail to shut them down.
Sys.setenv(NOT_CRAN = "true", PROCESSX_NOTIFY_OLD_SIGCHLD = "true")
arguments <- commandArgs(trailingOnly = TRUE)
if ("--slow" %in% arguments) Sys.setenv(SALTUS_SLOW = "true")
pattern <- c(setdiff(arguments, "--slow"), "")[1]
files <- list.files("tests/testthat", "^test-.*[.]R$", full.names = TRUE)
files <- files[grepl(pattern, gsub("^test-|[.]R$", "", basename(files)))]
if (length(files) == 0) stop("No test file matches \"", pattern, "\".", call. = FALSE)

# Runs on a worker, which loads the helpers once so that its files share their fits.
run_file <- function(file) {
  first <- !exists("helpers", globalenv())
  if (first) assign("helpers", testthat::test_env("saltus"), globalenv())
  report <- utils::capture.output(results <- testthat::test_file(file,
    reporter = "summary", env = get("helpers", globalenv()), load_helpers = first,
    package = "saltus", load_package = "installed"
  ))
  results <- as.data.frame(results)
  failed <- results$failed > 0 | results$error | results$warning > 0
  writeLines(if (any(failed)) report else paste("ok", basename(file)))
  data.frame(
    file = results$file, test = results$test, failed = failed, skipped = results$skipped & !failed,
    seconds = results$user + results$system
  )
}

# Two workers take the files as they come free, the largest first. Each defaults to one thread,
# since threads that wait for a busy core slow both.
workers <- parallel::makeCluster(min(2, length(files)), outfile = "")
invisible(parallel::clusterEvalQ(workers, options(saltus.threads = 1)))
files <- files[order(-file.size(files))]
results <- do.call(rbind, parallel::clusterApplyLB(workers, files, run_file))
parallel::stopCluster(workers)

slowest <- utils::head(results[order(-results$seconds), ], 10)
cat(sprintf("\nThe slowest tests, of %.0f CPU seconds in all:\n", sum(results$seconds)))
cat(sprintf("%6.1f  %s: %s\n", slowest$seconds, slowest$file, slowest$test), sep = "")
cat(sprintf("Failed: %s: %s\n", results$file, results$test)[results$failed], sep = "")
cat(sprintf(
  "%d passed, %d failed, %d skipped\n",
  sum(!results$failed & !results$skipped), sum(results$failed), sum(results$skipped)
))
quit(status = as.integer(any(results$failed)))
