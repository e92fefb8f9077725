#ifndef SALTUS_CORE_PACK_MATH_H
#define SALTUS_CORE_PACK_MATH_H

#include "core/pack.h"

// Elementary functions lane by lane: first in double precision, then in single.
namespace saltus {

// exp(max(x, floor)) for x under 709, to a relative error of 1e-14. The floor must be above -708.
// With x = k log 2 + r, exp(r) is a Taylor polynomial and k is added to its exponent bits.
template <int W>
SALTUS_INLINE Simd<double, W> exp(const Simd<double, W>& x, double floor = -700) {
  using D = Simd<double, W>;
  using Bits = typename D::Bits;
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const D bounded = max(x, floor);
  const D rounded = bounded * 1.4426950408889634 + kRound;
  const D k = rounded - kRound;
  const D r = bounded - k * 0.6931471803691238 - k * 1.9082149292705877e-10;
  const D r2 = r * r;
  const D r4 = r2 * r2;
  const D low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const D middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const D high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  const D series = low + r4 * (middle + r4 * high);
  return D((typename D::Values)((Bits)series.v + ((Bits)rounded.v << 52)));
}

// log(x) for positive normal x, to an absolute error of 1e-15 beyond rounding. With x = 2^k m and
// m within a factor of sqrt(2) of 1, log m = 2 atanh(s), s = (m - 1) / (m + 1).
template <int W>
SALTUS_INLINE Simd<double, W> log(const Simd<double, W>& x) {
  using D = Simd<double, W>;
  using Bits = typename D::Bits;
  constexpr std::uint64_t kOne = 0x3ff0000000000000ULL;
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcdULL;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000ULL;
  const Bits biased = ((Bits)x.v + (kOne - kRootHalf)) >> 52;
  const D k = D((typename D::Values)(biased | kTwoTo52)) - (0x1p52 + 1023);
  const D m((typename D::Values)((Bits)x.v - (biased << 52) + kOne));
  const D s = (m - 1.0) / (m + 1.0);
  const D s2 = s * s;
  const D s4 = s2 * s2;
  const D s8 = s4 * s4;
  const D low = (2.0 + s2 * (2.0 / 3)) + s4 * (2.0 / 5 + s2 * (2.0 / 7));
  const D high = (2.0 / 9 + s2 * (2.0 / 11)) + s4 * (2.0 / 13 + s2 * (2.0 / 15));
  return k * 0.6931471805599453 + s * (low + s8 * (high + s8 * (2.0 / 17)));
}

// exp(x) for |x| < 85, to 1e-7 plus the rounding of x. Adding 1.5 * 2^23 rounds x / log(2) to an
// integer n in the low bits; a polynomial gives 2 to the remainder, and n joins its exponent.
template <int W>
SALTUS_INLINE Simd<float, W> exp(const Simd<float, W>& x) {
  using F = Simd<float, W>;
  using Bits = typename F::Bits;
  const F rounded = x * 1.44269504f + 12582912.0f;
  const F f = x * 1.44269504f - (rounded - 12582912.0f);
  const F high = 0.0555089347f + f * (0.00967174403f + f * 0.00132186978f);
  const F power = 1.0f + f * (0.693146855f + f * (0.240222373f + f * high));
  return F((typename F::Values)((Bits)power.v + ((Bits)rounded.v << 23)));
}

// 2^x and 2^-x for |x| < 120, which share nearly all their work.
template <int W>
SALTUS_INLINE void powers_of_two(const Simd<float, W>& x, Simd<float, W>& up,
                                 Simd<float, W>& down) {
  using F = Simd<float, W>;
  using Bits = typename F::Bits;
  const F rounded = x + 12582912.0f;
  const F f = x - (rounded - 12582912.0f);
  const F f2 = f * f;
  const F even = 1.0f + f2 * (0.240222373f + f2 * 0.00967174403f);
  const F odd = 0.693146855f + f2 * (0.0555089347f + f2 * 0.00132186978f);
  const Bits exponent = (Bits)rounded.v << 23;
  up.v = (typename F::Values)((Bits)(even + f * odd).v + exponent);
  down.v = (typename F::Values)((Bits)(even - f * odd).v - exponent);
}

// log(x) for normal x > 0: x = 2^n m with m within a factor sqrt(2) of 1, and
// log(m) = 2 atanh((m - 1) / (m + 1)).
template <int W>
SALTUS_INLINE Simd<float, W> log(const Simd<float, W>& x) {
  using F = Simd<float, W>;
  using Values = typename F::Values;
  constexpr std::uint32_t kRootHalf = 0x3f3504f3;
  const auto shifted = (typename F::Bits)x.v + (0x3f800000 - kRootHalf);
  const F n = F((Values)((shifted >> 23) | 0x4b000000)) - (8388608.0f + 127.0f);
  const F m((Values)((shifted & 0x007fffff) + kRootHalf));
  const F s = (m - 1.0f) / (m + 1.0f);
  const F s2 = s * s;
  const F series = 2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9)));
  return n * 0.693147181f + s * (2.0f + s2 * series);
}

// 1 / sqrt(x) for normal x > 0: the exponent is halved and negated, then three Newton steps.
template <int W>
SALTUS_INLINE Simd<float, W> inverse_root(const Simd<float, W>& x) {
  using F = Simd<float, W>;
  F y((typename F::Values)(0x5f3759df - ((typename F::Bits)x.v >> 1)));
  const F half = 0.5f * x;
  y *= 1.5f - half * y * y;
  y *= 1.5f - half * y * y;
  return y + y * (0.5f - half * y * y);
}

}  // namespace saltus

#endif
