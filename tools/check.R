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
filter <- setdiff(arguments, "--slow")
results <- as.data.frame(testthat::test_dir("tests/testthat",
  filter = if (length(filter) > 0) filter[1], package = "saltus", load_package = "installed",
  reporter = "summary", stop_on_failure = FALSE
))
failed <- results$failed > 0 | results$error | results$warning > 0
cat(sprintf(
  "%d passed, %d failed, %d skipped\n",
  sum(!failed & !results$skipped), sum(failed), sum(!failed & results$skipped)
))
quit(status = as.integer(any(failed)))
