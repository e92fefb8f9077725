# Item tables and rows in another order than the data's.

test_that("any column that holds the items' names is used as such, in every family", {
  expected <- coef(quick_saltus(Q = drvItems))
  shuffled <- drvItems[withr::with_seed(1, sample(24)), ]
  renamed <- setNames(shuffled, c("name", names(drvItems)[-1]))
  tables <- list(
    renamed, renamed[c(2:5, 1)], cbind(nr = 1:24, renamed), cbind(item = 24:1, renamed),
    cbind(nr = 1:24, drvItems[-1]), cbind(drvItems, code = 101:124), as.matrix(drvItems[1:3])
  )
  for (Q in tables[1:6]) expect_equal(coef(quick_saltus(Q = Q)), expected)
  expect_equal(coef(quick_saltus(Q = tables[[7]])), coef(quick_saltus()))
  expect_refusal(
    quick_saltus(Q = cbind(nr = 1:24, drvItems[-1])[24:1, ]), "\"nr\"", "another order"
  )
  expect_true("b[nr]" %in% names(coef(quick_saltus(Q = tables[[3]], design = ~ nr + inference))))

  answers <- fciSim[1:400, 1:6]
  pattern <- data.frame(A = rep(1:0, each = 3), B = rep(0:1, each = 3))
  expected <- coef(fitMIRT(answers, Q = pattern, seed = 1))
  sheet <- cbind(no = 1:6, pattern, question = names(answers))
  for (Q in list(sheet[6:1, ], sheet[1:3])) {
    expect_equal(coef(fitMIRT(answers, Q = Q, seed = 1)), expected)
  }

  options <- data.frame(lapply(answers, function(x) c("B", "D")[x + 1]))
  key <- data.frame(no = 1:6, right = "D", question = names(answers))[6:1, ]
  expect_equal(coef(fitMIRT(options, key = key)), coef(fitMIRT(answers)))
  with_gender <- cbind(options, gender = 1:2)
  for (form in list(key, setNames(key$right, key$question))) {
    expect_refusal(fitMIRT(with_gender, key = form), "\"gender\"", "items =")
  }
})

test_that("step 3 never takes shuffled rows for those of the fit", {
  fit <- fitLCA(earthSim, 3, items = 1:9, starts = 5, seed = 1)
  slopes <- function(data, from = fit) coef(fitThreeStep(from, ~age, data))
  expected <- slopes(earthSim)
  order <- withr::with_seed(1, sample(502))
  stray <- transform(earthSim, item2 = replace(as.integer(item2), 5, 99))
  recoded <- transform(earthSim, item1 = as.integer(item1) * 10)
  for (data in list(earthSim[-1], stray, recoded, earthSim[c("item4", "age")], earthSim["age"])) {
    expect_equal(slopes(data), expected)
    expect_refusal(slopes(data[order, , drop = FALSE]), "same rows in the same order")
  }
  expect_equal(slopes(earthSim[order, ]), expected)
  sorted <- fitLCA(earthSim[order, ], 3, items = 1:9, starts = 5, seed = 1)
  expect_equal(
    slopes(earthSim[rev(order), "age", drop = FALSE], sorted), expected, tolerance = 1e-5
  )
})
