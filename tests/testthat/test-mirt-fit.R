binary <- typed_data("2pl", n = 400, items = 8, traits = 1)
base <- fitMIRT(binary)

test_that("codings, row order, column order and frequency tables give the same fit", {
  recoded <- data.frame(
    i1 = binary$i1 + 1, i2 = binary$i2 == 1, i3 = c("No ", "yes")[binary$i3 + 1],
    i4 = ordered(c("poor", "good")[binary$i4 + 1], c("poor", "good")), binary[5:8]
  )
  expect_equal(coef(fitMIRT(recoded)), coef(base))
  expect_within(coef(fitMIRT(binary[400:1, 8:1]))[names(coef(base))], coef(base), 1e-3)
  table <- aggregate(list(n = rep(1, 400)), binary, sum)
  for (factors in c(1, 3)) {
    rows <- quiet_fit(binary, factors, starts = 1)
    counts <- quiet_fit(table, factors, starts = 1, weights = "n")
    expect_equal(glance(counts), glance(rows))
    expect_equal(tidy(counts), tidy(rows))
    expect_equal(glance(checkFit(counts)), glance(checkFit(rows)))
    expect_equal(traitReliability(counts), traitReliability(rows), tolerance = 1e-4)
  }
})

test_that("odd columns and rows are named or left out, and output stays aligned", {
  expect_refusal(fitMIRT(replace(binary, cbind(7, 2), 9)), "\"i2\"", "9", "row 7")
  expect_refusal(fitMIRT(replace(binary, cbind(7, 2), 2), itemType = "2pl"), "\"i2\"", "row 7")
  expect_refusal(fitMIRT(cbind(id = 1:400, binary)), "\"id\"", "items =")
  padded <- cbind(rbind(NA, binary), same = c(NA, rep(1, 400)))
  expect_warning(fit <- fitMIRT(padded, Q = matrix(1, 9, 1)), "same", class = "saltus_warning")
  expect_equal(c(nobs(fit), fit$logLik), c(400, base$logLik))
  expect_equal(predict(fit), rbind(NA, predict(base)))
})

test_that("names and category labels stay as typed", {
  data <- typed_data("graded", n = 300, items = 4, traits = 1)
  names(data) <- c("a b", "{x}", "caf\u00e9 [1]", "h2")
  data[[1]] <- c(1, 2, 4, 4)[data[[1]] + 1]
  fit <- fitMIRT(data, Q = list(`{my} trait` = names(data)))
  expect_true(all(c("a[{x},{my} trait]", "d[caf\u00e9 [1],3]") %in% tidy(fit)$term))
  expect_equal(fit$npar, 15)
  expect_setequal(simulate(fit, seed = 1)[["a b"]], c(1, 2, 4))
  expect_output(print(summary(fit)), "{my} trait", fixed = TRUE)
})

test_that("a key scores options, in the fit, in new data and in simulations", {
  key <- stats::setNames(rep(c("A", "C"), 4), names(binary))
  options <- withr::with_seed(1, as.data.frame(Map(function(y, right) {
    ifelse(y == 1, right, sample(c("B", "D"), 400, TRUE))
  }, binary, key)))
  for (form in list(key, rev(key), tolower(unname(key)), as.data.frame(t(key)))) {
    fit <- fitMIRT(options, key = form)
    expect_equal(coef(fit), coef(base))
  }
  expect_equal(predict(fit, options[2, 8:1]), predict(base)[2, , drop = FALSE])
  expect_setequal(simulate(fit, seed = 1)$i1, c("A", "B", "D"))
  expect_equal(
    coef(fitMIRT(cbind(options[1:4], binary[5:8]), key = key[1:4], items = 1:8)), coef(base)
  )
  expect_warning(fitMIRT(options, key = replace(key, 1, "E")), "Nobody gave.*i1")
  expect_refusal(fitMIRT(binary, key = key), "already scored")
  expect_refusal(fitMIRT(options, key = key[-1], items = 1:8), "no answer for \"i1\"")
  expect_refusal(fitMIRT(options, key = c(key, i1 = "B")), "more than one answer for \"i1\"")
  sheets <- list(
    data.frame(right = key, Item = names(key), row.names = NULL)[8:1, ], data.frame(key),
    cbind(rbind(as.data.frame(t(key)), NA), V9 = NA)
  )
  for (sheet in sheets) expect_equal(coef(fitMIRT(options, key = sheet)), coef(base))
  expect_refusal(fitMIRT(options, key = rbind(key, key)), "2 rows and 8 columns")
  true_false <- as.data.frame(lapply(binary, function(x) c("T", "F")[x + 1]))
  read <- read.csv(text = c(toString(names(key)), "F,F,F,F,F,F,F,F"))
  expect_equal(coef(fitMIRT(true_false, key = read)), coef(base))
  expect_refusal(fitMIRT(options, key = unname(key[-1])), "7 values", "8 items")
})

