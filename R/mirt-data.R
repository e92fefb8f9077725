#' Simulated answers to the Force Concept Inventory
#'
#' Simulated data, built from the published estimates of Stewart et al. (2018), whose own data are
#' not public. No row is a real student.
#'
#' `fciSim` comes from the nine-factor exploratory solution of the paper's Table 1. That table
#' leaves loadings under 0.3 blank; they were all given one small value, chosen so that the factors
#' explain the reported 56% of the variance.
#'
#' `fciModel3Sim` comes from the constrained model 3 of its Table 7: a general trait and 18
#' uncorrelated principles, on the 20 items left when only the first of each block is kept.
#'
#' @format Data frames with 4,716 rows and one column per item, named `Q1` to `Q30` by the item's
#'   number. An answer is 1 if right and 0 if wrong. `fciSim` has 30 items and `fciModel3Sim` 20.
#' @source Stewart et al. (2018). Multidimensional item response theory and the Force Concept
#'   Inventory.
#' @seealso [fciPrinciples]. The package spheredata has real answers of 497 pupils.
#' @examples
#' round(colMeans(fciSim), 2)
#' names(fciModel3Sim)
#' @name fciSim
#' @docType data
#' @keywords datasets
#' @usage fciSim
NULL

#' @name fciModel3Sim
#' @rdname fciSim
#' @usage fciModel3Sim
NULL

#' The principles that the Force Concept Inventory tests
#'
#' The theory in Table 3 of Stewart et al. (2018): which principles of mechanics each of the 30
#' items needs, and which principle each derives from. The functions in [mirt-patterns] edit it.
#'
#' @format A list of three:
#' * `Q`: the 0/1 pattern of items by 34 principles. Some principles reach items only through those
#'   derived from them.
#' * `principles`: a data frame with each `principle`, its `type` and `topic`, the principle that it
#'   is `derivedFrom`, and a `description`.
#' * `items`: a data frame with each `item`, the `block` whose stem it shares, its group of
#'   `similar` items, and whether it is in each shorter test that the paper discusses: `reduced18`
#'   (no blocks or repeats), `fair19` (no unfair or unreliable items), `unblocked20` (the first
#'   of each block) and `proposed21` (the paper's compromise).
#' @source Stewart et al. (2018). Multidimensional item response theory and the Force Concept
#'   Inventory.
#' @examples
#' head(fciPrinciples$principles)
#' foldTraits(fciPrinciples, paste0("LM", 1:11))
#' @name fciPrinciples
#' @docType data
#' @keywords datasets
#' @usage fciPrinciples
NULL
