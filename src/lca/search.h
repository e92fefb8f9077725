#ifndef SALTUS_LCA_SEARCH_H
#define SALTUS_LCA_SEARCH_H

#include "core/search.h"
#include "lca/model.h"

namespace saltus::lca {

inline Vector as_eigen(const Values& x) {
  return Eigen::Map<const Vector>(x.data(), static_cast<Eigen::Index>(x.size()));
}

inline Values as_values(const Vector& x) { return {x.data(), x.data() + x.size()}; }

// Runs EM from every start, in parallel.
Peaks find_peaks(const Model& model, const SearchPlan& plan, Runner& runner);

}  // namespace saltus::lca

#endif
