#ifndef SALTUS_MIRT_CORRELATIONS_H
#define SALTUS_MIRT_CORRELATIONS_H

#include <cmath>
#include <utility>

#include "core/linalg.h"

// Correlation matrices at the edge of the positive definite ones.
namespace saltus::mirt {

// The diagonal of a Cholesky `root` has each trait's SD, given the traits before it.
inline bool is_near_singular(const Matrix& root) { return root.diagonal().minCoeff() < 0.2; }

// Multiplies the correlations by `share`.
inline void shrink_root(Matrix& root, double share) {
  const Matrix identity = Matrix::Identity(root.rows(), root.rows());
  cholesky(share * tcrossprod(root, root) + (1 - share) * identity, root);
}

// At a singular matrix some partial correlations have no effect, so an optimiser can come to rest
// there although the likelihood rises inwards. A run that is `on_boundary` is therefore made again
// by `rerun(run, share)`, from its correlations times a share, until two runs agree.
template <typename Run, typename Test, typename Rerun>
Run retry_from_inside(Run best, const Test& on_boundary, const Rerun& rerun) {
  constexpr double kAgree = 0.05;
  for (const double share : {0.95, 0.85, 0.9}) {
    if (!std::isfinite(best.value) || !on_boundary(best)) break;
    Run again = rerun(best, share);
    const double gain = again.value - best.value;
    if (gain > 0) best = std::move(again);
    if (std::abs(gain) < kAgree) break;
  }
  return best;
}

}  // namespace saltus::mirt

#endif
