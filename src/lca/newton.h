#ifndef SALTUS_LCA_NEWTON_H
#define SALTUS_LCA_NEWTON_H

#include "lca/information.h"

namespace saltus::lca {

// Takes damped Newton steps from `theta`, and leaves the information at the last of them.
// True if they reached a stationary point.
bool polish(const Model& model, Values& theta, Matrix& information, Runner& runner);

}  // namespace saltus::lca

#endif
