# Matrix algebra that is threaded, and that Ctrl-C can stop. R's own routines run to their end,
# which takes many seconds on matrices with thousands of rows.

algebra_run <- function() new_run(1)

product <- function(a, b) {
  if (prod(length(a), NCOL(b)) < 1e6) {
    return(a %*% b)
  }
  result <- call_core(product_cpp(a, cbind(b), algebra_run()))
  structure(result, dimnames = list(rownames(a), colnames(b)))
}

# crossprod(x).
gram <- function(x, run = algebra_run()) {
  structure(call_core(gram_cpp(x, run)), dimnames = if (!is.null(colnames(x))) dimnames(x)[c(2, 2)])
}

# The covariance of `map` times a vector whose own is `vcov`.
map_covariance <- function(map, vcov) {
  result <- product(product(map, vcov), t(map))
  (result + t(result)) / 2
}

# The `rank` of x, a basis of its `null` space, and the `rest` of `targets` that its columns leave
# unexplained. A column counts while more than the share `tolerance` of its length is its own.
column_span <- function(x, targets = x[, 0], tolerance = 1e-9) {
  call_core(span_cpp(x, cbind(targets), tolerance, algebra_run()))
}

# For each two columns j and k of y, over the rows that have both: their weighted number `n`, and
# the `sums` of y_j, its `squares`, and its `products` with y_k.
pair_sums <- function(y, weights, run = algebra_run()) {
  square <- function(x) matrix(x, ncol(y), ncol(y), dimnames = dimnames(y)[c(2, 2)])
  sums <- if (anyNA(y)) {
    blocks <- call_core(pair_sums_cpp(y, weights, run))
    lapply(0:3, function(block) blocks[, block * ncol(y) + seq_len(ncol(y))])
  } else {
    list(sum(weights), colSums(weights * y), colSums(weights * y^2), gram(y * sqrt(weights), run))
  }
  stats::setNames(lapply(sums, square), c("n", "sums", "squares", "products"))
}

# The `count` largest eigenvalues and their vectors, for use as a start. One axis of a large matrix
# comes from a few power iterations.
leading_axes <- function(x, count = 1) {
  if (count > 1 || ncol(x) <= 100) {
    parts <- eigen(x, symmetric = TRUE)
    return(
      list(
        values = parts$values[seq_len(count)],
        vectors = parts$vectors[, seq_len(count), drop = FALSE]
      )
    )
  }
  axis <- x[, which.max(colSums(x^2))] + 1e-6
  for (round in 1:40) {
    axis <- x %*% axis + axis
    axis <- axis / sqrt(sum(axis^2))
  }
  list(values = sum(axis * x %*% axis), vectors = axis)
}
