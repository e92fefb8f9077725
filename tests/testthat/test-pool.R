# The fit as it would be had the search numbered its classes in this order.
renumbered <- function(fit, order) replace(relabelClasses(fit, order), "reordered", NULL)

# Analyses that differ only in their labels pool to the first, with no variance between them.
expect_pools_to_first <- function(..., distance = 1e-3) {
  fits <- list(...)
  testthat::expect_gt(max(abs(unname(coef(fits[[1]]) - coef(fits[[2]])))), 0.1)
  pooled <- poolAnalyses(fits)
  testthat::expect_equal(pooled$term, names(coef(fits[[1]])))
  expect_within(pooled$estimate, coef(fits[[1]]), distance)
  errors <- unname(sqrt(diag(vcov(fits[[1]]))))
  testthat::expect_equal(pooled$std.error, errors, tolerance = 10 * distance)
}

pool_pupils <- withr::with_seed(1, {
  class <- rep(1:3, c(260, 200, 140))
  x <- rnorm(600, class / 2)
  chances <- rbind(rep(0.1, 6), rep(c(0.1, 0.9), 3), rep(0.9, 6))[class, ]
  data.frame(
    matrix(rbinom(3600, 1, chances), 600), x, y = rnorm(600, class + class * x),
    kind = factor(rbinom(600, 2, class / 4))
  )
})

test_that("Rubin's rules and their degrees of freedom are those of mice", {
  skip_if_not_installed("mice")
  imputed <- mice::mice(airquality[1:4], m = 5, maxit = 2, seed = 1, printFlag = FALSE)
  analyses <- with(imputed, lm(Ozone ~ Solar.R + Wind))
  columns <- c("estimate", "std.error", "df", "p.value")
  expect_equal(c(poolAnalyses(analyses)[columns]), c(summary(mice::pool(analyses))[columns]))
})

test_that("complete-data degrees of freedom come from the design", {
  skip_if_not_installed("survey")
  withr::local_seed(1)
  utils::data("api", package = "survey", envir = environment())
  schools <- get("apiclus1")
  designs <- lapply(1:5, function(set) {
    schools$score <- schools$api00 + rnorm(nrow(schools), 0, 30)
    survey::svydesign(~dnum, weights = ~pw, data = schools)
  })
  means <- lapply(designs, survey::svymean, x = ~score)
  expect_warning(unknown <- poolAnalyses(means), "degrees of freedom")
  expect_true(is.na(unknown$conf.low) && is.na(unknown$p.value))
  known <- poolAnalyses(means, df = designs[[1]])
  expect_equal(known$std.error, unknown$std.error)
  expect_within(known$df, 14 * 15 / 17 - 0.25, 0.25)
  expect_equal(poolAnalyses(lapply(designs, survey::svyglm, formula = score ~ 1))$df, known$df)
  expect_refusal(poolAnalyses(means, df = -1), "df")
  fit <- fitLCA(pool_pupils, 3, items = 1:6, cluster = rep(1:12, 50), starts = 3, seed = 1)
  expect_lt(max(poolAnalyses(list(fit, fit))$df, na.rm = TRUE), 11)
})

test_that("mixed models pool, and the schools' terms have the schools' degrees of freedom", {
  skip_if_not_installed("lme4")
  withr::local_seed(1)
  data <- data.frame(school = rep(1:12, 20), x = rnorm(240), w = rnorm(12))
  data$y <- rnorm(12)[data$school] + rnorm(12)[data$school] * data$x + rnorm(240)
  twice <- function(fit) poolAnalyses(list(fit, fit))
  shrunk <- function(df) df * (df + 1) / (df + 3)
  fit <- lme4::lmer(y ~ x + w + (1 | school), data)
  expect_equal(twice(fit)$estimate, unname(lme4::fixef(fit)))
  expect_equal(twice(fit)$df, shrunk(c(10, 235, 10)))
  expect_equal(twice(lme4::lmer(y ~ x * w + (x | school), data))$df, shrunk(rep(10, 4)))
  expect_equal(twice(nlme::lme(y ~ x + w, data, ~ 1 | school))$df, shrunk(c(11, 227, 10)))
})

test_that("results whose coef() is not a plain vector pool term by term", {
  skip_if_not_installed("MASS")
  both <- lm(cbind(mpg, hp) ~ wt, mtcars)
  pooled <- poolAnalyses(list(both, both))
  expect_equal(pooled$term[3:4], c("hp:(Intercept)", "hp:wt"))
  expect_equal(pooled$std.error[3:4], unname(coef(summary(lm(hp ~ wt, mtcars)))[, 2]))
  ordinal <- MASS::polr(factor(gear) ~ wt, mtcars, Hess = TRUE)
  expect_equal(poolAnalyses(list(ordinal, ordinal))$estimate, unname(coef(summary(ordinal))[, 1]))
  expect_refusal(poolAnalyses(list(1, 2)), "coef")
  expect_refusal(poolAnalyses(list(lm(mpg ~ wt, mtcars), lm(mpg ~ hp, mtcars))), "hp")
})

