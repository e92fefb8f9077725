# Simulated data sets of known structure, for judging compareStructures(). No code of the package
# draws them. An "outside" generator adds something that no candidate has.

uniform <- function(low, high, count = 1) stats::runif(count, low, high)
one_of <- function(...) c(...)[sample.int(length(c(...)), 1)]
correlated <- function(n, traits, r) sqrt(r) * rnorm(n) + sqrt(1 - r) * matrix(rnorm(n * traits), n)

trait_shapes <- list(
  normal = identity,
  skewed = function(z) (qgamma(pnorm(z), 3) - 3) / sqrt(3),
  flat = function(z) sqrt(12) * (pnorm(z) - 0.5),
  heavy = function(z) qt(pnorm(z), 4) / sqrt(2)
)

# Noise of about the logistic spread.
noises <- list(
  logistic = function(count) rlogis(count),
  normal = function(count) rnorm(count, 0, 1.75),
  extreme = function(count) 1.35 * (log(rexp(count)) + 0.577)
)

# Each generator takes the `test` (its `n` persons, `items`, `categories` and item `groups`), and
# gives persons x items of `levels` in logits, with the `type`.
one_trait <- function(test, shape, slopes = exp(rnorm(test$items, 0.35, 0.25))) {
  outer(trait_shapes[[shape]](rnorm(test$n)), slopes)
}

# A shared effect for each of some pairs or triples of items.
with_testlets <- function(levels) {
  size <- if (ncol(levels) < 12) 2 else one_of(2, 3)
  sets <- max(1, floor(uniform(0.4, 1) * ncol(levels) / size))
  members <- sample(ncol(levels), size * sets)
  effects <- matrix(rnorm(nrow(levels) * sets, 0, uniform(0.9, 1.5)), nrow(levels))
  levels[, members] <- levels[, members] + effects[, rep(seq_len(sets), size)]
  levels
}

dimensional_levels <- function(test, type) {
  slopes <- exp(rnorm(test$items, 0.35, 0.25))
  on_traits <- function(theta, trait) theta[, trait] * rep(slopes, each = test$n)
  switch(type,
    normal = ,
    skewed = ,
    flat = ,
    heavy = one_trait(test, type),
    guessing = one_trait(test, "normal", 1.3 * slopes),
    `slopes by group` = one_trait(test, "normal", c(0.8, 2, 1.3)[test$groups]),
    `traits by group` = on_traits(correlated(test$n, 3, uniform(0.2, 0.7)), test$groups),
    `two skewed traits` = on_traits(
      trait_shapes$skewed(correlated(test$n, 2, uniform(0, 0.6))), sample(rep_len(1:2, test$items))
    ),
    testlets = with_testlets(one_trait(test, "normal")),
    `cross-loadings` = {
      angle <- uniform(0, pi / 2, test$items)
      theta <- trait_shapes[[one_of("skewed", "flat")]](correlated(test$n, 2, 0.2))
      1.2 * theta %*% rbind(slopes * cos(angle), slopes * sin(angle))
    },
    `non-compensatory` = {
      theta <- correlated(test$n, 2, 0.4)
      weakest <- pmin(outer(theta[, 1], uniform(-1, 1, test$items), `+`), theta[, 2])
      1.2 * (weakest + 0.4) * rep(slopes, each = test$n)
    },
    one_trait(test, one_of("normal", "normal", "skewed"), 1.2 * slopes)
  )
}

# Classes x items. The classes lie far enough apart for an entropy R-squared of about 0.6 to 0.9.
class_levels <- function(test, classes, type) {
  pattern <- switch(type,
    ordered = apply(matrix(uniform(0.4, 1.6, classes * test$items), classes), 2, cumsum),
    stages = outer(seq_len(classes), test$groups, `>`) + 0.25 * seq_len(classes),
    matrix(rnorm(classes * test$items), classes)
  )
  nearest <- min(dist(pattern))
  strength <- uniform(6.5, 9.5) / nearest / if (test$categories > 2) 1.25 else 1
  pmax(pmin(strength * scale(pattern, scale = FALSE), 3.5), -3.5)
}

draw_classes <- function(n, classes) sample(classes, n, TRUE, uniform(1, 2.5, classes))

categorical_levels <- function(test, type) {
  classes <- one_of(2:(if (test$items < 8) 2 else if (test$items < 14) 3 else 4))
  if (type == "skills") {
    skills <- correlated(test$n, 2 + (test$items > 15), 0.3) > 0
    needs <- sapply(seq_len(test$items), function(j) {
      seq_len(ncol(skills)) %in% c(j %% ncol(skills) + 1, if (j %% 4 == 0) one_of(1:2))
    })
    able <- t(t(skills %*% needs) == colSums(needs))
    return((able - 0.5) * rep(uniform(2.8, 4.5, test$items), each = test$n))
  }
  forms <- c("ordered", "unordered", "stages")
  form <- if (type %in% forms) type else one_of(forms[1:2])
  if (form == "stages") classes <- max(test$groups) + 1
  levels <- class_levels(test, classes, form)[draw_classes(test$n, classes), ]
  if (type == "testlets") with_testlets(levels) else levels
}

