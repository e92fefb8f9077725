# What must not change a fit: the order of rows, columns, groups and clusters, the scale of sampling
# weights, and the number of threads. The data are simulated.
schools <- withr::with_seed(1, {
  n <- 400
  class <- rbinom(n, 1, plogis(rep(rnorm(20, 0, 1.5), each = 20)))
  trait <- 2.5 * class - 1.25 + rnorm(n, 0, 0.6)
  answer <- function(j) as.integer(trait + (j - 4.5) / 4 + class * (j %% 2) > rlogis(n))
  data.frame(
    lapply(stats::setNames(1:8, paste0("i", 1:8)), answer),
    s1 = trait + rnorm(n), s2 = trait + rnorm(n), s3 = trait + rnorm(n), x = class + rnorm(n),
    g = rep_len(c("a", "b", "c"), n), school = rep(1:20, each = 20), w = runif(n, 0.5, 2)
  )
})
schools$i1[1:20] <- NA

designed <- function(fitter, data, ...) {
  fitter(data, ..., weights = "w", cluster = "school", seed = 1)
}

# Each takes the data, and an order of the eight items.
symmetric_fitters <- list(
  classes = function(data, j) designed(fitLCA, data, 2, items = paste0("i", j), covariates = ~x),
  groups = function(data, j) designed(fitLCA, data, 2, items = paste0("i", j), group = "g"),
  classrooms = function(data, j) {
    fitLCA(data, 2, items = paste0("i", j), cluster = "school", clusterClasses = 2, seed = 1)
  },
  profiles = function(data, j) designed(fitLPA, data, 2, items = paste0("s", j[j < 4])),
  transitions = function(data, j) {
    first <- j[j < 5]
    designed(fitLTA, data, 2, waves = list(paste0("i", first), paste0("i", first + 4)))
  },
  traits = function(data, j) designed(fitMIRT, data, items = paste0("i", j), traitCovariates = ~x),
  populations = function(data, j) designed(fitMIRT, data, items = paste0("i", j), group = "g"),
  stages = function(data, j) {
    designed(fitSaltus, data, 1 + j %% 2, items = paste0("i", j), method = "ml", rivals = FALSE)
  }
)

for (name in names(symmetric_fitters)) {
  test_that(paste("no order, scale or thread count changes a fit of", name), {
    skip_on_cran()
    fit <- function(data, j = 1:8, threads = 1) {
      withr::local_options(saltus.threads = threads)
      suppressWarnings(symmetric_fitters[[name]](data, j), classes = "saltus_warning")
    }
    first <- fit(schools)
    expect_identical(coef(fit(schools, threads = 2)), coef(first))

    shuffled <- withr::with_seed(2, schools[sample(nrow(schools)), sample(ncol(schools))])
    shuffled <- transform(shuffled, w = 37.5 * w, school = letters[21 - school])
    second <- fit(shuffled)
    expect_within(second$logLik, first$logLik, 1e-3)
    expect_within(coef(second), coef(first), 2e-3)
    expect_equal(tidy(second)$std.error, tidy(first)$std.error, tolerance = 0.01)

    # Another first group or item gives other terms, and the same model.
    third <- fit(transform(schools, g = factor(g, c("c", "a", "b"))), c(3, 8, 1, 6, 2, 7, 4, 5))
    expect_within(third$logLik, first$logLik, 1e-3)
    expect_equal(third$npar, first$npar)
  })
}
