#include "saltus/labels.h"

#include <numeric>

#include "core/special.h"
#include "saltus/classes.h"

namespace saltus::stages {

Labels::Labels(const Specification& specification)
    : specification_(specification),
      coordinates_(specification),
      first_movable_(specification.constrained()             ? specification.shape.classes
                     : specification.design.basis.size() > 0 ? 1
                                                             : 0) {}

Ints Labels::ranked(const Eigen::Ref<const Matrix>& draws) {
  const Shape& shape = specification_.shape;
  if (shape.classes == 1) return {0};
  Vector points = Vector::Zero(shape.classes);
  for (Eigen::Index j = 0; j < draws.cols(); ++j)
    points += later_points(shape, coordinates_.constrain(draws.col(j).data()));
  return class_order(points, specification_.ranks);
}

bool Labels::allows(const Ints& order) const {
  for (int g = 0; g < first_movable_; ++g) {
    if (order[g] != g) return false;
  }
  return true;
}

Vector Labels::relabel(const Vector& x, const Ints& order) {
  if (unchanged(order)) return x;
  return coordinates_.approximate(
      stages::relabel(specification_.shape, coordinates_.constrain(x.data()), order));
}

Matrix Labels::features(const Vector& x) {
  const Shape& shape = specification_.shape;
  const Parameters& parameters = coordinates_.constrain(x.data());
  const int sets = shape.groups * shape.dimensions;
  Matrix features(sets + shape.dimensions + 1, shape.classes);
  features.topRows(sets) = rough_shares(shape, parameters).transpose();
  Vector shares(shape.classes);
  for (int g = 0; g < shape.classes; ++g) {
    shares[g] = parameters.gamma[g * shape.class_terms];
    for (int k = 0; k < shape.dimensions; ++k) {
      const double sd =
          Eigen::Map<const Vector>(&parameters.factor[shape.row_at(g, k)], shape.dimensions).norm();
      features(sets + k, g) = 0.5 * sd / (1 + sd);
    }
  }
  softmax(shares.data(), shape.classes);
  features.bottomRows(1) = shares.transpose();
  return features;
}

double Labels::match(const Matrix& features, const Portrait& portrait, Ints& order) const {
  const auto classes = static_cast<int>(features.cols());
  Matrix costs(classes, classes);
  for (int g = 0; g < classes; ++g) {
    const auto variance = portrait.variance.col(g).array();
    const double spread = variance.log().sum();
    for (int own = 0; own < classes; ++own) {
      costs(own, g) =
          spread + ((features.col(own) - portrait.mean.col(g)).array().square() / variance).sum();
    }
  }
  order.resize(classes);
  std::iota(order.begin(), order.end(), 0);
  if (!costs.allFinite()) return kInfinity;
  Matrix open = costs;
  for (int paired = 0; paired < classes; ++paired) {
    int own = paired;
    int g = paired;
    if (paired >= first_movable_) open.minCoeff(&own, &g);
    order[g] = own;
    open.row(own).setConstant(kInfinity);
    open.col(g).setConstant(kInfinity);
  }
  for (bool improved = true; std::exchange(improved, false);) {
    for (int g = first_movable_; g < classes; ++g) {
      for (int h = first_movable_; h < g; ++h) {
        if (costs(order[g], h) + costs(order[h], g) >=
            costs(order[g], g) + costs(order[h], h) - 1e-9)
          continue;
        std::swap(order[g], order[h]);
        improved = true;
      }
    }
  }
  double sum = 0;
  for (int g = 0; g < classes; ++g) sum += costs(order[g], g);
  return sum;
}

Portrait Labels::sketch(const Vector& x) {
  const Matrix mean = features(x);
  return {mean, Matrix::Constant(mean.rows(), mean.cols(), square(0.03))};
}

Portrait Labels::portray(const Matrix& draws, const Portrait& rough) {
  constexpr double kLeastSd = 0.005;
  Portrait portrait{0 * rough.mean, 0 * rough.mean};
  const Eigen::Index used = std::min<Eigen::Index>(draws.cols(), 400);
  const double share = 1 / static_cast<double>(used);
  Ints order;
  for (Eigen::Index j = 0; j < used; ++j) {
    const Matrix own = features(draws.col(j * draws.cols() / used));
    match(own, rough, order);
    for (Eigen::Index g = 0; g < own.cols(); ++g) {
      portrait.mean.col(g) += share * own.col(order[g]);
      portrait.variance.col(g) += share * own.col(order[g]).cwiseAbs2();
    }
  }
  portrait.variance.array() += square(kLeastSd) - portrait.mean.array().square();
  return portrait;
}

double Labels::distance(const Portrait& a, const Portrait& b) const {
  Ints order;
  match(a.mean, b, order);
  double largest = 0;
  for (Eigen::Index g = 0; g < a.mean.cols(); ++g) {
    const auto gaps = (a.mean.col(order[g]) - b.mean.col(g)).array().square();
    const auto variances = (a.variance.col(order[g]) + b.variance.col(g)).array();
    largest = std::max(largest, (2 * gaps / variances).maxCoeff());
  }
  return std::sqrt(largest);
}

}  // namespace saltus::stages
