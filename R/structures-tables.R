# The tables in the result of compareStructures().

# A row for each runner. Those that were fitted to a part of the persons only have no likelihood.
structure_table <- function(race, fits, evidence, scores, responses) {
  course <- race$course
  column <- function(f) unname(unlist(lapply(race$runners, f)))
  table <- data.frame(
    model = names(race$runners), kind = column(function(x) x$kind),
    npar = column(function(x) x$solution$npar), logLik = column(function(x) x$solution$logLik)
  )
  best <- match(vapply(race$finalists, `[[`, "", "model"), table$model)
  # The finalists have been climbed to the top, and the others keep their distance behind them.
  criterion <- criteria(race$runners)
  gained <- evidence_criterion(evidence) - criterion[best]
  criterion <- unname(criterion + gained[table$kind])
  if (course$persons < nrow(responses$codes)) table$logLik <- NA_real_
  table$logLik[best] <- vapply(fits, `[[`, 0, "logLik")
  table$BIC <- log(nrow(responses$codes)) * course$effect * table$npar - 2 * table$logLik
  table$deltaBIC <- table$BIC - min(table$BIC, na.rm = TRUE)
  table$searchCost <- column(function(x) x$searchCost)
  table$behind <- criterion - min(criterion)
  table$finalist <- seq_along(criterion) %in% best
  table[c("logScore", "deltaLogScore", "std.error")] <- NA_real_
  if (!is.null(scores)) {
    table[best, c("logScore", "deltaLogScore", "std.error")] <-
      held_out_table(scores, responses, table$kind[which.min(criterion)])
  }
  table$converged <- column(function(x) x$solution$converged)
  table$converged[best] <- vapply(fits, `[[`, TRUE, "converged")
  table$lastGain <- column(function(x) x$lastGain)
  table
}

# By item, its part in each set that a finalist took from the data; or NULL.
found_table <- function(race, items) {
  course <- race$course
  names <- unique(unlist(lapply(race$finalists, function(runner) found_in(runner$form))))
  columns <- lapply(sort(names), function(name) {
    if (name %in% names(course$testlets)) {
      return(stats::setNames(list(as.integer(course$testlets[[name]][items])), name))
    }
    column <- if (name == "foundSlopes") "level" else sub("found", "groups", name)
    stats::setNames(list(max.col(course$sets[[name]][items, ])), column)
  })
  if (length(columns) > 0) new_table(c(list(item = items), unlist(columns, recursive = FALSE)))
}
