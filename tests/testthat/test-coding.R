# Which category is higher, what it scores, and how labels and 64-bit numbers are read.

earth <- data.frame(lapply(earthSim[1:9], as.integer))
often <- c("Never", "Rarely", "Sometimes", "Often", "Always")
german <- c("nie", "selten", "manchmal", "oft", "immer")
worded <- function(words, f) data.frame(lapply(earth, function(x) f(words[x])))
clean_codes <- as_responses(earth)$codes
as_seen <- function(x) factor(x, unique(x))

test_that("an order that nobody chose gives the clean result or an error that shows it", {
  spaced <- function(x) factor(sub("^(Often|oft)", " \\1", x))
  for (f in list(identity, factor, ordered, spaced)) {
    expect_identical(as_responses(worded(often, f))$codes, clean_codes)
    expect_refusal(as_responses(worded(german, f)), "item1", "immer")
  }
  expect_refusal(fitLCA(worded(german, ordered), 2), "immer < manchmal < nie")
  expect_identical(as_responses(worded(often, as_seen))$codes, clean_codes)
  expect_refusal(fitMIRT(worded(german, as_seen)), "different orders", " < ")
  own_words <- data.frame(Map(function(x, j) as_seen(paste(german[x], letters[j])), earth, 1:9))
  expect_refusal(fitMIRT(own_words), "rows first show")
  expect_identical(as_responses(worded(german, function(x) factor(x, german)))$codes, clean_codes)
  expect_identical(
    as_responses(worded(c(2, 4, 6, 8, 10), function(x) ordered(paste(x))))$codes, clean_codes
  )

  marks <- data.frame(lapply(drvSim[1:4], function(x) ordered(c("Incorrect", "Correct")[x + 1])))
  expect_identical(as_responses(marks)$codes, as_responses(drvSim[1:4])$codes)
  groups <- ordered(c("medium", "hard")[drvItems$group])
  expect_equal(
    finish_item_table(read_item_table(drvItems[1:2], groups), NULL)$group, drvItems$group
  )
})

test_that("sums add codes or declared levels, not ranks", {
  expect_equal(
    sumIndicators(data.frame(a = c(1, 2, 4, 5), b = c(1, 3, 3, 5)), 1)[[1]], c(0, 3, 5, 8)
  )
  levelled <- data.frame(lapply(list(a = c(1, 2, 4, 5), b = c(1, 3, 3, 5)), function(x) {
    ordered(german[x], german)
  }))
  expect_equal(sumIndicators(levelled, 1)[[1]], c(0, 3, 5, 8))
  expect_equal(sumIndicators(levelled, 1, reverse = 1:2)[[1]], c(8, 5, 3, 0))
})

test_that("an unused category leaves a gap in every model that scores its categories", {
  data <- earth[1:5]
  data$item1[data$item1 == 3] <- 4
  steps <- c(0, 1, 3, 4)
  classes <- fitLCA(data, 2, type = "ordinal", starts = 5, seed = 1)
  odds <- log(classes$probabilities$item1[1, ] / classes$probabilities$item1[2, ])
  expect_equal(unname((odds - odds[1]) / (odds[2] - odds[1])), steps)
  expect_equal(classes$npar, 1 + 5 * 5 - 1)

  x <- seq(-7, 7, by = 0.05)
  slow <- function(fit) {
    joint <- Reduce(`*`, lapply(1:5, function(j) {
      scores <- if (j == 1) steps else 0:4
      logits <- outer(x * fit$slopes[j], scores) +
        rep(c(0, fit$intercepts[fit$model$owner == j]), each = 281)
      (exp(logits) / rowSums(exp(logits)))[, match(data[[j]] - 1, scores)]
    }))
    sum(log(colSums(joint * dnorm(x) * 0.05)))
  }
  credit <- fitMIRT(data, itemType = "gpcm")
  expect_equal(credit$logLik, slow(credit), tolerance = 1e-7)
  sampled <- fitMIRT(data, itemType = "gpcm", engine = "sampling", seed = 1)
  expect_within(coef(sampled), coef(credit), 0.1 * tidy(credit)$std.error)
  rasch <- fitMIRT(data, itemType = "pcm")
  stages <- suppressWarnings(
    fitSaltus(data, rep(1, 5), classes = 1, itemType = "pcm", method = "ml")
  )
  expect_within(stages$logLik, slow(rasch), 0.01)
  expect_equal(stages$npar, rasch$npar)
})

