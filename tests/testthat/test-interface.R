# What holds alike in every family.

interface_answers <- replace(drvSim[1:8], cbind(5, 1:8), NA)
interface_scores <- simulateIndicators("categorical", n = 418, tune = FALSE, seed = 1)
interface_scores[5, ] <- NA

interface_calls <- alist(
  saltus = fitSaltus(interface_answers, drvItems$group[1:8], method = "ml", starts = 2),
  lca = fitLCA(interface_answers, classes = 2, starts = 4),
  taxometrics = fitTaxometrics(interface_scores, "group", samples = 10),
  mirt = fitMIRT(interface_answers)
)

interface_fit <- function(call, ...) {
  suppressWarnings(eval(rlang::call_modify(call, ...)), classes = "saltus_warning")
}

interface_fits <- lapply(interface_calls, interface_fit, seed = 1)

test_that("seeds and threads follow one rule", {
  withr::local_seed(1)
  for (family in names(interface_calls)) {
    call <- interface_calls[[family]]
    before <- .Random.seed
    one_thread <- interface_fit(call, seed = 1, threads = 1)
    expect_identical(coef(one_thread), coef(interface_fits[[family]]))
    expect_identical(.Random.seed, before)
    from_stream <- function() withr::with_seed(2, coef(interface_fit(call)))
    expect_identical(from_stream(), from_stream())
    expect_refusal(interface_fit(call, sede = 1), "sede")
  }
})

test_that("estimates have the same shapes in every family", {
  for (fit in interface_fits) {
    terms <- names(coef(fit))
    table <- tidy(fit, conf.level = 0.9)
    expect_identical(table$term, terms)
    expect_equal(table$estimate, unname(coef(fit)))
    expect_equal(table$std.error, unname(sqrt(diag(vcov(fit)))))
    expect_equal(cbind(table$conf.low, table$conf.high), unname(confint(fit, level = 0.9)))
    expect_identical(dimnames(vcov(fit)), list(terms, terms))
    expect_equal(glance(fit)[c("nobs", "converged")], data.frame(nobs = 417, converged = TRUE))
    expect_equal(nrow(simulate(fit, n = 20, seed = 1)), 20)
    expect_length(simulate(fit, 2, seed = 1), 2)
  }
  for (fit in interface_fits[c("saltus", "lca", "mirt")]) {
    expect_equal(
      unlist(glance(fit)[c("logLik", "npar", "AIC", "BIC")], use.names = FALSE),
      c(logLik(fit), attr(logLik(fit), "df"), AIC(fit), BIC(fit))
    )
  }
})

test_that("predictions have a row per input row in every family", {
  everything <- rev(cbind(interface_answers, interface_scores))
  for (fit in interface_fits[c("saltus", "lca", "taxometrics")]) {
    probability <- predict(fit, type = "prob")
    expect_equal(rowSums(probability), replace(rep(1, 418), 5, NA))
    expect_identical(predict(fit, type = "class"), max.col(probability, "first"))
    expect_equal(predict(fit, everything[7, ], type = "prob"), probability[7, , drop = FALSE])
  }
  for (fit in interface_fits[c("saltus", "taxometrics", "mirt")]) {
    scores <- predict(fit, type = "score", se = TRUE)
    expect_named(scores, c("score", "se"))
    for (part in scores) expect_identical(unname(is.na(part)), cbind(1:418 == 5))
    expect_equal(predict(fit, everything[4:5, ], type = "score"), scores$score[4:5, , drop = FALSE],
      tolerance = 1e-3
    )
  }
})

test_that("anova() of a set of latent class fits lists them without a chi-square test", {
  fits <- fitLCA(interface_answers, 1:2, starts = 4, seed = 1)
  expect_equal(anova(fits)$logLik, glance(fits)$logLik)
  expect_true(all(is.na(anova(fits)$p.value)))
})

test_that("the later steps take Saltus fits, and the one-step row is the fit with covariates", {
  skip_on_cran()
  fit <- fitSaltusMD(drvSim, drvItems, method = "ml", starts = 2, seed = 1)
  stage <- predict(fit, type = "class")
  data <- cbind(drvSim, age = withr::with_seed(1, rnorm(418, 12 - stage)))
  compare <- function(...) {
    tidy(compareThreeStep(fit, ~age, data, coding = "reference", seed = 1, ...))
  }
  table <- compare()
  expect_equal(nrow(unique(table[c("assignment", "correction")])), 7)
  joint <- tidy(update(fit, data = data, covariates = ~age))
  joint <- joint[startsWith(joint$term, "gamma"), ]
  expect_equal(table$estimate[1:2], joint$estimate, tolerance = 1e-4)
  expect_equal(table$std.error[1:2], joint$std.error, tolerance = 1e-4)
  expect_equal(compare(se = "sandwich")$std.error[1:2], joint$std.error, tolerance = 0.1)
  expect_within(table$estimate[table$term == "age"], -1, 0.3)
  for (fit in list(fit, shared_saltus_fits$bayes)) {
    expect_within(tidy(fitDistal(fit, ~age, data))$estimate, c(11, 10), 0.2)
    expect_within(coef(fitThreeStep(fit, ~age, data, reference = 1))[["gamma[2,age]"]], -1, 0.3)
  }
})

test_that("saved fits give the same answers in a new session", {
  skip_on_cran()
  use <- function(fits) {
    lapply(fits, function(fit) list(saltus::tidy(fit), predict(fit), simulate(fit, seed = 1)))
  }
  expect_equal(callr::r(use, list(interface_fits)), use(interface_fits))
})

test_that("every family fits inside forked workers", {
  skip_on_cran()
  skip_on_os("windows")
  forked <- parallel::mclapply(interface_calls, interface_fit, seed = 1, mc.cores = 2)
  expect_identical(lapply(forked, coef), lapply(interface_fits, coef))
})

test_that("every family's replications give the sequential results on a cluster", {
  skip_on_cran()
  lca <- interface_fits$lca
  mirt <- interface_fits$mirt
  one_class <- interface_fit(interface_calls$lca, classes = 1, seed = 1)
  two_traits <- interface_fit(interface_calls$mirt, factors = 2, seed = 1)
  studies <- function() {
    list(
      bootstrapFit(lca, 4, seed = 1), recoverParameters(lca, 2, seed = 1),
      bootstrapLRT(one_class, lca, 4, seed = 1), checkFit(lca, 10, seed = 1),
      bootstrapFit(mirt, 2, seed = 1), recoverParameters(mirt, 2, seed = 1),
      bootstrapLRT(mirt, two_traits, 2, seed = 1),
      parallelAnalysis(interface_answers, 20, seed = 1),
      compareStructures(interface_answers, classes = 2, factors = 1, folds = 2, reps = 1, seed = 1)
    )
  }
  expected <- studies()
  previous <- future::plan(future::cluster, workers = 2)
  withr::defer(future::plan(previous))
  expect_equal(studies(), expected)
})
