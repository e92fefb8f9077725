named_answers <- setNames(drvSim[1:150, c(1, 4, 5, 8)], c("Item 1", "Caf\u00e9", "q_3", "4"))
retyped_names <- c("item.1", "CAFE\u0301 ", "Q 3", "X4")

test_that("names are respelt unless two would become alike", {
  expect_identical(respell(retyped_names, names(named_answers)), names(named_answers))
  expect_identical(respell(c("A", "B", "c", NA), c("a", "A", "b")), c("A", "b", "c", NA))
  expect_identical(respell(c("x+", "x-"), "x."), c("x+", "x-"))
})

test_that("every argument that names items matches them alike", {
  data <- named_answers
  by_item <- function(...) setNames(c(...), retyped_names)
  clean <- fitMIRT(data, seed = 1)
  same <- list(
    list(items = retyped_names), list(Q = list(F1 = retyped_names)),
    list(key = by_item(1, 1, 1, 1))
  )
  for (args in same) expect_equal(coef(do.call(fitMIRT, c(list(data), args))), coef(clean))
  types <- mirt_item_types(by_item("3pl", "rasch", "auto", "auto")[2:1], clean$responses)
  expect_equal(unname(types), c("3pl", "rasch", "2pl", "2pl"))
  expect_equal(lca_item_types(by_item("ordinal", 2:4)[1], names(data))[1:2], c("ordinal", "auto"))
  expect_equal(rownames(keepItems(list(A = names(data)), retyped_names[2:1])), names(data)[2:1])
  expect_equal(sumIndicators(data, list(all = retyped_names))$all, unname(rowSums(data)))
  expect_equal(predict(clean, setNames(data, retyped_names)[4:1]), predict(clean))
  design <- build_design("Item 1", data, "covariates")
  expect_equal(apply_design(design$recipe, setNames(data, retyped_names)), design$x)
})

test_that("a sheet that fread() cut short at an empty line says so", {
  skip_if_not_installed("data.table")
  sheets <- data.frame(item = names(named_answers), dimension = "a", group = 1:2, F1 = 1, key = 1)
  for (line in 2:3) {
    cut <- function(columns) {
      lines <- append(capture.output(write.csv(sheets[columns], row.names = FALSE)), "", line)
      suppressWarnings(data.table::fread(text = lines))
    }
    expect_refusal(fitSaltusMD(named_answers, cut(1:3)), "blank.lines.skip")
    expect_refusal(fitMIRT(named_answers, Q = cut(c(1, 4))), "blank.lines.skip")
    expect_refusal(fitMIRT(named_answers, key = cut(c(1, 5))), "blank.lines.skip")
  }
})
