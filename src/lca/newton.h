#ifndef SALTUS_LCA_NEWTON_H
#define SALTUS_LCA_NEWTON_H

#include <vector>

#include "lca/information.h"

namespace saltus::lca {

// Takes damped Newton steps from `theta`, and leaves the information at the last of them.
// True if they reached a stationary point.
bool polish(const Model& model, Values& theta, Matrix& information, Runner& runner);

struct Covariance {
  Matrix matrix;  // the inverse information, with the flat directions held fixed
  Matrix flat;    // parameters x directions in which the information is below `smallest`
};

Covariance invert_information(const Matrix& information, double smallest, Runner& runner);

// The covariance of quantities with the given gradients, by the delta method. It is NaN for those
// that move along a flat direction, or not at all.
Matrix delta_method(const Covariance& covariance, const std::vector<SparseVector>& gradients);

}  // namespace saltus::lca

#endif
