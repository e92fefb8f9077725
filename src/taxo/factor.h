#ifndef SALTUS_TAXO_FACTOR_H
#define SALTUS_TAXO_FACTOR_H

#include <vector>

// The small eigenproblems of taxometrics. Matrices are k x k or k x factors, column by column.
namespace saltus::taxo {

// The largest eigenvalue of the symmetric matrix with a zero diagonal whose entry (a, b), a < b,
// is upper[a * stride + b].
double hollow_eigenvalue(const double* upper, int stride, int k);

// Loadings by iterated principal axes: from a unit diagonal, until no communality moves by 0.01.
// The loadings of each factor have a sum of at least zero.
std::vector<double> principal_axes(const std::vector<double>& correlations, int k, int factors);

// How many eigenvalues exceed 1; at least one.
int count_factors(const std::vector<double>& correlations, int k);

// The symmetric S with SS = correlations.
std::vector<double> symmetric_root(const std::vector<double>& correlations, int k);

}  // namespace saltus::taxo

#endif
