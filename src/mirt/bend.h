#ifndef SALTUS_MIRT_BEND_H
#define SALTUS_MIRT_BEND_H

#include <cmath>

#include "core/pack_math.h"

namespace saltus::mirt {

// A trait x of mean 0 and variance 1 that rises with a standard normal z, and is z at k = 0. The
// curves are Johnson's, and s is whatever makes the variance 1:
//   skewed     s x = exp(k z - k^2 / 2) - 1,  where s has the sign of k
//   symmetric  s x = sinh(c z) / c  for k = c^2,  which has heavy tails
//              s x = tanh(c z) / c  for k = -2 c^2,  which is flat
// Near k = 0 these cancel, and series serve.
class Bend {
 public:
  explicit Bend(double k = 0, bool symmetric = false)
      : k_(k),
        symmetric_(symmetric),
        slight_(k * k < (symmetric ? 1e-12 : 1e-8)),
        rate_(std::sqrt(k > 0 ? k : -k / 2)),
        spread_(std::copysign(std::sqrt(std::expm1(k * k)), k)) {
    if (symmetric && !slight_) measure();
  }

  SALTUS_INLINE Pack operator()(const Pack& z) const {
    if (symmetric_) return slight_ ? z + k_ * by_k(z, z) : curve(z) / spread_;
    if (slight_) return z + k_ * (0.5 * (z * z - 1.0) + k_ * z * (z * z / 6.0 - 0.75));
    return (exp(k_ * z - 0.5 * k_ * k_) - 1.0) / spread_;
  }

  // The derivatives of x in z and in k.
  SALTUS_INLINE Pack by_z(const Pack& z, const Pack& x) const {
    if (symmetric_) return slight_ ? Pack(1.0) : curve_by_z(z, spread_ * x) / spread_;
    return slight_ ? 1.0 + k_ * z : k_ * (x + 1 / spread_);
  }
  SALTUS_INLINE Pack by_k(const Pack& z, const Pack& x) const {
    if (symmetric_) {
      return slight_ ? z * (z * z / 6.0 - 0.5) : curve_by_k(z, spread_ * x) / spread_ - growth_ * x;
    }
    if (slight_) return 0.5 * (z * z - 1.0) + k_ * z * (z * z / 3.0 - 1.5);
    return (z - k_) * (x + 1 / spread_) - x * (k_ + k_ / (spread_ * spread_));
  }

 private:
  // The symmetric curve s x, and its derivatives where its value is y.
  SALTUS_INLINE Pack curve(const Pack& z) const {
    const Pack up = exp(rate_ * z);
    const Pack down = 1.0 / up;
    return (up - down) / (rate_ * (k_ > 0 ? Pack(2.0) : up + down));
  }
  SALTUS_INLINE Pack curve_by_z(const Pack& z, const Pack& y) const {
    return k_ > 0 ? exp(rate_ * z) - rate_ * y : 1.0 - rate_ * rate_ * y * y;
  }
  SALTUS_INLINE Pack curve_by_k(const Pack& z, const Pack& y) const {
    return (z * curve_by_z(z, y) - y) / (2 * k_);
  }

  // Finds s and its logarithmic derivative, by the midpoint rule on 0 < z < 10.
  void measure() {
    Pack mass = 0.0;
    Pack squares = 0.0;
    Pack changes = 0.0;
    for (int unit = 0; unit < 10; ++unit) {
      const Pack z = Pack(0.125, 0.375, 0.625, 0.875) + static_cast<double>(unit);
      const Pack weight = exp(-0.5 * z * z);
      const Pack y = curve(z);
      mass += weight;
      squares += weight * y * y;
      changes += weight * y * curve_by_k(z, y);
    }
    spread_ = std::sqrt(squares.sum() / mass.sum());
    growth_ = changes.sum() / squares.sum();
  }

  double k_;
  bool symmetric_;
  bool slight_;
  double rate_;
  double spread_;
  double growth_ = 0;
};

}  // namespace saltus::mirt

#endif
