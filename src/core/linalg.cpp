#include "core/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace saltus {

Spectrum spectrum(const Matrix& symmetric) {
  if (symmetric.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

bool cholesky(const Matrix& symmetric, Matrix& lower) {
  const Eigen::LLT<Matrix> factor(symmetric);
  lower = factor.matrixL();
  return factor.info() == Eigen::Success && lower.allFinite();
}

// Eigen's triangular solver takes the address of the first entry, even if there is none.
Matrix solve_lower(const Matrix& lower, const Matrix& right) {
  if (right.size() == 0) return right;
  return lower.triangularView<Eigen::Lower>().solve(right);
}

Matrix solve_lower_transposed(const Matrix& lower, const Matrix& right) {
  if (right.size() == 0) return right;
  return lower.transpose().triangularView<Eigen::Upper>().solve(right);
}

Matrix product(const Matrix& a, const Matrix& b) { return a * b; }
Matrix crossprod(const Matrix& a, const Matrix& b) { return a.transpose() * b; }
Matrix tcrossprod(const Matrix& a, const Matrix& b) { return a * b.transpose(); }

}  // namespace saltus
