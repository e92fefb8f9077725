#include "saltus/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/quadrature.h"

namespace saltus::stages {
namespace {

// Item i's mean score in class g. A step h of the logit errs by about exp(-2 pi^2 / h), and one of
// the standardised trait by exp(-2 pi^2 / h^2), so `reach` near 1 gives eight digits.
double expected_score(const Shape& shape, const Parameters& parameters, int g, int i,
                      double reach) {
  const Item& item = shape.items[i];
  const double* row = &parameters.factor[shape.factor_at(g) + item.dimension * shape.dimensions];
  const double sd = std::sqrt(std::inner_product(row, row + shape.dimensions, row, 0.0));
  const double spread = std::abs(parameters.slope[i]) * sd;
  const double centre = parameters.slope[i] * parameters.mean[shape.mean_at(g, item.dimension)] +
                        parameters.tau[shape.tau_at(g, item.group, item.dimension)];
  const double step = reach / std::clamp(spread * item.steps, 1.3, 100.0);
  const NormalGrid grid = normal_grid(Vector::Constant(1, step), 7 - 2 * reach);
  double sum = 0;
  ByCategory p;
  for (Eigen::Index n = 0; n < grid.weights.size(); ++n) {
    sum += grid.weights[n] * answer_curve(item, parameters, centre + spread * grid.nodes(n), p);
  }
  return sum;
}

}  // namespace

double answer_curve(const Item& item, const Parameters& parameters, double level, ByCategory& p) {
  const double* difficulty = &parameters.difficulty[item.first_step];
  if (item.steps == 1) {
    p[1] = logistic(level - difficulty[0]);
    p[0] = 1 - p[1];
    return p[1];
  }
  adjacent_probabilities(
      item.steps + 1, [&](int k) { return p[k - 1] + level - difficulty[k - 1]; }, p);
  double mean = 0;
  for (int k = 1; k <= item.steps; ++k) mean += k * p[k];
  return mean;
}

Matrix expected_shares(const Shape& shape, const Parameters& parameters) {
  Matrix points = Matrix::Zero(shape.classes, shape.groups);
  Vector most = Vector::Zero(shape.groups);
  for (int i = 0; i < shape.item_count(); ++i) {
    most[shape.items[i].group] += shape.items[i].steps;
    for (int g = 0; g < shape.classes; ++g)
      points(g, shape.items[i].group) += expected_score(shape, parameters, g, i, 1);
  }
  for (int h = 0; h < shape.groups; ++h) points.col(h) /= most[h];
  return points;
}

Ints class_order(const Shape& shape, const Parameters& parameters, const Ints& ranks) {
  Doubles points(shape.classes);
  for (int i = 0; i < shape.item_count(); ++i) {
    for (int g = 0; g < shape.classes && shape.items[i].group > 0; ++g)
      points[g] += expected_score(shape, parameters, g, i, 1.6);
  }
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