test_that("value labels are honoured and never merge codes", {
  skip_if_not_installed("haven")
  answers <- drvSim[1:6]
  labelled <- function(f, labels) {
    data.frame(lapply(answers, function(x) haven::labelled(f(x), labels)))
  }
  strings <- labelled(function(x) as.character(2 - x), c(No = "2", Yes = "1"))
  letters <- labelled(function(x) c("b", "a")[x + 1], c(No = "b", Yes = "a"))
  for (data in list(strings, letters)) {
    expect_identical(as_responses(data)$codes, as_responses(answers)$codes)
  }
  fit <- fitMIRT(answers)
  expect_equal(predict(fit, labelled(function(x) 1 - x, c(yes = 0, no = 1))), predict(fit))

  classes <- fitLCA(earth, 2, starts = 5, seed = 1)
  outcome <- function(labels, ...) {
    fitDistal(classes, y ~ 1, data.frame(y = haven::labelled(earth$item1, labels)), ...)
  }
  anchors <- c(Low = 1, . = 2, . = 3, . = 4, High = 5)
  expect_equal(coef(outcome(anchors)), coef(outcome(NULL)))
  expect_length(
    outcome(c(Low = 1, Mid = 2, Mid = 3, Mid = 4, High = 5), correction = "ML")$categories, 5
  )
})

test_that("64-bit IDs are compared, and 64-bit values are read without their package attached", {
  skip_if_not_installed("bit64")
  fit <- fitLCA(earthSim, 3, items = 1:9, starts = 5, seed = 1)
  small <- rep_len(1:60, 502)
  long <- bit64::as.integer64("1234567890123456700") + small
  for (ids in list(long, as.character(long))) {
    expect_equal(
      vcov(fitThreeStep(fit, ~age, earthSim, cluster = ids)),
      vcov(fitThreeStep(fit, ~age, earthSim, cluster = small))
    )
  }
  skip_on_cran()
  file <- withr::local_tempfile()
  saveRDS(list(fit, data.frame(y = bit64::as.integer64(earthSim$age * 1e9))), file)
  code <- "x <- readRDS(commandArgs(TRUE)); cat(coef(saltus::fitDistal(x[[1]], 'y', x[[2]])))"
  printed <- system2(
    file.path(R.home("bin"), "Rscript"), shQuote(c("-e", code, file)), stdout = TRUE
  )
  expected <- unname(coef(fitDistal(fit, "age", earthSim))) * 1e9
  expect_equal(scan(text = printed, quiet = TRUE), expected, tolerance = 1e-6)
})

test_that("formulas keep their own functions, and refuse what would be ignored", {
  fit <- fitLCA(earthSim, 3, items = 1:9, starts = 5, seed = 1)
  local_formula <- function() {
    log <- function(x) x - 9
    unused <- numeric(1e6)
    ~ log(age)
  }
  regression <- unserialize(serialize(fitThreeStep(fit, local_formula(), earthSim), NULL))
  plain <- fitThreeStep(fit, ~age, earthSim)
  expect_equal(predict(regression, data.frame(age = 7)), predict(plain, data.frame(age = 7)))
  data <- cbind(drvSim, age = earthSim$age[1:418])
  stages <- function(formula) {
    fitSaltus(data, drvItems$group, covariates = formula, method = "ml", seed = 1)
  }
  expect_equal(logLik(stages(local_formula())), logLik(stages(~age)))
  expect_lt(length(serialize(fitThreeStep(fit, ~ poly(age, 2), earthSim), NULL)), 2e5)
  expect_refusal(fitThreeStep(fit, ~ sex + offset(age), earthSim), "offset")
  expect_refusal(fitDistal(fit, ~ offset(age), earthSim), "one outcome")
  expect_refusal(fitThreeStep(fit, sex ~ age, earthSim), "left side")
  expect_refusal(stages(~ 0 + age), "intercept")
})

test_that("row names stay with per-person output", {
  named <- function(data) `rownames<-`(data, paste0("p", seq_len(nrow(data))))
  answers <- named(drvSim)
  classes <- fitLCA(answers[1:8], 2, starts = 4, seed = 1)
  scores <- named(simulateIndicators(seed = 1)[1:4])
  stages <- fitSaltus(answers, drvItems$group, method = "ml", seed = 1)
  for (fit in list(classes, stages, fitMIRT(as.matrix(answers)))) {
    expect_identical(rownames(predict(fit)), rownames(answers))
    expect_identical(rownames(predict(fit, answers[c(9, 2), ])), c("p9", "p2"))
  }
  expect_named(predict(classes, type = "class"), rownames(answers))
  expect_named(predict(stages, type = "class"), rownames(answers))
  expect_named(classifyCases(scores, 0.3), rownames(scores))
  expect_identical(
    rownames(predict(fitTaxometrics(scores, baseRate = 0.5, samples = 10))), rownames(scores)
  )
  expect_identical(rownames(sumIndicators(named(earth), 3)), rownames(named(earth)))
  regression <- fitThreeStep(classes, ~x, named(data.frame(x = sin(1:418))))
  expect_identical(rownames(predict(regression)), rownames(answers))
})

test_that("half points get advice that works", {
  expect_refusal(fitMIRT(earth / 2), "multiply the scores by 2")
  expect_identical(as_responses(data.frame(lapply(earth / 2, ordered)))$codes, clean_codes)
})
