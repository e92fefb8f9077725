test_that("maximum likelihood on the real DRV data matches the reference", {
  drv <- real_drv()
  reference <- read_reference("saltus", "drv_ml.csv")
  expect_warning(
    lltm <- fitSaltusMD(drv$answers, drv$items, method = "ml", seed = 1), "boundary",
    class = "saltus_warning"
  )
  fits <- list(
    basic = fitSaltus(drv$answers, drv$items$group, method = "ml", seed = 1),
    md_free_items = suppressWarnings(update(lltm, design = ~ 0 + item)), md_lltm = lltm
  )
  for (name in names(fits)) {
    expected <- reference[reference$model == name, ]
    found <- c(loglik = logLik(fits[[name]]), coef(fits[[name]]))
    expect_within(found[expected$term], expected$value, 0.001)
  }
  expect_setequal(lltm$boundary, c("cor[1,A,B]", "cor[2,A,B]"))
  expect_identical(is.na(tidy(lltm)$std.error), names(coef(lltm)) %in% lltm$boundary)
  expect_output(print(lltm), "no random item error")
  slopes <- update(fits$basic, itemType = "2pl")
  expect_true(slopes$converged)
  expect_gt(logLik(slopes), logLik(fits$basic))
})

test_that("standard errors match the numerical Hessian of the per-person likelihood", {
  fit <- fitSaltus(drvSim[1:8], drvItems$group[1:8], method = "ml", seed = 1)
  free <- names(coef(fit)) != "pi[2]"
  persons <- fitted_persons(fit)
  hessian <- optimHess(coef(fit)[free], function(x) {
    terms <- replace(coef(fit), free, x)
    terms[["pi[2]"]] <- 1 - terms[["pi[1]"]]
    -sum(person_log_likelihood(fit$model, terms, persons)(seq_len(nobs(fit))))
  })
  expect_within(sqrt(diag(vcov(fit))[free] / diag(solve(hessian))), 1, 0.01)
})

test_that("a long test's errors, from fewer nodes, are those of the exact likelihood", {
  Q <- data.frame(dimension = rep(1:2, each = 45), group = 1:2)
  fit <- quick_saltus(simulateSaltus(500, Q, seed = 1), Q, rivals = FALSE)
  case <- list(model = fit$model, persons = fitted_persons(fit))
  run <- new_run(1, 2, NULL)
  x <- find_saltus_mode(fit$model, case$persons, list(starts = 0L), run, coef(fit))$x
  information <- saltus_linear_parts(fit$model, case$persons, x, run)$information
  for (j in c(1, 50, length(x) - 0:10)) {
    step <- 1e-4 * (seq_along(x) == j)
    exact <- (case_objective(case, x + step)$gradient - case_objective(case, x - step)$gradient) /
      2e-4
    expect_within(information[, j], exact, 2e-4 * sqrt(diag(information) * information[j, j]))
  }
})

test_that("information criteria and anova follow from the likelihood", {
  basic <- shared_saltus_fits$ml
  expect_equal(attr(logLik(basic), "df"), 29)
  expect_equal(glance(basic)$BIC, -2 * basic$logLik + 29 * log(418))
  equal <- update(basic, covariance = "equal")
  single <- update(basic, classes = 1)
  table <- anova(equal, single, basic)
  expect_equal(table$model, c("single", "equal", "basic"))
  expect_equal(table$p.value, c(NA, NA, pchisq(table$statistic[3], 1, lower.tail = FALSE)))
  expect_output(print(table), "bootstrapLRT")
  by_design <- function(design) quick_saltus(Q = drvItems, design = design)
  expect_true(is.na(anova(by_design(~content), by_design(~inference))$p.value[2]))
  expect_lt(anova(by_design(~content), by_design(~ content + inference))$p.value[2], 0.001)
  expect_refusal(anova(basic, shared_saltus_fits$bayes), "maximum-likelihood")
  expect_refusal(anova(basic, update(basic, data = drvSim[-1, ])), "different persons")
  expect_refusal(logLik(shared_saltus_fits$bayes), "maximum likelihood")
})

test_that("a fit whose SD runs off to infinity still gives scores", {
  alike <- matrix(rep(0:1, 30), 60, 4)
  for (seed in 1:3) {
    fit <- suppressWarnings(fitSaltus(alike, c(1, 1, 2, 2), method = "ml", seed = seed))
    expect_true(all(is.finite(c(predict(fit), predict(fit, type = "score")))))
  }
})
