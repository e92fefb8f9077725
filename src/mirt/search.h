#ifndef SALTUS_MIRT_SEARCH_H
#define SALTUS_MIRT_SEARCH_H

#include <functional>

#include "core/search.h"
#include "mirt/fit.h"

namespace saltus::mirt {

// Screens starts with EP and polishes those that may be the best. start(i) gives the i-th start,
// and is called on the main thread.
Peaks find_peaks(const Data& data, const Parameters& parameters, bool allow_grid,
                 const std::function<Estimate(int)>& start, SearchPlan plan, Runner& runner);

// polish(), from a point that is first moved off the stationary ones. It tries both signs of the
// product of two tied slopes, and tries again from inside if it ends at singular correlations.
Ascent refine(const Data& data, const Parameters& parameters, Ascent from, bool allow_grid, Aim aim,
              Runner& runner);

}  // namespace saltus::mirt

#endif
