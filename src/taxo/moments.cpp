#include "taxo/moments.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "core/pack.h"

namespace saltus::taxo {
namespace {

// Rows are taken in batches that stay in the cache while every pair of columns visits them.
constexpr int kRun = 256;

// A variance of z-scores under this is rounding error.
constexpr double kNoVariance = 1e-20;

double dot(const double* a, const double* b) {
  using Two = Simd<double, 2>;
  Two first{};
  Two second{};
  Two third{};
  Two fourth{};
  for (int i = 0; i < kRun; i += 8) {
    first += Two::load(a + i) * Two::load(b + i);
    second += Two::load(a + i + 2) * Two::load(b + i + 2);
    third += Two::load(a + i + 4) * Two::load(b + i + 4);
    fourth += Two::load(a + i + 6) * Two::load(b + i + 6);
  }
  return (first + (second + third + fourth)).sum();
}

}  // namespace

// Values are taken relative to the first row, so that a constant column is exactly zero.
Moments find_moments(const double* rows, int n, int k) {
  std::vector<double> sums(k);
  std::vector<double> products(k * k);
  std::vector<double> batch((k + 1) * kRun, 1.0);
  const double* ones = &batch[k * kRun];
  for (int begin = 0; begin < n; begin += kRun) {
    const int size = std::min(kRun, n - begin);
    const double* from = rows + static_cast<std::size_t>(begin) * k;
    for (int a = 0; a < k; ++a) {
      double* column = &batch[a * kRun];
      const double origin = rows[a];
      for (int i = 0; i < size; ++i) column[i] = from[i * k + a] - origin;
      std::fill(column + size, column + kRun, 0.0);
      sums[a] += dot(column, ones);
      for (int b = 0; b <= a; ++b) products[a * k + b] += dot(column, &batch[b * kRun]);
    }
  }
  const auto covariance = [&](int a, int b) {
    return (products[a * k + b] - sums[a] * sums[b] / n) / std::max(n - 1, 1);
  };
  Moments result{std::vector<double>(k), std::vector<double>(k), std::vector<double>(k * k)};
  for (int a = 0; a < k; ++a) {
    result.means[a] = rows[a] + sums[a] / n;
    result.sds[a] = covariance(a, a) > kNoVariance ? std::sqrt(covariance(a, a)) : 0;
    result.correlations[a * k + a] = 1;
    for (int b = 0; b < a; ++b) {
      const double scale = result.sds[a] * result.sds[b];
      result.correlations[a * k + b] = result.correlations[b * k + a] =
          scale > 0 ? covariance(a, b) / scale : 0;
    }
  }
  return result;
}

}  // namespace saltus::taxo
