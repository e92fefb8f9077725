# Saves a small result of every class in the current format, with what tidy() and predict() give,
# for the test that old results still open. Run it from the package root for each new format
# version, and for new kinds of result, which go into a further file.
library(saltus)
options(warn = -1)

answers <- drvSim[1:150, 1:8]
groups <- drvItems$group[1:8]
earth <- earthSim[1:200, c(1:5, 10:12)]
fci <- fciSim[1:300, 1:8]
ratings <- data.frame(lapply(earthSim[1:300, 1:6], as.integer))
scores <- simulateIndicators(n = 300, indicators = 3, seed = 1)
pupils <- data.frame(age = rep(11:15, 60), form = rep(c("A", "B"), 150))
credit <- simulateSaltus(300, data.frame(dimension = "trait", group = rep(1:2, 3)),
  categories = 3, tau = -3, covariates = pupils["age"], gamma = c(6, -0.5),
  traitCovariates = pupils["form"], delta = 0.5, seed = 1
)
twins <- data.frame(
  first = rep(1:0, each = 4), second = c(0, 0, 0, 1, 1, 1, 1, 1), group = groups,
  testlet = c(1, 2, NA, NA, 1, 2, NA, NA)
)
pattern <- list(first = names(fci)[1:2], second = names(fci)[3:6])
halves <- split(names(fci), rep(c("first", "second"), each = 4))

