test_that("the WLE and the MAP solve their equations for every kind of item", {
  fit <- quiet_fit(composite_data(), items = c(1:4, 8:11), key = c(o1 = "B", o2 = "B"),
    itemType = c(b3 = "3pl", g1 = "gpcm", o1 = "nominal", o2 = "nested"), fixed = c("g[b3]" = 0.15)
  )
  term <- term_reader(coef(fit), "-")
  codes <- fit$responses$codes
  for (method in c("WLE", "MAP")) {
    found <- predict(fit, method = method, se = TRUE)
    for (i in 1:12) {
      theta <- found$score[i] + c(-1, 0, 1) * 1e-3
      sums <- rowSums(sapply(colnames(codes)[!is.na(codes[i, ])], function(item) {
        p <- slow_item(fit, item, term, cbind(theta))
        first <- (p[3, ] - p[1, ]) / 2e-3
        second <- (p[3, ] - 2 * p[2, ] + p[1, ]) / 1e-6
        c((first / p[2, ])[codes[i, item] + 1], sum(first^2 / p[2, ]), sum(first * second / p[2, ]))
      }))
      expect_within(sums[1] + if (method == "WLE") sums[3] / (2 * sums[2]) else -theta[2], 0, 1e-3)
      expect_within(found$se[i], 1 / sqrt(sums[2] + (method == "MAP")), 1e-4)
    }
  }
})

test_that("with several traits each WLE is that of its own items, and NA without any", {
  data <- typed_data("graded", n = 400, items = 8)
  fit <- fitMIRT(data, Q = simple_pattern(8, 2), seed = 1)
  own <- coef(fit)[grep("i[1357]", names(coef(fit)))]
  own[c("mu[1,A]", "sd[1,A]")] <- 0:1
  alone <- fitMIRT(data[c(1, 3, 5, 7)], Q = list(A = 1:4), fixed = own)
  data[1, c(2, 4, 6, 8)] <- NA
  found <- predict(fit, data, method = "WLE")
  expect_within(found[, "A"], predict(alone, method = "WLE"), 1e-4)
  expect_equal(which(is.na(found)), 401)
  expect_refusal(predict(fit, replace(data, "i1", 4)), "i1", "never saw")
})

test_that("residuals, fitted values and the score table agree with plain R", {
  data <- typed_data("gpcm", n = 300, items = 4, traits = 1) + 1
  fit <- fitMIRT(data, itemType = "gpcm")
  theta <- drop(predict(fit, method = "WLE"))
  p <- slow_probabilities("gpcm", fit$slopes[[2]] * theta, fit$intercepts[4:6])
  expect_within(fitted(fit)[, 2], p %*% 0:3, 1e-8)
  expect_within(
    residuals(fit, "pearson")[, 2], (data$i2 - 1 - p %*% 0:3) / sqrt(p %*% (0:3)^2 - (p %*% 0:3)^2),
    1e-6
  )
  all <- as.matrix(expand.grid(rep(list(0:3), 4)))
  slow <- slow_posterior(fit, all, 0.1)
  share <- rowsum(exp(slow$log_likelihood), rowSums(all))
  table <- scoreTable(fit)
  expect_equal(table[c("sum", "raw")], data.frame(sum = 0:12, raw = 4:16))
  expect_within(table$share, share, 1e-6)
  expect_within(
    table$score, rowsum(exp(slow$log_likelihood) * slow$mean, rowSums(all)) / share, 1e-4
  )
})

test_that("omega and ECV follow from the loadings", {
  withr::local_seed(1)
  slopes <- cbind(rep(c(1.5, -1.5), c(8, 1)), simple_pattern(9, 3))
  fit <- quiet_fit(
    simulate_items(1500, slopes, as.list(numeric(9)), "2pl"), Q = simple_pattern(9, 3),
    general = TRUE
  )
  loadings <- unclass(fit$loadings) * sign(fit$loadings[, 1])
  total <- sum(colSums(loadings)^2) + sum(1 - fit$communality)
  found <- traitReliability(fit)
  expect_within(
    unlist(tidy(found)[1, c("omega", "omegaH", "ECV")]),
    c(
      c(sum(colSums(loadings)^2), sum(loadings[, 1])^2) / total,
      sum(loadings[, 1]^2) / sum(loadings^2)
    ),
    1e-8
  )
  expect_equal(round(found * 1, 2), round(c(unclass(found)), 2))
  expect_output(print(found), "omegaH")
})

test_that("plausible values follow the posterior", {
  for (fit in composite_fits()[c("groups", "product", "testlet", "linked", "skewed", "points")]) {
    exact <- lapply(predict(fit, se = TRUE), na.omit)
    z <- sapply(
      plausibleValues(fit, 20, parameters = "fixed", seed = 1),
      function(set) na.omit(set) - exact$score
    )
    expect_within(c(mean(z), mean(z^2) / mean(exact$se^2)), 0:1, c(0.02, 0.05))
  }
})

test_that("pooled plausible values give the latent regression and its error", {
  data <- composite_data(2000)
  fit <- fitMIRT(data, items = c(1:4, 8:9), traitCovariates = ~x)
  values <- plausibleValues(fit, 60, seed = 1)
  expect_identical(plausibleValues(fit, 2, seed = 1, threads = 1), values[1:2])
  pooled <- poolAnalyses(lapply(values, function(set) lm(set[, 1] ~ data$x)))[2, ]
  own <- tail(tidy(fit), 1)
  expect_within(
    c(pooled$estimate - own$estimate, pooled$std.error / own$std.error), 0:1, c(0.01, 0.3)
  )
})

