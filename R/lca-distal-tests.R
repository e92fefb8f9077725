# Whether an outcome differs between classes.

# Proportions sum to 1, so the first category is left out of the tests.
lca_distal_tests <- function(means, vcov, categories, df_of, shortfall = NULL) {
  classes <- ncol(means)
  within <- if (is.null(categories)) matrix(1) else diag(nrow(means))[-1, , drop = FALSE]
  pairs <- lca_pairs(classes)
  differences <- lca_differences(classes)
  test <- function(rows) {
    contrasts <- kronecker(differences[rows, , drop = FALSE], within)
    added <- if (is.null(shortfall)) 0 else shortfall(differences[rows, , drop = FALSE])
    lca_wald_test(contrasts, c(means), vcov, df_of, added)
  }
  if (is.null(categories)) {
    pairs$estimate <- drop(differences %*% c(means))
    pairs$std.error <- std_errors(map_covariance(differences, vcov))
  }
  pairwise <- cbind(pairs, do.call(rbind, lapply(seq_len(nrow(pairs)), test)))
  pairwise$p.adjusted <- stats::p.adjust(pairwise$p.value, "holm")
  list(test = test(pairs$versus == 1), pairwise = pairwise)
}

# A proportion that is small by chance has a small standard error too, so Wald tests of small
# classes reject too often. This gives a function of `differences` between classes:
# variance_shortfall() against their covariance if those classes had the same proportions. `scores`
# are the persons' influences on the `means`, and covariates `x` take their share of the outcome's
# variance.
lca_proportion_shortfall <- function(assigned, y, x, means, scores, origin) {
  weights <- assigned$shares
  if (assigned$correction != "none") weights <- weights %*% solve(assigned$errors)
  totals <- colSums(weights * origin$weights)
  root <- sqrt(variance_weights(origin))
  between <- crossprod(weights * root) / outer(totals, totals)
  observed <- crossprod(scores * root)
  left <- function(x) sum(qr.resid(qr(x * root), y * root)^2)
  ones <- matrix(1, nrow(y))
  unexplained <- left(cbind(ones, x)) / left(ones)
  within <- diag(ncol(y))[-1, , drop = FALSE]
  function(differences) {
    compared <- colSums(differences != 0) > 0
    p <- proportions(pmax(drop(means %*% (totals * compared)), 0))
    expected <- kronecker(between, unexplained * (diag(p) - tcrossprod(p)))
    contrasts <- kronecker(differences, within)
    variance_shortfall(map_covariance(contrasts, expected), map_covariance(contrasts, observed))
  }
}

# ML bends the classes to fit an outcome that is not normal within them, and BCH does not. This
# says whether that has happened: a difference between ML's `means` is over half its standard error
# from BCH's, and normality is rejected at 1%. The test is of the characteristic function at 2 of
# the outcome, standardised within BCH's classes, less what estimating the means and SDs adds to it.
lca_bent_by_outcome <- function(assigned, outcome, means, vcov, sample) {
  if (!is.null(outcome$categories) || length(unique(outcome$y)) <= 2) {
    return(FALSE)
  }
  assigned[c("correction", "inverse")] <- list("BCH", solve(assigned$errors))
  bch <- call_core(lca_means_cpp(assigned, outcome$y))
  pairs <- lca_differences(length(means))
  moved <- abs(pairs %*% (c(means) - bch$estimate)) > std_errors(map_covariance(pairs, vcov)) / 2
  sd <- sqrt(pmax(diag(bch$spread), stats::var(outcome$y[, 1]) / 100))
  z <- t(t(outer(outcome$y[, 1], bch$estimate, `-`)) / sd)
  weights <- assigned$shares %*% assigned$inverse
  parts <- cbind(
    rowSums(weights * (sin(2 * z) - 2 * exp(-2) * z)),
    rowSums(weights * (cos(2 * z) + exp(-2) * (2 * z^2 - 3)))
  )
  test <- wald_test(drop(sample$weights %*% parts), total_variance(parts, sample$origin), sample$df)
  isTRUE(any(moved) && test$p.value < 0.01)
}

lca_not_normal_text <- function(name) {
  sprintf(paste(
    "The outcome %s is not normal within the classes, and its means by ML differ from those by",
    "BCH. ML is then biased, so its tests are left out. Use correction = \"BCH\"."
  ), name)
}

# A row for each of lca_pairs(), which takes the difference between its classes.
lca_differences <- function(classes) {
  pairs <- lca_pairs(classes)
  diag(classes)[pairs$class, , drop = FALSE] - diag(classes)[pairs$versus, , drop = FALSE]
}
