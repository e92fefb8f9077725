# Where the intervals of IRT terms depart from Wald's. Each takes and gives a table of tidy().

# A difficulty is a ratio, and gets Fieller's interval: the values b0 for which a Wald test does not
# reject a (b - b0) = 0. `slopes` has, by row, the row of the slope that divides it, or NA. Where
# that slope may be 0 the interval is the whole line.
mirt_fieller_limits <- function(table, vcov, slopes) {
  b <- which(!is.na(table$std.error + table$std.error[slopes]))
  a <- slopes[b]
  critical <- ((table$conf.high - table$estimate) / table$std.error)[b]^2
  sure <- 1 - critical * (table$std.error[a] / table$estimate[a])^2
  lean <- critical * vcov[cbind(b, a)] / table$estimate[a]
  half <- sqrt(pmax(lean^2 + sure * critical * table$std.error[b]^2, 0))
  table$conf.low[b] <- ifelse(sure > 0, table$estimate[b] - (lean + half) / sure, -Inf)
  table$conf.high[b] <- ifelse(sure > 0, table$estimate[b] - (lean - half) / sure, Inf)
  table
}

# By term, the term of the one slope that divides its difficulty, or NA.
mirt_dividing_slopes <- function(fit) {
  model <- fit$model
  slope <- rep(NA, nrow(model$slots))
  slope[model$slots$kind %in% c("d", "g")] <- mirt_dividing_slots(model)
  slope[!mirt_located(model)] <- NA
  mirt_related_terms(fit, slope[model$terms$slot])
}

# By term, the term of the value in `slot` and in the same cell. A term that cells share goes with
# the first cell's.
mirt_related_terms <- function(fit, slot) {
  model <- fit$model
  terms <- model$map$term[cbind(as.integer(slot), col(model$map$term)[model$terms$at])]
  match(terms, model$terms$term, incomparables = NA)[seq_along(fit$coefficients)]
}

# The likelihood of a guessing probability g is steep above its maximum and flat towards 0, so the
# lower limit is Wald's for g^2. It is 0 unless the interval of one of the item's `slopes` excludes
# 0, since a step with much guessing can stand in for a flat curve with none. An item whose g has
# ended at 0 has errors that take g for known, and gets no intervals. `guess` has, by row, the row
# of its item's g, or NA.
mirt_guessing_limits <- function(table, guess, slopes, fixed) {
  g <- which(guess == seq_along(guess))
  margin <- (table$conf.high - table$estimate)[g]
  firm <- slopes & (table$conf.low * table$conf.high > 0 | table$term %in% fixed)
  table$conf.low[g] <- (g %in% guess[which(firm)]) *
    sqrt(pmax(table$estimate[g] * (table$estimate[g] - 2 * margin), 0))
  ended <- g[is.na(margin) & !table$term[g] %in% fixed]
  table[guess %in% ended, c("conf.low", "conf.high")] <- NA_real_
  table
}

mirt_guess_terms <- function(fit) {
  slots <- fit$model$slots
  guess <- which(slots$kind == "g")
  mirt_related_terms(fit, guess[match(slots$item[fit$model$terms$slot], slots$item[guess])])
}

# The limits of the two slopes of a tied pair follow from those of their product.
mirt_pair_limits <- function(table, fit) {
  tied <- match(mirt_pair_cells(fit$model), which(fit$model$pattern))
  products <- table[mirt_term_kinds(fit) == "product", ]
  ratio <- abs(table$estimate[tied]) / sqrt(rep(abs(products$estimate), each = 2))
  low <- mirt_pair_slopes(fit, products$conf.low) * ratio
  high <- mirt_pair_slopes(fit, products$conf.high) * ratio
  table[tied, c("conf.low", "conf.high")] <- list(pmin(low, high), pmax(low, high))
  table
}

# An oblique rotation takes the noise in the loadings for cross-loadings, and answers it with lower
# correlations. The intervals of the correlations are extended by that bias, which is estimated by
# rotating pairs of draws from the normal approximation of the estimate. `vcov` is that of the
# standardised terms.
mirt_oblique_limits <- function(table, fit, vcov, pairs = 10) {
  kinds <- mirt_term_kinds(fit)
  used <- kinds %in% c("a", "cor")
  axes <- eigen(replace(vcov, is.na(vcov), 0)[used, used], symmetric = TRUE)
  noise <- with_seed(1, matrix(stats::rnorm(sum(used) * pairs), ncol = pairs))
  noise <- axes$vectors %*% (sqrt(pmax(axes$values, 0)) * noise)
  loadings <- unclass(fit$loadings)
  cells <- mirt_free_pairs(ncol(loadings), 0)
  rotated <- apply(cbind(noise, -noise), 2, function(move) {
    change <- 0 * fit$cor
    change[cells] <- change[cells[, 2:1, drop = FALSE]] <- move[-seq_along(loadings)]
    # To first order this basis has the drawn correlations, and unlike them it is always valid.
    basis <- fit$basis + change %*% t(solve(fit$basis)) / 2
    drawn <- (loadings + move[seq_along(loadings)]) %*% basis
    found <- mirt_rotate_from(drawn, fit$rotation, fit$basis, 1e-4)$basis
    agreement <- crossprod(loadings, drawn %*% solve(found))
    stats::cov2cor(tcrossprod(mirt_match_factors(found, agreement)))[cells]
  })
  bias <- rowMeans(matrix(rotated, nrow(cells))) - fit$cor[cells]
  rows <- kinds == "cor"
  table$conf.low[rows] <- table$conf.low[rows] - pmax(bias, 0)
  table$conf.high[rows] <- table$conf.high[rows] - pmin(bias, 0)
  table
}
