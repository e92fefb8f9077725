test_that("composite likelihoods, maxima, errors and scores match plain R", {
  withr::local_seed(1)
  for (fit in composite_fits()[if (identical(Sys.getenv("NOT_CRAN"), "true")) TRUE else 1:3]) {
    slow <- slow_composite(fit)
    fine <- if (ncol(fit$slopes) == 1) slow_composite(fit, step = 0.2) else slow
    expect_within(sum(fine), fit$logLik, 1e-3)
    if (mirt_has_traits(fit)) expect_within(na.omit(predict(fit)), attr(fine, "means"), 1e-4)
    if (identical(fit$model$by, "class")) {
      expect_within(na.omit(predict(fit, type = "prob")), attr(fine, "classes"), 1e-4)
    }
    # Along V c the log-likelihood is flat at the estimate, and its curvature is c'V c.
    vcov <- replace(vcov(fit), is.na(vcov(fit)), 0)
    contrast <- rnorm(ncol(vcov)) * (diag(vcov) > 0 & diag(vcov) < 0.25) / sqrt(diag(vcov) + 1e-12)
    move <- 0.01 * drop(vcov %*% contrast) / sqrt(sum(contrast * vcov %*% contrast))
    changes <- c(
      sum(slow_composite(fit, coef(fit) + move)), sum(slow_composite(fit, coef(fit) - move))
    ) - sum(slow)
    expect_within(diff(changes) / 0.02, 0, 0.02)
    expect_within(sum(changes) / 1e-4, -1, 0.02)
  }
})

test_that("persons' scores of the likelihood match plain R", {
  withr::local_seed(2)
  for (fit in composite_fits()[c("groups", "mixture", "testlet")]) {
    parts <- linearise(fit)
    direction <- 1e-5 * rnorm(ncol(parts$jacobian))
    change <- slow_composite(fit, coef(fit) + drop(parts$jacobian %*% direction)) -
      slow_composite(fit)
    expect_within(c(change), drop(parts$scores() %*% direction), 2e-7)
  }
})

test_that("the order of rows, columns and groups, and the threads, change nothing", {
  data <- composite_data()
  items <- c("b1", "b2", "b3", "g1", "o1")
  fit <- function(data, items, ...) {
    quiet_fit(
      data, items = items, itemType = c(o1 = "nested"), key = c(o1 = "B"), traitCovariates = ~x, ...
    )
  }
  first <- fit(data, items, group = "group")
  expect_identical(coef(fit(data, items, group = data$group, threads = 1)), coef(first))
  expect_within(
    coef(fit(data[600:1, ], rev(items), group = "group"))[names(coef(first))], coef(first), 1e-3
  )
  turned <- fit(data, items, group = factor(data$group, c("b", "a")))
  expect_within(
    c(turned$logLik, coef(turned)[["sd[a,F1]"]]), c(first$logLik, 1 / coef(first)[["sd[b,F1]"]]),
    1e-3
  )
  withr::local_options(saltus.simd = FALSE)
  expect_within(std_errors(vcov(fit(data, items, group = "group"))), std_errors(vcov(first)), 1e-5)
})

test_that("a covariate's origin and unit change only its own terms", {
  data <- transform(composite_data(), year = 2000 + x / 10, income = 1e5 * x)
  fit <- function(covariates) quiet_fit(data, items = c(1:3, 8:9), traitCovariates = covariates)
  plain <- tail(tidy(fit("x")), 1)
  for (name in c("year", "income")) {
    other <- fit(name)
    unit <- c(year = 0.1, income = 1e5)[[name]]
    expect_true(other$converged)
    expect_equal(predict(other, data), predict(other))
    expect_equal(any(grepl("measured from", capture.output(other))), name == "year")
    expect_within(unlist(tail(tidy(other), 1)[2:3]) * unit, unlist(plain[2:3]), 1e-3)
  }
})

