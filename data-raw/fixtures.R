# Saves a small fit of each family in the current format, with what it predicts, for the test that
# old fits still open. Run it from the package root once for each new format version.
library(saltus)

answers <- drvSim[1:150, 1:8]
scores <- simulateIndicators(n = 300, indicators = 3, seed = 1)
fits <- list(
  saltus = suppressWarnings(fitSaltusMD(answers, drvItems[1:8, 1:4], draws = 25, seed = 1)),
  saltusML = fitSaltus(answers, drvItems$group[1:8], method = "ml", seed = 1),
  lca = fitLCA(answers, 2, seed = 1),
  taxo = fitTaxometrics(scores, "group", samples = 10, seed = 1),
  mirt = fitMIRT(fciSim[1:300, 1:8], seed = 1)
)
saved <- lapply(fits, function(fit) list(fit = fit, predicted = predict(fit), table = tidy(fit)))

path <- sprintf("tests/testthat/fixtures/fits-%d.rds", fits$lca$formatVersion)
stopifnot("The fixtures of this version exist, and must never change" = !file.exists(path))
dir.create(dirname(path), showWarnings = FALSE)
saveRDS(saved, path, compress = "xz")
