answers <- fciSim[1:600, 1:6]
drv <- function(..., method = "ml") fitSaltusMD(drvSim, drvItems, method = method, seed = 1, ...)
standard <- c("mu[1,F1]" = 0, "sd[1,F1]" = 1)
cheating <- function(...) lca_cheating_fit(bayesConstant = 0, ...)

test_that("a constrained IRT fit is the maximum that a plain optimiser finds, with its errors", {
  fit <- fitMIRT(
    answers, fixed = c("a[Q1,F1]" = 1, "d[Q2]" = 0, standard),
    tied = list(c("a[Q3,F1]", "a[Q4,F1]", "a[Q5,F1]"))
  )
  patterns <- mirt_patterns(fit$responses$codes)
  full <- function(x) c(1, x[1], x[2], x[2], x[2], x[3], x[4], 0, x[5:8], 0, 1)
  best <- optim(rep(1, 8), function(x) {
    fit[c("slopes", "intercepts", "cor")] <- mirt_parts_from(full(x), fit)
    -sum(patterns$weights * slow_posterior(fit, patterns$codes, 0.25)$log_likelihood)
  }, method = "BFGS", hessian = TRUE, control = list(reltol = 1e-12))
  expect_equal(fit$npar, 8)
  expect_within(fit$logLik, -best$value, 1e-3)
  expect_within(coef(fit), full(best$par), 2e-3)
  held <- c(1, 8, 13, 14)
  expect_within(errors_of(fit)[-held] / full(sqrt(diag(solve(best$hessian))))[-held], 1, 0.005)
  expect_true(all(is.na(errors_of(fit)[held])))
  expect_equal(glance(checkFit(fit))$df, 21 - 8)
})

test_that("constraints that spell out another model give that model", {
  same <- function(a, b) {
    expect_equal(a$npar, b$npar)
    expect_within(a$logLik, b$logLik, 2e-3)
    shared <- intersect(names(coef(a)), names(coef(b)))
    expect_equal(errors_of(a)[shared], errors_of(b)[shared], tolerance = 2e-3)
  }
  same(fitMIRT(answers, tied = sprintf("a[Q%d,F1]", 1:6)), fitMIRT(answers, itemType = "rasch"))
  halves <- list(A = 1:3, B = 4:6) |> lapply(function(j) names(answers)[j])
  same(
    fitMIRT(answers, Q = halves, fixed = c("cor[A,B]" = 0), seed = 1),
    fitMIRT(answers, Q = halves, correlated = FALSE, seed = 1)
  )
  same(drv(fixed = c("b[contentAB]" = 0, "b[contentCF]" = 0)), drv(design = ~inference))
  zero <- c("gamma[2,age]" = 0, "gamma[3,age]" = 0)
  same(
    lca_earth_fit(covariates = ~age, fixed = zero, bayesConstant = 0.01),
    lca_earth_fit(bayesConstant = 0.01)
  )
  earth <- lca_earth_fit()
  held <- fitThreeStep(earth, ~ age + sex, earthSim, reference = 1, fixed = zero)
  plain <- fitThreeStep(earth, ~sex, earthSim, reference = 1)
  same(held, plain)
  expect_equal(held$tests[2, ], plain$tests, ignore_attr = TRUE, tolerance = 1e-4)
})

test_that("holding a term near its estimate loses what its standard error says", {
  credit <- simulateSaltus(600, data.frame(dimension = "trait", group = rep(1:2, 4)),
    categories = 3, tau = -2, covariates = data.frame(age = rep(11:15, 120)), gamma = c(6, -0.5),
    traitCovariates = data.frame(income = rep(1:2, 300) * 1e4), delta = 5e-5, seed = 1
  )
  fitters <- list(
    drv, cheating, function(...) lca_earth_fit(covariates = ~age, bayesConstant = 0.01, ...),
    function(...) fitSaltus(drvSim, drvItems$group, itemType = "2pl", method = "ml", seed = 1, ...),
    function(...) {
      fitSaltus(
        credit, rep(1:2, 4), itemType = "pcm", covariates = ~age, traitCovariates = ~income,
        method = "ml", seed = 1, ...
      )
    },
    function(fixed = NULL) {
      scale <- c("mu[1,A]" = 0, "sd[1,A]" = 1)
      fitMIRT(
        typed_data("graded", 600, 6), Q = simple_pattern(6, 2), seed = 1,
        fixed = c(fixed, if (!is.null(fixed)) scale)
      )
    }
  )
  for (fitter in fitters) {
    free <- fitter()
    table <- term_table(free)
    expect_identical(table$term, names(coef(free)))
    for (term in table$term[!duplicated(table$kind) & is.na(table$refusal)]) {
      value <- coef(free)[term] + errors_of(free)[term] / 5
      held <- fitter(fixed = value)
      expect_identical(coef(held)[term], value)
      expect_within(25 * likelihood_ratio(held, free), 1, 0.25)
      expect_equal(anova(held, free)$df[2], 1)
    }
  }
})

