count_rows <- function(data, name = "w") {
  counted <- vctrs::vec_count(data)
  stats::setNames(cbind(counted$key, counted$count), c(names(data), name))
}
asks <- function(call) expect_refusal(call, "could be frequencies or sampling weights")

test_that("whole sampling weights are never taken for persons", {
  withr::local_seed(1)
  earth <- cbind(earthSim[1:9], w = c(8, round(runif(501, 50, 900))))
  asks(fitLCA(earth, 3, weights = "w"))
  expect_equal(nobs(fitLCA(earth, 2, weights = "w", weightType = "sampling", seed = 1)), 502)
  long <- as.data.frame(1 * (rnorm(400) > matrix(rlogis(12000, 0, 2), 400)))
  expect_equal(anyDuplicated(long), 0)
  small <- sample(3, nrow(long), TRUE, c(0.6, 0.3, 0.1))
  asks(fitMIRT(long, weights = small))
  asks(fitSaltus(long, rep(1:2, 15), weights = small))
  asks(compareStructures(long, weights = small))
  asks(fitLPA(iris[1:4], 2, weights = rep(c(44, 20, 15), 50)))
  asks(fitTaxometrics(iris[1:4], weights = rep(c(44, 20, 15), 50)))
  asks(fitLCA(cbind(earth, id = 1:502), 2, items = 1:9, weights = "w"))
  expect_refusal(
    fitTaxometrics(iris[1:4], weights = rep(2, 150), weightType = "sampling"), "Leave sampling"
  )
})

test_that("samples of persons of any length and size are not tables of counts", {
  withr::local_seed(1)
  taken <- replicate(150, {
    persons <- fciSim[sample(1000, sample(c(30, 100, 500), 1)), sample(30, sample(4:30, 1))]
    is_count_table(as_table(persons), sample(5, nrow(persons), TRUE))
  })
  expect_false(any(taken))
})

test_that("plain tables of counts need no weightType", {
  counted <- function(data, weights = "w") is_count_table(as_table(data), weights)
  for (items in c(3, 5, 9, 12)) expect_true(counted(count_rows(fciSim[seq_len(items)])))
  expect_true(counted(count_rows(earthSim[1:9])))
  table <- count_rows(earthSim[1:6])
  expect_true(counted(table[1:6], table$w))
  expect_true(counted(cbind(table, pattern = seq_len(nrow(table)), expected = table$w * 1.01)))
  expect_true(counted(stats::setNames(as.data.frame(Titanic), c(1:4, "w"))))
  expect_true(counted(count_rows(fciSim[1:400, 1:30], "n"), "n"))
  expect_true(counted(count_rows(iris, "Freq"), "Freq"))
  expect_true(counted(iris, rep(0:1, 75)))
  expect_equal(nobs(fitLCA(table, 2, items = 1:4, weights = "w", seed = 1)), 502)
})
