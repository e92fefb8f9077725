#ifndef SALTUS_MIXTURE_SEARCH_H
#define SALTUS_MIXTURE_SEARCH_H

#include "core/search.h"
#include "mixture/model.h"
#include "model/chart.h"

namespace saltus::mixture {

// `starts` has a column for each start that the plan may ask for. A start whose variances collapse
// has failed. In large data the starts climb on a part of the units, and the best go on to all.
// `collapses` counts, for each of a wave's numbers, the starts that failed by its variance.
Peaks find_peaks(const Model& model, const Chart& chart, const Matrix& starts,
                 const SearchPlan& plan, std::vector<int>& collapses, Runner& runner);

// Minus the Hessian of the objective, by differences of its gradient.
Matrix observed_information(const Model& model, const Vector& x, Runner& runner);

}  // namespace saltus::mixture

#endif
