#ifndef SALTUS_TAXO_LANES_H
#define SALTUS_TAXO_LANES_H

#include "core/simd.h"

namespace saltus::taxo {

using Two = double __attribute__((vector_size(16)));
using Four = double __attribute__((vector_size(32)));

// Lanes at any address. Only a packed member stops both GCC and Clang from assuming alignment.
struct __attribute__((packed, may_alias)) TwoAt {
  Two v;
};
struct __attribute__((packed, may_alias)) FourAt {
  Four v;
};

SALTUS_INLINE const TwoAt& two(const double* x) { return *reinterpret_cast<const TwoAt*>(x); }
SALTUS_INLINE FourAt& four(double* x) { return *reinterpret_cast<FourAt*>(x); }
SALTUS_INLINE const FourAt& four(const double* x) { return *reinterpret_cast<const FourAt*>(x); }

constexpr int round_up_to_four(int n) { return (n + 3) / 4 * 4; }

}  // namespace saltus::taxo

#endif