test_that("draws of the parameters keep the scale, whatever the origin of a covariate", {
  withr::local_seed(1)
  x <- rnorm(600)
  data <- as.data.frame(1L * (0.5 * x + rnorm(600) > matrix(rlogis(7200), 600)))
  fits <- list(
    fitMIRT(cbind(data, x), traitCovariates = ~x),
    fitMIRT(cbind(data, x = x + 2.9), traitCovariates = ~x),
    fitMIRT(data, group = rep(1:2, 300), equal = character()),
    fitMIRT(typed_data("2pl", n = 600), Q = simple_pattern(12, 2), seed = 1),
    fitMIRT(data, weights = runif(600, 0.9, 1.1))
  )
  for (fit in fits) {
    values <- vapply(plausibleValues(fit, 60, seed = 1), function(set) set[, 1], x)
    # On a known scale, measurement adds (1 / reliability - 1) / n to the variance of the mean.
    error <- mean(predict(fit, se = TRUE)$se[, 1]^2)
    expect_within(sd(colMeans(values)) / sqrt(error / (1 - error) / 600), 1, 0.25)
    expect_within(mean(apply(values, 2, var)) / (var(predict(fit)[, 1]) + error), 1, 0.03)
  }
})

test_that("plausible values keep the differences between schools", {
  data <- school_data(1200, 8, schools = 40, seed = 1)
  school <- attr(data, "school")
  share <- function(theta) var(tapply(theta, school, mean)) / var(c(theta))
  values <- plausibleValues(fitMIRT(data, cluster = school), 5, seed = 1)
  expect_within(mean(vapply(values, share, 0)), share(attr(data, "theta")), 0.04)
})

test_that("person fit holds its level on a short test, where the normal tail does not", {
  data <- school_data(20000, 8, seed = 1)
  data[1:10000, 1:3] <- NA
  fit <- fitMIRT(data)
  persons <- tidy(checkPersons(fit))
  expect_gt(mean(pnorm(persons$lz[-(1:10000)]) < 0.01), 0.014)
  expect_within(mean(persons$p.value[-(1:10000)] < 0.01), 0.01, 0.003)
  expect_within(tapply(persons$p.value < 0.05, persons$answered, mean), 0.045, 0.012)
})

test_that("the checks flag a misfitting item, a dependent pair and careless persons, and no more", {
  data <- typed_data("2pl", n = 1500, items = 16, traits = 1)
  clean <- checkItems(
    fitMIRT(typed_data("2pl", items = 16, traits = 1, seed = 2)), reps = 20, seed = 1
  )
  expect_output(print(clean), "no item misfits.*No pair")
  expect_within(glance(checkPersons(fitMIRT(data)))$flagged, 0.05, 0.02)
  withr::local_seed(1)
  data$i1 <- rbinom(1500, 1, plogis(2 - abs(rowSums(data[-1]) - 9) / 1.5))
  data$i2[1:500] <- data$i3[1:500]
  fit <- fitMIRT(data)
  check <- checkItems(fit, reps = 20, seed = 1)
  expect_equal(with(tidy(check), item[p.adjusted < 0.01]), "i1")
  expect_equal(unlist(subset(tidy(check, "pairs"), flagged)[1:2], use.names = FALSE), c("i2", "i3"))
  for (type in c("sums", "items", "pairs")) expect_plot(plot(check, type))
  infit <- format_number(unlist(tidy(check)[1, c("infit", "infit.low", "infit.high")]))
  expect_output(print(check), sprintf("%s (%s-%s)*", infit[1], infit[2], infit[3]), fixed = TRUE)
  backwards <- as.data.frame(t(stats::setNames(as.integer(fit$intercepts < 0), names(data))))
  expect_lt(tidy(checkPersons(fit, backwards))$p.value, 0.05)
  rasch <- tidy(checkItems(fitMIRT(data[-(1:2)], itemType = "rasch"), reps = 20, seed = 1))
  expect_true(rasch$infit[1] > rasch$infit.high[1] && rasch$infit[14] < rasch$infit.low[14])
})

test_that("S-X2 holds its level in booklets with scattered omissions", {
  withr::local_seed(2)
  data <- as.matrix(typed_data("2pl", n = 3000, items = 60, traits = 1))
  data[col(data) %% 3 == row(data) %% 3 | runif(length(data)) < 0.03] <- NA
  check <- checkItems(fitMIRT(data), reps = 0)
  expect_equal(check$booklets, 3)
  expect_within(sum(check$items$SX2) / sum(check$items$df), 1, 0.08)
})

test_that("a 3PL printout shows difficulty and guessing", {
  fit <- quiet_fit(
    typed_data("3pl", items = 6, traits = 1), itemType = "3pl", guessPrior = c(5, 17)
  )
  values <- format_number(coef(fit, "ab")[c("b[i1]", "g[i1]")])
  expect_output(
    print(fit), paste0("difficulty +guessing\n i1 +[0-9.]+ +", values[1], " +", values[2])
  )
})
