answers <- typed_data("2pl", n = 800, items = 12)
plain <- fitMIRT(answers, 2, rotation = "none", starts = 1, seed = 1)
constrained <- fitMIRT(answers, Q = simple_pattern(12, 2), starts = 1, seed = 1)

test_that("every rotation shows the same model, and scores turn with it", {
  implied <- function(fit) fit$slopes %*% fit$cor %*% t(fit$slopes)
  for (rotation in mirt_rotations[!startsWith(mirt_rotations, "bifactor")]) {
    fit <- rotateFactors(plain, rotation)
    expect_equal(implied(fit), implied(plain))
    expect_equal(fit$communality, plain$communality)
    expect_true(all(colSums(loadings(fit)) > 0))
    turn <- qr.solve(plain$slopes, fit$slopes)
    expect_equal(predict(fit), predict(plain) %*% t(solve(turn)))
  }
  expect_refusal(rotateFactors(constrained, "varimax"), "exploratory")
})

test_that("rotated loadings are GPArotation's", {
  unrotated <- unclass(loadings(plain))
  sizes <- function(x) sort(abs(unclass(x)))
  varimax <- rotateFactors(plain, "varimax")
  expect_within(sizes(loadings(varimax)), sizes(GPArotation::Varimax(unrotated)$loadings), 1e-3)
  oblique <- rotateFactors(plain, "oblimin")
  expect_within(sizes(loadings(oblique)), sizes(GPArotation::oblimin(unrotated)$loadings), 1e-3)
  expect_within(oblique$cor[1, 2], 0.4, 0.12)
  expect_within(predict(oblique, se = TRUE)$se, slow_posterior(oblique)$sd, 1e-4)
})

test_that("standard errors invert the Hessian of a plain likelihood", {
  skip_on_cran()
  data <- typed_data("2pl", n = 500, items = 6)
  data[c(2, 4, 6)] <- 1 - data[c(2, 4, 6)]
  fit <- fitMIRT(data, Q = simple_pattern(6, 2), seed = 1)
  patterns <- mirt_patterns(fit$responses$codes)
  hessian <- stats::optimHess(coef(fit), function(values) {
    fit[c("slopes", "intercepts", "cor")] <- mirt_parts_from(values, fit)
    -sum(patterns$weights * slow_posterior(fit, patterns$codes, 0.5)$log_likelihood)
  })
  expect_equal(vcov(fit), solve(hessian), tolerance = 0.01)
  outer <- vcov(constrained, information = "outer")
  expect_within(sqrt(diag(outer) / diag(vcov(constrained))), 1, 0.12)
})

test_that("the other forms follow from slopes and intercepts", {
  fit <- fitMIRT(answers[c(1, 3, 5, 7)])
  a <- coef(fit)[["a[i3,F1]"]]
  d <- coef(fit)[["d[i3]"]]
  row <- tidy(fit, form = "ab")[6, ]
  slope <- c(d / a^2, -1 / a)
  expect_equal(row$term, "b[i3]")
  expect_equal(row$estimate, -d / a)
  expect_within(row$std.error^2, drop(slope %*% vcov(fit)[c(2, 6), c(2, 6)] %*% slope), 1e-6)
  expect_equal(coef(fit, "standardized")[["loading[i3,F1]"]], a / sqrt(1.702^2 + a^2))
  partial <- fitMIRT(typed_data("gpcm", n = 300, items = 4, traits = 1), itemType = "gpcm")
  crossing <- coef(partial, "ab")[["b[i1,2]"]] * partial$slopes[1]
  p <- slow_probabilities("gpcm", crossing, partial$intercepts[1:3])
  expect_within(p[2], p[3], 1e-10)
})

test_that("a guessing probability at 0 has no standard error", {
  table <- tidy(quiet_fit(answers[seq(1, 12, 2)], itemType = "3pl"))
  at_zero <- startsWith(table$term, "g") & table$estimate < 1e-3
  expect_true(any(at_zero) && all(is.na(table$std.error[at_zero])))
  expect_true(all(table$std.error[!at_zero] > 0))
})

