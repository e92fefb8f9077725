#ifndef SALTUS_LCA_SEARCH_H
#define SALTUS_LCA_SEARCH_H

#include "core/search.h"
#include "lca/model.h"
#include "model/chart.h"

namespace saltus::lca {

inline Vector as_eigen(const Values& x) {
  return Eigen::Map<const Vector>(x.data(), static_cast<Eigen::Index>(x.size()));
}

inline Values as_values(const Vector& x) { return {x.data(), x.data() + x.size()}; }

// The values on which terms can be constrained: the logits of the class sizes, those of the
// probabilities by class and cell, and the coefficients of the class logits. Each thread needs its
// own report.
Report make_report(const Model& model);
Chart make_chart(const Model& model, const Constraints& constraints);

// Runs EM from every start, in parallel. Under constraints BFGS then climbs within them.
Peaks find_peaks(const Model& model, const Constraints& constraints, const SearchPlan& plan,
                 Runner& runner);

// Finishes an unconstrained estimate by Newton's method, and leaves the information there. True if
// it is a stationary point.
bool polish(const Model& model, Values& theta, Matrix& information, Runner& runner);

}  // namespace saltus::lca

#endif
