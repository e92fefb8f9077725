# CPU seconds of every verb on one thread, as the simulated data grow and get gaps. Each section is
# a shape of data, and each row a call. A call is stopped after SALTUS_VERB_SECONDS, 60 by default.
#   Rscript inst/bench/verbs.R [base] [persons] [items] [missing] [booklets]
# SALTUS_VERBS picks families by pattern.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))
options(saltus.threads = 1)

# Two stages with two traits inside, and covariates and continuous scores to go with them.
study <- function(n = 1000, items = 20, gaps = function(cells) FALSE) {
  set.seed(1)
  Q <- data.frame(dimension = rep(1:2, each = items / 2), group = rep_len(1:2, items))
  answers <- as.matrix(simulateSaltus(n, Q)[seq_len(items)])
  score <- c(scale(rowMeans(answers)))
  class <- as.integer(score > 0)
  scores <- matrix(stats::rnorm(n * items / 4) + 2 * class, n)
  answers[gaps(answers)] <- NA
  persons <- data.frame(x = score + stats::rnorm(n), g = rep_len(c("a", "b"), n))
  list(
    n = n, Q = Q, answers = data.frame(answers), scores = data.frame(scores), persons = persons,
    class = class, halves = split(colnames(answers), Q$dimension)
  )
}

methods <- alist(
  summary(fit), tidy(fit), predict(fit), simulate(fit), ggplot2::ggplot_build(plot(fit))
)
resampling <- alist(bootstrapFit(fit, 10), recoverParameters(fit, 4))
irt <- c(methods, alist(
  itemTable(fit), residuals(fit), checkFit(fit), checkItems(fit), checkPersons(fit),
  plausibleValues(fit), traitReliability(fit), traitInformation(fit)
), resampling)

# The first call of a family gives the `fit` for the others.
families <- list(
  bayes = c(quote(fitSaltusMD(answers, Q)), methods, alist(checkFit(fit), checkPrior(fit))),
  ml = c(
    quote(fitSaltusMD(answers, Q, method = "ml")), methods,
    alist(checkStages(fit), checkFit(fit)), resampling
  ),
  lca = c(quote(fitLCA(answers, 3)), methods, alist(
    checkFit(fit), fitThreeStep(fit, ~x, persons), compareThreeStep(fit, ~x, persons),
    fitDistal(fit, x ~ 1, persons), relabelClasses(fit, 3:1),
    bootstrapLRT(fitLCA(answers, 2), fit, 10)
  ), resampling),
  lpa = c(quote(fitLPA(scores, 2)), methods, quote(checkFit(fit)), resampling),
  lta = c(quote(fitLTA(answers, 2, waves = halves)), methods),
  irt1 = c(quote(fitMIRT(answers)), irt, alist(
    scoreTable(fit), predict(fit, method = "WLE"), testDIF(fit, persons$g),
    testInvariance(fit, persons$g)
  )),
  irt2 = c(
    quote(fitMIRT(answers, 2)), irt, alist(rotateFactors(fit, "varimax"), scoreCorrelations(fit))
  ),
  irt4 = c(quote(fitMIRT(answers, 4)), methods, quote(checkFit(fit))),
  mixed = c(quote(fitMIRT(answers, classes = 2)), methods, quote(checkFit(fit))),
  tables = alist(
    itemCorrelations(answers), parallelAnalysis(answers), sumIndicators(answers, halves),
    checkIdentification(halves),
    compareTheories(answers, list(two = halves, one = mergeTraits(halves, names(halves))))
  ),
  taxo = c(quote(fitTaxometrics(scores, class)), alist(
    summary(fit), predict(fit), ggplot2::ggplot_build(plot(fit)), checkIndicators(scores, class),
    classifyCases(scores, 0.5), taxometricCurves(scores, "mambac"), cutIndicators(scores),
    profileCCFI(scores)
  )),
  sets = alist(
    fitLCA(answers, 1:3), compareClasses(fit, reps = 0), anova(fit),
    fitTransitions(lapply(halves, function(half) fitLCA(answers[half], 2))),
    testInvariance(fitLCA(answers, 2, group = persons$g)),
    poolAnalyses(lapply(plausibleValues(fitMIRT(answers)), function(set) lm(set ~ persons$x))),
    simulateSaltus(n, Q), simulateIndicators(n = n, indicators = ncol(scores))
  ),
  structures = alist(compareStructures(answers), summary(fit))
)

time_family <- function(name, calls, inputs) {
  limit <- as.numeric(Sys.getenv("SALTUS_VERB_SECONDS", "60"))
  for (i in seq_along(calls)) {
    set.seed(1)
    seconds <- measure(function() {
      setTimeLimit(cpu = limit, transient = TRUE)
      on.exit(setTimeLimit())
      inputs$value <- tryCatch(
        suppressWarnings(eval(calls[[i]], inputs)),
        error = identity, interrupt = function(stopped) simpleError("stopped")
      )
    })$cpu
    report(paste0(name, ": ", deparse1(calls[[i]])), seconds)
    if (inherits(inputs$value, "error")) {
      cat("  ", strtrim(conditionMessage(inputs$value), 90), "\n")
      if (i == 1) break
    }
    if (i == 1) inputs$fit <- inputs$value
  }
}

time_all <- function(inputs) {
  for (name in grep(Sys.getenv("SALTUS_VERBS"), names(families), value = TRUE)) {
    time_family(name, families[[name]], list2env(inputs))
  }
}

run_sections(list(
  base = function() time_all(study()),
  persons = function() time_all(study(n = 10000)),
  items = function() time_all(study(items = 200)),
  missing = function() time_all(study(gaps = function(x) stats::runif(length(x)) < 0.1)),
  booklets = function() time_all(study(gaps = function(x) (row(x) + (col(x) - 1) %/% 2) %% 5 < 2))
))
