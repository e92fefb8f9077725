theory <- list(A = c("x", "y"), B = c("y", "z"), C = "w")
members <- function(Q) apply(unclass(Q), 2, function(x) paste(names(which(x == 1)), collapse = ""))

test_that("edits move items between traits", {
  expect_equal(members(mergeTraits(theory, c("A", "B"))), c(A = "xyz", C = "w"))
  expect_equal(members(mergeTraits(theory, "A", "C", into = "D")), c(B = "yz", D = "xyw"))
  expect_equal(members(dropTraits(theory, "A", "C")), c(B = "yz"))
  expect_equal(members(replaceTrait(theory, "C", c("A", "D"))), c(A = "xyw", B = "yz", D = "w"))
  expect_equal(members(keepItems(theory, c("z", "x"))), c(A = "x", B = "z"))
  expect_equal(members(foldTraits(theory, c("B", "C"), c(C = "B", B = "A"))), c(A = "xyzw"))
})

test_that("edits refuse what they cannot do", {
  expect_refusal(dropTraits(theory, "Z"), "\"Z\"")
  expect_refusal(mergeTraits(theory, "A"), "nothing to merge")
  expect_refusal(mergeTraits(theory, "A", inot = "B"), "inot")
  expect_refusal(keepItems(theory, "v"), "\"v\"")
  expect_refusal(foldTraits(theory, "A"), "parents")
  expect_refusal(foldTraits(fciPrinciples, "L1"), "\"L1\" derives from no other")
  expect_refusal(foldTraits(theory, c("A", "B"), c(A = "B", B = "A")), "cannot be folded")
  expect_refusal(checkIdentification(matrix(c(1, 2, 0, 1), 2)), "only 0 and 1", "2")
  expect_refusal(checkIdentification(list(c("x", "y"))), "named list")
})

test_that("identification follows the known rules", {
  letters6 <- list(A = c("a", "b"), B = c("c", "d", "e", "f"))
  expect_true(checkIdentification(letters6)$identified)
  apart <- checkIdentification(letters6, correlated = FALSE)
  expect_equal(apart$traits$identified, c(FALSE, TRUE))
  expect_equal(c(apart$parameters, apart$rank), c(6, 5))
  expect_equal(checkIdentification(matrix(1, 8, 3))$rank, 8 * 3 - 3)
  single <- checkIdentification(list(A = "a", B = c("b", "c", "d")))
  expect_false(single$correlations$identified)
  expect_snapshot(checkIdentification(fci_theories()[[3]], general = TRUE))
})

test_that("unidentified slopes are dropped, tied with the right signs, or shrunk, and named", {
  slopes <- cbind(1.2, c(1, -1, rep(0, 6)), c(0, 0, 1, 1, rep(0, 4)))
  data <- simulate_items(3000, slopes, as.list(seq(-1, 1, length.out = 8)), "2pl")
  Q <- list(against = c("i1", "i2"), with = c("i3", "i4"), lone = "i5")
  expect_warning(
    fit <- fitMIRT(data, Q = Q, general = TRUE, starts = 1, seed = 1), "lone",
    class = "saltus_warning_identification"
  )
  expect_equal(colnames(fit$slopes), c("G", "against", "with"))
  expect_equal(fit$slopes["i1", "against"], -fit$slopes["i2", "against"])
  expect_equal(fit$slopes["i3", "with"], fit$slopes["i4", "with"])
  expect_within(fit$slopes, slopes, 0.35)
  expect_output(print(fit), "18 identified, of 21 written")
  shrunk <- fitMIRT(data, Q = Q, general = TRUE, unidentified = "shrink", starts = 1, seed = 1)
  expect_equal(c(shrunk$npar, ncol(shrunk$slopes), sum(!tidy(shrunk)$identified)), c(18, 4, 5))
  expect_within(shrunk$logLik, fit$logLik, 1.5)
})

test_that("a wrong starting sign of a tied pair is turned round", {
  slopes <- cbind(1.2, c(1, -1, rep(0, 4)))
  data <- simulate_items(2000, slopes, as.list(rep(0, 6)), "2pl")
  fit <- quiet_fit(data, Q = list(pair = c("i1", "i2")), general = TRUE)
  start <- replace(fit$estimate[1:3], "slopes", list(abs(fit$estimate$slopes)))
  patterns <- mirt_fitting_patterns(fit$responses)
  again <- mirt_estimate(patterns, fit$model, new_run(1, 1, ""), 0, list(start))
  expect_within(again$logLik, fit$logLik, 0.01)
})

test_that("Q may be a list, a matrix or a table, and is matched by name", {
  data <- typed_data("2pl", n = 400, items = 6)
  Q <- simple_pattern(6, 2)
  expected <- coef(quiet_fit(data, Q = Q))
  forms <- list(
    Q[6:1, ], `rownames<-`(Q, NULL), data.frame(item = rownames(Q), Q == 1),
    list(A = c(1, 3, 5), B = c("i6", "i4", "i2"))
  )
  for (form in forms) expect_equal(coef(quiet_fit(data, Q = form)), expected)
  expect_refusal(fitMIRT(data, Q = unname(Q)[-1, ]), "5 rows", "6 items")
  expect_refusal(fitMIRT(data, Q = Q[-1, ]), "does not mention", "\"i1\"")
  expect_refusal(fitMIRT(data, Q = list(A = c("i1", "j2"))), "\"j2\"")
  expect_refusal(fitMIRT(data, factors = 3, Q = Q), "not both")
  expect_refusal(fitMIRT(data, factors = 4), "at most 3 factors")
})

test_that("a general trait stays apart from correlated specific traits", {
  slopes <- cbind(1.3, 1.2 * simple_pattern(12, 3)[, 1:2])
  cor <- replace(diag(3), c(6, 8), -0.5)
  data <- simulate_items(3000, slopes, as.list(rep(0, 12)), "2pl", cor)
  fit <- quiet_fit(data, Q = simple_pattern(12, 3)[, 1:2], general = TRUE, correlated = TRUE)
  expect_equal(grep("^cor", names(coef(fit)), value = TRUE), "cor[A,B]")
  expect_within(fit$cor, cor, c(0, 0, 0, 0, 0, 0.15, 0, 0.15, 0) + 1e-12)
})

test_that("a pattern keeps its meaning with row numbers, an empty row and an empty column", {
  clean <- data.frame(item = c("a", "b", "c", "d"), f = c(1, 1, 0, 1), g = c(0, 1, 1, 1))
  saved <- read.csv(text = c(paste0(capture.output(write.csv(clean)), ","), ",,,,"))
  expect_identical(mirt_as_pattern(saved), mirt_as_pattern(clean))
})

test_that("a pattern sheet may leave its zeros blank, hold text, or name no items", {
  clean <- mirt_as_pattern(theory)
  sheet <- data.frame(unclass(clean)[, ], Item = rownames(clean), row.names = NULL)
  forms <- list(replace(sheet, sheet == 0, NA), replace(sheet, TRUE, lapply(sheet, factor)))
  for (form in forms) expect_identical(mirt_as_pattern(form), clean)
  expect_identical(mirt_as_pattern(sheet[1:3], rownames(clean)), clean)
  expect_equal(rownames(mirt_as_pattern(sheet[4:1, 1:3], as.character(1:4))), as.character(4:1))
  expect_refusal(mirt_as_pattern(replace(sheet, cbind(3, 2), NA)), "row 3 of \"B\"", "NA")
  expect_refusal(mirt_as_pattern(cbind(sheet, note = "ok")), "row 1 of \"note\"", "\"ok\"")
})