test_that("anova() tests only what is nested, and away from a boundary", {
  p <- function(...) anova(...)$p.value[2]
  one <- fitMIRT(answers, fixed = c("d[Q1]" = 1))
  two <- fitMIRT(answers, fixed = c("d[Q1]" = 1, "d[Q2]" = 0))
  other <- fitMIRT(answers, fixed = c("d[Q1]" = 1.2, "d[Q2]" = 0))
  expect_false(is.na(p(two, one)))
  expect_true(is.na(p(other, one)))
  tied <- fitMIRT(answers, tied = c("a[Q1,F1]", "a[Q2,F1]"))
  expect_false(is.na(p(fitMIRT(answers, itemType = "rasch"), tied)))
  expect_true(is.na(p(two, tied)))
  never <- cheating(fixed = c("p[FRAUD,2,1]" = 0))
  expect_identical(unname(coef(never)[c("p[FRAUD,1,1]", "p[FRAUD,2,1]")]), c(1, 0))
  expect_output(print(anova(never, cheating())), "boundary")
  equal <- drv(tied = c("sd[1,NE]", "sd[1,NN]"))
  expect_equal(p(equal, drv()), pchisq(likelihood_ratio(equal, drv()), 1, lower.tail = FALSE))
})

test_that("constraints identify what the answers alone do not", {
  pair <- list(A = names(answers)[1:2], B = names(answers)[3:6])
  expect_warning(fitMIRT(answers, Q = pair, correlated = FALSE, seed = 1), "not identified")
  expect_no_warning(
    fit <- fitMIRT(answers, Q = pair, correlated = FALSE, fixed = c("a[Q1,A]" = 2), seed = 1)
  )
  expect_true(all(tidy(fit)$identified) && fit$npar == 11)
  two <- lca_polca_data("values")[1:2]
  expect_warning(fitLCA(two, 2, seed = 1), "not identified")
  expect_no_warning(fit <- fitLCA(two, 2, fixed = c("p[A,2,1]" = 0.95, "p[A,2,2]" = 0.3), seed = 1))
  expect_equal(fit$npar, 3)
})

test_that("labels and signs give way to constraints", {
  expect_within(cheating(fixed = c("pi[1]" = 0.2))$sizes, c(0.2, 0.8), 1e-6)
  down <- fitMIRT(answers, fixed = c("a[Q1,F1]" = -1))
  expect_true(all(down$slopes < 0))
  expect_within(down$logLik, fitMIRT(answers, fixed = c("a[Q1,F1]" = 1))$logLik, 1e-3)
  for (fit in list(down, cheating(fixed = c("pi[1]" = 0.2)), drv(fixed = c("pi[1]" = 0.5)))) {
    term <- names(fit$model$constraints$fixed)[1]
    expect_within(bootstrapFit(fit, 5, seed = 1)$replicates[, term], coef(fit)[[term]], 1e-5)
    expect_output(print(recoverParameters(fit, 2, seed = 1)), "Coverage")
  }
})

test_that("an earlier fit anchors its items", {
  first <- fitMIRT(fciSim[1:600, 1:6])
  second <- fitMIRT(fciSim[601:1200, 4:9], fixed = first)
  shared <- intersect(names(coef(first)), names(coef(second)))
  expect_identical(coef(second)[shared], coef(first)[shared])
  expect_equal(c(length(shared), second$npar), c(6, 8))
  all <- fitMIRT(answers, fixed = first)
  expect_equal(c(all$npar, all$logLik), c(2, first$logLik), tolerance = 1e-6)
  expect_within(coef(all)[c("mu[1,F1]", "sd[1,F1]")], 0:1, 1e-3)
  expect_equal(fitMIRT(answers, fixed = c(coef(first), standard))$npar, 0)
  expect_output(print(summary(all)), "Fixed")
  earth <- lca_earth_fit()
  young <- lca_earth_fit(earthSim[earthSim$age < 10, ], fixed = earth)
  expect_equal(young$probabilities, earth$probabilities, tolerance = 1e-6)
  expect_equal(young$npar, 2)
  basic <- fitSaltus(drvSim, drvItems$group, method = "ml", seed = 1)
  expect_equal(update(basic, data = drvSim[1:200, ], fixed = basic)$npar, basic$npar - 24)
  expect_refusal(fitMIRT(answers, fixed = earth), "same family")
  expect_refusal(fitMIRT(fciSim[1:600, 11:16], fixed = first), "no item of this model")
})

