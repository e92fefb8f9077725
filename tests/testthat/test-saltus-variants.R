twelve <- data.frame(dimension = rep(c("x", "y"), each = 6), group = 1:2)

test_that("class and trait covariates are recovered, whatever their units", {
  people <- withr::with_seed(1, data.frame(
    `age (years)` = sample(11:18, 2000, TRUE), version = sample(c("A", "B"), 2000, TRUE),
    check.names = FALSE
  ))
  data <- simulateSaltus(2000, twelve,
    covariates = people[1], gamma = c(7, -0.5), traitCovariates = people[2], delta = c(0.5, -0.3),
    seed = 1
  )
  fit <- quick_saltus(data, twelve, covariates = "age (years)", traitCovariates = ~version)
  expect_recovers(fit, data, "^gamma|^delta|^tau|^pi")
  expect_true(all(c("gamma[2,age (years)]", "delta[y,versionB]") %in% names(coef(fit))))
  expect_equal(predict(fit, data[5:6, 14:1]), predict(fit)[5:6, ], tolerance = 1e-4)

  data[["age (years)"]] <- 1e6 * data[["age (years)"]]
  scaled <- quick_saltus(data, twelve, covariates = "age (years)", traitCovariates = ~version)
  z <- function(fit) with(tidy(fit), estimate / std.error)[7:16]
  expect_equal(z(scaled), z(fit), tolerance = 1e-3)
  expect_equal(predict(scaled), predict(fit), tolerance = 1e-4)

  data$version[3] <- NA
  expect_warning(fit <- quick_saltus(data[-13], twelve, traitCovariates = ~version), "1 row")
  expect_equal(nobs(fit), 1999)
  expect_equal(which(is.na(predict(fit, type = "class"))), 3)
  expect_true(is.na(predict(fit, data[3, ], type = "class")))
  skip_on_cran()
  bayes <- fitSaltusMD(data[-3, ], twelve, items = 1:12, traitCovariates = ~version, seed = 1)
  expect_recovers(bayes, data, "^delta")
})

test_that("partial-credit steps are recovered", {
  data <- simulateSaltus(2000, twelve, categories = rep(2:4, 4), tau = -2.5, mu = 0.5, seed = 2)
  expect_recovers(quick_saltus(data, twelve, itemType = "pcm"), data, "^step|^beta|^tau|^mu")
  expect_refusal(quick_saltus(data, twelve), "item2", "pcm")
  skip_on_cran()
  expect_recovers(fitSaltusMD(data, twelve, itemType = "pcm", seed = 1), data, "^step|^tau")
})

test_that("discriminations are recovered", {
  slopes <- rep(sqrt(c(0.4, 1, 1.6)), 4)
  data <- simulateSaltus(3000, twelve, a = slopes, sd = 1.2, mu = 0.5, seed = 3)
  expect_recovers(quick_saltus(data, twelve, itemType = "2pl"), data, "^a\\[|^tau|^sd")
  skip_on_cran()
  expect_recovers(fitSaltusMD(data, twelve, itemType = "2pl", seed = 1), data, "^a\\[|^tau")
})

test_that("three stages are recovered, with standard errors", {
  items <- data.frame(dimension = rep(c("x", "y"), each = 12), group = 1:3)
  data <- simulateSaltus(1500, items, mu = 0.5, sd = 0.8, cor = 0.5, seed = 4)
  fit <- quick_saltus(data, items)
  expect_recovers(fit, data, "^tau|^mu|^pi")
  expect_gt(mean(predict(fit, type = "class") == attr(data, "classes")), 0.9)
  # The middle class has the higher trait, and so does better on item group 2 than the highest.
  expect_equal(checkStages(fit)$rank, 3:1)
  expect_output(print(fit), "class 1 does worse than the lower class 2 on item group 2")
  skip_on_cran()
  expect_recovers(fitSaltusMD(data, items, seed = 1), data, "^tau|^mu|^pi")
})

test_that("expectation propagation agrees with the grid", {
  for (size in 2:3) {
    items <- data.frame(dimension = rep(seq_len(size), each = 8), group = 1:2)
    data <- simulateSaltus(500, items, sd = 1, cor = 0.7, seed = size)
    grid <- quick_saltus(data, items, integration = "grid")
    ep <- quick_saltus(data, items, integration = "ep")
    expect_within(ep$logLik, grid$logLik, 3 * ep$logLik.se)
    expect_lt(ep$logLik.se, 0.15)
    expect_within(coef(ep), coef(grid), 0.01)
    expect_within(predict(ep, type = "score"), predict(grid, type = "score"), 0.02)
  }
})

test_that("six dimensions are recovered", {
  skip_on_cran()
  items <- data.frame(dimension = rep(1:6, each = 8), group = 1:2)
  data <- simulateSaltus(1500, items, sd = 1.2, cor = 0.4, mu = 0.5, seed = 5)
  fit <- quick_saltus(data, items)
  expect_recovers(fit, data, "^tau|^mu|^sd|^cor")
  expect_output(print(fit), "propagation")
  expect_refusal(quick_saltus(data, items, integration = "grid"), "limit is 3")
})
