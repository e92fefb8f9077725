# Five-point answers of simulated persons with these traits.
ratings_at <- function(theta, items = 5) {
  as.data.frame(replicate(items, {
    1 + findInterval(1.5 * theta + rlogis(length(theta)), c(-2, -0.7, 0.7, 2))
  }))
}
forms <- withr::with_seed(1, lapply(c(old = 0, new = 0.8), \(mean) ratings_at(rnorm(1000, mean))))
earlier <- fitMIRT(forms$old)
linked <- fitMIRT(forms$new, fixed = earlier)
scale_terms <- function(fit) grep("^(mu|sd)\\[", names(coef(fit)), value = TRUE)

test_that("anchors given as values free the mean and SD, unless those are fixed too", {
  by_value <- fitMIRT(forms$new, fixed = coef(earlier))
  expect_within(coef(by_value)[c("mu[1,F1]", "sd[1,F1]")], c(0.8, 1), 3 * sqrt(2 / 1000))
  expect_equal(tidy(by_value), tidy(linked))
  held <- fitMIRT(forms$new, fixed = c(coef(earlier), "mu[1,F1]" = 0, "sd[1,F1]" = 1))
  expect_equal(predict(held), predict(earlier, forms$new), tolerance = 1e-5)
  expect_equal(anova(held, by_value)$df[2], 2)
  expect_lt(anova(held, by_value)$p.value[2], 1e-10)
})

test_that("a marker item or a fixed mean and SD only change the scale", {
  scales <- list(c("a[V1,F1]" = 1, "d[V1,2]" = 0), c("mu[1,F1]" = 50, "sd[1,F1]" = 10))
  for (fixed in scales) {
    fit <- fitMIRT(forms$old, fixed = fixed)
    expect_equal(c(fit$logLik, fit$npar), c(earlier$logLik, earlier$npar), tolerance = 1e-6)
    expect_within(fit$loadings, earlier$loadings, 2e-3)
    expect_within(coef(fit, "standardised")[1:25], coef(earlier, "standardised"), 2e-3)
    moved <- coef(fit)[["mu[1,F1]"]] + coef(fit)[["sd[1,F1]"]] * predict(earlier)
    expect_within(predict(fit), moved, 0.02)
  }
  specific <- list(s = 1:3)
  marked <- quiet_fit(fciSim[1:500, 2:8], Q = specific, general = TRUE, fixed = c("d[Q2]" = 1))
  expect_equal(scale_terms(marked), "mu[1,G]")
  for (tied in list(c("d[V1,1]", "d[V2,1]"), c("a[V1,F1]", "a[V2,F1]"))) {
    expect_length(scale_terms(fitMIRT(forms$old, tied = tied)), 0)
  }
})

test_that("items tied over two occasions give the change between them", {
  withr::local_seed(1)
  first <- rnorm(1500)
  data <- cbind(
    a = ratings_at(first, 4), b = ratings_at(0.8 + 0.7 * first + rnorm(1500, 0, 0.7), 4)
  )
  data <- data.frame(lapply(data, `>`, 3))
  slopes <- lapply(1:4, function(j) sprintf(c("a[a.V%d,T1]", "a[b.V%d,T2]"), j))
  intercepts <- lapply(1:4, function(j) sprintf(c("d[a.V%d]", "d[b.V%d]"), j))
  fit <- function(tied) fitMIRT(data, Q = list(T1 = 1:4, T2 = 5:8), tied = tied, seed = 1)
  scalar <- fit(c(slopes, intercepts))
  expect_equal(scale_terms(scalar), c("mu[1,T2]", "sd[1,T2]"))
  expect_within(coef(scalar)[c("mu[1,T2]", "sd[1,T2]", "cor[T1,T2]")], c(0.8, 1, 0.7), 0.15)
  expect_equal(scale_terms(fit(intercepts)), "mu[1,T2]")
  ladder <- anova(scalar, fit(slopes), fit(NULL))
  expect_equal(ladder$df[-1], c(3, 3))
  expect_true(all(ladder$p.value[-1] > 0.01))
  expect_within(diff(colMeans(plausibleValues(scalar, 1, seed = 1)[[1]])), 0.8, 0.15)
})

test_that("items whose shifts are fixed anchor the groups, and a fixed mean stays a hypothesis", {
  withr::local_seed(1)
  group <- rep(0:1, each = 1000)
  theta <- rnorm(2000, 0.6 * group)
  data <- data.frame(lapply(c(i1 = 0, i2 = 0, i3 = 0, i4 = 0.5), function(shift) {
    findInterval(1.5 * theta + shift * group + rlogis(2000), c(-1.5, 0, 1.5))
  }))
  anchors <- stats::setNames(rep(0, 3), sprintf("shift[i%d,1]", 1:3))
  fit <- function(...) fitMIRT(data, group = group, ...)
  steps <- fit(equal = c("slopes", "steps"), fixed = anchors)
  expect_within(coef(steps)[c("shift[i4,1]", "mu[1,F1]")], c(0.5, 0.6), 0.12)
  expect_equal(scale_terms(fit(equal = c("slopes", "steps"))), "sd[1,F1]")
  alike <- fit(fixed = c("mu[1,F1]" = 0))
  expect_equal(anova(alike, fit())$df[2], 1)
  expect_equal(fit(tied = c("mu[0,F1]", "mu[1,F1]"))$logLik, alike$logLik)
})

