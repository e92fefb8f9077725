# Installs what is missing, runs the README's analysis of the real balance-scale answers, and saves
# its plot. Run it from the package root:
#   Rscript tools/demo.R
source("tools/install.R")
install_saltus(".")

library(saltus)
type <- rep(c(5, 4, 2, 3, 1), each = 5)
result <- compareStructures(balanceScale, itemGroup = type, seed = 1)
print(result)
ggplot2::ggsave("saltus-demo.png", plot(result), width = 7, height = 4, dpi = 110)
cat("\nThe best models are drawn in saltus-demo.png.\n")
