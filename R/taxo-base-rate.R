# Base rates from the averaged curve of each procedure. NA where a curve gives none.

taxo_base_rate <- function(procedure, x, y, settings) {
  rate <- switch(procedure,
    mambac = taxo_rate_from_ends(y),
    lmode = taxo_rate_from_modes(x, y, settings),
    maxslope = taxo_rate_from_slope(x, y),
    taxo_rate_from_covariances(y)
  )
  if (is.finite(rate)) min(max(rate, 0), 1) else NA_real_
}

# Skew and within-group correlation push the other procedures' estimates up, and leave those from
# covariances nearly alone. With about half the error, these get four times the weight.
taxo_overall_rate <- function(rates, procedures) {
  weights <- ifelse(procedures %in% c("maxcov", "maxeig"), 4, 1)
  if (all(is.na(rates))) NA_real_ else stats::weighted.mean(rates, weights, na.rm = TRUE)
}

# The curve starts at p d and ends at (1 - p) d, for a taxon share p and a distance d.
taxo_rate_from_ends <- function(y) {
  first <- which(y != 0)[1]
  y[first] / (y[first] + rev(y)[first])
}

# A window with taxon share q has the covariance 4 q (1 - q) times that at the peak. Windows are of
# one size, so the base rate is the mean of their shares.
taxo_rate_from_covariances <- function(y) {
  if (max(y) <= 0) {
    return(NA)
  }
  peak <- round(stats::median(which(y >= max(y) * (1 - 1e-9))))
  mean(0.5 + sign(seq_along(y) - peak) * sqrt(1 - pmax(y, 0) / max(y)) / 2)
}

# The share of cases beyond the middle of the steepest stretch.
taxo_rate_from_slope <- function(x, y) {
  steepest <- which(y >= max(y) - 1e-9)
  (sum(x >= x[max(steepest)]) - (length(steepest) - 1) / 2) / length(x)
}

# In a standardised score the groups' means lie at -sqrt(p / (1 - p)) and sqrt((1 - p) / p). Each
# mode must be a local maximum, and more than the bump that a few outliers make: the valley between
# the two leaves at least 2.5% of the cases on either side.
taxo_rate_from_modes <- function(x, y, settings) {
  peaks <- which(diff(sign(diff(y))) < 0) + 1
  peaks <- peaks[y[peaks] > y[peaks - 1]]
  highest <- function(among) among[which.max(y[among])]
  left <- highest(peaks[x[peaks] <= settings$modeLeft])
  right <- highest(peaks[x[peaks] >= settings$modeRight])
  if (length(left) == 0 || length(right) == 0) {
    return(NA)
  }
  below <- sum(y[seq_len(left - 1 + which.min(y[left:right]))]) / sum(y)
  if (min(below, 1 - below) < 0.025) {
    return(NA)
  }
  (x[left]^2 / (1 + x[left]^2) + 1 / (1 + x[right]^2)) / 2
}
