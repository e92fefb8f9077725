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

// `traits` says whether to fill `first` and `second`, and `precise` whether the integrals must be
// more exact than a mean over many draws needs.
CellPosterior describe_cells(const Problem& problem, const std::vector<Parameters>& draws,
                             bool traits, bool precise, Runner& runner);

// Draws x cells: the log of the sum over classes (see Likelihood).
Matrix cell_log_likelihoods(const Problem& problem, const std::vector<Parameters>& draws,
                            Runner& runner);

// The share of the draws in which two classes have clearly changed places.
double swapped_share(const Problem& problem, const std::vector<Parameters>& draws, Runner& runner);

// By item: how much larger the sum of squared residuals is for new answers than for the persons'
// own. Each person's class is drawn from its posterior, and their traits from the normal
// distribution with their posterior means and variances in that class.
Vector residual_excess(const Problem& problem, const Parameters& parameters, Runner& runner);

// Draws x classes: the class probabilities, averaged over persons. `gamma` is draws x (class,
// term).
Matrix mean_class_shares(const Matrix& gamma, const Matrix& design, const Vector& weights,
                         Runner& runner);

}  // namespace saltus::stages

#endif
