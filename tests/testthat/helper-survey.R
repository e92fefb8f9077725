# A simulated two-stage sample. Schools differ in their share of the high class, and pupils of that
# class are sampled at a third of the others' rate.
survey_truth <- list(share = 0.6, high = 0.85, low = c(0.15, 0.25, 0.2, 0.3, 0.1, 0.2))

survey_sample_data <- function(schools = 80, pupils = 24) {
  school <- rep(seq_len(schools), each = pupils)
  high <- runif(length(school)) < rbeta(schools, 3, 2)[school]
  kept <- runif(length(school)) < ifelse(high, 1 / 3, 1)
  chances <- outer(!high, survey_truth$low) + high * survey_truth$high
  answers <- matrix(
    rbinom(length(chances), 1, chances), ncol = 6, dimnames = list(NULL, paste0("q", 1:6))
  )
  x <- rnorm(length(school), high) + rnorm(schools)[school] / 2
  data.frame(answers, x, school, region = (school - 1) %/% 4, w = ifelse(high, 3, 1) * 17.5)[kept, ]
}

# Rasch answers of pupils whose schools hold 30% of the trait's variance, sampled by their trait.
survey_trait_data <- function(schools = 80, pupils = 24) {
  school <- rep(seq_len(schools), each = pupils)
  theta <- sqrt(0.3) * rnorm(schools)[school] + sqrt(0.7) * rnorm(length(school))
  chance <- ifelse(theta > 0, 0.35, 0.9)
  logits <- outer(1.4 * theta, seq(-1, 1, length.out = 8), `+`)
  answers <- matrix(
    rbinom(length(logits), 1, plogis(logits)), ncol = 8, dimnames = list(NULL, paste0("q", 1:8))
  )
  data.frame(answers, school, w = 1 / chance)[runif(length(school)) < chance, ]
}

errors_of <- function(fit) sqrt(diag(vcov(fit)))
