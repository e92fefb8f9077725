#ifndef SALTUS_MIRT_PACK_H
#define SALTUS_MIRT_PACK_H

#include <cstdint>
#include <cstring>

#include "core/simd.h"

// A register of numbers with the arithmetic of one number. Kernels are templates on the pack: 32
// bytes under AVX2, and otherwise the 16 that SSE2 and NEON both have. The struct around the vector
// type keeps it out of function signatures, where its ABI would depend on the instruction set.
namespace saltus::mirt {

template <typename T, int W>
struct Register;
template <>
struct Register<float, 4> {
  using Values = float __attribute__((vector_size(16)));
  using Bits = std::uint32_t __attribute__((vector_size(16)));
};
template <>
struct Register<float, 8> {
  using Values = float __attribute__((vector_size(32)));
  using Bits = std::uint32_t __attribute__((vector_size(32)));
};
template <>
struct Register<double, 2> {
  using Values = double __attribute__((vector_size(16)));
  using Bits = std::uint64_t __attribute__((vector_size(16)));
};
template <>
struct Register<double, 4> {
  using Values = double __attribute__((vector_size(32)));
  using Bits = std::uint64_t __attribute__((vector_size(32)));
};

template <typename T, int W>
struct alignas(sizeof(T) * W) Pack {
  using Values = typename Register<T, W>::Values;
  using Bits = typename Register<T, W>::Bits;
  static constexpr int kWidth = W;

  Values v;

  Pack() = default;
  // GCC makes a default copy in 16-byte halves, which stalls the next 32-byte load.
  SALTUS_INLINE Pack(const Pack& other) : v(other.v) {}
  SALTUS_INLINE Pack& operator=(const Pack& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    v = other.v;
    return *this;
  }
  SALTUS_INLINE Pack(T x) : v(x - Values{}) {}
  SALTUS_INLINE explicit Pack(const Values& values) : v(values) {}

  SALTUS_INLINE static Pack load(const T* from) {
    Values values;
    std::memcpy(&values, from, sizeof values);
    return Pack(values);
  }
  SALTUS_INLINE void store(T* to) const {
    const Values values = v;
    std::memcpy(to, &values, sizeof values);
  }

  SALTUS_INLINE double sum() const {
    double total = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < W; ++lane) total += v[lane];
    return total;
  }
  SALTUS_INLINE T largest() const {
    T top = v[0];
#pragma GCC unroll 8
    for (int lane = 1; lane < W; ++lane) top = v[lane] > top ? v[lane] : top;
    return top;
  }

  SALTUS_INLINE void operator+=(const Pack& b) { v += b.v; }
  SALTUS_INLINE void operator-=(const Pack& b) { v -= b.v; }
  SALTUS_INLINE void operator*=(const Pack& b) { v *= b.v; }
  friend SALTUS_INLINE Pack operator-(const Pack& a) { return Pack(-a.v); }
  friend SALTUS_INLINE Pack operator+(const Pack& a, const Pack& b) { return Pack(a.v + b.v); }
  friend SALTUS_INLINE Pack operator-(const Pack& a, const Pack& b) { return Pack(a.v - b.v); }
  friend SALTUS_INLINE Pack operator*(const Pack& a, const Pack& b) { return Pack(a.v * b.v); }
  friend SALTUS_INLINE Pack operator/(const Pack& a, const Pack& b) { return Pack(a.v / b.v); }

  // Where `a` is not a number these give `b`.
  friend SALTUS_INLINE Pack min(const Pack& a, const Pack& b) {
    return Pack(a.v < b.v ? a.v : b.v);
  }
  friend SALTUS_INLINE Pack max(const Pack& a, const Pack& b) {
    return Pack(a.v > b.v ? a.v : b.v);
  }
  friend SALTUS_INLINE Pack clamp(const Pack& a, const Pack& low, const Pack& high) {
    return min(max(a, low), high);
  }
  friend SALTUS_INLINE Pack abs(const Pack& a) {
    const Pack sign(T(-0.0));
    return Pack((Values)((Bits)a.v & ~(Bits)sign.v));
  }

  // Lane by lane, a < b ? yes : no, and a == b ? yes : no.
  friend SALTUS_INLINE Pack if_less(const Pack& a, const Pack& b, const Pack& yes, const Pack& no) {
    return Pack(a.v < b.v ? yes.v : no.v);
  }
  friend SALTUS_INLINE Pack if_equal(const Pack& a, const Pack& b, const Pack& yes,
                                     const Pack& no) {
    return Pack(a.v == b.v ? yes.v : no.v);
  }
};

// exp(x) for |x| < 85, to 1e-7 plus the rounding of x. Adding 1.5 * 2^23 rounds x / log(2) to an
// integer n in the low bits; a polynomial gives 2 to the remainder, and n joins its exponent.
template <int W>
SALTUS_INLINE Pack<float, W> exp(const Pack<float, W>& x) {
  using F = Pack<float, W>;
  using Bits = typename F::Bits;
  const F rounded = x * 1.44269504f + 12582912.0f;
  const F f = x * 1.44269504f - (rounded - 12582912.0f);
  const F high = 0.0555089347f + f * (0.00967174403f + f * 0.00132186978f);
  const F power = 1.0f + f * (0.693146855f + f * (0.240222373f + f * high));
  return F((typename F::Values)((Bits)power.v + ((Bits)rounded.v << 23)));
}

// 2^x and 2^-x for |x| < 120, which share nearly all their work.
template <int W>
SALTUS_INLINE void powers_of_two(const Pack<float, W>& x, Pack<float, W>& up,
                                 Pack<float, W>& down) {
  using F = Pack<float, W>;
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

// exp(x) for |x| < 700, to 1e-14, in the same way with a Taylor series.
template <int W>
SALTUS_INLINE Pack<double, W> exp(const Pack<double, W>& x) {
  using D = Pack<double, W>;
  using Bits = typename D::Bits;
  const D rounded = x * 1.4426950408889634 + 6755399441055744.0;
  const D r = x - (rounded - 6755399441055744.0) * 0.6931471805599453;
  const D r2 = r * r;
  const D r4 = r2 * r2;
  const D low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const D middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const D high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  const D power = low + r4 * (middle + r4 * high);
  return D((typename D::Values)((Bits)power.v + ((Bits)rounded.v << 52)));
}

// log(x) for normal x > 0: x = 2^n m with m within a factor sqrt(2) of 1, and
// log(m) = 2 atanh((m - 1) / (m + 1)).
template <int W>
SALTUS_INLINE Pack<float, W> log(const Pack<float, W>& x) {
  using F = Pack<float, W>;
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
SALTUS_INLINE Pack<float, W> inverse_root(const Pack<float, W>& x) {
  using F = Pack<float, W>;
  F y((typename F::Values)(0x5f3759df - ((typename F::Bits)x.v >> 1)));
  const F half = 0.5f * x;
  y *= 1.5f - half * y * y;
  y *= 1.5f - half * y * y;
  return y + y * (0.5f - half * y * y);
}

}  // namespace saltus::mirt

#endif
