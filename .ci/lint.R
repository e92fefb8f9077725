# lintr on all hand-written R. The package must be installed, so that its functions are known.
files <- list.files(
  c("R", "tests", "tools", "inst", "data-raw", "vignettes", ".ci"), "\\.(R|Rmd)$",
  recursive = TRUE, full.names = TRUE
)
invisible(loadNamespace("lintr"))
lints <- parallel::mclapply(setdiff(files, "R/RcppExports.R"), lintr::lint, mc.cores = 2)
for (found in Filter(length, lints)) print(found)

# A name that is defined twice would silently take its last meaning.
code <- unlist(lapply(list.files("R", full.names = TRUE), readLines))
defined <- sub(" .*", "", grep("^[[:alnum:]_.]+ <- ", code, value = TRUE))
for (name in defined[duplicated(defined)]) cat(name, "is defined twice.\n")
quit(status = as.integer(sum(lengths(lints)) > 0 || anyDuplicated(defined) > 0))
