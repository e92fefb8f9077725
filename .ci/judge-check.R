# Fails on every error, warning and note in a check log, except the two notes that the package
# cannot avoid: being a new submission, and the size of its debugging symbols, which CRAN forbids
# stripping. That note also lists the R code, and the vignettes, for which CRAN allows 5 MB.
details <- tools::check_packages_in_dir_details(logs = commandArgs(trailingOnly = TRUE))
expected <- c(
  "^Maintainer: ", "^New submission$", "^$", "installed size is", "sub-directories of 1Mb",
  "^ *libs +[0-9.]+Mb", "^ *doc +[1-4][.][0-9]Mb", "^ *R +[12][.][0-9]Mb"
)
unavoidable <- function(output) {
  all(grepl(paste(expected, collapse = "|"), strsplit(output, "\n")[[1]]))
}
passed <- details$Status == "OK" |
  (!details$Status %in% c("ERROR", "WARNING") & vapply(details$Output, unavoidable, TRUE))
if (!all(passed)) print(details[!passed, ])
quit(status = as.integer(!all(passed)))
