#include "core/lattice.h"

#include <algorithm>
#include <cmath>

#include "core/rng.h"
#include "core/special.h"

namespace saltus {
namespace {

constexpr int kCells = 1 << 16;

std::vector<float> midpoint_quantiles() {
  std::vector<float> quantiles(kCells);
  for (int i = 0; i < kCells / 2; ++i) {
    quantiles[i] = static_cast<float>(normal_quantile((i + 0.5) / kCells));
    quantiles[kCells - 1 - i] = -quantiles[i];
  }
  return quantiles;
}

// Chooses each component in turn, among odd numbers, to minimise the worst-case error
// sum_s prod_k (1 + 0.1 k^-1/2 2 pi^2 B2(frac(s g_k / n))), where B2(t) = t^2 - t + 1/6.
// Large lattices try a fixed random sample of the odd numbers.
std::vector<int> choose_generator(int n, int dimensions) {
  constexpr int kCandidates = 128;
  Rng rng(0, n);
  std::vector<double> kernel(n);
  for (int s = 0; s < n; ++s) {
    const double t = static_cast<double>(s) / n;
    kernel[s] = 2 * kPi * kPi * (t * t - t + 1.0 / 6);
  }
  std::vector<double> product(n / 2, 1.0);  // points s and n - s have the same term
  std::vector<int> generator;
  for (int k = 1; k <= dimensions; ++k) {
    int best = 1;
    double least = kInfinity;
    for (int c = 0; c < std::min(n / 4, kCandidates); ++c) {
      const int g = 2 * (n / 4 <= kCandidates ? c : rng.below(n / 4)) + 1;
      double error = 0;
      for (int s = 1; s < n / 2; ++s) error += product[s] * kernel[s * g & (n - 1)];
      // The margin settles exact ties the same way on every platform.
      if (error < least - 1e-9) {
        least = error;
        best = g;
      }
    }
    const double weight = 0.1 / std::sqrt(k);
    for (int s = 1; s < n / 2; ++s) product[s] *= 1 + weight * kernel[s * best & (n - 1)];
    generator.push_back(best);
  }
  return generator;
}

}  // namespace

Lattice::Lattice(int size, int dimensions) : n(size) {
  static const std::vector<float> in_order = midpoint_quantiles();
  const int rows = kCells / n;
  quantiles.resize(static_cast<std::size_t>(dimensions) * rows * (n + kRun));
  const std::vector<int> generator = choose_generator(n, dimensions);
  std::vector<float> cells(n);
  for (int row = 0; row < rows; ++row) {
    for (int s = 0; s < size; ++s) cells[s] = in_order[s * rows + row];
    for (int k = 0; k < dimensions; ++k) {
      float* to = &quantiles[(k * rows + row) * (size + kRun)];
      for (int s = 0; s < size + kRun; ++s) to[s] = cells[s * generator[k] & (size - 1)];
    }
  }
}

Lattice::Shift Lattice::shift(int axis, std::uint64_t random_bits) const {
  const auto cell = static_cast<int>(random_bits % kCells);
  return {&quantiles[(axis * (kCells / n) + cell / n) * (n + kRun)], cell % n};
}

Matrix lattice_points(int n, int dimensions, std::uint64_t seed) {
  const Lattice lattice(n, dimensions);
  Rng rng(seed, 0);
  Matrix points(n, dimensions);
  for (int k = 0; k < dimensions; ++k) {
    const Lattice::Shift shift = lattice.shift(k, rng.bits());
    for (int s = 0; s < n; ++s) points(s, k) = *lattice.coordinates(s, shift);
  }
  return points;
}

}  // namespace saltus
