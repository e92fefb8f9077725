# The candidate models that no family offers: skewed traits, classes on one line, and a trait inside
# classes. See src/structures/nodes.h for the model and forms.h for its parameters.

# `slopes` is "free"; "equal", where the items of a trait share one slope; or "two", for ordered
# classes with one slope in each half of the items.
node_form <- function(shape, size, responses, components, slopes = "free") {
  steps <- category_counts(responses$coding) - 1L
  fixed <- matrix(NA_real_, if (shape == "located") 1 + (slopes == "two") else size, length(steps))
  if (slopes != "free") fixed[if (shape == "mixture") 1 else TRUE, ] <- 1
  two_traits <- shape == "skewed" && size == 2
  if (two_traits || slopes == "two") {
    fixed[cbind(3 - item_halves(components), seq_along(steps))] <- 0
  }
  information <- sum(steps * (steps + 2)) / 6
  step <- if (two_traits) 1.5 / sqrt(1 + information / 2) else 1 / sqrt(1 + information)
  finest <- if (two_traits) 0.2 else 0.04
  list(shape = shape, size = size, fixed = fixed, step = min(max(step, finest), 0.45))
}

# The loadings of the first two principal components.
item_components <- function(codes) {
  z <- scale(codes)
  z[!is.finite(z)] <- 0
  parts <- eigen(crossprod(z) / nrow(z), symmetric = TRUE)
  loadings <- parts$vectors[, 1:2] %*% diag(sqrt(pmax(parts$values[1:2], 1e-8)))
  if (sum(loadings[, 1]) < 0) -loadings else loadings
}

# 1 or 2 for each item: the rotated component on which it loads more. Neither half is empty.
item_halves <- function(components) {
  rotated <- abs(unclass(stats::varimax(components, normalize = FALSE)$loadings))
  lean <- rotated[, 1] - rotated[, 2]
  first <- lean > if (min(lean) < 0 && max(lean) > 0) 0 else mean(lean)
  ifelse(first == first[1], 1L, 2L)
}

node_answers <- function(responses) {
  c(responses[c("codes", "weights")], list(steps = unname(category_counts(responses$coding)) - 1L))
}

# A random start. Class shifts begin along a random mix of the first two components.
node_start <- function(form, answers, components) {
  steps <- answers$steps
  size <- form$size
  slopes <- 2.5 * components[, 1] / sqrt(steps)
  loadings <- matrix(slopes, nrow(form$fixed), length(steps), byrow = TRUE)
  if (form$shape == "located") loadings <- 2.5 * loadings
  shifts <- if (form$shape == "mixture") seq_len(size)[-1]
  for (g in shifts) {
    direction <- components %*% stats::rnorm(2, 0, c(2, 5))
    loadings[g, ] <- (direction + stats::rnorm(length(steps), 0, 0.2)) / sqrt(steps)
  }
  centre <- colSums(loadings[shifts, , drop = FALSE]) / size
  intercepts <- lapply(seq_along(steps), function(j) {
    counts <- tabulate(answers$codes[, j] + 1L, steps[j] + 1L) + 0.5
    log(counts[-1] / counts[1]) - seq_len(steps[j]) * centre[j]
  })
  logits <- stats::rnorm(size - 1, 0, 0.3)
  own <- switch(form$shape,
    skewed = c(numeric(size), if (size == 2) 0.4),
    located = c(logits, sort(stats::runif(size - 2, -0.4, 0.4))),
    mixture = c(logits, rep(0.8, size - anyNA(form$fixed[1, ])))
  )
  if (form$shape == "mixture") loadings[1, ] <- if (stats::runif(1) < 0.5) 0.6 * slopes else 0.8
  scales <- if (!anyNA(form$fixed)) rep(mean(abs(loadings)), nrow(loadings))
  c(unlist(intercepts), loadings[is.na(form$fixed)], own, scales)
}

node_problem <- function(responses, candidate, start = NULL) {
  components <- item_components(responses$codes)
  form <- node_form(candidate$shape, candidate$size, responses, components, candidate$slopes)
  answers <- node_answers(responses)
  starts <- if (identical(start$form, form)) {
    cbind(start$x)
  } else {
    count <- c(skewed = 1, located = 3, mixture = 2 * form$size)[[form$shape]]
    replicate(count, node_start(form, answers, components))
  }
  list(form = form, answers = answers, starts = starts)
}

# A solution for each of several `samples`, which share the threads.
search_nodes <- function(candidate, samples, start = NULL) {
  problems <- lapply(samples, node_problem, candidate, start)
  run <- new_run(1, getOption("saltus.threads", 2), "Fitting")
  found <- call_core(nodes_search_cpp(problems, run))
  Map(function(problem, best) c(problem["form"], best), problems, found)
}

fit_nodes <- function(candidate, responses) {
  solution <- search_nodes(candidate, list(responses))[[1]]
  logs <- evaluate_nodes(solution, responses)$by_person
  c(solution, list(logLik = sum(responses$weights * logs), npar = length(solution$x)))
}

evaluate_nodes <- function(solution, responses) {
  run <- new_run(1, 1, "Evaluating")
  call_core(nodes_evaluate_cpp(solution$form, node_answers(responses), solution$x, run))
}

simulate_nodes <- function(solution, responses) {
  model <- evaluate_nodes(solution, responses)
  n <- nrow(responses$codes)
  drawn <- sample.int(nrow(model$nodes), n, replace = TRUE, prob = exp(model$log_weights))
  levels <- model$nodes[drawn, , drop = FALSE] %*% model$loadings
  steps <- category_counts(responses$coding) - 1L
  intercepts <- split(model$intercepts, rep(seq_along(steps), steps))
  vapply(seq_along(steps), function(j) {
    draw_categories(adjacent_curve(intercepts[[j]], levels[, j])) - 1L
  }, integer(n))
}
