#ifndef SALTUS_TAXO_LANES_H
#define SALTUS_TAXO_LANES_H

#include "core/simd.h"

namespace saltus::taxo {

// Four doubles at any address of a double.
using Four = double __attribute__((vector_size(32), aligned(8), may_alias));

SALTUS_INLINE Four& four(double* x) { return *reinterpret_cast<Four*>(x); }
SALTUS_INLINE const Four& four(const double* x) { return *reinterpret_cast<const Four*>(x); }

constexpr int round_up_to_four(int n) { return (n + 3) / 4 * 4; }

}  // namespace saltus::taxo

#endif
