# Builds fciModel3Sim from Table 7 of Stewart et al. (2018). Run from the package root.
set.seed(2018)

# Each item's difficulty b, its slope on the general trait G, and its slopes on the principles.
published <- list(
  Q1 = c(b = -3.30, G = 2.25, C3 = 1.04, L4 = -0.30, F5 = 0.09),
  Q2 = c(b = -0.86, G = 1.05, R1 = 0.06, C3 = 0.48, L4 = 0.09),
  Q3 = c(b = -2.50, G = 1.65, R2 = 0.13, L4 = 0.02, F3 = 0.14, F5 = 0.13, F6 = 0.15),
  Q4 = c(b = -0.72, G = 1.88, L3 = 2.37),
  Q5 = c(b = -0.38, G = 1.49, C2 = 0.64, L2 = 0.51, L4 = 0.50),
  Q7 = c(b = -3.42, G = 0.64, C1 = 0.16, L1 = 0.01),
  Q8 = c(b = -2.18, G = 1.41, L1 = -0.27, L2 = -0.30),
  Q12 = c(b = -3.73, G = 0.75, R1 = 0.55, L4 = 0.18),
  Q13 = c(b = -1.34, G = 2.36, L4 = 0.29, F2 = 0.27),
  Q14 = c(b = -0.99, G = 0.78, DF1 = 0.22, R1 = 1.03, L4 = 0.31),
  Q15 = c(b = -0.78, G = 0.87, L3 = 0.79),
  Q17 = c(b = -0.18, G = 1.64, DF3 = 0.70, L1 = 0.60, L4 = 0.14),
  Q18 = c(b = -0.31, G = 1.71, C2 = 0.65, L2 = 0.58, L4 = 0.50, F2 = 0.27),
  Q19 = c(b = -2.04, G = 1.28, DF1 = 0.16),
  Q20 = c(b = -0.83, G = 1.12, DF1 = 0.44, DF2 = 0.23),
  Q21 = c(b = 0.62, G = 0.80, R1 = 0.82, L2 = 0.28),
  Q25 = c(b = -0.13, G = 1.91, DF3 = 0.70, L1 = 0.60),
  Q28 = c(b = -0.98, G = 1.70, L3 = 1.28),
  Q29 = c(b = -12.12, G = 0.17, L4 = -0.10, F1 = 0.09, F3 = 0.09),
  Q30 = c(b = -0.57, G = 1.11, L4 = 0.29, F2 = 0.19, F4 = 0.24)
)

labels <- setdiff(unlist(lapply(published, names)), "b")
traits <- matrix(rnorm(4716 * length(labels)), 4716, dimnames = list(NULL, labels))
fciModel3Sim <- as.data.frame(lapply(published, function(item) {
  logits <- traits[, names(item)[-1]] %*% item[-1] - item[["b"]] * item[["G"]]
  as.integer(logits > rlogis(4716))
}))
save(fciModel3Sim, file = "data/fciModel3Sim.rda", compress = "xz", version = 3)
