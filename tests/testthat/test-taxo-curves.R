test_that("single curves match RTaxometrics 3.2.1", {
  peer <- read_reference("taxometrics", "peer_curves.csv")
  for (name in c("sim_cat", "sim_dim")) {
    data <- read_reference("taxometrics", paste0(name, ".csv"))[1:4]
    names(data) <- 1:4
    compare <- function(ours, procedure, assign = NA) {
      theirs <- peer[peer$data == name & peer$procedure == procedure & peer$assign %in% assign, ]
      key <- function(curves) {
        summed <- grepl("sum|\\+", curves$input)
        paste(ifelse(summed, "sum", curves$input), gsub(" ", "", curves$output), curves$point)
      }
      expect_setequal(key(ours), key(theirs))
      ours <- ours[match(key(theirs), key(ours)), ]
      expect_within(ours$y, theirs$y, 1e-8)
      expect_within(ours$x, theirs$x, 1e-8)
    }
    for (assign in 1:2) {
      input <- c("pairs", "sum")[assign]
      compare(taxometricCurves(data, "mambac", mambacInput = input), "MAMBAC", assign)
    }
    for (assign in 1:3) {
      input <- c("triplets", "all", "sum")[assign]
      compare(taxometricCurves(data, "maxeig", maxeigInput = input, windows = 40), "MAXEIG", assign)
    }
    compare(taxometricCurves(data[1:2], "maxslope"), "MAXSLOPE")
  }
})

test_that("curves match plain R versions, with few indicators and with many", {
  for (k in c(3, 4, 9)) {
    data <- taxo_example(n = 203, indicators = k, g = 0.3)[1:k]
    z <- scale(data)
    others <- paste(names(data)[-1], collapse = " + ")
    along <- z[order(z[, 1]), ]
    windows <- slow_windows(203, 12, 0.5)
    curves <- function(...) taxometricCurves(data, ..., windows = 12, overlap = 0.5, cuts = 10)
    expect_equal(
      curve_of(curves("mambac", mambacInput = "sum"), others, "x1"),
      slow_mambac(z[order(rowSums(z[, -1])), 1], round(seq(25, 178, length.out = 10)))
    )
    expect_equal(
      curve_of(curves("maxcov"), "x1", "x2 + x3"),
      vapply(windows, function(rows) cov(along[rows, 2], along[rows, 3]), 0)
    )
    eigenvalues <- curves("maxeig", maxeigInput = "all")
    expect_equal(
      curve_of(eigenvalues, "x1", others),
      vapply(windows, function(rows) slow_eigenvalue(cov(along[rows, -1])), 0)
    )
    expect_equal(eigenvalues$x[1:12], vapply(windows, function(rows) mean(along[rows, 1]), 0))
  }
})

test_that("MAXCOV keeps the sign that MAXEIG drops", {
  data <- taxo_example(baseRate = 0.5)[1:3]
  signed <- taxometricCurves(data, "maxcov")$y
  expect_true(any(signed < 0))
  expect_equal(taxometricCurves(data, "maxeig")$y, abs(signed))
})

test_that("the averaged curve is the mean of the single ones in every mode", {
  data <- taxo_example(n = 200, indicators = 6, categories = 5)
  modes <- list(
    list("mambac"), list("mambac", mambacInput = "sum"), list("maxcov"), list("maxeig"),
    list("maxcov", maxcovInput = "sum"), list("maxeig", maxeigInput = "all"),
    list("maxeig", maxeigInput = "sum"), list("maxslope"), list("maxslope", maxslopeInput = "sum")
  )
  counts <- vapply(modes, function(mode) {
    single <- do.call(taxometricCurves, c(list(data), mode))
    mean <- do.call(taxometricCurves, c(list(data), mode, average = TRUE))
    expect_equal(mean$y, as.vector(tapply(single$y, single$point, mean)))
    expect_equal(mean$x, as.vector(tapply(single$x, single$point, mean)))
    max(single$curve)
  }, 0)
  expect_equal(counts, c(30, 6, 60, 60, 15, 6, 15, 30, 6))
})

