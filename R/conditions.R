# `message` is a cli template: put users' text in {braces}, never in the template itself.
# `kind` adds the class saltus_error_<kind> or saltus_warning_<kind>; `...` are fields of the error.
abort_saltus <- function(message, kind = "input", env = parent.frame(), ...) {
  classes <- c(paste0("saltus_error_", kind), "saltus_error")
  cli::cli_abort(message, class = classes, call = NULL, .envir = env, ...)
}

warn_saltus <- function(message, kind = "fit", env = parent.frame()) {
  classes <- c(paste0("saltus_warning_", kind), "saltus_warning")
  cli::cli_warn(message, class = classes, .envir = env)
}

# Evaluates a call into the C++ core, whose exceptions become saltus errors.
call_core <- function(code) {
  withCallingHandlers(guard_memory(code), `C++Error` = function(error) {
    if (inherits(error, "std::domain_error")) abort_saltus("{conditionMessage(error)}")
    abort_saltus("The computation failed: {conditionMessage(error)}", "numerical")
  })
}

# Evaluates work for which the system may refuse memory. R's own refusals have no class, so
# they are known by their text in the user's language. The work is left,
# and its memory freed, before the message is built.
guard_memory <- function(code) {
  leave <- function(error) {
    refused <- gettext(domain = "R", c(
      "cannot allocate vector of size %0.1f Gb", "vector memory exhausted (limit reached?)",
      "vector memory limit of %0.1f %s reached, see mem.maxVSize()"
    ))
    if (inherits(error, "std::bad_alloc") ||
          any(startsWith(paste(error$message[1], ""), sub("%.*", "", refused)))) {
      invokeRestart("saltus_out_of_memory")
    }
  }
  withRestarts(withCallingHandlers(code, error = leave), saltus_out_of_memory = function() {
    gc()
    abort_saltus(
      "The machine ran out of memory. Use fewer items, persons or draws.", c("memory", "limit")
    )
  })
}

need_package <- function(package, purpose) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort_saltus(c(
      "The {package} package is needed {purpose}.",
      i = "Install it with {.code install.packages(\"{package}\")}."
    ), "package")
  }
}
