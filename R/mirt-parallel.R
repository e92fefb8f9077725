#' Parallel analysis, with a classical factor analysis
#'
#' Compares the eigenvalues of the items' Pearson correlations with those of data in which each item
#' is shuffled on its own. The suggested number of factors is the number of leading eigenvalues that
#' beat the shuffled ones. A maximum-likelihood factor analysis of the same correlations, by
#' [stats::factanal()] with varimax rotation, is given beside it.
#'
#' A pair of items that nobody answered together, as in booklets, gets the correlation that the
#' factors found so far imply. So one more factor must show in the pairs that were answered.
#'
#' With `cluster`, or a survey design that has clusters, each item is shuffled within them, and the
#' clusters' means get random signs. An item then differs between schools as much as it did, which
#' makes chance correlations larger. Without clusters, weights and designs give the shuffled data
#' their effective size.
#'
#' Both analyses treat the answers as continuous, so items of like difficulty can form a factor of
#' their own. [fitMIRT()] does not have that fault.
#'
#' @inheritParams saltus-arguments
#' @inheritParams fitMIRT
#' @param cluster Each person's cluster, such as a school: a vector, or the name of a column.
#' @param reps The number of shuffled data sets.
#' @param level The quantile of the shuffled eigenvalues that must be beaten.
#' @param factors The number of factors for the classical analysis; by default the suggested one.
#' @param ... Not used.
#' @return A list of class `mirt_parallel`:
#'   * `factors`: the suggested number, and `kaiser`: the number of eigenvalues over 1.
#'   * `eigenvalues`: a data frame with each `factor`, its `observed` eigenvalue, and the `mean` and
#'     the quantile (`threshold`) of the shuffled ones. `tidy()` gives it too.
#'   * `loadings` and `uniquenesses` of the classical analysis, or `NULL` if it has no solution.
#'
#'   `plot()` draws the scree plot.
#' @references Horn (1965). A rationale and test for the number of factors in factor analysis.
#'   *Psychometrika*, 30, 179-185.
#' @examples
#' analysis <- parallelAnalysis(fciSim[1:1000, ], reps = 20, seed = 1)
#' analysis
#' plot(analysis)
#' @export
parallelAnalysis <- function(data, reps = 100, level = 0.95, factors = NULL, ..., items = NULL,
                             weights = NULL, key = NULL, seed = NULL,
                             threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                             weightType = c("auto", "frequency", "sampling"), cluster = NULL) {
  check_dots_empty(...)
  level <- check_level(level)
  table <- as_table(data, na = na)
  sample <- read_sample(table, weights, weightType, cluster)
  responses <- mirt_responses(table, items, sample, key, na, reverse)
  if (!is.null(factors)) factors <- check_count(factors, max = ncol(responses$codes))
  persons <- count_persons(responses)
  if (persons < 3) abort_saltus("{.arg data} has {persons} person{?s}, and at least 3 are needed.")
  check_room(persons, ncol(responses$codes), advice = "Use a sample of the persons.")
  patterns <- mirt_patterns(responses$codes, responses$weights)
  check_linked(mirt_overlap(responses), names(responses$coding))
  reps <- check_count(reps, 2)
  cluster <- mirt_person_clusters(responses)
  shuffle <- if (is.null(cluster)) {
    mirt_shuffler(replace(patterns, "weights", list(patterns$weights / shuffle_effect(responses))))
  } else {
    mirt_cluster_shuffler(responses, cluster)
  }
  runs <- run_replicates(reps, shuffle, seed, threads, "Parallel analysis")
  shuffled <- do.call(cbind, runs$results)
  threshold <- apply(shuffled, 1, stats::quantile, level, type = 6)
  answered <- pairwise_correlations(patterns$codes, patterns$weights)
  for (found in seq_len(ncol(answered))) {
    correlations <- mirt_complete_correlations(answered, found)
    observed <- eigen(correlations, TRUE, only.values = TRUE)$values
    suggested <- sum(cumprod(observed > threshold))
    if (suggested <= found || !anyNA(answered)) break
  }
  structure(
    c(
      list(
        factors = suggested, kaiser = sum(observed > 1), nobs = persons, level = level,
        reps = ncol(shuffled), formatVersion = format_version,
        clusters = if (!is.null(cluster)) max(cluster),
        eigenvalues = data.frame(
          factor = seq_along(observed), observed, mean = rowMeans(shuffled), threshold
        )
      ),
      mirt_factanal(correlations, factors %||% suggested)
    ),
    class = "mirt_parallel"
  )
}

# Fills the pairs that have no correlation from as many principal axes as there are `factors`.
mirt_complete_correlations <- function(correlations, factors) {
  gaps <- is.na(correlations)
  reduced <- replace(correlations, gaps, 0)
  diag(gaps) <- TRUE
  for (pass in seq_len(if (anyNA(correlations)) 200 else 0)) {
    parts <- eigen(reduced, symmetric = TRUE)
    axes <- parts$vectors[, seq_len(factors), drop = FALSE]
    implied <- pmin(axes %*% (parts$values[seq_len(factors)] * t(axes)), 1)[gaps]
    change <- max(abs(implied - reduced[gaps]))
    reduced[gaps] <- implied
    if (change < 1e-3) break
  }
  diag(reduced) <- 1
  structure(reduced, n = NULL)
}

# Missing answers stay where they are. Shuffled items are uncorrelated, answered together or not.
mirt_shuffler <- function(patterns) {
  force(patterns)
  function(i) {
    codes <- patterns$codes[template_persons(patterns$weights), , drop = FALSE]
    for (j in seq_len(ncol(codes))) {
      seen <- which(!is.na(codes[, j]))
      codes[seen, j] <- codes[seen[sample.int(length(seen))], j]
    }
    shuffled_eigenvalues(codes, rep(1, nrow(codes)))
  }
}

