#ifndef SALTUS_LCA_SEARCH_H
#define SALTUS_LCA_SEARCH_H

#include <vector>

#include "core/parallel.h"
#include "lca/model.h"

namespace saltus::lca {

struct SearchOptions {
  std::vector<Values> given;  // starting values to try as well as the random ones
  int starts;                 // random starts in each batch
  int most_starts;            // batches are added up to this, while one start alone is best
};

struct Search {
  Values theta;   // the best start's estimate
  Values values;  // each start's objective; NaN if it failed
  int at_best = 0;
  bool converged = false;
};

// Runs EM from every start, in parallel.
Search search(const Model& model, const SearchOptions& options, Runner& runner);

}  // namespace saltus::lca

#endif
