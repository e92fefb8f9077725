#' saltus: stages, classes, taxa and traits in test answers
#'
#' Do people differ in kind or in degree? Four families of methods answer from one table of test
#' answers, with one row per person.
#'
#' @section Options:
#' * `saltus.threads`: the default number of threads, 2 unless set.
#' * `saltus.progress`: whether long work shows progress; by default only in interactive use.
#' * `saltus.memory`: calls estimated to need more gigabytes than this are refused; 8 unless set.
#' * `saltus.simd`: `FALSE` turns off the AVX2 kernels in favour of the portable ones.
#'
#' @section Conditions:
#' Every error inherits from `saltus_error` and every warning from `saltus_warning`.
#'
#' @keywords internal
#' @useDynLib saltus, .registration = TRUE
#' @importFrom Rcpp evalCpp
#' @importFrom RcppParallel RcppParallelLibs
#' @importFrom rlang .data %||%
#' @importFrom stats anova coef confint fitted logLik nobs predict residuals simulate update vcov
"_PACKAGE"

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' Arguments that every family shares
#'
#' @param data A data frame, tibble or matrix with one row per person. See [saltus-data] for the
#'   ways in which answers may be coded.
#' @param items The names or positions of the item columns. `NULL` takes every column that no
#'   other argument names.
#' @param weights Frequencies or sampling weights: a vector, or the name of a column.
#' @param weightType Whether `weights` are frequencies or sampling weights. See [saltus-surveys].
#' @param cluster,strata The sampling design, such as schools and regions: vectors, or names of
#'   columns. `data` may instead be a design of the survey package. See [saltus-surveys].
#' @param fixed,tied Terms to hold at given values, and a list of sets of terms to keep equal. See
#'   [saltus-constraints].
#' @param start An earlier fit, or values named by term, from which to start as well.
#' @param na Codes that mean missing, such as `c(9, -1, "N/A")`, or a list of them by column.
#'   `NA` says that there are none. See [saltus-data].
#' @param reverse The names or positions of the item columns that are keyed backwards. `NA` says
#'   that there are none.
#' @param seed A whole number that fixes the result and leaves R's random stream untouched. `NULL`
#'   draws from R's stream, so that [set.seed()] works.
#' @param threads The number of threads. It does not change the result.
#' @name saltus-arguments
#' @keywords internal
NULL
