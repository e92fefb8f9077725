ordinal <- taxo_example(categories = 5)
expected <- tidy(quick_taxo(ordinal, "group"))
expect_same_fit <- function(data, group = "group", ...) {
  testthat::expect_equal(tidy(fitTaxometrics(data, group, ..., samples = 20, seed = 1)), expected)
}
recoded <- function(f) replace(ordinal, 1:4, lapply(ordinal[1:4], f))
words <- c("never", "rarely", "sometimes", "often", "always")

test_that("every coding of the indicators gives the same fit", {
  expect_same_fit(as.matrix(ordinal))
  expect_same_fit(recoded(function(x) 10 * x - 3))
  expect_same_fit(recoded(function(x) ordered(words[x], words)))
  expect_same_fit(recoded(factor))
  expect_same_fit(recoded(function(x) paste0(" ", x)))
  expect_same_fit(recoded(function(x) words[x]))
  expect_refusal(quick_taxo(recoded(function(x) letters[x]), "group"), "x1", "ordered factor")
})

test_that("binary indicators work in any coding, with a warning", {
  binary <- recoded(function(x) x > 2)
  expect_warning(fit <- quick_taxo(binary, "group"), "sumIndicators")
  text <- recoded(function(x) ifelse(x > 2, c("yes", "YES "), "No"))
  expect_equal(coef(suppressWarnings(quick_taxo(text, "group"))), coef(fit))
})

test_that("declared missing codes and empty rows are left out, and output stays aligned", {
  skip_if_not_installed("haven")
  data <- rbind(NA, c(9, 1, 1, 1, 1), ordinal)
  data$x1 <- haven::labelled_spss(data$x1, c(refused = 9), na_values = 9)
  fit <- quick_taxo(data, "group")
  expect_equal(tidy(fit), expected)
  expect_equal(nobs(fit), 400)
  expect_equal(fit$group, c(NA, NA, ordinal$group))
  expect_equal(which(is.na(predict(fit, type = "class"))), 1:2)
  expect_equal(which(is.na(classifyCases(data, 0.3))), 1:2)
  expect_output(print(fit), "2 rows left out")
})

test_that("every coding of the group gives the same fit", {
  taxon <- ordinal$group == 2
  codings <- list(
    taxon, taxon + 0, taxon * 10, ifelse(taxon, "Yes", "no"), ifelse(taxon, "case", "control"),
    ordered(ifelse(taxon, "a", "b"), c("b", "a")), ordinal$group
  )
  for (group in codings) expect_same_fit(ordinal, group)
  expect_same_fit(setNames(ordinal, c(1:4, "kind")), ordinal$group)
})

test_that("a frequency table equals its expanded rows", {
  table <- aggregate(list(count = rep(1, 400)), ordinal, sum)
  expect_lt(nrow(table), 300)
  expect_same_fit(table, weights = "count")
  expect_same_fit(table, weights = table$count)
  both <- function(f, ...) {
    expect_equal(tidy(f(table, ..., weights = "count")), tidy(f(ordinal, ...)))
  }
  both(quick_taxo, baseRate = 0.3)
  both(quick_taxo, rates = 1:9 / 10)
  both(checkIndicators, "group")
  expect_equal(taxometricCurves(table, weights = "count"), taxometricCurves(ordinal))
  expect_refusal(quick_taxo(table, "group", weights = table$count / 2), "whole numbers")
})

test_that("constant and empty indicators are named and left out", {
  expect_warning(expect_same_fit(cbind(ordinal, flat = 3)), "flat", class = "saltus_warning")
  expect_warning(expect_same_fit(cbind(ordinal, void = "")), "void", class = "saltus_warning")
  expect_refusal(quick_taxo(cbind(ordinal[1], flat = 3), baseRate = 0.5), "flat")
})

test_that("a reversed indicator is named and turned round", {
  data <- transform(ordinal, x3 = 6 - x3)
  expect_warning(expect_same_fit(data), "x3", class = "saltus_warning_reversed")
  expect_no_warning(expect_same_fit(data, reverse = "x3"))
  expect_warning(groups <- classifyCases(data, 0.3), "x3")
  expect_equal(groups, classifyCases(ordinal, 0.3))
  expect_warning(taxometricCurves(data), "x3")
  expect_equal(checkIndicators(data, "group")$reversed, c(FALSE, FALSE, TRUE, FALSE))
  data$x4 <- 6 - data$x4
  expect_warning(expect_same_fit(data), "x3.*x4")
  expect_refusal(quick_taxo(data, baseRate = 0.3), "x3", "x1", "reverse")
})

