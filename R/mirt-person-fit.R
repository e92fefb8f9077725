#' Check each person of an IRT fit
#'
#' Finds answer patterns that the model makes unlikely, as careless or copied answers are: easy
#' items wrong beside hard ones right.
#'
#' `lz` is Snijders's lz*: the person's log-likelihood, standardised in a way that allows for their
#' traits being estimated. Low values mean misfit. On short tests lz* is skewed, so `p.value` does
#' not come from the normal distribution. It is the share with so low a value among persons who are
#' simulated from the fit and answer about as many items: 20,000 of them, and on long tests at least
#' 4,000. The least p-value is 1 over that number. A person with no more answers than traits has
#' none.
#'
#' @param fit A fit from [fitMIRT()].
#' @inheritParams predict.mirt_fit
#' @param seed Fixes the simulated persons; by default the fit's own seed.
#' @param x The result of `checkPersons()`.
#' @return A list of class `mirt_person_check`. `tidy()` has a row for each input `row`, with the
#'   number of items `answered`, `lz`, `p.value`, the uncorrected `lz.plain`, and the person's
#'   `infit` and `outfit`. `glance()` gives the share `flagged` at 5%. `plot()` shows the
#'   distribution of `lz`.
#' @references Snijders (2001). Asymptotic null distribution of person fit statistics with estimated
#'   person parameter. *Psychometrika*, 66, 331-342.
#' @examples
#' checkPersons(fitMIRT(fciSim[1:500, ]))
#' @export
checkPersons <- function(fit, newdata = NULL, method = NULL, ..., group = NULL, na = NULL,
                         seed = NULL, threads = getOption("saltus.threads", 2)) {
  check_dots_empty(...)
  fit <- mirt_check_has_traits(mirt_open(fit), "person fit at a trait score")
  method <- mirt_check_method(method, fit)
  fit[c("responses", "covariates")] <- mirt_persons(fit, newdata, na, group)
  found <- mirt_residuals(fit, method, threads)
  squares <- found$residuals^2
  lz <- without_nan(found$fit[, 2])
  answered <- rowSums(!is.na(squares))
  p <- with_seed(seed %||% fit$seed %||% 1, mirt_person_tails(fit, lz, answered, method, threads))
  table <- expand_rows(cbind(
    answered = answered, lz = lz, p.value = p, lz.plain = found$fit[, 1],
    infit = rowSums(squares, TRUE) / rowSums(found$spread, TRUE),
    outfit = rowMeans(squares / pmax(found$spread, 1e-12), TRUE)
  ), fit$responses)
  structure(
    list(
      persons = data.frame(row = seq_len(nrow(table)), table), method = method,
      weights = unname(expand_rows(fit$responses$weights, fit$responses)),
      formatVersion = format_version
    ),
    class = "mirt_person_check"
  )
}

# The lower tail of each `lz` among simulated persons, who have the covariates and the skipped items
# of real ones. Those whose numbers of answers are within a factor of 1.5 share a distribution.
mirt_person_tails <- function(fit, lz, answered, method, threads) {
  judged <- which(!is.na(lz))
  bands <- split(judged, floor(log(max(answered, 1) / answered[judged], 1.5)))
  size <- max(4000, min(20000, 1e6 %/% ncol(fit$responses$codes)) %/% max(length(bands), 1))
  p <- lz
  for (own in bands) {
    persons <- own[sample.int(length(own), size, TRUE, fit$responses$weights[own] + 1e-12)]
    covariates <- mirt_subset_covariates(fit$covariates, persons)
    codes <- draw_answers(fit, persons)$codes
    codes[is.na(fit$responses$codes[persons, , drop = FALSE])] <- NA
    null <- sort(mirt_scores(fit, codes, covariates, method, TRUE, threads)$fit[, 2])
    # Equal answers give equal values, but for the tolerance of the scores.
    p[own] <- (1 + findInterval(lz[own] + 1e-4, null)) / (1 + length(null))
  }
  p
}

#' @rdname checkPersons
#' @export
tidy.mirt_person_check <- function(x, ...) x$persons

#' @export
glance.mirt_person_check <- function(x, ...) {
  judged <- !is.na(x$persons$lz)
  share <- function(flag) without_nan(stats::weighted.mean(flag[judged], x$weights[judged]))
  data.frame(nobs = sum(x$weights[judged]), flagged = share(x$persons$p.value < 0.05))
}

#' @export
print.mirt_person_check <- function(x, ...) {
  overall <- glance(x)
  print_title("Person fit", c(
    Persons = format_count(overall$nobs), Statistic = paste("lz*, at the", x$method),
    Flagged = if (overall$nobs > 0) {
      paste(
        format_percent(overall$flagged, 1), "at the 5% level, where chance alone flags up to 5%"
      )
    }
  ))
  worst <- x$persons[order(x$persons$p.value, x$persons$lz, na.last = NA), ]
  worst$lz.plain <- NULL
  print_table(utils::head(worst, 10), "The least likely answers; tidy() gives all", 2)
  invisible(x)
}

#' @rdname checkPersons
#' @export
plot.mirt_person_check <- function(x, ...) {
  states <- c("Not flagged", "Flagged at 5%")
  persons <- stats::na.omit(data.frame(
    lz = x$persons$lz, weight = x$weights,
    state = factor(states[1 + (x$persons$p.value < 0.05)], states)
  ))
  ggplot2::ggplot(persons, ggplot2::aes(.data$lz, weight = .data$weight, fill = .data$state)) +
    ggplot2::geom_histogram(binwidth = 0.25) +
    ggplot2::scale_fill_manual(NULL, values = c("grey70", group_colours[1]), limits = states) +
    ggplot2::labs(
      x = "lz*", y = "Persons", caption = "Short tests are skewed even if everyone fits."
    ) +
    theme_saltus()
}
