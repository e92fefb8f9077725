answers <- data.frame(a = c(0, 1, 1, 0, NA, 1), b = c(1, 0, 1, 1, 0, 0))
codes_of <- function(data, ...) as_responses(data, ...)$codes
recoded <- function(f) as.data.frame(lapply(answers, f))

test_that("every usual coding gives the same codes", {
  codings <- list(
    function(x) x + 1, as.logical, as.character, factor,
    function(x) c("No ", " yes", "NO\u00a0", "Yes")[x + 1 + c(0, 2)],
    function(x) c("no", "yes", "No.", "\uff59es")[x + 1 + c(0, 2)],
    function(x) factor(c("wrong", "right")[x + 1]),
    function(x) c("incorrect", "Correct")[x + 1],
    function(x) c("false", "TRUE")[x + 1],
    function(x) ordered(c("nein", "ja")[x + 1], c("nein", "ja")),
    function(x) factor(c("nein", "ja")[x + 1], c("nein", "ja")),
    function(x) c("2 low", "10 high")[x + 1],
    function(x) ifelse(is.na(x), "", x),
    function(x) ifelse(is.na(x), "NA", x)
  )
  for (coding in codings) expect_identical(codes_of(recoded(coding)), codes_of(answers))
  expect_identical(codes_of(as.matrix(answers)), codes_of(answers))
})

test_that("labelled columns lose their declared missing codes and keep their labels", {
  skip_if_not_installed("haven")
  spss <- recoded(function(x) {
    haven::labelled_spss(ifelse(is.na(x), 9, 2 - x), c(Yes = 1, No = 2, Refused = 9), na_values = 9)
  })
  file <- withr::local_tempfile(fileext = ".sav")
  haven::write_sav(spss, file)
  for (data in list(spss, haven::read_sav(file), haven::read_sav(file, user_na = TRUE))) {
    responses <- as_responses(data)
    expect_identical(responses$codes, codes_of(answers))
    expect_identical(responses$coding$a$labels, c("No", "Yes"))
  }
})

test_that("an unclear direction is an error only where direction matters", {
  words <- recoded(function(x) c("falsch", "richtig")[x + 1])
  expect_refusal(as_responses(words), "\"a\"", "falsch", "ordered(")
  expect_identical(as_responses(words, directed = FALSE)$coding$a$labels, c("falsch", "richtig"))
})

test_that("columns that cannot be items are named with the value and its row", {
  with_column <- function(x) as_responses(data.frame(a = 0:1, odd = x), directed = FALSE)
  expect_refusal(with_column(c(0, 1, 1, 9, 0, 9)), "odd", "9 (first in row 4)", "NA")
  expect_refusal(with_column(c(0, -99, 1, 1)), "-99 (first in row 2)")
  expect_refusal(with_column(c(0, 1, 0.5, 1)), "0.5 (first in row 3)")
  expect_refusal(with_column(c(0, 1, Inf, 1)), "Inf")
  expect_refusal(with_column(c("0", "1", "n/a", "1")), "row 3", "n/a", "na =")
  for (id in list(1:40, paste0("p", 1:40), factor(1:40))) {
    expect_refusal(with_column(id), "odd", "40 different", "items =")
  }
  expect_refusal(with_column(I(list(1, 2))), "odd", "items =")
  expect_identical(with_column(c(1, 2, 4, 4))$coding$odd$labels, c("1", "2", "4"))
})

test_that("empty rows stay aligned, and empty or constant items are named", {
  data <- cbind(rbind(NA, answers), none = "", same = c(NA, rep(1, 6)))
  expect_warning(responses <- as_responses(data), "none.*same", class = "saltus_warning")
  expect_identical(responses$dropped, c("none", "same"))
  expect_equal(expand_rows(responses$codes, responses), rbind(NA, codes_of(answers)))
  expect_refusal(as_responses(data[c("a", "same")]), "1 usable item", "same")
})

test_that("weights are checked, and rows of weight 0 bring no categories", {
  data <- cbind(rbind(answers, c(2, 1)), freq = c(1:6, 0))
  responses <- as_responses(data, weights = "freq")
  expect_identical(responses$codes, codes_of(answers))
  expect_equal(responses$weights, 1:6)
  expect_refusal(as_responses(answers, weights = 1:2), "`weights`", "6 rows")
  expect_refusal(as_responses(answers, weights = c(1, -1, 1, 1, 1, 1)), "row 2")
  expect_refusal(as_responses(answers, weights = "count"), "count")
})

test_that("new data are matched by name and label, and decoding restores the coding", {
  words <- recoded(function(x) factor(c("no", "yes")[x + 1]))
  responses <- as_responses(words)
  matched <- match_responses(data.frame(b = "NO", other = 3, a = "Yes "), responses$coding)
  expect_equal(matched$codes, cbind(a = 1, b = 0))
  expect_refusal(match_responses(data.frame(a = "yes", b = "maybe"), responses$coding), "maybe")
  expect_refusal(match_responses(words["a"], responses$coding), "lacks", "\"b\"")
  expect_equal(decode_responses(responses$codes, responses$coding), words)
})

test_that("value labels in new data count before the numbers behind them", {
  skip_if_not_installed("haven")
  fitted <- as_responses(recoded(function(x) haven::labelled(2 - x, c(Yes = 1, No = 2))))
  renumbered <- recoded(function(x) haven::labelled(x + 1, c(no = 1, yes = 2)))
  expect_identical(match_responses(renumbered, fitted$coding)$codes, fitted$codes)
})
