test_that("default searches reach the maxima of Mplus, Latent GOLD and the R packages", {
  read <- function(name) read_reference("mixtures", paste0(name, ".csv"))
  values <- read("values")
  check <- function(case, fitter, ..., distance = 0.005) {
    fit <- suppressWarnings(fitter(..., bayesConstant = 0, seed = 1), classes = "saltus_warning")
    own <- values[values$case == case, ]
    expect_within(fit$logLik, as.numeric(own$value[own$quantity == "loglik"]), distance)
    expect_equal(fit$npar, as.numeric(own$value[own$quantity == "npar"]))
    expect_true(fit$converged && fit$identified)
    fit
  }
  pisa <- read("pisa_science")
  check("lpa_EEI3", fitLPA, pisa, 3)
  check("lpa_VVI3", fitLPA, pisa, 3, "varying")
  check("lpa_EEE2", fitLPA, pisa, 2, "equal", "equal")
  check("lpa_VVV2", fitLPA, pisa, 2, "varying", "varying")
  check("chemistry_VVI3", fitLPA, read("chemistry"), 3, "varying")
  expect_output(
    print(check("chemistry_EEE2", fitLPA, read("chemistry"), 2, "equal", "equal")), "one outlier"
  )
  maths <- read_reference("lca", "lsay_math.csv")
  check("mixed2", fitLCA, maths, 2, type = c(mathirt = "continuous"))
  check("counts", fitLCA, read("nmes_visits")[1:5], 3, type = "count", na = NA)
  pair <- list(c("nervousm", "scaredm"))
  check("direct_common", fitLCA, maths, 2, 1:5, direct = pair)
  fit <- check(
    "direct_covariate", fitLCA, maths, 2, 1:5, direct = c(pair, list(c("goodm", "female"))),
    covariates = ~female
  )
  terms <- c("direct[nervousm,scaredm]", "gamma[2,female]", "direct[goodm,female]")
  expect_within(sqrt(diag(vcov(fit))[terms]), c(0.10380, 0.10237, 0.16640), 0.001)
  check("groups_invariant", fitLCA, read("gss_abortion"), 3, 1:6, group = "female")
  check("groups_free", fitLCA, read("gss_abortion"), 3, 1:6, group = "female", equal = character())
  fit <- check(
    "multilevel_covariates", fitLCA, read("nyts_tobacco"), 3, 2:6, cluster = "school",
    clusterClasses = 2, covariates = ~ female + middle
  )
  expect_within(coef(fit)[c("gamma[3,female]", "gamma[2,middle]")], c(0.63066, -1.95217), 0.005)
  check(
    "multilevel_direct", fitLCA, read("sim_lg_multilevel"), 2, cluster = "group",
    clusterClasses = 2, direct = c("p1", "p2"), directByClass = TRUE
  )
  two <- list(1:5, 6:10)
  check("lta_free", fitLTA, read("lsay_two_waves"), 4, two, equal = character())
  check(
    "lta_interaction", fitLTA, read("lsay_two_waves"), 3, two, covariates = ~female,
    interaction = TRUE
  )
  check(
    "lta_covariates", fitLTA, read("lsay_three_waves"), 4, list(1:10, 11:20, 21:30),
    covariates = ~ female + minority
  )
  check(
    "five_waves_stationary", fitLTA, read("five_waves"), 2, as.list(1:5), stationary = TRUE,
    weights = "count", weightType = "frequency"
  )
  skip_unless_slow()
  # The likelihood is nearly flat, and Mplus stops 0.04 lower.
  fit <- fitLTA(
    read("lsay_two_waves_ri"), 4, two, randomIntercept = TRUE, bayesConstant = 0, seed = 1
  )
  expect_gte(fit$logLik, -14442.018 - 0.02)
})

