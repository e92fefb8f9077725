pupils <- withr::with_seed(1, survey_sample_data())
traits <- withr::with_seed(1, survey_trait_data())
fit_pupils <- function(data = pupils, classes = 2, ...) {
  fitLCA(data, classes, 1:6, starts = 6, seed = 1, ...)
}
fitters <- list(
  lca = fit_pupils,
  mirt = function(data = pupils, ...) fitMIRT(data, items = 1:6, seed = 1, ...),
  saltus = function(data = pupils, ...) {
    fitSaltus(data, rep(1:2, 3), items = 1:6, classes = 1, method = "ml", seed = 1, ...)
  }
)

test_that("weights are read by one rule, and the printout says how", {
  type <- function(...) fit_pupils(...)$responses$weightType
  counts <- rep_len(1:3, nrow(pupils))
  expect_identical(type(weights = "w"), "sampling")
  expect_identical(type(weights = counts, weightType = "frequency"), "frequency")
  expect_identical(type(weights = counts, cluster = "school"), "sampling")
  expect_identical(type(weights = 10 * counts, weightType = "sampling"), "sampling")
  expect_refusal(fit_pupils(weights = counts), "could be frequencies or sampling weights")
  expect_output(print(fit_pupils(weights = counts, weightType = "frequency")), "s: +frequencies")
  expect_output(print(fit_pupils(weights = "w", cluster = "school")), "80 clusters; t on at most 79 df")
})

test_that("a column may be named by a formula", {
  named <- fit_pupils(weights = "w", cluster = "school")
  expect_equal(tidy(fit_pupils(weights = ~w, cluster = ~school)), tidy(named))
  data <- transform(pupils[1:6], g = rep_len(1:2, nrow(pupils)))
  expect_equal(coef(fitMIRT(data, group = ~g)), coef(fitMIRT(data, group = "g")))
  expect_equal(coef(fit_pupils(data, group = ~g)), coef(fit_pupils(data, group = "g")))
  expect_refusal(fit_pupils(cluster = ~ school + region), "more than the name of one column")
})

test_that("the items of a survey design are named, never guessed", {
  skip_if_not_installed("survey")
  design <- survey::svydesign(~school, strata = ~region, weights = ~w, data = pupils)
  items <- paste0("q", 1:6)
  for (data in list(subset(design, !is.na(q1)), survey::as.svrepdesign(design, "JKn"))) {
    for (fitter in list(fitMIRT, compareStructures, cutIndicators, parallelAnalysis)) {
      expect_refusal(fitter(data), "does not say which of its variables are items")
    }
    expect_refusal(fitLCA(data, 2), "which of its variables")
    expect_refusal(fitSaltus(data, rep(1:2, 3)), "which of its variables")
    expect_refusal(fitMIRT(data, Q = list(s = items[1:3]), general = TRUE), "which of its")
    expect_identical(rownames(fitMIRT(data, Q = list(trait = items))$slopes), items)
    saltus <- fitSaltus(data, stats::setNames(rep(1:2, 3), items), classes = 1, method = "ml")
    expect_identical(names(saltus$responses$coding), items)
  }
  waves <- fitLTA(design, 2, waves = list(items[1:3], items[4:6]), starts = 4, seed = 1)
  expect_equal(nobs(waves), nrow(pupils))
})

test_that("the scale of sampling weights, and the order of rows and clusters, change nothing", {
  moved <- transform(
    pupils, w = w * 1e7 / 3, school = paste("school", 100 - school)
  )[rev(seq_len(nrow(pupils))), ]
  for (fitter in fitters) {
    fit <- fitter(weights = "w", cluster = "school")
    other <- fitter(moved, weights = "w", cluster = "school")
    expect_equal(nobs(fit), nrow(pupils))
    expect_equal(tidy(other), tidy(fit), tolerance = 1e-3)
    expect_equal(
      BIC(other), -2 * fit$logLik + log(nobs(fit)) * fit$npar * fit$scaling, tolerance = 1e-6
    )
  }
})

test_that("copies of persons in one cluster add nothing", {
  for (fitter in fitters) {
    once <- fitter(cluster = seq_len(nrow(pupils)))
    thrice <- fitter(
      pupils[rep(seq_len(nrow(pupils)), 3), ], cluster = rep(seq_len(nrow(pupils)), 3)
    )
    expect_within(errors_of(thrice) / errors_of(once), 1, 0.01)
    expect_within(thrice$scaling / once$scaling, 3, 0.03)
  }
})

