direct_data <- function(n, effect, slope = 0) {
  withr::local_seed(1)
  x <- rnorm(n)
  k <- rbinom(n, 1, plogis(slope * x))
  data.frame(
    sapply(1:5, function(j) rbinom(n, 1, plogis(1.4 * (2 * k - 1) + (j == 1) * effect * x))), x
  )
}

test_that("step 3 finds a direct effect and leaves its item out, but finds no false one", {
  data <- direct_data(30000, 1)
  fit <- fitLCA(data, 2, 1:5, starts = 4, seed = 1)
  z <- function(result) abs(tidy(result)$statistic[2])
  expect_gt(z(fitThreeStep(fit, ~x, data, direct = "keep")), 4)
  result <- fitThreeStep(fit, ~x, data)
  expect_lt(z(result), 2)
  expect_output(print(result), "act directly on X1")
  clean <- direct_data(30000, 0, 1.5)
  expect_length(
    fitThreeStep(fitLCA(clean, 2, 1:5, starts = 4, seed = 1), ~x, clean)$direct$found, 0
  )
  modelled <- fitLCA(data[1:3000, ], 2, 1:5, direct = c("X1", "x"), starts = 4, seed = 1)
  expect_within(coef(modelled)[["direct[X1,x]"]], 1, 0.2)
  expect_lt(z(fitThreeStep(modelled, ~x, data[1:3000, ])), 2)
})

test_that("checkFit() suggests the direct effect that there is, and no other", {
  data <- direct_data(2000, 1)
  found <- function(fit, ...) paste(capture.output(print(checkFit(fit, ...))), collapse = " ")
  fit <- fitLCA(data, 2, 1:5, covariates = ~x, starts = 4, seed = 1)
  expect_match(found(fit, 0), 'list(c("X1", "x"))', fixed = TRUE)
  expect_match(found(update(fit, direct = c("X1", "x"))), "find no direct effect")
  mixed <- mixture_data(800)
  expect_match(found(quick_mixture(mixed, items = 4:9)), "find no direct effect")
  mixed$d1[1:250] <- mixed$b1[1:250]
  expect_match(found(quick_mixture(mixed, items = 4:9)), 'list(c("b1", "d1"))', fixed = TRUE)
})

test_that("adjusted outcomes match the weighted regressions on Mplus's weights", {
  maths <- read_reference("lca", "lsay_math.csv")
  fit <- fitLCA(maths, 4, 1:5, bayesConstant = 0, seed = 1)
  common <- fitDistal(fit, mathirt ~ female, maths, "modal", se = "sandwich")
  expect_within(unlist(tidy(common, type = "slopes")[2:3]), c(1.21388, 0.54656), 0.002)
  expect_within(common$test$statistic, 165.77052, 0.2)
  own <- tidy(update(common, interaction = TRUE), type = "slopes")
  expect_within(sort(own$estimate), c(-0.36764, 0.07038, 1.86697, 5.50508), 0.005)
  expect_within(sort(own$std.error), c(0.87825, 1.36251, 1.56762, 2.34574), 0.002)
})

test_that("adjusting removes a confounded difference, for several outcomes at once", {
  data <- direct_data(4000, 0, 1)
  withr::local_seed(2)
  data <- transform(
    data, y = x + rnorm(4000), pass = factor(rbinom(4000, 1, plogis(x))), noise = rnorm(4000)
  )
  data$y[1:500] <- NA
  fit <- fitLCA(data, 2, 1:5, starts = 4, seed = 1)
  raw <- fitDistal(fit, cbind(y, pass) ~ 1, data)
  expect_lt(max(raw$tests$p.adjusted), 1e-10)
  both <- fitDistal(fit, cbind(y, pass) ~ x, data)
  expect_gt(min(both$tests$p.adjusted), 0.05)
  expect_within(tidy(both, type = "slopes")$estimate, 1, 0.12)
  expect_equal(unname(vcov(both)[1:3, 1:3]), unname(vcov(fitDistal(fit, y ~ x, data))))
  # A covariate of pure noise leaves the errors as the core has them, step 1 included.
  for (name in c("y", "pass")) {
    adjusted <- fitDistal(fit, reformulate("noise", name), data)
    expect_equal(tidy(adjusted)$std.error, tidy(raw$outcomes[[name]])$std.error, tolerance = 0.005)
  }
  expect_refusal(fitDistal(fit, y ~ x, data, correction = "ML"), "ML takes none")
  expect_refusal(fitDistal(fit, y ~ y, data), "twice")
})

