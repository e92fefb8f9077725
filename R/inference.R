# From a likelihood to standard errors and Wald tests, for every family.

# A fit near its estimate, in coordinates of the family's choosing:
#   information  minus the Hessian of the weighted objective
#   jacobian     terms x coordinates
#   scores       a function that gives persons x coordinates, unweighted
#   unit         optional: the length in those coordinates of one logit
linearise <- function(fit, ...) UseMethod("linearise")

#' @export
linearise.default <- function(fit, ...) abort_no_method("x", fit)

# A function that gives f(), and works it out only once.
once <- function(f) {
  delayedAssign("value", f())
  function() value
}

# The inverse is root root'. A direction whose SD would pass 100 units is held still, and is a
# column of `flat` of that length.
invert_information <- function(parts) {
  call_core(invert_cpp(parts$information, 1e-4 / (parts$unit %||% 1)^2, algebra_run()))
}

# The `vcov` of the coordinates under the sample's design, their `flat` directions, and under a
# survey design the mean design effect, `scaling`. `robust` asks for the sandwich in any case.
coordinate_spread <- function(parts, responses = NULL, robust = !is.null(responses$survey)) {
  inverse <- invert_information(parts)
  if (!robust || ncol(inverse$root) == 0) {
    return(list(vcov = gram(t(inverse$root)), flat = inverse$flat))
  }
  meat <- map_covariance(t(inverse$root), total_variance(parts$scores(), responses))
  list(vcov = map_covariance(inverse$root, meat), flat = inverse$flat, scaling = mean(diag(meat)))
}

# The covariance of terms, with NA for those that owe most of their variance to a flat direction.
# The `jacobian` may cover the leading coordinates alone.
term_covariance <- function(jacobian, spread) {
  used <- seq_len(ncol(jacobian))
  vcov <- map_covariance(jacobian, spread$vcov[used, used, drop = FALSE])
  along_flat <- rowSums(product(jacobian, spread$flat[used, , drop = FALSE])^2)
  blank_terms(vcov, which(along_flat > diag(vcov)))
}

blank_terms <- function(vcov, terms) {
  vcov[terms, ] <- NA
  vcov[, terms] <- NA
  vcov
}

# A variance that is zero, or below it by rounding, gives no standard error.
std_errors <- function(vcov) sqrt(ifelse(diag(vcov) > 0, diag(vcov), NA_real_))

tail_shares <- function(level) c(1 - level, 1 + level) / 2

# The columns of tidy() for named estimates with t errors. The intervals, but not the standard
# errors beside them, are multiplied by `widening`.
wald_table <- function(estimate, std_error, level = 0.95, df = Inf, widening = 1) {
  table <- test_table(estimate, std_error * widening, level, df)
  table$std.error <- unname(std_error)
  cbind(term = names(estimate), table[c("estimate", "std.error", "conf.low", "conf.high")])
}

test_table <- function(estimate, std_error, level, df) {
  margin <- stats::qt(tail_shares(check_level(level, "conf.level"))[2], df) * std_error
  statistic <- estimate / std_error
  data.frame(
    estimate = estimate, std.error = std_error, statistic = statistic,
    p.value = 2 * stats::pt(-abs(statistic), df), conf.low = estimate - margin,
    conf.high = estimate + margin, row.names = NULL
  )
}

# Gives the probabilities in `rows` Wilson's interval for the sample size that their standard error
# implies. It stays between 0 and 1, and unlike a logit interval stays short near them.
wilson_limits <- function(table, rows) {
  rows <- rows[table$estimate[rows] > 0 & table$estimate[rows] < 1]
  p <- table$estimate[rows]
  margin <- table$conf.high[rows] - p
  pull <- margin^2 / (p * (1 - p))
  half <- sqrt(margin^2 + pull^2 / 4)
  table$conf.low[rows] <- (p + pull / 2 - half) / (1 + pull)
  table$conf.high[rows] <- (p + pull / 2 + half) / (1 + pull)
  table
}

# The test that `estimate` is 0. With an estimated covariance the statistic is Hotelling's T^2, and
# Korn and Graubard (1990) refer (d - k + 1) T^2 / (k d) to F(k, d - k + 1).
wald_test <- function(estimate, vcov, residual_df) {
  statistic <- NA_real_
  df <- length(estimate)
  if (df > 0 && df < residual_df + 1 && !anyNA(vcov) && all(diag(vcov) > 0)) {
    root <- invert_information(list(information = stats::cov2cor(vcov), unit = 1e4))$root
    statistic <- sum(((estimate / std_errors(vcov)) %*% root)^2)
    df <- ncol(root)
  }
  p <- if (is.na(statistic)) {
    NA_real_
  } else {
    shrink <- 1 - (df - 1) / residual_df
    stats::pf(shrink * statistic / df, df, residual_df - df + 1, lower.tail = FALSE)
  }
  data.frame(statistic = statistic, df = df, p.value = p)
}

# Why a joint test of some number among `tested` terms cannot be made, or NULL.
too_few_clusters <- function(tested, df) {
  if (any(tested > df)) {
    sprintf(
      "There are too few clusters to test %d terms at once: the design has %d degree%s of freedom.",
      as.integer(max(tested)), as.integer(df), if (df == 1) "" else "s"
    )
  }
}

warn_few_clusters <- function(tested, df) {
  for (problem in too_few_clusters(tested, df)) warn_saltus("{problem}", "clusters")
}

# The parameters that the information criteria charge for.
effective_parameters <- function(fit) fit$npar * (fit$scaling %||% 1)

# Draws of the coordinates, one to a column, stretched about their mean from the covariance that
# the weighted likelihood gives to the design's. Only the likelihood's share of the information is
# exchanged, so what the prior holds stays. With few clusters that share widens as t intervals do.
rescale_draws <- function(x, parts, responses) {
  root <- invert_information(parts)$root
  scores <- product(parts$scores(), root)
  scores <- sweep(scores, 2, colSums(scores * responses$weights) / sum(responses$weights))
  # Without a design the sandwich is wanted for its own sake, against the model's information.
  plain <- if (!is.null(responses$survey)) total_variance(scores, responses["weights"])
  design <- eigen(total_variance(scores, responses), symmetric = TRUE)
  df_of <- contrast_df(scores, responses)
  used <- design$values > 1e-10
  widths <- apply(design$vectors[, used, drop = FALSE], 2, function(axis) {
    stats::qt(0.975, df_of(t(axis))) / stats::qnorm(0.975)
  })
  widened <- gram(t(design$vectors[, used, drop = FALSE]) * widths * sqrt(design$values[used]))
  axes <- eigen(widened - (plain %||% diag(ncol(root))), symmetric = TRUE)
  stretch <- sqrt(pmax(1 + axes$values, 1e-4)) - 1
  directions <- product(root, axes$vectors)
  x + product(directions, stretch * product(t(directions) %*% parts$information, x - rowMeans(x)))
}
