# lintr on all hand-written R. The package must be installed, so that its functions are known.
# A file that has passed is not checked again until something that lintr looks at changes: its text,
# the arguments of the package's objects that it names, the settings, or the version of lintr or R.
# The record of passes is in the folder that SALTUS_CACHE names.
files <- list.files(
  c("R", "tests", "tools", "inst", "data-raw", "vignettes", ".ci"), "\\.(R|Rmd)$",
  recursive = TRUE, full.names = TRUE
)
passed <- file.path(Sys.getenv("SALTUS_CACHE", tempdir()), "lintr")
dir.create(passed, recursive = TRUE, showWarnings = FALSE)
namespace <- asNamespace("saltus")
objects <- c(as.list(parent.env(namespace), all.names = TRUE), as.list(namespace, all.names = TRUE))
settings <- list(
  readLines(".lintr"), names(parent.env(namespace)) |> sort(), utils::packageVersion("lintr"),
  R.version.string
)

count_lints <- function(file) {
  text <- readLines(file)
  named <- intersect(unlist(strsplit(text, "[^[:alnum:]_.%|]+")), names(objects))
  arguments <- lapply(objects[named], function(x) if (is.function(x)) c("", names(formals(x))))
  mark <- file.path(passed, rlang::hash(list(file, text, arguments, settings)))
  found <- if (!file.exists(mark)) lintr::lint(file)
  if (length(found) > 0) print(found) else file.create(mark)
  length(found)
}
lints <- vapply(setdiff(files, "R/RcppExports.R"), count_lints, 0L)

# A name that is defined twice would silently take its last meaning.
code <- unlist(lapply(list.files("R", full.names = TRUE), readLines))
defined <- sub(" .*", "", grep("^[[:alnum:]_.]+ <- ", code, value = TRUE))
for (name in defined[duplicated(defined)]) cat(name, "is defined twice.\n")
quit(status = as.integer(sum(lints) > 0 || anyDuplicated(defined) > 0))
