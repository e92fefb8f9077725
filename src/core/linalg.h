#ifndef SALTUS_CORE_LINALG_H
#define SALTUS_CORE_LINALG_H

#include <Eigen/Core>

// Eigen's decompositions and large products are slow to compile and large, so each is instantiated
// once, here.
namespace saltus {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using IntMatrix = Eigen::MatrixXi;
using IntVector = Eigen::VectorXi;

struct Spectrum {
  Vector values;   // largest first
  Matrix vectors;  // one column per value
};

// Eigenvalues and eigenvectors of a symmetric matrix.
Spectrum spectrum(const Matrix& symmetric);

// Sets `lower` to L with LL' = symmetric. False if the matrix is not positive definite.
bool cholesky(const Matrix& symmetric, Matrix& lower);

// L^-1 B and L'^-1 B for a lower triangular L.
Matrix solve_lower(const Matrix& lower, const Matrix& right);
Matrix solve_lower_transposed(const Matrix& lower, const Matrix& right);

// AB, A'B and AB'.
Matrix product(const Matrix& a, const Matrix& b);
Matrix crossprod(const Matrix& a, const Matrix& b);
Matrix tcrossprod(const Matrix& a, const Matrix& b);

}  // namespace saltus

#endif
