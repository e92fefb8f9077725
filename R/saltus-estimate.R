# The fields of a Saltus fit that come from estimation. `responses` says how the persons were
# sampled, and `robust` whether errors come from the sandwich. `from` may hold terms to start from,
# and `rivals` the result of fit_rivals().
estimate_saltus <- function(model, persons, control, seed = NULL,
                            threads = getOption("saltus.threads", 2), responses = NULL,
                            robust = !is.null(responses$survey), from = NULL,
                            rivals = fit_rivals(model, persons, FALSE, run)) {
  run <- new_run(seed, threads, "Fitting the Saltus model")
  mode <- find_saltus_mode(model, persons, control, run, from)
  parts <- if (is.null(model$prior) || robust) saltus_linear_parts(model, persons, mode$x, run)
  spread <- if (!is.null(parts)) coordinate_spread(parts, responses, robust)
  scaling <- spread$scaling %||% 1
  nobs <- if (is.null(responses)) sum(persons$weights) else count_persons(responses)
  comparison <- compare_with_rivals(model, persons, mode, rivals, run, nobs, scaling)
  staged <- model$classes == 1 || beats_one_class(comparison, scaling)
  result <- if (is.null(model$prior)) {
    saltus_ml(model, persons, mode, parts, spread, run)
  } else if (robust) {
    stretch <- mode_rescaler(model, persons, parts, responses, run)
    saltus_bayes(model, persons, mode, control, run, retry = staged, stretch)
  } else {
    saltus_bayes(model, persons, mode, control, run, retry = staged)
  }
  result$rivals <- if (!missing(rivals) && control$rivals) comparison
  result$scaling <- spread$scaling
  result$starts <- search_summary(mode$peaks)
  result$startsAtBest <- result$starts$best
  result$converged <- result$converged && best_recurred(result$starts, model$classes == 1)
  # Draws that blend several modes cannot show whether the classes of any one of them differ.
  blended <- !is.null(result$draws) && has_several_modes(c(result, list(model = model)))
  result$separated <- staged && (blended || classes_differ(model, result, sum(persons$weights)))
  result
}

# Stretches the draws of each mode about their own mean. Where there are several, each that has 1%
# of them is linearised at its own peak, and the few other draws stay as they are.
mode_rescaler <- function(model, persons, parts, responses, run) {
  function(x, mode) {
    shares <- tabulate(mode) / length(mode)
    for (m in which(shares >= 0.01)) {
      own <- x[, mode == m, drop = FALSE]
      if (length(shares) > 1) {
        from <- blocks_at(model, persons, rowMeans(own))
        peak <- find_saltus_mode(model, persons, list(starts = 0L), run, given = from)
        parts <- saltus_linear_parts(model, persons, peak$x, run)
      }
      x[, mode == m] <- rescale_draws(own, parts, responses)
    }
    x
  }
}

# With no starts but the terms `from`, or the core's blocks `given`, the classes keep their labels.
# `control$start` comes from read_start().
find_saltus_mode <- function(model, persons, control, run, from = NULL, given = NULL) {
  plan <- search_plan(control$starts, control$most_starts %||% control$starts)
  if (model$classes == 1 && model$itemType != "2pl") {
    plan <- search_plan(min(plan$starts, 2), min(plan$starts, 2))
  }
  plan$start <- control[["start"]]
  plan$polish <- control$polish %||% TRUE
  if (!is.null(from)) {
    given <- permute_classes(saltus_blocks(model, from), order(core_classes(model)))
  }
  call_saltus(saltus_mode_cpp, model, persons, plan, as.list(given), run)
}

# See linearise(). A Bayesian fit has no use for the Jacobian.
saltus_linear_parts <- function(model, persons, x, run) {
  derivatives <- function(scores) {
    call_saltus(saltus_derivatives_cpp, model, persons, x, scores, run)
  }
  step <- diag(1e-5, length(x))
  terms <- if (is.null(model$prior)) t(terms_at(model, persons, x + cbind(step, -step)))
  up <- seq_along(x)
  list(
    information = derivatives(FALSE),
    jacobian = if (!is.null(terms)) (terms[, up, drop = FALSE] - terms[, -up, drop = FALSE]) / 2e-5,
    scores = once(function() derivatives(TRUE))
  )
}

#' @export
linearise.saltus_fit <- function(fit, ...) {
  persons <- fitted_persons(fit)
  run <- new_run(1)
  mode <- find_saltus_mode(fit$model, persons, list(starts = 0L), run, fit$coefficients)
  saltus_linear_parts(fit$model, persons, mode$x, run)
}

# Whether every class holds some persons, and differs from every other in some tau.
classes_differ <- function(model, result, n) {
  if (model$classes == 1) {
    return(TRUE)
  }
  layout <- saltus_layout(model)
  tau <- layout$tau
  estimate <- result$coefficients[tau$term]
  vcov <- result$vcov[tau$term, tau$term, drop = FALSE]
  differ <- function(pair) {
    signs <- (unique(tau$g) == pair[1]) - (unique(tau$g) == pair[2])
    contrasts <- kronecker(t(signs), diag(sum(tau$g == tau$g[1])))
    gap <- drop(contrasts %*% estimate)
    unknown <- drop(abs(contrasts) %*% is.na(diag(vcov))) > 0
    variance <- rowSums(contrasts %*% replace(vcov, is.na(vcov), 0) * contrasts)
    any(ifelse(unknown, abs(gap) > 1, gap^2 > 4 * variance + 1e-12))
  }
  filled <- all(n * result$coefficients[layout$pi$term] >= 5)
  filled && all(utils::combn(model$classes, 2, differ))
}

# The correlations of dimensions of which nobody answered both.
unseen_correlations <- function(model, codes) {
  if (!anyNA(codes)) {
    return(character())
  }
  together <- crossprod((!is.na(codes)) %*% model$loadings)
  if (all(together > 0)) {
    return(character())
  }
  cor <- saltus_layout(model)$cor
  cor$term[together[cbind(cor$k, cor$l)] == 0]
}
