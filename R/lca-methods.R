#' Methods for latent class fits
#'
#' @param x,object The result of [fitLCA()].
#' @param conf.level The coverage of the intervals. Probabilities get Wilson intervals, for the
#'   sample size that their standard error implies. For continuous items see [lca-extensions].
#' @param scale `"probability"` gives the terms of `coef()`. `"logit"` gives the free parameters,
#'   against the first class and the first category: `gamma[<class>,<term>]`,
#'   `logit[<item>,<category>,<class>]` for nominal items, and `alpha[<item>,<category>]` and
#'   `beta[<item>,<class>]` for ordinal ones. Fits with [lca-extensions] have no `scale`.
#' @param newdata Persons to classify, with items and covariates matched by name; by default those
#'   of the fit.
#' @param type `"prob"` for posterior class probabilities, `"class"` for the likeliest class, or
#'   `"cluster"` for the probabilities of the classes of clusters.
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @param ... Further fits for `anova()`; otherwise not used.
#' @return
#' * `tidy()`: the estimates, with standard errors and intervals.
#' * `glance()`: one row with the log-likelihood, the criteria AIC, BIC, AIC3, CAIC and SABIC, and
#'   three measures of separation. `entropyR2` is the share of the entropy of the class sizes that
#'   the answers remove (Latent GOLD's measure), `relativeEntropy` the same for equal sizes (Mplus's
#'   measure), and `classificationError` the expected share of persons put in a wrong class.
#' * `summary()`: these tables, and in `classification` the probability of each modal assignment
#'   given the true class.
#' * `predict()`: a matrix of persons by classes, or a vector of classes. Rows without answers or
#'   covariates get `NA`.
#' * `anova()`: likelihood-ratio tests of nested fits with equally many classes.
#' @examples
#' fit <- fitLCA(earthSim, classes = 3, items = 1:9, starts = 10, seed = 1)
#' glance(fit)
#' head(tidy(fit))
#' table(predict(fit, type = "class"), earthSim$trueClass)
#' @name lca-methods
NULL

#' @rdname lca-methods
#' @export
tidy.lca_fit <- function(x, conf.level = 0.95, scale = c("probability", "logit"), ...) {
  if (check_choice(scale, c("probability", "logit")) == "logit") {
    return(lca_logit_table(x, conf.level))
  }
  table <- lca_estimate_table(x$coefficients, x$vcov, x, conf.level)
  cells <- lca_cells(x$responses$coding)
  classes <- seq_len(x$classes)
  slopes <- rownames(x$covariates$transform)
  shown <- if (x$classes > 1) setdiff(classes, x$model$reference)
  table$class <- c(
    classes, rep(classes, each = length(cells$item)), rep(shown, each = length(slopes))
  )
  padded <- function(by_cell) c(rep(NA, x$classes), rep(by_cell, x$classes))[seq_len(nrow(table))]
  table <- cbind(table, item = padded(cells$item), category = padded(cells$category))
  with_class_names(table, x$classNames)
}

lca_estimate_table <- function(estimate, vcov, fit, level = 0.95, df = term_df(fit)) {
  table <- wald_table(estimate, if (is.null(vcov)) NA_real_ else std_errors(vcov), level, df)
  wilson_limits(table, seq_len(fit$classes + sum(lengths(fit$probabilities))))
}

lca_logit_table <- function(fit, level) {
  classes <- seq_len(fit$classes)
  transform <- fit$covariates$transform %||% matrix(1, dimnames = list("(Intercept)", NULL))
  contrasts <- if (fit$classes > 1) lca_contrasts(fit$classes, transform, 1)
  item_terms <- Map(function(item, name, ordinal) {
    labels <- item$labels[-1]
    if (ordinal) {
      c(term_names("alpha", name, labels), term_names("beta", name, classes[-1]))
    } else {
      term_names("logit", name, labels, rep(classes, each = length(labels)))
    }
  }, fit$responses$coding, names(fit$responses$coding), fit$model$ordinal)
  map <- diag(length(fit$parameters))
  map[seq_len(NROW(contrasts)), seq_len(NROW(contrasts))] <- contrasts %||% 0
  estimate <- drop(map %*% fit$parameters)
  names(estimate) <- c(rownames(contrasts), unlist(item_terms))
  errors <- if (!is.null(fit$vcov) && fit$identified) {
    faded <- map %*% lca_faded(fit)$parameters
    rownames(faded) <- names(estimate)
    spans <- c(lca_slope_spans(fit), rep(1, nrow(map)))[seq_len(nrow(map))]
    held <- c(lca_drifting(faded, spans), if (fit$model$reference == 1) fit[["penalised"]])
    replace(std_errors(term_covariance(map, fit$parameterVcov)), names(estimate) %in% held, NA)
  }
  wald_table(estimate, errors %||% NA_real_, level, term_df(fit, names(estimate)))
}

