test_that("every engine scores, refits and simulates the model that it fitted", {
  withr::local_seed(2)
  data <- data.frame(lapply(earthSim[1:400, 1:6], function(x) pmin(as.integer(x), 3L)))
  course <- course_of(data, rep(1:2, 3), testlet = list(1:2))
  forms <- list(
    new_form(family = "lca", classes = 2, link = "partial"), new_form(density = "symmetric"),
    new_form(traits = "groups"), new_form(classes = 3, density = "points", traits = "groups"),
    new_form(classes = 2, density = "points", differ = "items", testlets = "given"),
    new_form(classes = 2, differ = "items", groups = "groups", slopes = "equal"),
    new_form(family = "saltus", classes = 2, groups = "groups", slopes = "equal", link = "partial")
  )
  many <- subset_responses(course$responses, rep(1:400, 100))
  for (form in forms) {
    engine <- form_engine(form, course)
    solution <- engine$search(engine$build(form, course), course, NULL, 2L)
    expect_within(sum(engine$rows(solution, course$responses)), solution$logLik, 0.5)
    expect_within(engine$refit(solution, course$responses), solution$logLik, 0.5)
    many$codes[] <- engine$draw(solution, 40000)
    pattern <- vctrs::vec_group_id(many$codes)
    distinct <- subset_responses(many, !duplicated(pattern))
    expected <- 40000 * exp(engine$rows(solution, distinct))
    z <- ((tabulate(pattern) - expected) / sqrt(expected))[expected > 20]
    expect_within(c(mean(z), sd(z)), c(0, 1), 0.25)
  }
})

test_that("a mixture with shifts tied by group is the Saltus model", {
  withr::local_seed(3)
  groups <- rep(1:2, 4)
  data <- simulateSaltus(500, data.frame(dimension = "trait", group = groups), categories = 3)
  course <- course_of(data[1:8], groups)
  form <- new_form(classes = 2, groups = "groups", slopes = "equal", link = "partial")
  forms <- list(change_form(form, differ = "items"), change_form(form, family = "saltus"))
  fits <- lapply(forms, function(form) {
    engine <- form_engine(form, course)
    engine$search(engine$build(form, course), course, NULL, 6L)
  })
  expect_equal(fits[[1]]$npar, fits[[2]]$npar)
  expect_within(fits[[1]]$logLik, fits[[2]]$logLik, 0.3)
})

test_that("groups and testlets are found where they are, and not elsewhere", {
  withr::local_seed(4)
  trait <- rep(1:2, 6)
  two <- course_of(draw_binary(1.8 * matrix(rnorm(1600), 800)[, trait]))
  found <- max.col(two$sets$found2[paste0("V", 1:12), ])
  expect_identical(c(vctrs::vec_group_id(found)), trait)
  expect_length(two$testlets, 0)
  levels <- matrix(1.4 * rnorm(800), 800, 12)
  levels[, c(2, 7, 3, 4, 9)] <- levels[, 1:5] + matrix(rnorm(1600, 0, 1.8), 800)[, c(1, 1, 2, 2, 2)]
  testlet <- course_of(draw_binary(levels))$testlets$testlets1
  expect_setequal(unname(split(names(testlet), testlet)), list(c("V2", "V7"), c("V3", "V4", "V9")))
  expect_equal(testlet_cost(testlet), 2 * log(choose(12, 2) * choose(10, 3) / 2))
  expect_identical(split_in_two(c(1, 9, 1.2, 8, 0.7, 30)), c(1L, 2L, 1L, 1L, 1L, 2L))
})

test_that("every kind gets a form that uses each structure that is given", {
  skip_on_cran()
  withr::local_seed(5)
  Q <- data.frame(dimension = rep(c("a", "b"), each = 6), group = rep(1:2, 6))
  levels <- matrix(1.3 * rnorm(500), 500, 12)
  levels[, 1:4] <- levels[, 1:4] + matrix(rnorm(1000, 0, 1.3), 500)[, c(1, 1, 2, 2)]
  race <- run_race(course_of(draw_binary(spread_items(levels)), Q = Q, testlet = list(1:2, 3:4)))
  for (structure in c("groups", "dimensions", "given")) {
    users <- Filter(function(runner) structure %in% runner$form, race$runners)
    expect_setequal(vapply(users, `[[`, "", "kind"), structure_kinds)
  }
  expect_match(race$finalists$dimensional$model, "^1 .*trait.*testlets$")
})

test_that("there is no verdict when a candidate fails", {
  race <- list2env(list(course = course_of(drvSim[1:100, 1:6]), step = identity))
  race$course$responses$weights[1] <- NaN
  expect_refusal(enter(race, new_form(family = "lca", classes = 2)), "no verdict", "2 classes")
})

test_that("indicators are cut at their weighted quantiles, whatever their scale", {
  x <- data.frame(a = c(3, 1, 2, 2, 10, 4, NA, 7), id = letters[1:8], w = c(1, 1, 1, 1, 5, 1, 1, 1))
  expect_identical(cutIndicators(x, "a", 2)$a, c(2L, 1L, 1L, 1L, 2L, 2L, NA, 2L))
  expect_identical(cutIndicators(x, "a", 2, "w")$a, c(1L, 1L, 1L, 1L, 2L, 1L, NA, 2L))
  expect_identical(cutIndicators(transform(x, a = log(a)), "a", 3), cutIndicators(x, "a", 3))
  expect_identical(cutIndicators(x, "a")$id, x$id)
  expect_refusal(cutIndicators(x, "id"), "\"id\"")
})

test_that("no more persons are asked for where as many as can count have raced", {
  withr::local_seed(6)
  course <- course_of(draw_binary(matrix(rnorm(2500), 2500, 50)))
  expect_equal(course$persons, 2000)
  expect_identical(persons_needed(list(course = course), NULL, structure_kinds[1:2], 1, 1), Inf)
})

test_that("a leader whose SD runs off gives way to the next of its kind that still leads", {
  runner <- function(kind, criterion, sd) list(kind = kind, criterion = criterion, sd = sd)
  fit <- function(runner) {
    list(coefficients = c("sd[2,F1]" = runner$sd), unbounded = if (runner$sd > 30) "sd[2,F1]")
  }
  settled <- function(second) {
    runners <- list(
      wild = runner("mixed", 0, 2e5), tame = runner("mixed", second, 2),
      trait = runner("dimensional", 20, 1)
    )
    finalists <- list(dimensional = runners$trait, mixed = runners$wild)
    fit_finalists(list(runners = runners, finalists = finalists), fit)
  }
  expect_named(settled(10)$runners, c("tame", "trait"))
  expect_length(runaway_traits(settled(10)$fits$mixed), 0)
  expect_equal(runaway_traits(settled(30)$fits$mixed), "sd[2,F1]")
})

test_that("classes that never give some answer keep their verdict", {
  votes <- read_reference("structures", "k_votes.csv")
  result <- compareStructures(votes[names(votes) != ".group"], reps = 0, seed = 1)
  expect_equal(result$verdict, "mixed")
  expect_match(printed(result), "a\\s+weak\\s+prior\\s+keeps\\s+some\\s+terms\\s+finite")
})
