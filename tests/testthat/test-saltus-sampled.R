# Wide traits that correlate 0.9, and hard items: where expectation propagation is at its worst.
wide_traits <- function(traits, n = 1500) {
  items <- data.frame(dimension = rep(seq_len(traits), each = 4), group = 1)
  answers <- simulateSaltus(n, items,
    classes = 1, sd = 3, cor = 0.9, beta = rep(c(3.5, 4, 5, 5.5), traits), seed = 1
  )
  list(answers = answers, items = items)
}

test_that("sampling corrects the log-likelihood, estimates and errors to those of the grid", {
  data <- wide_traits(3, 3000)
  fit <- function(...) quick_saltus(data$answers, data$items, classes = 1, rivals = FALSE, ...)
  grid <- fit(integration = "grid")
  ep <- fit(integration = "ep")
  expect_within(ep$logLik, grid$logLik, 3 * ep$logLik.se)
  expect_lte(ep$logLik.se, 0.3)
  expect_within(coef(ep), coef(grid), 0.25 * tidy(grid)$std.error)
  expect_within(tidy(ep)$std.error / tidy(grid)$std.error, 1, 0.06)
  expect_match(printed(ep), "(integration error", fixed = TRUE)
  expect_no_match(printed(grid), "integration error")
  expect_equal(c(glance(grid)$logLik.se, glance(ep)$logLik.se), c(0, ep$logLik.se))

  rows <- seq_len(3000)
  by_person <- function(model) {
    person_log_likelihood(model, t(coef(grid)), fitted_persons(grid))(rows)
  }
  expect_within(sum(by_person(ep$model)), grid$logLik, 1)
  expect_within(by_person(ep$model), by_person(grid$model), 0.05)
})

test_that("the sampled gradient is the grid's, in every kind of model", {
  withr::local_seed(1)
  cases <- list(
    saltus_case(3, itemType = "2pl", missing = 0.1, covariates = TRUE),
    saltus_case(2, categories = 3, testlet = c(1, 1, 1, NA, 2, NA, 2, NA, NA, NA, NA, NA)),
    saltus_case(2, guessing = 0.2, also_on = cbind(1:2, 2:1))
  )
  for (case in cases) {
    exact <- case_objective(case, c(0.9, 1.1, 0.7))
    case$model$integration <- "ep"
    cheap <- call_saltus(saltus_objective_cpp, case$model, case$persons, exact$x, new_run(1, 1))
    copies <- matrix(exact$x, length(exact$x), 200)
    gap <- call_saltus(saltus_correction_cpp, case$model, case$persons, copies, new_run(1, 1))
    error <- cheap$gradient - exact$gradient
    expect_within(gap, error, 0.25 * max(abs(error)))
  }
})

test_that("four dimensions beat the three that they hold, as in IRT", {
  data <- wide_traits(4, 3000)
  four <- quick_saltus(data$answers, data$items, classes = 1)
  three <- quick_saltus(data$answers, transform(data$items, dimension = pmin(dimension, 3)),
    classes = 1
  )
  irt <- fitMIRT(data$answers,
    Q = split(names(data$answers), data$items$dimension), itemType = "rasch", seed = 1
  )
  expect_within(four$logLik, irt$logLik, 3 * sqrt(four$logLik.se^2 + irt$logLik.se^2))
  expect_lt(BIC(four), BIC(three))
  expect_equal(anova(three, four)$logLik.se, c(0, four$logLik.se))
  expect_match(printed(checkStages(four)), "logLik.se is the integration error")
})

test_that("draws are corrected too", {
  skip_on_cran()
  data <- wide_traits(3, 3000)
  fit <- function(integration) {
    fitSaltusMD(data$answers, data$items, classes = 1, integration = integration, seed = 1)
  }
  grid <- tidy(fit("grid"))
  expect_within(coef(fit("ep")), grid$estimate, 0.3 * grid$std.error)
})
