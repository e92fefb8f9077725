#' Variants of the Saltus model
#'
#' Each variant is an argument of [fitSaltusMD()] and [fitSaltus()], and they combine freely.
#'
#' @section Covariates of the stage:
#' With `covariates`, the log odds of class \eqn{g} against class 1 are \eqn{\gamma_g'z}, with terms
#' `gamma[class,term]`. `pi` is then the mean class probability over the persons. Rows with a
#' missing covariate are left out, with a warning. To relate a covariate to stages that were defined
#' without it, use [fitThreeStep()] instead.
#'
#' @section Covariates of the traits:
#' With `traitCovariates`, the mean of trait \eqn{k} moves by \eqn{\delta_k'w} in every class, with
#' terms `delta[dimension,term]`. The covariates are centred, so `mu` and the difficulties refer to
#' a person with average values. Time grows with the number of distinct rows of these covariates.
#'
#' @section Partial credit:
#' With `itemType = "pcm"`, an item's categories are scored 0, 1, ... in order, and the log odds of
#' category \eqn{l} against \eqn{l - 1} are \eqn{\theta_k - \beta_i - s_{il} + \tau_{ghk}}. The
#' terms `step[item,l]` are the \eqn{s_{il}}, which sum to 0 within an item. Binary items may be
#' mixed in.
#'
#' @section Discriminations:
#' With `itemType = "2pl"`, the logit is \eqn{a_i \theta_k - \beta_i + \tau_{ghk}}. The terms
#' `a[item]` have a mean square of 1 and a positive sum within each dimension, which leaves every
#' `sd` free.
#'
#' @section Many dimensions:
#' `integration = "grid"` integrates the traits by a product rule whose nodes follow the parameters.
#' It serves one to three dimensions, and is exact for practical purposes.
#'
#' `integration = "ep"` uses expectation propagation with one site for each dimension, and serves up
#' to eight. It is exact for uncorrelated traits. Its error grows with the correlations and shrinks
#' with the items per dimension, so compare log-likelihoods only between fits that share it.
#'
#' `"auto"` takes the grid, unless there are more than three dimensions or its tables would be very
#' large, as in a long test with many patterns of missing answers. The printout says when it does
#' not.
#'
#' @section Maximum likelihood:
#' `method = "ml"` maximises the marginal likelihood from several starts. Standard errors come from
#' the observed information. There is no random item error: difficulties are free, or lie exactly on
#' their design. A correlation may reach 1 and an SD 0; the fit then says so, and gives that term no
#' standard error. [logLik()], [AIC()], [BIC()], [anova.saltus_fit()], [bootstrapLRT()] and
#' [bootstrapFit()] work on such fits.
#'
#' @examples
#' items <- data.frame(dimension = "reasoning", group = rep(1:2, 6))
#' pupils <- data.frame(age = rep(11:18, 100), version = rep(c("A", "B"), each = 400))
#'
#' # Age predicts the stage, and the test version shifts the trait
#' answers <- simulateSaltus(800, items,
#'   covariates = pupils["age"], gamma = c(7, -0.5),
#'   traitCovariates = pupils["version"], delta = 0.4, seed = 1
#' )
#' fitSaltusMD(answers, items,
#'   covariates = ~age, traitCovariates = ~version, method = "ml", seed = 1
#' )
#'
#' # Partial credit
#' answers <- simulateSaltus(800, items, categories = 3, tau = -2.5, seed = 1)
#' tail(tidy(fitSaltusMD(answers, items, itemType = "pcm", method = "ml", seed = 1)), 4)
#'
#' # Discriminations
#' answers <- simulateSaltus(800, items, a = rep(c(0.6, 1.4), each = 6), seed = 1)
#' tail(tidy(fitSaltusMD(answers, items, itemType = "2pl", method = "ml", seed = 1)), 8)
#'
#' # Four dimensions
#' items <- data.frame(dimension = rep(c("a", "b", "c", "d"), each = 8), group = 1:2)
#' answers <- simulateSaltus(500, items, sd = 1.2, cor = 0.4, seed = 1)
#' glance(fitSaltusMD(answers, items, method = "ml", starts = 2, seed = 1))
#' @name saltus-variants
NULL
