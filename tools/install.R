# Installs saltus from this checkout, with whatever it needs that is missing. Sourced by demo.R and
# check.R.

listed_packages <- function(root, fields) {
  entries <- unlist(strsplit(read.dcf(file.path(root, "DESCRIPTION"), fields), ","))
  entries <- trimws(entries[!is.na(entries)])
  versions <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0.0")
  stats::setNames(versions, sub("[ (].*", "", entries))
}

# `wanted` holds minimum versions, named by package.
lacking_packages <- function(wanted) {
  present <- function(name, version) {
    nzchar(system.file(package = name)) && utils::packageVersion(name) >= version
  }
  names(wanted)[!mapply(present, names(wanted), wanted)]
}

use_writable_library <- function() {
  if (file.access(.libPaths()[1], 2) != 0) {
    own <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
    dir.create(own, recursive = TRUE, showWarnings = FALSE)
    .libPaths(c(own, .libPaths()))
  }
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
}

# `optional` packages are tried too, but the work goes on without them.
install_saltus <- function(root, optional = character()) {
  use_writable_library()
  if (getOption("repos")[["CRAN"]] == "@CRAN@") utils::chooseCRANmirror(ind = 1, local.only = TRUE)
  if (Sys.getenv("MAKEFLAGS") == "") Sys.setenv(MAKEFLAGS = "-j2")
  needed <- listed_packages(root, c("Imports", "LinkingTo"))
  lacking <- unique(lacking_packages(c(needed, optional)))
  if (length(lacking) > 0) utils::install.packages(lacking)
  lacking <- unique(lacking_packages(needed))
  if (length(lacking) > 0) {
    stop("Could not install ", toString(lacking), ": see the messages above.", call. = FALSE)
  }

  message("Compiling and installing saltus. The first time takes a few minutes.")
  arguments <- c("CMD", "INSTALL", "-l", shQuote(.libPaths()[1]), shQuote(root))
  log <- system2(file.path(R.home("bin"), "R"), arguments, stdout = TRUE, stderr = TRUE)
  if (!is.null(attr(log, "status"))) {
    writeLines(utils::tail(log, 60))
    stop("saltus did not install.", call. = FALSE)
  }
}
