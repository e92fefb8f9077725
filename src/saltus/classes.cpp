#include "saltus/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/quadrature.h"

namespace saltus::stages {
namespace {

// Classes x item groups, from `first_group` on: the expected points. A step h of the logit errs by
// about exp(-2 pi^2 / h), and one of the standardised trait by exp(-2 pi^2 / h^2), so `reach` near
// 1 gives eight digits.
Matrix expected_points(const Shape& shape, const Parameters& parameters, int first_group,
                       double reach) {
  Matrix points = Matrix::Zero(shape.classes, shape.groups);
  NormalGrid grid;
  double step = 0;
  ByCategory p;
  for (int g = 0; g < shape.classes; ++g) {
    for (int i = 0; i < shape.item_count(); ++i) {
      const Item& item = shape.items[i];
      if (item.group < first_group) continue;
      const double* row =
          &parameters.factor[shape.factor_at(g) + item.dimension * shape.dimensions];
      const double spread = std::abs(parameters.slope[i]) *
                            std::sqrt(std::inner_product(row, row + shape.dimensions, row, 0.0));
      const double centre =
          parameters.slope[i] * parameters.mean[shape.mean_at(g, item.dimension)] +
          parameters.tau[shape.tau_at(g, item.group, item.dimension)];
      const double wanted = reach / std::clamp(spread * item.steps, 1.3, 100.0);
      if (step != wanted) grid = normal_grid(Vector::Constant(1, step = wanted), 7 - 2 * reach);
      const auto levels = centre + spread * grid.nodes.col(0).array();
      double& sum = points(g, item.group);
      if (item.steps == 1) {
        sum +=
            (grid.weights.array() / (1 + (parameters.difficulty[item.first_step] - levels).exp()))
                .sum();
        continue;
      }
      for (Eigen::Index n = 0; n < levels.size(); ++n)
        sum += grid.weights[n] * answer_curve(item, parameters, levels[n], p);
    }
  }
  return points;
}

}  // namespace

double answer_curve(const Item& item, const Parameters& parameters, double level, ByCategory& p) {
  const double* difficulty = &parameters.difficulty[item.first_step];
  adjacent_probabilities(
      item.steps + 1, [&](int k) { return p[k - 1] + level - difficulty[k - 1]; }, p);
  double mean = 0;
  for (int k = 1; k <= item.steps; ++k) mean += k * p[k];
  return mean;
}

Matrix expected_shares(const Shape& shape, const Parameters& parameters) {
  Matrix points = expected_points(shape, parameters, 0, 1);
  Vector most = Vector::Zero(shape.groups);
  for (const Item& item : shape.items) most[item.group] += item.steps;
  for (int h = 0; h < shape.groups; ++h) points.col(h) /= most[h];
  return points;
}

Ints class_order(const Shape& shape, const Parameters& parameters, const Ints& ranks) {
  const Vector points = expected_points(shape, parameters, 1, 1.6).rowwise().sum();
  Ints rising(shape.classes);
  for (int g = 0; g < shape.classes; ++g) rising[ranks[g]] = g;
  std::stable_sort(rising.begin(), rising.end(),
                   [&](int a, int b) { return points[a] < points[b]; });
  Ints order(shape.classes);
  for (int g = 0; g < shape.classes; ++g) order[g] = rising[ranks[g]];
  return order;
}

Parameters relabel(const Shape& shape, const Parameters& parameters, const Ints& order) {
  Parameters moved = parameters;
  const auto move = [&](Doubles Parameters::*block, bool against_first) {
    const Doubles& from = parameters.*block;
    const std::size_t width = from.size() / shape.classes;
    for (std::size_t at = 0; at < from.size(); ++at) {
      (moved.*block)[at] = from[order[at / width] * width + at % width] -
                           (against_first ? from[order[0] * width + at % width] : 0);
    }
  };
  move(&Parameters::tau, true);
  move(&Parameters::mean, true);
  move(&Parameters::gamma, true);
  move(&Parameters::factor, false);
  for (int i = 0; i < shape.item_count(); ++i) {
    const Item& item = shape.items[i];
    const double level =
        parameters.slope[i] * parameters.mean[shape.mean_at(order[0], item.dimension)] +
        parameters.tau[shape.tau_at(order[0], item.group, item.dimension)];
    for (int l = 0; l < item.steps; ++l) moved.difficulty[item.first_step + l] -= level;
  }
  return moved;
}

}  // namespace saltus::stages
