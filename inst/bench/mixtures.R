# Profiles, groups, classrooms and transitions: speed, size and coverage.
#   Rscript inst/bench/mixtures.R [speed] [size] [coverage] [errors]
# The first needs mclust, flexmix, depmixS4, glca and LMest. Our times include standard errors.
library(saltus)
source(system.file("bench", "common.R", package = "saltus"))
options(saltus.threads = 1)

real <- function(name) read_reference("mixtures", paste0(name, ".csv"))
quietly <- function(code) suppressWarnings(code, classes = "saltus_warning")

# peer() runs `starts` starts, and ours(starts) 50.
versus <- function(label, package, peer, starts, ours, target) {
  if (!requireNamespace(package, quietly = TRUE)) {
    return(cat(label, "needs", package, "\n"))
  }
  set.seed(1)
  invisible(utils::capture.output(theirs <- measure(peer)$cpu * 50 / starts))
  own <- measure(function() quietly(ours(starts = 50, maxStarts = 50)), 5)$cpu
  report(paste0(label, ": ", package, "'s CPU seconds for 50 starts"), theirs)
  report("  ours", own)
  report("  times as fast", theirs / own, at_least = target)
}

profiles <- function(persons, items) {
  set.seed(1)
  means <- matrix(stats::rnorm(4 * items, sd = 0.8), 4)[sample(4, persons, TRUE), ]
  as.data.frame(means + stats::rnorm(persons * items))
}

speed <- function() {
  # Each start is from random persons, and goes on to about our precision.
  mclust <- function(data, classes, starts) {
    function() {
      for (start in seq_len(starts)) {
        centres <- t(data[sample(nrow(data), classes), ])
        nearest <- max.col(-apply(centres, 2, function(centre) colSums((t(data) - centre)^2)))
        mclust::meEEI(data, z = diag(classes)[nearest, ], control = mclust::emControl(tol = 1e-8))
      }
    }
  }
  pisa <- stats::na.omit(real("pisa_science"))
  versus(
    "Profiles, 471 x 4", "mclust", mclust(pisa, 3, 50), 50, function(...) fitLPA(pisa, 3, ...), 5
  )
  large <- profiles(50000, 10)
  versus(
    "Profiles, 50,000 x 10", "mclust", mclust(large, 4, 5), 5, function(...) fitLPA(large, 4, ...),
    5
  )
  visits <- real("nmes_visits")[1:5]
  versus("Counts", "flexmix", function() {
    flexmix::stepFlexmix(as.matrix(visits) ~ 1, k = 3, nrep = 5, model = flexmix::FLXMCmvpois())
  }, 5, function(...) fitLCA(visits, 3, type = "count", na = NA, ...), 20)
  maths <- stats::na.omit(read_reference("lca", "lsay_math.csv"))
  versus("Mixed items", "depmixS4", function() {
    families <- lapply(names(maths), function(name) {
      if (name == "mathirt") stats::gaussian() else depmixS4::multinomial("identity")
    })
    formulas <- lapply(names(maths), function(name) stats::reformulate("1", name))
    depmixS4::fit(depmixS4::mix(formulas, maths, 2, families))
  }, 1, function(...) {
    fitLCA(maths, 2, type = c(mathirt = "continuous"), variances = "varying", ...)
  }, 20)
  pupils <- real("nyts_tobacco")
  coded <- cbind(pupils[1], pupils[2:6] + 1)
  item <- function(...) glca::item(...)
  versus("Classrooms", "glca", function() {
    glca::glca(
      item(ecigt, ecigar, eslt, eelcigt, ehookah) ~ 1, group = school, data = coded, nclass = 3,
      ncluster = 2, n.init = 10
    ) # nolint: object_usage_linter.
  }, 10, function(...) fitLCA(pupils, 3, 2:6, cluster = "school", clusterClasses = 2, ...), 10)
  adults <- real("gss_abortion")
  coded <- cbind(adults["female"], adults[1:6] + 1)
  versus("Groups", "glca", function() {
    glca::glca(
      item(defect, hlth, rape, poor, single, nomore) ~ 1, group = female, data = coded, nclass = 3,
      n.init = 50
    ) # nolint: object_usage_linter.
  }, 50, function(...) fitLCA(adults, 3, 1:6, group = "female", ...), 10)
  waves <- real("lsay_two_waves")[1:10]
  waves <- waves[rowSums(!is.na(waves)) > 0, ]
  long <- data.frame(
    id = rep(seq_len(nrow(waves)), each = 2), time = 1:2, matrix(t(waves), ncol = 5, byrow = TRUE)
  )
  versus("Transitions", "LMest", function() {
    LMest::lmest(index = c("id", "time"), data = long, k = 4, start = 1)
  }, 1, function(...) fitLTA(waves, 4, list(1:5, 6:10), ...), 50)
}

size <- function() {
  report("A million by 10 continuous items: peak MB", at_most = 1000, peak_memory(function() {
    set.seed(1)
    class <- sample(4, 1e6, TRUE)
    data <- as.data.frame(
      replicate(10, stats::rnorm(1e6, stats::rnorm(4, sd = 0.8)[class]), FALSE), col.names = 1:10
    )
    saltus::fitLPA(data, 4, threads = 1)
  }))
  cpu <- vapply(c(3, 30), function(waves) {
    data <- movers(2000, waves)[-(1:3)]
    measure(
      function() {
        fitLTA(data, 2, split(seq_along(data), rep(seq_len(waves), each = 5)), stationary = TRUE)
      }
    )$cpu
  }, 0)
  report("Ten times the waves: times as long", cpu[2] / cpu[1], at_most = 10)
}

