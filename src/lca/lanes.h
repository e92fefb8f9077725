#ifndef SALTUS_LCA_LANES_H
#define SALTUS_LCA_LANES_H

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/simd.h"

namespace saltus::lca {

// Four doubles at any address. Functions take them by reference, because the way they are passed
// by value depends on the instruction set.
constexpr int kLanes = 4;
typedef double Lanes __attribute__((vector_size(32), aligned(8), may_alias));

SALTUS_INLINE Lanes& lanes(double* x) { return *reinterpret_cast<Lanes*>(x); }
SALTUS_INLINE const Lanes& lanes(const double* x) { return *reinterpret_cast<const Lanes*>(x); }

inline int padded(int n) { return (n + kLanes - 1) / kLanes * kLanes; }

// Zeroed doubles that start a cache line and share none with other data.
class Buffer {
 public:
  explicit Buffer(std::size_t size) : storage_(size + 16), data_(storage_.data()) {
    std::size_t space = storage_.size() * sizeof(double);
    std::align(64, size * sizeof(double), data_, space);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  double* data() { return static_cast<double*>(data_); }
  const double* data() const { return static_cast<const double*>(data_); }

 private:
  std::vector<double> storage_;
  void* data_;
};

// Adds weight * log(x) to `sum`, for positive normal x. With x = 2^e m and m within a factor
// sqrt(2) of 1, log m = 2 atanh((m - 1) / (m + 1)), whose series is exact to rounding in ten terms.
SALTUS_INLINE void add_weighted_log(const Lanes& x, const Lanes& weight, Lanes& sum) {
  typedef std::uint64_t Bits __attribute__((vector_size(32)));
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcdULL;
  constexpr std::uint64_t kOne = 0x3ff0000000000000ULL;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000ULL;
  const Bits shifted = (Bits)x + (kOne - kRootHalf);
  const Lanes exponent = (Lanes)((shifted >> 52) | kTwoTo52) - (0x1p52 + 1023);
  const Lanes m = (Lanes)((shifted & 0x000fffffffffffffULL) + kRootHalf);
  const Lanes s = (m - 1) / (m + 1);
  const Lanes q = s * s;
  const Lanes q2 = q * q;
  const Lanes even = 2 + q2 * (2. / 5 + q2 * (2. / 9 + q2 * (2. / 13 + q2 * (2. / 17))));
  const Lanes odd = 2. / 3 + q2 * (2. / 7 + q2 * (2. / 11 + q2 * (2. / 15 + q2 * (2. / 19))));
  sum += weight * (exponent * 0.6931471805599453 + s * (even + q * odd));
}

}  // namespace saltus::lca

#endif
