# Distal outcomes that are adjusted for covariates, and several at once.

# A weighted regression on one copy of each person for each class: linear for a mean, and a
# multinomial logit for proportions. A class's mean is its prediction, averaged over the persons.
# The pieces are those of lca_step_vcov(), with each person's influence as their score.
lca_distal_adjusted <- function(assigned, outcome, x, interaction) {
  classes <- seq_len(ncol(assigned$shares))
  shares <- assigned$shares
  if (assigned$correction == "BCH") shares <- shares %*% assigned$inverse
  lca_class_totals(colSums(shares * assigned$weights), outcome$name)
  scales <- apply(x, 2, stats::sd)
  x <- scale(x, drop(assigned$weights %*% x) / sum(assigned$weights), scales)
  designs <- lapply(classes, function(k) {
    own <- matrix(classes == k, nrow(x), length(classes), byrow = TRUE)
    cbind(own, if (interaction) row_products(x, own) else x)
  })
  fit <- lca_weighted_regression(designs, outcome, shares * assigned$weights)
  total <- sum(assigned$weights)
  means <- vapply(
    fit$copies, function(copy) drop(assigned$weights %*% copy$fitted) / total,
    numeric(ncol(outcome$y))
  )
  # The means' derivatives in the coefficients, and then those of the slopes.
  map <- do.call(rbind, Map(function(copy, z) {
    do.call(
      rbind, lapply(copy$rates, function(rate) assigned$weights %*% row_products(z, rate) / total)
    )
  }, fit$copies, designs))
  sloped <- rep_len(seq_len(ncol(designs[[1]])) > length(classes), length(fit$estimate))
  map <- rbind(map, diag(length(sloped))[sloped, , drop = FALSE] / scales) %*% fit$inverse
  scores <- lapply(fit$copies, function(copy) copy$scores %*% t(map))
  influence <- Reduce(`+`, Map(`*`, scores, asplit(shares, 2) |> lapply(c)))
  spread <- do.call(cbind, lapply(fit$copies, `[[`, "fitted")) - rep(c(means), each = nrow(x))
  influence[, seq_along(means)] <- influence[, seq_along(means)] + spread / total
  # With W = A D^-1, a change in D changes W by -W dD D^-1.
  crossed <- lapply(scores, function(own) crossprod(own, shares * assigned$weights))
  sensitivity <- lapply(classes, function(s) -Reduce(`+`, Map(`*`, crossed, assigned$inverse[s, ])))
  at <- index_grid(
    covariate = colnames(x), class = if (interaction) classes else NA,
    category = outcome$categories[-1] %||% NA
  )
  list(
    information = diag(nrow(map)), jacobian = diag(nrow(map)), scores = influence, converged = TRUE,
    sensitivity = do.call(cbind, sensitivity), means = matrix(means, ncol = length(classes)),
    slopes = stats::setNames(
      fit$estimate[sloped] / scales,
      do.call(term_names, c("slope", unname(Filter(function(x) !anyNA(x), at))))
    )
  )
}

# Newton's method, since the weights may be negative. Each copy has its `fitted` values, the `rates`
# at which each of those moves with the linear predictors, and its unweighted `scores`.
lca_weighted_regression <- function(designs, outcome, weights) {
  y <- outcome$y
  free <- if (ncol(y) == 1) 1 else seq_len(ncol(y))[-1]
  estimate <- numeric(ncol(designs[[1]]) * length(free))
  for (iteration in 1:50) {
    copies <- lapply(designs, function(z) {
      fitted <- if (ncol(y) == 1) z %*% estimate else lca_class_probabilities(z, estimate)
      rates <- lapply(seq_len(ncol(y)), function(m) {
        if (ncol(y) == 1) {
          matrix(1, nrow(z))
        } else {
          fitted[, m] * (rep(free == m, each = nrow(z)) - fitted[, free, drop = FALSE])
        }
      })
      list(
        fitted = fitted, rates = rates, scores = row_products(z, (y - fitted)[, free, drop = FALSE])
      )
    })
    summed <- function(f) Reduce(`+`, Map(f, copies, designs, lapply(asplit(weights, 2), c)))
    information <- summed(function(copy, z, w) {
      do.call(
        rbind, lapply(copy$rates[free], function(rate) crossprod(z * w, row_products(z, rate)))
      )
    })
    if (min(eigen(information, TRUE, TRUE)$values) < 1e-9 * sum(weights)) break
    move <- solve(information, summed(function(copy, z, w) drop(w %*% copy$scores)))
    if (max(abs(move)) < 1e-9 * max(1, abs(estimate))) {
      return(list(estimate = estimate, copies = copies, inverse = solve(information)))
    }
    estimate <- estimate + move / if (ncol(y) == 1) 1 else max(1, abs(move) / 2)
  }
  abort_saltus(c(
    "The regression of {.val {outcome$name}} has no finite solution: a class has next to nobody
     with some value of it or of a covariate.",
    i = "Merge rare categories, or use fewer covariates."
  ), "unbounded")
}

