# Argument checks. Each returns the checked value.

describe_value <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.atomic(x) && is.null(dim(x)) && length(x) %in% 1:6) {
    toString(if (is.character(x)) encodeString(x, quote = "\"") else format(x, trim = TRUE))
  } else {
    article <- if (grepl("^[aeiou]", class(x)[1])) "an" else "a"
    sprintf("%s %s of length %d", article, class(x)[1], length(x))
  }
}

abort_argument <- function(arg, wanted, x) {
  abort_saltus("{.arg {arg}} must be {wanted}, not {describe_value(x)}.")
}

all_between <- function(x, min, max) {
  is.numeric(x) && length(x) > 0 && all(is.finite(x)) && all(x >= min & x <= max)
}

describe_range <- function(min, max) {
  number <- function(x) format(x, big.mark = ",", decimal.mark = ".", scientific = FALSE)
  if (max < .Machine$integer.max) {
    paste(" from", number(min), "to", number(max))
  } else if (min > -.Machine$integer.max) {
    paste(" of at least", number(min))
  } else {
    ""
  }
}

# `several = TRUE` allows a vector, and drops its repeats.
check_count <- function(x, min = 1, max = .Machine$integer.max, several = FALSE,
                        arg = rlang::caller_arg(x)) {
  if (!all_between(x, min, max) || any(x != round(x)) || (!several && length(x) > 1)) {
    wanted <- if (several) "whole numbers" else "a whole number"
    abort_argument(arg, paste0(wanted, describe_range(min, max)), x)
  }
  unique(as.integer(x))
}

# `open = TRUE` excludes the two limits.
check_number <- function(x, min = -Inf, max = Inf, open = FALSE, arg = rlang::caller_arg(x)) {
  if (!all_between(x, min, max) || length(x) > 1 || (open && x %in% c(min, max))) {
    range <- if (!open) {
      describe_range(min, max)
    } else if (is.finite(max)) {
      paste(" between", min, "and", max)
    } else {
      paste(" above", min)
    }
    abort_argument(arg, paste0("a number", range), x)
  }
  as.numeric(x)
}

check_level <- function(x, arg = rlang::caller_arg(x)) {
  check_number(x, 0, 1, open = TRUE, arg = arg)
}

check_flag <- function(x, arg = rlang::caller_arg(x)) {
  if (!rlang::is_bool(x)) abort_argument(arg, "TRUE or FALSE", x)
  x
}

# Like match.arg(): an untouched default gives the first choice. Letter case is ignored.
check_choice <- function(x, choices, several = FALSE, arg = rlang::caller_arg(x)) {
  if (!several && identical(x, choices)) {
    return(choices[1])
  }
  found <- if (is.character(x)) match(tolower(x), tolower(choices))
  if (length(found) == 0 || anyNA(found) || (!several && length(found) > 1)) {
    abort_argument(arg, paste(if (several) "among" else "one of", quote_all(choices)), x)
  }
  choices[found]
}

quote_all <- function(x) toString(encodeString(x, quote = "\""))

check_class <- function(x, class, wanted, arg = rlang::caller_arg(x)) {
  if (!inherits(x, class)) abort_argument(arg, wanted, x)
  x
}

# What other packages pass to tidy(), and tidy() on to vcov(). modelsummary acts on the last two.
tidy_extras <- c("conf.int", "vcov", "coef_rename")

# Refuses stray arguments, so that a misspelt option never passes silently.
check_dots_empty <- function(..., .allowed = character()) {
  given <- if (...length() > 0) setdiff(rlang::names2(rlang::enexprs(...)), .allowed)
  if (length(given) > 0) {
    given[given == ""] <- "(unnamed)"
    abort_saltus(c(
      "Unknown argument{?s}: {.arg {given}}.",
      i = "Check the spelling against the function's help page."
    ))
  }
}

# Refuses a size past a stated limit: check_limit(40, 25, "traits", "factors").
check_limit <- function(found, limit, what, arg) {
  if (found > limit) {
    abort_saltus(c(
      "{.arg {arg}} gives {format(found, scientific = FALSE)} {what}, and the limit is
       {format(limit, scientific = FALSE)}.",
      i = "Use fewer {what}."
    ), "limit")
  }
}

# Refuses work whose estimated memory is past the limit, before any of it is allocated.
check_memory <- function(bytes, advice) {
  limit <- getOption("saltus.memory", 8)
  if (bytes > limit * 2^30) {
    abort_saltus(c(
      "This call needs about {signif(bytes / 2^30, 2)} GB of memory, and the limit is {limit} GB.",
      i = "{advice}",
      i = "If the machine has more, raise the limit with {.code options(saltus.memory = <GB>)}."
    ), c("memory", "limit"))
  }
}

# For work that holds a few copies of a table, and a few square matrices with `size` rows.
check_room <- function(rows, columns, size = 0, advice = "Use fewer persons or items.") {
  check_memory(40 * as.numeric(rows) * columns + 96 * size^2, advice)
}

# Refuses the first of the arguments that `given` marks, since it would do nothing.
check_unused <- function(given, reason) {
  if (any(given)) {
    abort_saltus(c("{.arg {names(which(given))[1]}} has no effect {reason}.", i = "Leave it out."))
  }
}
