#include "lca/newton.h"

#include <algorithm>
#include <cmath>

#include "core/gram.h"

namespace saltus::lca {
namespace {

// The Newton step under the smallest ridge that makes the information positive definite.
Vector ridged_step(Matrix information, const Vector& gradient, double ridge, Runner& runner) {
  Matrix lower;
  for (int attempt = 0; attempt < 12; ++attempt, ridge *= 30) {
    information.diagonal().array() += ridge;
    if (cholesky(information, lower, runner)) {
      return solve_lower_transposed(lower, solve_lower(lower, gradient));
    }
  }
  return gradient / ridge;
}

}  // namespace

bool polish(const Model& model, Values& theta, Matrix& information, Runner& runner) {
  constexpr int kSteps = 40;
  constexpr int kHalvings = 20;
  constexpr double kLongestMove = 3;
  Expectation state(model.data, model.classes, runner.simd());
  Vector gradient;
  Values trial(theta.size());
  for (int step = 0;; ++step) {
    const Point point(model, theta, runner.simd());
    point.derivatives(runner, gradient, information);
    const Vector move = ridged_step(information, gradient, 1e-12 * model.data.total, runner);
    const double gain = move.dot(gradient) / 2;
    const double rounding = 1e-14 * (1 + std::abs(point.value));
    if (gain < 10 * rounding) return true;
    double length = std::min(1.0, kLongestMove / move.cwiseAbs().maxCoeff());
    int halvings = 0;
    for (; halvings < kHalvings; ++halvings, length /= 2) {
      for (int i = 0; i < model.size; ++i) trial[i] = theta[i] + length * move[i];
      if (model.evaluate(trial, state) > point.value) break;
    }
    if (halvings == kHalvings || step == kSteps) return gain < 1e-5 + 1e3 * rounding;
    theta = trial;
  }
}

}  // namespace saltus::lca