shuffled_eigenvalues <- function(y, weights) {
  correlations <- pairwise_correlations(y, weights)
  eigen(replace(correlations, is.na(correlations), 0), TRUE, only.values = TRUE)$values
}

# Each item keeps its sums of squares within and between the clusters.
mirt_cluster_shuffler <- function(responses, cluster) {
  persons <- seq_along(cluster)
  weights <- responses$weights
  if (identical(responses$weightType, "frequency")) {
    persons <- template_persons(weights)
    weights <- rep(1, length(persons))
  }
  sorted <- order(cluster[persons])
  persons <- persons[sorted]
  weights <- weights[sorted]
  cluster <- cluster[persons]
  function(i) {
    codes <- responses$codes[persons, , drop = FALSE] + 0
    for (j in seq_len(ncol(codes))) {
      seen <- which(!is.na(codes[, j]))
      own <- match(cluster[seen], unique(cluster[seen]))
      y <- codes[seen, j][order(own, stats::runif(length(own)))]
      sizes <- drop(rowsum(weights[seen], own))
      means <- drop(rowsum(y * weights[seen], own)) / sizes
      centre <- function(x) x - sum(sizes * x) / sum(sizes)
      turned <- centre(centre(means) * sample(c(-1, 1), length(means), TRUE))
      growth <- sqrt(sum(sizes * centre(means)^2) / max(sum(sizes * turned^2), 1e-12))
      codes[seen, j] <- y + (growth * turned - means)[own]
    }
    shuffled_eigenvalues(codes, weights)
  }
}

# The design effect of a correlation: Kish's, or more if replicate weights show more.
shuffle_effect <- function(responses) {
  if (is.null(responses$survey)) {
    return(1)
  }
  weights <- responses$weights
  centre <- function(x) {
    x <- t(t(x) - colSums(x * weights, TRUE) / colSums((!is.na(x)) * weights))
    replace(x, is.na(x), 0)
  }
  found <- if (inherits(responses$survey$object, "svyrep.design")) {
    y <- centre(responses$codes)
    pairs <- mirt_free_pairs(ncol(y), 0)
    pairs <- pairs[spread_rows(nrow(pairs), 300), , drop = FALSE]
    products <- centre(y[, pairs[, 1], drop = FALSE] * y[, pairs[, 2], drop = FALSE])
    sum(diag(total_variance(products, responses))) / sum(weights * products^2)
  }
  max(found, mean(weights^2))
}

# factanal() stops or warns when there are too many factors, or the correlations are singular.
mirt_factanal <- function(correlations, factors) {
  if (factors == 0) {
    return(list(reason = "no factor is suggested"))
  }
  copies <- which(abs(correlations) > 1 - 1e-8 & upper.tri(correlations), arr.ind = TRUE)
  if (nrow(copies) > 0) {
    names <- colnames(correlations)[copies[1, ]]
    return(list(reason = paste(names[1], "and", names[2], "are copies of each other")))
  }
  if (min(eigen(correlations, TRUE, only.values = TRUE)$values) < 1e-8) {
    return(list(reason = "the correlations could not all hold in one complete table"))
  }
  give_up <- function(condition) list(reason = conditionMessage(condition))
  tryCatch(
    stats::factanal(covmat = correlations, factors = factors)[c("loadings", "uniquenesses")],
    error = give_up, warning = give_up
  )
}

#' @export
tidy.mirt_parallel <- function(x, ...) x$eigenvalues

#' @export
glance.mirt_parallel <- function(x, ...) data.frame(x[c("factors", "kaiser", "nobs", "reps")])

#' @export
print.mirt_parallel <- function(x, ...) {
  print_title("Parallel analysis", c(
    Persons = format_count(x$nobs),
    Clusters = if (!is.null(x$clusters)) paste0(format_count(x$clusters), ", kept in shuffling"),
    Factors = sprintf(
      "%d beat %s of %d shuffled data sets; %d have an eigenvalue over 1",
      x$factors, format_percent(x$level), x$reps, x$kaiser
    )
  ))
  print_table(utils::head(x$eigenvalues, max(x$factors, x$kaiser) + 2), "Eigenvalues", 2)
  if (is.null(x$loadings)) {
    print_note(paste0("There is no classical factor analysis: ", x$reason, "."))
  } else {
    loadings <- unclass(x$loadings)
    colnames(loadings) <- paste0("F", seq_len(ncol(loadings)))
    loadings[abs(loadings) < 0.3] <- NA
    print_matrix(
      cbind(loadings, h2 = 1 - x$uniquenesses), "item",
      "Classical factor analysis; loadings under 0.3 are blank"
    )
  }
  invisible(x)
}

#' @export
plot.mirt_parallel <- function(x, ...) {
  labels <- c("Observed", paste("Shuffled,", format_percent(x$level), "quantile"))
  table <- x$eigenvalues
  long <- data.frame(
    factor = table$factor, value = c(table$observed, table$threshold),
    source = factor(rep(labels, each = nrow(table)), labels)
  )
  ggplot2::ggplot(long, ggplot2::aes(.data$factor, .data$value, colour = .data$source)) +
    ggplot2::geom_line(ggplot2::aes(linetype = .data$source)) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$source)) +
    ggplot2::expand_limits(y = 0) +
    ggplot2::scale_x_continuous(breaks = whole_breaks) +
    group_scales(NULL) +
    ggplot2::labs(
      x = "Factor", y = "Eigenvalue",
      subtitle = cli::pluralize("Parallel analysis suggests {x$factors} factor{?s}")
    ) +
    theme_saltus()
}
