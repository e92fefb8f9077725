# The title, facts and tables of a class fit.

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

lca_data_facts <- function(fit) {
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
    Covariates = if (!is.null(model$covariate_labels)) toString(model$covariate_labels),
    Method = if (model$bayes > 0) {
      paste("posterior mode, Bayes constant", model$bayes)
    } else {
      "maximum likelihood"
    }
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

# A `summary` adds the criteria, the standard errors and the table of classification errors.
mixture_print <- function(fit, table, summary = NULL) {
  model <- fit$model
  errors <- !is.null(summary)
  print_title(mixture_title(fit), c(
    lca_facts(fit),
    `BIC by clusters` = if (model$tops > 1) format_number(glance(fit)$BICClusters, 1)
  ))
  if (errors) print_table(summary$glance[lca_criteria], "Criteria", digits = 1)
  show <- function(rows, by, heading, most = Inf) {
    if (nrow(rows) == 0) {
      return()
    }
    wide <- mixture_wide_table(rows, by, fit$classNames, errors)
    if ("item" %in% by) wide$item[duplicated(wide$item) & !startsWith(wide$parameter, "cov")] <- ""
    heading <- paste0(heading, if (errors) " (standard errors)")
    print_table(
      utils::head(wide, most), heading,
      c(3, stats::setNames(rep(3, length(attr(wide, "right"))), attr(wide, "right")))
    )
    if (nrow(wide) > most) print_note("summary() and tidy() list the remaining items.")
  }
  if (model$waves > 1) table$wave[table$kind == "pi"] <- 1L
  show(table[table$kind %in% c("pi", "size"), ], c("wave", "group"), "Class sizes")
  show(table[table$kind == "piWithin", ], "clusterClass", "Class sizes in each class of clusters")
  moves <- table$kind == "trans"
  if (model$stationary && is.null(model$scales$w)) moves <- moves & table$step %in% 1
  show(table[moves, ], c("group", "step", "from"), "Probability of moving to each class")
  answers <- lca_printed_answers(model, table, brief = !errors)
  show(answers, c("item", "parameter", "wave", "group"), "Items", if (errors) Inf else 60)
  others <- table[table$kind %in% c("piCluster", mixture_logit_kinds), ]
  if (nrow(others) > 0) lca_print_other_terms(fit, others)
  if (model$classes > 1 && !is.null(summary$classification)) {
    lca_print_errors(summary$classification, "modal", fit$classNames)
  }
  print_note(lca_table_notes(fit, others$kind))
}

lca_print_other_terms <- function(fit, table) {
  df <- term_df(fit, table$term)
  tests <- test_table(table$estimate, table$std.error * overlap_widening(fit), 0.95, df)
  tests[table$kind == "piCluster", ] <- NA
  shown <- table[1:3]
  if (!lca_is_withheld(fit)) shown <- cbind(shown, tests[c("statistic", "p.value")], table[4:5])
  heading <- if (all(table$kind == "gamma")) "Covariates of the class" else "Other terms"
  lca_print_tests(shown, heading, df)
}

# The notes under the tables. `kinds` are those of the other terms.
lca_table_notes <- function(fit, kinds) {
  model <- fit$model
  c(
    if (any(kinds %in% c("gamma", "gammaMove"))) {
      sprintf("Each gamma is a log-odds against class %d.", model$reference)
    },
    if ("gammaCluster" %in% kinds) {
      "Each gammaCluster is a log-odds against the first class of clusters."
    },
    if (is.null(model$coding)) {
      transition_match_note(fit)
    } else if (all(model$items$by_wave) || all(model$items$by_group)) {
      "No item is shared, so classes with one number need not mean the same."
    },
    if (length(kinds) > 0) lca_widened_note(fit), lca_notes(fit), unname(mixture_problems(fit))
  )
}

# The rows of `table` that describe the items, each with its `parameter`. A binary item shows its
# second answer, and in `brief` an ordinal item shows its mean.
lca_printed_answers <- function(model, table, brief) {
  table <- table[table$kind %in% c("p", "mean", "sd", "cov", "rate"), ]
  if (nrow(table) == 0) {
    return(table)
  }
  item <- match(table$item, model$items$name)
  table$parameter <- ifelse(
    table$kind == "p", paste0("p(", table$category, ")"),
    ifelse(table$kind == "cov", paste("cov", table$second), table$kind)
  )
  answers <- lengths(model$shares)[item]
  set <- vctrs::vec_group_id(table[intersect(c("item", "class", "wave", "group"), names(table))])
  averaged <- brief & answers > 2 & model$items$type[item] == "ordinal"
  for (j in unique(item[averaged])) {
    places <- category_steps(model$coding[[j]]) + 1
    own <- item == j
    table$estimate[own] <- stats::ave(table$estimate[own] * places, set[own], FUN = sum)
    table$parameter[own] <- paste0("mean of 1-", max(places))
  }
  kept <- ifelse(averaged, !duplicated(set), answers != 2 | duplicated(set))
  table[intersect(order(table$kind == "cov", item), which(kept)), ]
}
