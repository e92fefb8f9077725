#ifndef SALTUS_TAXO_MOMENTS_H
#define SALTUS_TAXO_MOMENTS_H

#include <vector>

namespace saltus::taxo {

// A constant column has SD 0 and correlates with no other.
struct Moments {
  std::vector<double> means;
  std::vector<double> sds;           // over n - 1
  std::vector<double> correlations;  // k x k
};

// Of n rows of k z-scores, stored row by row.
Moments find_moments(const double* rows, int n, int k);

}  // namespace saltus::taxo

#endif