results <- list(
  saltus = fitSaltusMD(answers, drvItems[1:8, 1:4], draws = 25, seed = 1),
  saltusML = fitSaltus(answers, groups, method = "ml", seed = 1),
  saltusOne = fitSaltus(answers, groups, classes = 1, method = "ml", seed = 1),
  saltusSlopes = fitSaltus(answers, groups, itemType = "2pl", method = "ml", seed = 1),
  saltusCredit = fitSaltus(credit, rep(1:2, 3),
    itemType = "pcm", covariates = ~age, traitCovariates = ~form, method = "ml", seed = 1
  ),
  lca = fitLCA(earth, 2, items = 1:5, seed = 1),
  lcaCovariates = fitLCA(earth, 2, items = 1:5, covariates = ~ log(age) + sex, seed = 1),
  lcaSurvey = fitLCA(earth, 2, items = 1:5, weights = "age", cluster = "classroom", seed = 1),
  mirtSurvey = fitMIRT(fci, weights = rep(1:3, 100), cluster = rep(1:30, each = 10), seed = 1),
  mirtHeld = fitMIRT(fci, fixed = c("d[Q1]" = 1), tied = c("a[Q2,F1]", "a[Q3,F1]"), seed = 1),
  saltusHeld = fitSaltus(answers, groups, fixed = c("pi[1]" = 0.5), method = "ml", seed = 1),
  saltusSet = fitSaltus(answers, groups, classes = 1:3, draws = 25, seed = 1),
  saltusTestlets = fitSaltusMD(answers, twins, covariance = "equal", guessing = 0.1, method = "ml",
    seed = 1
  ),
  lcaSet = fitLCA(answers, 1:2, seed = 1),
  profiles = fitLPA(scores[1:3], 2, "varying", seed = 1),
  lcaGroups = fitLCA(earth, 2, items = 1:5, group = "sex", direct = c("item1", "item2"), seed = 1),
  classrooms = fitLCA(earth, 2, items = 1:5, cluster = "classroom", clusterClasses = 2, seed = 1),
  waves = fitLTA(answers, 2, list(1:4, 5:8), seed = 1),
  taxo = fitTaxometrics(scores, "group", samples = 10, seed = 1),
  taxoProfile = profileCCFI(scores, "mambac", samples = 10, rates = 1:8 / 10, seed = 1),
  taxoCheck = checkIndicators(scores, "group"),
  taxoCurves = taxometricCurves(scores, average = TRUE),
  mirt = fitMIRT(fci, seed = 1),
  mirtSet = fitMIRT(fci, 1:2, rotation = "oblimin", seed = 1),
  mirtPaired = fitMIRT(fci, Q = pattern, general = TRUE, seed = 1),
  mirtCorrelated = fitMIRT(fci, Q = halves, seed = 1),
  mirtCredit = fitMIRT(ratings, itemType = "gpcm", seed = 1),
  mirtGuessing = fitMIRT(fci, itemType = "3pl", guessPrior = c(5, 17), seed = 1),
  mirtKeyed = fitMIRT(ratings, key = rep(3, 6), seed = 1),
  mirtGroups = fitMIRT(cbind(fci, pupils), group = "form", traitCovariates = ~age, free = "Q1"),
  mirtOptions = fitMIRT(ratings, key = rep(3, 6), itemType = "nested", testlet = list(1:2)),
  mirtClasses = fitMIRT(fci, classes = 1:2, itemType = "rasch", seed = 1),
  theories = compareTheories(fci, list(two = halves, one = list(all = names(fci))), seed = 1),
  identification = checkIdentification(pattern, general = TRUE),
  pattern = keepItems(fciPrinciples, names(fci)),
  parallel = parallelAnalysis(fci, reps = 5, seed = 1),
  correlations = itemCorrelations(fci),
  prior = saltusPrior("conjugate"),
  structures = compareStructures(answers, classes = 2, factors = 1, reps = 1, seed = 1)
)
# The options that change what a fit holds.
schools <- cbind(fci, pupils, school = rep(1:30, each = 10), region = rep(1:3, each = 100), w = 1:3)
design <- survey::svydesign(~school, strata = ~region, weights = ~w, data = schools)
mixed <- cbind(scores[1:2], ratings[1:3], breaks = warpbreaks$breaks[1:50], pupils)
thrice <- cbind(fciSim[1:300, 1:9], pupils, school = schools$school)
quarters <- data.frame(dimension = rep(letters[1:4], each = 3), group = c(1, 1, 2))
results <- c(results, list(
  saltusFour = fitSaltusMD(fciSim[1:300, 1:12], quarters,
    covariance = "equal", method = "ml", rivals = FALSE, starts = 2, seed = 1
  ),
  saltusDesign = fitSaltusMD(drvSim[1:150, ], drvItems, draws = 25, rivals = FALSE, seed = 1),
  saltusSurvey = fitSaltus(design, groups, items = 1:8, draws = 25, rivals = FALSE, seed = 1),
  lcaDesign = fitLCA(design, 2, items = 1:8, seed = 1),
  lcaHeld = fitLCA(answers, 2, fixed = c("pi[1]" = 0.6), seed = 1),
  lcaMixed = fitLCA(mixed, 2,
    items = 1:6, type = rep(c("continuous", "ordinal", "nominal", "count"), c(2, 2, 1, 1)),
    covariates = ~age, seed = 1
  ),
  lcaFreeGroups = fitLCA(schools, 2, items = 1:6, group = "form", free = "Q1", seed = 1),
  classroomCovariates = fitLCA(schools, 2,
    items = 1:8, covariates = ~age, cluster = "school", clusterClasses = 2,
    clusterCovariates = ~region, seed = 1
  ),
  profileCovariances = fitLPA(iris[1:4], 3, "varying", "varying", seed = 1),
  profileSet = fitLPA(iris[1:4], 1:2, covariances = "equal", seed = 1),
  structureSet = fitLPA(iris[1:4], 1:2, c("equal", "varying"), seed = 1),
  waveCovariates = fitLTA(thrice, 2, list(1:3, 4:6, 7:9),
    covariates = ~age, interaction = TRUE, seed = 1
  ),
  waveGroups = fitLTA(thrice, 2, list(1:3, 4:6, 7:9), stationary = TRUE, group = "form", seed = 1),
  waveIntercept = fitLTA(thrice, 2, list(1:3, 4:6, 7:9), randomIntercept = TRUE, seed = 1),
  mirtReplicates = fitMIRT(survey::as.svrepdesign(design), items = 1:8),
  mirtRasch = fitMIRT(fci, itemType = "rasch"),
  mirtGraded = fitMIRT(ratings),
  mirtSteps = fitMIRT(cbind(ratings, pupils[2]), group = "form", equal = c("slopes", "steps")),
  mirtNominal = fitMIRT(ratings, itemType = "nominal", seed = 1),
  mirtProduct = fitMIRT(fci,
    Q = list(first = names(fci)[1:5], second = names(fci)[4:8]), itemType = "product", seed = 1
  ),
  mirtSkewed = fitMIRT(fci, density = "skewed", seed = 1),
  mirtSymmetric = fitMIRT(fci, density = "symmetric", seed = 1),
  mirtPoints = fitMIRT(fci, classes = 3, density = "points", seed = 1),
  mirtLevels = fitMIRT(ratings, classes = 2, density = "points", equal = "steps", seed = 1),
  mirtMixture = fitMIRT(cbind(fci, pupils[1]),
    classes = 2, itemType = "rasch", covariates = ~age, seed = 1
  ),
  mirtLinked = fitMIRT(fciSim[301:600, 3:10], fixed = results$mirt),
  mirtThreeGroups = fitMIRT(thrice[c(1:9, 11)],
    Q = split(names(thrice)[1:9], rep(letters[1:3], 3)), group = "form", seed = 1
  )
))
results <- c(results, with(results, list(
  stepProfiles = fitThreeStep(profiles, ~ age + form, cbind(scores, pupils), coding = "reference"),
  stepSaltus = fitThreeStep(saltusML, ~age, cbind(answers, pupils[1:150, ])),
  distalML = fitDistal(lca, age ~ 1, earth, correction = "ML"),
  transitionCovariates = fitTransitions(
    list(fitLCA(fci[1:4], 2, seed = 1), fitLCA(fci[5:8], 2, seed = 1)), ~age, cbind(fci, pupils)
  ),
  surveyAnova = anova(update(mirtSurvey, itemType = "rasch"), mirtSurvey),
  surveyBootstrap = bootstrapFit(lcaDesign, reps = 5, seed = 1),
  groupCheck = checkFit(mirtGroups),
  saltusCheck = checkFit(saltusML, reps = 20, seed = 1),
  stages = checkStages(saltusML),
  saltusNamed = relabelClasses(saltusHeld, 2:1, c("low", "high")),
  lcaNamed = relabelClasses(lcaSurvey, 2:1, c("small", "large")),
  lrtSet = bootstrapLRT(lcaSet, reps = 3, seed = 1),
  sensitivity = checkPrior(saltus, seed = 1),
  lcaCheck = checkFit(lca, reps = 20, seed = 1),
  mirtCheck = checkFit(mirt),
  invariance = testInvariance(mirtGroups),
  dif = testDIF(mirtGroups),
  itemCheck = checkItems(mirt, reps = 10, seed = 1),
  personCheck = checkPersons(mirt),
  reliability = traitReliability(mirt),
  threeStep = fitThreeStep(lca, ~ age + sex, earth, cluster = "classroom"),
  threeStepBCH = fitThreeStep(lca, ~age, earth, correction = "BCH"),
  comparison = compareThreeStep(lca, ~age, earth, seed = 1),
  distal = fitDistal(lca, age ~ 1, earth),
  distalSet = fitDistal(lca, cbind(age, sex) ~ classroom, earth),
  directCheck = checkFit(profiles),
  classInvariance = testInvariance(lcaGroups),
  choice = compareClasses(lcaSet, reps = 3, seed = 1),
  transitions = fitTransitions(
    list(fitLCA(answers[1:4], 2, seed = 1), fitLCA(answers[5:8], 2, seed = 1))
  ),
  anova = anova(saltusML, saltusSlopes),
  bootstrap = bootstrapFit(mirt, reps = 5, seed = 1),
  lrt = bootstrapLRT(lcaSet[["1"]], lcaSet[["2"]], reps = 5, seed = 1),
  recovery = recoverParameters(mirt, reps = 3, seed = 1)
)))
summarised <- c(
  "saltus", "lca", "profiles", "threeStep", "mirt", "mirtGroups", "taxo", "structures", "waves",
  "classrooms", "mirtMixture"
)
results[paste0(summarised, "Summary")] <- lapply(results[summarised], summary)

ask <- function(verb, result) tryCatch(verb(result), error = function(error) NULL)
saved <- lapply(results, function(result) {
  list(fit = result, predicted = ask(predict, result), table = ask(tidy, result))
})

stem <- sprintf("tests/testthat/fixtures/results-%d", results$lca$formatVersion)
earlier <- Sys.glob(paste0(stem, c(".rds", "-*.rds")))
saved <- saved[setdiff(names(saved), unlist(lapply(lapply(earlier, readRDS), names)))]
stopifnot("The fixtures of this version exist, and must never change" = length(saved) > 0)
path <- paste0(stem, if (length(earlier) > 0) paste0("-", length(earlier) + 1), ".rds")
saveRDS(saved, path, compress = "xz")
