# The data's curves against those of comparison data.

# Compares with a dimension, and with categories for each column of `taxon` (cases x structures).
# Returns `ccfi` (structures x procedures), `influence` (per structure: samples x procedures, each
# sample's first-order effect on the CCFI), and the `rmsr` and `curves` of the first structure.
taxo_compare <- function(z, taxon, shares, job, run) {
  plan <- taxo_plan(job$procedures, job$settings, nrow(z), ncol(z))
  taxo_check_memory(plan, nrow(z), ncol(z), 4 * job$samples, min(run$threads, job$samples))
  found <- call_core(taxo_compare_cpp(z, plan, taxon, shares, job$samples, run))
  dimension <- found$comparisons[[1]]
  indices <- lapply(found$comparisons[-1], taxo_ccfi, dimension, job$samples)
  rmsr <- cbind(categorical = found$comparisons[[2]]$rmsr, dimensional = dimension$rmsr)
  rownames(rmsr) <- job$procedures
  list(
    ccfi = do.call(rbind, lapply(indices, `[[`, "ccfi")),
    influence = lapply(indices, `[[`, "influence"), rmsr = rmsr,
    curves = taxo_curve_table(found$data, found$comparisons[[2]], dimension, job$procedures)
  )
}

# CCFI = d / (d + c) for the RMSRs d and c, so a sample moves it by (c dd - d dc) / (d + c)^2.
# Where both structures match the data exactly, neither is favoured.
taxo_ccfi <- function(categories, dimension, samples) {
  to_dimension <- dimension$rmsr + 1e-12
  to_categories <- categories$rmsr + 1e-12
  both <- to_dimension + to_categories
  slope <- function(rmsr) rep(rmsr / both^2, each = samples)
  influence <- dimension$influence * slope(to_categories) -
    categories$influence * slope(to_dimension)
  list(ccfi = to_dimension / both, influence = matrix(influence, samples))
}

taxo_curve_table <- function(data, categories, dimension, procedures) {
  size <- length(data$y)
  new_table(list(
    procedure = rep(rep(procedures, data$points), 3),
    source = rep(c("data", "categorical", "dimensional"), each = size),
    point = rep(sequence(data$points), 3), x = c(data$x, categories$x, dimension$x),
    y = c(data$y, categories$y, dimension$y), sd = c(rep(NA, size), categories$sd, dimension$sd)
  ))
}

# The influence on each procedure's CCFI and then on their mean.
taxo_with_mean <- function(influence) cbind(influence, rowMeans(influence))

taxo_covariance <- function(influence) stats::cov(influence) / nrow(influence)

# No verdict inside the ambiguous band, nor where simulation noise could put the CCFI across 0.5.
taxo_verdict <- function(ccfi, std_error, band) {
  if ((ccfi >= band[1] && ccfi <= band[2]) || abs(ccfi - 0.5) < 2 * std_error) {
    "ambiguous"
  } else if (ccfi > 0.5) {
    "categorical"
  } else {
    "dimensional"
  }
}
