# The methods of fits with the options of ?lca-extensions, where they differ from a plain fit's.

#' @export
tidy.lca_mixture <- function(x, conf.level = 0.95, ...) {
  errors <- if (is.null(x$vcov)) NA_real_ else std_errors(x$vcov)
  table <- wald_table(x$coefficients, errors, conf.level, term_df(x))
  table <- wilson_limits(table, which(x$terms$kind %in% mixture_share_kinds))
  # A score interval for a rate, as for the number of persons that its standard error implies.
  rates <- table[x$terms$kind == "rate", ]
  margin <- rates$conf.high - rates$estimate
  pull <- margin^2 / rates$estimate / 2
  table[x$terms$kind == "rate", c("conf.low", "conf.high")] <-
    rates$estimate + pull + outer(sqrt(margin^2 + pull^2), c(-1, 1))
  positive <- which(x$terms$kind == "sd")
  ratio <- exp((table$conf.high - table$estimate) / table$estimate)[positive]
  table[positive, c("conf.low", "conf.high")] <- table$estimate[positive] * cbind(1 / ratio, ratio)
  if (isTRUE(x[["smallSample"]])) table <- mixture_normal_limits(table, x, conf.level)
  with_class_names(cbind(table, x$terms[-1]), x$classNames)
}

# The t and chi-square intervals of a normal sample, for the number of persons that each SD's
# standard error implies, less one for each mean about which it is taken.
mixture_normal_limits <- function(table, fit, level) {
  sds <- which(fit$terms$kind == "sd")
  means <- match(sub("^sd", "mean", table$term[sds]), table$term)
  persons <- (table$estimate[sds] / table$std.error[sds])^2 / 2
  spent <- if (fit$model$variances == "equal") fit$classes else 1
  df <- pmax(persons - spent, persons / 2)
  tails <- tail_shares(level)
  limits <- c("conf.low", "conf.high")
  table[sds, limits] <- table$estimate[sds] *
    sqrt(persons / cbind(stats::qchisq(tails[2], df), stats::qchisq(tails[1], df)))
  margin <- table$std.error[means] * sqrt(persons / df) * stats::qt(tails[2], df)
  table[means, limits] <- table$estimate[means] + outer(margin, c(-1, 1))
  table
}

#' @export
glance.lca_mixture <- function(x, ...) {
  table <- NextMethod()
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
predict.lca_mixture <- function(object, newdata = NULL, type = c("prob", "class", "cluster"), ...,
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
      mixture_posteriors(mixture_problem(model, responses, new$persons), object)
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
  responses <- match_responses(table, fit$responses$coding)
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

#' @export
linearise.lca_mixture <- function(fit, ...) {
  problem <- mixture_problem_of(fit)
  c(mixture_linear_parts(problem, fit$x), list(jacobian = mixture_jacobian(problem, fit)))
}

#' @export
term_table.lca_mixture <- function(fit) {
  new_term_table(0, term_rows(fit$terms$term, fit$terms$kind, item = fit$terms$item %||% NA))
}

#' @export
item_table.lca_mixture <- function(fit, ...) {
  table <- tidy(fit)
  table <- table[table$kind %in% c("p", "mean", "sd", "rate"), ]
  what <- ifelse(table$kind == "p", table$category, table$kind)
  column <- paste(fit$classNames[table$class] %||% paste0("class", table$class), what, sep = ".")
  for (index in intersect(c("wave", "group"), names(table))) {
    column <- ifelse(is.na(table[[index]]), column, paste(column, table[[index]], sep = "."))
  }
  spread_by_item(new_table(list(item = fit$model$items$name)), table, table$item, column)
}

#' @export
reorder_classes.lca_mixture <- function(fit, order) {
  if (any(fit$model$forbidden)) {
    abort_saltus("Forbidden moves fix the order of the classes. They can still be named.")
  }
  fit$order$classes[] <- fit$order$classes[order, , ]
  mixture_present(fit, mixture_problem_of(fit))
}

#' @export
step_one.lca_mixture <- function(fit) {
  model <- fit$model
  refused <- c(
    `has several waves` = model$waves > 1,
    `already has covariates of the class` = !is.null(model$scales$w),
    `has classes of clusters` = model$tops > 1, `is not identified` = !fit$identified
  )
  if (any(refused)) {
    abort_saltus("{.arg fit} {names(which(refused))[1]}, so it cannot be step 1.", "unsupported")
  }
  # Assignment may depend on nothing but the class.
  tainted <- model$items$by_group | seq_len(nrow(model$items)) %in% vapply(model$effects, `[`, 0, 1)
  if (all(tainted)) {
    abort_saltus(
      "Every item of {.arg fit} differs by group or covariate, so it cannot be step 1.",
      "unsupported"
    )
  }
  responses <- fit$responses
  fit$responses$codes[, tainted] <- NA
  problem <- mixture_problem_of(fit)
  # Groups x classes.
  sizes <- function(parameters) {
    values <- call_core(mixture_laws_cpp(problem, cbind(parameters)))
    sizes <- matrix(mixture_flows(problem, model, values)$sizes, model$classes)
    t(sizes[fit$order$classes[, 1, 1], , drop = FALSE])
  }
  shares <- proportions(
    drop(rowsum(problem$membership$cells$weight, problem$membership$cells$group))
  )
  list(
    responses = responses, estimate = fit$x, vcov = fit$parameterVcov$vcov,
    sizes = function(parameters) drop(shares %*% sizes(parameters)),
    posterior = function(parameters) {
      posterior <- mixture_posteriors(problem, fit, parameters)$classes[[1]]
      if (!model$sizes_by_group) {
        return(posterior)
      }
      own <- sizes(parameters)
      proportions(posterior * t(drop(shares %*% own) / t(own))[fit$persons$group, ], 1)
    }
  )
}
