# Each family's own tests throw odd data at its main fitting function. These cover the others.

odd_answers <- function(shape, n, items) {
  data <- matrix(rbinom(n * items, sample(2, 1), plogis(rnorm(n, sd = 2))), n)
  colnames(data) <- paste("item", seq_len(items))
  switch(shape,
    guttman = data[] <- outer(sample(0:items, n, TRUE), seq_len(items), ">="),
    copied = data[, items] <- data[, 1],
    lone = data[-1, 1] <- NA,
    sparse = data[runif(length(data)) < 0.5] <- NA
  )
  data
}

odd_callers <- list(
  fitSaltus = function(data) {
    fitSaltus(data, rep_len(1:2, ncol(data)), itemType = "pcm", method = "ml", starts = 1)
  },
  compareThreeStep = function(data) {
    compareThreeStep(fitLCA(data, 2, starts = 2), ~x, data.frame(x = rnorm(nrow(data))))
  },
  compareTheories = function(data) {
    theories <- list(list(A = colnames(data)), split(colnames(data), seq_len(ncol(data)) > 2))
    compareTheories(data, theories, starts = 1)
  },
  compareStructures = function(data) {
    compareStructures(data, classes = 2, factors = 1, reps = 0)
  },
  profileCCFI = function(data) profileCCFI(data, "mambac", samples = 10),
  taxometricCurves = taxometricCurves, itemCorrelations = itemCorrelations,
  parallelAnalysis = function(data) parallelAnalysis(data, reps = 5),
  checkIndicators = function(data) checkIndicators(data, baseRate = 0.3),
  classifyCases = function(data) classifyCases(data, 0.3),
  sumIndicators = function(data) sumIndicators(data, 2)
)

# Of the ten tables, five are tiny and one has hardly a complete row.
odd_results <- c(
  fitSaltus = 7, compareThreeStep = 5, compareTheories = 7, compareStructures = 5, profileCCFI = 4,
  taxometricCurves = 4, itemCorrelations = 7, parallelAnalysis = 7, checkIndicators = 5,
  classifyCases = 7, sumIndicators = 8
)
odd_causes <- c("one group per item", "not identified", "complete case", "`sets` must be")

for (name in names(odd_callers)) {
  test_that(paste(name, "ends in a finite result or a saltus error on small odd data"), {
    skip_on_cran()
    withr::local_seed(1)
    shapes <- c("plain", "guttman", "copied", "lone", "sparse")
    sizes <- c(rep(110, 5), 1, 2, 3, 12, 12)
    finished <- 0
    for (data in Map(odd_answers, shapes, sizes, c(rep(6, 5), 5, 1, 4, 3, 2))) {
      result <- result_or_cause(odd_callers[[name]](data), odd_causes)
      if (is.null(result)) next
      finished <- finished + 1
      expect_output(print(result))
      if (inherits(result, "saltus_model")) {
        expect_true(all(is.finite(c(result$nobs, result$coefficients, result$table$logLik))))
      }
    }
    expect_equal(finished, odd_results[[name]])
  })
}