test_that("arguments are checked", {
  expect_refusal(fitMIRT(binary, facters = 2), "facters")
  expect_refusal(fitMIRT(binary, factors = 0), "factors")
  expect_refusal(fitMIRT(binary, factors = 41), "limit is 40")
  expect_refusal(fitMIRT(binary, itemType = "4pl"), "itemType")
  expect_refusal(fitMIRT(binary, itemType = c(i9 = "3pl")), "\"i9\"")
  expect_refusal(fitMIRT(binary, 2, itemType = "rasch"), "Rasch")
  expect_refusal(fitMIRT(binary, general = TRUE), "bifactor")
  expect_refusal(fitMIRT(binary, 2, rotation = "varimax", correlated = TRUE), "contradicts")
  expect_refusal(fitMIRT(binary, guessPrior = 0.2), "guessPrior")
  withr::local_options(saltus.memory = 1e-6)
  expect_refusal(fitMIRT(binary), "memory")
})

test_that("a fit is a plain list, can be updated, and leaves R's stream alone", {
  withr::local_seed(1)
  before <- .Random.seed
  fit <- quiet_fit(binary, 3, starts = 2)
  expect_identical(.Random.seed, before)
  plain <- rapply(unclass(fit)[names(fit) != "call"], function(x) is.atomic(x))
  expect_true(all(plain))
  expect_equal(update(base, itemType = "Rasch")$npar, 9)
})

test_that("two traits that are one give a warning, a valid covariance and scores", {
  data <- simulate_items(1000, matrix(1.5, 12), as.list(rep(0, 12)), "2pl")
  for (traits in 2:3) {
    expect_warning(
      fit <- fitMIRT(data, Q = simple_pattern(12, traits), seed = 1),
      class = "saltus_warning_correlation"
    )
    expect_true(fit$converged)
    expect_gt(min(eigen(fit$cor)$values), 0)
    expect_true(all(is.finite(unlist(predict(fit, se = TRUE)))))
    expect_true(all(is.finite(tidy(fit)$std.error[1:24])))
  }
})

test_that("a copied item is a named Heywood case, and the limit can be moved", {
  copied <- cbind(binary, twin = binary$i1)
  expect_warning(fit <- fitMIRT(copied), "twin", class = "saltus_warning_heywood")
  expect_setequal(fit$heywood, c("i1", "twin"))
  expect_lt(max(quiet_fit(copied, slopeLimit = 3)$slopes), max(fit$slopes) - 1)
})

test_that("25 traits fit, and their slopes come back", {
  skip_on_cran()
  fit <- fitMIRT(typed_data("rasch", n = 1000, items = 100, traits = 25),
    Q = simple_pattern(100, 25), itemType = "rasch", starts = 1, seed = 1
  )
  expect_true(fit$converged && fit$logLik.se < 0.3)
  expect_within(mean(rowSums(fit$slopes)), 1.3, 0.06)
  expect_within(mean(fit$cor[upper.tri(fit$cor)]), 0.4, 0.04)
})

test_that("small odd data sets end in a finite fit or a saltus error", {
  skip_on_cran()
  withr::local_seed(1)
  fitted <- 0
  for (i in 1:60) {
    n <- sample(c(2, 5, 12, 40), 1)
    items <- sample(2:7, 1)
    top <- sample(c(1, 1, 3), 1)
    data <- matrix(rbinom(n * items, top, runif(1, 0.1, 0.9)), n)
    if (i %% 3 == 0) data[, 1] <- top - data[, items]
    if (i %% 2 == 0) data[runif(length(data)) < 0.3] <- NA
    Q <- if (i %% 4 < 2) matrix(rbinom(items * 3, 1, 0.6), items)
    type <- sample(if (top == 1) c("auto", "3pl", "rasch") else c("auto", "gpcm", "pcm"), 1)
    factors <- if (is.null(Q)) sample(3, 1) else 1
    fit <- result_or_cause(
      fitMIRT(data, factors, Q, itemType = type, starts = 1, reverse = NA, seed = i),
      c("identify at most", "share their slopes", "share a trait", "Nobody answered both")
    )
    if (is.null(fit)) next
    fitted <- fitted + 1
    modes <- predict(fit, method = "MAP")[fit$responses$rows, ]
    expect_true(all(is.finite(c(fit$slopes, fit$intercepts, fit$logLik, modes))))
    expect_no_warning(capture.output(print(summary(fit)), print(checkFit(fit))))
  }
  expect_gte(fitted, 25)
})
