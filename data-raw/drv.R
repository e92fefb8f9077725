# Builds drvItems and drvSim. Run it from the package root, with saltus installed.

items <- expand.grid(
  inference = c("MP", "NA", "AC", "MT"), dimension = c("NE", "NN"), content = c("CO", "AB", "CF")
)
drvItems <- data.frame(
  item = paste(items$content, items$dimension, items$inference, sep = "_"),
  dimension = items$dimension,
  group = ifelse(items$inference %in% c("NA", "AC"), 2L, 1L),
  inference = items$inference,
  content = items$content
)

# For these items the defaults are the published estimates. The seed is the first that gives a
# typical sample: one whose stage and trait estimates are within 1.5 standard errors of the truth,
# and whose item errors move no design coefficient by more than 0.45.
drvSim <- saltus::simulateSaltus(418, drvItems, seed = 19)
attributes(drvSim)[c("classes", "traits")] <- NULL

save(drvItems, file = "data/drvItems.rda", compress = "xz")
save(drvSim, file = "data/drvSim.rda", compress = "xz")
