# Likelihoods compare only within a family, and on the same answers.
check_comparable <- function(fits) {
  fingerprint <- function(fit) {
    responses <- fit$responses
    totals <- colSums((responses$codes + 1) * responses$weights, na.rm = TRUE)
    c(fit$nobs, totals[order(names(totals))])
  }
  for (fit in fits) {
    if (!inherits(fit, "saltus_model") || is.null(fit[["logLik"]]) || is.null(fit$responses)) {
      abort_saltus(c(
        "Only maximum-likelihood fits can be compared this way, not {describe_value(fit)}.",
        i = "For a Saltus model use {.code method = \"ml\"}, or compare with {.fn loo::loo}."
      ))
    }
    if (class(fit)[1] != class(fits[[1]])[1]) {
      abort_saltus("The fits must be of one family, not {class(fits[[1]])[1]} and {class(fit)[1]}.")
    }
    if (!isTRUE(all.equal(fingerprint(fit), fingerprint(fits[[1]])))) {
      abort_saltus(c(
        "The fits use different persons or items, so their likelihoods do not compare.",
        i = "Fit every model to the same rows and columns."
      ))
    }
  }
}

# The fits given to an anova() method, named as they were typed and ordered by size.
# `call` is the method's sys.call() or match.call().
anova_fits <- function(fits, call) {
  if (length(fits) < 2) abort_saltus("{.fn anova} needs two or more fits to compare.")
  fits <- lapply(fits, open_result)
  check_comparable(fits)
  typed <- as.list(call)[seq_along(fits) + 1]
  names(fits) <- vapply(seq_along(fits), function(i) {
    if (is.language(typed[[i]])) rlang::as_label(typed[[i]]) else paste("model", i)
  }, "")
  fits[order(vapply(fits, function(fit) as.numeric(fit$npar), 0))]
}

likelihood_ratio <- function(smaller, larger) 2 * (larger[["logLik"]] - smaller[["logLik"]])

# Compares each fit with the one before it. obstacle(smaller, larger) returns NULL where the
# chi-square reference holds, and otherwise a sentence that says why it does not.
anova_table <- function(fits, obstacle, ratio = likelihood_ratio) {
  table <- do.call(rbind, lapply(unname(fits), likelihood_glance))
  table <- table[c("npar", "logLik", "AIC", "BIC")]
  reasons <- Map(obstacle, fits[-length(fits)], fits[-1])
  table$statistic <- c(NA, unlist(Map(ratio, fits[-length(fits)], fits[-1]), use.names = FALSE))
  table$df <- c(NA, diff(table$npar))
  tested <- c(FALSE, vapply(reasons, is.null, TRUE)) & table$df > 0
  if (any(table$statistic[tested] < -2)) {
    reasons <- c(reasons, "A model fits worse than one nested in it, so its search fell short. Raise starts.")
  }
  table$statistic[tested] <- pmax(table$statistic[tested], 0)
  table$statistic[which(table$statistic < 0)] <- NA
  table$p.value <- NA_real_
  table$p.value[tested] <- stats::pchisq(
    table$statistic[tested], table$df[tested],
    lower.tail = FALSE
  )
  structure(cbind(model = names(fits), table),
    notes = unique(unlist(reasons)), class = c("saltus_anova", "data.frame")
  )
}

#' @export
print.saltus_anova <- function(x, ...) {
  print_title("Model comparison: each row against the row above")
  print_table(x, digits = 2)
  print_note(attr(x, "notes"))
  invisible(x)
}
