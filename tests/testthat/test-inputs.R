# Awkward tables, given to every family through its exported function.

inputs_answers <- local({
  answers <- drvSim[c(1, 4, 5, 8, 2, 3)]
  answers[cbind(c(3, 9), c(2, 5))] <- NA
  answers
})

inputs_fitters <- list(
  saltus = function(data, ...) {
    fitSaltus(data, c(1, 1, 1, 1, 2, 2), classes = 1, method = "ml", starts = 1, seed = 1, ...)
  },
  lca = function(data, ...) fitLCA(data, 2, starts = 4, seed = 1, ...),
  taxometrics = function(data, ...) {
    fitTaxometrics(data, baseRate = 0.5, procedures = "mambac", samples = 10, seed = 1, ...)
  },
  mirt = function(data, ...) fitMIRT(data, seed = 1, ...),
  structures = function(data, ...) {
    compareStructures(data, classes = 2, factors = 1, reps = 0, seed = 1, ...)
  }
)

inputs_fit <- function(family, data, ...) {
  suppressWarnings(inputs_fitters[[family]](data, ...), classes = "saltus_warning")
}

inputs_estimates <- function(family, data, ...) {
  fit <- inputs_fit(family, data, ...)
  unname(c(nobs(fit), if (family == "structures") tidy(fit)$logLik else coef(fit)))
}

inputs_recode <- function(recode) {
  replace(inputs_answers, TRUE, lapply(inputs_answers, recode))
}

expect_clean_result <- function(tables, families = names(inputs_fitters)) {
  for (family in families) {
    clean <- inputs_estimates(family, inputs_answers)
    for (name in names(tables)) {
      found <- inputs_estimates(family, tables[[name]])
      testthat::expect_equal(found, clean, tolerance = 1e-4, label = paste(family, name))
    }
  }
}

test_that("words from any reader of text files give the clean result in every family", {
  skip_on_cran()
  for (package in c("data.table", "readr")) skip_if_not_installed(package)
  words <- inputs_recode(function(x) ifelse(x == 1, c("yes", "Yes "), c(" NO", "no")))
  file <- withr::local_tempfile(fileext = ".csv")
  write.csv(rbind(words, NA), file, row.names = FALSE)
  expect_clean_result(list(
    read.csv = read.csv(file, stringsAsFactors = TRUE),
    fread = data.table::fread(file, na.strings = ""),
    readr = readr::read_csv(file, show_col_types = FALSE)
  ))
})

test_that("SPSS and Stata files give the clean result in every family", {
  skip_on_cran()
  skip_if_not_installed("haven")
  sav <- withr::local_tempfile(fileext = ".sav")
  dta <- withr::local_tempfile(fileext = ".dta")
  haven::write_sav(path = sav, inputs_recode(function(x) {
    codes <- replace(2 - x, is.na(x), 3)
    haven::labelled_spss(codes, c(Yes = 1, No = 2, Refused = 3), na_values = 3)
  }))
  haven::write_dta(path = dta, inputs_recode(function(x) {
    haven::labelled(ifelse(is.na(x), haven::tagged_na("a"), x), c(wrong = 0, right = 1))
  }))
  spss <- haven::read_sav(sav, user_na = TRUE)
  expect_clean_result(list(spss = spss, stata = haven::read_dta(dta)))
  for (family in setdiff(names(inputs_fitters), "lca")) {
    expect_refusal(inputs_fit(family, haven::as_factor(spss)), "\"Refused\"", "row 3", "NA")
  }
})

test_that("Excel sheets are read as plain tables, and title rows are recognised", {
  skip_if_not_installed("readxl")
  items <- c("vs", "am", "gear", "cyl")
  sheet <- readxl::read_excel(readxl::readxl_example("datasets.xlsx"), "mtcars")
  expect_identical(
    as_responses(sheet, items), as_responses(`rownames<-`(datasets::mtcars, NULL), items)
  )
  titled <- readxl::read_excel(readxl::readxl_example("deaths.xlsx"), .name_repair = "minimal")
  expect_refusal(fitLCA(titled, 2), "misread", "skip")
})

test_that("a frequency table gives the clean result in every family", {
  skip_on_cran()
  counts <- as.data.frame(table(inputs_answers, useNA = "ifany"))
  for (family in names(inputs_fitters)) {
    expect_equal(
      inputs_estimates(family, counts, weights = "Freq"), inputs_estimates(family, inputs_answers),
      tolerance = 1e-4, label = family
    )
  }
})

