#include "saltus/classes.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace saltus::stages {
namespace {

// The SD of the random part of item i's log odds in class g.
double level_sd(const Shape& shape, const Parameters& parameters, int g, int i) {
  const Item& item = shape.items[i];
  double variance = item.testlet == kNone ? 0 : square(parameters.testlet_sd[item.testlet]);
  for (int d = 0; d < shape.dimensions; ++d) {
    double loading = 0;
    for (const int k : item.dimensions) loading += parameters.factor[shape.row_at(g, k) + d];
    variance += square(loading);
  }
  return std::abs(parameters.slope[i]) * std::sqrt(variance);
}

// Classes x items, from `first_group` on: the expected points. A step h of the logit errs by
// about exp(-2 pi^2 / h), and one of the standardised trait by exp(-2 pi^2 / h^2), so `reach` near
// 1 gives eight digits. Items that share their SD share the odds at the nodes.
Matrix expected_points(const Shape& shape, const Parameters& parameters, int first_group,
                       double reach) {
  Matrix points = Matrix::Zero(shape.classes, shape.item_count());
  Eigen::ArrayXd shifts;
  Eigen::ArrayXd odds;
  Eigen::ArrayXd weights;
  std::pair<double, int> laid(-1, 0);
  ByCategory p;
  for (int g = 0; g < shape.classes; ++g) {
    for (int i = 0; i < shape.item_count(); ++i) {
      const Item& item = shape.items[i];
      if (item.group < first_group) continue;
      const std::pair wanted(level_sd(shape, parameters, g, i), item.steps);
      if (std::exchange(laid, wanted) != wanted) {
        const double step = reach / std::clamp(wanted.first * item.steps, 1.3, 100.0);
        const int last = static_cast<int>((7 - 2 * reach) / step);
        shifts.setLinSpaced(2 * last + 1, -last * step, last * step);
        weights = (-0.5 * shifts.square()).exp();
        weights /= weights.sum();
        shifts *= wanted.first;
        odds = (-shifts).min(300).max(-300).exp();
      }
      const double centre = mean_level(shape, parameters, g, i);
      double& sum = points(g, i);
      if (item.steps == 1) {
        const double against = std::exp(parameters.difficulty[item.first_step] - centre);
        sum += item.guessing + (1 - item.guessing) * (weights / (1 + against * odds)).sum();
        continue;
      }
      for (Eigen::Index n = 0; n < shifts.size(); ++n)
        sum += weights[n] * answer_curve(item, parameters, centre + shifts[n], p);
    }
  }
  return points;
}

// Classes x items: the points, with the mean of a logistic curve taken
// as a flatter one. That errs by under 0.02 for a binary item.
Matrix rough_points(const Shape& shape, const Parameters& parameters) {
  Matrix points = Matrix::Zero(shape.classes, shape.item_count());
  Eigen::ArrayXd levels = Eigen::ArrayXd::Zero(shape.step_count());
  for (int g = 0; g < shape.classes; ++g) {
    const Item* known = nullptr;
    double flatter = 1;
    for (int i = 0; i < shape.item_count(); ++i) {
      const Item& item = shape.items[i];
      if (known == nullptr || shape.free_slopes || item.testlet != known->testlet ||
          item.dimensions != known->dimensions) {
        flatter = 1 / std::sqrt(1 + 0.35 * square(level_sd(shape, parameters, g, i)));
        known = &item;
      }
      const double level = mean_level(shape, parameters, g, i);
      for (int l = item.first_step; l < item.first_step + item.steps; ++l)
        levels[l] = (parameters.difficulty[l] - level) * flatter;
    }
    levels = (1 + levels.exp()).inverse();
    for (int i = 0; i < shape.item_count(); ++i) {
      const Item& item = shape.items[i];
      for (int l = item.first_step; l < item.first_step + item.steps; ++l)
        points(g, i) += item.guessing + (1 - item.guessing) * levels[l];
    }
  }
  return points;
}

}  // namespace

double answer_curve(const Item& item, const Parameters& parameters, double level, ByCategory& p) {
  const double* difficulty = &parameters.difficulty[item.first_step];
  adjacent_probabilities(
      item.steps + 1, [&](int k) { return p[k - 1] + level - difficulty[k - 1]; }, p);
  p[1] += item.guessing * p[0];
  p[0] *= 1 - item.guessing;
  double mean = 0;
  for (int k = 1; k <= item.steps; ++k) mean += k * p[k];
  return mean;
}

Matrix expected_shares(const Shape& shape, const Parameters& parameters, const Matrix& sets) {
  Matrix shares = expected_points(shape, parameters, 0, 1).lazyProduct(sets);
  Vector most = Vector::Zero(sets.cols());
  for (int i = 0; i < shape.item_count(); ++i) most += shape.items[i].steps * sets.row(i);
  return shares * most.cwiseInverse().asDiagonal();
}

Matrix rough_shares(const Shape& shape, const Parameters& parameters) {
  const Matrix points = rough_points(shape, parameters);
  Matrix shares = Matrix::Zero(shape.classes, shape.groups * shape.dimensions);
  Vector most = Vector::Zero(shares.cols());
  for (int i = 0; i < shape.item_count(); ++i) {
    for (const int k : shape.items[i].dimensions) {
      const int set = shape.tau_at(0, shape.items[i].group, k);
      shares.col(set) += points.col(i);
      most[set] += shape.items[i].steps;
    }
  }
  return shares * most.cwiseMax(1).cwiseInverse().asDiagonal();
}

Vector later_points(const Shape& shape, const Parameters& parameters) {
  const Matrix by_item = rough_points(shape, parameters);
  Vector points = Vector::Zero(shape.classes);
  double error = 0;
  for (int i = 0; i < shape.item_count(); ++i) {
    if (shape.items[i].group == 0) continue;
    points += by_item.col(i);
    error += shape.items[i].steps == 1 ? 0.02 : kInfinity;
  }
  for (int g = 1; g < shape.classes; ++g) {
    if (!((points.head(g).array() - points[g]).abs() > 2 * error).all())
      return expected_points(shape, parameters, 1, 1.6).rowwise().sum();
  }
  return points;
}

Ints class_order(const Vector& points, const Ints& ranks) {
  const auto classes = static_cast<int>(points.size());
  Ints rising(classes);
  for (int g = 0; g < classes; ++g) rising[ranks[g]] = g;
  std::stable_sort(rising.begin(), rising.end(),
                   [&](int a, int b) { return points[a] < points[b]; });
  Ints order(classes);
  for (int g = 0; g < classes; ++g) order[g] = rising[ranks[g]];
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
    const double level = mean_level(shape, parameters, order[0], i);
    for (int l = 0; l < item.steps; ++l) moved.difficulty[item.first_step + l] -= level;
  }
  return moved;
}

}  // namespace saltus::stages
