# The terms of a maximum-likelihood Saltus fit that the data do not hold in. A weak prior does (see
# src/saltus/penalty.h), so the fit and its log-likelihood are finite and can be compared with
# others. But the values of these terms say only "very large", and they get no standard error.

# The terms that owe over a tenth of their precision to that prior, and those whose standard error
# is over 5 logits. `parts` come from saltus_linear_parts(), and `vcov` is that of the terms.
saltus_penalised_terms <- function(model, persons, x, parts, vcov, run) {
  layout <- saltus_layout(model)
  kinds <- layout_kinds(layout)
  logits <- kinds %in% c("tau", "mu", "sd", "sd_testlet", "beta", "step")
  held <- logits & diag(vcov) > 25
  core <- saltus_core_model(model, sum(persons$weights))
  curvature <- call_core(saltus_penalty_hessian_cpp(core, x, run))
  if (any(curvature != 0)) {
    root <- invert_information(parts)$root
    by_term <- product(parts$jacobian, root)
    from_prior <- rowSums(product(by_term, map_covariance(t(root), curvature)) * by_term)
    held <- held | from_prior > 0.1 * rowSums(by_term^2) + 1e-12
  }
  layout_terms(layout)[which(held & !kinds %in% c("pi", "cor"))]
}

saltus_penalised_problem <- function(fit) {
  if (length(fit$penalised) > 0) {
    paste0(
      "The data set little or no limit to these terms, so a weak prior keeps them finite and they ",
      "have no standard errors: ", format_names(fit$penalised, 12), ". ",
      if (fit$model$classes > 1) {
        paste(
          "That happens where a class always or never solves some items. Read its expected",
          "proportions correct instead, or use method = \"bayes\"."
        )
      } else {
        "That happens where the traits all but decide some answers."
      }
    )
  }
}
