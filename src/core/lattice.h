#ifndef SALTUS_CORE_LATTICE_H
#define SALTUS_CORE_LATTICE_H

#include <cstdint>
#include <vector>

#include "core/linalg.h"

namespace saltus {

constexpr int kMaxLattice = 1 << 14;

// A rank-1 lattice frac(s g / n + shift), s = 0..n-1, mapped through the normal quantile. The unit
// interval is cut into 2^16 cells whose quantiles are tabulated, so a point costs one look-up.
struct Lattice {
  // `size` is a power of two, at most kMaxLattice.
  Lattice(int size, int dimensions);

  // A shift along one axis is a row of that axis's table and an offset within the row.
  struct Shift {
    const float* row;
    int offset;
  };
  Shift shift(int axis, std::uint64_t random_bits) const;

  // The coordinates of kRun points from the s-th on.
  static constexpr int kRun = 4;
  const float* coordinates(int s, const Shift& by) const {
    return by.row + ((s + by.offset) & (n - 1));
  }

  int n;
  std::vector<float> quantiles;  // axes x rows x (n + kRun)
};

// `n` standard normal lattice points, one to a row.
Matrix lattice_points(int n, int dimensions, std::uint64_t seed);

}  // namespace saltus

#endif
