# How rotated terms move with the plain slopes S. With the basis B, the slopes are A = S B^-1 and
# the correlations Phi = BB'. Writing dB = XB gives dA = dS B^-1 - AX and dPhi = X Phi + Phi X', so
# all follows from X. Matrices are stacked column by column.

# The derivatives of the `slopes` and `cor`, from those of S, which has a column per coordinate.
mirt_rotation_jacobian <- function(fit, plain) {
  size <- ncol(fit$slopes)
  unrotate <- solve(fit$basis)
  turn <- product(
    if (fit$rotation == "promax") mirt_numeric_turn(fit) else mirt_implied_turn(fit), plain
  )
  items <- nrow(fit$slopes)
  block <- function(x, k, rows) x[(k - 1) * rows + seq_len(rows), , drop = FALSE]
  slopes <- lapply(seq_len(size), function(k) {
    direct <- Reduce(
      `+`, lapply(seq_len(size), function(l) unrotate[l, k] * block(plain, l, items))
    )
    direct - fit$slopes %*% block(turn, k, size)
  })
  cells <- matrix(seq_len(size^2), size)[mirt_free_pairs(size, mirt_uncorrelated(fit))]
  list(
    slopes = do.call(rbind, slopes), cor = mirt_cor_change(fit$cor)[cells, , drop = FALSE] %*% turn
  )
}

transposed_cells <- function(size) c(t(matrix(seq_len(size^2), size)))

# dPhi by X.
mirt_cor_change <- function(cor) {
  half <- kronecker(cor, diag(nrow(cor)))
  half + half[transposed_cells(nrow(cor)), ]
}

# X by dS. A criterion with gradient G at the rotated loadings L is least where M = L'G is symmetric
# (orthogonal), or where M Phi^-1 is diagonal (oblique). Those conditions go on holding, as does
# what is known of Phi.
mirt_implied_turn <- function(fit) {
  size <- ncol(fit$slopes)
  stretched <- fit$estimate$slopes * fit$stretch
  unrotate <- solve(fit$basis)
  plain <- mirt_standardise(stretched)
  loadings <- plain %*% unrotate
  gradient <- function(x) mirt_criterion_gradient(x, fit$rotation)
  at <- gradient(loadings)
  # The criterion's Hessian is symmetric, so one difference of G gives a whole row of dM by dL.
  by_loading <- t(mapply(function(a, b) {
    along <- outer(loadings[, a], seq_len(size) == b) * 1e-5
    outer(at[, b], seq_len(size) == a) +
      (gradient(loadings + along) - gradient(loadings - along)) / 2e-5
  }, row(unrotate), col(unrotate)))
  by_turn <- -by_loading %*% kronecker(diag(size), loadings)
  by_slope <- t(apply(by_loading, 1, function(row) {
    pull <- tcrossprod(matrix(row, ncol = size), unrotate)
    (pull - plain * rowSums(pull * plain)) * fit$stretch /
      sqrt(mirt_logit_scale^2 + rowSums(stretched^2))
  }))
  cor <- mirt_cor_change(fit$cor)
  if (mirt_is_oblique(fit$rotation)) {
    inverse <- solve(fit$cor)
    condition <- kronecker(inverse, diag(size))
    by_turn <- condition %*% by_turn -
      kronecker(inverse, crossprod(loadings, at) %*% inverse) %*% cor
    stated <- c(row(unrotate) != col(unrotate))
  } else {
    condition <- diag(size^2) - diag(size^2)[transposed_cells(size), ]
    by_turn <- condition %*% by_turn
    stated <- c(upper.tri(unrotate))
  }
  by_turn[!stated, ] <- cor[!stated, ]
  turn <- -qr.coef(qr(by_turn, tol = 1e-10), stated * condition %*% by_slope)
  replace(turn, is.na(turn), 0)
}

# Principal axes are where L'L is diagonal, which is the orthogonal condition for this G.
mirt_criterion_gradient <- function(loadings, rotation) {
  if (rotation == "none") {
    return(loadings * col(loadings))
  }
  # A bifactor criterion takes the first column for the general factor, as the fit does.
  method <- c(mirt_orthogonal, mirt_oblique)[[rotation]]
  unname(GPArotation::GPForth(loadings, eps = Inf, method = method)$Gq)
}

# Promax minimises no criterion.
mirt_numeric_turn <- function(fit) {
  mirt_differences(fit$estimate$slopes, 1e-2, function(slopes) {
    c(mirt_aligned_basis(replace(fit$estimate, "slopes", list(slopes)), fit) %*% solve(fit$basis))
  })
}
