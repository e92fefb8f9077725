# Builds fciSim from Table 1 of Stewart et al. (2018). Run from the package root.
set.seed(2018)

# The printed varimax loadings, by factor and item. Factors printed with negative loadings are
# reflected.
printed <- list(
  c(Q14 = 0.35, Q21 = 0.74, Q22 = 0.84, Q23 = 0.48, Q24 = 0.39, Q26 = 0.39, Q27 = 0.36),
  c(
    Q3 = 0.54, Q8 = 0.56, Q9 = 0.63, Q10 = 0.53, Q11 = 0.58, Q13 = 0.63, Q15 = 0.52, Q16 = 0.39,
    Q19 = 0.58
  ),
  c(Q4 = 0.88, Q15 = 0.64, Q16 = 0.35, Q28 = 0.74),
  c(Q10 = 0.32, Q16 = 0.43, Q17 = 0.74, Q25 = 0.86, Q26 = 0.61),
  c(Q6 = 0.78, Q7 = 0.64, Q8 = 0.35, Q12 = 0.33, Q23 = 0.37),
  c(Q5 = 0.71, Q13 = 0.41, Q18 = 0.81),
  c(Q23 = 0.40, Q24 = 0.50),
  c(Q12 = 0.44, Q14 = 0.47),
  c(Q1 = 0.78, Q2 = 0.42)
)
intercepts <- c(
  8.08, 0.90, 3.36, 1.38, 0.63, 4.81, 2.81, 3.38, 2.18, 4.14, 1.81, 3.40, 3.40, 1.01, 0.91,
  3.89, 0.37, 0.70, 2.73, 0.79, -0.18, 0.83, 2.10, 3.96, 0.57, -1.34, 1.52, 1.91, 1.63, 0.67
)
items <- paste0("Q", 1:30)
loadings <- vapply(printed, function(factor) unname(factor[items]), intercepts)

# The paper leaves loadings under 0.3 blank. They all get the one value at which the nine factors
# explain the 56% of variance that it reports, or less where a communality would pass 0.88.
blanks <- rowSums(is.na(loadings))
shown <- rowSums(loadings^2, na.rm = TRUE)
filled <- function(value) {
  ifelse(is.na(loadings), pmin(value, sqrt((0.88 - shown) / blanks)), loadings)
}
loadings <- filled(uniroot(function(value) sum(filled(value)^2) / 30 - 0.56, c(0, 0.3))$root)
slopes <- 1.702 * loadings / sqrt(1 - rowSums(loadings^2))

traits <- matrix(rnorm(4716 * 9), 4716)
logits <- sweep(tcrossprod(traits, slopes), 2, intercepts, `+`)
fciSim <- setNames(as.data.frame(1L * (logits > rlogis(length(logits)))), items)
save(fciSim, file = "data/fciSim.rda", compress = "xz", version = 3)