# Two classes, with five binary items at each wave, in 60 schools of two kinds.
movers <- function(n, waves, loading = 0, schools = 0) {
  data <- data.frame(x = stats::rnorm(n), g = rep_len(1:2, n), school = sample(60, n, TRUE))
  kind <- stats::rbinom(60, 1, 0.35)[data$school]
  k <- stats::rbinom(n, 1, stats::plogis(-1.2 + 0.5 * data$x + schools * kind))
  trait <- loading * stats::rnorm(n)
  for (t in seq_len(waves)) {
    if (t > 1) k <- stats::rbinom(n, 1, ifelse(k == 1, 0.7, 0.15))
    data[paste0("y", 1:5, "_", t)] <- stats::rbinom(
      5 * n, 1, stats::plogis(1.5 * (2 * k - 1) + trait)
    )
  }
  structure(data, classes = k)
}

# Each study gives a fit and the true values of some of its terms.
coverage <- function(reps = 200) {
  items <- function(terms, values) stats::setNames(rep_len(values, length(terms)), terms)
  answers <- items(
    sprintf("p[y%d_1,1,%d]", 1:5, rep(1:2, each = 5)), rep(stats::plogis(c(-1.5, 1.5)), each = 5)
  )
  moves <- c(
    "trans[1,1,2]" = 0.15, "trans[1,2,2]" = 0.7, "trans[2,1,2]" = 0.15, "trans[2,2,2]" = 0.7
  )
  three <- list(4:8, 9:13, 14:18)
  with_numbers <- function() {
    data <- movers(600, 1)
    k <- attr(data, "classes")
    cbind(
      data, a = stats::rnorm(600, 2 * k, 1 + k / 2), b = stats::rnorm(600, -2 * k),
      c = stats::rnorm(600, 2 * k), n = stats::rpois(600, 2 + 3 * k)
    )
  }
  studies <- list(
    profiles = function() {
      list(fitLPA(with_numbers()[9:11], 2, "varying", starts = 4), c(
        items(sprintf("mean[%s,%d]", c("a", "b", "c"), rep(1:2, each = 3)), c(0, 0, 0, 2, -2, 2)),
        items(sprintf("sd[%s,%d]", c("a", "b", "c"), rep(1:2, each = 3)), c(1, 1, 1, 1.5, 1, 1))
      ))
    },
    `mixed items` = function() {
      fit <- fitLCA(
        with_numbers(), 2, c(4:8, 10, 12), c(b = "continuous", n = "count"), starts = 4, na = NA
      )
      list(fit, c(answers, "rate[n,1]" = 2, "rate[n,2]" = 5, "mean[b,2]" = -2))
    },
    `direct effects` = function() {
      fit <- fitLCA(
        movers(1000, 1), 2, 4:8, covariates = ~x, direct = list(c("y1_1", "y2_1"), c("y3_1", "x")),
        starts = 4
      )
      list(fit, c(answers, "direct[y1_1,y2_1]" = 0, "direct[y3_1,x]" = 0, "gamma[2,x]" = 0.5))
    },
    groups = function() list(fitLCA(movers(600, 1), 2, 4:8, group = "g", starts = 4), answers),
    classrooms = function() {
      fit <- fitLCA(
        movers(1500, 1, schools = 2), 2, 4:8, covariates = ~x, cluster = "school",
        clusterClasses = 2, starts = 2
      )
      list(fit, c(answers, "gamma[2,x]" = 0.5))
    },
    transitions = function() list(fitLTA(movers(600, 3), 2, three, starts = 4), c(answers, moves)),
    `random intercepts` = function() {
      fit <- fitLTA(
        movers(600, 3, 0.8), 2, three, randomIntercept = TRUE, starts = 2, maxStarts = 2
      )
      list(fit, c(moves, items(sprintf("loading[y%d_1]", 1:5), 0.8)))
    },
    `stepwise transitions` = function() {
      data <- movers(600, 3)
      list(fitTransitions(lapply(three, function(own) fitLCA(data, 2, own, starts = 4))), moves)
    },
    `adjusted outcomes` = function() {
      data <- movers(600, 1)
      data$outcome <- stats::rnorm(600, attr(data, "classes") + data$x)
      list(
        fitDistal(fitLCA(data, 2, 4:8, starts = 4), outcome ~ x, data),
        c("mean[1]" = 0, "mean[2]" = 1)
      )
    }
  )
  for (name in names(studies)) {
    set.seed(1)
    covered <- replicate(reps, {
      study <- quietly(studies[[name]]())
      table <- tidy(study[[1]])
      table <- table[match(names(study[[2]]), table$term), ]
      mean((table$conf.low < study[[2]] & study[[2]] < table$conf.high) %in% TRUE)
    })
    report(paste0(name, ": % of 95% intervals that cover"), 100 * mean(covered), 93, 97)
  }
}

# How often each test rejects a true model.
errors <- function(reps = 300) {
  set.seed(1)
  rejected <- replicate(reps, quietly({
    data <- movers(600, 1)
    fits <- fitLCA(data, 2:3, 4:8, starts = 6)
    c(
      `Any direct effect, at 1%` = min(tidy(checkFit(fits[[1]], 0), "direct")$p.adjusted) < 0.01,
      `Any direct effect in step 3, at 1%` = length(
        fitThreeStep(fits[[1]], ~x, data)$direct$found
      ) > 0,
      `Lo-Mendell-Rubin, at 5%` = tidy(compareClasses(fits, 0, lmr = TRUE))$p.LMR[2] < 0.05
    )
  }))
  for (test in rownames(rejected)) {
    report(paste0(test, ": % rejected"), 100 * mean(rejected[test, ], na.rm = TRUE))
  }
}

run_sections(list(speed = speed, size = size, coverage = coverage, errors = errors))
