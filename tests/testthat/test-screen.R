# Codes, totals and IDs among real values, in every role; and clean data that only look odd.

earth <- data.frame(lapply(earthSim[1:9], as.integer))
earth_fit <- fitLCA(earthSim, 3, items = 1:9, starts = 10, seed = 1)
scores <- round(20 + 5 * simulateIndicators("categorical", baseRate = 0.3, seed = 1)[1:4])
poke <- function(data, column, value, rows = 11:20) {
  if (is.factor(data[[column]])) data[[column]] <- as.character(data[[column]])
  data[rows, column] <- value
  data
}
passes <- function(x, role = "covariate") {
  table <- as_table(if (is.data.frame(x)) x else data.frame(x, y = 0))
  columns <- read_columns(table, setdiff(names(table), "y"), role)
  !inherits(try(screen_columns(columns, role), silent = TRUE), "try-error")
}

test_that("a code among covariates, outcomes, weights or new data is named, and `na` reads it", {
  for (code in c(99, -9, 999, -1)) {
    for (rows in list(11, 11:20)) {
      coded <- poke(earthSim, "age", code, rows)
      pieces <- c("\"age\"", as.character(code), "row 11", "na =")
      expect_refusal(fitThreeStep(earth_fit, ~age, coded), pieces)
      expect_refusal(fitDistal(earth_fit, age ~ 1, coded), pieces)
      expect_refusal(fitLCA(coded, 2, items = 1:9, covariates = ~ log(age + 10)), pieces)
      expect_refusal(
        fitSaltus(cbind(drvSim, age = coded$age[1:418]), drvItems$group, covariates = ~age), pieces
      )
    }
  }
  coded <- poke(earthSim, "age", 99)
  clean <- fitThreeStep(earth_fit, ~age, poke(earthSim, "age", NA))
  for (na in list(99, "99", list(age = 99), c(age = 99))) {
    expect_equal(coef(fitThreeStep(earth_fit, ~age, coded, na = na)), coef(clean))
  }
  expect_equal(nobs(fitThreeStep(earth_fit, ~age, coded, na = NA)), 502)
  expect_refusal(predict(clean, data.frame(age = 99)), "99", "na =")
  expect_true(anyNA(predict(clean, data.frame(age = 99), na = 99)))
  expect_false(anyNA(predict(clean, data.frame(age = c(3, 14)))))
  expect_refusal(fitLCA(cbind(earth, w = c(9999, rep(1:2, 250), 9999)), 2, weights = "w"), "9999")
  expect_refusal(fitThreeStep(earth_fit, ~age, coded, na = list(agee = 99)), "agee")
})

test_that("a code that the items share never takes a covariate's real values", {
  data <- cbind(poke(earth, 1, 9), age = earthSim$age)
  fit <- function(data, ...) fitLCA(data, 2, covariates = ~age, starts = 5, seed = 1, ...)
  expect_refusal(fit(data, na = 9), "\"age\"", "list(9, age = NA)")
  expect_equal(coef(fit(data, na = list(9, age = NA))), coef(fit(poke(data, 1, NA))))
  expect_equal(nobs(fitLCA(cbind(data[1:9], count = 8:9), 1, weights = "count", na = 9)), 251 * 17)
})

test_that("a code among items is named in every family, and `na` gives the clean result", {
  six <- replace(earth, earth == 5 & seq_len(502) %% 2 == 0, 6)
  cases <- list(
    list(earth, 8), list(earth, 9), list(six, 8), list(six, 9), list(earth, -1), list(earth, 7),
    list(drvSim[1:8], -1), list(earth - 1, -1), list(drvSim[1:8], 8)
  )
  for (case in cases) {
    for (rows in list(11, 11:40)) {
      coded <- poke(case[[1]], 2, case[[2]], rows)
      for (f in list(fitMIRT, function(x) fitLCA(x, 2), compareStructures, itemCorrelations)) {
        expect_refusal(f(coded), names(coded)[2], as.character(case[[2]]), "na =")
      }
      expect_identical(
        as_responses(as_table(coded, na = case[[2]]))$codes,
        as_responses(poke(case[[1]], 2, NA, rows))$codes
      )
    }
  }
  for (share in c(0.03, 0.3)) {
    gaps <- withr::with_seed(1, matrix(runif(500 * 30) < share, 500))
    expect_refusal(fitMIRT(replace(fciSim[1:500, ], gaps, -1)), "-1", "na =")
  }
  coded <- poke(drvSim, 3, 9)
  fit <- fitSaltus(coded, drvItems$group, method = "ml", na = 9, seed = 1)
  expect_equal(coef(fit), coef(update(fit, data = poke(drvSim, 3, NA), na = NULL)))
  expect_equal(predict(fit, coded), predict(fit))
})