test_that("thresholds are numbered by the declared scale, and fixed ones keep their category", {
  high <- forms$new[apply(forms$new > 1, 1, all), ]
  gapped <- replace(forms$old, "V1", replace(forms$old$V1, forms$old$V1 == 3, 2))
  thresholds <- function(data) grep("^d.V1", names(coef(fitMIRT(data))), value = TRUE)
  expect_equal(thresholds(gapped), sprintf("d[V1,%d]", c(1, 3, 4)))
  words <- data.frame(lapply(high, ordered, 1:5, c("e", "d", "c", "b", "a")))
  expect_equal(thresholds(words), sprintf("d[V1,%d]", 2:4))
  expect_equal(thresholds(high), thresholds(words))
  expect_named(itemTable(fitMIRT(words))[5:6], c("b2", "b2.se"))
  expect_refusal(fitMIRT(high - 1, fixed = coef(earlier)), "threshold 4", "ordered factor")
  for (type in c("graded", "gpcm")) {
    bank <- fitMIRT(forms$old, itemType = type)
    known <- c(coef(bank), "mu[1,F1]" = 0, "sd[1,F1]" = 1)
    for (data in list(high, words)) {
      scored <- quiet_fit(data, itemType = type, fixed = known)
      expect_within(predict(scored), predict(bank, high), 1e-4)
    }
  }
})

test_that("a linked form obeys reverse and value labels", {
  turned <- fitMIRT(6 - forms$new, fixed = earlier, reverse = 1:5)
  expect_equal(coef(turned), coef(linked))
  expect_equal(predict(turned, 6 - forms$new), predict(linked))
  both <- fitMIRT(6 - forms$new, fixed = fitMIRT(6 - forms$old, reverse = 1:5), reverse = 1:5)
  expect_equal(coef(both), coef(linked))
  words <- c("never", "rarely", "sometimes", "often", "always")
  label <- function(data, codes) {
    data[] <- lapply(data, structure, labels = stats::setNames(codes, words))
    data
  }
  bank <- fitMIRT(label(forms$old, 1:5))
  for (reverse in list(NULL, 1:5)) {
    again <- fitMIRT(label(6 - forms$new, 5:1), fixed = bank, reverse = reverse)
    expect_equal(coef(again), coef(linked))
  }
})

test_that("a covariate needs items that link its values", {
  data <- data.frame(forms$old, later = forms$new, g = rep(0:1, 500))
  data[data$g == 0, 1:5] <- NA
  bridged <- data
  data[data$g == 1, 6:10] <- NA
  expect_refusal(fitMIRT(data, traitCovariates = ~g), "No item", "links")
  expect_lt(tail(tidy(fitMIRT(bridged, traitCovariates = ~g))$std.error, 1), 0.1)
})

test_that("a difficulty is divided by the general slope, whatever else the model has", {
  data <- cbind(fciSim[1:800, 1:9], x = rep(0:1, 400))
  fit <- quiet_fit(data, Q = list(s = names(data)[1:4]), general = TRUE, traitCovariates = ~x)
  expect_equal(
    unname(coef(fit, "ab")[sprintf("b[Q%d]", 1:9)]),
    unname(-coef(fit)[sprintf("d[Q%d]", 1:9)] / fit$slopes[, "G"])
  )
})

test_that("groups are nested by traits and covariates, and several traits need two starts", {
  data <- composite_data()
  fit <- function(...) quiet_fit(data, items = 1:6, group = "group", ...)
  line <- fit(traitCovariates = ~x)
  expect_false(is.na(anova(line, fit(traitCovariates = ~ poly(x, 2)))$p.value[2]))
  expect_true(is.na(anova(line, fit(traitCovariates = ~ I(x^2) + I(x^3)))$p.value[2]))
  two <- fit(Q = list(A = 1:3, B = 4:6))
  expect_output(print(test <- anova(fit(), two)), "trait\\s+is\\s+split")
  expect_equal(test$p.value[2], pchisq(likelihood_ratio(fit(), two), 4, lower.tail = FALSE))
  expect_true(two$converged && two$starts$best > 1)
  expect_false(fit(Q = list(A = 1:3, B = 4:6), starts = 1, maxStarts = 1)$converged)
})

test_that("FALSE is no testlet, and persons who lack a covariate are counted in a warning", {
  data <- cbind(fciSim[1:300, 1:6], x = c(NA, NA, sin(3:300)))
  expect_warning(fitMIRT(data, traitCovariates = ~x), "2 rows", class = "saltus_warning_rows")
  fit <- suppressWarnings(fitMIRT(data[1:6], testlet = 1:6 < 3), classes = "saltus_warning")
  expect_identical(grep("^sd_testlet", names(coef(fit)), value = TRUE), "sd_testlet[TRUE]")
})
