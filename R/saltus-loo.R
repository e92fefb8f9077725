#' Leave-one-person-out cross-validation of a Saltus fit
#'
#' Runs [loo::loo()] on each person's marginal likelihood, with class and traits integrated out. So
#' any Bayesian Saltus fits to the same answers can be compared by [loo::loo_compare()]: two stages
#' with three or with one, or several dimensions with the basic model.
#'
#' @param x A Bayesian fit from [fitSaltusMD()] or [fitSaltus()]. Its weights, if any, must be
#'   whole numbers.
#' @param ... `save_psis`, `cores` and `is_method`, passed to [loo::loo()].
#' @return A `psis_loo` object, with one pointwise row per person in the fit.
#' @references Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using
#'   leave-one-out cross-validation and WAIC. *Statistics and Computing*, 27, 1413-1432.
#' @examplesIf requireNamespace("loo", quietly = TRUE)
#' two <- fitSaltus(drvSim[1:200, ], drvItems$group, draws = 500, seed = 1)
#' one <- update(two, classes = 1)
#' loo::loo_compare(list(one = loo::loo(one), two = loo::loo(two)))
#' @exportS3Method loo::loo
loo.saltus_fit <- function(x, ...) {
  check_dots_empty(..., .allowed = c("save_psis", "cores", "is_method"))
  check_bayesian(x, "to cross-validate")
  persons <- fitted_persons(x)
  if (!is.null(x$responses$survey)) {
    abort_saltus(c(
      "Leaving one person out takes a simple random sample, and {.arg x} has a survey design.",
      i = "Compare fits with {.code method = \"ml\"} by AIC, which follows the design."
    ))
  }
  if (any(persons$weights != round(persons$weights))) {
    abort_saltus("Leaving one person out needs {.arg weights} that are whole numbers.")
  }
  log_likelihood <- person_log_likelihood(x$model, term_draws(x), persons)
  rows <- template_persons(persons$weights)
  efficiency <- vapply(seq_along(persons$weights), function(person) {
    logs <- log_likelihood(person)
    chain <- c(col(x$modeOf))
    loo::relative_eff(exp(logs - max(logs)), chain_id = chain, cores = 1)
  }, 0)
  loo::loo(
    function(data_i, draws) log_likelihood(data_i[1]),
    data = cbind(rows), draws = NA, r_eff = efficiency[rows], ...
  )
}
