#include "mirt/gram.h"

#include <algorithm>
#include <array>
#include <vector>

#include "mirt/pack.h"

namespace saltus::mirt {
namespace {

constexpr int kSide = 3;     // the kernel's nine sums and their inputs fill the registers
constexpr int kDepth = 256;  // rows of X in one pass, so that its columns stay in the cache
constexpr int kPanel = 24;   // columns of the result in one task

using Columns = std::array<const double*, kSide>;
using Sums = std::array<double, kSide * kSide>;

template <typename D>
SALTUS_INLINE void products(const Columns& a, const Columns& b, int n, Sums& out) {
  D sum[kSide * kSide];
#pragma GCC unroll 9
  for (int e = 0; e < kSide * kSide; ++e) sum[e] = 0.0;
  int i = 0;
  for (; i + D::kWidth <= n; i += D::kWidth) {
#pragma GCC unroll 9
    for (int e = 0; e < kSide * kSide; ++e) {
      sum[e] += D::load(a[e / kSide] + i) * D::load(b[e % kSide] + i);
    }
  }
#pragma GCC unroll 9
  for (int e = 0; e < kSide * kSide; ++e) out[e] = sum[e].sum();
  for (; i < n; ++i) {
    for (int e = 0; e < kSide * kSide; ++e) out[e] += a[e / kSide][i] * b[e % kSide][i];
  }
}

void products_portable(const Columns& a, const Columns& b, int n, Sums& out) {
  products<Pack<double, 2>>(a, b, n, out);
}

SALTUS_AVX2 void products_avx2(const Columns& a, const Columns& b, int n, Sums& out) {
  products<Pack<double, 4>>(a, b, n, out);
}

}  // namespace

Matrix gram(const Matrix& x, Runner& runner) {
  const auto rows = static_cast<int>(x.rows());
  const auto size = static_cast<int>(x.cols());
  const auto kernel = runner.simd() ? products_avx2 : products_portable;
  // Columns past the last repeat it, and land in a margin of the result.
  const auto columns = [&](int row, int first) {
    Columns pointers;
    for (int c = 0; c < kSide; ++c) pointers[c] = &x(row, std::min(first + c, size - 1));
    return pointers;
  };
  Matrix sums = Matrix::Zero(size + kSide, size + kSide);
  std::vector<int> done((size + kPanel - 1) / kPanel, 0);
  runner.until_done(static_cast<int>(done.size()), [&](int panel, int) {
    const int row = kDepth * done[panel]++;
    if (row >= rows) return true;
    const int end = std::min(size, (panel + 1) * kPanel);
    Sums out;
    for (int r = panel * kPanel; r < size; r += kSide) {
      for (int c = panel * kPanel; c < end && c <= r; c += kSide) {
        kernel(columns(row, r), columns(row, c), std::min(kDepth, rows - row), out);
        for (int e = 0; e < kSide * kSide; ++e) sums(r + e / kSide, c + e % kSide) += out[e];
      }
    }
    return false;
  });
  return sums.topLeftCorner(size, size).selfadjointView<Eigen::Lower>();
}

}  // namespace saltus::mirt