test_that("one class gives the survey package's proportions and errors, in every kind of design", {
  skip_if_not_installed("survey")
  stratified <- survey::svydesign(~school, strata = ~region, weights = ~w, data = pupils)
  designs <- list(
    stratified, subset(stratified, x > 0),
    survey::svydesign(~1, strata = ~region, weights = ~w, data = pupils),
    survey::svydesign(
      ~school, strata = ~region, weights = ~w, fpc = ~n, data = cbind(pupils, n = 10)
    )
  )
  for (design in designs) {
    expected <- survey::svymean(~q1, design)
    row <- tidy(fit_pupils(design, 1, bayesConstant = 0))[3, ]
    expect_equal(
      c(row$estimate, row$std.error), unname(c(coef(expected), survey::SE(expected))),
      tolerance = 1e-6
    )
  }
  by_columns <- fit_pupils(
    transform(pupils, school = school %% 4), weights = "w", cluster = "school", strata = "region"
  )
  expect_equal(tidy(by_columns), tidy(fit_pupils(stratified)))
})

test_that("the sandwich package gives the same clustered errors", {
  skip_if_not_installed("sandwich")
  pupils[3, 1:6] <- NA
  for (fitter in fitters) {
    fit <- fitter(pupils, weights = "w")
    expect_within(colSums(sandwich::estfun(fit)) * errors_of(fit), 0, 0.2)
    expect_equal(sandwich::sandwich(fit), vcov(fit), tolerance = 1e-3)
    clustered <- fitter(pupils, weights = "w", cluster = "school")
    expect_within(sqrt(diag(sandwich::vcovCL(fit, pupils$school))) / errors_of(clustered), 1, 2e-3)
  }
  step <- fitThreeStep(fit_pupils(pupils), ~x, pupils, se = "sandwich")
  expect_equal(sandwich::sandwich(step), vcov(step))
  expect_refusal(sandwich::estfun(shared_saltus_fits$bayes), "Bayesian")
})

test_that("bootstraps resample clusters, and Bayesian draws take the design's spread", {
  ml <- fitSaltus(
    traits, rep(1:2, 4), classes = 1, weights = "w", cluster = "school", method = "ml"
  )
  plain <- fitSaltus(traits[1:8], rep(1:2, 4), classes = 1, method = "ml")
  expect_gt(mean(errors_of(ml) / errors_of(plain)), 1.3)
  expect_within(tidy(bootstrapFit(ml, 200, seed = 1))$std.error / errors_of(ml), 1, 0.17)
  bayes <- update(ml, method = "bayes", seed = 1)
  expect_within(errors_of(bayes) / errors_of(ml), 1, 0.1)
  expect_within(coef(bayes), coef(ml), errors_of(ml) / 3)
  skip_if_not_installed("loo")
  expect_refusal(loo::loo(bayes), "survey design")
})

test_that("the ratio test of one term agrees with its design-based Wald test", {
  free <- fitters$mirt(weights = "w", cluster = "school")
  row <- tidy(free)[7, ]
  held <- fitters$mirt(
    weights = "w", cluster = "school",
    fixed = c("d[q1]" = row$estimate + row$std.error, "mu[1,F1]" = 0)
  )
  test <- anova(held, free)[2, ]
  expect_within(test$statistic, 1, 0.05)
  expect_equal(test$p.value, pf(test$statistic, 1, test$df.residual, lower.tail = FALSE))
  expect_within(test$df.residual, term_df(free)[7], 3)
  expect_gt(test$scaling, 1.5)
  expect_refusal(anova(held, fitters$mirt(weights = "w")), "same survey design")
})

test_that("step 3 follows the design of step 1", {
  fit <- fit_pupils(weights = "w", cluster = "school")
  step <- fitThreeStep(fit, ~x, pupils)
  expect_equal(c(nobs(step), step$df), c(nrow(pupils), 79))
  expect_equal(vcov(fitThreeStep(fit, ~x, pupils, cluster = "school")), vcov(step))
  expect_refusal(fitThreeStep(fit, ~x, pupils, cluster = "region"), "Leave out `cluster`")
  expect_refusal(fitThreeStep(fit, ~x, pupils, se = "hessian"), "ignores")
  expect_gt(
    errors_of(step)[1], 1.15 * errors_of(fitThreeStep(fit_pupils(weights = "w"), ~x, pupils))[1]
  )
  expect_output(print(fitDistal(fit, x ~ 1, pupils)), "80 clusters")
  expect_within(
    tidy(compareThreeStep(fit, ~x, pupils, seed = 1))$std.error[2] / errors_of(step)[2], 1, 0.1
  )
})