test_that("the likelihood of transitions is the sum over all paths, from the reported terms", {
  data <- mixture_data(300, 3)
  data[1:20, 10:15] <- NA
  fit <- quick_mixture(
    data, waves = list(4:9, 10:15, 16:21), variances = "varying", fitter = fitLTA
  )
  term <- function(...) unname(coef(fit)[term_names(...)])
  density <- function(t, k) {
    y <- data[paste0(c("b", "d", "o", "c", "y", "z"), t)]
    parts <- cbind(
      term("p", "b1", y[[1]], k), term("p", "d1", y[[2]], k), term("p", "o1", y[[3]], k),
      dpois(y[[4]], term("rate", "c1", k)),
      dnorm(y[[5]], term("mean", "y1", k), term("sd", "y1", k)),
      dnorm(y[[6]], term("mean", "z1", k), term("sd", "z1", k))
    )
    apply(parts, 1, prod, na.rm = TRUE)
  }
  paths <- apply(expand.grid(1:2, 1:2, 1:2), 1, function(k) {
    term("pi", k[1]) * term("trans", 1, k[1], k[2]) * term("trans", 2, k[2], k[3]) *
      density(1, k[1]) * density(2, k[2]) * density(3, k[3])
  })
  expect_equal(fit$logLik, sum(log(rowSums(paths))))
  expect_equal(
    unname(predict(fit)[, 1, 2]), unname(rowSums(paths[, c(1, 2, 5, 6)]) / rowSums(paths))
  )
  expect_equal(predict(fit, data[5:30, ]), predict(fit)[5:30, , ], ignore_attr = TRUE)
  expect_plot(plot(fit))
  expect_plot(plot(fit, "profile"))
})

test_that("scores and information are the likelihood's derivatives, in both kernels", {
  data <- mixture_data(150, 2)
  waves <- list(4:9, 10:15)
  fits <- suppressWarnings(classes = "saltus_warning", list(
    quick_mixture(
      data, items = 4:9, covariances = "varying", variances = "varying",
      direct = list(c("b1", "o1"), c("y1", "x")), bayesConstant = 0
    ),
    quick_mixture(
      data, items = 4:9, cluster = "school", clusterClasses = 2, covariates = ~x, bayesConstant = 0
    ),
    quick_mixture(
      data, waves = waves, group = "g", free = "b1", fitter = fitLTA, bayesConstant = 0
    ),
    quick_mixture(data, waves = waves, randomIntercept = TRUE, fitter = fitLTA, bayesConstant = 0)
  ))
  for (fit in fits) {
    problem <- lca_problem_of(fit, general_kernel())
    x <- fit$x + 0.02 * cos(seq_along(fit$x))
    total <- function(x, scores) {
      found <- mixture_describe(problem, x, scores = scores)
      problem$weights %*% if (scores) found$scores else found$logs
    }
    expect_within(
      drop(total(x, TRUE)), numeric_gradient(function(x) drop(total(x, FALSE)), x), 1e-4
    )
    hessian <- sapply(seq_along(x), function(j) {
      (total(replace(x, j, x[j] + 1e-5), TRUE) - total(replace(x, j, x[j] - 1e-5), TRUE)) / 2e-5
    })
    expect_within(lca_linear_parts(problem, x)$information, -hessian, 1e-3)
    expect_output(print(summary(fit)))
    expect_equal(nrow(simulate(fit, seed = 1)), 150)
  }
})

test_that("groups that share everything are the plain model, errors included, under a design too", {
  data <- transform(earthSim, w = age / 3)
  plain <- fitLCA(
    data, 2, 1:4, weights = "w", cluster = "classroom", bayesConstant = 0, seed = 1, starts = 6
  )
  pooled <- update(plain, group = "sex", equal = c("items", "sizes"))
  expect_equal(pooled$logLik, plain$logLik)
  expect_within(coef(pooled)[names(coef(plain))], coef(plain), 1e-4)
  expect_equal(diag(vcov(pooled))[names(coef(plain))], diag(vcov(plain)), tolerance = 1e-2)
  expect_equal(AIC(pooled), AIC(plain), tolerance = 1e-5)
})

