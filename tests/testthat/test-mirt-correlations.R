answers <- fciSim[1:600, ]

test_that("item correlations are Pearson's, plain, pairwise and partial", {
  expect_within(itemCorrelations(answers), cor(answers), 1e-10)
  holed <- replace(answers, cbind(1:300, 1:30), NA)
  expect_within(itemCorrelations(holed), cor(holed, use = "pairwise"), 1e-10)
  residuals <- resid(lm(as.matrix(answers) ~ rowSums(answers)))
  expect_within(itemCorrelations(answers, partial = TRUE), cor(residuals), 1e-10)
  counts <- rep(1:3, 200)
  expect_equal(
    itemCorrelations(answers, TRUE, weights = counts),
    itemCorrelations(answers[rep(1:600, counts), ], TRUE)
  )
  expect_equal(nrow(tidy(itemCorrelations(answers))), 435)
  expect_output(print(itemCorrelations(answers, TRUE)), "given the total")
})

test_that("networks draw for items and scores, with or without links", {
  skip_if_not_installed("igraph")
  expect_plot(plot(itemCorrelations(answers, TRUE), groups = fciPrinciples$items$block))
  expect_plot(plot(itemCorrelations(answers), threshold = 0.99))
  expect_refusal(plot(itemCorrelations(answers), groups = 1:2), "30 labels")
  fit <- quiet_fit(answers, 2, rotation = "oblimin", starts = 1)
  expect_within(scoreCorrelations(fit), cor(predict(fit)), 1e-10)
  expect_plot(plot(fit, type = "network"))
})

test_that("parallel analysis finds the number of traits, and none in noise", {
  data <- typed_data("graded", n = 600, items = 12, traits = 3)
  analysis <- parallelAnalysis(data, reps = 20, seed = 1)
  expect_equal(analysis$factors, 3)
  expect_equal(tidy(analysis)$observed, eigen(cor(data))$values)
  expect_equal(analysis$uniquenesses, factanal(data, 3)$uniquenesses, tolerance = 1e-4)
  expect_output(print(analysis), "Classical factor analysis")
  expect_plot(plot(analysis))
  noise <- parallelAnalysis(withr::with_seed(1, matrix(rbinom(2400, 1, 0.5), 300)), 20, seed = 1)
  expect_equal(noise$factors, 0)
  expect_output(print(noise), "no factor is suggested")
})

test_that("parallel analysis takes what schools do to single items for chance", {
  data <- school_data(500, 12, 5, schools = 10, item_sd = 1, slope = 0, seed = 1)
  data$school <- attr(data, "school")
  expect_gt(parallelAnalysis(data, 20, items = 1:12, seed = 1)$factors, 0)
  clustered <- parallelAnalysis(data, 20, cluster = "school", seed = 1)
  expect_equal(clustered$factors, 0)
  expect_output(print(clustered), "Clusters: +10")
  real <- school_data(500, 12, 5, schools = 10, item_sd = 0.5, seed = 1)
  expect_equal(parallelAnalysis(real, 20, cluster = data$school, seed = 1)$factors, 1)
  skip_if_not_installed("survey")
  design <- survey::svydesign(~school, weights = rep(1, 500), data = data)
  expect_equal(tidy(parallelAnalysis(design, 20, items = 1:12, seed = 1)), tidy(clustered))
  replicated <- parallelAnalysis(survey::as.svrepdesign(design), 20, items = 1:12, seed = 1)
  expect_within(tidy(replicated)$threshold[1] / tidy(clustered)$threshold[1], 1, 0.15)
})
