# What an IRT fit says on data where a careless answer would be false.

draw_2pl <- function(slopes, n, mean = 0, intercepts = seq(-1, 1, length.out = nrow(slopes))) {
  traits <- matrix(rnorm(n * ncol(slopes), mean), n)
  p <- plogis(tcrossprod(traits, slopes) + rep(intercepts, each = n))
  setNames(data.frame(matrix(rbinom(length(p), 1, p), n)), paste0("i", seq_len(nrow(slopes))))
}
quietly <- function(...) suppressWarnings(fitMIRT(..., seed = 1), classes = "saltus_warning")
blocks <- split(paste0("i", 1:17), rep(c("A", "B", "C", "D"), c(5, 5, 5, 2)))
bifactor <- function(specific) cbind(1.5, specific * outer(rep(1:4, c(5, 5, 5, 2)), 1:4, `==`))

test_that("a two-item trait puts no penalty on the others, and never lowers the likelihood", {
  withr::local_seed(1)
  for (trial in 1:4) {
    data <- draw_2pl(bifactor(2.5), 300)
    full <- quietly(data, Q = blocks, general = TRUE)
    expect_true(all(full$model$precision == 0))
    without <- quietly(data, Q = blocks[1:3], general = TRUE)
    expect_gt(full$logLik, without$logLik)
    expect_gt(anova(without, full)$statistic[2], 0)
  }
  shrunk <- quietly(data, Q = blocks, general = TRUE, unidentified = "shrink")
  expect_within(anova(without, shrunk)$statistic[2], anova(without, full)$statistic[2], 1e-6)
})

test_that("the intervals of a tied pair can hold 0", {
  withr::local_seed(2)
  Q <- list(pair = c("i1", "i2"))
  holds <- function(table) {
    rows <- grepl("pair]", table$term, fixed = TRUE)
    expect_equal(sum(rows), 3)
    table$conf.low[rows] < 0 & table$conf.high[rows] > 0
  }
  found <- replicate(6, {
    fit <- quietly(draw_2pl(matrix(1.3, 8), 600), Q = Q, general = TRUE)
    c(holds(tidy(fit)), holds(tidy(bootstrapFit(fit, 150, seed = 1))))
  })
  expect_gte(min(rowSums(found)), 5)
  opposed <- quietly(draw_2pl(cbind(1.3, c(1.5, -1.5, numeric(6))), 2000), Q = Q, general = TRUE)
  expect_false(any(holds(tidy(opposed)), holds(tidy(bootstrapFit(opposed, 20, seed = 1)))))
  product <- tidy(opposed)[tidy(opposed)$term == "product[pair]", ]
  expect_within(product$estimate, -2.25, 3 * product$std.error)
})

test_that("tied slopes count in nesting, and a boundary gets no chi-square test", {
  data <- withr::with_seed(1, draw_2pl(matrix(rep(c(0.6, 2), each = 4)), 1000))
  items <- names(data)
  by_slope <- quietly(data, Q = list(all = items, steep = items[5:8]), itemType = "rasch")
  other <- quietly(data, Q = list(all = items, a = items[4:8], b = items[1:3]), itemType = "rasch")
  expect_true(is.na(anova(by_slope, other)$p.value[2]))
  rasch <- quietly(data, itemType = "rasch")
  expect_lt(anova(rasch, by_slope)$p.value[2], 0.001)
  guessing <- anova(quietly(data), quietly(data, itemType = "3pl"))
  expect_true(is.na(guessing$p.value[2]))
  expect_output(print(guessing), "boundary.*bootstrapLRT")
})

test_that("traits of which nobody answered both have no correlation", {
  data <- withr::with_seed(1, draw_2pl(1.4 * cbind(rep(1:0, each = 5), rep(0:1, each = 5)), 800))
  data[1:400, 1:5] <- NA
  data[401:800, 6:10] <- NA
  Q <- split(names(data), rep(c("A", "B"), each = 5))
  expect_warning(fit <- fitMIRT(data, Q = Q, seed = 1), "nobody answered items of both")
  row <- tail(tidy(fit), 1)
  expect_true(
    is.na(row$estimate) && is.na(row$std.error) && !row$identified && is.na(fit$cor[2, 1])
  )
  expect_equal(fit$npar, 20)
  expect_equal(sum(is.na(tidy(fit, form = "standardised")$std.error)), 1)
  expect_output(print(summary(fit)), "NA")
  expect_true(is.finite(glance(checkFit(fit))$M2))
  expect_refusal(fitMIRT(data, 2), "Nobody answered both")
  expect_refusal(parallelAnalysis(data), "Nobody answered both")
})

two_grades <- function(slopes, n, gap = 1, omit = 0) {
  data <- rbind(draw_2pl(slopes, n, -gap / 2), draw_2pl(slopes, n, gap / 2))
  data[1:n, 17:24] <- NA
  data[n + 1:n, 1:8] <- NA
  replace(data, matrix(runif(48 * n) < omit, 2 * n), NA)
}

test_that("parallel analysis counts the factors of overlapping booklets", {
  withr::local_seed(1)
  expect_equal(parallelAnalysis(two_grades(matrix(1.6, 24), 1500), 20)$factors, 1)
  expect_equal(
    parallelAnalysis(two_grades(1.6 * cbind(1:24 %% 2, 0:23 %% 2), 1500, 0), 20)$factors, 2
  )
  expect_output(print(parallelAnalysis(cbind(drvSim, again = drvSim[[1]]), 5)), "copies")
})

