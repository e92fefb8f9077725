test_that("relabelled latent classes are the same model, in all later output", {
  fit <- lca_earth_fit(covariates = ~age, tied = c("p[item1,1,1]", "p[item2,1,1]"))
  named <- relabelClasses(fit, c(3, 1, 2), c("low", "middle", "high"))
  expect_equal(unname(predict(named)), unname(predict(fit)[, c(3, 1, 2)]))
  expect_identical(colnames(predict(named, earthSim[1:2, ])), c("low", "middle", "high"))
  expect_equal(glance(named), glance(fit))
  pairs <- c("pi[1]" = "pi[3]", "p[item1,1,2]" = "p[item2,1,1]", "gamma[1,age]" = "gamma[3,age]")
  expect_equal(unname(coef(named)[names(pairs)]), unname(coef(fit)[pairs]))
  expect_equal(
    unname(errors_of(named)[names(pairs)]), unname(errors_of(fit)[pairs]), tolerance = 1e-4
  )
  expect_equal(coef(relabelClasses(named, c("middle", "high", "low"))), coef(fit))
  expect_within(tidy(bootstrapFit(named, 20, seed = 1))$mean[1:3], named$sizes, 0.03)
  expect_plot(plot(named))
  plain <- relabelClasses(lca_earth_fit(), 3:1, c("a", "b", "c"))
  step <- fitThreeStep(plain, ~age, earthSim, coding = "effect")
  before <- fitThreeStep(lca_earth_fit(), ~age, earthSim, coding = "effect")
  expect_equal(matrix(coef(step), 2), matrix(coef(before), 2)[, 3:1], tolerance = 1e-5)
  expect_identical(levels(predict(step, type = "class")), c("a", "b", "c"))
  expect_output(print(summary(step)), "1 = a, 2 = b")
  expect_plot(plot(step))
})

test_that("relabelled stages are the same model, in all later output", {
  data <- cbind(drvSim, x = rowSums(drvSim) + rep_len(-5:5, 418))
  covariate <- fitSaltusMD(
    data, drvItems, covariates = ~x, method = "ml", seed = 1, fixed = c("mu[2,NE]" = 1.8)
  )
  for (fit in list(shared_saltus_fits$bayes, covariate)) {
    named <- relabelClasses(fit, 2:1, c("concrete", "formal"))
    expect_equal(unname(predict(named)), unname(predict(fit)[, 2:1]), tolerance = 1e-6)
    expect_equal(predict(named, type = "score"), predict(fit, type = "score"), tolerance = 1e-6)
    expect_equal(checkStages(named)$estimate, checkStages(fit)$estimate[2:1, ])
    expect_equal(coef(named)[["tau[1,2,NE]"]], coef(fit)[["tau[2,2,NE]"]])
    expect_equal(tidy(relabelClasses(named, 2:1))[1:5], tidy(fit)[1:5])
    expect_output(print(summary(named)), "compare with class 2")
    expect_plot(plot(named, "difficulty"))
  }
  expect_within(tidy(bootstrapFit(named, 20, seed = 1))$mean[1:2], coef(named)[1:2], 0.2)
  fit <- fitSaltusMD(drvSim, drvItems, method = "ml", seed = 1)
  slopes <- function(fit) tidy(compareThreeStep(fit, ~x, data, seed = 1))$estimate
  expect_equal(slopes(relabelClasses(fit, 2:1)), -slopes(fit), tolerance = 1e-3)
  expect_refusal(relabelClasses(fit, c(1, 1)), "each of the 2 classes once")
  expect_refusal(relabelClasses(fit, names = "one"), "2 different names")
})

test_that("an item table holds the terms of tidy(), an item to a row", {
  term <- function(fit, name, ...) {
    unlist(tidy(fit, ...)[tidy(fit, ...)$term == name, 2:3], use.names = FALSE)
  }
  cell <- function(fit, row, name) {
    unlist(itemTable(fit)[row, paste0(name, c("", ".se"))], use.names = FALSE)
  }
  mixed <- fitMIRT(cbind(typed_data("graded", 400, 3, 1), x = typed_data("2pl", 400, 6, 1)[4:6]))
  expect_equal(cell(mixed, 2, "b3"), term(mixed, "b[i2,3]", form = "ab"))
  expect_equal(cell(mixed, 4, "b1"), term(mixed, "b[x.i4]", form = "ab"))
  expect_equal(cell(mixed, 4, "b2"), c(NA_real_, NA))
  two <- fitMIRT(typed_data("2pl", 400, 6), Q = simple_pattern(6, 2), seed = 1)
  expect_named(itemTable(two), c("item", "type", "a.A", "a.A.se", "a.B", "a.B.se", "d", "d.se"))
  expect_equal(cell(two, 4, "a.B"), term(two, "a[i4,B]"))
  expect_equal(cell(lca_earth_fit(), 2, "class3.4"), term(lca_earth_fit(), "p[item2,4,3]"))
  expect_equal(cell(lca_cheating_fit(), 3, "class2"), term(lca_cheating_fit(), "p[FRAUD,2,2]"))
  bayes <- shared_saltus_fits$bayes
  expect_equal(cell(bayes, 2, "difficulty"), term(bayes, "beta[CO_NE_NA]"))
  ml <- fitSaltusMD(drvSim, drvItems, method = "ml", seed = 1)
  expect_equal(cell(ml, 1, "difficulty"), term(ml, "b[(Intercept)]"))
})