test_that("the order of rows, the units of items and the threads change nothing", {
  data <- mixture_data()
  fit <- function(data, ...) {
    quick_mixture(data, items = 4:9, cluster = "school", clusterClasses = 2, group = "g", ...)
  }
  first <- fit(data, threads = 1)
  expect_identical(coef(fit(data, threads = 2)), coef(first))
  turned <- fit(data[400:1, ])
  expect_equal(turned$logLik, first$logLik, tolerance = 1e-7)
  expect_within(predict(turned)[400:1, ], predict(first), 1e-3)
  expect_within(predict(fit(transform(data, y1 = 1e4 * y1 + 1e7))), predict(first), 1e-3)
  expect_equal(dim(predict(first, type = "cluster")), c(400, 2))
  expect_equal(glance(first)$BICClusters, first$npar * log(21) - 2 * first$logLik)
  named <- relabelClasses(first, 2:1, c("high", "low"))
  expect_equal(coef(named)[["mean[y1,1]"]], coef(first)[["mean[y1,2]"]])
  expect_plot(plot(named, "sizes"))
})

test_that("labels are matched across groups and waves that share nothing", {
  data <- mixture_data(1200, 2)
  data <- data[(data$g == "a") == (data$x > -0.3), ]
  means <- coef(quick_mixture(data, items = 4:9, group = "g", equal = character()))
  expect_within(
    means[c("mean[y1,1,a]", "mean[y1,2,a]")], means[c("mean[y1,1,b]", "mean[y1,2,b]")], 1
  )
  moves <- coef(quick_mixture(data, waves = list(4:9, 10:15), equal = character(), fitter = fitLTA))
  expect_gt(min(moves[c("trans[1,1,1]", "trans[1,2,2]")]), 0.6)
  held <- quick_mixture(
    data, waves = list(4:9, 10:15), fixed = c("trans[1,2,1]" = 0), fitter = fitLTA
  )
  expect_equal(coef(held)[["trans[1,2,1]"]], 0)
})

test_that("invariance is rejected where an item differs, and not once it is free", {
  data <- mixture_data(1000)
  expect_output(print(testInvariance(quick_mixture(data, items = 4:9, group = "g"))), "no evidence")
  data$y1 <- data$y1 + (data$g == "a")
  expect_output(
    print(testInvariance(quick_mixture(data, items = 4:9, group = "g"))),
    "the items differ between the groups, so"
  )
  expect_gt(
    tidy(testInvariance(quick_mixture(data, items = 4:9, group = "g", free = "y1")))$p.value[2],
    0.05
  )
})

test_that("outliers, collapsing variances and unidentified models are named", {
  data <- mixture_data()[8:9]
  expect_no_warning(fitLPA(data, 2, starts = 10, seed = 1))
  expect_warning(fitLPA(rbind(data, c(41.5, 30.5)), 2, seed = 1), "one outlier \\(row 401")
  data$y1[1:60] <- 10
  fit <- suppressWarnings(fitLPA(data, 3, "varying", seed = 1), classes = "saltus_warning")
  spreads <- coef(fit)[term_names("sd", "y1", 1:3)]
  expect_gt(min(spreads)^2 / max(spreads)^2, 0.005)
  items <- mixture_data(waves = 2)
  expect_warning(fit <- fitLTA(items, 2, list("b1", "b2"), starts = 4, seed = 1), "not identified")
  expect_true(all(is.na(vcov(fit))))
  expect_output(
    print(suppressWarnings(fitLCA(items[4:7], 2, starts = 4, na = NA))), "unordered categories: c1"
  )
})

