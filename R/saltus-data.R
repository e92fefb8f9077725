#' Simulated answers to the DRV test of deductive reasoning
#'
#' These data are simulated, not real. They were drawn by [simulateSaltus()] from the estimates that
#' Jeon, Draney, Wilson and Sun published for 418 secondary school students. The item errors have an
#' SD of 1, which is what saltus estimates on the real answers. The sample was chosen to be a
#' typical one, with estimates near the values behind it.
#'
#' @format A data frame with 418 rows and a column for each item of [drvItems]; 1 is correct. Its
#'   attribute `parameters` holds the values from which it was drawn.
#' @source Estimates from \doi{10.3758/s13428-019-01221-5}.
#' @examples
#' colMeans(drvSim)
"drvSim"

#' The design of the DRV test of deductive reasoning
#'
#' The test's 24 items cross four types of inference with three kinds
#' of content, each with and without negation.
#'
#' @format A data frame with 24 rows:
#' \describe{
#'   \item{item}{The item's name.}
#'   \item{dimension}{`NE` with negation, `NN` without.}
#'   \item{group}{1 for the inferences mastered at the concrete-operational stage, 2 for the two
#'     logical fallacies, which need formal operations.}
#'   \item{inference}{Modus ponens (`MP`), negation of the antecedent (`NA`, a level and not a
#'     missing value), affirmation of the consequent (`AC`) or modus tollens (`MT`).}
#'   \item{content}{Concrete (`CO`), abstract (`AB`) or counterfactual (`CF`).}
#' }
#' @source The design as described in \doi{10.3758/s13428-019-01221-5}.
#' @examples
#' with(drvItems, table(inference, group))
"drvItems"

#' Answers to the Inductive Reasoning Developmental Test (TDRI)
#'
#' Real answers of 1,803 Brazilians, aged 5 to 85, to a test that was built as a sequence of stages.
#' The source does not label the items. Each run of eight columns is harder than the one before,
#' from 98% correct to 3%, so the runs serve as seven item groups. A third of the answers are
#' missing, in 18 patterns.
#'
#' @format A data frame with 1,803 rows and the columns `i1` to `i56`; 1 is correct.
#' @source The TDRI data set on figshare (item 3142321), as the CRAN package lsirm12pl by Go, Kim
#'   and Park distributes it under the GPL, version 3.
#' @examples
#' groups <- rep(1:7, each = 8)
#' round(tapply(colMeans(tdri, na.rm = TRUE), groups, mean), 2)
#'
#' # Seven classes take about a minute; these are the first four item groups
#' checkStages(fitSaltus(tdri[1:32], groups[1:32], classes = 2, method = "ml", seed = 1))
"tdri"

#' Children's answers to Piaget's balance scale
#'
#' Real predictions by 484 children of which way a balance will tip, collected by Leo van Maanen.
#'
#' @format A data frame of 25 items, which are 1 if right and 0 if wrong, five of each type. The
#'   sides differ in weight alone (`W`) or in distance alone (`D`); or the two conflict, and weight
#'   wins (`CW`), distance wins (`CD`) or the sides balance (`CB`).
#' @source The data set `balance` of the package mokken (GPL >= 2).
#'
#'   Van Maanen, Been and Sijtsma (1989). Problem solving strategies and the linear logistic test
#'   model. In Roskam (Ed.), *Mathematical Psychology in Progress*, 267-287. Springer.
#' @seealso `vignette("structures")`, `vignette("drv")`
#' @examples
#' round(colMeans(balanceScale), 2)
"balanceScale"
