off_diagonal <- function(x) cor(x)[lower.tri(diag(ncol(x)))]

test_that("categorical data have the groups, distance and correlations asked for", {
  data <- taxo_example(n = 2000, d = 1.5, within = c(0.1, 0.4), g = 0.3, quantiles = TRUE)
  groups <- split(data[1:4], data$group)
  expect_equal(nrow(groups[[2]]), 500)
  expect_within(colMeans(groups[[2]]) - colMeans(groups[[1]]), 1.5, 0.01)
  expect_within(off_diagonal(groups[[1]]), 0.1, 0.05)
  expect_within(off_diagonal(groups[[2]]), 0.4, 0.05)
})

test_that("dimensional data correlate like their categorical twin", {
  expect_within(off_diagonal(taxo_example("dimensional", 2000, g = 0.5)[1:4]), 0.75 / 1.75, 0.03)
  expect_within(off_diagonal(taxo_example("dimensional", 2000, correlation = 0.7)[1:4]), 0.7, 0.02)
  expect_equal(sum(taxo_example("dimensional")$group == 2), 100)
})

test_that("g-and-h scores have mean 0 and variance 1", {
  for (shape in list(c(0, 0), c(0.5, 0), c(0, 0.2), c(-0.4, 0.15))) {
    moment <- function(power) {
      integrate(function(z) taxo_g_and_h(z, shape[1], shape[2])^power * dnorm(z), -25, 25)$value
    }
    expect_within(c(moment(1), moment(2)), 0:1, 1e-5)
  }
})

test_that("ordinal data have the categories asked for, and bad arguments are refused", {
  expect_equal(sort(unique(taxo_example(categories = 4)$x1)), 1:4)
  expect_refusal(simulateIndicators("cat"), "structure")
  expect_refusal(simulateIndicators(correlation = 0.5), "within")
  expect_refusal(simulateIndicators(indicators = 1), "indicators")
  expect_equal(dim(simulateIndicators(n = 10, baseRate = 0.01)), c(10, 5))
})

# One factor can match any three positive correlations, so only simulation noise remains.
test_that("comparison data keep the marginals and correlations", {
  for (categories in list(NULL, 4)) {
    data <- taxo_example(n = 1500, indicators = 3, g = 0.5, within = 0.25, categories = categories)
    fit <- quick_taxo(data, "group", samples = 10)
    expect_alike <- function(drawn, original) {
      expect_true(all(drawn$x2 %in% original$x2))
      expect_within(ecdf(drawn$x2)(original$x2), ecdf(original$x2)(original$x2), 0.015)
      expect_within(off_diagonal(drawn[1:3]), off_diagonal(original[1:3]), 0.02)
    }
    expect_alike(simulate(fit, structure = "dimensional", n = 1e5, seed = 1), data)
    taxa <- simulate(fit, structure = "categorical", n = 1e5, seed = 1)
    expect_within(mean(taxa$group == 2), 0.25, 0.01)
    for (side in 1:2) expect_alike(taxa[taxa$group == side, ], data[data$group == side, ])
  }
})

test_that("comparison data keep two factors, and a column that is constant in a group", {
  data <- cbind(taxo_example("dimensional", 1500)[1:3], taxo_example(n = 1500, seed = 2))
  names(data) <- c(letters[1:7], "group")
  data$g[data$group == 1] <- -5
  fit <- quick_taxo(data, "group", samples = 10)
  drawn <- simulate(fit, structure = "categorical", n = 1e5, seed = 1)
  expect_within(off_diagonal(drawn), off_diagonal(data), 0.05)
  expect_true(all(drawn$g[drawn$group == 1] == -5))
})
