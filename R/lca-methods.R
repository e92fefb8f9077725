#' Methods for latent class fits
#'
#' @param x,object The result of [fitLCA()].
#' @param conf.level The coverage of the intervals. Probabilities get Wilson intervals, for the
#'   sample size that their standard error implies. For continuous items see [lca-extensions].
#' @param scale `"probability"` gives the terms of `coef()`. `"logit"` gives the free parameters,
#'   against the first class and the first category: `gamma[<class>,<term>]`,
#'   `logit[<item>,<category>,<class>]` for nominal items, and `alpha[<item>,<category>]` and
#'   `beta[<item>,<class>]` for ordinal ones. It needs
#'   independent categorical items in one group.
#' @param intervals `"adjusted"` widens the intervals where classes overlap in a small sample, and
#'   leaves them `NA` where that is not enough; see [lca-extensions]. `"wald"` does neither.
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
tidy.lca_fit <- function(x, conf.level = 0.95, scale = c("probability", "logit"), ...,
                         intervals = c("adjusted", "wald")) {
  if (check_choice(intervals, c("adjusted", "wald")) == "wald") x$overlap <- NULL
  logit <- check_choice(scale, c("probability", "logit")) == "logit"
  table <- if (logit) lca_logit_table(x, conf.level) else lca_tidy(x, conf.level)
  for (note in lca_withheld_note(x)) rlang::inform(note, class = "saltus_message_overlap")
  table
}

lca_logit_table <- function(fit, level) {
  if (!is_classical(fit$model)) {
    abort_saltus(
      "{.code scale = \"logit\"} needs independent categorical items in one group.", "unsupported"
    )
  }
  problem <- lca_problem_of(fit)
  map <- lca_logit_map(fit)
  share <- fit$terms$kind %in% lca_share_kinds
  logged <- function(values) replace(values, share, log(values[share]))
  found <- lca_terms(problem, fit, jacobian = !is.null(fit$vcov))
  estimate <- drop(map %*% logged(found$values))
  errors <- NA_real_
  if (!is.null(fit$vcov) && fit$identified) {
    jacobian <- product(map, found$jacobian / ifelse(share, found$values, 1))
    faded <- lca_faded_values(fit, problem, lca_faded(fit, problem, new_run(1L), always = TRUE))
    spans <- c(lca_spans(fit), rep(1, nrow(map)))[seq_len(nrow(map))]
    held <- c(
      lca_drifting(map %*% logged(faded), spans), if (fit$model$reference == 1) fit[["penalised"]]
    )
    errors <- std_errors(term_covariance(jacobian, fit$parameterVcov))
    errors[names(estimate) %in% held] <- NA
  }
  wald_table(estimate, errors, level, term_df(fit, names(estimate)), overlap_widening(fit))
}

#' @rdname lca-methods
#' @export
glance.lca_fit <- function(x, ...) {
  criterion <- function(penalty) penalty * effective_parameters(x) - 2 * x$logLik
  shared <- likelihood_glance(x)
  table <- data.frame(
    classes = x$classes, shared[names(shared) != "converged"],
    AIC3 = criterion(3), CAIC = criterion(log(x$nobs) + 1),
    SABIC = criterion(log((x$nobs + 2) / 24)),
    x$separation, smallestClass = min(x$sizes), starts = x$starts$tried,
    startsAtBest = x$starts$best, startsFailed = x$starts$failed, converged = x$converged,
    identified = x$identified
  )
  if (x$model$tops > 1) {
    clusters <- length(unique(x$persons$cluster))
    table[c("clusterClasses", "clusters", "BICClusters")] <-
      list(x$model$tops, clusters, x$npar * log(clusters) - 2 * x$logLik)
  }
  table
}

#' @rdname lca-methods
#' @param group,cluster Those of `newdata`, if the fit has groups or classes of clusters: a column
#'   or a vector. By default the columns that the fit used.
#' @export
predict.lca_fit <- function(object, newdata = NULL, type = c("prob", "class", "cluster"), ...,
                            na = NULL, group = NULL, cluster = NULL) {
  type <- check_choice(type, c("prob", "class", "cluster"))
  model <- object$model
  if (type == "cluster" && model$tops == 1) abort_saltus("The fit has no {.arg clusterClasses}.")
  responses <- object$responses
  found <- list(
    classes = if (model$waves > 1) object$posterior else list(object$posterior),
    tops = object$clusterPosterior
  )
  if (!is.null(newdata)) {
    new <- mixture_new_persons(object, newdata, na, group, cluster)
    responses <- new$responses
    found <- if (length(responses$rows) > 0) {
      lca_posteriors(lca_prepare(model, responses, new$persons), object)
    } else {
      list(classes = lapply(found$classes, utils::head, 0), tops = utils::head(found$tops, 0))
    }
  }
  if (type == "cluster") {
    return(class_prediction(expand_rows(found$tops, responses), "prob", NULL))
  }
  waves <- lapply(found$classes, function(own) {
    class_prediction(
      expand_rows(own, responses), type, if (type == "prob" || model$waves == 1) object$classNames
    )
  })
  if (model$waves == 1) {
    return(waves[[1]])
  }
  names(waves) <- mixture_wave_labels(model)
  if (type == "class") do.call(cbind, waves) else simplify2array(waves, except = NULL)
}

mixture_wave_labels <- function(model) {
  colnames(model$columns) %||% paste("wave", seq_len(model$waves))
}

mixture_new_persons <- function(fit, newdata, na, group, cluster) {
  model <- fit$model
  if (is.null(model$coding)) abort_saltus("Classify new persons with each wave's own fit.")
  check_unused(c(group = !is.null(group) && model$groups == 1), "without groups")
  check_unused(c(cluster = !is.null(cluster) && model$tops == 1), "without clusterClasses")
  table <- as_new_table(newdata, names(fit$responses$coding), na, fit$responses$na)
  responses <- match_responses(table, fit$responses$coding, fit$responses$codes)
  if (model$groups > 1) group <- match_groups(table, group %||% model$group_column, model$labels)
  if (model$tops > 1) {
    cluster <- cluster %||% model$cluster_column %||%
      abort_saltus("Give the {.arg cluster} of {.arg newdata}.")
    cluster <- read_units(table, cluster, "cluster")
  }
  x <- lapply(model$recipes, apply_design, table)
  complete <- !is.na(
    Reduce(`+`, lapply(x, rowSums), numeric(nrow(table))) + (group %||% 0) + (cluster %||% 0)
  )
  responses <- subset_responses(responses, complete[responses$rows])
  rows <- responses$rows
  list(responses = responses, persons = mixture_persons(model, x, rows, group[rows], cluster[rows]))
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

#' @rdname lca-methods
#' @export
summary.lca_fit <- function(object, conf.level = 0.95, ...) {
  modal <- if (object$model$waves == 1) {
    lca_assign(object$posterior, object$responses$weights, "modal")
  }
  structure(
    list(
      fit = object, glance = glance(object), estimates = lca_tidy(object, conf.level),
      classification = modal$errors
    ),
    class = "summary.lca_fit"
  )
}