test_that("codes in factors and words are named", {
  as_factors <- function(data) data.frame(lapply(data, factor))
  expect_refusal(fitLCA(as_factors(poke(earth, 2, 99)), 2), "item2", "99", "na =")
  words <- data.frame(lapply(drvSim[1:6], function(x) c("no", "yes")[x + 1]))
  clean <- coef(fitLCA(poke(words, 2, NA), 2, starts = 4, seed = 1))
  for (word in c("N/A", "#N/A", ".", "n.a.", "?", "-", "NULL", "#DIV/0!", "99", "-9", "Y", "1")) {
    for (data in list(poke(words, 2, word), as_factors(poke(words, 2, word)))) {
      expect_refusal(fitLCA(data, 2), names(words)[2], word, "na =")
      expect_equal(coef(fitLCA(data, 2, starts = 4, seed = 1, na = word)), clean)
    }
  }
  expect_refusal(fitThreeStep(earth_fit, ~sex, poke(earthSim, "sex", "N/A")), "sex", "N/A")
  expect_length(fitLCA(poke(words, 2, "N/A"), 1, na = NA)$probabilities[[2]], 3)
  expect_true(passes(data.frame(a = c("+", "-"), b = c("T", "Y"), c = c("A", "AB")), "item"))
})

test_that("codes, totals and IDs among indicators are named", {
  taxo <- function(data, ...) fitTaxometrics(data, baseRate = 0.3, samples = 10, seed = 1, ...)
  coded <- scores
  coded[1:18, ] <- -9
  expect_refusal(taxo(coded), "-9", "na =")
  expect_equal(taxo(coded, na = -9)$ccfi, taxo(scores[-(1:18), ])$ccfi)
  expect_refusal(predict(taxo(scores), coded[1, ]), "-9", "na =")
  expect_refusal(taxo(rbind(scores, colSums(scores))), "Row 601", "sums")
  expect_refusal(taxo(rbind(colSums(scores), scores)), "Row 1", "sums")
  expect_refusal(
    taxo(rbind(scores, round(colMeans(scores), 2), colSums(scores))), "Row 601", "means"
  )
  expect_refusal(taxo(cbind(scores, all = rowSums(scores))), "\"all\"", "total")
  expect_refusal(taxo(cbind(average = rowMeans(scores), scores)), "\"average\"", "total")
  ids <- withr::with_seed(1, sample(10000:99999, 600))
  for (name in c("subject", "v7")) {
    expect_refusal(taxo(replace(scores, name, list(ids))), name, "ID", "items =")
  }
  income <- round(exp(9 + rowMeans(scores) / 10 + withr::with_seed(1, rnorm(600, 0, 0.3))))
  expect_s3_class(taxo(cbind(scores, income)), "taxo_fit")
})

test_that("totals among items are named", {
  answers <- drvSim[1:9]
  expect_refusal(fitLCA(cbind(answers, score = rowSums(answers)), 2), "\"score\"", "total")
  expect_refusal(fitMIRT(cbind(part = rowSums(answers[2:4]), answers)), "\"part\"", "total")
  gappy <- replace(answers, withr::with_seed(1, matrix(runif(418 * 9) < 0.3, 418)), NA)
  expect_refusal(fitLCA(cbind(gappy, sum = rowSums(gappy, na.rm = TRUE)), 2), "\"sum\"", "total")
  expect_refusal(fitMIRT(rbind(answers, colSums(answers))), "Row 419", "sums")
})

