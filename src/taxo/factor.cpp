#include "taxo/factor.h"

#include <algorithm>
#include <cmath>

#include "core/linalg.h"

namespace saltus::taxo {
namespace {

constexpr int kMaxRounds = 50;
constexpr double kCommunalityTolerance = 0.01;

Matrix as_square(const std::vector<double>& x, int k) {
  return Eigen::Map<const Matrix>(x.data(), k, k);
}

std::vector<double> flatten(const Matrix& x) { return {x.data(), x.data() + x.size()}; }

// The leading eigenvectors times the roots of their eigenvalues.
Matrix leading_axes(const Matrix& symmetric, int count) {
  const Spectrum parts = spectrum(symmetric);
  Matrix axes = parts.vectors.leftCols(count);
  for (int f = 0; f < count; ++f) {
    axes.col(f) *= std::copysign(std::sqrt(std::max(parts.values[f], 0.0)), axes.col(f).sum());
  }
  return axes;
}

}  // namespace

double hollow_eigenvalue(const double* upper, int stride, int k) {
  Matrix hollow = Matrix::Zero(k, k);
  for (int a = 0; a < k; ++a) {
    for (int b = a + 1; b < k; ++b) hollow(a, b) = hollow(b, a) = upper[a * stride + b];
  }
  return spectrum(hollow).values[0];
}

std::vector<double> principal_axes(const std::vector<double>& correlations, int k, int factors) {
  Matrix reduced = as_square(correlations, k);
  Matrix loadings;
  for (int round = 0; round < kMaxRounds; ++round) {
    loadings = leading_axes(reduced, factors);
    double change = 0;
    for (int j = 0; j < k; ++j) {
      const double communality = loadings.row(j).squaredNorm();
      change = std::max(change, std::abs(communality - reduced(j, j)));
      reduced(j, j) = communality;
    }
    if (change < kCommunalityTolerance) break;
  }
  return flatten(loadings);
}

int count_factors(const std::vector<double>& correlations, int k) {
  const Vector values = spectrum(as_square(correlations, k)).values;
  return std::max(1, static_cast<int>((values.array() > 1 + 1e-9).count()));
}

std::vector<double> symmetric_root(const std::vector<double>& correlations, int k) {
  const Spectrum parts = spectrum(as_square(correlations, k));
  const Vector roots = parts.values.cwiseMax(0.0).cwiseSqrt();
  return flatten(tcrossprod(parts.vectors * roots.asDiagonal(), parts.vectors));
}

}  // namespace saltus::taxo
