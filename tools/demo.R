# Installs what is missing, runs the DRV analysis on the bundled simulated data, and saves its plot.
# Run it from the package root:
#   Rscript tools/demo.R
source("tools/install.R")
install_saltus(".")

library(saltus)
fit <- fitSaltusMD(drvSim, drvItems, seed = 1)
print(summary(fit))
ggplot2::ggsave("saltus-demo.png", plot(fit), width = 6, height = 4, dpi = 120)
cat("\nWhat each stage can do is drawn in saltus-demo.png.\n")