test_that("clean data that look odd pass", {
  withr::local_seed(1)
  for (trial in 1:15) {
    n <- sample(c(150, 500, 3000), 1)
    trait <- rnorm(n)
    scale <- function(cuts, codes) {
      data.frame(replicate(8, codes[findInterval(trait + rnorm(n), cuts) + 1]))
    }
    expect_true(passes(scale(c(-0.6, 0.6), -1:1), "item"))
    expect_true(passes(scale(c(-2.2, 0), -1:1), "item"))
    expect_true(passes(data.frame(replicate(12, sample(-1:1, n, TRUE))), "item"))
    expect_true(passes(scale(seq(-2.8, 2.8, by = 0.8), 1:9), "item"))
    expect_true(passes(scale(c(-1, 0, 1), c(-2, -1, 1, 2)), "item"))
    expect_true(passes(scale(0, c(-1, 1)), "item"))
    expect_true(passes(c(sample(65:95, n, TRUE), rep(99, 10))))
    expect_true(passes(c(sample(0:100, n, TRUE))))
    expect_true(passes(sample(c(3, 4, 5, 8), n, TRUE)))
    for (role in c("covariate", "indicator")) {
      expect_true(passes(rnbinom(n, mu = sample(c(1, 3, 12), 1), size = 0.8), role))
      expect_true(passes(round(rlnorm(n, 10)) * rbinom(n, 1, 0.9), role))
      expect_true(passes(round(rnorm(n, 5, 2.5)), role))
    }
  }
})

test_that("no real data set sets off the screen", {
  files <- list.files(reference_path(), "csv$", recursive = TRUE, full.names = TRUE)
  results <-
    "values|_key|_items|_truth|_pars|_eap|_loadings|paper|peer_|polca|published|three_step|drv_"
  files <- files[!grepl(results, sub(reference_path(), "", files, fixed = TRUE))]
  expect_gt(length(files), 35)
  for (file in files) {
    data <- read.csv(file)
    sizes <- vapply(data, function(x) length(unique(na.omit(x))), 0)
    numeric <- vapply(data, is.numeric, TRUE)
    whole <- vapply(data, function(x) !is.numeric(x) || all(x == round(x), na.rm = TRUE), TRUE)
    design <- names(data) %in% c("count", "post1", "post2", "booklet")
    expect_true(passes(data, "covariate"), label = file)
    roles <- list(item = sizes <= 10 & whole & !design, indicator = numeric & !design)
    for (role in names(Filter(any, roles))) {
      expect_true(passes(data[roles[[role]]], role), label = file)
    }
    expect_no_error(check_no_total_row(data))
  }
})

test_that("a shared code takes no real value of a continuous item, a count, a group or a cluster", {
  data <- cbind(poke(earth, 1, 9)[1:4], x = rep_len(c(2:14, 5:9), 502), top = rep_len(0:9, 502))
  fit <- function(...) fitLCA(data, 1, se = FALSE, ...)
  for (name in c("x", "top")) {
    for (type in c("continuous", "count")) {
      own <- list(items = c(names(data)[1:4], name), type = stats::setNames(type, name))
      expect_refusal(do.call(fit, c(own, na = 9)), "lies among", name)
      kept <- do.call(fit, c(own, list(na = stats::setNames(list(9, NA), c("", name)))))
      expect_equal(kept$responses$codes[, name], data[[name]])
    }
    expect_refusal(fit(items = 1:4, group = factor(data[[name]]), na = 9), "lies among")
    expect_refusal(fit(items = 1:4, cluster = name, na = 9), "lies among")
  }
  expect_refusal(cutIndicators(data[5:6], na = 9), "lies among")
  data$x <- rep_len(c(1:7, 9), 502)
  expect_equal(sum(is.na(fit(items = 1:5, type = c(x = "count"), na = 9)$responses$codes[, 5])), 62)
})

test_that("new continuous answers are screened", {
  fit <- fitLPA(iris[1:4], 2, starts = 4, se = FALSE, seed = 1)
  new <- replace(iris[141:150, 1:4], "Petal.Length", -99)
  expect_refusal(predict(fit, new), "Petal.Length", "-99")
  expect_equal(predict(fit, new, na = -99), predict(fit, replace(new, "Petal.Length", NA)))
  expect_equal(predict(fit, iris[150, ])[1, ], predict(fit)[150, ])
})

test_that("clusters obey `na` and keep their case, and FALSE is no testlet", {
  fit <- function(cluster, ...) fitLCA(earth, 1, cluster = cluster, ...)
  coded <- replace(rep_len(1:20, 502), 3, -99)
  expect_refusal(fit(coded), "-99")
  expect_refusal(fit(coded, na = -99), "missing in row 3")
  expect_equal(vcov(fit(rep_len(c(letters, LETTERS), 502))), vcov(fit(rep_len(1:52, 502))))
  expect_identical(names_testlet(c(TRUE, FALSE, NA)), names_testlet(c("a", "0", NA)))
  expect_identical(names_testlet(c(2, 0, NA)), c(TRUE, FALSE, FALSE))
})