#' @rdname lca-methods
#' @export
glance.lca_fit <- function(x, ...) {
  criterion <- function(penalty) penalty * effective_parameters(x) - 2 * x$logLik
  shared <- likelihood_glance(x)
  data.frame(
    classes = x$classes, shared[names(shared) != "converged"],
    AIC3 = criterion(3), CAIC = criterion(log(x$nobs) + 1),
    SABIC = criterion(log((x$nobs + 2) / 24)),
    x$separation, smallestClass = min(x$sizes), starts = x$starts$tried,
    startsAtBest = x$starts$best, startsFailed = x$starts$failed, converged = x$converged,
    identified = x$identified
  )
}

#' @rdname lca-methods
#' @export
predict.lca_fit <- function(object, newdata = NULL, type = c("prob", "class"), ..., na = NULL) {
  posterior <- if (is.null(newdata)) {
    expand_rows(object$posterior, object$responses)
  } else {
    lca_classify(
      object, as_new_table(newdata, names(object$probabilities), na, object$responses$na)
    )
  }
  class_prediction(posterior, check_choice(type, c("prob", "class")), object$classNames)
}

lca_classify <- function(fit, newdata) {
  responses <- match_responses(newdata, fit$responses$coding)
  covariates <- NULL
  if (!is.null(fit$covariates)) {
    z <- lca_new_design(fit$covariates, newdata)
    responses <- subset_responses(responses, stats::complete.cases(z)[responses$rows])
    z <- z[responses$rows, , drop = FALSE]
    covariates <- list(distinct = z, row = seq_len(nrow(z)))
  }
  if (length(responses$rows) == 0) {
    return(expand_rows(matrix(0, 0, fit$classes), responses))
  }
  point <- lca_point(lca_problem(responses, fit$model, covariates), fit$parameters)
  expand_rows(lca_posterior(point), responses)
}

#' @rdname lca-methods
#' @export
anova.lca_fit <- function(object, ...) {
  anova_table(anova_fits(list(object, ...), sys.call()), lca_untestable)
}

#' @export
anova.lca_fit_set <- function(object, ...) {
  anova_table(stats::setNames(c(object), paste("classes =", names(object))), lca_untestable)
}

# Why the two fits have no chi-square test, or NULL if they have one.
lca_untestable <- function(smaller, larger) {
  ordinal <- function(fit) {
    coding <- fit$responses$coding
    names(coding)[fit$model$ordinal & category_counts(coding) > 2]
  }
  if (smaller$classes != larger$classes) {
    "The chi-square test fails between numbers of classes: use bootstrapLRT()."
  } else if (inherits(smaller, "lca_mixture") || inherits(larger, "lca_mixture")) {
    mixture_untestable(smaller, larger)
  } else if (!all(ordinal(larger) %in% ordinal(smaller)) || !lca_spans(larger, smaller)) {
    relation_notes[["apart"]]
  }
}

# Whether the covariates of `smaller` are combinations of those of `larger`.
lca_spans <- function(larger, smaller) {
  columns <- function(fit) {
    z <- fit$covariates$distinct[fit$covariates$row, , drop = FALSE]
    z %||% matrix(1, length(fit$responses$rows))
  }
  outer <- columns(larger)
  inner <- columns(smaller)
  nrow(outer) == nrow(inner) && max(abs(qr.resid(qr(outer), inner))) < 1e-6
}

#' @rdname lca-methods
#' @export
summary.lca_fit <- function(object, conf.level = 0.95, ...) {
  modal <- lca_assign(object$posterior, object$responses$weights, "modal")
  structure(
    list(
      facts = lca_facts(object), notes = lca_notes(object), glance = glance(object),
      estimates = tidy(object, conf.level), classification = modal$errors,
      df = term_df(object), classNames = object$classNames
    ),
    class = "summary.lca_fit"
  )
}
