#ifndef SALTUS_SALTUS_ESTIMATE_H
#define SALTUS_SALTUS_ESTIMATE_H

#include <memory>
#include <vector>

#include "core/chain.h"
#include "core/parallel.h"
#include "saltus/posterior.h"

namespace saltus::stages {

// A model with its data.
struct Problem {
  Specification specification;
  Persons persons;
  Cells cells;
  Integration integration;
};

struct Mode {
  Vector x;
  double log_likelihood = 0;
  bool converged = false;
  Vector start_values;  // the objective that each start reached; infinite where one failed
};

// The best mode of the posterior, or of the likelihood, from several starts.
Mode find_mode(const Problem& problem, int starts, Runner& runner);

// The Hessian of minus the log posterior.
Matrix find_hessian(const Problem& problem, const Vector& x, Runner& runner);

// Finished chains, begun from the normal approximation at `mode`.
std::vector<std::unique_ptr<Chain>> sample(const Problem& problem, const Vector& mode, int chains,
                                           const ChainOptions& options, Runner& runner);

}  // namespace saltus::stages

#endif