mixed_levels <- function(test, type) {
  form <- if (type %in% mixed_forms) type else one_of(mixed_forms[1:3])
  several <- test$items > 15 && form != "two modes"
  classes <- if (form == "Saltus") max(test$groups) else if (several) one_of(2, 2, 3) else 2
  class <- draw_classes(test$n, classes)
  shifts <- switch(form,
    Saltus = -uniform(3, 4.5) * outer(seq_len(classes), test$groups, `<`),
    `two modes` = outer(uniform(4.5, 6) * seq_len(classes), uniform(0.7, 1.1, test$items)),
    1.15 * class_levels(test, classes, "unordered")
  )
  shape <- if (type == "skewed within") "skewed" else "normal"
  theta <- trait_shapes[[shape]](correlated(test$n, 2, 0.4)) * uniform(0.8, 1.2, classes)[class]
  slopes <- if (form == "item shifts") exp(rnorm(test$items, 0.1, 0.25)) else 1
  slopes <- matrix(slopes, classes, test$items, byrow = TRUE)
  if (type == "own slopes") slopes[] <- exp(rnorm(length(slopes), 0.1, 0.4))
  trait <- if (form == "two traits") sample(rep_len(1:2, test$items)) else rep(1, test$items)
  scale(shifts, scale = FALSE)[class, ] + slopes[class, ] * theta[, trait]
}

mixed_forms <- c("Saltus", "item shifts", "two modes", "two traits")

# The faults that answers of every kind may have.
faults <- c("other curves", "slips", "copied answers")

case_types <- list(
  categorical = list(
    inside = c("unordered", "unordered", "ordered", "ordered", "stages", "skills", "testlets"),
    outside = c("copied answers", "other curves with testlets")
  ),
  dimensional = list(
    inside = c(
      "normal", "skewed", "flat", "heavy", "guessing", "slopes by group", "traits by group",
      "two skewed traits", "testlets"
    ),
    outside = c(faults, "cross-loadings", "non-compensatory")
  ),
  mixed = list(
    inside = c("Saltus", mixed_forms), outside = c(faults, "skewed within")
  )
)

answers_from <- function(levels, test, type) {
  noise <- noises[[if (startsWith(type, "other curves")) one_of("normal", "extreme") else 1]]
  levels <- levels + rep(uniform(-1.2, 1.2, test$items), each = test$n) + noise(length(levels))
  if (test$categories == Inf) {
    return(if (runif(1) < 0.5) exp(levels / 5) else levels)
  }
  cuts <- if (test$categories == 2) 0 else seq(-1.7, 1.7, length.out = test$categories - 1)
  answers <- matrix(findInterval(levels, cuts), test$n)
  sometimes <- function(rate) runif(length(answers)) < rate
  if (type == "guessing") answers[sometimes(uniform(0.15, 0.25))] <- 1L
  if (type == "slips") {
    slipped <- sometimes(uniform(0.06, 0.14))
    answers[slipped] <- sample(test$categories, sum(slipped), TRUE) - 1L
  }
  if (type == "copied answers") {
    pairs <- matrix(sample(test$items, 2 * max(1, test$items %/% 6)), 2)
    for (k in seq_len(ncol(pairs))) {
      copies <- runif(test$n) < uniform(0.25, 0.5)
      answers[copies, pairs[2, k]] <- answers[copies, pairs[1, k]]
    }
  }
  answers
}

# Data set number `seed`. The kinds take turns, every third set of a kind is outside the
# candidates, and half come with their `itemGroup`.
structure_case <- function(seed) {
  kind <- names(case_types)[seed %% 3 + 1]
  outside <- seed %/% 3 %% 3 == 0
  withr::with_seed(seed, {
    type <- one_of(case_types[[kind]][[1 + outside]])
    test <- list(n = round(exp(uniform(log(300), log(1500)))), items = one_of(8:24))
    test$categories <- if (type == "guessing") 2 else one_of(2, 2, 2, 2, 2, 4, 4, 5)
    if (test$categories > 2) test$items <- one_of(6:14)
    if (test$categories == 5 && !grepl("slips|copied|testlets", type)) {
      test[c("categories", "items")] <- list(Inf, one_of(4:8))
    }
    test$groups <- sample(rep_len(seq_len(if (test$items > 14) one_of(2, 2, 3) else 2), test$items))
    draw <- list(
      categorical = categorical_levels, dimensional = dimensional_levels, mixed = mixed_levels
    )
    levels <- draw[[kind]](test, if (endsWith(type, "with testlets")) "testlets" else type)
    list(
      data = as.data.frame(answers_from(levels, test, type)), kind = kind, type = type,
      outside = outside, categories = test$categories,
      itemGroup = if (seed %/% 9 %% 2 == 0) test$groups
    )
  })
}