test_that("a Bayesian fit keeps its constraints in every draw, and agrees with the likelihood", {
  fit <- function(method) {
    drv(
      method = method, itemError = FALSE, fixed = c("mu[2,NE]" = 1.5),
      tied = list(c("sd[1,NE]", "sd[1,NN]"), c("pi[1]", "pi[2]"))
    )
  }
  bayes <- fit("bayes")
  ml <- fit("ml")
  expect_true(bayes$converged)
  expect_true(all(bayes$draws[, , "mu[2,NE]"] == 1.5))
  expect_within(bayes$draws[, , "sd[1,NE]"], bayes$draws[, , "sd[1,NN]"], 1e-6)
  table <- tidy(bayes)
  expect_identical(table$term[is.na(table$rhat)], c("mu[2,NE]", "pi[1]", "pi[2]"))
  central <- grep("^(tau|b|sd\\[1)", names(coef(ml)))
  expect_within(coef(bayes)[central], coef(ml)[central], errors_of(ml)[central] / 2)
  expect_within(errors_of(bayes)[central] / errors_of(ml)[central], 1, 0.12)
  expect_output(print(summary(bayes)), "Tied")
})

test_that("a start is used, from a fit or from values", {
  best <- fitLCA(drvSim, 6, starts = 100, se = FALSE, seed = 1) |> suppressWarnings()
  one <- function(...) {
    suppressWarnings(fitLCA(drvSim, 6, starts = 1, maxStarts = 1, se = FALSE, seed = 2, ...))
  }
  expect_lt(one()$logLik, best$logLik - 1)
  expect_within(one(start = best)$logLik, best$logLik, 0.01)
  expect_within(one(start = coef(best))$logLik, best$logLik, 0.01)
  plain <- quiet_fit(answers, 2)
  expect_within(quiet_fit(answers, 2, start = plain)$logLik, plain$logLik, 0.01)
  expect_equal(fitMIRT(answers, start = c("a[Q1,F1]" = 2))$starts$tried, 2)
  expect_within(drv(start = shared_saltus_fits$bayes)$logLik, drv()$logLik, 0.01)
})

test_that("constraints that cannot be meant are refused", {
  expect_refusal(fitMIRT(answers, fixed = c("a[q1,F1]" = 1)), "The nearest is \"a[Q1,F1]\"")
  expect_refusal(drv(start = c("tau[2,2,NX]" = 1)), "The nearest is \"tau[2,2,NE]\"")
  expect_refusal(fitMIRT(answers, fixed = 1), "named by their terms")
  expect_refusal(fitMIRT(answers, tied = list("a[Q1,F1]")), "two or more")
  expect_refusal(fitMIRT(answers, tied = c("a[Q1,F1]", "d[Q1]")), "different kinds")
  expect_refusal(fitMIRT(answers, 2, fixed = c("a[Q1,F1]" = 1)), "give a Q")
  expect_refusal(
    fitMIRT(answers, itemType = "rasch", fixed = c("a[Q1,F1]" = 1, "a[Q2,F1]" = 2)),
    "different values"
  )
  expect_refusal(cheating(fixed = c("pi[1]" = 1.2)), "between 0 and 1")
  expect_refusal(cheating(fixed = c("pi[1]" = 0.6, "pi[2]" = 0.6)), "add up to 1")
  expect_refusal(drv(method = "bayes", fixed = c("b[contentAB]" = 0)), "item error")
  three <- c("cor[A,B]" = 0.9, "cor[A,C]" = 0.9, "cor[B,C]" = -0.9)
  expect_refusal(
    fitMIRT(typed_data("2pl", 200, 9, 3), Q = simple_pattern(9, 3), fixed = three), "contradict"
  )
})
