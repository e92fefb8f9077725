#' Simulated answers about the shape of the earth
#'
#' Simulated data, built from the published estimates of Study 3 in Stamovlasis et al. (2018). No
#' row is a real child.
#'
#' The sample size, age bands, class shares (31% high, 51% intermediate, 18% low), entropy R-squared
#' (0.79) and effect-coded slopes of age (0.53, -0.24, -0.29) follow the paper. It prints no item
#' parameters, so those were chosen to give its entropy. Items are independent within a class. Of
#' 1,000 simulated samples, the one nearest the published figures was kept.
#'
#' @format A data frame with 502 rows:
#' * `item1` to `item9`: ordered factors from 1 to 5; higher is nearer the scientific view.
#' * `age`: years, from 6 to 12.
#' * `sex`: a factor, unrelated to class.
#' * `classroom`: 1 to 15. Classrooms differ only by age.
#' * `trueClass`: the class that each row was simulated from.
#' @source Stamovlasis et al. (2018). Illustration of step-wise latent class modeling with
#'   covariates and taxometric analysis in research probing children's mental models in learning
#'   sciences. *Frontiers in Psychology*.
#' @examples
#' table(earthSim$item1, earthSim$trueClass)
"earthSim"

#' Simulated answers about the structure of matter
#'
#' Simulated data, built from the published estimates of Studies 1 and 2 in Stamovlasis et al.
#' (2018). No row is a real pupil. The studies used different questionnaires, so analyse each alone.
#'
#' Study 1 has 329 pupils, nine items, two classes (26% high, 74% low) and an entropy R-squared of
#' 0.89. Study 2 has 375 pupils, seven items, three classes (17% high, 69% intermediate, 14% low)
#' and an entropy R-squared of 0.73. The slopes of the three covariates are the paper's one-step
#' estimates. Its text calls the 17% class low achievers, but its tables make that class more likely
#' as reasoning scores rise, so here it is the high class.
#'
#' The paper prints neither item parameters nor the covariates' distributions; they were chosen to
#' give its entropies and standard errors. Of 1,000 simulated samples of each study, the one nearest
#' the published figures was kept.
#'
#' @format A data frame with 704 rows:
#' * `item1` to `item9`: ordered factors; higher is better. They have 8 or 9 categories in Study 1
#'   and 5 in Study 2, where `item8` and `item9` are `NA`.
#' * `FR`, `DIV`, `FDI`: scores for formal reasoning, divergent thinking and field independence.
#' * `sex`: a factor, unrelated to class.
#' * `classroom`: 18 classrooms in Study 1 and 17 schools in Study 2, unrelated to class.
#' * `study`: 1 or 2.
#' * `trueClass`: the class that each row was simulated from.
#' @inherit earthSim source
#' @examples
#' table(matterSim$study, matterSim$trueClass)
"matterSim"