test_that("anchors put a new form on the old scale", {
  withr::local_seed(3)
  form <- function(mean, sd, items) {
    theta <- rnorm(3000, mean, sd)
    y <- sapply(items, function(j) rbinom(3000, 2, plogis(1.3 * theta + (j - 6) / 4)))
    as.data.frame(structure(y, dimnames = list(NULL, paste0("i", items))))
  }
  old <- fitMIRT(form(0, 1, 1:8), itemType = "gpcm")
  later <- form(1, 0.7, 5:12)
  later$i8[later$i8 == 0] <- NA
  new <- fitMIRT(later, fixed = old)
  expect_within(coef(new)[c("mu[1,F1]", "sd[1,F1]")], c(1, 0.7), 0.1)
  expect_equal(unname(new$model$types), rep(c("gpcm", "graded"), each = 4))
  expect_identical(coef(new)["d[i8,2]"], coef(old)["d[i8,2]"])
  expect_refusal(fitMIRT(later, fixed = old, itemType = "graded"), "i5", "gpcm")
  expect_refusal(fitMIRT(replace(later, "i5", later$i5 + 1), fixed = old), "never saw")
})

test_that("groups with many traits are sampled, and agree with plain fits", {
  skip_on_cran()
  data <- typed_data("graded", n = 1200, items = 16, traits = 4)
  Q <- simple_pattern(16, 4)
  half <- rep(1:2, 600)
  apart <- fitMIRT(data, Q = Q, group = half, equal = character(), seed = 1)
  own <- lapply(1:2, function(k) fitMIRT(data[half == k, ], Q = Q, seed = 1))
  expect_within(apart$logLik, own[[1]]$logLik + own[[2]]$logLik, 0.6)
  second <- tidy(apart)[match(sub("]", ",2]", names(coef(own[[2]]))), names(coef(apart))), ]
  expect_within(second$estimate, coef(own[[2]]), 0.03)
  expect_within(second$std.error / tidy(own[[2]])$std.error, 1, 0.06)
  expect_within(predict(apart)[half == 2, ], predict(own[[2]]), 0.03)
})

test_that("anova() tests composite fits only where one is nested in the other", {
  data <- composite_data()
  fit <- function(...) quiet_fit(data, items = c(1:3, 8:9), ...)
  plain <- fit()
  groups <- fit(group = "group")
  test <- function(...) anova(...)$p.value[2]
  expect_equal(
    test(plain, groups), pchisq(2 * (groups$logLik - plain$logLik), 2, lower.tail = FALSE)
  )
  expect_gt(test(groups, fit(group = "group", equal = character())), 0.01)
  expect_gt(test(groups, fit(group = "group", equal = c("slopes", "steps"))), 0.01)
  expect_lt(test(plain, fit(traitCovariates = ~x)), 1e-6)
  expect_false(is.na(test(plain, fit(density = "skewed"))))
  expect_true(is.na(test(groups, fit(group = data$x > 2, equal = "slopes"))))
  expect_true(is.na(test(fit(traitCovariates = ~x), groups)))
  expect_true(
    is.na(test(fit(group = "group", free = "b1"), fit(group = "group", free = c("b2", "b3"))))
  )
  expect_output(print(anova(plain, fit(testlet = list(c("b1", "b2"))))), "boundary")
  expect_output(print(anova(plain, fit(classes = 2, starts = 2))), "number of classes")
})

test_that("a mixed Rasch fit says when unequal slopes explain its classes", {
  slopes <- cbind(rep(c(0.6, 2), each = 6))
  data <- simulate_items(1500, slopes, as.list(rep(c(-1, 0, 1), 4)), "2pl")
  expect_output(print(quiet_fit(data, classes = 2, itemType = "rasch", starts = 4)), "It\\s+beats")
  stages <- quiet_fit(drvSim[1:12], classes = 2, itemType = "rasch", starts = 4)
  expect_output(print(stages), "lower\\s+BIC,\\s+but\\s+unbounded")
  halves <- lapply(1:2, function(k) {
    simulate_items(400, matrix(1, 8), as.list(rep((-1)^k * c(-1.5, 1.5), 4)), "2pl", seed = k)
  })
  mixed <- quiet_fit(do.call(rbind, halves), classes = 2, itemType = "rasch", starts = 4)
  expect_output(print(mixed), "classes\\s+beat\\s+it")
  expect_false(is.unsorted(-coef(stages)[c("pi[1]", "pi[2]")]))
})

