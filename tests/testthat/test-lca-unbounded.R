# Simulated persons in two classes. `apart` separates them, level "b" of `g` occurs in one only, and
# nobody leaves that one at the second wave.
separated <- withr::with_seed(1, {
  k <- rbinom(300, 1, 0.4)
  z <- rnorm(300)
  later <- pmax(k, rbinom(300, 1, plogis(z)))
  answers <- function(k) replicate(6, rbinom(300, 1, 0.1 + 0.8 * k))
  y <- answers(k)
  data.frame(
    y = y, w = answers(later), z, apart = k + runif(300, 0, 0.9),
    g = ifelse(rowSums(y) > 4 & runif(300) < 0.3, "b", "a"), strong = 2000 + 2.5 * k + rnorm(300),
    score = rnorm(300, 2 * k)
  )
})

test_that("slopes without a limit are named and have no interval, in both engines", {
  for (items in list(1:6, c(1:6, 17))) {
    fit <- function(covariates, ...) {
      type <- ifelse(items == 17, "continuous", "auto")
      fitLCA(separated, 2, items, type, covariates, starts = 4, seed = 1, ...)
    }
    expect_warning(held <- fit(~ g + z), "gamma\\[2,gb\\]", class = "saltus_warning_unbounded")
    expect_equal(held$penalised, "gamma[2,gb]")
    expect_null(held$unbounded)
    expect_equal(subset(tidy(held), is.na(conf.low))$term, "gamma[2,gb]")
    expect_output(print(held), "Only the prior")
    expect_match(relabelClasses(held, 2:1)$penalised, "gamma\\[.,gb\\]")
    expect_lt(anova(fit(~z), held)$p.value[2], 0.001)
    expect_warning(free <- fit(~apart, bayesConstant = 0), class = "saltus_warning_unbounded")
    expect_equal(free$unbounded, c("gamma[2,(Intercept)]", "gamma[2,apart]"))
    expect_no_warning(steep <- fit(~strong))
    expect_false(anyNA(tidy(steep)$conf.low))
  }
})

test_that("slopes on a move that nobody makes are named, and the move keeps its interval", {
  expect_warning(
    fit <- fitLTA(
      separated, 2, list(1:6, 7:12), covariates = ~z, interaction = TRUE, starts = 4, seed = 1
    ),
    class = "saltus_warning_unbounded"
  )
  expect_equal(fit$penalised, "gammaMove[step1,from1,to2,z]")
  empty <- subset(tidy(fit), term == "trans[1,1,2]")
  expect_true(empty$conf.low < 0.001 && empty$conf.high > 0.01 && empty$conf.high < 0.1)
  names(fit$coefficients) <- gsub("step|from|to", "", names(fit$coefficients))
  refit <- refitter(fit, "estimates")
  sample <- c(fit$responses[c("codes", "weights")], list(persons = 1:300))
  expect_equal(refit(sample)$coefficients, coef(fit), tolerance = 1e-3)
})

test_that("a probability of 0 or 1 is an ordinary estimate, whose logit has no interval", {
  data <- cbind(separated[1:6], sure = separated$apart >= 1)
  expect_no_warning(fit <- fitLCA(data, 2, starts = 4, seed = 1))
  expect_false(anyNA(tidy(fit)$conf.low))
  logits <- tidy(fit, scale = "logit")
  expect_equal(is.na(logits$conf.low), grepl("sure", logits$term))
})

test_that("an unbounded fit is not the best of a set, and one that the prior holds may be", {
  fits <- lapply(0:1, function(bayes) {
    suppressWarnings(classes = "saltus_warning", fitLCA(
      separated, 1:2, 1:6, covariates = ~g, bayesConstant = bayes, starts = 4, seed = 1
    ))
  })
  expect_equal(glance(fits[[1]])$unbounded, c(FALSE, TRUE))
  expect_match(format_lowest(glance(fits[[1]])), "passed over.*: 2\\. .*BIC at 1")
  expect_equal(unique(ggplot2::layer_data(plot(fits[[1]]), 3)$x), 1)
  expect_equal(format_lowest(glance(fits[[2]])), "AIC is lowest at 2 and BIC at 2.")
})
