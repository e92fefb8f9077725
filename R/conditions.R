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
  withCallingHandlers(code, `C++Error` = function(error) {
    if (inherits(error, "std::bad_alloc")) {
      abort_saltus("The machine ran out of memory. Use fewer items, persons or draws.", "limit")
    }
    abort_saltus("The computation failed: {conditionMessage(error)}", "numerical")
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
