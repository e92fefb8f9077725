test_that("pairs of answers that are rare give no false direct effects", {
  rates <- lca_level_rates(12, function() {
    classes <- sample(2, 200, TRUE)
    data <- lca_level_answers(classes, 6, cuts = c(-1.5, 0, 1.5))
    tests <- tidy(checkFit(lca_level_fit(data, classes, 6, type = "nominal"), 0), "direct")
    c(any = min(tests$p.adjusted) < 0.01, each = mean(tests$p.value < 0.05))
  })
  expect_lt(rates[["any"]], 0.1)
  expect_lt(rates[["each"]], 0.07)
})

test_that("a score test in a large sample is the likelihood-ratio test, and leaves the seed alone", {
  withr::local_seed(3)
  data <- lca_level_answers(sample(2, 5000, TRUE), 5, 0.75)
  data$X2[1:250] <- data$X1[1:250]
  fit <- fitLCA(data, 2, starts = 3, bayesConstant = 0, seed = 1)
  seed <- .Random.seed
  test <- lca_direct_tests(fit, cbind(1, 2))
  expect_identical(.Random.seed, seed)
  ratio <- anova(fit, update(fit, direct = c("X1", "X2")))$statistic[2]
  expect_gt(ratio, 4)
  expect_equal(test$statistic, ratio, tolerance = 0.1)
})

test_that("the shortfall is two thirds of each gap, in any basis", {
  basis <- matrix(c(2, 1, 0, -1, 3, 1, 0.5, 0, 1), 3)
  turn <- function(variances) basis %*% diag(variances) %*% t(basis)
  expect_equal(variance_shortfall(turn(c(4, 1, 3)), turn(c(1, 2, 0))), turn(c(2, 0, 2)))
})

test_that("a small class without a rare outcome is no evidence of a difference", {
  withr::local_seed(1)
  classes <- rep(1:2, c(185, 15))
  data <- lca_level_answers(classes, 12, 0.95)
  data$rare <- factor(seq_len(200) <= 15)
  fit <- lca_level_fit(data, classes, 12)
  p <- function(se) suppressWarnings(fitDistal(fit, rare ~ 1, data, se = se))$test$p.value
  expect_gt(fisher.test(classes, data$rare)$p.value, 0.5)
  expect_lt(p("sandwich"), 0.001)
  expect_gt(p("corrected"), 0.1)
})

test_that("ML gives no test of a skewed outcome that has bent its classes", {
  withr::local_seed(1)
  classes <- sample(2, 400, TRUE)
  data <- cbind(lca_level_answers(classes, 6, 0.75), skewed = rexp(400), y = rnorm(400, classes))
  fit <- lca_level_fit(data, classes, 6)
  expect_warning(bent <- fitDistal(fit, ~skewed, data, correction = "ML"), "not normal")
  expect_gt(bent$test$statistic, 10)
  expect_true(is.na(bent$test$p.value))
  expect_output(print(bent), "tests are left")
  expect_gt(fitDistal(fit, ~skewed, data)$test$p.value, 0.05)
  expect_lt(expect_silent(fitDistal(fit, ~y, data, correction = "ML"))$test$p.value, 0.001)
})

test_that("step 3 counts only the clusters that it uses", {
  fit <- fitLCA(earthSim, 2, 1:9, cluster = "classroom", starts = 3, seed = 1)
  data <- earthSim
  data$age[!data$classroom %in% unique(data$classroom)[1:6]] <- NA
  result <- fitDistal(fit, ~age, data)
  expect_equal(result$df, 5)
  expect_lte(max(term_df(result), result$test$df.residual), 5)
})

test_that("a simulated p-value at its floor is stated as a bound", {
  expect_identical(
    state_simulated_p(c(1 / 21, 2 / 21, 1 / 2001), c(20, 20, 2000)),
    c("p <= 0.048", "p = 0.095", "p < 0.001")
  )
})

test_that("the chi-square p-value is given only where L2 has that distribution", {
  withr::local_seed(1)
  data <- cbind(lca_level_answers(sample(2, 330, TRUE), 6, 0.78), school = 1:10)
  p <- function(...) checkFit(fitLCA(data, 2, ..., starts = 3, seed = 1), 0)$p.chisq
  expect_true(is.na(p(1:6)))
  expect_false(is.na(p(1:4)))
  expect_true(is.na(p(1:4, cluster = "school")))
  fit <- fitLCA(data, 2, 1:6, starts = 3, seed = 1)
  at_truth <- replicate(400, {
    drawn <- lca_sample_problem(fit, draw_sample(fit))
    lca_l2(drawn, em_point(drawn, fit$x))
  })
  bias <- lca_l2_bias(lca_problem_of(fit), fit$x, matrix(TRUE, 1, 6))
  expect_within(bias, mean(at_truth) - 63, 1.5)
})

test_that("a design effect from few clusters turns chi-square replicates into F", {
  withr::local_seed(1)
  noisy <- unlist(lca_with_design_noise(as.list(rchisq(20000, 5)), sum, 4))
  expect_equal(unname(quantile(noisy / 5, 0.95)), qf(0.95, 5, 20), tolerance = 0.03)
})