# `fits` is named by outcome, and each has its `influence`, which is not kept.
lca_distal_set <- function(fits, step, two, call) {
  sample <- lca_sample(
    step, seq_along(step$person) %in% unlist(lapply(fits, function(fit) fit$influence$rows))
  )
  part <- function(name) lapply(unname(fits), function(fit) fit$influence[[name]])
  scores <- do.call(
    cbind,
    Map(
      function(scores, rows) sum_within(scores, match(rows, sample$rows), length(sample$rows)),
      part("scores"), part("rows")
    )
  )
  vcov <- total_variance(scores, sample$origin)
  if (!is.null(two$vcov)) {
    vcov <- vcov + map_covariance(do.call(rbind, part("sensitivity")), two$vcov)
  }
  estimate <- unlist(lapply(unname(fits), function(fit) {
    stats::setNames(fit$coefficients, paste(fit$outcome, names(fit$coefficients), sep = ":"))
  }))
  vcov <- blank_terms(vcov, is.na(unlist(lapply(fits, function(fit) diag(fit$vcov)))))
  tests <- do.call(rbind, lapply(unname(fits), tidy, type = "tests"))
  tests$p.adjusted <- stats::p.adjust(tests$p.value, "holm")
  new_fit(list(
    call = call, coefficients = estimate,
    vcov = structure(vcov, dimnames = rep(list(names(estimate)), 2)),
    termDf = unlist(lapply(unname(fits), `[[`, "termDf")),
    tests = tests, nobs = count_persons(sample$origin),
    outcomes = lapply(fits, function(fit) replace(fit, "influence", NULL))
  ), "lca_distal_set")
}

#' @export
tidy.lca_distal_set <- function(x, conf.level = 0.95,
                                type = c("estimates", "tests", "pairwise", "slopes"), ...) {
  type <- check_choice(type, c("estimates", "tests", "pairwise", "slopes"))
  if (type == "tests") {
    return(x$tests)
  }
  table <- vctrs::vec_rbind(!!!lapply(x$outcomes, tidy, conf.level, type), .names_to = "outcome")
  if (type != "pairwise") table$term <- paste(table$outcome, table$term, sep = ":")
  data.frame(table, row.names = NULL)
}

#' @export
glance.lca_distal_set <- function(x, ...) {
  vctrs::vec_rbind(!!!lapply(x$outcomes, glance), .names_to = "outcome")
}

#' @export
summary.lca_distal_set <- function(object, ...) object

#' @export
print.lca_distal_set <- function(x, ...) {
  for (fit in x$outcomes) {
    print(fit)
    cat("\n")
  }
  print_title("All outcomes")
  print_table(x$tests, "Wald tests that the classes are alike, with Holm's adjustment", 2)
  invisible(x)
}

#' @export
plot.lca_distal_set <- function(x, conf.level = 0.95, ...) {
  table <- tidy(x, conf.level)
  first <- x$outcomes[[1]]
  table$at <- table$class <- factor(
    table$class, labels = class_labels(seq_len(first$classes), first$classNames)
  )
  panel <- ifelse(
    is.na(table$category %||% rep(NA, nrow(table))), table$outcome,
    paste(table$outcome, "=", table$category)
  )
  table$panel <- factor(panel, unique(panel))
  lca_interval_plot(table) +
    name_panels("panel", levels(table$panel), scales = "free_y") +
    ggplot2::labs(
      x = "Class", y = paste0("Mean or proportion (", format_percent(conf.level), " interval)")
    ) +
    ggplot2::theme(legend.position = "none")
}
