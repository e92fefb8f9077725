test_that("the simulated studies have the paper's sizes, shares, entropies and slopes", {
  studies <- list(
    list(
      data = matterSim[matterSim$study == 1, ], items = 1:9, formula = ~ FR + DIV + FDI, n = 329,
      sizes = c(0.743, 0.257), entropy = 0.89, slopes = c(0.092, 0.043, 0.056)
    ),
    list(
      data = matterSim[matterSim$study == 2, ], items = 1:7, formula = ~ FR + DIV + FDI, n = 375,
      sizes = c(0.6885, 0.17, 0.1415), entropy = 0.73, slopes = c(0.223, 0.094, -0.018)
    ),
    list(
      data = earthSim, items = 1:9, formula = ~age, n = 502,
      sizes = c(0.5081, 0.311, 0.1809), entropy = 0.79, slopes = 0.5306
    )
  )
  for (study in studies) {
    fit <- fitLCA(study$data, length(study$sizes), study$items, starts = 6, seed = 1)
    expect_equal(nobs(fit), study$n)
    expect_within(fit$sizes, study$sizes, 0.03)
    expect_within(glance(fit)$entropyR2, study$entropy, 0.03)
    table <- tidy(fitThreeStep(fit, study$formula, study$data, coding = "effect"))
    high <- table[table$class == 2 & !startsWith(table$term, "(Intercept)"), ]
    expect_within(high$estimate, study$slopes, high$std.error)
  }
})
