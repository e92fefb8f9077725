#ifndef SALTUS_MIRT_SCORING_H
#define SALTUS_MIRT_SCORING_H

#include "mirt/engine.h"

// Point estimates, residuals and posterior draws of persons who share their item parameters, for
// every kind of item and any number of traits. Matrices have a column for each person.
namespace saltus::mirt {

struct Scoring {
  Point point;   // with a column of slopes for each row of each item
  Vector bends;  // see bend.h
  bool symmetric;
  Vector precision;  // of each trait's normal prior, or 0 for none
  Matrix means;      // of those priors
  Matrix start;
};

enum class Estimator : std::uint8_t {
  kGiven,     // the start itself
  kMode,      // of the likelihood times the priors
  kWeighted,  // Warm's, which removes the first-order bias of the traits that have no prior
};

struct Scores {
  Matrix traits;
  Matrix variances;  // of basis * traits, from the information
  // If asked for. Items x persons: the mean of an item's score at the estimate, and if it was
  // answered its variance.
  Matrix expected;
  Matrix spread;
  // Two rows: the standardised log-likelihood, and Snijders's correction of it.
  Matrix fit;
};

Scores score_persons(const Data& data, const Scoring& scoring, Estimator estimator,
                     const Matrix& basis, bool residuals, Runner& runner);

// One draw from each posterior.
Matrix draw_persons(const Data& data, const Scoring& scoring, Runner& runner);

}  // namespace saltus::mirt

#endif
