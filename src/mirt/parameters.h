#ifndef SALTUS_MIRT_PARAMETERS_H
#define SALTUS_MIRT_PARAMETERS_H

#include <algorithm>
#include <optional>
#include <vector>

#include "mirt/engine.h"
#include "mirt/penalties.h"
#include "model/chart.h"

namespace saltus::mirt {

constexpr double kLogit = 1.702;  // the SD, nearly, of a logistic error

// Which parameters are free, and the penalties on them. Matrices are traits x items.
struct Model {
  IntMatrix index;   // each slope's parameter, from 0, or -1 for a zero; equal indices tie slopes
  IntMatrix folded;  // 1 where a tied slope is its parameter's size, so that the parameter's sign
                     // is that of a product
  bool exploratory;  // all slopes are free, and numbered trait by trait
  int independent;   // this many leading traits are uncorrelated with all others
  Matrix precision;  // of a normal penalty on each slope
  Penalties penalties;
};

struct Estimate {
  Matrix slopes;
  Vector intercepts;
  Matrix root;  // lower triangular C, where CC' is the traits' correlation matrix

  Point point() const { return {crossprod(root, slopes), intercepts}; }
};

// The coordinates x in which the optimiser works: slopes, then intercepts, then correlations.
// - An item's untied slopes and its intercepts are divided by sqrt(1.702^2 + |a|^2). The likelihood
//   is far closer to quadratic in these loadings and thresholds than in a and d.
// - Guessing probabilities and partial correlations are angles; see penalties.h.
// Under constraints, x holds only those that a chart leaves free.
class Parameters {
 public:
  // The constraints are on the values that jacobian() lists.
  Parameters(const std::vector<Item>& items, Model model, const Constraints& constraints = {});

  // An estimate, with what the chain rule needs at it.
  struct State {
    Vector x;  // all coordinates
    Estimate estimate;
    Vector scale;  // by item: sqrt(1.702^2 + |a|^2)
    Vector slack;  // by item: 1 less the squares of its untied loadings
    bool valid;
    Chart::Place place;
  };

  bool exploratory() const { return model_.exploratory; }
  int size() const { return chart_ ? chart_->size() : size_; }
  int slopes() const { return std::clamp(first_intercept_, 1, size()); }  // the leading coordinates

  // The coordinates nearest `estimate`, after it has been moved to meet `wanted`.
  Vector pack(const Estimate& estimate, const Constraints& wanted = {}) const;
  State unpack(const Vector& x) const;

  // Moves x off the points where the gradient vanishes whatever the data: a trait with no slopes,
  // no guessing, and a perfect correlation.
  Vector loosen(const Vector& x) const;

  // Gives each tied pair whose slopes are near 0 a product of the other sign. False if none is.
  bool flip_collapsed_pairs(Vector& x) const;

  // Takes a gradient in the layout of Point to the coordinates x.
  Vector pull_back(const State& state, const double* gradient) const;

  // Each returns a penalty and subtracts its derivatives from `gradient`. penalise() covers steep
  // items and guessing, in the layout of Point; shrink() covers single slopes, in the coordinates
  // x.
  double penalise(const State& state, Vector& gradient) const;
  double shrink(const State& state, Vector& gradient) const;

  // Removes from an exploratory model's gradient its part along rotations. That part is nothing but
  // sampling noise, which an optimiser would follow without end.
  void remove_rotation(const Vector& x, Vector& gradient) const;

  // The derivatives in x of the slopes (item by item), the intercepts and the free
  // correlations (the lower triangle by rows).
  Matrix jacobian(const Vector& x) const;

 private:
  bool tied(int k, int j) const { return uses_[model_.index(k, j)] > 1; }
  double tied_sign(int k, int j, double x) const {
    return model_.folded(k, j) != 0 && x < 0 ? -1 : 1;
  }
  Vector pack_all(const Estimate& estimate) const;
  State unpack_all(const Vector& x) const;
  Vector values(const Estimate& estimate) const;
  Vector to_free(const State& state, const Vector& gradient) const {
    return chart_ ? chart_->pull_back(state.place, gradient) : gradient;
  }
  bool unpack_item(int j, State& state) const;
  void unpack_root(State& state) const;
  void pull_back_item(const State& state, int j, const double* slopes, const double* intercepts,
                      Vector& out) const;
  void pull_back_root(const State& state, const Matrix& root_gradient, Vector& out) const;

  std::vector<Item> items_;
  Model model_;
  int traits_;
  std::vector<int> uses_;  // by slope parameter
  int first_intercept_;
  int first_angle_;
  int size_;
  std::optional<Chart> chart_;
};

}  // namespace saltus::mirt

#endif