test_that("stepwise transitions agree with the joint model, and take unlike waves", {
  data <- mixture_data(1500, 2)
  data[1:100, 10:15] <- NA
  fits <- lapply(list(4:9, 10:15), function(items) {
    fit <- quick_mixture(data, items = items)
    relabelClasses(fit, order(tidy(fit)$estimate[tidy(fit)$kind == "rate"]))
  })
  steps <- fitTransitions(fits)
  joint <- quick_mixture(data, waves = list(4:9, 10:15), equal = character(), fitter = fitLTA)
  joint <- relabelClasses(joint, order(coef(joint)[term_names("rate", "c1", 1:2, 1)]))
  terms <- c("trans[1,1,1]", "trans[1,2,2]")
  expect_within(coef(steps)[terms], coef(joint)[terms], 0.005)
  expect_within(sqrt(diag(vcov(steps))[terms] / diag(vcov(joint))[terms]), 1, 0.1)
  expect_within(coef(steps)[terms], c(0.7, 0.8), 0.06)
  stages <- fitSaltus(drvSim[1:12], drvItems$group[1:12], method = "ml", rivals = FALSE, seed = 1)
  classes <- fitLCA(drvSim[13:24], 3, starts = 6, seed = 1)
  unlike <- fitTransitions(list(stages, classes))
  expect_equal(unlike$npar, 5)
  expect_equal(sum(coef(unlike)[term_names("trans", 1, 2, 1:3)]), 1)
  expect_plot(plot(unlike))
  expect_refusal(fitTransitions(list(stages, fits[[1]])), "differ in their rows")
})

test_that("the table of sizes stops at the true number, and stops its bootstrap early", {
  fits <- fitLCA(direct_data(600, 0)[1:5], 1:3, starts = 4, seed = 1)
  choice <- compareClasses(fits, seed = 1)
  table <- tidy(choice)
  expect_true(table$p.bootstrap[2] < 0.05 && table$p.bootstrap[3] > 0.05)
  expect_lt(max(table$reps[-1]), 99)
  text <- capture.output(print(choice))
  expect_match(paste(text, collapse = " "), "stops at 2")
  expect_match(grep("^ +2 ", text, value = TRUE), " <=0.048$")
  expect_match(grep("^ +3 ", text, value = TRUE), " 0.[0-9]+$")
  expect_false(any(grepl("LMR", c(text, names(table)))))
  expect_lt(tidy(compareClasses(fits, 0, lmr = TRUE))$p.LMR[2], 0.001)

  two <- fitLCA(direct_data(600, 0)[1:5], 1:2, starts = 4, seed = 1)
  two[[2]]$unbounded <- "p[X1,1,2]"
  for (result in list(compareClasses(two, seed = 1), bootstrapLRT(two, reps = 19, seed = 1))) {
    text <- paste(capture.output(print(result)), collapse = " ")
    expect_match(text, "cannot be chosen. The largest size before it without them is 1")
  }
  expect_output(print(bootstrapLRT(two[[1]], two[[2]], 19, seed = 1)), "<=0.050.*cannot be chosen")
})

test_that("the Lo-Mendell-Rubin test is the chi-square test where that one holds", {
  smaller <- fitLCA(direct_data(20000, 0)[1:5], 2, starts = 4, bayesConstant = 0, seed = 1)
  larger <- update(smaller, direct = list(c("X1", "X2"), c("X3", "X4")))
  ratio <- anova(smaller, larger)$statistic[2] / (1 + 1 / (2 * log(20000)))
  expect_within(lca_lmr_test(smaller, larger), pchisq(ratio, 2, lower.tail = FALSE), 0.02)
})

test_that("the tail of a weighted sum of chi-squares is right", {
  for (q in c(2, 6, 12, 25)) {
    expect_equal(
      chi_square_sum_tail(q, rep(1, 6)), pchisq(q, 6, lower.tail = FALSE), tolerance = 0.02
    )
  }
  weights <- c(2, 1.2, 1, 0.5, -0.4, -1)
  sums <- withr::with_seed(1, drop(weights %*% matrix(rchisq(6e5, 1), 6)))
  for (q in c(0, 5, 15)) expect_within(chi_square_sum_tail(q, weights), mean(sums > q), 0.015)
})

test_that("a 0/1 covariate is drawn as two points, and profiles have their intervals", {
  data <- transform(direct_data(600, 0), x = as.numeric(x > 0))
  fit <- fitLCA(data, 2, 1:5, starts = 4, seed = 1)
  expect_identical(levels(plot(fitThreeStep(fit, ~x, data))$data$at), c("0", "1"))
  expect_equal(plot(fit)$data$conf.low, subset(tidy(fit), category %in% "1")$conf.low)
})
