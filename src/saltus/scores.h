#ifndef SALTUS_SALTUS_SCORES_H
#define SALTUS_SALTUS_SCORES_H

#include <vector>

#include "saltus/estimate.h"

namespace saltus::stages {

// What the answers say about each cell, averaged over parameter draws.
struct CellPosterior {
  Matrix probability;  // cells x classes
  // Cells x (class, dimension): the trait's mean and mean square given the class, each times the
  // probability of the class.
  Matrix first;
  Matrix second;
};

// `traits` says whether to fill `first` and `second`.
CellPosterior describe_cells(const Problem& problem, const std::vector<Parameters>& draws,
                             bool traits, Runner& runner);

// Draws x cells: the log of the sum over classes (see Likelihood).
Matrix cell_log_likelihoods(const Problem& problem, const std::vector<Parameters>& draws,
                            Runner& runner);

}  // namespace saltus::stages

#endif
