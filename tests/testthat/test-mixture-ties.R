# Simulated scores of 400 persons in two classes.
tied_classes <- withr::with_seed(1, sample(2, 400, TRUE))
tied_scores <- withr::with_seed(2, data.frame(replicate(4, rnorm(400, 1.6 * (tied_classes - 1)))))

quick_profiles <- function(data, classes, ...) {
  fitLPA(data, classes, ..., starts = 10, maxStarts = 20, seed = 1)
}

without_warnings <- function(code) suppressWarnings(code, classes = "saltus_warning")

agreement_with <- function(fit, classes) {
  same <- mean(predict(fit, type = "class") == classes)
  max(same, 1 - same)
}

test_that("the prior leaves clear classes alone", {
  # From mclust's Mclust(iris[1:4], 3), with the models EEI, EEE and VVV.
  fits <- fitLPA(
    iris[1:4], 3, c("equal", "equal", "varying"), c("zero", "equal", "varying"), seed = 1
  )
  expect_within(glance(fits)$logLik, c(-361.43, -256.35, -180.19), 0.1)
  setosa <- which.min(coef(fits[[3]])[term_names("mean", "Petal.Length", 1:3)])
  expect_within(
    coef(fits[[3]])[term_names("sd", names(iris)[1:4], setosa)] /
      (apply(iris[1:50, 1:4], 2, sd) * sqrt(49 / 50)),
    1, 0.03
  )
  wide <- withr::with_seed(1, data.frame(y = c(rnorm(150, 0, 1), rnorm(150, 200, 40))))
  expect_no_warning(fit <- quick_profiles(wide, 2, "varying"))
  expect_within(fit$logLik, quick_profiles(wide, 2, "varying", bayesConstant = 0)$logLik, 0.2)
})

test_that("the estimate maximises the likelihood with the prior on log variances", {
  fit <- fitLPA(faithful, 2, "varying", "varying", bayesConstant = 30, starts = 5, seed = 1)
  objective <- function(values) {
    sizes <- c(values[1], 1 - values[1])
    parts <- lapply(1:2, function(k) {
      own <- values[1 + k + 2 * (0:4)]
      covariance <- matrix(c(own[3]^2, own[5], own[5], own[4]^2), 2)
      distances <- mahalanobis(faithful, own[1:2], covariance)
      list(exp(-distances / 2) / sqrt(det(covariance)), -log(diag(solve(covariance))))
    })
    sum(log(sizes[1] * parts[[1]][[1]] + sizes[2] * parts[[2]][[1]])) + 15 * sum(log(sizes)) -
      30 / 8 * sum((parts[[1]][[2]] - parts[[2]][[2]])^2)
  }
  slopes <- numeric_gradient(objective, unname(coef(fit)[-2]))
  expect_within(slopes * sqrt(diag(vcov(fit)))[-2], 0, 1e-3)
})

test_that("items with few values are ordinal, whatever their units", {
  ratings <- as.data.frame(lapply(tied_scores, findInterval, c(-0.3, 0.8, 1.9)))
  expect_warning(quick_profiles(ratings, 2), "X1.*seven", class = "saltus_warning_ordinal")
  fits <- without_warnings(quick_profiles(ratings, 1:5))
  expect_equal(which.min(glance(fits)$BIC), 2)
  for (scaled in list(scale(ratings), 25 * ratings)) {
    fit <- without_warnings(quick_profiles(scaled, 2, "varying"))
    expect_equal(fit$logLik, fits[["2"]]$logLik)
    expect_equal(predict(fit, scaled), predict(fit))
  }
  expect_refusal(fitLCA(ratings, 2, type = "continuous"), "X1", "four different values")
  expect_refusal(without_warnings(fitLPA(ratings, 2, covariances = "equal")), "X1", "continuous")
  expect_refusal(fitLPA(replace(ratings, cbind(1:9, 2), 99), 2) |> without_warnings(), "99")
  expect_warning(fit <- quick_profiles(cbind(tied_scores, sex = 0:1), 2), "sex")
  expect_gt(agreement_with(fit, tied_classes), 0.9)
})

