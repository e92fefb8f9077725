# What is wrong with an IRT fit, for its printout and its warnings.

mirt_heywood_cases <- function(fit) {
  names(fit$model$types)[rowSums(composite_steep_items(fit$model, mirt_cells(fit))) > 0]
}

# Sentences on what is wrong with a fit, named by the kind of warning.
mirt_problems <- function(fit) {
  say <- function(found, text) if (length(found) > 0) sprintf(text, format_names(unique(found), 12))
  c(
    character(),
    convergence = if (!fit$converged) {
      search_problem(fit$starts, "Try more starts or fewer traits.")
    },
    heywood = if (length(fit$heywood) > 0) {
      sprintf(
        "Heywood cases, whose slopes pass %s and are held back by a penalty: %s.",
        format(fit$model$slope_limit), format_names(fit$heywood)
      )
    },
    unbounded = unbounded_problem(fit),
    correlation = mirt_correlation_problem(fit),
    key = mirt_key_problem(fit),
    integration = if (fit$logLik.se > mirt_tolerance(fit$nobs)) {
      sprintf("The integration error is still %.2f with the most points allowed.", fit$logLik.se)
    },
    rare = say(composite_rare_answers(fit), paste(
      "Too few persons gave these answers for their parameters to be trusted, and a weak prior",
      "keeps them finite: %s. Merge or drop them."
    )),
    weak = say(composite_weak_products(fit), paste(
      "The parts of these product items are weakly identified, with standard errors over 1: %s.",
      "More persons, and items that measure each trait alone, would help."
    )),
    classes = composite_class_problem(fit)
  )
}

# Two traits may be one if they correlate over 0.95 and a Wald test does not reject 1.
mirt_correlation_problem <- function(fit) {
  cors <- lapply(mirt_cells(fit), `[[`, "cor")
  traits <- colnames(fit$slopes)
  labels <- if (!is.null(fit$model$by)) fit$model$labels
  where <- if (is.null(labels)) "" else paste(" in", fit$model$by, labels)
  errors <- once(function() {
    quick <- mirt_is_standard(fit$model) && length(traits) > 2
    std_errors(vcov(fit, information = if (quick) "outer" else "observed"))
  })
  alike <- unlist(lapply(seq_along(cors), function(k) {
    close <- which(abs(cors[[k]]) > 0.95 & upper.tri(cors[[k]]), arr.ind = TRUE)
    if (nrow(close) == 0) {
      return(NULL)
    }
    r <- cors[[k]][close]
    terms <- term_names("cor", traits[close[, 1]], traits[close[, 2]], labels[k])
    distinct <- (1 - abs(r) > stats::qnorm(0.975) * errors()[terms]) %in% TRUE |
      terms %in% names(fit$model$constraints$fixed)
    paste0(
      traits[close[, 1]], " and ", traits[close[, 2]], where[k], " (", round(r, 3), ")"
    )[!distinct]
  }))
  singular <- apply(irt_kernel(fit$model)$values(fit), 2, function(values) {
    cor <- mirt_correlation_matrix(fit$model, values)
    min(diag(chol(cor + diag(1e-10, length(traits))))) < 0.06
  })
  if (length(alike) > 0) {
    sprintf("Traits that correlate near 1 and may be one trait: %s.", format_names(alike))
  } else if (any(singular)) {
    sprintf(
      "The traits' correlation matrix%s is nearly singular: one may be a blend of the others.",
      where[singular][1]
    )
  }
}

mirt_warn <- function(fit, settings, heading) {
  notes <- mirt_identification_notes(fit$model)
  unasked <- settings$unidentified == "constrain" || length(fit$model$unseen) > 0
  problems <- c(
    identification = if (length(notes) > 0 && unasked) paste(notes, collapse = " "),
    fit$problems
  )
  warn_of_problems(problems, heading)
}
