# Real data and other programs' answers, which are not distributed with the package. Tests find
# them through SALTUS_REFERENCE and skip without it.
reference_path <- function(...) {
  folder <- Sys.getenv("SALTUS_REFERENCE")
  testthat::skip_if(folder == "", "SALTUS_REFERENCE is not set")
  file.path(folder, ...)
}

read_reference <- function(family, file, ...) {
  utils::read.csv(reference_path(family, file), check.names = FALSE, ...)
}

# Coverage and calibration studies run with `Rscript tools/check.R --slow`.
skip_unless_slow <- function() testthat::skip_if(Sys.getenv("SALTUS_SLOW") == "", "the slow tier")

# Every element is within an absolute distance of its expected value.
expect_within <- function(object, expected, distance) {
  testthat::expect_true(length(object) > 0 && length(expected) %in% c(1, length(object)))
  testthat::expect_lte(max(abs(object - expected) - distance), 0)
}

# A saltus error whose message holds each of the given pieces, wherever its lines break.
expect_refusal <- function(object, ...) {
  error <- testthat::expect_error(object, class = "saltus_error")
  message <- gsub("\\s+", " ", conditionMessage(error))
  for (piece in c(...)) testthat::expect_match(message, piece, fixed = TRUE)
}

# For tests on odd data: the result, or NULL after a refusal that names one of the `causes`. Any
# other error, and any warning from outside the package, fails the test.
result_or_cause <- function(code, causes) {
  causes <- c(causes, "usable item", "only one row")
  testthat::expect_no_warning(result <- tryCatch(
    suppressWarnings(code, classes = "saltus_warning"),
    saltus_error = function(error) {
      testthat::expect_match(
        gsub("\\s+", " ", conditionMessage(error)), paste(causes, collapse = "|")
      )
      NULL
    }
  ))
  result
}

# A ggplot that draws without a warning.
expect_plot <- function(object) {
  testthat::expect_s3_class(object, "ggplot")
  withr::local_pdf(NULL)
  testthat::expect_no_warning(ggplot2::ggplotGrob(object))
}

numeric_gradient <- function(f, x, step = 1e-5) {
  vapply(seq_along(x), function(j) {
    shift <- replace(numeric(length(x)), j, step)
    (f(x + shift) - f(x - shift)) / (2 * step)
  }, 0)
}
