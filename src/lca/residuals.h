#ifndef SALTUS_LCA_RESIDUALS_H
#define SALTUS_LCA_RESIDUALS_H

#include "core/parallel.h"
#include "lca/model.h"

namespace saltus::lca {

// For each pair of items (1,2), (1,3), ..., (2,3), ...: Pearson's statistic for the two-way table
// of the persons who answered both, over its degrees of freedom. NaN if nobody did.
Values bivariate_residuals(const Model& model, const Values& theta, Runner& runner);

}  // namespace saltus::lca

#endif