test_that("odd input and combinations that are not built are refused by name", {
  data <- mixture_data(100, 2)
  refused <- function(piece, ...) expect_refusal(quick_mixture(data, items = 4:9, ...), piece)
  refused("cannot join", direct = c("b1", "y1"))
  refused("not a term", tied = c("a", "b"))
  refused("average", fixed = c("pi[1]" = 0.5), cluster = "school", clusterClasses = 2)
  refused("needs `cluster`", clusterClasses = 2)
  refused("sampling weights", cluster = "school", clusterClasses = 2, weights = runif(100))
  refused("vary within", cluster = "school", clusterClasses = 2, clusterCovariates = ~x)
  refused("Recode", reverse = "y1")
  expect_refusal(fitLCA(data[8:9], 2, type = "count"), "cannot be a count")
  expect_refusal(fitLPA(data[c(2, 8)], 2), "does not hold numbers")
  expect_refusal(fitLPA(cbind(id = 1:100, data[8:9]), 2), "ID")
  expect_refusal(fitLTA(transform(data, b2 = b2 + 1), 2, list(4:6, 10:12)), "coded differently")
  expect_refusal(fitLTA(data, 2, list(4:6, 6:8)), "twice")
  words <- data
  words[c(4, 10)] <- list(c("no", "yes")[data$b1 + 1], c("No", "Yes")[data$b2 + 1])
  fits <- lapply(list(words, data), fitLTA, 2, list(4:6, 10:12), starts = 4, seed = 1)
  expect_equal(fits[[1]]$logLik, fits[[2]]$logLik)
})

test_that("bootstraps follow the standard errors", {
  fit <- quick_mixture(mixture_data(), items = 4:9)
  spread <- apply(bootstrapFit(fit, 40, seed = 1)$replicates, 2, sd)
  expect_within(median(spread / sqrt(diag(vcov(fit)))), 1, 0.15)
})

test_that("a class that sits on tied values is named, and a lone best start is not converged", {
  data <- mixture_data()[8:9]
  data$y1[1:120] <- 10 + (1:120 %% 3) / 5
  expect_warning(
    fitLPA(data, 2, "varying", bayesConstant = 0, seed = 1), "y1 in class",
    class = "saltus_warning_variance"
  )
  fit <- suppressWarnings(
    fitLPA(mixture_data()[c(1, 8, 9)], 9, starts = 2, maxStarts = 2, seed = 1)
  )
  expect_false(fit$converged)
})

test_that("simulated data give their model back", {
  data <- mixture_data(waves = 2)
  fit <- quick_mixture(
    data, waves = list(4:9, 10:15), group = "g", covariances = "equal", fitter = fitLTA
  )
  again <- quick_mixture(
    simulate(fit, n = 10000, seed = 1), waves = list(1:6, 7:12), group = "g", covariances = "equal",
    fitter = fitLTA
  )
  rates <- c("rate[c1,1]", "rate[c1,2]")
  again <- relabelClasses(again, order(coef(again)[rates])[rank(coef(fit)[rates])])
  expect_within((coef(again) - coef(fit)) / sqrt(diag(vcov(fit))), 0, 0.8)
})

test_that("lost persons are counted in a warning, and no verb gives NULL", {
  data <- mixture_data(200)
  data$x[1:3] <- NA
  data$g[3:4] <- NA
  data[1, 4:9] <- NA
  lost <- function(text, ...) expect_warning(quick_mixture(data, items = 4:9, ...), text)
  lost("2 rows with a missing covariate are", covariates = ~x)
  lost("3 rows with a missing covariate or group are", covariates = ~x, group = "g")
  fit <- expect_no_warning(quick_mixture(data, items = 4:9))
  expect_refusal(residuals(fit), "checkFit")
  expect_refusal(fitted(fit), "expected answer")
})

test_that("invariance is tested with covariates of the class", {
  data <- mixture_data(600)
  test <- function(data) testInvariance(quick_mixture(data, items = 4:9, group = "g", covariates = ~x))
  same <- test(data)
  expect_equal(tidy(same)$npar, c(33, 18, 17))
  expect_gt(tidy(same)$p.value[2], 0.05)
  configural <- same$fits$configural
  expect_true(configural$converged)
  opposed <- test(transform(data, x = ifelse(g == "a", x, -x)))$fits$configural
  expect_lt(abs(diff(coef(opposed)[c("mean[y1,1,a]", "mean[y1,1,b]")])), 0.6)
  expect_lt(tidy(test(transform(data, y1 = y1 + (g == "a"))))$p.value[2], 0.001)
})
