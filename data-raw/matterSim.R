# Builds matterSim: Studies 1 and 2 of Stamovlasis et al. (2018). Run from the package root.
source("data-raw/lca-studies.R")
set.seed(2018)

# Whole-number test scores that correlate 0.35. The paper prints no means or SDs; these SDs give
# standard errors near its own.
draw_scores <- function(n, mean, sd) {
  shared <- sqrt(0.35) * rnorm(n) + sqrt(0.65) * matrix(rnorm(3 * n), n)
  scores <- pmax(round(t(mean + sd * t(shared))), 0)
  cbind(FR = scores[, 1], DIV = scores[, 2], FDI = pmin(scores[, 3], 20))
}

as_rows <- function(number, study, scores, rooms, female, labels) {
  n <- nrow(scores)
  answers <- study$answers
  answers[setdiff(paste0("item", 1:9), names(answers))] <- list(NA_integer_)
  data.frame(
    answers, apply(scores, 2, as.integer),
    sex = factor(sample(rep(c("female", "male"), c(female, n - female)))),
    classroom = sort(rep_len(rooms, n)), study = number,
    trueClass = factor(labels[study$class], c("low", "intermediate", "high"))
  )
}

# Study 1. Slopes are the one-step row of Table 1; the categories give its 75 parameters.
scores <- draw_scores(329, c(22, 40, 9), c(7.5, 8, 4))
first <- simulate_study(
  scores, outer(c(0.092, 0.043, 0.056), c(1, -1)),
  shares = c(0.257, 0.743), entropy = 0.89, level = c(0.7, -0.3),
  items = data.frame(
    categories = c(9, 8, 8, 8, 9, 8, 8, 8, 8),
    centre = c(0.1, -0.2, 0, -0.1, 0.2, -0.3, 0, -0.1, 0.1),
    gain = c(1.1, 0.9, 1, 1.2, 0.8, 1, 0.9, 1.1, 1)
  )
)
first <- as_rows(1L, first, scores, 1:18, 171, c("high", "low"))

# Study 2. Slopes are the one-step rows of Tables 2.1 and 2.3, and sum to zero over the classes.
scores <- draw_scores(375, c(14, 34, 7), c(5, 11, 3.5))
outer_classes <- cbind(c(0.223, 0.094, -0.018), c(-0.242, -0.069, 0.043))
second <- simulate_study(
  scores, cbind(outer_classes[, 1], -rowSums(outer_classes), outer_classes[, 2]),
  shares = c(0.17, 0.6885, 0.1415), entropy = 0.73, level = c(1, 0, -1),
  items = data.frame(
    categories = 5,
    centre = c(0.1, -0.2, 0, -0.1, 0.2, -0.3, 0),
    gain = c(1.1, 0.9, 1, 1.2, 0.8, 1, 1)
  )
)
second <- as_rows(2L, second, scores, 19:35, 184, c("high", "intermediate", "low"))

matterSim <- rbind(first, second)
matterSim[1:9] <- lapply(matterSim[1:9], ordered)
save(matterSim, file = "data/matterSim.rda", compress = "xz", version = 3)
