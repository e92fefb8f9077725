#ifndef SALTUS_SALTUS_ESTIMATE_H
#define SALTUS_SALTUS_ESTIMATE_H

#include <vector>

#include "core/search.h"
#include "saltus/posterior.h"

namespace saltus::stages {

// A model with its data.
struct Problem {
  Specification specification;
  Persons persons;
  Cells cells;
  Integration integration;
  double largest_error;  // of a log-likelihood that is found by sampling
};

struct Modes {
  Peaks peaks;
  double log_likelihood = 0;  // at the first
  double error = 0;           // of integration, in that
};

// The modes of the posterior, or of the likelihood, with the classes in order. With no starts but
// the `given` ones, the classes keep the labels that they have there. `wanted` may describe one
// more start. The best is climbed further on the precise integrals if it is to be `polish`ed.
Modes find_modes(const Problem& problem, SearchPlan plan, const std::vector<Parameters>& given,
                 const Constraints& wanted, bool polish, Runner& runner);

// The work of a gradient at ordinary parameters (see Likelihood); infinite if it cannot be done.
double ordinary_work(const Problem& problem);

// Of minus the log posterior: by central differences, or by forward ones at half the cost.
Matrix difference_hessian(const Problem& problem, const Integration& settings, const Vector& x,
                          double step, bool central, Runner& runner);

// The Hessian of the Penalty, with its sign turned.
Matrix penalty_hessian(const Specification& specification, const Vector& x, Runner& runner);

// The Hessian of minus the log posterior, and one that is good enough to start a chain.
Matrix find_hessian(const Problem& problem, const Vector& x, Runner& runner);
Matrix rough_hessian(const Problem& problem, const Vector& x, Runner& runner);

// Persons x coordinates: the gradient of each person's log-likelihood.
Matrix person_scores(const Problem& problem, const Vector& x, Runner& runner);

}  // namespace saltus::stages

#endif
