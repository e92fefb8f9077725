# lintr on all hand-written R. The package must be installed, so that its functions are known.
files <- list.files(
  c("R", "tests", "tools", "inst", "data-raw", "vignettes", ".ci"), "\\.(R|Rmd)$",
  recursive = TRUE, full.names = TRUE
)
invisible(loadNamespace("lintr"))
lints <- parallel::mclapply(setdiff(files, "R/RcppExports.R"), lintr::lint, mc.cores = 2)
for (found in lints) print(found)
quit(status = as.integer(sum(lengths(lints)) > 0))
