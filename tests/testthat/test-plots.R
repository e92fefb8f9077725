# What the plots and fit checks of all families share.

plot_answers <- setNames(drvSim[1:8], paste("A question with a very long name, number", 1:8))
plot_fits <- list(
  saltus = fitSaltus(plot_answers, drvItems$group[1:8], classes = 1, method = "ml", seed = 1),
  lca = fitLCA(plot_answers, classes = 2, starts = 2, seed = 1),
  mirt = fitMIRT(plot_answers, seed = 1)
)

layer_rows <- function(plot, geom) {
  Find(function(layer) inherits(layer$geom, geom), plot$layers, right = TRUE)$data
}

test_that("every fit check has the same core, and draws its pairs under their whole names", {
  checks <- list(
    checkFit(plot_fits$saltus, reps = 20, seed = 1), checkFit(plot_fits$lca, reps = 0),
    checkFit(plot_fits$mirt)
  )
  for (check in checks) {
    expect_output(print(check), "^Fit check: .*Persons: +418")
    expect_equal(glance(check)$nobs, 418)
    expect_gt(glance(check)$statistic, 0)
    expect_equal(dim(tidy(check, type = "pairs")[c("item1", "item2", "residual")]), c(28, 3))
    expect_refusal(tidy(check, type = "persons"), "pairs")
    plot <- plot(check, type = "pairs")
    expect_plot(plot)
    expect_setequal(levels(plot$data$row), sprintf("%s (%d)", names(plot_answers), 1:8))
  }
})

test_that("likelihood fits print their fit alike", {
  for (fit in plot_fits) {
    expect_output(print(fit), sprintf(
      "Log-likelihood: %.2f.*\nParameters: +%d\nAIC, BIC: +%.1f", logLik(fit), fit$npar, AIC(fit)
    ))
  }
})

test_that("negative cells keep their sign without colour", {
  cells <- data.frame(row = factor(1:4), column = factor(1), value = c(-0.9, -0.5, 0.5, NA))
  plot <- plot_cells(cells, "Value", c(-1, 1), labelled = c(TRUE, FALSE, FALSE, TRUE))
  expect_equal(layer_rows(plot, "GeomText")$value, -0.9)
  expect_equal(layer_rows(plot, "GeomSegment")$value, -0.5)
  expect_plot(plot)
})

test_that("items are chosen alike, and a plot says when it leaves some out", {
  plots <- list(
    plot(plot_fits$lca, "probabilities", items = 3:2), plot(plot_fits$mirt, items = 3:2)
  )
  for (plot in plots) {
    expect_identical(levels(plot$data$item), names(plot_answers)[3:2])
    expect_match(plot$labels$caption, "2 of 8 items")
  }
  expect_refusal(plot(plot_fits$lca, items = "i99"), "i99")
  expect_plot(plot(suppressWarnings(update(plot_fits$lca, classes = 6))))
})

test_that("a set's plot rings the lowest information criteria and nothing else", {
  fits <- update(plot_fits$lca, classes = 1:3)
  plot <- plot(fits, criteria = c("BIC", "entropyR2"))
  expect_equal(layer_rows(plot, "GeomPoint")$values, min(glance(fits)$BIC))
  expect_plot(plot)
})

test_that("a bootstrap's plot centres the replicates on the estimate", {
  resampled <- bootstrapFit(plot_fits$lca, 4, seed = 1)
  plot <- plot(resampled, terms = "pi[2]")
  expect_equal(plot$data$error, resampled$replicates[, "pi[2]"] - coef(plot_fits$lca)[["pi[2]"]])
  expect_plot(plot)
})

test_that("a network numbers the nodes whose names do not fit", {
  skip_if_not_installed("igraph")
  plot <- plot(itemCorrelations(plot_answers))
  expect_equal(plot$data$label, 1:8)
  expect_plot(plot)
})
