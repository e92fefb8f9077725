# The degrees of freedom of tests and intervals under a survey design.
#
# The clusters less the strata are right only if all clusters weigh alike on an estimate. Where a
# few large ones carry it, or a covariate is the same for all in a cluster, the sandwich is both
# noisier and too small. Its moments follow from each cluster's share of the information, as in Bell
# and McCaffrey (2002), and for several terms in Tipton and Pustejovsky (2015).

# With more clusters than this, the design's own degrees of freedom serve.
few_clusters <- 100

design_df <- function(responses) responses$survey$df %||% Inf

# The degrees of freedom of each of the `terms` of a fit. Results of step 3 hold theirs.
term_df <- function(fit, terms = names(coef(fit))) {
  if (is.null(fit[["responses"]])) {
    held <- fit[["termDf"]] %||% fit[["df"]] %||% Inf
    return(carry_to_terms(rep_len(held, length(coef(fit))), fit, terms))
  }
  if (!isTRUE(fit$responses$survey$few)) {
    return(rep(design_df(fit$responses), length(terms)))
  }
  parts <- linearise(fit)
  df_of <- contrast_df(parts$scores(), fit$responses)
  carry_to_terms(apply(influence_map(parts), 1, function(row) df_of(t(row))), fit, terms)
}

# Terms x coordinates: what turns a total of scores into the errors of the terms.
influence_map <- function(parts) product(parts$jacobian, coordinate_spread(parts)$vcov)

# Takes `values`, one for each term of coef(), to `terms`. Another form of all the terms lists them
# in the same order, and any other function of them gets the median.
carry_to_terms <- function(values, fit, terms) {
  own <- match(terms, names(coef(fit)))
  if (anyNA(own) && length(terms) == length(values)) {
    return(values)
  }
  replace(values[own], is.na(own), stats::median(values))
}

# A function that gives the degrees of freedom of k estimates, tested together. It takes the matrix
# of k rows that turns the total of the persons' `scores` into the error of those estimates, such as
# the contrasts times the inverse information. A variance that is `pooled` with others like it is
# that many times as steady.
contrast_df <- function(scores, responses) {
  most <- design_df(responses)
  if (!isTRUE(responses$survey$few)) {
    return(function(map, pooled = 1) most)
  }
  copies <- responses$weights^identical(responses$weightType, "frequency")
  scores <- scores * responses$weights / sqrt(copies)
  basis <- orthonormal_columns(scores)
  own <- rowSums(basis^2) / copies
  members <- split(seq_along(own), responses$survey$unit[responses$rows])
  clusters <- lapply(members, function(rows) {
    list(rows = rows, basis = basis[rows, , drop = FALSE], own = own[rows], copies = copies[rows])
  })
  function(map, pooled = 1) {
    influence <- if (all(is.finite(map))) orthonormal_columns(scores %*% t(map))
    if (length(influence) == 0 || ncol(influence) > most) {
      return(most)
    }
    moments <- sandwich_moments(influence, clusters)
    df <- pooled * moments$df * most / (length(clusters) - 1)
    equivalent_df(ncol(influence), df, moments$bias, pooled * most)
  }
}

orthonormal_columns <- function(x) {
  lengths <- sqrt(colSums(x^2))
  x <- x[, lengths > 0, drop = FALSE] / rep(lengths[lengths > 0], each = nrow(x))
  if (ncol(x) < 2) {
    return(x)
  }
  product(x, invert_information(list(information = gram(x), unit = 100))$root)
}

# The sandwich's expectation over the truth, `bias`, and the `df` of the Wishart matrix that varies
# as much. `covariance` is that of the clusters' totals of the `influence`, once the model has been
# fitted to them. A person's `own` leverage is left out, since squared scores overstate it.
sandwich_moments <- function(influence, clusters) {
  k <- ncol(influence)
  count <- length(clusters)
  parts <- lapply(clusters, function(cluster) influence[cluster$rows, , drop = FALSE])
  parts <- Map(`*`, parts, sqrt(cluster_design_effects(parts, clusters)))
  fitted <- Map(function(cluster, part) crossprod(cluster$basis, part), clusters, parts)
  covariance <- array(-crossprod(do.call(cbind, fitted)), c(k, count, k, count))
  for (g in seq_len(count)) {
    unfitted <- crossprod(parts[[g]] * sqrt(1 + clusters[[g]]$own))
    covariance[, g, , g] <- covariance[, g, , g] + unfitted
  }
  traces <- Reduce(`+`, lapply(seq_len(k), function(s) covariance[s, , s, ]))
  expected <- sum(diag(traces))
  variance <- sum(traces^2) + sum(covariance * aperm(covariance, c(3, 2, 1, 4)))
  list(
    bias = expected / sum(unlist(parts)^2) * count / (count - 1),
    df = (k + 1) / k * expected^2 / variance
  )
}

# Kish's design effect of each cluster, 1 + (size - 1) rho, with the intraclass correlation that
# gives the design effect of the whole. It makes large clusters count for more.
cluster_design_effects <- function(parts, clusters) {
  others <- vapply(clusters, function(cluster) sum(cluster$copies) - 1, 0)
  within <- vapply(parts, function(part) sum(part^2), 0)
  totals <- unlist(Map(function(cluster, part) sqrt(cluster$copies) %*% part, clusters, parts))
  rho <- (sum(totals^2) - sum(within)) / max(sum(within * others), 1e-12)
  1 + others * min(max(rho, 0), 1)
}

# Standard errors stay those that other survey software gives, so the bias goes into the degrees of
# freedom: they are those that give the uncorrected statistic the right 5% critical value.
equivalent_df <- function(k, df, bias, most) {
  critical <- function(df) log(k * df / (df - k + 1) * stats::qf(0.95, k, df - k + 1))
  least <- k - 0.9
  target <- critical(max(df, least)) - log(max(bias, 1e-12))
  if (target <= critical(most)) {
    return(most)
  }
  if (target >= critical(least)) {
    return(least)
  }
  stats::uniroot(function(df) critical(df) - target, c(least, most), tol = 1e-6)$root
}
