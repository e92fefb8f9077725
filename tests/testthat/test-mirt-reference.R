# Figures are from mirt 1.46.1 at a tight tolerance.

test_that("one-trait fits match mirt on real data", {
  cases <- data.frame(
    data = c("data_lsat7", "data_sat12", "data_science", "sphere_fci_scored"),
    name = c("lsat7", "sat12", "science", "fci"),
    logLik = c(-2658.80511, -9488.95501, -1608.86941, -7001.91455),
    M2 = c(11.93841, 683.98742, 19.17692, 976.26880), df = c(5, 464, 2, 405),
    RMSEA = c(0.03727, 0.02813, 0.14821, 0.05333),
    RMSEA.low = c(0.00895, 0.02352, 0.09233, 0.04902),
    TLI = c(0.93693, 0.94967, 0.73013, 0.93512), CFI = c(0.96846, 0.95291, 0.91004, 0.93960),
    SRMSR = c(0.03196, 0.04520, 0.07259, 0.06336)
  )
  for (case in split(cases, cases$name)) {
    fit <- fitMIRT(read_reference("mirt", paste0(case$data, ".csv")))
    expected <- read_reference("mirt", paste0(case$name, "_1f_pars.csv"))
    expected <- expected[order(expected$name != "a1"), ]
    expect_within(fit$logLik, case$logLik, 1e-4)
    expect_within(coef(fit), expected$value, 1e-4)
    expect_within(tidy(fit)$std.error, expected$se, 1e-4)
    check <- glance(checkFit(fit))
    expect_within(check$M2 / case$M2, 1, 1e-5)
    expect_within(unlist(check[names(case)[-(1:4)]]), unlist(case[-(1:4)]), 1e-4)
  }
})

test_that("scores and a two-factor fit match mirt", {
  scores <- predict(fitMIRT(read_reference("mirt", "data_lsat7.csv")), se = TRUE)
  expect_within(do.call(cbind, scores), as.matrix(read_reference("mirt", "lsat7_1f_eap.csv")), 1e-4)
  fit <- fitMIRT(read_reference("mirt", "data_sat12.csv"), 2, seed = 1)
  expect_within(fit$logLik, -9441.92764, 1e-4)
  expect_within(glance(checkFit(fit))$M2 / 557.12614, 1, 2e-5)
})

test_that("each item type matches mirt", {
  # The last item's estimates and errors. mirt's Rasch trait has a free SD, which is our slope.
  # mirt's M2 for 3PL and GPCM items is 3 to 4% from the definition, which another test checks.
  cases <- list(
    rasch = list(
      logLik = -9781.17907, npar = 9, M2 = 18.4434, estimate = c(1.3508, -0.2577),
      se = c(NA, 0.0605)
    ),
    `2pl` = list(
      logLik = -9415.94028, npar = 16, M2 = 17.1558, estimate = c(2.3875, -0.2922),
      se = c(0.1621, 0.0834)
    ),
    # mirt's EM is very slow here, so it was started from our estimates rounded to one decimal.
    `3pl` = list(
      n = 4000, seed = 2, logLik = -20539.7957, npar = 24, M2 = NA,
      estimate = c(2.2263, -0.8059, 0.1658), se = c(0.3530, 0.3029, 0.0415)
    ),
    graded = list(
      logLik = -19436.8028, npar = 32, M2 = 20.6915, estimate = c(2.3894, 1.2972, -0.2029, -1.5821),
      se = c(0.1150, 0.0895, 0.0809, 0.0940)
    ),
    gpcm = list(
      logLik = -17384.3544, npar = 32, M2 = NA, estimate = c(2.3429, 0.6354, 0.3434, -1.0289),
      se = c(0.1293, 0.1100, 0.1490, 0.1977)
    ),
    pcm = list(
      logLik = -18335.5231, npar = 25, M2 = 33.6457, estimate = c(1.3096, 0.5731, 0.3529, -0.9951),
      se = c(NA, 0.0725, 0.0964, 0.1280)
    )
  )
  for (type in names(cases)) {
    case <- cases[[type]]
    data <- typed_data(type, case[["n"]] %||% 2000, 8, 1, case[["seed"]] %||% 1)
    fit <- fitMIRT(data, itemType = type, seed = 1)
    terms <- tidy(fit)[grepl("[i8", names(coef(fit)), fixed = TRUE), ]
    expect_within(fit$logLik, case$logLik, 0.001)
    expect_equal(fit$npar, case$npar)
    expect_within(terms$estimate, case$estimate, 0.005)
    known <- !is.na(case$se)
    expect_within(terms$std.error[known], case$se[known], 0.005)
    if (!is.na(case$M2)) expect_within(glance(checkFit(fit))$M2 / case$M2, 1, 0.001)
  }
})

