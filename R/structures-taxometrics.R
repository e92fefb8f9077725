# The taxometric part of compareStructures(): the `ccfi`, its `std.error` and `verdict`, or else the
# `reason` why the data do not suit it.
structure_taxometrics <- function(responses, candidates, seed, threads) {
  unsuited <- function(reason) list(ccfi = NA_real_, reason = reason)
  if (identical(responses$weightType, "sampling")) {
    return(unsuited("its curves count persons, and these have sampling weights"))
  }
  two <- Find(function(candidate) candidate$engine == "lca" && candidate$size == 2, candidates)
  if (is.null(two)) {
    return(unsuited("the two-class model, which gives the base rate, could not be fitted"))
  }
  indicators <- structure_indicators(responses, two$solution)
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
structure_indicators <- function(responses, two_classes) {
  steps <- category_counts(responses$coding) - 1
  score <- sequence(steps + 1) - 1
  means <- rowsum(score * two_classes$probabilities, rep(seq_along(steps), steps + 1))
  taxon <- which.max(colSums(means))
  gap <- means[, taxon] - means[, -taxon]
  codes <- t(t(responses$codes) * ifelse(gap < 0, -1, 1) + (gap < 0) * steps)
  count <- min(4, sum(steps) %/% 3)
  set <- (rank(-abs(gap), ties.method = "first") - 1) %% count
  sums <- t(rowsum(t(codes), set))
  colnames(sums) <- paste("sum", seq_len(count))
  structure(sums, rate = two_classes$sizes[taxon])
}
