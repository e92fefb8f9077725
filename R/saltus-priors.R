#' Priors for a Saltus model
#'
#' Two presets, in which every hyperparameter can be set by name.
#'
#' `"weak"`, the default, gives each SD a half-t prior and the correlations an LKJ prior.
#' `"conjugate"` is the prior of Jeon, Draney, Wilson and Sun. It pulls a correlation towards 0 when
#' the SDs are small, so use it to reproduce their analysis and see [checkPrior()].
#'
#' @section Hyperparameters of both presets:
#' | Name | Default | Prior |
#' |---|---|---|
#' | `bMean`, `bVariance` | 0, 10 | normal, for the design coefficients |
#' | `betaMean`, `betaVariance` | 0, 10 | normal, for free difficulties |
#' | `tauMean`, `tauVariance` | 0, 10 | normal, with the classes in order of rank |
#' | `muMean`, `muVariance` | 0, 10 | normal, for the class means |
#' | `dirichlet` | 1 | Dirichlet, for the class shares at the mean of any covariates |
#' | `gammaVariance`, `deltaVariance` | 10 | normal, for effects per SD of a covariate |
#' | `stepVariance` | 10 | normal, for partial-credit steps around their item's mean |
#' | `slopeVariance` | 1 | normal, for discriminations around equal ones, before scaling |
#' | `testletSdDf`, `testletSdScale` | 3, 2.5 | half-t, for each testlet's SD |
#'
#' @section Of the weak preset:
#' | Name | Default | Prior |
#' |---|---|---|
#' | `sdDf`, `sdScale` | 3, 2.5 | half-t, for each trait's SD in each class |
#' | `lkj` | 1 | LKJ, for each class's correlations; 1 is uniform |
#' | `itemSdDf`, `itemSdScale` | 3, 2.5 | half-t, for the SD of the item errors |
#'
#' @section Of the conjugate preset:
#' | Name | Default | Prior |
#' |---|---|---|
#' | `wishartDf`, `wishartScale` | K, 1 | Wishart, for each class's K by K precision matrix |
#' | `itemShape`, `itemRate` | 1, 1 | gamma, for the precision of the item errors |
#'
#' The Wishart's scale matrix is `wishartScale` times the identity. With one dimension the two
#' default to 2 and 0.5, which is a Gamma(1, 1) prior on the precision.
#'
#' @param type The preset.
#' @param ... Hyperparameters, by name. `plot()` takes none.
#' @return A list of class `saltus_prior`, for the `prior` argument of [fitSaltusMD()].
#' @examples
#' saltusPrior()
#' saltusPrior("conjugate", tauVariance = 25)
#' @export
saltusPrior <- function(type = c("weak", "conjugate"), ...) {
  type <- check_choice(type, c("weak", "conjugate"))
  prior <- c(shared_hyperparameters, preset_hyperparameters[[type]])
  given <- list(...)
  unknown <- setdiff(rlang::names2(given), names(prior))
  if (length(unknown) > 0) {
    abort_saltus(c(
      "The {type} prior has no hyperparameter {.val {unknown}}.",
      i = "It has {toString(names(prior))}."
    ))
  }
  for (name in names(given)) {
    lowest <- if (endsWith(name, "Mean")) -Inf else 0
    prior[[name]] <- check_number(given[[name]], lowest, open = TRUE, arg = name)
  }
  structure(c(list(type = type), prior), class = "saltus_prior")
}

shared_hyperparameters <- list(
  bMean = 0, bVariance = 10, betaMean = 0, betaVariance = 10, tauMean = 0, tauVariance = 10,
  muMean = 0, muVariance = 10, dirichlet = 1, gammaVariance = 10, deltaVariance = 10,
  stepVariance = 10, slopeVariance = 1, testletSdDf = 3, testletSdScale = 2.5
)

# NA stands for a default that depends on the number of dimensions.
preset_hyperparameters <- list(
  weak = list(sdDf = 3, sdScale = 2.5, lkj = 1, itemSdDf = 3, itemSdScale = 2.5),
  conjugate = list(wishartDf = NA_real_, wishartScale = NA_real_, itemShape = 1, itemRate = 1)
)

# A prior, or the name of a preset, with every hyperparameter set for this number of dimensions.
complete_prior <- function(prior, dimensions) {
  if (is.character(prior)) prior <- saltusPrior(check_choice(prior, c("weak", "conjugate")))
  check_class(prior, "saltus_prior", "made by saltusPrior()")
  unset <- setdiff(names(shared_hyperparameters), names(prior))
  prior[unset] <- shared_hyperparameters[unset]
  if (prior$type == "conjugate") {
    if (is.na(prior$wishartDf)) prior$wishartDf <- max(dimensions, 2)
    if (is.na(prior$wishartScale)) prior$wishartScale <- if (dimensions == 1) 0.5 else 1
    check_number(prior$wishartDf, dimensions - 1, open = TRUE, arg = "wishartDf")
  }
  prior
}

#' @export
print.saltus_prior <- function(x, ...) {
  values <- vapply(x[-1], function(value) if (is.na(value)) "by dimensions" else format(value), "")
  print_title(sprintf("Saltus prior (%s)", x$type), values)
  invisible(x)
}

#' @rdname saltusPrior
#' @param x A prior. `plot()` draws its densities for the main terms, with one dimension.
#' @export
plot.saltus_prior <- function(x, ...) {
  prior <- complete_prior(x, 1)
  grid <- seq(0.002, 1, length.out = 200)
  normal <- function(name) {
    sd <- sqrt(prior[[paste0(name, "Variance")]])
    list(prior[[paste0(name, "Mean")]] + sd * (7 * grid - 3.5), stats::dnorm(7 * grid - 3.5) / sd)
  }
  half_t <- function(df, scale) list(4 * scale * grid, 2 * stats::dt(4 * grid, df) / scale)
  from_precision <- function(shape, rate) {
    sd <- grid / sqrt(stats::qgamma(0.03, shape, rate))
    list(sd, 2 * stats::dgamma(sd^-2, shape, rate) / sd^3)
  }
  weak <- prior$type == "weak"
  curves <- c(lapply(rlang::set_names(c("tau", "mu", "beta", "b")), normal), list(
    sd = if (weak) {
      half_t(prior$sdDf, prior$sdScale)
    } else {
      from_precision(prior$wishartDf / 2, 0.5 / prior$wishartScale)
    },
    sd_item = if (weak) {
      half_t(prior$itemSdDf, prior$itemSdScale)
    } else {
      from_precision(prior$itemShape, prior$itemRate)
    }
  ))
  table <- data.frame(
    term = factor(rep(names(curves), each = length(grid)), names(curves)),
    value = unlist(lapply(curves, `[[`, 1)), density = unlist(lapply(curves, `[[`, 2))
  )
  ggplot2::ggplot(table, ggplot2::aes(.data$value, .data$density)) +
    ggplot2::geom_area(fill = group_tints[1], colour = group_colours[1]) +
    name_panels("term", names(curves), scales = "free") +
    ggplot2::labs(x = "Logits", y = "Prior density") +
    theme_saltus()
}