test_that("checks and comparisons allow for the design", {
  rows <- rep(seq_len(400), 4)
  for (fitter in fitters) {
    check <- checkFit(fitter(pupils[rows, ], cluster = rows), seed = 1)
    expect_within(check$designEffect, 4, 0.05)
    expect_output(print(check), "Design effect")
  }
  once <- glance(checkFit(fitters$mirt(pupils[1:400, ])))
  expect_within(
    glance(checkFit(fitters$mirt(pupils[rows, ], cluster = rows)))$M2 / once$M2, 1, 0.01
  )
  fits <- fit_pupils(pupils[rows, ], 1:4, cluster = rows)
  expect_equal(which.min(glance(fits)$BIC), 2)
  expect_output(print(bootstrapLRT(fits[["2"]], fits[["3"]], 3, seed = 1)), "Design effect")
  result <- compareStructures(
    traits, weights = "w", cluster = "school", classes = 3, factors = 1, reps = 1, seed = 1
  )
  expect_identical(tidy(result)$kind[which.min(tidy(result)$BIC)], "dimensional")
  expect_equal(
    result$scaling, fitMIRT(traits, weights = "w", cluster = "school")$scaling, tolerance = 1e-3
  )
  expect_equal(nobs(result), nrow(traits))
})

test_that("bad designs are named", {
  expect_refusal(fit_pupils(weights = replace(pupils$w, 5, -1)), "-1 in row 5")
  expect_refusal(fit_pupils(weights = replace(pupils$w, 5, NA)), "NA in row 5")
  expect_refusal(
    fit_pupils(cluster = replace(pupils$school, 5, NA)), "`cluster` is missing in row 5"
  )
  expect_refusal(fit_pupils(cluster = rep(1, nrow(pupils))), "one value")
  few <- pupils$school %% 3
  rasch <- fitters$mirt(itemType = "rasch", cluster = few)
  expect_warning(table <- anova(rasch, fitters$mirt(cluster = few)), "too few clusters")
  expect_true(is.na(table$p.value[2]))
  expect_warning(
    fitThreeStep(fit_pupils(cluster = few), ~ factor(region %% 5), pupils), "too few clusters"
  )
  skip_if_not_installed("survey")
  lonely <- transform(pupils, region = ifelse(school == 1, "north", region))
  expect_refusal(
    fit_pupils(lonely, cluster = "school", strata = "region"), "\"north\" has only one cluster"
  )
  design <- survey::svydesign(~school, strata = ~region, weights = ~w, data = lonely)
  expect_refusal(fit_pupils(design), "only one PSU")
  expect_refusal(fit_pupils(design, weights = "w"), "leave out `weights`")
  fit <- withr::with_options(list(survey.lonely.psu = "adjust"), fitters$mirt(design))
  expect_true(all(errors_of(fit) > 0))
})

test_that("the ELS data give Mplus's weighted errors, and the survey package's", {
  skip_if_not_installed("survey")
  data <- read_reference("mixtures", "els_math.csv")
  values <- read_reference("mixtures", "values.csv")
  fit <- function(...) {
    fitLCA(
      data, 4, grep("^bys", names(data)), weights = "weight", bayesConstant = 0, starts = 10,
      seed = 1, ...
    )
  }
  fits <- list(
    weights4 = fit(), survey_clusters = fit(cluster = paste(data$stratum, data$psu)),
    survey_strata = fit(cluster = "psu", strata = "stratum")
  )
  # Mplus's weights sum to 12,146, since it also counts the rows of weight 0.
  for (case in names(fits)) {
    known <- function(pattern) values[values$case == case & grepl(pattern, values$quantity), ]
    # The reference's classes are in another order.
    table <- tidy(relabelClasses(fits[[case]], c(3, 4, 2, 1)))
    table <- table[table$category %in% "1", ]
    errors <- table$std.error / (table$estimate * (1 - table$estimate))
    expect_within(errors, known("^se logit")$value, known("^se logit")$tolerance)
    expect_within(fits[[case]]$scaling * 12146 / nobs(fits[[case]]), known("^scaling")$value, 0.005)
  }
  expect_equal(
    vapply(fits, function(fit) fit$responses$survey$df, 0), c(Inf, 711, 355), ignore_attr = TRUE
  )
  expect_within(fits$weights4$logLik * 12146 / nobs(fits$weights4), -45812.591, 0.005)
})

