# Fixed, tied and starting values beyond the classical model. The references maximise a likelihood
# that is written out here, in just the parameters that the constraints leave.

data <- mixture_data(400, 2)
data <- data[stats::complete.cases(data[c("b1", "d1", "c1", "y1", "z1")]), ]
bernoulli <- function(y, p) ifelse(is.na(y), 1, stats::dbinom(y, 1, p))

# The `terms` are the parameters of `densities`, which gives one for each person or cluster.
expect_maximum <- function(fit, terms, densities) {
  loss <- function(x) -sum(log(suppressWarnings(densities(x))))
  best <- stats::nlminb(coef(fit)[terms] * 0.97, function(x) if (is.finite(loss(x))) loss(x) else Inf)
  errors <- sqrt(diag(solve(stats::optimHess(best$par, loss, control = list(ndeps = rep(1e-4, length(terms)))))))
  testthat::expect_equal(fit$npar, length(terms))
  testthat::expect_true(fit$converged && fit$identified)
  testthat::expect_equal(fit$logLik, -best$objective, tolerance = 1e-7)
  testthat::expect_equal(coef(fit)[terms], best$par, tolerance = 1e-3)
  testthat::expect_equal(std_errors(vcov(fit))[terms], errors, tolerance = 1e-3, ignore_attr = TRUE)
}

test_that("means, SDs, covariances, rates and slopes can be held", {
  fit <- fitLCA(data, 2, c("c1", "y1", "z1"), c("count", "continuous", "continuous"),
    covariates = ~x, variances = "varying", covariances = "equal", bayesConstant = 0, na = NA,
    fixed = c("mean[y1,1]" = 8.5, "rate[c1,2]" = 4, "cov[y1,z1,2]" = 0.3, "gamma[2,x]" = 0.5, "sd[z1,1]" = 1),
    tied = c("sd[y1,2]", "sd[z1,2]"), starts = 10, seed = 1
  )
  terms <- c(
    "gamma[2,(Intercept)]", "rate[c1,1]", "mean[y1,2]", "mean[z1,1]", "mean[z1,2]", "sd[y1,1]", "sd[y1,2]"
  )
  within <- function(rate, mean, sd) {
    slope <- 0.3 / sd[1]^2
    dpois(data$c1, rate) * dnorm(data$y1, mean[1], sd[1]) *
      dnorm(data$z1, mean[2] + slope * (data$y1 - mean[1]), sqrt(sd[2]^2 - 0.3 * slope))
  }
  expect_maximum(fit, terms, function(x) {
    second <- plogis(x[1] + 0.5 * data$x)
    (1 - second) * within(x[2], c(8.5, x[4]), c(x[6], 1)) + second * within(4, x[c(3, 5)], x[c(7, 7)])
  })
  expect_true(is.na(vcov(fit)["cov[y1,z1,1]", "cov[y1,z1,1]"]))
  turned <- relabelClasses(fit, 2:1)
  expect_equal(coef(turned)[c("mean[y1,2]", "gamma[1,x]")], c(8.5, 0.5), ignore_attr = TRUE)
  drawn <- tidy(bootstrapFit(turned, reps = 5, seed = 1))
  expect_lt(abs(drawn$std.error[drawn$term == "mean[y1,1]"] - 0.2), 0.2)
})

test_that("transitions, and the terms of groups and waves, can be held", {
  lta <- function(...) {
    fitLTA(data, 2, list(c("b1", "d1"), c("b2", "d2")), group = "g", bayesConstant = 0, starts = 10, seed = 1, ...)
  }
  fit <- lta(
    fixed = c("p[b1,1,1]" = 0.2, "trans[1,1,2,a]" = 0.3, "pi[1,a]" = 0.6),
    tied = list(c("trans[1,2,2,a]", "trans[1,2,2,b]"), c("p[b1,1,2]", "p[d1,1,2]"))
  )
  terms <- c("pi[1,b]", "trans[1,1,2,b]", "trans[1,2,2,a]", "p[b1,1,2]", "p[d1,1,1]")
  expect_maximum(fit, terms, function(x) {
    wave <- function(b, d) {
      cbind(bernoulli(b, 0.2) * bernoulli(d, x[5]), bernoulli(b, x[4]) * bernoulli(d, x[4]))
    }
    one <- wave(data$b1, data$d1)
    two <- wave(data$b2, data$d2)
    size <- ifelse(data$g == "a", 0.6, x[1])
    move <- ifelse(data$g == "a", 0.3, x[2])
    size * one[, 1] * ((1 - move) * two[, 1] + move * two[, 2]) +
      (1 - size) * one[, 2] * ((1 - x[3]) * two[, 1] + x[3] * two[, 2])
  })
  expect_equal(coef(relabelClasses(fit, 2:1))[["trans[1,2,1,a]"]], 0.3)
  expect_equal(anova(fit, lta())$df[2], 5)
  expect_refusal(lta(fixed = c("size[2,1,a]" = 0.5)), "follows from")
  expect_refusal(lta(fixed = c("trans[1,1,2,a]" = 0.5), covariates = ~x), "average")
  expect_refusal(testInvariance(fit), "fixed or tied")
})