test_that("classes can be relabelled, and serve step 3", {
  withr::local_seed(4)
  x <- rnorm(2000)
  class <- rbinom(2000, 1, plogis(x - 0.7))
  logits <- rnorm(2000) + outer(2 * class - 1, rep(c(-1.2, 1.2), 6))
  data <- data.frame(matrix(rbinom(24000, 1, plogis(logits)), 2000), x)
  fit <- quiet_fit(data, items = 1:12, classes = 2, itemType = "rasch", starts = 4)
  step <- tidy(fitThreeStep(fit, ~x, data, coding = "reference"))
  one <- tidy(quiet_fit(data, classes = 2, itemType = "rasch", covariates = ~x, starts = 4))
  one <- one[startsWith(one$term, "gamma"), ]
  expect_within(c(step$estimate, one$estimate), c(-0.7, 1, -0.7, 1), 0.2)
  expect_within(step$std.error / one$std.error, 1, 0.15)
  named <- relabelClasses(fit, 2:1, c("small", "large"))
  expect_equal(unname(predict(named, type = "prob")), unname(predict(fit, type = "prob")[, 2:1]))
  expect_equal(unname(coef(named)["d[X1,1]"]), unname(coef(fit)["d[X1,2]"]))
  expect_equal(vcov(named)["d[X1,1]", "pi[1]"], vcov(fit)["d[X1,2]", "pi[2]"], tolerance = 1e-4)
  expect_equal(levels(predict(named, type = "class")), c("small", "large"))
})

test_that("rare options, doubtful keys and weak products are named, and only then", {
  data <- composite_data(1500)
  fit <- function(data, key = c(o1 = "B", o2 = "B"), type = "nominal") {
    fitMIRT(data, items = c(1:3, 8:11), key = key, itemType = c(o1 = type, o2 = type))
  }
  for (type in c("nominal", "nested")) {
    expect_no_warning(fit(data, type = type))
    expect_warning(
      fit(data, c(o1 = "C", o2 = "B"), type), "o1\\s+\\(B\\s+over\\s+C",
      class = "saltus_warning_key"
    )
  }
  data$o1[which.min(rowSums(data[c(1:3, 8:9)]))] <- "E"
  expect_warning(rare <- fit(data), "o1\\s+=\\s+E\\s+\\(1\\)", class = "saltus_warning_rare")
  expect_lt(max(abs(coef(rare))), 60)
  data$g1[data$group == "b" & data$g1 %in% 1] <- 2
  expect_warning(
    fitMIRT(data, items = c(1:3, 8:9), group = "group", free = "g1"), "g1\\s+=\\s+1\\s+in\\s+b"
  )
  both <- paste0("b", 1:6)
  expect_match(
    quiet_fit(
      data, items = both, Q = list(A = both, B = both), itemType = "product"
    )$problems[["weak"]],
    "weakly"
  )
  expect_length(
    quiet_fit(
      composite_data(4000), items = 1:7, Q = list(A = c(1:3, 7), B = 4:7), itemType = "product"
    )$problems,
    0
  )
})

test_that("groups in booklets get no terms for items that they never saw", {
  data <- composite_data()[c(1:4, 8:9, 12)]
  data$b1[data$group == "b"] <- NA
  fit <- quiet_fit(data, group = "group", equal = "slopes")
  expect_equal(grep("^d.b1", names(coef(fit)), value = TRUE), "d[b1,a]")
  expect_equal(predict(fit, data), predict(fit))
  expect_refusal(predict(fit, composite_data()), "b1", "never saw in group")
  data[data$group == "a", 2:4] <- NA
  data[data$group == "b", 5:6] <- NA
  expect_refusal(fitMIRT(data, group = "group"), "No shared item")
})

