test_that("misread files are recognised", {
  data <- drvSim[1:30, 1:5]
  text <- function(...) capture.output(write.table(data, row.names = FALSE, quote = FALSE, ...))
  expect_refusal(as_table(read.csv(text = text(sep = ";"))), "misread", "sep")
  expect_refusal(as_table(read.csv(text = text(sep = "\t"))), "misread", "sep")
  expect_refusal(as_table(read.csv(text = text(sep = ","), header = FALSE)), "row 1", "header")
  expect_refusal(as_table(read.csv(text = c("Title,,,,", text(sep = ",")))), "misread", "skip")
  expect_refusal(as_table(read.csv(text = text(sep = ",")[-1])), "header = FALSE")
})

test_that("tables of the wrong kind, and repeated names, are refused", {
  expect_refusal(as_table(1:3), "`data`", "data frame or matrix")
  expect_refusal(as_table(drvSim[0, ]), "0 rows")
  expect_refusal(as_table(cbind(a = 0:1, a = 1:0)), "more than one", "\"a\"")
  expect_named(as_table(matrix(0, 2, 2)), c("V1", "V2"))
})

test_that("the usual readers give the same answers", {
  for (package in c("data.table", "readr")) skip_if_not_installed(package)
  data <- drvSim[1:30, 1:5]
  data[2, 3] <- NA
  file <- withr::local_tempfile(fileext = ".csv")
  write.csv(data, file, row.names = FALSE, na = "")
  tables <- list(
    read.csv(file), read.csv(file, colClasses = "character"), read.csv(file, colClasses = "factor"),
    data.table::fread(file), readr::read_csv(file, show_col_types = FALSE)
  )
  for (table in tables) expect_identical(as_responses(table)$codes, as_responses(data)$codes)
})

test_that("designs keep names as typed and code new rows as the old ones", {
  table <- data.frame(`a b` = c(1, 2, 4, NA), sex = c("f", "M ", "m", "m"), check.names = FALSE)
  design <- build_design(c("a b", "sex"), table, "covariates")
  expect_equal(design$x[1:3, ], cbind(`(Intercept)` = 1, `a b` = c(1, 2, 4), sexm = c(0, 1, 1)))
  expect_equal(apply_design(design$recipe, table[2, 2:1]), design$x[2, , drop = FALSE])
  expect_refusal(apply_design(design$recipe, replace(table, 2, "x")), "never saw", "\"x\"")
  expect_refusal(build_design(~age, table, "covariates"), "`covariates`", "age")
  expect_refusal(build_design(~sex, table[2:4, ], "covariates"), "does not vary")
  expect_refusal(build_design(~ log(`a b` - 1), table, "covariates"), "infinite")
})
