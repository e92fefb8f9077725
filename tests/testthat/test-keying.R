one_trait <- withr::with_seed(1, {
  trait <- 1.3 * rnorm(800)
  data.frame(sapply(seq(-1, 1, length.out = 12), function(b) rbinom(800, 1, plogis(trait - b))))
})
turned <- function(data, items) replace(data, items, lapply(data[items], function(x) 1 - x))

test_that("items keyed backwards are named, and `reverse` gives the clean result", {
  fitters <- list(
    function(data, ...) fitSaltus(data, rep(1:2, each = 6), method = "ml", seed = 1, ...),
    function(data, ...) fitMIRT(data, itemType = "rasch", ...),
    function(data, ...) fitMIRT(data, itemType = "3pl", guessPrior = c(5, 17), seed = 1, ...)
  )
  for (items in list(c("X2", "X7", "X11"), c("X7", "X8", "X9"), "X4")) {
    data <- turned(one_trait, items)
    for (fitter in fitters) {
      expect_refusal(fitter(data), sprintf("reverse = c(%s)", quote_all(items)))
      fit <- suppressWarnings(fitter(data, reverse = items))
      clean <- suppressWarnings(fitter(one_trait))
      expect_equal(coef(fit), coef(clean))
      expect_equal(predict(fit, data), predict(clean))
      expect_output(print(fit), "reversed:")
    }
    expect_refusal(sumIndicators(data, 1), items, "reverse =")
  }
  expect_s3_class(fitMIRT(data, itemType = "rasch", reverse = NA), "mirt_fit")
  expect_lt(coef(fitMIRT(data))[["a[X4,F1]"]], -1)
  expect_refusal(fitMIRT(data, reverse = "X44"), "X44")
})

test_that("real reversed ratings are found, and real groups that oppose each other pass", {
  skip_if_not_installed("psych")
  expect_refusal(fitMIRT(psych::bfi[1:5], itemType = "pcm"), "reverse = c(\"A1\")")
  expect_refusal(fitMIRT(psych::bfi[6:10], itemType = "pcm"), "reverse = c(\"C4\", \"C5\")")
  expect_gt(min(loadings(fitMIRT(psych::bfi[6:10], itemType = "pcm", reverse = 4:5))), 0.4)
  drv <- real_drv()
  expect_no_warning(fitSaltus(drv$answers, drv$items$group, classes = 1, method = "ml"))
  expect_warning(fitMIRT(drv$answers, itemType = "rasch"), "opposite")
  timss <- read_reference("saltus", "timss11.csv")[-(1:7)]
  items <- read_reference("saltus", "timss11_items.csv")
  expect_no_warning(
    check_keying(as_responses(timss[items$item]), paste(items$dimension, items$group))
  )
  expect_refusal(
    fitMIRT(turned(timss, c(5, 90)), itemType = "rasch"), quote_all(names(timss)[c(5, 90)])
  )
  for (data in list(
    timss, read_reference("saltus", "tdri.csv"), read_reference("mirt", "data_sat12.csv")
  )) {
    expect_no_warning(check_keying(as_responses(data), rep(1, ncol(data))))
  }
})
