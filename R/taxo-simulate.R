#' Simulate categorical or dimensional indicators
#'
#' Artificial data of known structure, for learning to read taxometric curves and for studying how
#' well a design can tell the two structures apart.
#'
#' Within a group each indicator has a Tukey g-and-h distribution with mean 0 and SD 1: a standard
#' normal `z` becomes `(exp(g * z) - 1) / g * exp(h * z^2 / 2)` and is then standardised.
#' Categorical data put the taxon `d` above the complement on every indicator. Dimensional data have
#' one group, whose indicators by default correlate as those of the categorical data would:
#' `(v + r) / (v + 1)`, with `v = baseRate * (1 - baseRate) * d^2` and `r` the mean of `within`.
#'
#' @param structure `"categorical"` or `"dimensional"`.
#' @param n The number of cases.
#' @param indicators The number of indicators, from 2 to 50.
#' @param baseRate The share of cases in the taxon.
#' @param d The distance between the groups' means, in within-group SDs.
#' @param within The correlation among indicators within groups: one number, or the complement's
#'   and the taxon's.
#' @param correlation For dimensional data, the correlation among indicators, in place of the one
#'   that matches the categorical data.
#' @param g,h The skew (-2 to 2) and the weight of the tails (0 to 0.49). Zeros give normal scores.
#' @param categories `NULL` for continuous scores, or a number of ordered categories. They are of
#'   equal width between each indicator's 1st and 99th percentiles.
#' @param quantiles Whether `z` takes evenly spaced quantiles in place of random values, which
#'   removes chance from the shape of each distribution.
#' @param tune Whether to bring the sample's own correlations close to their targets, as Ruscio and
#'   Kaczetow's generator does. With `FALSE` the rows are independent draws, and the targets are
#'   the correlations of the normals `z`.
#' @inheritParams saltus-arguments
#' @return A data frame with the indicators `x1`, `x2`, ... and `group`, which is 2 for the taxon
#'   and 1 for the complement. Dimensional data get their `group` from [classifyCases()]. The
#'   taxometric functions never take this column for an indicator.
#' @family taxometrics
#' @examples
#' taxa <- simulateIndicators("categorical", baseRate = 0.25, seed = 1)
#' aggregate(. ~ group, taxa, mean)
#' ratings <- simulateIndicators("dimensional", g = 0.4, categories = 5, seed = 1)
#' table(ratings$x1)
#' @export
simulateIndicators <- function(structure = c("categorical", "dimensional"), n = 600,
                               indicators = 4, baseRate = 0.5, d = 2, within = 0,
                               correlation = NULL, g = 0, h = 0, categories = NULL,
                               quantiles = FALSE, tune = TRUE, seed = NULL) {
  structure <- check_choice(structure, c("categorical", "dimensional"))
  n <- check_count(n, 10, taxo_limits$cases)
  k <- check_count(indicators, 2, taxo_limits$indicators)
  baseRate <- check_level(baseRate)
  d <- check_number(d, 0, 100)
  if (!all_between(within, 0, 0.99) || length(within) > 2) {
    abort_argument("within", "one or two numbers from 0 to 0.99", within)
  }
  shape <- list(
    g = check_number(g, -2, 2), h = check_number(h, 0, 0.49), quantiles = check_flag(quantiles),
    tune = check_flag(tune)
  )
  if (!is.null(categories)) categories <- check_count(categories, 2, 100)
  if (!is.null(correlation) && structure == "categorical") {
    abort_saltus("{.arg correlation} is for dimensional data. For categories use {.arg within}.")
  }
  between <- baseRate * (1 - baseRate) * d^2
  correlation <- correlation %||% ((between + mean(within)) / (between + 1))
  correlation <- check_number(correlation, 0, 1)
  drawn <- with_seed(seed, if (structure == "categorical") {
    taxo_draw_groups(n, k, baseRate, d, rep_len(within, 2), shape)
  } else {
    list(scores = taxo_draw_scores(n, k, correlation, shape))
  })
  scores <- drawn$scores
  if (!is.null(categories)) scores <- apply(scores, 2, taxo_coarsen, categories)
  taxon <- drawn$taxon %||% taxo_classify(rowSums(scale(scores)), baseRate)[, 1]
  colnames(scores) <- paste0("x", seq_len(k))
  data.frame(scores, group = taxon + 1L)
}

taxo_draw_groups <- function(n, k, rate, d, within, shape) {
  taxon <- sample.int(n) <= round(n * rate)
  scores <- matrix(0, n, k)
  scores[!taxon, ] <- taxo_draw_scores(sum(!taxon), k, within[1], shape) - d / 2
  scores[taxon, ] <- taxo_draw_scores(sum(taxon), k, within[2], shape) + d / 2
  list(scores = scores, taxon = taxon)
}

# One group: n x k scores with a common correlation.
taxo_draw_scores <- function(n, k, correlation, shape) {
  common <- stats::rnorm(n)
  own <- matrix(stats::rnorm(n * k), n, k)
  normals <- function(loadings) {
    loadings <- pmin(pmax(loadings, -1), 1)
    common %o% loadings + own * rep(sqrt(1 - loadings^2), each = n)
  }
  z <- normals(rep(sqrt(correlation), k))
  sorted <- if (shape$quantiles) stats::qnorm((row(z) - 0.5) / n) else z[order(col(z), z)]
  marginals <- taxo_g_and_h(sorted, shape$g, shape$h)
  by_rank <- function(z) replace(z, order(col(z), z), marginals)
  if (!shape$tune || n <= k) {
    return(by_rank(z))
  }
  target <- matrix(correlation, k, k) + diag(1 - correlation, k)
  taxo_tune(target, function(trial) by_rank(normals(taxo_loadings_cpp(trial))))
}

# Each round adds what the best trial so far fell short of the target, and halves that step after a
# round that brought nothing.
taxo_tune <- function(target, generate) {
  best <- list(error = Inf)
  trial <- target
  for (round in 1:30) {
    scores <- generate(trial)
    shortfall <- target - stats::cor(scores)
    error <- sqrt(mean(shortfall[lower.tri(target)]^2))
    failures <- if (error < best$error) 0 else failures + 1
    if (failures == 0) best <- list(error = error, trial = trial, step = shortfall, scores = scores)
    if (failures == 5) break
    trial <- best$trial + 0.5^failures * best$step
  }
  best$scores
}

taxo_g_and_h <- function(z, g, h) {
  tails <- exp(h * z^2 / 2)
  if (abs(g) < 1e-4) {
    return(z * tails * (1 - 2 * h)^0.75)
  }
  mean <- expm1(g^2 / (2 * (1 - h))) / (g * sqrt(1 - h))
  square <- (expm1(2 * g^2 / (1 - 2 * h)) - 2 * expm1(g^2 / (2 * (1 - 2 * h)))) /
    (g^2 * sqrt(1 - 2 * h))
  (expm1(g * z) / g * tails - mean) / sqrt(square - mean^2)
}

taxo_coarsen <- function(x, categories) {
  ends <- stats::quantile(x, c(0.01, 0.99), names = FALSE)
  findInterval(x, seq(ends[1], ends[2], length.out = categories + 1), all.inside = TRUE)
}
