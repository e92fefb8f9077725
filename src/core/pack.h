#ifndef SALTUS_CORE_PACK_H
#define SALTUS_CORE_PACK_H

#include <cstdint>
#include <vector>

#include "core/simd.h"

namespace saltus {

// Four doubles that are computed together. The compiler maps them to one AVX2 register inside
// dispatch(), and to narrower ones elsewhere. The struct keeps the vector type out of function
// signatures, where its calling convention would depend on the instruction set.
struct alignas(32) Pack {
  using Doubles = double __attribute__((vector_size(32)));
  using Bits = std::uint64_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 4;

  Doubles lanes;

  Pack() = default;
  // GCC makes a default copy in 16-byte halves, which stalls the next 32-byte load.
  SALTUS_INLINE Pack(const Pack& other) : lanes(other.lanes) {}
  SALTUS_INLINE Pack& operator=(const Pack& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    lanes = other.lanes;
    return *this;
  }
  SALTUS_INLINE Pack(double x) : lanes(x - Doubles{}) {}
  SALTUS_INLINE Pack(double a, double b, double c, double d) : lanes{a, b, c, d} {}
  SALTUS_INLINE explicit Pack(const Doubles& x) : lanes(x) {}

  SALTUS_INLINE void operator+=(const Pack& x) { lanes += x.lanes; }
  SALTUS_INLINE void operator-=(const Pack& x) { lanes -= x.lanes; }
  SALTUS_INLINE void operator*=(const Pack& x) { lanes *= x.lanes; }
};

using Packs = std::vector<Pack>;

constexpr int packs_for(int values) { return (values + Pack::kLanes - 1) / Pack::kLanes; }

// Consecutive packs seen as consecutive doubles.
SALTUS_INLINE double* values_of(Pack* packs) { return reinterpret_cast<double*>(packs); }
SALTUS_INLINE const double* values_of(const Pack* packs) {
  return reinterpret_cast<const double*>(packs);
}

SALTUS_INLINE Pack operator+(const Pack& a, const Pack& b) { return Pack(a.lanes + b.lanes); }
SALTUS_INLINE Pack operator-(const Pack& a, const Pack& b) { return Pack(a.lanes - b.lanes); }
SALTUS_INLINE Pack operator*(const Pack& a, const Pack& b) { return Pack(a.lanes * b.lanes); }
SALTUS_INLINE Pack operator/(const Pack& a, const Pack& b) { return Pack(a.lanes / b.lanes); }

SALTUS_INLINE Pack pack_max(const Pack& a, const Pack& b) {
  return Pack(a.lanes > b.lanes ? a.lanes : b.lanes);
}

SALTUS_INLINE double lane_sum(const Pack& x) {
  return (x.lanes[0] + x.lanes[2]) + (x.lanes[1] + x.lanes[3]);
}

SALTUS_INLINE double lane_max(const Pack& x) {
  const Pack pairs = pack_max(x, Pack(x.lanes[2], x.lanes[3], x.lanes[0], x.lanes[1]));
  return pairs.lanes[0] > pairs.lanes[1] ? pairs.lanes[0] : pairs.lanes[1];
}

// exp(max(x, floor)) for x under 709, to a relative error of 1e-14. The floor must be above -708.
// With x = k log 2 + r, exp(r) is a Taylor polynomial and k is added to its exponent bits.
SALTUS_INLINE Pack pack_exp(const Pack& x, double floor = -700) {
  constexpr double kRound = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const Pack bounded = pack_max(x, floor);
  const Pack rounded = bounded * 1.4426950408889634 + kRound;
  const Pack k = rounded - kRound;
  const Pack r = bounded - k * 0.6931471803691238 - k * 1.9082149292705877e-10;
  const Pack r2 = r * r;
  const Pack r4 = r2 * r2;
  const Pack low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const Pack middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const Pack high =
      (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  const Pack series = low + r4 * (middle + r4 * high);
  return Pack((Pack::Doubles)((Pack::Bits)series.lanes + ((Pack::Bits)rounded.lanes << 52)));
}

// log(x) for positive normal x, to an absolute error of 1e-15 beyond rounding. With x = 2^k m and
// m within a factor of sqrt(2) of 1, log m = 2 atanh(s), s = (m - 1) / (m + 1).
SALTUS_INLINE Pack pack_log(const Pack& x) {
  constexpr std::uint64_t kOne = 0x3ff0000000000000ULL;
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcdULL;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000ULL;
  const Pack::Bits biased = ((Pack::Bits)x.lanes + (kOne - kRootHalf)) >> 52;
  const Pack k = Pack((Pack::Doubles)(biased | kTwoTo52)) - (0x1p52 + 1023);
  const Pack m((Pack::Doubles)((Pack::Bits)x.lanes - (biased << 52) + kOne));
  const Pack s = (m - 1.0) / (m + 1.0);
  const Pack s2 = s * s;
  const Pack s4 = s2 * s2;
  const Pack s8 = s4 * s4;
  const Pack low = (2.0 + s2 * (2.0 / 3)) + s4 * (2.0 / 5 + s2 * (2.0 / 7));
  const Pack high = (2.0 / 9 + s2 * (2.0 / 11)) + s4 * (2.0 / 13 + s2 * (2.0 / 15));
  return k * 0.6931471805599453 + s * (low + s8 * (high + s8 * (2.0 / 17)));
}

template <typename Kernel>
SALTUS_AVX2 __attribute__((flatten)) void run_with_avx2(const Kernel& kernel) {
  kernel();
}

// Calls kernel(), compiled for AVX2 or portably. Whatever it calls must be SALTUS_INLINE.
template <typename Kernel>
void dispatch(bool simd, const Kernel& kernel) {
  if (simd) {
    run_with_avx2(kernel);
  } else {
    kernel();
  }
}

}  // namespace saltus

#endif
