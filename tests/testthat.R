library(testthat)
library(saltus)

test_check("saltus")
