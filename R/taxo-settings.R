#' Settings of the taxometric curves
#'
#' [fitTaxometrics()], [profileCCFI()] and [taxometricCurves()] take these settings by name.
#' Every curve but L-Mode's sorts the cases by an *input* and follows a statistic of one or more
#' *outputs* along that order. Indicators are z-scores throughout.
#'
#' @section Procedures:
#' * `"mambac"`: the mean output above a cut minus the mean below it. Categories give a peak, and a
#'   dimension a bowl.
#' * `"maxcov"`: the signed covariance of two outputs within windows of cases. Categories give a
#'   peak where the groups mix, and a dimension a flat line.
#' * `"maxeig"`: the largest eigenvalue of the outputs' covariance matrix, with its diagonal set to
#'   zero, within windows. With two outputs this is the absolute covariance.
#' * `"lmode"`: the kernel density of Bartlett's scores on the first principal axis. Categories give
#'   two modes. An indicator's weight is its loading over its uniqueness, which counts as at least
#'   0.2 so that no single indicator takes over the score.
#' * `"maxslope"`: the slope of the [stats::lowess()] line of an output on the input. Comparisons
#'   use at most 1,000 evenly spaced points of it.
#'
#' MAMBAC and MAXSLOPE need two indicators, and the others three.
#'
#' @section Settings:
#' \describe{
#'   \item{`mambacInput = "pairs"`, `maxslopeInput = "pairs"`}{`"pairs"` takes every ordered pair of
#'     indicators as input and output. `"sum"` takes each indicator as the output once, with the
#'     sum of the others as input.}
#'   \item{`maxeigInput = "triplets"`, `maxcovInput = "triplets"`}{`"triplets"` takes each input
#'     with every pair of the others. `"all"`, for MAXEIG only, takes each input once with all the
#'     others. `"sum"` takes each pair as outputs, with the sum of the others as input.}
#'   \item{`cuts = 50`, `endCases = 25`}{The number of evenly spaced MAMBAC cuts, and of the cases
#'     beyond the first and the last.}
#'   \item{`windows = 50`, `overlap = 0.9`}{The number of MAXCOV and MAXEIG windows, and the share
#'     of its cases that each has in common with the next. `overlap = 0` gives disjoint intervals.}
#'   \item{`reps = NULL`}{How many random orders of tied cases MAXEIG averages over; see below.}
#'   \item{`modeLeft = -0.001`, `modeRight = 0.001`}{L-Mode looks for the complement's mode at or
#'     below `modeLeft`, and the taxon's at or above `modeRight`, in SDs of the factor score.}
#'   \item{`ambiguous = c(0.45, 0.55)`}{A mean CCFI in this band gives no verdict. `c(0.4, 0.6)` is
#'     the cautious choice.}
#' }
#'
#' @section Ties:
#' The order of the rows never matters. MAMBAC and MAXCOV are the exact means over all orders of
#' the cases that tie on the input. By default MAXEIG is the eigenvalue of the covariance matrix
#' averaged in that way, so no curve of the data is random. With a number for `reps` it is the
#' mean eigenvalue over that many random orders. Comparison data are treated like the data.
#'
#' @name taxometric-settings
#' @family taxometrics
NULL

taxo_procedures <- c(
  mambac = "MAMBAC", maxcov = "MAXCOV", maxeig = "MAXEIG", lmode = "L-Mode", maxslope = "MAXSLOPE"
)

# In the order of the C++ enum Engine.
taxo_engines <- c("mambac", "maxcov", "maxeig_pairs", "maxeig", "lmode", "maxslope")

taxo_settings <- function(..., mambacInput = "pairs", maxcovInput = "triplets",
                          maxeigInput = "triplets", maxslopeInput = "pairs", cuts = 50,
                          endCases = 25, windows = 50, overlap = 0.9, reps = NULL,
                          modeLeft = -0.001, modeRight = 0.001, ambiguous = c(0.45, 0.55)) {
  check_dots_empty(...)
  if (length(ambiguous) != 2 || !all_between(c(ambiguous[1], 1 - ambiguous[2]), 0, 0.5)) {
    abort_argument("ambiguous", "two numbers from 0 to 1, one on each side of 0.5", ambiguous)
  }
  list(
    input = list(
      mambac = check_choice(mambacInput, c("pairs", "sum")),
      maxcov = check_choice(maxcovInput, c("triplets", "sum")),
      maxeig = check_choice(maxeigInput, c("triplets", "all", "sum")),
      lmode = "factor", maxslope = check_choice(maxslopeInput, c("pairs", "sum"))
    ),
    cuts = check_count(cuts, 3, 5e4), endCases = check_count(endCases),
    windows = check_count(windows, 3, 1000), overlap = check_number(overlap, 0, 0.99),
    reps = if (!is.null(reps)) check_count(reps, max = 1000),
    modeLeft = check_number(modeLeft, max = 0), modeRight = check_number(modeRight, min = 0),
    ambiguous = as.numeric(ambiguous)
  )
}

