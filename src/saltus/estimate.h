#ifndef SALTUS_SALTUS_ESTIMATE_H
#define SALTUS_SALTUS_ESTIMATE_H

#include <memory>
#include <vector>

#include "core/chain.h"
#include "core/search.h"
#include "saltus/posterior.h"

namespace saltus::stages {

// A model with its data.
struct Problem {
  Specification specification;
  Persons persons;
  Cells cells;
  Integration integration;
};

struct Modes {
  Peaks peaks;                // the first is polished
  double log_likelihood = 0;  // at the first
};

// The modes of the posterior, or of the likelihood, with the classes in order. With no starts but
// the `given` ones, the classes keep the labels that they have there. `wanted` may describe one
// more start.
Modes find_modes(const Problem& problem, SearchPlan plan, const std::vector<Parameters>& given,
                 const Constraints& wanted, Runner& runner);

// The Hessian of minus the log posterior.
Matrix find_hessian(const Problem& problem, const Vector& x, Runner& runner);

// Persons x coordinates: the gradient of each person's log-likelihood.
Matrix person_scores(const Problem& problem, const Vector& x, Runner& runner);

struct Sample {
  std::vector<std::unique_ptr<Chain>> chains;
  Doubles shares;  // by mode: roughly its share of the posterior
  Ints mode_of;    // by chain: where it began
};

// Runs chains from the normal approximations at those `modes` (columns) that have some mass.
Sample sample(const Problem& problem, const Matrix& modes, int chains, const ChainOptions& options,
              Runner& runner);

}  // namespace saltus::stages

#endif
