# The intervals of the terms of a class model.

# tidy(), without its message.
lca_tidy <- function(fit, level = 0.95) {
  with_class_names(cbind(lca_intervals(fit, level), fit$terms[-1]), fit$classNames)
}

lca_intervals <- function(fit, level) {
  kinds <- fit$terms$kind
  errors <- if (is.null(fit$vcov)) NA_real_ else std_errors(fit$vcov)
  widened <- errors * overlap_widening(fit, kinds %in% setdiff(lca_share_kinds, "p"))
  table <- wald_table(fit$coefficients, widened, level, term_df(fit))
  table <- wilson_limits(table, which(kinds %in% lca_share_kinds))
  limits <- c("conf.low", "conf.high")
  margin <- table$conf.high - table$estimate
  # Fits that were saved without `smallSample` keep the log interval for rates too.
  logged <- kinds == "sd" | (kinds == "rate" & is.null(fit[["smallSample"]]))
  ratio <- exp(margin / table$estimate)[logged]
  table[logged, limits] <- table$estimate[logged] * cbind(1 / ratio, ratio)
  # A score interval for a rate, as for the number of persons that its standard error implies.
  rates <- kinds == "rate" & !logged
  pull <- (margin^2 / table$estimate / 2)[rates]
  table[rates, limits] <- table$estimate[rates] + pull +
    outer(sqrt(margin[rates]^2 + pull^2), c(-1, 1))
  if (isTRUE(fit[["smallSample"]])) table <- lca_normal_limits(table, fit, level)
  table$std.error <- unname(errors)
  table
}

# The t and chi-square intervals of a normal sample, for the number of persons that each SD's
# standard error implies, less one for each mean about which it is taken.
lca_normal_limits <- function(table, fit, level) {
  sds <- which(fit$terms$kind == "sd" & !is.na(table$std.error))
  means <- match(sub("^sd", "mean", table$term[sds]), table$term)
  persons <- (table$estimate[sds] / table$std.error[sds])^2 / 2
  spent <- if (fit$model$variances == "equal") fit$classes else 1
  df <- pmax(persons - spent, persons / 2)
  tails <- tail_shares(level)
  limits <- c("conf.low", "conf.high")
  table[sds, limits] <- table$estimate[sds] *
    sqrt(persons / cbind(stats::qchisq(tails[2], df), stats::qchisq(tails[1], df)))
  margin <- table$std.error[means] * sqrt(persons / df) * stats::qt(tails[2], df)
  table[means, limits] <- table$estimate[means] + outer(margin, c(-1, 1))
  table
}
