# Matrix algebra that Ctrl-C can stop. R's own routines run to their end, which takes many seconds
# on matrices with thousands of rows.

# Calls f(...), which takes about this many `operations`. Work of more than half a second or so goes
# to a second R process, which an interrupt ends.
interruptible <- function(operations, f, ...) {
  if (operations < 1e9) {
    return(f(...))
  }
  callr::r(function(f, ...) f(...), list(f, ...), user_profile = FALSE)
}

long_product <- function(a, b) interruptible(prod(length(a), NCOL(b)), `%*%`, a, b)

long_eigen <- function(x) interruptible(3 * nrow(x)^3, eigen, x, symmetric = TRUE)

long_svd <- function(x, nv = 0) {
  interruptible((if (nv > 0) 6 else 2) * length(x) * min(dim(x)), svd, x, nu = 0, nv = nv)
}

# crossprod(x), and several times as fast.
gram <- function(x, run = new_run(1, 1, "Cross-products")) {
  structure(call_core(gram_cpp(x, run)), dimnames = if (!is.null(colnames(x))) dimnames(x)[c(2, 2)])
}