test_that("an unrelated indicator is not taken for a reversed one", {
  expect_no_warning(quick_taxo(cbind(ordinal, noise = sin(1:400)), "group"))
})

test_that("two indicators get MAMBAC and MAXSLOPE", {
  fit <- quick_taxo(taxo_example(n = 800, indicators = 2, d = 2.5), "group")
  expect_equal(tidy(fit)$procedure, c("mambac", "maxslope"))
  expect_equal(fit$verdict, "categorical")
  expect_refusal(quick_taxo(ordinal[1:2], baseRate = 0.3, procedures = "maxeig"), "three")
})

test_that("too few cases, or a tiny group, is named as the cause", {
  expect_refusal(quick_taxo(ordinal[1:50, ], "group"), "50 complete cases")
  expect_warning(quick_taxo(ordinal[1:150, ], "group"), "150 cases")
  expect_refusal(quick_taxo(ordinal, 1:400 == 7), "1 case in the taxon")
  expect_refusal(checkIndicators(ordinal, 1:400 != 7), "1 case in the complement")
  expect_refusal(quick_taxo(ordinal, rep(1, 400)), "`group` has 1 value")
  expect_refusal(quick_taxo(ordinal, rep(1:4, 100)), "`group` has 4 values")
  expect_refusal(quick_taxo(ordinal, "group", baseRate = 0.5), "Give one")
  expect_refusal(quick_taxo(ordinal, baseRate = 30), "baseRate")
  split_forms <- transform(ordinal, x1 = replace(x1, 1:100, NA), x2 = replace(x2, 101:400, NA))
  expect_refusal(quick_taxo(split_forms, "group"), "0 complete rows", "x2")
})

test_that("stray codes, IDs, text and misread files are refused", {
  with_value <- function(data, value) quick_taxo(replace(data, cbind(7, 2), value), "group")
  expect_refusal(with_value(ordinal, 9), "x2", "9 (first in row 7)")
  expect_refusal(with_value(recoded(function(x) (x > 2) + 0), 99), "x2", "99 (first in row 7)")
  expect_refusal(with_value(taxo_example(), -99), "x2", "-99 (first in row 7)")
  expect_refusal(with_value(taxo_example(), Inf), "x2", "Inf (first in row 7)")
  expect_refusal(with_value(taxo_example(), "n/a"), "x2", "row 7")
  expect_refusal(quick_taxo(cbind(ordinal, no = 400:1), "group"), "\"no\"", "items =")
  expect_refusal(quick_taxo(cbind(ordinal, pupil_id = 1:200), "group"), "pupil_id", "items =")
  expect_refusal(quick_taxo(cbind(ordinal, who = paste0("p", 1:400)), "group"), "who", "items =")
  expect_refusal(quick_taxo(data.frame("a;b" = rep("1;2", 200), check.names = FALSE)), "misread")
  expect_refusal(quick_taxo(setNames(ordinal, c("a", "a", "b", "c", "group"))), "more than one")
})

test_that("true scores that look like stray codes or IDs are accepted", {
  expect_null(find_missing_number(c(0, 25, 50, 75, 100)))
  expect_null(find_missing_number(c(0:30, 70)))
  expect_null(find_missing_number(c(40:80, 99)))
  expect_equal(find_missing_number(c(1:5, 1:5, 98, 99)), 98)
  ranks <- data.frame(lapply(taxo_example()[1:4], rank))
  expect_s3_class(quick_taxo(ranks, baseRate = 0.25, items = 1:4), "taxo_fit")
})

test_that("names are kept as typed", {
  names <- c("two words", "r\u00e9ponse", "{x}[1]", "sep")
  data <- setNames(ordinal, c(names, "group"))
  fit <- quick_taxo(data, "group")
  expect_equal(fit$suitability$indicator, names)
  expect_named(simulate(fit, structure = "dimensional"), names)
  expect_equal(unique(taxometricCurves(data)$input), names)
  data[[3]] <- -data[[3]]
  expect_warning(quick_taxo(data, "group"), "{x}[1]", fixed = TRUE)
})