test_that("slopes that can be rotated freely have no standard error, but intercepts do", {
  errors <- tidy(quiet_fit(answers, Q = matrix(1, 12, 2), starts = 1))$std.error
  expect_gt(mean(is.na(errors[1:24])), 0.5)
  expect_within(errors[25:36] / tidy(plain)$std.error[25:36], 1, 0.1)
})

test_that("MAP scores maximise the posterior", {
  fit <- quiet_fit(mixed_data(),
    Q = simple_pattern(12, 2), itemType = mixed_types, starts = 1, guessPrior = c(5, 17)
  )
  modes <- predict(fit, method = "MAP", se = TRUE)
  for (i in 1:5) {
    best <- optim(c(0, 0), function(theta) {
      theta %*% solve(fit$cor, theta) / 2 -
        log(slow_node_likelihoods(fit, fit$responses$codes[i, , drop = FALSE], t(theta)))
    }, method = "BFGS", control = list(reltol = 1e-14))
    expect_within(modes$score[i, ], best$par, 1e-4)
  }
  expect_within(colMeans(modes$se / predict(fit, se = TRUE)$se), 1, 0.1)
})

test_that("new persons are matched by name, at any number of traits", {
  fit <- quiet_fit(answers, 3, starts = 1)
  expect_within(predict(fit, answers[7, 12:1]), predict(fit)[7, ], 1e-3)
  expect_true(all(is.na(predict(fit, answers[1, ] * NA))))
  expect_refusal(predict(fit, replace(answers, cbind(3, 1), 2)), "never saw")
  expect_within(colMeans(predict(fit, type = "expected")), colMeans(answers), 0.03)
})

test_that("reliability is one figure per trait, and is the squared correlation with the truth", {
  theta <- withr::with_seed(1, matrix(rnorm(1600), 800) %*% chol(0.4 + diag(0.6, 2)))
  reliability <- traitReliability(constrained)
  expect_named(reliability, c("A", "B"))
  expect_within(reliability, diag(cor(theta, predict(constrained)))^2, 0.05)
})

test_that("printouts are stable and plots draw", {
  expect_snapshot(constrained)
  expect_snapshot(checkFit(constrained))
  for (type in c("loadings", "curves", "information")) expect_plot(plot(plain, type = type))
  expect_plot(plot(quiet_fit(mixed_data(100)), items = c("i1", "i8")))
  expect_plot(plot(checkFit(plain)))
  expect_refusal(plot(plain, items = "i99"), "i99")
})

test_that("a set holds a row and a fit for each size, and never falls", {
  fits <- quiet_fit(answers, 1:3, starts = 1)
  table <- glance(fits)
  expect_equal(table$factors[which.min(table$BIC)], 2)
  expect_true(all(diff(table$logLik) > 0))
  expect_equal(table$RMSEA[2], glance(checkFit(fits[["2"]]))$RMSEA)
  expect_equal(fits[["2"]]$call$factors, 2)
  expect_true(all(is.na(anova(fits)$p.value)))
  expect_output(print(anova(fits)), "fails where a trait is added")
  expect_output(print(fits), "BIC at 2")
  expect_plot(plot(fits))
})

test_that("the derivatives of rotated terms agree with rotating again", {
  three <- quiet_fit(typed_data("2pl", 600, 12, 3), 3, starts = 1)
  for (rotation in setdiff(mirt_rotations, "promax")) {
    fit <- rotateFactors(three, rotation)
    move <- withr::with_seed(1, rnorm(36))
    terms <- function(step) {
      estimate <- replace(fit$estimate, "slopes", list(fit$estimate$slopes + step * move))
      mirt_values(mirt_parts(estimate, fit$model, mirt_aligned_basis(estimate, fit)), fit)
    }
    change <- (terms(2e-3) - terms(-2e-3))[mirt_term_kinds(fit) != "d"] / 4e-3
    expect_within(unlist(mirt_rotation_jacobian(fit, cbind(move))), change, 0.03)
  }
})
