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

  compile_saltus(root)
}

# What the object files depend on besides their sources, and the library that was linked from them.
build_stamp <- function(root) {
  linked <- names(listed_packages(root, "LinkingTo"))
  c(
    R.version.string, R.home(), find.package(linked),
    vapply(linked, function(name) format(utils::packageVersion(name)), "", USE.NAMES = FALSE),
    unname(tools::md5sum(Sys.glob(file.path(root, "src", paste0("saltus", .Platform$dynlib.ext)))))
  )
}

# Object files are used again only if this script made them with the same R and the same headers.
compile_saltus <- function(root) {
  stamp <- file.path(root, "src", "build-stamp")
  fresh <- file.exists(stamp) && identical(readLines(stamp), build_stamp(root))
  command <- paste(c(
    shQuote(file.path(R.home("bin"), "R")), "CMD INSTALL", if (!fresh) "--preclean",
    "-l", shQuote(.libPaths()[1]), shQuote(root), "2>&1"
  ), collapse = " ")
  files <- length(list.files(file.path(root, "src"), "^(unit_.*|RcppExports)\\.cpp$"))
  message("Installing saltus. Compiling it all takes a few minutes.")
  output <- pipe(command, "r")
  log <- character()
  while (length(line <- readLines(output, 1)) > 0) {
    log <- c(log, line)
    if (grepl(" -c [^ ]+\\.cpp", line)) {
      count <- sum(grepl(" -c [^ ]+\\.cpp", log))
      message(sprintf("  [%d/%d] %s", count, files, sub(".* -c ([^ ]+\\.cpp).*", "\\1", line)))
    }
  }
  if (close(output) != 0) {
    # Eigen's warnings can run to thousands of lines after the error.
    writeLines(unique(c(grep("error:", log, value = TRUE), utils::tail(log, 30))))
    stop("saltus did not install.", call. = FALSE)
  }
  writeLines(build_stamp(root), stamp)
}
