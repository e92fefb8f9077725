# Sentences on what is wrong with the classes, named by the kind of warning.
mixture_problems <- function(fit) {
  if (!any(fit$model$items$type %in% c("continuous", "count"))) {
    return(NULL)
  }
  persons <- fit$sizes * fit$nobs
  tight <- mixture_tight_items(fit)
  held <- fit$model$items$name[fit$model$items[["held"]] > 0]
  heaped <- fit$model$items$name[fit$model$items[["ties"]] %in% c("few", "heap")]
  c(
    outliers = if (fit$classes > 1 && min(persons) < 5) {
      small <- which.min(persons)
      first <- if (is.list(fit$posterior)) do.call(pmax, fit$posterior) else fit$posterior
      rows <- fit$responses$rows[first[, small] > 0.5]
      paste0(
        "Class ", small, if (length(rows) == 1) " is one outlier" else " holds under five persons",
        if (length(rows) > 0) paste0(" (row ", format_names(rows, 5), ")"),
        ", not a kind of person. Check those data, or use fewer classes."
      )
    },
    variance = if (length(tight) > 0) {
      paste0(
        "A class has under 1/30 of another's variance, which tied values or a chance alignment ",
        "of a few persons can cause: ", format_names(tight, 6), "."
      )
    },
    held = if (length(held) > 0) {
      paste0(
        "Classes narrowed onto tied values of ", format_names(held, 6), ", so a stronger prior ",
        "holds the variances of each such item near one another."
      )
    },
    ties = if (fit$classes > 1 && length(heaped) > 0) {
      paste0(
        "Many persons share one value of ", format_names(heaped, 6), ", so classes may form ",
        "around that value. cutIndicators() makes such items ordinal."
      )
    }
  )
}

# The items, with their class, whose variance given the other items is far under another class's.
# That is no suspicion of a class of 30 or more persons, unless a heap of ties could be a fifth of
# it.
mixture_tight_items <- function(fit) {
  names <- fit$model$items$name[fit$model$items$type == "continuous"]
  terms <- cbind(fit$terms, value = fit$coefficients)[fit$terms$kind %in% c("sd", "cov"), ]
  if (length(names) == 0) {
    return(NULL)
  }
  heaps <- fit$model$items[["heap"]] %||% rep(1, nrow(fit$model$items))
  heaps <- heaps[fit$model$items$type == "continuous"]
  suspect <- outer(5 * heaps, fit$sizes, `>`) | rep(fit$sizes * fit$nobs < 30, each = length(names))
  sds <- terms$kind == "sd"
  terms$value[sds] <- terms$value[sds]^2
  terms$second <- ifelse(sds, terms$item, terms[["second"]])
  terms <- mixture_by_set(terms, fit$model)
  unique(unlist(lapply(split(terms, terms$set), function(set) {
    variances <- matrix(vapply(split(set, set$class), function(own) {
      at <- cbind(match(own$item, names), match(own$second, names))
      covariance <- replace(diag(length(names)), rbind(at, at[, 2:1]), own$value)
      diag(covariance) / diag(solve(stats::cov2cor(covariance), tol = 0))
    }, numeric(length(names))), length(names))
    tight <- which(suspect & variances < apply(variances, 1, max) / 30, TRUE)
    sprintf("%s in class %d", names[tight[, 1]], tight[, 2])
  }), use.names = FALSE))
}
