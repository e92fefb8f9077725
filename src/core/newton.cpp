#include "core/newton.h"

#include <algorithm>
#include <cmath>

#include "core/gram.h"

namespace saltus {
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

bool newton(const Curved& function, Vector& x, Matrix& information, Runner& runner) {
  constexpr int kSteps = 100;
  constexpr int kHalvings = 20;
  constexpr double kLongestMove = 3;
  Vector gradient;
  for (int step = 0;; ++step) {
    const double value = function.derivatives(x, gradient, information);
    const Vector move = ridged_step(information, gradient, 1e-12 * function.persons, runner);
    const double gain = move.dot(gradient) / 2;
    const double rounding = 1e-14 * (1 + std::abs(value));
    if (gain < 10 * rounding) {
      // A long move that gains nothing is one towards a boundary.
      if (move.norm() < 1e-4) x += move;
      return true;
    }
    double length = std::min(1.0, kLongestMove / move.cwiseAbs().maxCoeff());
    int halvings = 0;
    while (halvings < kHalvings && !(function.value(x + length * move) > value)) {
      ++halvings;
      length /= 2;
    }
    if (halvings == kHalvings || step == kSteps) return gain < 1e-5 + 1e3 * rounding;
    x += length * move;
  }
}

}  // namespace saltus