test_that("TIMSS gives TAM's weighted estimates and their jackknife errors", {
  skip_if_not_installed("survey")
  data <- read_reference("saltus", "timss11.csv")
  items <- read_reference("saltus", "timss11_items.csv")$item
  replicates <- sapply(1:75, function(zone) ifelse(data$zone == zone, 2 * data$half, 1))
  design <- survey::svrepdesign(
    data = data, repweights = replicates, weights = ~weight, type = "other", scale = 1,
    rscales = rep(1, 75),
    combined.weights = FALSE, mse = TRUE
  )
  fit <- fitMIRT(design, items = items, itemType = "rasch")
  table <- tidy(fit)[c(1, 175:177), ]
  expect_equal(nobs(fit), 4668)
  expect_within(fit$logLik, -63239.91, 0.01)
  expect_within(table$estimate, c(0.93296, 1.2680, -0.9932, -1.4377), 2e-4)
  expect_within(table$std.error / c(0.0174, 0.1004, 0.1007, 0.1017), 1, 0.015)
})

test_that("intervals and tests hold their level in clustered samples with informative weights", {
  skip_unless_slow()
  withr::local_seed(1)
  covers <- function(table, truth) table$conf.low < truth & truth < table$conf.high
  runs <- replicate(600, {
    data <- survey_sample_data()
    fit <- fitLCA(data, 2, 1:6, weights = "w", cluster = "school", starts = 4, threads = 1)
    fit <- relabelClasses(fit, order(-fit$probabilities$q1[, 2]))
    table <- tidy(fit)
    data_2 <- survey_trait_data()
    rasch <- fitMIRT(data_2, itemType = "rasch", weights = "w", cluster = "school", threads = 1)
    saltus <- fitSaltus(
      data_2, rep(1:2, 4), classes = 1, weights = "w", cluster = "school", chains = 1, threads = 1
    )
    c(
      share = covers(table[1, ], survey_truth$share),
      items = mean(
        covers(table[table$category %in% "1", ], c(rep(survey_truth$high, 6), survey_truth$low))
      ),
      # x is normal with variance 1.25 in both classes, and their means differ by 1.
      step3 = mean(
        covers(tidy(fitThreeStep(fit, ~x, data, reference = 2)), c(log(1.5) - 0.4, 0.8))
      ),
      distal = mean(covers(tidy(fitDistal(fit, x ~ 1, data)), 1:0)),
      irt = mean(covers(tidy(rasch)[8:16, ], c(1.4, seq(-1, 1, length.out = 8)))),
      bayes = mean(covers(tidy(saltus), c(1.4, seq(1, -1, length.out = 8)))),
      ratio = anova(rasch, update(rasch, itemType = "2pl"))$p.value[2] > 0.05,
      M2 = glance(checkFit(rasch))$p.value > 0.05
    )
  }) |> suppressWarnings(classes = "saltus_warning")
  expect_within(rowMeans(runs), 0.95, 0.02)
})

test_that("vcovCL() takes a formula, and vcovOPG() is right or refused", {
  skip_if_not_installed("sandwich")
  own <- transform(pupils, q1 = replace(q1, 3, NA))
  classes <- fitLCA(own, 2, 1:6, starts = 6, seed = 1)
  traits <- fitMIRT(own, items = 1:6)
  for (fit in list(classes, traits, fitThreeStep(classes, ~x, own))) {
    expect_equal(
      sandwich::vcovCL(fit, cluster = ~school), sandwich::vcovCL(fit, cluster = own$school)
    )
  }
  expect_refusal(sandwich::vcovOPG(classes), "terms that are all free")
  expect_equal(sandwich::vcovOPG(traits), vcov(traits, information = "outer"), tolerance = 0.01)
})
