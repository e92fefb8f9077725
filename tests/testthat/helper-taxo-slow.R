# Slow, plain versions of the taxometric curves, and small data sets to try them on.

taxo_example <- function(structure = "categorical", n = 400, baseRate = 0.25, ..., seed = 1) {
  simulateIndicators(structure, n = n, baseRate = baseRate, ..., seed = seed)
}

quick_taxo <- function(data, ..., samples = 20, seed = 1) {
  fitTaxometrics(data, ..., samples = samples, seed = seed)
}

slow_mambac <- function(sorted_output, cuts) {
  vapply(cuts, function(cut) mean(sorted_output[-(1:cut)]) - mean(sorted_output[1:cut]), 0)
}

slow_windows <- function(n, windows, overlap) {
  width <- n / (windows * (1 - overlap) + overlap)
  lapply((seq_len(windows) - 1) * (width - width * overlap), function(at) {
    round(1 + at):round(width + at)
  })
}

slow_eigenvalue <- function(covariance) {
  diag(covariance) <- 0
  eigen(covariance, symmetric = TRUE)$values[1]
}

slow_loadings <- function(r) {
  for (round in 1:50) {
    parts <- eigen(r, symmetric = TRUE)
    loadings <- parts$vectors[, 1] * sqrt(parts$values[1])
    if (max(abs(loadings^2 - diag(r))) < 0.01) break
    diag(r) <- loadings^2
  }
  loadings * sign(sum(loadings))
}

slow_bartlett <- function(x) {
  loadings <- slow_loadings(cor(x))
  c(scale(scale(x) %*% (loadings / (1 - loadings^2))))
}

# Every order of the cases that keeps `input` ascending, one per column.
all_tie_orders <- function(input) {
  permutations <- function(x) {
    if (length(x) == 1) {
      return(matrix(x))
    }
    do.call(cbind, lapply(seq_along(x), function(i) rbind(x[i], permutations(x[-i]))))
  }
  blocks <- lapply(split(seq_along(input), input), permutations)
  choices <- expand.grid(lapply(blocks, function(block) seq_len(ncol(block))))
  do.call(rbind, Map(function(block, chosen) block[, chosen, drop = FALSE], blocks, choices))
}

# The heights of the single curve with this input and output.
curve_of <- function(curves, input, output) {
  curves$y[curves$input == input & curves$output == output]
}
