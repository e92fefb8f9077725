# What a fit with the options of ?lca-extensions says of itself.

mixture_title <- function(fit) {
  model <- fit$model
  if (is.null(model$coding)) {
    return("Transitions between the classes of separate fits")
  }
  kind <- if (model$waves > 1) {
    "transition"
  } else {
    if (all(model$items$type == "continuous")) "profile" else "class"
  }
  paste("Latent", kind, cli::pluralize("model with {fit$classes} class{?es}"))
}

mixture_data_facts <- function(fit) {
  model <- fit$model
  items <- model$items
  differ <- function(by) {
    if (all(by)) {
      "items differ"
    } else {
      if (any(by)) paste("items equal, but for", format_names(items$name[by])) else "items equal"
    }
  }
  direct <- c(
    vapply(model$pairs, function(pair) paste(items$name[pair], collapse = " with "), ""),
    vapply(
      model$effects,
      function(effect) paste(names(model$scales$v$scale)[effect[2]], "on", items$name[effect[1]]),
      ""
    )
  )
  c(
    sub(
      "of answers missing", if (is.null(model$coding)) "of waves missed" else "of answers missing",
      person_facts(fit$responses)
    ),
    model$class_facts,
    Items = if (!is.null(model$coding)) format_items(items$name, items$type, fit$responses),
    Spread = if (any(items$type == "continuous")) mixture_describe_structure(model),
    Direct = if (length(direct) > 0) format_names(direct),
    Waves = if (model$waves > 1) {
      toString(c(
        model$waves, if (!is.null(model$coding)) differ(items$by_wave),
        if (model$stationary) "the same transitions at each step",
        if (!is.null(model$nodes)) "random intercept"
      ))
    },
    Groups = if (model$groups > 1) {
      paste0(
        format_groups(model$labels, fit$persons$group, fit$responses$weights), "; ",
        differ(items$by_group), "; sizes ",
        if (model$sizes_by_group) "differ" else "equal"
      )
    },
    Clusters = if (model$tops > 1) {
      sprintf("%s, in %d classes", format_count(length(unique(fit$persons$cluster))), model$tops)
    },
    Covariates = if (!is.null(model$covariate_labels)) toString(model$covariate_labels)
  )
}

mixture_describe_structure <- function(model) {
  paste0(model$variances, " variances, ", model$covariances, " covariances")
}

# The `terms` of some kinds, with a column for each class and a row for each combination of `by`.
mixture_wide_table <- function(table, by, names, errors, digits = 3) {
  by <- Filter(function(name) !all(is.na(table[[name]])), intersect(by, names(table)))
  row <- vctrs::vec_group_id(table[by])
  text <- format_number(table$estimate, digits)
  if (errors) {
    text <- paste0(
      text,
      ifelse(is.na(table$std.error), "", paste0(" (", format_number(table$std.error, digits), ")"))
    )
  }
  cells <- replace(matrix("", max(row), max(table$class)), cbind(row, table$class), text)
  columns <- lca_class_columns(cells, names)
  structure(cbind(table[!duplicated(row), by, drop = FALSE], columns), right = names(columns))
}

mixture_print <- function(fit, table, errors) {
  model <- fit$model
  print_title(mixture_title(fit), c(
    lca_facts(fit),
    `BIC by clusters` = if (model$tops > 1) format_number(glance(fit)$BICClusters, 1)
  ))
  show <- function(rows, by, heading, most = Inf) {
    if (!any(rows)) {
      return()
    }
    wide <- mixture_wide_table(table[rows, ], by, fit$classNames, errors)
    heading <- paste0(heading, if (errors) " (standard errors)")
    print_table(
      utils::head(wide, most), heading,
      c(3, stats::setNames(rep(3, length(attr(wide, "right"))), attr(wide, "right")))
    )
    if (nrow(wide) > most) print_note("summary() and tidy() list the remaining items.")
  }
  if (model$waves > 1) table$wave[table$kind == "pi"] <- 1L
  show(table$kind %in% c("pi", "size"), c("wave", "group"), "Class sizes")
  show(table$kind == "piWithin", "clusterClass", "Class sizes in each class of clusters")
  moves <- table$kind == "trans"
  if (model$stationary && is.null(model$scales$w)) moves <- moves & table$step %in% 1
  show(moves, c("group", "step", "from"), "Probability of moving to each class")
  first <- vapply(
    model$coding, function(item) if (length(item$keys) == 2) item$labels[1] else NA_character_, ""
  )
  table$parameter <- ifelse(
    table$kind == "p", paste0("p(", table$category, ")"),
    ifelse(table$kind == "cov", paste("cov", table$second), table$kind)
  )
  rows <- table$kind %in% c("p", "mean", "sd", "cov", "rate")
  rows[which(table$category == first[table[["item"]]])] <- FALSE
  if (any(rows)) {
    sorted <- order(table$kind[rows] == "cov", match(table$item[rows], model$items$name))
    table[rows, ] <- table[rows, ][sorted, ]
  }
  show(rows, c("item", "parameter", "wave", "group"), "Items", if (errors) Inf else 60)
  others <- table$kind %in% c("piCluster", mixture_logit_kinds)
  if (any(others)) {
    slopes <- table[others, 1:5]
    tests <- test_table(slopes$estimate, slopes$std.error, 0.95, term_df(fit, slopes$term))
    slopes$p.value <- replace(tests$p.value, table$kind[others] == "piCluster", NA)
    print_table(slopes, "Other terms", lca_digits(slopes))
  }
  print_note(c(
    if (any(startsWith(table$kind, "gamma"))) "Each gamma is a log-odds against class 1.",
    if (is.null(model$coding)) {
      transition_match_note(fit)
    } else if (all(model$items$by_wave) || all(model$items$by_group)) {
      "No item is shared, so classes with one number need not mean the same."
    },
    lca_notes(fit), unname(mixture_problems(fit))
  ))
}

#' @export
print.lca_mixture <- function(x, ...) {
  mixture_print(x, tidy(x), FALSE)
  invisible(x)
}

#' @export
summary.lca_mixture <- function(object, conf.level = 0.95, ...) {
  structure(
    list(fit = object, glance = glance(object), estimates = tidy(object, conf.level)),
    class = "summary.lca_mixture"
  )
}

#' @export
print.summary.lca_mixture <- function(x, ...) {
  mixture_print(x$fit, x$estimates, TRUE)
  invisible(x)
}
