# Why two class fits have no chi-square test, or NULL if they have one.
lca_untestable <- function(smaller, larger) {
  inner <- smaller$model
  outer <- larger$model
  if (inner$classes != outer$classes) {
    return("The chi-square test fails between numbers of classes: use bootstrapLRT().")
  }
  if (inner$tops != outer$tops || is.null(inner$nodes) != is.null(outer$nodes)) {
    return(
      "The chi-square test fails for classes of clusters and random intercepts: use bootstrapLRT()."
    )
  }
  same <- function(name) {
    ids <- lapply(list(smaller, larger), function(fit) vctrs::vec_group_id(fit$persons[[name]]))
    identical(ids[[1]], ids[[2]])
  }
  nested <- all(lca_features(inner) %in% lca_features(outer)) &&
    lca_spans_covariates(larger, smaller) &&
    (inner$groups == 1 || same("group")) && (inner$tops == 1 || same("cluster")) &&
    (!any(outer$forbidden) || all(outer$forbidden <= inner$forbidden))
  if (!nested) {
    relation_notes[["apart"]]
  } else if (sum(inner$forbidden) != sum(outer$forbidden)) {
    relation_notes[["boundary"]]
  }
}

# Whether what predicts the classes of `smaller`, at either level, is a combination of what predicts
# those of `larger`.
lca_spans_covariates <- function(larger, smaller) {
  spans <- function(name, constant) {
    columns <- lapply(list(larger, smaller), function(fit) {
      cbind(if (constant || fit$model$intercept) rep(1, nrow(fit$persons$w)), fit$persons[[name]])
    })
    nrow(columns[[1]]) == nrow(columns[[2]]) &&
      max(abs(qr.resid(qr(columns[[1]]), columns[[2]]))) < 1e-6
  }
  plain <- length(smaller$model$scales$w) + length(smaller$model$scales$u) == 0
  (plain && larger$model$intercept) || (spans("w", FALSE) && spans("u", TRUE))
}

# What else a model lets vary, as text. One is nested in another that has all of its features.
lca_features <- function(model) {
  items <- model$items
  each <- function(what, names) paste(what, names, recycle0 = TRUE)
  continuous <- which(items$type == "continuous")
  pairs <- c(
    model$pairs, if (model$covariances != "zero") utils::combn(continuous, 2, simplify = FALSE)
  )
  joined <- vapply(pairs, function(pair) toString(sort(items$name[pair])), "")
  varying <- vapply(pairs, function(pair) mixture_covariance_rule(model, pair) == "varying", TRUE)
  c(
    each("nominal", items$name[items$type == "nominal" & lengths(model$shares) > 2]),
    each(ifelse(lengths(model$shares) > 0, "categorical", items$type), items$name),
    each("group", items$name[items$by_group]), each("wave", items$name[items$by_wave]),
    each("pair", joined), each("by class", joined[varying]),
    vapply(
      model$effects,
      function(effect) paste(items$name[effect[1]], names(model$scales$v$scale)[effect[2]]), ""
    ),
    c("sizes", "variances", "interaction", "steps", "waves")[c(
      model$sizes_by_group, model$variances == "varying", model$interaction,
      model$waves > 2 && !model$stationary, model$waves > 1
    )]
  )
}