test_that("profiles of equal size are matched between imputations", {
  withr::local_seed(5)
  class <- rep(0:1, each = 200)
  data <- as.data.frame(matrix(rnorm(1600, 2 * class), 400))
  gap <- sample(400, 120)
  fits <- lapply(1:10, function(set) {
    data$V1[gap] <- rnorm(120, 2 * class[gap])
    fitLPA(data, 2, seed = 1, starts = 5)
  })
  means <- grep("^mean.*V2", names(coef(fits[[1]])))
  expect_gt(sd(vapply(fits, function(fit) coef(fit)[means[1]], 0)), 0.5)
  pooled <- poolAnalyses(fits)[means, ]
  expect_within(sort(pooled$estimate), tapply(data$V2, class, mean), 0.05)
  expect_lt(max(pooled$std.error), 0.09)
  expect_equal(poolAnalyses(lapply(fits, relabelClasses, names = c("a", "b")))[means, ], pooled)
  data[] <- rnorm(1600, 2 * outer(class, c(1, -1, 1, -1)))
  expect_refusal(poolAnalyses(list(fits[[1]], fitLPA(data, 2, seed = 1))), "cannot be matched")
})

test_that("latent classes and the results of step 3 are matched", {
  data <- pool_pupils
  lca <- function(...) fitLCA(data, 3, items = 1:6, starts = 4, seed = 1, ...)
  fit <- lca()
  other <- renumbered(fit, c(2, 3, 1))
  expect_pools_to_first(fit, other)
  expect_pools_to_first(
    lca(covariates = ~x), renumbered(lca(covariates = ~x, reference = 2), c(2, 3, 1))
  )
  expect_pools_to_first(lca(group = rep(1:2, 300)), renumbered(lca(group = rep(1:2, 300)), 3:1))
  for (step in list(
    function(fit) fitThreeStep(fit, ~ x + kind, data),
    function(fit) fitThreeStep(fit, ~x, data, coding = "effect"),
    function(fit) fitDistal(fit, y ~ x, data),
    function(fit) fitDistal(fit, cbind(y, x) ~ 1, data),
    function(fit) fitDistal(fit, y ~ x, data, interaction = TRUE),
    function(fit) fitDistal(fit, kind ~ x + y, data, interaction = TRUE)
  )) {
    expect_pools_to_first(step(fit), step(other))
  }
  held <- function(fit) fitThreeStep(fit, ~x, data, fixed = c("gamma[2,x]" = 0))
  expect_refusal(poolAnalyses(list(held(fit), held(other))), "constraints")
})

test_that("transitions and classes of clusters are matched", {
  withr::local_seed(1)
  first <- rbinom(600, 1, rep(c(0.1, 0.1, 0.8), 200))
  states <- cbind(first, rbinom(600, 1, 0.2 + 0.7 * first))[, rep(1:2, each = 4)]
  data <- as.data.frame(matrix(rbinom(4800, 1, 0.1 + 0.8 * states), 600))
  names(data) <- paste0(letters[1:4], rep(1:2, each = 4))
  fit <- fitLTA(data, waves = list(1:4, 5:8), classes = 2, starts = 3, seed = 1)
  expect_pools_to_first(fit, renumbered(fit, 2:1))
  waves <- lapply(list(1:4, 5:8), function(items) fitLCA(data[items], 2, starts = 3, seed = 1))
  expect_pools_to_first(fitTransitions(waves), fitTransitions(lapply(waves, renumbered, 2:1)))
  fit <- fitLCA(data[1:4], 2, cluster = rep(1:30, 20), clusterClasses = 2, starts = 3, seed = 1)
  other <- fit
  other$order$tops <- rev(fit$order$tops)
  expect_pools_to_first(fit, renumbered(other, 2:1))
})

test_that("stages, IRT classes and factors are matched", {
  fit <- fitSaltus(drvSim[1:8], drvItems$group[1:8], method = "ml", starts = 2, seed = 1)
  expect_pools_to_first(fit, renumbered(fit, 2:1))
  withr::local_seed(1)
  hard <- outer(rep(c(1.5, -1.5), c(350, 250)), rep(c(1, -1), 4))
  fit <- quiet_fit(1 * (rnorm(600) + rlogis(4800) > hard), itemType = "rasch", classes = 2)
  expect_pools_to_first(fit, renumbered(fit, 2:1))
  other <- fit
  other$estimate$values <- composite_refer(fit$estimate$values[, 2:1], fit$model)
  expect_pools_to_first(fit, composite_present(other))
  fit <- fitMIRT(typed_data("2pl", n = 600, items = 8), factors = 2, seed = 1)
  expect_pools_to_first(fit, mirt_present(fit, c(1, -1) * fit$basis[2:1, ]))
})