test_that("floors, ceilings and heaps do not become classes", {
  cases <- list(
    floor = transform(tied_scores, X1 = pmax(X1, 0)),
    ceiling = as.data.frame(lapply(tied_scores, pmin, 2)),
    zeros = cbind(tied_scores, y = withr::with_seed(3, rexp(400) * rbinom(400, 1, 0.4))),
    heap = replace(tied_scores, cbind(1:80, 1), 0.8)
  )
  for (data in cases) {
    for (variances in c("equal", "varying")) {
      fits <- without_warnings(quick_profiles(data, 1:4, variances))
      expect_equal(names(which.min(sapply(fits, BIC))), "2")
      expect_gt(agreement_with(fits[["2"]], tied_classes), 0.9)
    }
    expect_equal(predict(fits[["2"]], data), predict(fits[["2"]]))
  }
})

test_that("a stronger prior holds an item on which every start collapses", {
  data <- transform(tied_scores, X1 = pmax(X1, 0.6))
  fit <- without_warnings(
    fitLCA(data, 2, type = "continuous", variances = "varying", starts = 10, seed = 1)
  )
  expect_output(print(fit), "tied values of X1,")
  expect_gt(min(coef(fit)[term_names("sd", "X1", 1:2)]), 0.3)
  expect_gt(agreement_with(fit, tied_classes), 0.9)
  expect_no_match(capture_output(print(quick_profiles(tied_scores, 2, "varying"))), "tied")
})

test_that("a set leaves out the sizes at which every start collapses", {
  data <- data.frame(y = rep(1:5, 40))
  fit <- function(classes) fitLCA(data, classes, type = "continuous", starts = 5, seed = 1)
  expect_error(fit(5), "\"y\"", class = "saltus_error_collapse")
  expect_warning(fits <- fit(c(1, 5)), "leaves out", class = "saltus_warning_collapse")
  expect_named(fits, "1")
})

test_that("several covariance structures give a set", {
  fits <- quick_profiles(tied_scores, 1:2, c("equal", "varying"))
  expect_named(fits, c("1 equal zero", "2 equal zero", "1 varying zero", "2 varying zero"))
  expect_equal(coef(fits[["2 varying zero"]]), coef(quick_profiles(tied_scores, 2, "varying")))
  expect_equal(fits[["varying zero"]][["2"]], fits[[4]])
  expect_output(print(fits), "BIC at \"2 equal zero\"")
  expect_plot(plot(fits))
  expect_equal(anova(fits)$df[4], 4)
  expect_refusal(compareClasses(fits), "equal zero")
  expect_refusal(bootstrapLRT(fits), "equal zero")
  single <- fitLPA(faithful, 1, c("equal", "varying"), seed = 1)
  expect_named(update(single, classes = 2), names(fits)[c(2, 4)])
  crossed <- fitLPA(faithful, 1, c("equal", "varying"), c("zero", "equal", "varying"))
  expect_equal(nrow(unique(glance(crossed)[c("variances", "covariances")])), 6)
})

test_that("measurements are no IDs or codes, and IDs still are", {
  for (data in list(state.x77, data.frame(MASS::galaxies), MASS::Boston, CO2[4:5], stackloss)) {
    expect_s3_class(without_warnings(fitLPA(data, 1)), "lca_fit")
  }
  withr::local_seed(1)
  ids <- list(
    sample(400), 1000 * rep(1:20, each = 20) + 1:20, sort(sample(5000, 400)), sample(1e7, 400),
    20240000 + round(rlnorm(400, 11))
  )
  for (v in ids) expect_refusal(fitLPA(cbind(tied_scores, v), 1), "\"v\"", "ID")
  for (code in c(55, 20, -9)) {
    v <- replace(rep(1:10, 40), 1:100, code)
    expect_refusal(fitLPA(cbind(tied_scores, v), 1), "\"v\"", "missing")
  }
})

test_that("the limit on parameters names its causes, and a rare count starts cleanly", {
  wide <- withr::with_seed(1, matrix(rnorm(6000), 100))
  expect_refusal(fitLPA(wide, 1, covariances = "equal"), "1,500", "covariances")
  data <- cbind(tied_scores - 9, n = withr::with_seed(1, rpois(400, 0.3)))
  expect_no_warning(fitLCA(data, 2, type = rep(c("continuous", "count"), c(4, 1)), seed = 1))
})
