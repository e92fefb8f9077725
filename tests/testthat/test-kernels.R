# A model must give one answer, whichever kernel evaluates it.

by_each_kernel <- function(f) {
  lapply(c(FALSE, TRUE), function(general) {
    withr::with_options(list(saltus.general_kernel = general), f())
  })
}

test_that("both kernels for classes give the same terms, tables, tests and checks", {
  data <- earthSim[c(1:4, 10:11)]
  data$item2[seq(1, 500, 9)] <- NA
  data$item3 <- data$item3 > 3
  models <- list(
    list(type = "nominal"), list(type = c(item1 = "nominal")), list(group = "sex"),
    list(covariates = ~ age + sex, reference = 2), list(covariates = ~ 0 + sex),
    list(group = "sex", covariates = ~age), list(group = "sex", equal = c("items", "sizes")),
    list(cluster = rep(1:20, length.out = 502))
  )
  for (options in models) {
    fit <- function(...) do.call(fitLCA, c(list(data, 2, 1:4, starts = 6, seed = 1, ...), options))
    found <- by_each_kernel(function() {
      own <- relabelClasses(fit(), 2:1)
      smaller <- fitLCA(data, 2, 1:4, "ordinal", cluster = options$cluster, starts = 6, seed = 1)
      list(
        coef(own), tidy(own), itemTable(own), own$probabilities, logLik(own),
        predict(own, data[1:20, ]), anova(smaller, own), checkFit(own, 0)[c("L2", "residuals")]
      )
    })
    expect_equal(found[[1]], found[[2]], tolerance = 2e-3)
  }
})

test_that("groups keep the tables and checks of the classical model", {
  data <- data.frame(earthSim[1:5] > 3, sex = earthSim$sex)
  plain <- fitLCA(data, 2, 1:5, seed = 1)
  groups <- fitLCA(data, 2, group = "sex", bayesConstant = 0, seed = 1)
  expect_named(itemTable(groups), names(itemTable(plain)))
  expect_identical(lapply(groups$probabilities, dimnames), lapply(plain$probabilities, dimnames))
  counts <- table(do.call(paste, data[1:5]), data$sex)
  saturated <- sum(counts * log(proportions(counts, 2)), na.rm = TRUE)
  check <- glance(checkFit(groups, 0))
  expect_equal(c(check$L2, check$df), c(2 * (saturated - groups$logLik), 2 * 31 - groups$npar))
  apart <- fitLCA(data, 2, group = "sex", free = "item1", seed = 1)
  expect_equal(apart$probabilities$item1[2, "TRUE", "male"], coef(apart)[["p[item1,TRUE,2,male]"]])
})

test_that("class models are nested by what their covariates span, their moves and their clusters", {
  data <- cbind(earthSim[1:400, 1:9] > 3, earthSim[1:400, 10:11])
  fit <- function(...) fitLCA(data, 2, 1:6, starts = 6, seed = 1, ...)
  tested <- function(...) !is.na(anova(...)$p.value[2])
  line <- fit(group = "sex", covariates = ~age)
  expect_true(tested(line, fit(group = "sex", covariates = ~ poly(age, 2))))
  expect_false(tested(line, fit(group = "sex", covariates = ~ I(age^2) + I(age^3))))
  moves <- function(term, ...) {
    fitLTA(data, 2, list(1:4, 5:8), fixed = stats::setNames(0, term), starts = 6, seed = 1, ...)
  }
  suppressWarnings(classes = "saltus_warning", {
    expect_false(tested(moves("trans[1,2,1]"), moves("trans[1,1,2]", covariates = ~age)))
    expect_true(tested(moves("trans[1,2,1]"), moves("trans[1,2,1]", covariates = ~age)))
    expect_false(tested(
      fit(cluster = rep(1:20, 20), clusterClasses = 2),
      fit(cluster = rep(1:20, each = 20), clusterClasses = 2, covariates = ~age)
    ))
  })
})

test_that("one start never counts as convergence, in any class model", {
  once <- function(fitter, ...) {
    expect_warning(
      fit <- fitter(..., starts = 1, maxStarts = 1, seed = 1), class = "saltus_warning_convergence"
    )
    expect_false(fit$converged)
  }
  once(fitLPA, iris[1:4], 3)
  once(fitLCA, earthSim, 2, items = 1:4, group = "sex")
  once(fitLTA, earthSim, 2, list(1:3, 4:6))
})

test_that("the origin of a covariate changes no class model's slopes", {
  for (type in c("ordinal", "continuous")) {
    slopes <- sapply(c(0, 1e8), function(origin) {
      data <- data.frame(lapply(earthSim[1:5], as.integer), age = earthSim$age + origin)
      fit <- fitLCA(data, 2, type = type, covariates = ~age, starts = 6, seed = 1)
      unlist(tidy(fit)[names(coef(fit)) == "gamma[2,age]", 2:3])
    })
    expect_equal(slopes[, 1], slopes[, 2], tolerance = 1e-4)
  }
})

test_that("both kernels for classes hold the same constraints", {
  data <- earthSim[c(1:4, 10)]
  data$item3 <- data$item3 > 3
  models <- list(
    list(fixed = c("pi[2]" = 0.6, "p[item3,TRUE,1]" = 0)),
    list(tied = list(c("p[item1,2,1]", "p[item2,2,1]"), c("p[item3,TRUE,1]", "p[item3,FALSE,2]"))),
    list(covariates = ~age, reference = 2, fixed = c("gamma[1,age]" = 0.3, "pi[1]" = 0.45))
  )
  for (options in models) {
    found <- by_each_kernel(function() {
      fit <- do.call(fitLCA, c(list(data, 2, 1:4, starts = 12, seed = 1), options))
      list(logLik(fit), tidy(fit), tidy(relabelClasses(fit, 2:1)))
    })
    expect_equal(found[[1]], found[[2]], tolerance = 2e-3)
  }
})

test_that("both kernels for IRT give the same terms, tables, tests and checks", {
  data <- composite_data(800)
  two <- list(A = c("b1", "b2", "b3", "b7", "g1"), B = c("b4", "b5", "b6", "b7", "g2"))
  models <- list(
    list(), list(itemType = "pcm"),
    list(itemType = c(g1 = "gpcm", b3 = "3pl"), guessPrior = c(5, 17)),
    list(Q = two), list(Q = two, fixed = c("cor[A,B]" = 0.5), tied = c("d[b1]", "d[b2]")),
    list(fixed = c("a[b1,F1]" = 1, "sd[1,F1]" = 1)), list(cluster = rep(1:40, 20))
  )
  for (options in models) {
    found <- by_each_kernel(function() {
      fit <- do.call(quiet_fit, c(list(data, items = 1:9), options))
      smaller <- quiet_fit(
        data, items = 1:9, itemType = "pcm", tied = c("d[b1]", "d[b2]"), cluster = options$cluster
      )
      list(
        fit$model$kernel, coef(fit), lapply(c("ad", "ab", "standardised"), tidy, x = fit),
        itemTable(fit), glance(fit)[-3], fit$loadings, predict(fit), anova(smaller, fit)[-4],
        glance(checkFit(fit)), vcov(fit, information = "outer"),
        length(capture.output(summary(fit)))
      )
    })
    expect_equal(c(found[[1]][[1]], found[[2]][[1]]), c("standard", "general"))
    expect_equal(found[[1]][-1], found[[2]][-1], tolerance = 5e-3)
  }
})
