#' Link the classes of separate fits over time
#'
#' Takes one finished fit for each wave, and estimates how persons move between their classes. The
#' waves may have different items, kinds of model and numbers of classes, and cannot change one
#' another's classes as they can in [fitLTA()].
#'
#' This is two-step estimation (Bakk and Kuha, 2018). Each wave's measurement model is held at its
#' estimate, and the first sizes and the transitions maximise the likelihood of all waves' answers.
#' Nobody is assigned to a class, so there is no error of assignment to correct. Waves must be
#' independent given their classes: a trait that lasts within Saltus stages passes for staying. The
#' standard errors add the first-order effect of each fit's uncertainty.
#'
#' @section Matching the classes:
#' Each fit numbers its classes by size, and sizes change over time. Waves with equally many classes
#' are therefore matched by the first of these that applies, and the printout says which.
#' 1. The fits have the same class names, from [relabelClasses()].
#' 2. Each fit was given an `order` by [relabelClasses()], which stays.
#' 3. The waves share items, and their classes answer those alike. Items are the same if their names
#'    are, or differ only in a word or number that marks the wave, as `q1_pre` and `q1_post` do.
#'
#' All terms, those in `fixed` too, use the matched numbers. They are those of the first fit that
#' was relabelled, or else of the first wave. A wave that cannot be matched keeps its own numbers,
#' and `stationary = TRUE` is then an error.
#'
#' @param fits A list of fits from [fitLCA()], [fitLPA()] or [fitSaltusMD()] that could be step 1 of
#'   [fitThreeStep()], in order of time and optionally named. Their data must have the same rows,
#'   with a blank row for a person who missed that wave. Their weights and design carry over.
#' @param data The `covariates`, in those rows.
#' @param fixed Forbidden moves, as in `c("trans[1,2,1]" = 0)`.
#' @param ... Must be empty.
#' @inheritParams fitLTA
#' @return A fit like that of [fitLTA()], without terms for items. `classOrder` lists, for each
#'   wave, the classes of its own fit in their matched order, and `matched` says whether all waves
#'   were matched. The log-likelihood is the gain over independent waves.
#'   It cannot be simulated, resampled or checked; do that with each wave's fit.
#' @references Bakk and Kuha (2018). Two-step estimation of models between latent classes and
#'   external variables. *Psychometrika*, 83, 871-892.
#' @examples
#' # Two halves of one simulated test stand in for two waves.
#' first <- fitLCA(earthSim, 2, items = 1:4, starts = 10, seed = 1)
#' second <- fitLCA(earthSim, 3, items = 5:9, starts = 10, seed = 1)
#' fitTransitions(list(before = first, after = second))
#' @export
fitTransitions <- function(fits, covariates = NULL, data = NULL, ..., stationary = FALSE,
                           interaction = FALSE, fixed = NULL, bayesConstant = 1, na = NULL,
                           threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  if (!rlang::is_bare_list(fits) || length(fits) < 2) {
    abort_argument("fits", "a list of two or more fits", fits)
  }
  check_unused(
    c(interaction = check_flag(interaction), data = !is.null(data)) & is.null(covariates),
    "without covariates"
  )
  call <- match.call()
  guard_memory({
    fits <- lapply(fits, open_result)
    steps <- lapply(fits, transition_step)
    matched <- transition_match(fits, steps)
    steps <- Map(transition_reorder, steps, matched$orders)
    input <- transition_read(steps, covariates, data, na)
    model <- c(input$model, list(
      stationary = check_flag(stationary), interaction = interaction, starts = 3,
      bayes = check_number(bayesConstant, min = 0, max = 1e6)
    ))
    if (stationary && length(unique(model$counts)) > 1) {
      abort_saltus("{.arg stationary} needs as many classes at every wave.")
    }
    labels <- mixture_wave_labels(model)
    if (stationary && !matched$complete) transition_abort_unmatched(matched, labels)
    names <- Map(function(fit, order) fit$classNames[order], unname(fits), matched$orders)
    shared_names <- length(unique(names)) == 1
    model$class_facts <- c(
      if (!shared_names) {
        unlist(lapply(stats::setNames(names, labels), function(own) unname(class_facts(own))))
      },
      transition_match_facts(matched, labels)
    )
    model$forbidden <- transition_forbidden(mixture_forbidden(fixed, model), model$counts)
    run <- new_run(1L, threads, "Transitions")
    solution <- lca_search(model, input$responses, input$persons, run, 3)
    fit <- lca_new_fit(solution, input, call, TRUE, run)
    fit$parameterVcov$vcov <- fit$parameterVcov$vcov +
      transition_step_one_vcov(fit, solution$problem, steps, run)
    fit <- lca_present(fit, solution$problem)
    fit$classOrder <- stats::setNames(matched$orders, labels)
    fit$matched <- matched$complete
    if (shared_names) fit$classNames <- names[[1]]
    lca_warn(fit)
    fit
  })
}

# Step 1, with `densities`: persons x classes, the log of the answers' density in each class over
# their density in all.
transition_step <- function(fit) {
  step <- step_one(fit)
  if (is.null(step$sizes)) {
    abort_saltus("{.fn fitTransitions} takes no classes from {.fn fitMIRT}.", "unsupported")
  }
  step$classes <- length(step$sizes(step$estimate))
  if (step$classes < 2) abort_saltus("One of {.arg fits} has one class, and two are needed.")
  step$probabilities <- step$posterior(step$estimate)
  if (is.null(step$vcov) || anyNA(step$vcov)) {
    abort_saltus("One of {.arg fits} has no standard errors. Refit it with them.")
  }
  step$densities <- function(parameters) {
    log(t(t(step$posterior(parameters)) / step$sizes(parameters)) + 1e-300)
  }
  step
}