test_that("a symmetric trait's kurtosis tells flat from heavy-tailed", {
  withr::local_seed(1)
  kurtosis <- function(theta) {
    logits <- outer(1.8 * theta, seq(-3, 3, length.out = 25), `+`)
    answers <- (logits > rlogis(length(logits))) + 0
    tail(tidy(quiet_fit(answers, density = "symmetric")), 1)
  }
  expect_lt(kurtosis(runif(2000, -1.7, 1.7))$conf.high, -0.7)
  expect_gt(kurtosis(rt(2000, 4) / sqrt(2))$conf.low, 0.5)
  normal <- kurtosis(rnorm(2000))
  expect_true(normal$conf.low < 0 && normal$conf.high > 0)
})

test_that("what does not combine is refused by name", {
  data <- composite_data()
  refuse <- function(..., pieces) expect_refusal(fitMIRT(data, items = 1:7, ...), pieces)
  refuse(group = "group", classes = 2, pieces = c("group", "classes"))
  refuse(group = "group", factors = 2, pieces = c("group", "factors"))
  refuse(density = "skewed", traitCovariates = ~x, pieces = c("skewed", "traitCovariates"))
  refuse(density = "points", pieces = "two or more")
  refuse(equal = "slopes", pieces = "without groups or classes")
  refuse(covariates = ~x, pieces = "without classes")
  refuse(group = "x", pieces = "fractions")
  refuse(group = rep(1, 600), pieces = "two or more groups")
  refuse(group = 1:600, pieces = "limit is 100")
  refuse(group = "group", free = "nothing", pieces = "nothing")
  refuse(group = "group", traitCovariates = ~group, pieces = "collinear")
  refuse(group = "b1", pieces = "both an item")
  refuse(itemType = "product", pieces = "two or more traits")
  refuse(testlet = 1:7, pieces = "no two")
  refuse(Q = list(A = 1, B = 2:7), group = "group", pieces = "not identified")
  refuse(
    Q = list(A = 1:2, B = 3:4, C = 5:6, D = 7), traitCovariates = ~x, pieces = "at most 3 traits"
  )
  expect_refusal(fitMIRT(data[c("o1", "o2", "b1")], itemType = "nested"), "need a `key`")
  expect_refusal(fitMIRT(data[1:3], classes = 3), "identify at most 7")
})

test_that("every verb serves every composite fit", {
  skip_on_cran()
  data <- composite_data()
  for (fit in composite_fits()) {
    expect_output(print(fit), "Log-likelihood")
    expect_equal(nrow(itemTable(fit)), length(fit$model$types))
    expect_gt(glance(checkFit(fit))$SRMSR, 0)
    expect_output(print(checkItems(fit, reps = 0)), "SX2")
    expect_equal(colnames(bootstrapFit(fit, 2, seed = 1)$replicates), names(coef(fit)))
    expect_plot(plot(fit))
    if (!mirt_has_traits(fit)) next
    expect_output(print(summary(fit)), "Reliability")
    expect_equal(predict(fit, data), predict(fit))
    expect_equal(nrow(predict(fit, simulate(fit, n = 20, seed = 1), method = "WLE")), 20)
    expect_true(all(is.finite(unlist(scoreTable(fit)[c("score", "std.error")]))))
    expect_equal(dim(plausibleValues(fit, 1, seed = 1)[[1]]), dim(predict(fit)))
    expect_lt(glance(checkPersons(fit))$flagged, 0.15)
  }
  types <- c("curves", "information", "itemInformation", "wright", "distributions", "profiles")
  for (fit in composite_fits()[c("options", "product", "points", "testlet")]) {
    for (type in types) expect_plot(plot(fit, type))
  }
})

test_that("composite intervals cover their truths", {
  skip_unless_slow()
  shapes <- c("points", "skewed", "symmetric", "placed", "levels")
  for (fit in composite_fits()[c("groups", "options", "product", "testlet", shapes)]) {
    expect_within(glance(recoverParameters(fit, 200, n = 3000, seed = 1))$coverage, 0.95, 0.02)
  }
})