# With two indicators, MAXSLOPE takes the place of the default procedures that need three.
taxo_choose_procedures <- function(procedures, k, is_default, arg = "procedures") {
  procedures <- unique(check_choice(procedures, names(taxo_procedures), several = TRUE, arg = arg))
  need_three <- setdiff(procedures, c("mambac", "maxslope"))
  if (k > 2 || length(need_three) == 0) {
    return(procedures)
  }
  if (!is_default) {
    abort_saltus(c(
      "{.val {need_three}} need{?s/} at least three indicators, and {.arg data} has two.",
      i = "Use {.val mambac} or {.val maxslope}."
    ))
  }
  c("mambac", "maxslope")
}

# The work for the C++ core (see src/taxo/curves.h). Each procedure gives one curve, the mean of
# its single curves, unless those are asked for.
taxo_plan <- function(procedures, settings, n, k, single = FALSE) {
  jobs <- lapply(procedures, function(p) taxo_jobs(p, settings$input[[p]], k, single))
  roles <- do.call(cbind, lapply(jobs, `[[`, "roles"))
  counts <- vapply(jobs, function(job) ncol(job$roles), 0L)
  curve <- if (single) seq_len(sum(counts)) else rep(seq_along(jobs), counts)
  engine <- rep(match(vapply(jobs, `[[`, "", "engine"), taxo_engines), counts)
  by_input <- order(colSums((roles == 1) * 2^seq_len(k)))
  slopes <- if (single) n - 1 else min(n - 1, 1000)
  c(
    list(
      roles = roles[, by_input, drop = FALSE], engine = engine[by_input], curve = curve[by_input],
      weight = 1 / tabulate(curve)[curve[by_input]], orders = settings$reps %||% 0L,
      cuts = if ("mambac" %in% procedures) taxo_cuts(settings, n) else integer(),
      slopes = round(seq(1, n - 1, length.out = slopes))
    ),
    if (any(c("maxcov", "maxeig") %in% procedures)) {
      taxo_windows(settings, n)
    } else {
      list(first = integer(), last = integer())
    }
  )
}

# `roles` has a column per job, with 1 for its inputs and 2 for its outputs. Unless the `single`
# curves are wanted, one job averages over all the outputs of an input.
taxo_jobs <- function(procedure, input, k, single) {
  width <- if (procedure %in% c("mambac", "maxslope")) 1 else 2
  mark <- function(sets, role, rest) {
    roles <- matrix(rest, k, ncol(sets))
    roles[cbind(c(sets), c(col(sets)))] <- role
    roles
  }
  one_by_one <- input != "all" && (single || procedure == "maxslope")
  roles <- if (input == "factor") {
    matrix(2L, k, 1)
  } else if (input == "sum") {
    mark(utils::combn(k, width), 2L, 1L)
  } else if (one_by_one) {
    outputs <- mark(utils::combn(k, width), 2L, 0L)
    do.call(cbind, lapply(seq_len(k), function(j) {
      outputs[, outputs[j, ] == 0, drop = FALSE] + (seq_len(k) == j)
    }))
  } else {
    mark(t(seq_len(k)), 1L, 2L)
  }
  pairs <- procedure == "maxeig" && input == "triplets"
  list(roles = roles, engine = if (pairs) "maxeig_pairs" else procedure)
}

taxo_cuts <- function(settings, n) {
  inner <- n - 2 * settings$endCases
  if (inner + 1 < settings$cuts) {
    abort_saltus(c(
      "{n} cases leave no room for {settings$cuts} cuts with {settings$endCases} cases beyond each
       end.",
      i = "Lower {.arg cuts} or {.arg endCases}."
    ))
  }
  round(settings$endCases + (seq_len(settings$cuts) - 1) * inner / (settings$cuts - 1))
}

taxo_windows <- function(settings, n) {
  width <- n / (settings$windows * (1 - settings$overlap) + settings$overlap)
  if (width < 5) {
    abort_saltus(c(
      "{settings$windows} windows on {n} cases hold under 5 cases each.",
      i = "Lower {.arg windows} or raise {.arg overlap}."
    ))
  }
  offset <- (seq_len(settings$windows) - 1) * (width - width * settings$overlap)
  list(first = round(1 + offset), last = pmin(round(width + offset), n))
}

# Memory for each thread's sample and running sums, and for the curves that are held at once.
taxo_check_memory <- function(plan, n, k, held, threads) {
  points <- c(length(plan$cuts), rep(length(plan$first), 3), 512, length(plan$slopes))
  curve_points <- sum(points[plan$engine[!duplicated(plan$curve)]])
  scratch <- n * (20 * k + 120) + 32 * length(plan$first) * (k + 4)^2
  check_memory(
    threads * scratch + 100 * n * k + 16 * held * curve_points,
    "Use fewer indicators, samples or threads."
  )
}
