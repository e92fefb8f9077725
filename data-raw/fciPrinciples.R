# Builds fciPrinciples from Table 3 and the text of Stewart et al. (2018). Run from the package
# root. The labels and item numbers are the paper's; the descriptions are ours.
principle <- function(label, parent, items, description) {
  list(label = label, parent = parent, items = items, description = description)
}

topics <- list(
  kinematics = list(
    principle("DF1", NA, c(19, 20), "Velocity is the rate at which position changes"),
    principle("DF2", NA, NULL, "Acceleration is the rate at which velocity changes"),
    principle("R1", NA, NULL, "Position in space under steady acceleration"),
    principle("R2", NA, NULL, "Velocity in space under steady acceleration"),
    principle("C1", "DF1", c(6, 7), "Velocity points along the path"),
    principle("C2", "DF2", c(5, 18), "Turning takes an inward acceleration"),
    principle("C3", "R1", NULL, "Position on a line under steady acceleration"),
    principle("C4", "R2", NULL, "Velocity on a line under steady acceleration"),
    principle("LM1", "DF1", 14, "A released object starts with its carrier's velocity"),
    principle("LM2", "R1", 2, "Perpendicular directions can be treated one at a time"),
    principle("LM3", "C3", 2, "At a steady speed, distance is speed times time"),
    principle("LM4", "R2", c(3, 22, 26), "Accelerating along the motion adds speed"),
    principle("LM5", "R2", 27, "Accelerating against the motion takes speed away"),
    principle("LM6", "R1", c(12, 14, 21), "Steady sideways acceleration gives a parabola"),
    principle("LM7", "DF2", 20, "An unchanging velocity means no acceleration"),
    principle("LM11", "C3", c(1, 2), "Like starts and accelerations cover like distances")
  ),
  dynamics = list(
    principle("DF3", NA, 26, "Forces combine by vector addition"),
    principle("L1", NA, c(6, 7, 8, 10, 17, 23, 24, 25), "Newton's first law"),
    principle("L2", NA, c(5, 18, 26, 27), "Newton's second law"),
    principle("L3", NA, c(4, 15, 16, 28), "Newton's third law"),
    principle("LM8", "L2", 21, "An unchanging force gives an unchanging acceleration"),
    principle("LM9", "L2", c(8, 21), "Acceleration takes the direction of a lone force"),
    principle("LM10", "DF3", c(17, 25), "Two forces that cancel match in size")
  ),
  forces = list(
    principle(
      "L4", NA, c(1, 2, 3, 5, 11, 12, 13, 14, 17, 18, 29, 30),
      "Gravity pulls steadily down near the ground"
    ),
    principle("F1", NA, c(11, 29), "A surface pushes back on what rests on it"),
    principle("F2", NA, c(11, 13, 18, 30), "Moving forward needs no forward force"),
    principle("F3", NA, c(3, 29), "Still air does not press things down overall"),
    principle("F4", NA, 30, "Wind can push things"),
    principle("F5", NA, c(1, 3), "Drag hardly matters for a dense object on a short fall"),
    principle("F6", NA, 3, "Weight barely changes with height near the ground"),
    principle("F7", NA, 27, "Friction resists sliding")
  ),
  other = list(
    principle("DF4", NA, NULL, "The length of a vector"),
    principle("C5", "DF4", 9, "A vector sum is no longer than its parts together"),
    principle("RS1", NA, 19, "To overtake a steady quantity, another must first equal it")
  )
)
rows <- unlist(unname(topics), recursive = FALSE)
field <- function(name) vapply(rows, function(row) as.character(row[[name]]), "")
kinds <- c(
  DF = "definition", L = "law", R = "result", C = "corollary", LM = "lemma", F = "fact",
  RS = "reasoning"
)
principles <- data.frame(
  principle = field("label"), type = unname(kinds[sub("[0-9]+$", "", field("label"))]),
  topic = rep(names(topics), lengths(topics)), derivedFrom = field("parent"),
  description = field("description")
)

label_sets <- function(sets) {
  rep(names(sets), lengths(sets))[match(1:30, unlist(sets))]
}
unblocked <- !1:30 %in% c(6, 9:11, 16, 22:24, 26:27)
items <- data.frame(
  item = paste0("Q", 1:30),
  block = label_sets(
    list(`5-6` = 5:6, `8-11` = 8:11, `15-16` = 15:16, `21-24` = 21:24, `25-27` = 25:27)
  ),
  similar = label_sets(
    list(`4/15/28` = c(4, 15, 28), `5/18` = c(5, 18), `6/7` = 6:7, `17/25` = c(17, 25))
  ),
  reduced18 = unblocked & !1:30 %in% c(18, 25),
  fair19 = 1:30 %in% c(1:5, 7, 8, 10, 11, 13, 16:20, 25, 26, 28, 30),
  unblocked20 = unblocked,
  proposed21 = 1:30 %in% c(1:5, 7:9, 11, 13:15, 17:20, 25:28, 30)
)

Q <- structure(
  vapply(rows, function(row) as.integer(1:30 %in% row$items), integer(30)),
  dimnames = list(items$item, principles$principle),
  parents = setNames(principles$derivedFrom, principles$principle),
  class = c("mirt_pattern", "matrix", "array")
)
fciPrinciples <- list(Q = Q, principles = principles, items = items)
save(fciPrinciples, file = "data/fciPrinciples.rda", compress = "xz", version = 3)
