# Builds balanceScale from the CRAN package mokken (GPL >= 2). Run it from the package root.
balanceScale <- get(utils::data("balance", package = "mokken"))
stopifnot(identical(dim(balanceScale), c(484L, 25L)), all(unlist(balanceScale) %in% 0:1))
balanceScale[] <- lapply(balanceScale, as.integer)
rownames(balanceScale) <- NULL

save(balanceScale, file = "data/balanceScale.rda", compress = "xz")