test_that("ties give the exact mean over all their orders", {
  withr::local_seed(1)
  input <- c(1:3, rep(4, 3), 5, rep(6, 6), 7:13)
  data <- data.frame(a = input + 0.5, b = input + rnorm(20, sd = 4), c = input + rnorm(20, sd = 4))
  z <- scale(data)
  orders <- all_tie_orders(input)
  over_orders <- function(f) rowMeans(apply(orders, 2, function(order) f(z[order, ])))
  expect_equal(
    curve_of(taxometricCurves(data, "mambac", cuts = 17, endCases = 2), "a", "b"),
    over_orders(function(sorted) slow_mambac(sorted[, 2], 2:18))
  )
  windows <- slow_windows(20, 7, 0.55)
  covariances <- function(x) vapply(windows, function(rows) cov(x[rows, 2], x[rows, 3]), 0)
  ours <- function(...) {
    curve_of(taxometricCurves(data, ..., windows = 7, overlap = 0.55), "a", "b + c")
  }
  expect_equal(ours("maxcov"), over_orders(covariances))
  expect_within(
    ours("maxeig", reps = 1000, seed = 1), over_orders(function(x) abs(covariances(x))), 0.02
  )
})

test_that("a window inside one tied block has that block's covariance", {
  data <- taxo_example(categories = 2, baseRate = 0.5)[1:3]
  z <- scale(data)[data$x1 == 1, ]
  expect_equal(curve_of(taxometricCurves(data, "maxcov"), "x1", "x2 + x3")[3], cov(z)[2, 3])
})

test_that("sums that tie but for rounding count as tied", {
  withr::local_seed(1)
  values <- rep(c(0.1, 0.2, 0.3, 0.4), 50)
  data <- data.frame(a = sample(values), b = sample(values), c = rnorm(200))
  block_means <- ave(c(scale(data$c)), round(data$a + data$b, 5))
  expect_equal(
    curve_of(taxometricCurves(data, mambacInput = "sum", cuts = 16), "a + b", "c"),
    slow_mambac(block_means[order(data$a + data$b)], seq(25, 175, by = 10))
  )
})

test_that("an outlier does not upset the sort of a summed input", {
  data <- taxo_example()[1:3]
  data[1, ] <- 1e4 + 0.5
  z <- scale(data)
  expect_equal(
    curve_of(taxometricCurves(data, mambacInput = "sum", cuts = 15), "x2 + x3", "x1"),
    slow_mambac(z[order(z[, 2] + z[, 3]), 1], seq(25, 375, by = 25))
  )
})

test_that("L-Mode is the density of Bartlett's scores", {
  for (data in list(taxo_example(), taxo_example("dimensional", indicators = 7, g = 0.4))) {
    data$group <- NULL
    data$x1 <- data$x1 + 1.5 * sin(seq_len(400))
    scores <- slow_bartlett(data)
    bandwidth <- bw.nrd0(scores)
    curve <- taxometricCurves(data, "lmode")
    expect_equal(curve$x, density(scores)$x)
    expect_within(curve$y, vapply(curve$x, function(x) mean(dnorm(x, scores, bandwidth)), 0), 3e-4)
  }
})

test_that("MAXSLOPE follows lowess(), with ties too", {
  for (categories in list(NULL, 6)) {
    data <- taxo_example(n = 301, categories = categories, h = 0.1)[1:2]
    line <- lowess(scale(data))
    slopes <- diff(line$y) / diff(line$x)
    defined <- which(diff(line$x) > 0)
    expect_equal(
      curve_of(taxometricCurves(data, "maxslope"), "x1", "x2"),
      slopes[defined[pmax(findInterval(1:300, defined), 1)]]
    )
  }
})

test_that("row order changes no curve, and the portable kernels agree", {
  data <- taxo_example(indicators = 5, categories = 4)
  sorted <- data[order(rowSums(data)), ]
  for (procedure in names(taxo_procedures)) {
    curves <- function(x) taxometricCurves(x, procedure, reps = 3, seed = 1)
    expect_equal(curves(sorted), curves(data))
    expect_equal(withr::with_options(list(saltus.simd = FALSE), curves(data)), curves(data))
  }
})

test_that("bad settings are refused by name", {
  data <- taxo_example()
  expect_refusal(taxometricCurves(data, "maxfoo"), "procedure")
  expect_refusal(taxometricCurves(data, cut = 10), "Unknown argument", "cut")
  expect_refusal(taxometricCurves(data, endCases = 190), "endCases")
  expect_refusal(taxometricCurves(data, "maxcov", overlap = 0, windows = 200), "windows")
  expect_refusal(taxometricCurves(data, "maxcov", maxcovInput = "all"), "maxcovInput")
  expect_refusal(taxometricCurves(data[1:2], "lmode"), "three indicators")
  expect_refusal(quick_taxo(data, "group", ambiguous = c(0.6, 0.7)), "ambiguous")
  withr::local_options(saltus.memory = 1e-4)
  expect_error(quick_taxo(data, "group"), class = "saltus_error_limit")
})
