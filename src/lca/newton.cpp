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

// (LL')^-1 by blocks of columns, which skips the zeros of L^-1 and lets the user interrupt.
Matrix cholesky_inverse(const Matrix& lower, Runner& runner) {
  const Eigen::Index size = lower.rows();
  const Eigen::Index block = size < 2500 ? 128 : 32;
  Matrix inverse(size, size);
  for (Eigen::Index first = 0; first < size; first += block) {
    runner.poll();
    const Eigen::Index rest = size - first;
    const Eigen::Index width = std::min(block, rest);
    const Matrix corner = lower.bottomRightCorner(rest, rest);
    inverse.block(first, first, rest, width) =
        solve_lower_transposed(corner, solve_lower(corner, Matrix::Identity(rest, width)));
  }
  return inverse.selfadjointView<Eigen::Lower>();
}

// x G', for the matrix G with the given sparse rows.
Matrix times_transposed(const Matrix& x, const std::vector<SparseVector>& rows) {
  Matrix result = Matrix::Zero(x.rows(), static_cast<Eigen::Index>(rows.size()));
  for (Eigen::Index k = 0; k < result.cols(); ++k) {
    for (const Entry& a : rows[k]) result.col(k) += a.value * x.col(a.parameter);
  }
  return result;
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

Covariance invert_information(const Matrix& information, double smallest, Runner& runner) {
  const Eigen::Index size = information.rows();
  Matrix lower;
  if (cholesky(information, lower, runner)) {
    const Matrix inverse = cholesky_inverse(lower, runner);
    if (inverse.trace() < 1 / smallest) return {inverse, Matrix(size, 0)};
  }
  const Spectrum parts = runner.spectrum(information);
  Eigen::Index kept = 0;
  while (kept < size && parts.values[kept] > smallest) ++kept;
  Matrix root = parts.vectors.leftCols(kept);
  for (Eigen::Index k = 0; k < kept; ++k) root.col(k) /= std::sqrt(parts.values[k]);
  return {gram(root.transpose(), runner), parts.vectors.rightCols(size - kept)};
}

Matrix delta_method(const Covariance& covariance, const std::vector<SparseVector>& gradients) {
  const Matrix half = times_transposed(covariance.matrix, gradients);
  Matrix result = times_transposed(half.transpose(), gradients);
  const Matrix along_flat = times_transposed(covariance.flat.transpose(), gradients);
  for (Eigen::Index k = 0; k < result.cols(); ++k) {
    double length = 0;
    for (const Entry& a : gradients[k]) length += a.value * a.value;
    if (along_flat.col(k).squaredNorm() > 1e-4 * length || !(result(k, k) > 1e-18)) {
      result.row(k).setConstant(std::nan(""));
      result.col(k).setConstant(std::nan(""));
    }
  }
  return result;
}

}  // namespace saltus::lca
