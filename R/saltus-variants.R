#' Variants of the Saltus model
#'
#' Each variant is an argument of [fitSaltusMD()] and [fitSaltus()], and they combine freely.
#'
#' @section Stage theories:
#' `classes` need not equal the number of item groups. A theory says which `tau` are 0, because a
#' class has mastered that group as well as class 1 has, and which are equal. State it with `fixed`
#' and `tied` (see [saltus-constraints]), and test it against the free model with
#' [anova.saltus_fit()]. Such a theory says which class is which, so its classes may not be numbered
#' by rank. `vignette("drv")` states Siegler's four rules in this way.
#'
#' `covariance = "equal"` gives all classes one covariance matrix. Its terms stand once for each
#' class, and count once.
#'
#' @section Testlets:
#' Items with the same value in the column `testlet` of `Q` share a normal effect, which is added to
#' their trait. It is independent of the traits, and has the SD `sd_testlet[testlet]` in every
#' class. An item whose value is blank or 0, or that is alone with its value, has none. A testlet
#' may span dimensions and item groups.
#'
#' @section Guessing:
#' With a known chance \eqn{c_i} of `guessing`, a right answer has the probability
#' \eqn{c_i + (1 - c_i) p}, where \eqn{p} is the model's. One number applies to the binary items
#' only.
#'
#' @section Items on several dimensions:
#' An item with several ones in a 0/1 matrix `Q` has the sum of those traits, and of their `tau`.
#' The items of group 1 must tell the dimensions apart. Where those of a later group show only the
#' sum of some `tau`, that sum is given as the first dimension's.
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
#' `sd` free. Dimensions that share an item or a testlet count as one in this.
#'
#' @section Many dimensions:
#' `integration = "grid"` integrates the traits by a product rule whose nodes follow the parameters.
#' It serves one to three dimensions, and is exact for practical purposes.
#'
#' `integration = "ep"` serves up to eight. It searches and samples by expectation propagation, with
#' one site for each dimension or combination of them, and for each part of a testlet that spans
#' dimensions; the limit is 40 sites. Importance sampling then corrects the estimates or draws, and
#' every log-likelihood, so these compare with those of the grid. The standard error that sampling
#' leaves in a log-likelihood, its integration error `logLik.se`, is driven under 0.3, or under
#' \eqn{0.3 \sqrt{n / 5000}}{0.3 sqrt(n / 5000)} with over 5,000 persons.
#'
#' `"auto"` takes the grid, unless there are more than three dimensions or it would be very
#' slow, as in a long test with many patterns of missing answers. The printout says when it does
#' not.
#'
#' @section Maximum likelihood:
#' `method = "ml"` maximises the marginal likelihood from several starts. Standard errors come from
#' the observed information. There is no random item error: difficulties are free, or lie exactly on
#' their design. A correlation may reach 1 and an SD 0; the fit then says so, and gives that term no
#' standard error. [logLik()], [AIC()], [BIC()], [anova.saltus_fit()], [bootstrapLRT()] and
#' [bootstrapFit()] work on such fits.
#'
#' Where a class always or never solves an item group, the likelihood has no finite maximum. So a
#' weak prior holds the estimates. It is flat over the usual range, and leaves most fits exactly as
#' they would be without it. Beyond 10 logits it has normal tails with an SD of 2, for the
#' difference between two classes in a `tau` or `mu`, for the effect of one SD of a covariate, and
#' for the log odds of an item that can be guessed. Beyond 6 it has a tail with an SD of 1, for each
#' SD. With discriminations these limits apply to the steepest items.
#'
#' The terms that owe over a tenth of their precision to this prior, or whose standard error would
#' be over 5 logits, are listed in the fit's `penalised`. They are named in a warning and have no
#' standard error or interval. The log-likelihood leaves the prior out. It is that of the finite
#' estimates, by which the fit is compared with others.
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
#' # Three stages that each master one more item group, by leaps of one size
#' steps <- data.frame(dimension = "reasoning", group = rep(1:3, 6))
#' answers <- simulateSaltus(800, steps, tau = c(0, -3, -3, -3), mu = 0, seed = 1)
#' theory <- fitSaltusMD(answers, steps,
#'   fixed = c("tau[2,2]" = 0), tied = c("tau[2,3]", "tau[3,2]", "tau[3,3]"), method = "ml", seed =
#'   1
#' )
#' anova(theory, update(theory, fixed = NULL, tied = NULL))
#'
#' # Testlets and guessing
#' passages <- cbind(items, testlet = rep(c("first", NA, "second"), each = 4))
#' answers <- simulateSaltus(800, passages, guessing = 0.1, seed = 1)
#' head(tidy(fitSaltusMD(answers, passages, guessing = 0.1, method = "ml", seed = 1)), 6)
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
