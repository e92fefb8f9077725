# The fields of a Saltus fit that come from estimation. `start` may hold terms to start from too.
estimate_saltus <- function(model, persons, control, seed = NULL,
                            threads = getOption("saltus.threads", 2), start = NULL) {
  item_terms <- sum(model$steps + (model$itemType == "2pl"))
  check_memory(12 * length(persons$codes) + 120 * item_terms^2, "Use fewer items or categories.")
  run <- new_run(seed, threads, "Fitting the Saltus model")
  mode <- find_saltus_mode(model, persons, control, run, start, hessian = is.null(model$prior))
  staged <- beats_one_class(model, persons, mode, run)
  result <- if (is.null(model$prior)) {
    saltus_ml(model, persons, mode)
  } else {
    saltus_bayes(model, persons, mode, control, run, retry = staged)
  }
  result$starts <- search_summary(mode$peaks)
  result$startsAtBest <- result$starts$best
  result$converged <- result$converged && best_recurred(result$starts, model$classes == 1)
  # Draws that blend several modes cannot show whether the classes of any one of them differ.
  blended <- !is.null(result$draws) && has_several_modes(c(result, list(model = model)))
  result$separated <- staged && (blended || classes_differ(model, result, sum(persons$weights)))
  result
}

# With no starts but `start`, the classes keep its labels.
find_saltus_mode <- function(model, persons, control, run, start = NULL, hessian = FALSE) {
  plan <- search_plan(control$starts, control$most_starts %||% control$starts)
  if (model$classes == 1 && model$itemType != "2pl") plan <- search_plan(min(plan$starts, 2), 2)
  given <- if (!is.null(start)) saltus_blocks(model, start) else list()
  call_saltus(saltus_mode_cpp, model, persons, plan, given, hessian, run)
}

# Whether the stages gain more log-likelihood than their parameters would by chance, and than BIC
# charges for them. The chi-square reference is only a rough guide for mixtures, so it is strict.
beats_one_class <- function(model, persons, mode, run) {
  if (model$classes == 1) {
    return(TRUE)
  }
  single <- find_saltus_mode(one_class_model(model), persons, list(starts = 1L), run)
  gain <- 2 * (mode$log_likelihood - single$log_likelihood)
  added <- length(mode$x) - length(single$x)
  gain > max(stats::qchisq(0.999, added), added * log(sum(persons$weights)))
}

# Whether every class holds some persons, and differs from every other in some tau.
classes_differ <- function(model, result, n) {
  layout <- saltus_layout(model)
  tau <- layout$tau
  estimate <- result$coefficients[tau$term]
  vcov <- result$vcov[tau$term, tau$term, drop = FALSE]
  differ <- function(pair) {
    signs <- (2:model$classes == pair[1]) - (2:model$classes == pair[2])
    contrasts <- kronecker(t(signs), diag(sum(tau$g == 2)))
    gap <- drop(contrasts %*% estimate)
    unknown <- drop(abs(contrasts) %*% is.na(diag(vcov))) > 0
    variance <- rowSums(contrasts %*% replace(vcov, is.na(vcov), 0) * contrasts)
    any(ifelse(unknown, abs(gap) > 1, gap^2 > 4 * variance))
  }
  model$classes == 1 ||
    (all(utils::combn(model$classes, 2, differ)) && all(n * result$coefficients[layout$pi$term] >= 5))
}

# The correlations of dimensions of which nobody answered both.
unseen_correlations <- function(model, codes) {
  if (!anyNA(codes)) {
    return(character())
  }
  together <- tcrossprod(rowsum(t(1 - is.na(codes)), model$items$dimension))
  cor <- saltus_layout(model)$cor
  cor$term[together[cbind(cor$k, cor$l)] == 0]
}
