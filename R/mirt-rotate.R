# A fit reports its traits as basis %*% eta, where eta are the engine's uncorrelated traits. So the
# reported slopes are the plain slopes times solve(basis), and the correlations tcrossprod(basis).

# GPArotation's name for each criterion.
mirt_orthogonal <- c(
  varimax = "varimax", quartimax = "quartimax", geominT = "geomin", bifactor = "bifactor"
)
mirt_oblique <- c(
  oblimin = "oblimin", quartimin = "quartimin", geomin = "geomin", geominQ = "geomin",
  bifactorQ = "bifactor"
)
mirt_rotations <- c(names(mirt_orthogonal), names(mirt_oblique), "promax", "none")

mirt_is_oblique <- function(rotation) rotation %in% c(names(mirt_oblique), "promax")

#' Rotate an exploratory IRT fit
#'
#' Changes the rotation without fitting again. Slopes, loadings, trait correlations, standard errors
#' and scores all follow; the likelihood does not change.
#'
#' @param fit An exploratory fit from [fitMIRT()].
#' @inheritParams fitMIRT
#' @return The fit, with the new rotation.
#' @references Bernaards and Jennrich (2005). Gradient projection algorithms and software for
#'   arbitrary rotation criteria in factor analysis. *Educational and Psychological Measurement*,
#'   65, 676-696.
#' @examples
#' fit <- fitMIRT(fciSim[1:500, ], factors = 2, seed = 1)
#' rotateFactors(fit, "oblimin")$cor
#' @export
rotateFactors <- function(fit, rotation) {
  fit <- mirt_open(fit)
  if (!fit$model$exploratory) {
    abort_saltus("Only an exploratory fit with two or more factors can be rotated.")
  }
  fit$rotation <- fit$call$rotation <- check_choice(rotation, mirt_rotations)
  mirt_check_bifactor(fit$rotation, ncol(fit$slopes))
  mirt_present(fit, mirt_basis(fit))
}

# A bifactor criterion compares the group factors with one another, so it needs two of them.
mirt_lacks_groups <- function(rotation, factors) startsWith(rotation, "bifactor") && factors < 3

mirt_check_bifactor <- function(rotation, factors) {
  if (mirt_lacks_groups(rotation, factors)) {
    abort_saltus("The rotation {.val {rotation}} needs at least three factors, not {factors}.")
  }
}

# The basis of a new fit. Exploratory factors are ordered by the variance they explain, and every
# trait's slopes sum to a positive number.
mirt_basis <- function(fit) {
  if (!fit$model$exploratory) {
    signs <- mirt_column_signs(fit$estimate$slopes)
    return(mirt_allowed_signs(signs, fit$estimate, fit$model) * fit$estimate$root)
  }
  loadings <- mirt_standardise(fit$estimate$slopes * fit$stretch)
  basis <- mirt_best_rotation(loadings, fit$rotation)
  rotated <- loadings %*% solve(basis)
  explained <- colSums(rotated * (rotated %*% tcrossprod(basis)))
  if (startsWith(fit$rotation, "bifactor")) explained[1] <- Inf
  (mirt_column_signs(rotated) * basis)[order(-explained), ]
}

# Criteria have local minima, so the rotation starts from the principal axes and from fixed turns of
# them.
mirt_best_rotation <- function(loadings, rotation) {
  factors <- ncol(loadings)
  axes <- svd(loadings, nu = 0)$v
  axes <- mirt_column_signs(loadings %*% axes) * t(axes)
  if (rotation %in% c("none", "promax")) {
    return(mirt_rotate_from(loadings, rotation, axes)$basis)
  }
  turns <- with_seed(1, replicate(if (grepl("max$", rotation)) 2 else 9, simplify = FALSE, {
    qr.Q(qr(matrix(stats::rnorm(factors^2), factors)))
  }))
  tries <- lapply(c(list(diag(factors)), turns), function(turn) {
    mirt_rotate_from(loadings, rotation, turn %*% axes, 1e-4)
  })
  best <- tries[[which.min(vapply(tries, function(try) try$criterion, 0))]]
  mirt_rotate_from(loadings, rotation, best$basis)$basis
}

# The rotation that the basis `start` leads to.
mirt_rotate_from <- function(loadings, rotation, start, tolerance = 1e-7) {
  if (rotation == "none") {
    return(list(basis = t(svd(loadings, nu = 0)$v)))
  }
  if (rotation == "promax") {
    turn <- svd(start)
    turn <- tcrossprod(turn$v, turn$u)
    turn <- turn %*% stats::varimax(loadings %*% turn, eps = 1e-14)$rotmat
    return(list(basis = solve(turn %*% stats::promax(loadings %*% turn)$rotmat)))
  }
  rotate <- if (mirt_is_oblique(rotation)) GPArotation::GPFoblq else GPArotation::GPForth
  # Any basis is a valid way to show the model, so one that stops short of the tolerance will do.
  result <- suppressWarnings(rotate(
    loadings,
    Tmat = t(start), eps = tolerance, maxit = 1000,
    method = c(mirt_orthogonal, mirt_oblique)[[rotation]]
  ))
  list(basis = t(unname(result$Th)), criterion = result$Table[nrow(result$Table), 2])
}

# The basis that shows `estimate`, of the same model as `fit`, with the order and signs of the fit's
# traits. Exploratory loadings are first turned onto the fit's by orthogonal Procrustes, so that the
# rotation starts next to the fit's own.
mirt_aligned_basis <- function(estimate, fit) {
  if (!fit$model$exploratory) {
    signs <- ifelse(colSums(estimate$slopes * fit$slopes) < 0, -1, 1)
    return(mirt_allowed_signs(signs, estimate, fit$model) * estimate$root)
  }
  loadings <- mirt_standardise(estimate$slopes * fit$stretch)
  turn <- svd(crossprod(mirt_standardise(fit$estimate$slopes * fit$stretch), loadings))
  basis <- mirt_rotate_from(loadings, fit$rotation, fit$basis %*% tcrossprod(turn$u, turn$v))$basis
  mirt_match_factors(basis, crossprod(unclass(fit$loadings), loadings %*% solve(basis)))
}

# The `basis` in the order and with the signs that make the diagonal of `agreement` largest.
mirt_match_factors <- function(basis, agreement) {
  order <- as.integer(clue::solve_LSAP(abs(agreement), maximum = TRUE))
  ifelse(diag(agreement[, order]) < 0, -1, 1) * basis[order, ]
}
