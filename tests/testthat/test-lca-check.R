test_that("L2 matches Mplus 9, and the residuals a direct calculation", {
  fit <- lca_cheating_fit(bayesConstant = 0)
  check <- checkFit(fit, 0)
  expect_within(c(check$L2, check$df), c(7.764, 6), 5e-4)
  expected <- 319 * crossprod(fit$probabilities$FRAUD * fit$sizes, fit$probabilities$COPYEXAM)
  observed <- table(lca_polca_data("cheating")[3:4])
  pair <- subset(tidy(check), item1 == "FRAUD" & item2 == "COPYEXAM")
  expect_within(pair$residual, sum((observed - expected)^2 / expected), 1e-5)
})

test_that("L2 compares persons with those who answered the same items", {
  data <- lca_polca_data("cheating")[-(1:4), ]
  data$FRAUD[seq(1, 315, 3)] <- NA
  for (covariates in list(NULL, ~GPA)) {
    fit <- fitLCA(data, 2, 1:4, covariates = covariates, seed = 1)
    slopes <- coef(fit)[c("gamma[2,(Intercept)]", "gamma[2,GPA]")]
    second <- if (is.null(covariates)) fit$sizes[2] else plogis(slopes[1] + slopes[2] * data$GPA)
    second <- ave(rep_len(second, 315), is.na(data$FRAUD))
    given <- function(t) apply(mapply(function(p, y) p[t, y], fit$probabilities, data[1:4]), 1, prod, na.rm = TRUE)
    expected <- ((1 - second) * given(1) + second * given(2)) * ifelse(is.na(data$FRAUD), 105, 210)
    counts <- ave(rep(1, 315), do.call(paste, data[1:4]), FUN = sum)
    expect_within(checkFit(fit, 0)$L2, 2 * sum(log(counts / expected)), 1e-8)
  }
})

test_that("the bootstrap passes a true model and finds a dependent pair", {
  data <- withr::with_seed(1, lca_known_sample(500))[1:6]
  expect_gt(checkFit(fitLCA(data, 3, seed = 1), 39, seed = 1)$p.value, 0.05)
  expect_equal(checkFit(fitLCA(data, 1), 39, seed = 1)$p.value, 1 / 40)
  data <- earthSim
  data$item2[1:150] <- data$item1[1:150]
  pairs <- tidy(checkFit(lca_earth_fit(data), 19, starts = 0, seed = 1))
  expect_equal(which.max(pairs$residual), 1)
  expect_equal(pairs$p.value[1], 1 / 20)
})
