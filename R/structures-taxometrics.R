# The taxometric part of compareStructures(): the `ccfi`, its `std.error` and `verdict`, or else the
# `reason` why the data do not suit it. `continuous` may hold the indicators before their cut.
structure_taxometrics <- function(race, continuous, seed, threads) {
  unsuited <- function(reason) list(ccfi = NA_real_, reason = reason)
  responses <- race$course$responses
  two <- Find(function(x) x$form$family == "lca" && x$form$classes == 2, race$runners)
  obstacles <- c(
    `its curves count persons, and these have sampling weights` =
      identical(responses$weightType, "sampling"),
    `nominal items have no sums` = any(race$course$nominal),
    `the items do not identify two classes, which give the base rate` = is.null(two)
  )
  if (any(obstacles)) {
    return(unsuited(names(which(obstacles))[1]))
  }
  indicators <- structure_indicators(responses, two$solution, continuous)
  if (ncol(indicators) < 3) {
    return(unsuited("the items are too few to make three indicators of four or more values"))
  }
  rate <- attr(indicators, "rate")
  rlang::try_fetch(
    {
      criteria <- summary(checkIndicators(indicators, baseRate = rate, na = NA))
      failed <- criteria[criteria$met %in% FALSE, ]
      if (nrow(failed) > 0) {
        return(unsuited(paste(collapse = "; ", sprintf(
          "%s: %s, and should be %s", failed$criterion, signif(failed$value, 3), failed$wanted
        ))))
      }
      fit <- fitTaxometrics(indicators, baseRate = rate, seed = seed, threads = threads, na = NA)
      c(glance(fit)[c("ccfi", "std.error", "verdict")], list(indicators = ncol(indicators)))
    },
    saltus_error = function(error) unsuited(sub("\\.$", "", rlang::cnd_header(error)))
  )
}

# Items are turned to point at the class with the higher total, and dealt into sums in the order of
# how well they tell the two classes apart. The attribute `rate` is that class's share.
structure_indicators <- function(responses, two_classes, continuous = NULL) {
  steps <- category_counts(responses$coding) - 1
  score <- sequence(steps + 1) - 1
  means <- rowsum(score * two_classes$probabilities, rep(seq_along(steps), steps + 1))
  taxon <- which.max(colSums(means))
  gap <- means[, taxon] - means[, -taxon]
  if (!is.null(continuous)) {
    values <- continuous[responses$rows, names(steps), drop = FALSE]
    return(structure(t(t(values) * ifelse(gap < 0, -1, 1)), rate = two_classes$sizes[taxon]))
  }
  codes <- t(t(responses$codes) * ifelse(gap < 0, -1, 1) + (gap < 0) * steps)
  count <- min(4, sum(steps) %/% 3)
  set <- (rank(-abs(gap), ties.method = "first") - 1) %% count
  sums <- t(rowsum(t(codes), set))
  colnames(sums) <- paste("sum", seq_len(count))
  structure(sums, rate = two_classes$sizes[taxon])
}