transition_read <- function(steps, covariates, data, na) {
  waves <- lapply(unname(steps), `[[`, "responses")
  shapes <- lapply(
    waves, function(own) list(own$n_rows, own$row_names, own$weightType, own$survey$unit)
  )
  if (length(unique(shapes)) > 1) {
    lca_abort_rows(
      "The data of `fits` differ in their rows, weights or design.",
      "Leave a row blank for a missed wave."
    )
  }
  counts <- vapply(unname(steps), `[[`, 0L, "classes")
  classes <- max(counts)
  codes <- do.call(
    cbind, lapply(steps, function(step) transition_codes(step, step$estimate, classes))
  )
  colnames(codes) <- seq_len(ncol(codes))
  seen <- !is.na(codes[, classes * seq_along(steps)])
  apart <- which(colSums(seen[, -1, drop = FALSE] & seen[, -ncol(seen), drop = FALSE]) == 0)
  if (length(apart) > 0) abort_saltus("Nobody is in both wave {apart[1]} and the next.")
  table <- if (is.null(covariates)) new_table(list(), nrow(codes)) else as_table(data, na = na)
  if (nrow(table) != nrow(codes)) {
    lca_abort_rows(sprintf("`data` has %d rows but `fits` have %d.", nrow(table), nrow(codes)))
  }
  complete <- rowSums(seen) > 0
  design <- NULL
  if (!is.null(covariates)) {
    for (step in steps) {
      if (is.unsorted(lca_match_persons(step, table), na.rm = TRUE)) {
        lca_abort_rows("The rows of `data` were reordered.")
      }
    }
    covariates <- covariate_spec(covariates, table, "covariates")
    complete <- complete & !is.na(rowSums(build_design(covariates, table, "covariates")$x))
    design <- build_design(covariates, table, "covariates", which(complete))
  }
  responses <- new_responses(codes, NULL, table, transition_weights(waves), complete)
  responses[c("row_names", "weightType", "survey")] <- lapply(
    c("row_names", "weightType", "survey"), function(name) waves[[1]][[name]]
  )
  model <- list(
    classes = classes, counts = counts, waves = length(steps), groups = 1L, tops = 1L,
    sizes_by_group = FALSE, intercept = TRUE, reference = 1L,
    items = data.frame(
      name = as.character(seq_len(classes)), type = "given", by_group = FALSE, by_wave = FALSE
    ),
    columns = matrix(
      NA, 0, length(steps), dimnames = list(NULL, if (rlang::is_named(steps)) names(steps))
    ),
    variances = "equal", covariances = "zero", covariate_labels = design$labels,
    scales = if (!is.null(design)) list(w = mixture_scales(design, responses, "covariates"))
  )
  list(
    model = model, responses = responses,
    persons = mixture_persons(model, list(w = design$x), responses$rows)
  )
}

# Rows of the data x `classes`. A class that this wave lacks has no density.
transition_codes <- function(step, parameters, classes) {
  densities <- step$densities(parameters)
  unname(
    expand_rows(
      cbind(densities, matrix(-700, nrow(densities), classes - ncol(densities))), step$responses
    )
  )
}

# By row. Each fit scaled its sampling weights over its own persons.
transition_weights <- function(waves) {
  weights <- unname(expand_rows(waves[[1]]$weights, waves[[1]]))
  for (wave in waves[-1]) {
    ratios <- weights[wave$rows] / wave$weights
    if (diff(range(ratios, na.rm = TRUE)) > 1e-8) {
      abort_saltus("{.arg fits} give one person different weights.")
    }
    weights[wave$rows] <- wave$weights * mean(ratios, na.rm = TRUE)
  }
  weights <- replace(weights, is.na(weights), 0)
  if (identical(waves[[1]]$weightType, "sampling")) {
    weights / mean(weights[weights > 0])
  } else {
    weights
  }
}

# No move leads to a class that its wave lacks, and the one move from such a class is never made.
transition_forbidden <- function(forbidden, counts) {
  to <- slice.index(forbidden, 1)
  step <- slice.index(forbidden, 3)
  forbidden[] <- ifelse(
    slice.index(forbidden, 2) > counts[step], to > 1, forbidden | to > counts[step + 1]
  )
  if (any(colSums(!forbidden) == 0)) abort_saltus("{.arg fixed} leaves a class with nowhere to go.")
  forbidden
}

# H^-1 C V C' H^-1, summed over the waves, where C is the derivative of the gradient in a wave's
# parameters and V their covariance.
transition_step_one_vcov <- function(fit, problem, steps, run) {
  classes <- fit$classes
  first <- fit$responses$rows[match(seq_along(problem$weights), problem$member)]
  numbers <- array(problem$numbers, c(nrow(problem$numbers), length(steps), length(first)))
  gradient <- function(numbers) {
    call_core(mixture_gradient_cpp(replace(problem, "numbers", list(numbers)), fit$x, run))
  }
  base <- gradient(numbers)
  meat <- Reduce(`+`, Map(function(step, t) {
    widths <- pmin(1e-5, 1e-3 * sqrt(pmax(diag(step$vcov), 0)))
    slopes <- vapply(seq_along(widths), function(j) {
      moved <- replace(step$estimate, j, step$estimate[j] + widths[j])
      codes <- transition_codes(step, moved, classes)[first, ]
      numbers[seq_len(classes), t, ] <- t(replace(codes, is.na(codes), 0))
      (gradient(numbers) - base) / max(widths[j], 1e-300)
    }, base)
    map_covariance(slopes, step$vcov)
  }, steps, seq_along(steps)))
  map_covariance(lca_spread(problem, fit$x, run)$vcov, meat)
}
