test_that("sizes past a limit are refused before any work", {
  skip_on_cran()
  wide <- matrix(0:1, 52, 1001)
  for (fitter in list(fitTaxometrics, fitMIRT, compareStructures)) {
    expect_error(fitter(wide), class = "saltus_error_limit")
  }
  expect_refusal(fitSaltus(wide, rep_len(1:2, 1001)), "limit is 1000")
  people <- cbind(drvSim[rep(1:418, 3), 1:6], id = paste0("p", 1:1254))
  expect_refusal(fitLCA(people, 2, covariates = ~id), "\"id\"", "like an ID")
})

test_that("work past the memory estimate is refused", {
  skip_on_cran()
  fit <- fitLCA(drvSim, 2, starts = 2, seed = 1)
  people <- data.frame(a = factor(1:418 %% 30), b = factor(1:418 %% 29))
  calls <- alist(
    fitLCA(drvSim, 12), fitMIRT(drvSim, 9), fitSaltusMD(drvSim, drvItems, starts = 1),
    fitTaxometrics(simulateIndicators(seed = 1), "group", samples = 1000),
    fitSaltus(matrix(0:1, 4, 200), rep(1:2, 100), method = "ml"),
    compareStructures(cbind(drvSim, count = 9), weights = "count"),
    fitThreeStep(fit, ~ a * b, people),
    fitDistal(fit, ~a, people), simulate(fit, nsim = 1000)
  )
  withr::local_options(saltus.memory = 0.7 / 1024)
  for (call in calls) expect_refusal(eval(call), "GB", "saltus.memory")
})

test_that("there is no verdict when some candidates lack memory", {
  skip_on_cran()
  # Room for the data and the Rasch models, and not for the normal-trait 2PL.
  withr::local_options(saltus.memory = 0.15 / 1024)
  expect_error(
    compareStructures(drvSim[1:60, ], classes = 2, factors = 2, folds = 2, reps = 0, seed = 1),
    class = "saltus_error_memory"
  )
})

test_that("memory that the system refuses gives a saltus error, and R goes on", {
  skip_on_cran()
  found <- callr::r(function() {
    loadNamespace("saltus")
    data <- matrix(0L, 1e7, 4)
    # The heap is capped at what R has already taken, which leaves no room for a copy.
    mem.maxVSize(gc()[2, 4] + 1)
    fitters <- list(
      function(x) saltus::fitLCA(x, 2), function(x) saltus::fitSaltus(x, rep(1:2, 5)),
      saltus::fitMIRT, saltus::fitTaxometrics, saltus::compareStructures
    )
    refused <- lapply(fitters, function(f) tryCatch(f(data), saltus_error = conditionMessage))
    list(unlist(refused), saltus::fitMIRT(saltus::drvSim)$converged)
  })
  expect_match(found[[1]], "ran out of memory")
  expect_true(found[[2]])
})

test_that("a pattern with too many slopes is refused before its rank is sought", {
  expect_refusal(checkIdentification(matrix(1, 1000, 40)), "slopes")
})

test_that("too many waves or places, and a group that nobody has, are refused by name", {
  wide <- data.frame(matrix(0:1, 21, 202))
  expect_refusal(fitLTA(wide, 2, split(names(wide), rep(1:101, each = 2))), "101 waves")
  expect_refusal(traitInformation(fitMIRT(drvSim), seq(-3, 3, length.out = 20000)), "10000")
  expect_refusal(fitMIRT(drvSim, group = rep(NA, 418)), "lacks its group")
  expect_refusal(fitLCA(drvSim, 2, group = rep(NA, 418)), "lacks its group")
})