test_that("M2 accepts a true model given in booklets to two grades, and rejects a false one", {
  withr::local_seed(1)
  slopes <- matrix(runif(24, 1, 2))
  checks <- do.call(rbind, lapply(rep(c(0, 0.1), 4), function(omit) {
    glance(checkFit(fitMIRT(two_grades(slopes, 2000, gap = 1.2, omit))))
  }))
  expect_within(sum(checks$M2), sum(checks$df), 3.5 * sqrt(2 * sum(checks$df)))
  expect_lt(max(checks$RMSEA), 0.012)
  wrong <- checkFit(fitMIRT(two_grades(cbind(slopes, 1:24 %% 2), 2000)))
  expect_lt(glance(wrong)$p.value, 1e-6)
  expect_output(print(wrong), "2 booklets")
  expect_equal(max(find_booklets(matrix(rbinom(20000, 1, 0.7), 1000), rep(1, 1000))), 1)
})

test_that("loadings mean the same for graded and partial-credit items", {
  skip_if_not_installed("psych")
  fits <- lapply(c("graded", "gpcm"), function(type) fitMIRT(psych::bfi[16:20], itemType = type))
  expect_within(c(loadings(fits[[2]])), c(loadings(fits[[1]])), 0.05)
  expect_within(coef(fits[[2]], "standardised"), coef(fits[[1]], "standardised"), 0.08)
  errors <- lapply(fits, function(fit) tidy(fit, "standardised")$std.error)
  expect_within(median(errors[[2]] / errors[[1]]), 1, 0.1)
})

test_that("`form`, `seed` and `rotation` act or are refused", {
  fit <- fitMIRT(fciSim[1:500, 1:8])
  expect_equal(unname(confint(fit, form = "ab")[, 1]), tidy(fit, form = "ab")$conf.low)
  expect_identical(rownames(confint(fit, form = "ab")), names(coef(fit, "ab")))
  expect_refusal(confint(fit, form = "nonsense"), "`form`")
  resampled <- bootstrapFit(fit, 5, form = "ab", seed = 1)
  expect_equal(resampled$estimate, coef(fit, "ab"))
  expect_refusal(tidy(resampled, form = "ad"), "form")
  three <- quietly(fciSim[1:500, 1:15], 3)
  expect_false(glance(checkFit(three, seed = 1))$M2 == glance(checkFit(three, seed = 2))$M2)
  expect_refusal(fitMIRT(fciSim, 2, rotation = "bifactor"), "three factors")
  expect_refusal(fitMIRT(fciSim[1:4], Q = matrix(1, 4), rotation = "oblimin"), "`rotation`")
})

test_that("classes without a trait refuse what needs one", {
  data <- typed_data("2pl", 400, 6, 1)
  fit <- quiet_fit(data, classes = 2, density = "points", equal = "steps", starts = 2)
  for (verb in c(predict, traitReliability, traitInformation, scoreTable, plausibleValues)) {
    expect_refusal(verb(fit), "no trait")
  }
  expect_refusal(checkPersons(fit), "no trait")
  expect_refusal(plot(fit, "wright"), "no trait")
  expect_refusal(tidy(fit, "ab"), "no trait")
  expect_refusal(residuals(fit, method = "WLE"), "no trait")
  expect_equal(c(glance(fit)$factors, fit$loadings), numeric(7))
  expect_no_match(capture_output(print(summary(fit))), "Reliability")
  class <- max.col(predict(fit, type = "prob"))
  expect_equal(unname(fitted(fit)[, "i1"]), unname(plogis(coef(fit)[term_names("d", "i1", class)])))
})

test_that("the unit of delta is named rightly", {
  old <- quiet_fit(typed_data("2pl", 400, 6, 1))
  new <- cbind(typed_data("2pl", 400, 6, 1, seed = 2), x = rep(0:1, 200))
  expect_output(print(quiet_fit(new, traitCovariates = ~x)), "in residual SDs")
  linked <- capture_output(print(quiet_fit(new, traitCovariates = ~x, fixed = old)))
  expect_match(linked, "units of the earlier")
  expect_no_match(linked, "residual SDs")
})

test_that("a wrong key is named with the option that abler persons chose", {
  right <- typed_data("2pl", 500, 10, 1)
  options <- withr::with_seed(1, as.data.frame(lapply(right, function(y) {
    ifelse(y == 1, "A", sample(c("B", "C", "D"), 500, TRUE))
  })))
  expect_no_warning(fitMIRT(options, key = rep("A", 10)))
  wrong <- c(rep("A", 9), "C")
  expect_warning(fit <- fitMIRT(options, key = wrong), class = "saltus_warning_key")
  expect_output(print(fit), "i10\\s+\\(A\\s+over\\s+C\\)")
  first <- tryCatch(fitMIRT(options, key = wrong, itemType = "rasch"), condition = conditionMessage)
  expect_match(first, "Check `key`.*A\\s+over")
  two <- replace(as.list(wrong), 10, list(c("A", "C")))
  expect_refusal(fitMIRT(options, key = two), "two right answers")
})

test_that("a Rasch fit prints its difficulties, and its slope once", {
  fit <- quiet_fit(typed_data("rasch", 400, 6, 1), itemType = "rasch")
  lines <- capture_output_lines(print(fit))
  b <- -coef(fit)[["d[i4]"]] / fit$slopes[4]
  expect_match(lines, sprintf("^ i4 +%.2f$", b), all = FALSE)
  expect_match(lines, sprintf("^ F1 +%.2f ", fit$slopes[1]), all = FALSE)
  expect_no_match(lines, "loadings")
})
