#ifndef SALTUS_LCA_INFORMATION_H
#define SALTUS_LCA_INFORMATION_H

#include <vector>

#include "core/linalg.h"
#include "core/parallel.h"
#include "lca/model.h"

namespace saltus::lca {

// The model at one value of theta, and its derivatives there.
//
// A pattern's features are its covariates and an indicator of each cell. Were its class known to
// be t, its score would be linear in them, A_t x, up to a term that is the same for every class.
// All derivatives are sums of features, mapped through the sparse A_t.
class Point {
 public:
  Point(const Model& model, const Values& theta, bool simd);

  // The gradient and the observed information of the objective.
  void derivatives(Runner& runner, Vector& gradient, Matrix& information) const;

  Vector gradient() const;

  // Patterns x parameters: the gradient of each pattern's log-likelihood.
  Matrix scores() const;

  // Column t + K s is the gradient of sum_i w_i p_it b_is, for patterns x classes `b` held fixed.
  Matrix posterior_gradient(const Matrix& b, Runner& runner) const;

  // The gradients of the class sizes, and then of the probabilities by class and cell.
  std::vector<SparseVector> reported_gradients() const;

  const Model& model;
  Expectation state;
  Posterior posterior;
  double value;

 private:
  const SparseVector& map(int t, int feature) const { return maps_[t * features_ + feature]; }
  template <typename Visit>
  void for_features(int pattern, const Visit& visit) const;
  void add_complete(Vector& gradient, Matrix& information) const;
  void subtract_missing(Runner& runner, Matrix& information) const;
  void subtract_pair(int t, int u, const Matrix& moments, Matrix& information) const;

  int features_;
  std::vector<SparseVector> maps_;  // the columns of each A_t
};

}  // namespace saltus::lca

#endif
