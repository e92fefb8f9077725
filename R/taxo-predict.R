#' @rdname taxometric-methods
#' @param na Codes that mean missing in `newdata`; by default those of the fit.
#' @export
predict.taxo_fit <- function(object, newdata = NULL, type = c("prob", "class", "score"),
                             se = FALSE, ..., na = NULL) {
  type <- check_choice(type, c("prob", "class", "score"))
  indicators <- object$responses
  own <- c(taxo_z_scores(indicators) %*% object$scoreWeights)
  score <- if (is.null(newdata)) {
    expand_rows(own, indicators)
  } else {
    table <- as_new_table(newdata, colnames(indicators$scores), na, indicators$na)
    z <- taxo_z_scores(indicators, taxo_match(table, indicators))
    name_rows(c(z %*% object$scoreWeights), attr(table, "row_names"))
  }
  if (check_flag(se) && type != "score") abort_saltus("{.arg se} needs {.code type = \"score\"}.")
  if (type == "score") {
    error <- sqrt(sum(object$scoreWeights^2 * pmax(1 - object$loadings^2, 0)))
    score <- cbind(factor = score)
    return(if (se) list(score = score, se = score * 0 + error) else score)
  }
  line <- taxo_log_odds_cpp(own, object$group[indicators$rows] == 2, indicators$weights)
  taxon <- stats::plogis(line[1] + line[2] * score)
  if (type == "class") (taxon > 0.5) + 1L else cbind(complement = 1 - taxon, taxon = taxon)
}

# `newdata` scored as the fit's own data were.
taxo_match <- function(table, indicators) {
  names <- colnames(indicators$scores)
  absent <- setdiff(names, names(table))
  if (length(absent) > 0) {
    abort_saltus("{.arg newdata} lacks the indicator{?s} {.val {absent}}; names must match.")
  }
  columns <- Map(function(name, coding, sign) {
    if (!is.null(coding)) {
      matched <- match_responses(table, indicators$coding[name])
      return(sign * coding$scores[expand_rows(matched$codes[, 1], matched) + 1L])
    }
    known <- sort(sign * indicators$scores[, name])
    known <- stats::setNames(list(known[spread_rows(length(known), 200)]), name)
    x <- screen_columns(read_columns(table, name, "indicator"), "covariate", known = known)[[1]]
    if (is.factor(x) || any(is.infinite(x))) {
      abort_saltus("Indicator {.val {name}} of {.arg newdata} must hold finite numbers.")
    }
    sign * as.numeric(x)
  }, names, indicators$coding, indicators$signs)
  do.call(cbind, unname(columns))
}