test_that("the later steps and the descriptive functions read awkward tables alike", {
  skip_on_cran()
  clean <- cbind(inputs_answers, x = rowSums(inputs_answers) + 0:1)
  counts <- vctrs::vec_count(clean)
  words <- inputs_recode(function(x) c(" NO", "yes")[x + 1])
  results <- function(data, weights = NULL) {
    given <- function(f, ...) f(data, ..., items = names(inputs_answers), weights = weights)
    fit <- given(fitLCA, 2, starts = 4, seed = 1)
    later <- lapply(list(fitThreeStep, fitDistal), function(f) tidy(f(fit, ~x, data)))
    list(
      later, tidy(given(itemCorrelations)), given(parallelAnalysis, 2)$eigenvalues$observed,
      summary(given(checkIndicators, baseRate = 0.4))$value
    )
  }
  expected <- results(clean)
  expect_equal(results(cbind(counts$key, n = counts$count), "n"), expected, tolerance = 1e-4)
  expect_equal(results(rbind(NA, cbind(clean["x"], words)[418:1, ])), expected, tolerance = 1e-4)
  for (f in list(itemCorrelations, parallelAnalysis, checkIndicators)) {
    expect_refusal(f(replace(inputs_answers, cbind(7, 3), 99)), "99", "row 7")
    expect_refusal(f(cbind(inputs_answers, id = 1:418)), "\"id\"", "items =")
  }
})

test_that("a column that `weights` copies is not an item", {
  data <- cbind(inputs_answers, count = 1:2)
  expect_named(inputs_fit("lca", data, weights = data$count)$probabilities, names(inputs_answers))
})

test_that("every family refuses the same faulty tables, and names the cause", {
  answers <- inputs_answers
  faults <- list(
    list(replace(answers, cbind(7, 3), 9), c(names(answers)[3], "9", "row 7")),
    list(cbind(answers, id = 1:418), c("\"id\"", "items =")),
    list(cbind(answers, day = as.Date("2020-01-01") + 0:1), c("\"day\"", "dates", "items =")),
    list(setNames(answers, rep(c("a", "b"), 3)), "more than one column"),
    list(data.frame(`a;b` = c("0;1", "1;1"), check.names = FALSE), "misread"),
    list(table(answers[1:2]), "weights = \"Freq\"")
  )
  for (family in names(inputs_fitters)) {
    for (fault in faults) expect_refusal(inputs_fit(family, fault[[1]]), fault[[2]])
  }
  expect_refusal(inputs_fit("lca", answers[1, ]), "one row", "blank.lines.skip")
})

test_that("text in the wrong encoding is named, unless its column is not used", {
  skip_if_not(l10n_info()[["UTF-8"]])
  latin <- rawToChar(as.raw(c(0x74, 0x72, 0xe8, 0x73)))
  data <- cbind(inputs_answers, note = c(latin, "bien"))
  expect_refusal(as_responses(data), "\"note\"", "tr<e8>s", "encoding")
  expect_refusal(as_responses(setNames(data, c(latin, 2:7))), "header", "encoding")
  expect_identical(as_responses(data, 1:6), as_responses(inputs_answers))
})

test_that("an accent is the same however it is stored", {
  table <- data.frame(town = c("Besan\u00e7on", "Besanc\u0327on", "Besan\u00e7on", "Lyon"))
  design <- build_design(~town, table, "covariates")
  expect_equal(design$x[, -1], c(0, 0, 0, 1))
  expect_equal(apply_design(design$recipe, table[2, , drop = FALSE]), design$x[2, , drop = FALSE])
  expect_equal(match_item_names(c("e\u0301 1", "B_2"), c("b 2", "\u00e9.1"), "Q"), 2:1)
})

test_that("64-bit integers keep their values", {
  skip_if_not_installed("bit64")
  table <- data.frame(income = bit64::as.integer64(c(3e9, NA, -5)))
  expect_equal(build_design(~income, table, "covariates")$x[, "income"], c(3e9, NA, -5))
})

test_that("a column that was left out needs no row in the item table", {
  columns <- c(drvItems$item, "V25")
  for (Q in list(drvItems, drvItems[-1])) {
    table <- match_item_table(read_item_table(Q), columns, FALSE, dropped = "V25")
    expect_equal(table$item, drvItems$item)
  }
})

test_that("row names that write.csv() saved name the items, and are never a design factor", {
  reread <- function(Q) read.csv(text = capture.output(write.csv(Q)), na.strings = "")
  expect_named(read_item_table(reread(drvItems)), names(drvItems))
  named <- data.frame(drvItems[-1], row.names = drvItems$item)[24:1, ]
  expect_equal(read_item_table(reread(named))$item, rev(drvItems$item))
})