test_that("the series on nine-factor data reaches the best likelihoods and never falls", {
  skip_on_cran()
  table <- glance(quiet_fit(read_reference("mirt", "sim_efa9.csv"), factors = 1:10, starts = 1))
  expect_within(table$logLik[1:2], c(-61489.12, -60576.54), 0.02)
  expect_within(table$logLik[c(3, 5, 9)], c(-59791.6, -58922.1, -58565.8), 1)
  expect_true(all(diff(table$logLik) > 0) && all(table$converged) && all(table$logLik.se < 0.3))
  expect_equal(table$npar, c(60, 89, 117, 144, 170, 195, 219, 242, 264, 285))
  expect_lt(max(table$RMSEA[6:10]), 0.012)
})

test_that("the steep FMCE items fit, and are named", {
  skip_on_cran()
  data <- read_reference("mirt", "sphere_fmce_scored.csv")
  expect_warning(fit <- fitMIRT(data), "FMCE9", class = "saltus_warning_heywood")
  expect_within(fit$logLik, sum(slow_posterior(fit, step = 0.01)$log_likelihood), 0.001)
  fit <- quiet_fit(data, 4, starts = 1)
  expect_true(fit$converged && is.finite(glance(checkFit(fit))$RMSEA))
  expect_true(all(is.finite(predict(fit))))
})

test_that("the FCI paper's model 3 reaches the best likelihood as written", {
  skip_on_cran()
  fit <- fitMIRT(read_reference("mirt", "sim_model3.csv"),
    Q = fci_theories()[[3]], general = TRUE, unidentified = "shrink", starts = 1, seed = 1
  )
  expect_within(fit$logLik, -43122, 2)
  expect_equal(c(fit$npar, fit$model$npar_written, ncol(fit$slopes)), c(77, 88, 19))
})

test_that("the ten theories and their identification match the paper's tables", {
  derived <- read_reference("mirt", "paper/derived_models_1_to_10.csv")
  counts <- read_reference("mirt", "paper/table5_models.csv")
  theories <- fci_theories()
  for (i in 1:10) {
    check <- checkIdentification(theories[[i]], general = TRUE)
    slopes <- check$slopes[check$slopes$trait != "G", ]
    expected <- derived[derived$model == i & derived$trait != "G", ]
    expect_setequal(paste(slopes$trait, slopes$item), paste0(expected$trait, " Q", expected$item))
    expect_equal(check$parameters + 20, counts$derived_k_from_tables[i])
    expect_equal(check$rank + 20, counts$derived_k_identified[i])
  }
  loadings <- read_reference("mirt", "paper/derived_model3_identified_loadings.csv")
  slopes <- tidy(checkIdentification(theories[[3]], general = TRUE))
  expect_setequal(do.call(paste, slopes), paste0("Q", do.call(paste, loadings)))
})

test_that("fciPrinciples holds the paper's principles and item sets", {
  table <- read_reference("mirt", "paper/table3_principles.csv", na.strings = "")
  expect_equal(unname(fciPrinciples$principles[1:4]), unname(table[1:4]))
  members <- apply(unclass(fciPrinciples$Q), 2, function(x) paste(which(x == 1), collapse = " "))
  expect_equal(unname(members), replace(table$items, is.na(table$items), ""))
  items <- read_reference("mirt", "paper/items_blocks.csv", na.strings = "")
  expect_equal(unname(fciPrinciples$items[-1]), unname(items[c(2, 3, 5, 7, 4, 8)]))
})

test_that("a key scores the real FCI answers", {
  skip_if_not_installed("spheredata")
  expect_within(fitMIRT(spheredata::FCI, key = spheredata::FCIkey)$logLik, -7001.91455, 0.001)
})
