# Builds earthSim: Study 3 of Stamovlasis et al. (2018). Run from the package root.
source("data-raw/lca-studies.R")
set.seed(2018)

# The published shares of the six age bands, and 15 classrooms that each lie within one band.
band <- rep(6:11, c(92, 62, 100, 109, 71, 68))
age <- band + sample(0:9, 502, replace = TRUE) / 10
rooms <- c(3, 2, 3, 3, 2, 2)
classroom <- unlist(Map(
  function(first, count, pupils) first + sort(rep_len(seq_len(count), pupils)),
  cumsum(rooms) - rooms, rooms, table(band)
))
sex <- sample(rep(c("female", "male"), c(252, 250)))

# Classes are high, intermediate and low. Slopes are the one-step row of Table 3.
study <- simulate_study(
  covariates = cbind(age), slopes = rbind(c(0.5306, -0.2381, -0.2925)),
  shares = c(0.311, 0.5081, 0.1809), entropy = 0.79, level = c(1, 0, -1),
  items = data.frame(
    categories = 5,
    centre = c(0.3, 0, -0.2, 0.2, -0.3, 0.1, -0.1, 0.2, -0.2),
    gain = c(1.1, 0.9, 1, 1.2, 0.8, 1, 0.9, 1.1, 1)
  )
)

earthSim <- data.frame(
  lapply(study$answers, ordered),
  age = age, sex = factor(sex), classroom = as.integer(classroom),
  trueClass = factor(study$class, 3:1, c("low", "intermediate", "high"))
)
save(earthSim, file = "data/earthSim.rda", compress = "xz", version = 3)