test_that("classes of clusters can be held", {
  data$school <- rank(data$x + 2 * data$b1 + 2 * data$d1) %/% 12
  fit <- fitLCA(data, 2, c("b1", "y1"), c("nominal", "continuous"),
    cluster = "school", clusterClasses = 2, bayesConstant = 0, starts = 10, seed = 1,
    fixed = c("piCluster[1]" = 0.4, "piWithin[2,1]" = 0.8, "p[b1,1,2]" = 0.85)
  )
  terms <- c("piWithin[2,2]", "p[b1,1,1]", "mean[y1,1]", "mean[y1,2]", "sd[y1,1]")
  expect_maximum(fit, terms, function(x) {
    cluster <- function(size) {
      each <- (1 - size) * bernoulli(data$b1, x[2]) * dnorm(data$y1, x[3], x[5]) +
        size * bernoulli(data$b1, 0.85) * dnorm(data$y1, x[4], x[5])
      tapply(each, data$school, prod)
    }
    0.4 * cluster(0.8) + 0.6 * cluster(x[1])
  })
})

test_that("any term that is held at its estimate leaves the fit as it is, and starts from it", {
  waves <- list(4:9, 10:15)
  data$u <- data$school %% 5
  models <- list(
    list(items = 4:9, direct = list(c("b1", "o1"), c("d1", "x"), c("c1", "x"), c("y1", "x"), c("y1", "z1"))),
    list(items = 4:9, group = "g", free = c("o1", "y1"), covariates = ~x),
    list(items = 4:9, cluster = "school", clusterClasses = 2, clusterCovariates = ~u),
    list(fitter = fitLTA, waves = waves, free = "b1", covariates = ~x, interaction = TRUE)
  )
  for (model in models) {
    fit <- function(...) do.call(quick_mixture, c(list(data, se = FALSE, ...), model))
    free <- fit()
    open <- mixture_term_table(lca_problem_of(free))
    terms <- free$terms[free$terms$term %in% open$term[is.na(open$refusal)], ]
    last <- terms$term[!duplicated(terms[intersect(c("kind", "item"), names(terms))], fromLast = TRUE)]
    held <- fit(fixed = coef(free)[last], start = free)
    problem <- lca_problem_of(held)
    expect_equal(lca_values(held, problem), coef(free), tolerance = 1e-3)
    expect_equal(held$npar, free$npar - length(last))
  }
})

test_that("a start is met in every kernel, and an earlier fit anchors the items", {
  for (type in c("nominal", "count")) {
    fit <- function(...) fitLCA(data, 2, c("b1", "d1", "o1"), type, group = "g", seed = 1, ...)
    best <- suppressWarnings(fit(starts = 6))
    expect_equal(suppressWarnings(fit(start = best, starts = 1, maxStarts = 1))$starts$tried, 2)
  }
  earlier <- fitLPA(iris[c(TRUE, FALSE), 1:4] * 1e4, 3, starts = 10, seed = 1)
  problem <- lca_problem_of(earlier)
  x <- mixture_start(problem, read_start(earlier, mixture_term_table(problem), "lca_fit"))
  own <- lca_terms(problem, list(model = earlier$model, order = lca_own_order(earlier$model)), x)
  expect_equal(own$values, coef(earlier), tolerance = 1e-6)
  later <- fitLPA(iris[c(FALSE, TRUE), 1:4] * 1e4, 3, fixed = earlier, starts = 10, seed = 1)
  expect_equal(later$npar, 2)
  expect_equal(colMeans(predict(later)), later$sizes, tolerance = 0.01, ignore_attr = TRUE)
})

test_that("the one-step row of compareThreeStep() keeps the constraints of a profile model", {
  held <- c("mean[Sepal.Length,1]" = 6.1)
  fit <- fitLPA(iris[1:2], 2, fixed = held, seed = 1)
  data <- transform(iris, x = Petal.Width / 4 + sin(1:150))
  rows <- tidy(compareThreeStep(fit, ~x, data, reference = 1, seed = 1))
  joint <- fitLPA(data, 2, items = 1:2, covariates = ~x, fixed = held, seed = 1)
  expect_equal(
    rows$estimate[rows$assignment == "one-step"],
    unname(coef(joint)[c("gamma[2,(Intercept)]", "gamma[2,x]")]), tolerance = 1e-3
  )
})