# Schools of unequal size, which differ in their classes.
level_schools <- function(count, persons = 480) {
  sizes <- round(persons * proportions(exp(0.7 * qnorm(ppoints(count)))))
  school <- rep(seq_len(count), sizes)
  logits <- matrix(rnorm(3 * count, 0, 0.6), count)[school, ] - log(rexp(3 * length(school)))
  list(school = school, classes = max.col(t(t(logits) + log(c(0.45, 0.33, 0.22)))))
}

level_step_three <- function(classes, school = seq_along(classes), own = FALSE, correction = "ML") {
  n <- length(classes)
  shared <- function(sd) rnorm(max(school), 0, sd)[school]
  data <- cbind(
    lca_level_answers(classes, 8), school, x = rnorm(n) + shared(0.5), w = shared(1),
    f = factor(sample(3, n, TRUE)), y = rnorm(n) + shared(0.5),
    grade = cut(rnorm(n) + shared(0.4), c(-Inf, -0.3, 0.5, 1.3, Inf))
  )
  cluster <- if (anyDuplicated(school)) "school"
  fit <- lca_level_fit(data, classes, 8, cluster = if (!own) cluster)
  cluster <- if (own) cluster
  step <- fitThreeStep(fit, ~ x + w + f, data, correction = correction, cluster = cluster)
  distal <- lapply(c(y ~ 1, y ~ w + x, grade ~ 1), \(f) fitDistal(fit, f, data, cluster = cluster))
  slopes <- tidy(step)
  means <- tidy(distal[[1]])
  c(
    step$tests$p.value < 0.05, tapply(slopes$p.value < 0.05, slopes$term, mean)[c("x", "w")],
    vapply(distal, function(result) result$test$p.value < 0.05, TRUE),
    tidy(distal[[2]], type = "slopes")$p.value < 0.05, mean(means$conf.low * means$conf.high > 0),
    5 * (length(step$direct$found) > 0)
  )
}

test_that("step 3 holds its level with few schools, and with few persons", {
  skip_unless_slow()
  for (count in c(10, 30)) {
    rates <- lca_level_rates(300, function() {
      with(level_schools(count), level_step_three(classes, school, own = count == 10))
    })
    expect_lt(max(rates), 0.09)
  }
  rates <- lca_level_rates(900, function() {
    classes <- sample(3, 150, TRUE, c(0.45, 0.33, 0.22))
    level_step_three(classes, correction = sample(c("ML", "BCH"), 1))
  })
  expect_lt(max(rates), 0.09)
})

test_that("checks of fit hold their level in sparse tables", {
  skip_unless_slow()
  for (cuts in list(0, c(-1.5, 0, 1.5))) {
    rates <- lca_level_rates(200, function() {
      classes <- sample(2, 150, TRUE)
      fit <- lca_level_fit(lca_level_answers(classes, 6, cuts = cuts), classes, 6, type = "nominal")
      check <- checkFit(fit, 39, threads = 1)
      c(
        check$p.value <= 0.05, mean(tidy(check)$p.value <= 0.05),
        5 * (min(check$direct$p.adjusted) < 0.01)
      )
    })
    expect_lt(max(rates), 0.09)
  }
})

test_that("checks of fit, transitions and the bootstrap test hold their level with 10 schools", {
  skip_unless_slow()
  rates <- lca_level_rates(200, function() {
    sample <- level_schools(10)
    school <- sample$school
    first <- pmin(sample$classes, 2)
    second <- ifelse(runif(length(school)) < rbeta(10, 7.5, 2.5)[school], first, 3 - first)
    fits <- lapply(list(first, second), function(classes) {
      lca_level_fit(cbind(lca_level_answers(classes, 6), school), classes, 6, cluster = "school")
    })
    check <- checkFit(fits[[1]], 39, threads = 1)
    stay <- confint(fitTransitions(fits))[c("trans[1,1,1]", "trans[1,2,2]"), ]
    slopes <- confint(fitTransitions(fits, ~w, data.frame(w = rnorm(10)[school])))
    slopes <- slopes[endsWith(rownames(slopes), "w]"), ]
    data <- lca_level_answers(first[1:150], 6)
    c(
      check$p.value <= 0.05, mean(tidy(check)$p.value <= 0.05),
      mean(stay[, 1] > 0.75 | stay[, 2] < 0.75), mean(slopes[, 1] * slopes[, 2] > 0),
      tidy(compareClasses(fitLCA(data, 2:3, starts = 5), 39))$p.bootstrap[2] <= 0.05
    )
  })
  expect_lt(max(rates), 0.1)
})

test_that("step 3 widens the intervals of a poorly defined class, and of no other", {
  withr::local_seed(1)
  widths <- function(n) {
    classes <- sample(3, n, TRUE, 4:2)
    data <- cbind(lca_level_answers(classes, 6, 0.8), x = rnorm(n, classes == 3))
    fit <- fitLCA(data, 3, 1:6, starts = 6, seed = 1)
    slopes <- tidy(fitThreeStep(fit, ~x, data, direct = "keep"))
    expect_equal(slopes$conf.low * slopes$conf.high > 0, slopes$p.value < 0.05)
    tables <- list(slopes, tidy(fitDistal(fit, x ~ 1, data)))
    sapply(tables, function(table) with(table, max((conf.high - conf.low) / std.error / 3.92)))
  }
  expect_gt(min(widths(300)), 1.08)
  expect_within(widths(5000), 1, 1e-4)
})
